// The values that a node can name.

#ifndef LIMBER_COMPILER_FRONTEND_ONNX_SCOPE_H_
#define LIMBER_COMPILER_FRONTEND_ONNX_SCOPE_H_

#include <cstdint>
#include <string>
#include <unordered_map>

#include "compiler/frontend/onnx/file/graph.h"

namespace limber::compiler::onnx {

struct Scope {
  const Scope* outer = nullptr;  // A function sees no value of its caller's.
  int depth = 0;
  int64_t opset = 0;
  const Attributes* arguments = nullptr;  // Of the function that this is in.
  std::string prefix = {};                // Of its nodes' names.
  bool precedes_product = false;          // Of the node in hand.
  std::unordered_map<std::string, Atom> values = {};

  // For a graph or a branch that lies in this one.
  Scope Inner() const { return {this, depth + 1, opset, arguments, prefix, precedes_product}; }

  const Atom* Find(const std::string& name) const {
    const auto found = values.find(name);
    return found != values.end() ? &found->second : outer != nullptr ? outer->Find(name) : nullptr;
  }

  void Define(const std::string& name, const Atom& value) {
    if (!values.emplace(name, value).second) Fail("the value \"", name, "\" is defined twice");
  }
};

}  // namespace limber::compiler::onnx

#endif  // LIMBER_COMPILER_FRONTEND_ONNX_SCOPE_H_
