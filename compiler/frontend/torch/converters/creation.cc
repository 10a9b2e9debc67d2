// Tensors that are made from their declared shape: constants, ranges and random numbers.

#include "compiler/frontend/common/random.h"
#include "compiler/frontend/torch/converters/converter.h"

namespace limber::compiler::torch {
namespace {

Exprs DeclaredShape(NodeView& node) {
  node.Ignore({"self", "size", "stride", "physical_layout"});
  return RequireSizes(node.builder(), node.shape());
}

Convert FilledWith(int value) {
  return [=](NodeView& node) -> Atom {
    return Broadcast(TensorOf(node.builder(), value, node.dtype()), DeclaredShape(node));
  };
}

Convert FilledBy(const char* argument) {
  return [=](NodeView& node) -> Atom {
    return Broadcast(node.Input(argument, node.dtype()), DeclaredShape(node));
  };
}

Atom Arange(NodeView& node) {
  node.Ignore({"end", "length"});
  const DType dtype = IsFloat(node.dtype()) ? DType::kFloat64 : DType::kInt64;
  Tensor values = Positions(node.builder(), node.shape()[0]).As(dtype);
  if (node.Has("step")) values = values * node.Input("step", dtype);
  return node.Has("start") ? values + node.Input("start", dtype) : values;
}

Atom Eye(NodeView& node) {
  node.Ignore({"n", "m"});
  const Exprs shape = node.shape();
  return Positions(node.builder(), shape[0], 0, 2).Equals(Positions(node.builder(), shape[1]));
}

// Rounding must not reach 1.
Atom Uniform(NodeView& node) {
  const double below_one = node.dtype() == DType::kFloat64   ? 1
                           : node.dtype() == DType::kFloat32 ? 1 - 0x1p-24
                           : node.dtype() == DType::kFloat16 ? 1 - 0x1p-11
                                                             : 1 - 0x1p-8;
  return UniformNumbers(node.builder(), DeclaredShape(node)).AtMost(below_one);
}

Atom Normal(NodeView& node) { return NormalNumbers(node.builder(), DeclaredShape(node)); }

}  // namespace

Converters CreationConverters() {
  return {
      {{"zeros", "zeros_like", "new_zeros", "zero", "empty", "empty_like", "new_empty",
        "empty_strided", "new_empty_strided", "empty_permuted"},
       FilledWith(0),
       true},
      {{"ones", "ones_like", "new_ones"}, FilledWith(1)},
      {{"full", "full_like", "new_full"}, FilledBy("fill_value")},
      {{"fill"}, FilledBy("value")},
      {{"scalar_tensor"}, FilledBy("s")},
      {{"arange", "prims.iota"}, Arange},
      {{"eye"}, Eye},
      {{"rand", "rand_like"}, Uniform},
      {{"randn", "randn_like"}, Normal},
  };
}

}  // namespace limber::compiler::torch
