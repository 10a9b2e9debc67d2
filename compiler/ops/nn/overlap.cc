// Adds up patches that overlap: the second half of a transposed convolution.

#include "compiler/ops/common/support.h"
#include "compiler/ops/common/window.h"
#include "compiler/ops/families.h"

namespace limber::compiler {
namespace {

using Kind = Parameter::Kind;

enum OverlapArgument : uint8_t { kPatches, kSizes, kStrides, kPadding, kDilation };

std::vector<Window> PatchWindows(const Atoms& arguments) {
  const Exprs& shape = arguments[kPatches].shape();
  const int rank = arguments[kSizes].rank();
  if (std::ssize(shape) != 2 * rank + 3) {
    Fail("with ", rank, " sizes, the patches need rank ", 2 * rank + 3, ", not ", shape.size());
  }
  return MakeWindows({shape.end() - 1 - rank, shape.end() - 1}, arguments[kStrides],
                     arguments[kPadding], arguments[kDilation]);
}

Type InferSums(Builder& builder, const Atoms& arguments) {
  const Atom& patches = arguments[kPatches];
  const size_t rank = PatchWindows(arguments).size();
  if (patches.dtype() == DType::kBool) Fail("cannot sum patches of bool");
  Exprs shape = RequireSizes(builder, arguments[kSizes].shape());
  shape.insert(shape.begin(), patches.shape()[0]);
  shape.insert(shape.end(), {patches.shape()[1 + rank], patches.shape().back()});
  return Type::Tensor(patches.dtype(), shape);
}

Expr SumElement(const Element& at) {
  const Atom& patches = at.arguments[kPatches];
  const std::vector<Window> windows = PatchWindows(at.arguments);
  Exprs index = at.index;
  Exprs counters;
  Expr exists = Boolean(true);
  for (const Window& window : windows) {
    counters.push_back(window.Overlaps().IsLiteral(1) ? 0 : Symbol("k"));
    const size_t axis = counters.size();
    const Window::Overlap overlap =
        window.OverlapAt(at.index[axis], counters.back(), patches.shape()[axis]);
    index[axis] = overlap.place;
    index.insert(index.end() - 1, overlap.tap);
    exists = And(exists, overlap.exists);
  }
  Expr total = ValueOr(exists, at.read(patches, index), Integer(patches.dtype(), 0));
  for (size_t i = windows.size(); i-- > 0;) {
    if (counters[i].IsLiteral(0)) continue;
    total = Reduce(ExprKind::kAdd, counters[i], windows[i].Overlaps(), total);
  }
  return total;
}

}  // namespace

Operators OverlapOperators() {
  return {{.name = "overlap_add",
           .summary = "Lays patches a stride apart and adds them up. From (batch, places..., "
                      "groups, taps..., channels) it makes (batch, sizes..., groups, channels).",
           .parameters = {TensorParameter("patches"),
                          {"sizes", Kind::kShape},
                          PerAxisParameter("strides", 1, 1),
                          PerAxisParameter("padding", 1, 0),
                          PerAxisParameter("dilation", 1, 1)},
           .infer = InferSums,
           .pattern = Pattern::kReduction,
           .element = SumElement}};
}

}  // namespace limber::compiler
