// The strings of a model. Each has a number, and a tensor of strings is held as those numbers.

#ifndef LIMBER_COMPILER_FRONTEND_ONNX_FILE_STRINGS_H_
#define LIMBER_COMPILER_FRONTEND_ONNX_FILE_STRINGS_H_

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "compiler/ir/graph/traverse.h"

namespace limber::compiler::onnx {

class Strings {
 public:
  static constexpr int64_t kUnused = 0;  // The number of what an encoder gives by default.

  Strings() { Add({"_Unused"}, {}); }

  // A new constant. There must be a text for each element of `shape`.
  Atom Add(const std::vector<std::string>& texts, const std::vector<int64_t>& shape,
           const std::string& name = "");
  const AtomSet& constants() const { return constants_; }
  const std::string& Text(int64_t number) const { return texts_.at(number); }

  // The bytes, ends and order that the runtime's builtins take.
  Atoms Table() const;

 private:
  std::vector<std::string> texts_;
  std::map<std::string, int64_t> numbers_;
  AtomSet constants_;
};

}  // namespace limber::compiler::onnx

#endif  // LIMBER_COMPILER_FRONTEND_ONNX_FILE_STRINGS_H_
