// Port: one tensor that a model takes or gives, as clients see it and as the model does.
#ifndef LIMBER_TOOLS_SERVER_REPOSITORY_PORT_H_
#define LIMBER_TOOLS_SERVER_REPOSITORY_PORT_H_

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "limber/signature.h"
#include "limber/value.h"
#include "tools/server/protocol/messages.h"
#include "tools/server/protocol/model_config.pb.h"

namespace limber::server {

// A leaf of a parameter or of the result. A scalar travels with rank 0, and a shape as a vector.
struct Port {
  std::string name;
  ValueType type;
  Datatype dtype;
  size_t leaf;                 // Its place among the leaves of the parameters, or of the result.
  std::vector<int64_t> shape;  // As clients see it, with -1 where it varies.
  // It differs from `shape` only by a `reshape`, and its sizes that vary are those of `shape`.
  std::vector<int64_t> model_shape;
  bool is_optional = false;  // Whether the model has a default for it.
  bool is_declared = false;  // Whether config.pbtxt gave these shapes, so that they need checking.
  std::vector<std::string> labels = {};  // Of an output's classes.

  // An object, such as a KV cache, can only be a sequence's state.
  bool is_opaque() const { return !dtype && type.kind != ValueType::Kind::kStrings; }
  bool is_array() const {
    return type.kind == ValueType::Kind::kTensor || type.kind == ValueType::Kind::kStrings;
  }

  std::span<const Dimension> dimensions() const {
    return type.dimensions ? std::span(*type.dimensions) : std::span<const Dimension>();
  }

  // Strings are empty.
  Value Zeros(Dimensions sizes) const;
  // A scalar or a shape becomes a tensor.
  Value FromModel(const Value& value) const;

  // Both throw a Refusal unless the tensor has the declared shape.
  Value FromClient(Value tensor) const;
  Value ToClient(Value tensor) const;

  // What clients see of `sizes`, which fit `model_shape`.
  std::vector<int64_t> ClientShape(Dimensions sizes) const;
};

// Gives the ports the shapes that `config` declares, and keeps only the outputs that it lists, in
// its order. Then `config` lists every port. It throws a Refusal if the two disagree.
void Declare(inference::Config& config, std::vector<Port>& inputs, std::vector<Port>& outputs);

// `role` is "input" or "output". It throws a Refusal that lists the names.
size_t IndexOf(const std::vector<Port>& ports, const std::string& name, const char* role);

}  // namespace limber::server

#endif  // LIMBER_TOOLS_SERVER_REPOSITORY_PORT_H_
