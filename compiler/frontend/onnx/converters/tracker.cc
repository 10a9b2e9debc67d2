// Symbolic evaluation of small integer tensors.

#include "compiler/frontend/onnx/converters/tracker.h"

#include <algorithm>
#include <iterator>
#include <limits>
#include <string>

#include "compiler/frontend/onnx/file/model.h"
#include "compiler/ir/arith/printer.h"
#include "compiler/ops/common/support.h"
#include "compiler/ops/common/tensor.h"
#include "limber/value.h"
#include "vm/base/elements.h"

namespace limber::compiler::onnx {
namespace {

// Shapes and paddings are far smaller and simpler than this. Anything else is data.
constexpr int64_t kMaxElements = 64;
constexpr int kMaxDepth = 32;
constexpr int64_t kMostRead = 1024;  // As for the sections of a Split.

// The element count, if it is a literal and the tensor is small.
std::optional<int64_t> SmallCount(const Atom& tensor, int64_t most = kMaxElements) {
  int64_t count = 1;
  for (const Expr& dimension : tensor.shape()) {
    const std::optional<int64_t> size = dimension.AsInteger();
    if (!size || *size > most || count * *size > most) return std::nullopt;
    count *= *size;
  }
  return count;
}

Expr Unroll(const Expr& reduction, int64_t extent) {
  Expr total = Identity(reduction->combiner, reduction->dtype);
  for (int64_t k = 0; k < extent; ++k) {
    const Expr term = Substitute(reduction[2], {{reduction[0], k}});
    total = k == 0 ? term : Apply(reduction->combiner, {total, term});
  }
  return total;
}

// `expr` without the checks that provably pass and the reductions that are short.
Expr Resolve(const Expr& expr, const Analyzer& analyzer) {
  return analyzer.Simplify(Rewrite(expr, [&](const Expr& node) {
    if (node.Is(ExprKind::kCheckedIndex) &&
        analyzer.CanProve(And(LessEqual(node[1], node[0]), Less(node[0], node[2])))) {
      return node[0];
    }
    if (!node.Is(ExprKind::kReduce)) return node;
    const std::optional<int64_t> extent = node[1].AsInteger();
    return extent && *extent <= kMaxElements ? Unroll(node, *extent) : node;
  }));
}

bool IsResolved(const Expr& expr) {
  return !Contains(expr, ExprKind::kCheckedIndex) && !Contains(expr, ExprKind::kReduce);
}

Atom ConstantLike(const Atom& tensor, const Exprs& literals) {
  Atom constant = NewConstant(tensor.dtype(), Atom::Scalars(tensor.shape()).integers());
  for (int64_t i = 0; i < std::ssize(literals); ++i) {
    StoreInteger(tensor.dtype(), constant.tensor().data(), i, literals[i]->integer);
  }
  return constant;
}

}  // namespace

std::optional<Exprs> Tracker::Values(const Atom& tensor) {
  if (!tensor.type().dimensions) return std::nullopt;
  const std::optional<int64_t> count = SmallCount(tensor);
  if (!count || IsFloat(tensor.dtype())) return std::nullopt;
  if (!values_.contains(tensor)) values_.emplace(tensor, Evaluate(tensor, *count));
  return values_.at(tensor);
}

std::optional<Exprs> Tracker::Evaluate(const Atom& tensor, int64_t count) {
  Exprs values;
  if (tensor.IsConstant()) {
    const DType dtype = tensor.dtype();
    for (int64_t i = 0; i < count; ++i) {
      values.push_back(Integer(dtype, LoadInteger(dtype, tensor.tensor().data(), i)));
    }
    return values;
  }
  const Binding* found = builder_.FindBinding(tensor);
  if (found == nullptr) return std::nullopt;
  const Binding binding = *found;  // Composing emits bindings, which may move this one.
  if (binding.op->compose && !binding.op->element) {
    std::optional<Exprs> composed;
    builder_.BuildBlock({}, [&] {
      composed = Values(binding.op->compose(builder_, binding.arguments));
      return Atom();
    });
    return composed;
  }
  if (!binding.op->element) return std::nullopt;
  for (int64_t i = 0; i < count; ++i) {
    const std::optional<Expr> value = EvaluateElement(binding, UnflattenIndex(i, tensor.shape()));
    if (!value) return std::nullopt;
    values.push_back(*value);
  }
  return values;
}

std::optional<Expr> Tracker::EvaluateElement(const Binding& binding, const Exprs& index) {
  bool is_known = true;
  const ElementReader read = [&](const Atom& operand, const Exprs& operand_index) {
    const std::optional<Exprs> values = Values(operand);
    const Expr position =
        Resolve(FlattenIndex(operand_index, operand.shape()), builder_.analyzer());
    is_known = is_known && values && IsResolved(position);
    // A read that is out of range lies on a side of a condition that is not taken.
    if (!is_known || values->empty()) return Integer(operand.dtype(), 1);
    return SelectAt(*values, position);
  };
  const Expr element =
      binding.op->element({binding.arguments, binding.variable.type(), index, read});
  if (!is_known) return std::nullopt;
  const Expr value = Resolve(element, builder_.analyzer());
  if (!IsResolved(value) || value->depth > kMaxDepth) return std::nullopt;
  return value;
}

Atom Tracker::Shortcut(const Atom& tensor) {
  const std::optional<Exprs> values = Values(tensor);
  if (!values || tensor.IsConstant()) return tensor;
  if (std::ranges::all_of(*values,
                          [](const Expr& value) { return value.Is(ExprKind::kInteger); })) {
    return ConstantLike(tensor, *values);
  }
  const auto is_size = [&](const Expr& value) {
    return value->dtype == DType::kInt64 && builder_.analyzer().CanProve(LessEqual(0, value));
  };
  if (values->size() > kMaxRank || !std::ranges::all_of(*values, is_size)) return tensor;
  Atom direct = builder_.Call("shape_to_tensor", {Atom::Shape(*values)});
  if (tensor.rank() != 1) direct = Reshape(builder_, direct, tensor.shape());
  values_.emplace(direct, values);
  return direct;
}

Exprs Tracker::Integers(const Atom& tensor) {
  if (!IsInteger(tensor.dtype())) {
    Fail("expected a tensor of integers, but got ", std::string(Name(tensor.dtype())));
  }
  const std::optional<Exprs> values =
      tensor.IsConstant() ? Evaluate(tensor, tensor.tensor().element_count()) : Values(tensor);
  if (!values)
    return IsJoined(tensor) ? ReadParts(tensor, &Tracker::Integers) : ReadAtRunTime(tensor);
  Exprs integers;
  for (const Expr& value : *values) integers.push_back(AsIndex(value));
  return integers;
}

Exprs Tracker::Sizes(const Atom& tensor) {
  if (!IsInteger(tensor.dtype()) || Values(tensor)) return RequireSizes(builder_, Integers(tensor));
  return IsJoined(tensor) ? ReadParts(tensor, &Tracker::Sizes) : ReadSizes(AsVector(tensor));
}

bool Tracker::IsJoined(const Atom& tensor) const {
  const Binding* binding = builder_.FindBinding(tensor);
  const auto is_shorter = [&](const Atom& part) { return SmallCount(part) < SmallCount(tensor); };
  return binding != nullptr && binding->Is("concat") && tensor.rank() == 1 &&
         std::ranges::all_of(binding->arguments[0].fields(), is_shorter);
}

// One element that comes from data does not make the others unknown.
Exprs Tracker::ReadParts(const Atom& joined, Exprs (Tracker::*read)(const Atom&)) {
  Exprs all;
  for (const Atom& part : Atoms(builder_.FindBinding(joined)->arguments[0].fields())) {
    std::ranges::copy((this->*read)(part), std::back_inserter(all));
  }
  return all;
}

// Some exporters keep sizes in int32. Once a size is checked to fit, the detour changes nothing.
Expr Tracker::AsIndex(const Expr& value) {
  const Expr index = Rewrite(Cast(DType::kInt64, value), [&](const Expr& node) {
    if (!node.Is(ExprKind::kCast) || !node[0].Is(ExprKind::kCast)) return node;
    const Expr& size = node[0][0];
    if (node->dtype != DType::kInt64 || node[0]->dtype != DType::kInt32 ||
        size->dtype != DType::kInt64 || !builder_.analyzer().CanProve(LessEqual(0, size))) {
      return node;
    }
    builder_.Require(LessEqual(size, std::numeric_limits<int32_t>::max()),
                     "the size {0} does not fit the int32 that the model keeps it in", size);
    return size;
  });
  return builder_.analyzer().Simplify(index);
}

Atom Tracker::AsVector(const Atom& tensor) {
  if (!SmallCount(tensor, kMostRead)) {
    Fail("an operand that gives sizes or bounds at run time must have a fixed length of at most ",
         kMostRead, ", but has the shape ", ToString(tensor.shape()));
  }
  return Converted(builder_, builder_.Call("flatten", {tensor}), DType::kInt64);
}

// One shape holds only so many.
Exprs Tracker::ReadSizes(const Atom& vector) {
  const int64_t count = vector.shape()[0]->integer;
  Exprs sizes;
  for (int64_t first = 0; first < count; first += kMaxRank) {
    const Atom part =
        count <= kMaxRank
            ? vector
            : Tensor(builder_, vector).Part(0, first, std::min<int64_t>(count - first, kMaxRank));
    std::ranges::copy(builder_.WithSymbols(builder_.Call("tensor_to_shape", {part})).shape(),
                      std::back_inserter(sizes));
  }
  return sizes;
}

// A shape holds no negative value, so each element is the difference of two sizes. Those beyond any
// real size are clipped, which keeps their meaning as bounds and their arithmetic in range.
Exprs Tracker::ReadAtRunTime(const Atom& tensor) {
  const Atom vector = AsVector(tensor);
  const auto clipped = [&](int64_t lowest, int64_t highest) {
    return builder_.Call("clip", {vector, Atom::Scalar(lowest), Atom::Scalar(highest)});
  };
  const Exprs above = ReadSizes(clipped(0, kBeyondAnySize));
  const Exprs below = ReadSizes(builder_.Call("negative", {clipped(-kBeyondAnySize, 0)}));
  Exprs integers;
  for (size_t i = 0; i < above.size(); ++i) integers.push_back(above[i] - below[i]);
  return integers;
}

}  // namespace limber::compiler::onnx
