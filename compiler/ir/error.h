// Source locations, and the one exception that the compiler throws. The entry points in
// pipeline.h catch it and turn it into a status.

#ifndef LIMBER_COMPILER_IR_ERROR_H_
#define LIMBER_COMPILER_IR_ERROR_H_

#include <memory>
#include <stdexcept>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"

namespace limber::compiler {

struct SourceNode;

// A place in a program's source.
struct Location {
  int line = 0;      // In a script or in `file`, from 1.
  int column = 0;    // In a script, from 1.
  std::string node;  // In a model's graph.
  // The operator that the source applies there, whatever passes have since made of it.
  std::string operation = {};
  std::shared_ptr<const SourceNode> operands = nullptr;  // Of that operator.
  // For a PyTorch model: the Python file, and the path of the module that ran the line.
  std::string file = {};
  std::string layer = {};

  bool known() const { return line > 0 || !node.empty(); }
};

class CompileError : public std::runtime_error {
 public:
  CompileError(Location location, const std::string& message)
      : std::runtime_error(message), location_(std::move(location)) {}

  const Location& location() const { return location_; }

 private:
  Location location_;
};

template <typename... Pieces>
[[noreturn]] void FailAt(const Location& location, const Pieces&... pieces) {
  throw CompileError(location, absl::StrCat(pieces...));
}

// For code that doesn't know where it is. Its caller supplies the place, with `Locating`.
template <typename... Pieces>
[[noreturn]] void Fail(const Pieces&... pieces) {
  FailAt(Location(), pieces...);
}

// Runs `work`, and gives `location` to any error that has none.
template <typename Work>
auto Locating(const Location& location, const Work& work) {
  try {
    return work();
  } catch (const CompileError& error) {
    if (error.location().known()) throw;
    throw CompileError(location, error.what());
  }
}

}  // namespace limber::compiler

#endif  // LIMBER_COMPILER_IR_ERROR_H_
