// Padding: with a constant, or with elements of the tensor itself.

#include "compiler/ops/common/support.h"
#include "compiler/ops/families.h"

namespace limber::compiler {
namespace {

using Kind = Parameter::Kind;

enum class Mode : uint8_t { kConstant, kReflect, kReplicate, kCircular };

Mode ModeOf(const Atoms& arguments) {
  return static_cast<Mode>(
      Choice(arguments[2], "pad_mode", {"constant", "reflect", "replicate", "circular"}));
}

Expr Width(const Atoms& arguments, int axis, int side) {
  return IndexValue(arguments[1].fields()[2 * axis + side].scalar());
}

Type InferPad(Builder& builder, const Atoms& arguments) {
  const Atom& data = arguments[0];
  const size_t count = arguments[1].fields().size();
  if (count != 2 * data.shape().size()) {
    Fail("pad_width has ", count, " values, but a tensor of rank ", data.rank(), " needs ",
         2 * data.rank());
  }
  const bool copies = ModeOf(arguments) != Mode::kConstant;
  Exprs shape = data.shape();
  for (int axis = 0; axis < data.rank(); ++axis) {
    const Expr added = Width(arguments, axis, 0) + Width(arguments, axis, 1);
    if (copies) {
      builder.Require(Or(Less(0, shape[axis]), LessEqual(added, 0)),
                      absl::StrCat("axis ", axis, " is empty, so it has nothing to pad with"));
    }
    shape[axis] = shape[axis] + added;
  }
  return Type::Tensor(data.dtype(), RequireSizes(builder, shape));
}

Expr Folded(Mode mode, const Expr& position, const Expr& size) {
  if (mode == Mode::kReplicate) return Max(Min(position, size - 1), 0);
  if (mode == Mode::kCircular) return FloorModulo(position, Max(size, 1));
  const Expr period = 2 * (size - 1);
  const Expr phase = FloorModulo(position, Max(period, 1));
  return Min(phase, period - phase);
}

Expr PadElement(const Element& element) {
  const Atoms& arguments = element.arguments;
  const Atom& data = arguments[0];
  const Mode mode = ModeOf(arguments);
  Exprs index = element.index;
  Expr is_inside = Boolean(true);
  for (int axis = 0; axis < data.rank(); ++axis) {
    if (Width(arguments, axis, 0).IsLiteral(0) && Width(arguments, axis, 1).IsLiteral(0)) continue;
    index[axis] = index[axis] - Width(arguments, axis, 0);
    if (mode == Mode::kConstant) {
      is_inside = And(is_inside, IsWithin(index[axis], data.shape()[axis]));
    } else {
      index[axis] = Folded(mode, index[axis], data.shape()[axis]);
    }
  }
  return ValueOr(is_inside, element.read(data, index), Cast(data.dtype(), arguments[3].scalar()));
}

}  // namespace

Operators PaddingOperators() {
  return {{.name = "nn.pad",
           .summary = "Adds elements before and after each axis, or drops them if the width is "
                      "negative. pad_mode is constant, reflect, replicate or circular.",
           .parameters = {TensorParameter("data"),
                          {"pad_width", Kind::kScalars},
                          StringParameter("pad_mode", "constant"),
                          {"pad_value", Kind::kScalar, Atom::Float(0)}},
           .infer = InferPad,
           .pattern = Pattern::kGuarded,
           .element = PadElement}};
}

}  // namespace limber::compiler
