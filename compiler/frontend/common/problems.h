// Gathers what is wrong with a model, or unsupported in it, so that one error can list it all.

#ifndef LIMBER_COMPILER_FRONTEND_COMMON_PROBLEMS_H_
#define LIMBER_COMPILER_FRONTEND_COMMON_PROBLEMS_H_

#include <map>
#include <string>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"

namespace limber::compiler {

class Problems {
 public:
  // `kind` and `name` say where: "node" and "/encoder/Add".
  void Add(const std::string& kind, const std::string& name, const std::string& message);
  // Runs `work`, and adds the CompileError that it throws, if any.
  void Attempt(const std::string& kind, const std::string& name, absl::FunctionRef<void()> work);

  bool empty() const { return places_.empty(); }
  // Throws one CompileError, with a line for each distinct message, unless there is none.
  void ThrowIfAny() const;

 private:
  // Names, by message and kind.
  std::map<std::pair<std::string, std::string>, std::vector<std::string>> places_;
};

}  // namespace limber::compiler

#endif  // LIMBER_COMPILER_FRONTEND_COMMON_PROBLEMS_H_
