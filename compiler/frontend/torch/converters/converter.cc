// Reads a node's arguments, and applies PyTorch's rules for axes and for promotion.

#include "compiler/frontend/torch/converters/converter.h"

#include <algorithm>

#include "compiler/frontend/common/outline.h"
#include "compiler/ir/arith/printer.h"
#include "compiler/ir/arith/traverse.h"
#include "vm/format/builtin_names.h"

namespace limber::compiler::torch {
namespace {

int Category(DType dtype) { return IsFloat(dtype) ? 2 : IsInteger(dtype) ? 1 : 0; }

// Within a category, a tensor with axes outranks one without, and that outranks a number.
int Precedence(const Atom& value) {
  return Category(value.dtype()) * 3 + (value.type().IsTensor() ? 1 + (value.rank() > 0) : 0);
}

}  // namespace

int NodeView::Find(Key key) const {
  const int count = static_cast<int>(node_.arguments.size());
  const auto named = std::ranges::find(node_.arguments, key.name, &Argument::name);
  const int position =
      key.position >= 0 ? key.position : static_cast<int>(named - node_.arguments.begin());
  return position < count ? position : -1;
}

Atom NodeView::Get(Key key) {
  const int position = Find(key);
  if (position < 0) return {};
  is_read_[position] = true;
  return scope_.Evaluate(node_.arguments[position].value);
}

void NodeView::Ignore(std::initializer_list<Key> keys) {
  for (const Key key : keys) Get(key);
}

Tensor NodeView::AsTensor(const Atom& value, std::optional<DType> dtype) const {
  if (value.type().IsTensor()) return Tensor(builder(), value).As(dtype.value_or(value.dtype()));
  const Expr& number = value.scalar();
  if (!number.Is(ExprKind::kReal))
    return TensorOf(builder(), number, dtype.value_or(number->dtype));
  return {builder(), Atom::Constant(Cast(dtype.value_or(number->dtype), number))};
}

Tensor NodeView::Ranked(Key key) {
  const Tensor x = Input(key);
  return x.rank() == 0 ? x.Reshaped({1}) : x;
}

std::vector<Tensor> NodeView::Inputs(Key key) {
  const Atom list = Get(key);
  std::vector<Tensor> tensors;
  for (const Atom& item : list.fields()) tensors.push_back(AsTensor(item));
  return tensors;
}

DType NodeView::CommonDType(Key first, Key second) {
  Atom a = Get(first);
  Atom b = Get(second);
  if (Precedence(a) < Precedence(b)) std::swap(a, b);
  if (!a.type().IsTensor() && IsFloat(a.dtype())) return DType::kFloat32;
  if (Precedence(a) > Precedence(b) || a.dtype() == b.dtype()) return a.dtype();
  const bool is_alike = ByteSize(a.dtype()) == ByteSize(b.dtype());
  if (is_alike) return IsFloat(a.dtype()) ? DType::kFloat32 : DType::kInt64;
  return ByteSize(a.dtype()) > ByteSize(b.dtype()) ? a.dtype() : b.dtype();
}

Exprs NodeView::Sizes(Key key) {
  const Atom given = Get(key);
  if (given.IsNone()) return {};
  return given.Is(Atom::Kind::kTuple) ? given.scalars() : Exprs{given.scalar()};
}

int NodeView::FirstRank() { return std::max(Get(0).rank() - IsComplex(0), 1); }

int NodeView::Axis(Key key) { return NormalizeAxis(Int(key), FirstRank()); }

std::vector<int64_t> NodeView::Axes(Key key) {
  std::vector<int64_t> axes = Atom::Scalars(Sizes(key)).integers();
  for (int64_t& axis : axes) axis = NormalizeAxis(axis, FirstRank());
  return axes;
}

Atoms NodeView::Call(Key key, const Atoms& inputs) {
  Ignore({key});
  return import_(*node_.arguments.at(Find(key)).value.graph, inputs);
}

bool NodeView::IsComplex(Key key) const {
  return Find(key) >= 0 && scope_.IsComplex(node_.arguments[Find(key)].value);
}

bool NodeView::has_complex() const {
  const auto is_complex = [&](const Argument& given) { return scope_.IsComplex(given.value); };
  return std::ranges::any_of(node_.arguments, is_complex) ||
         std::ranges::any_of(node_.results, &Declaration::is_complex);
}

Exprs NodeView::shape(int which) const {
  return scope_.Evaluate({.kind = Term::Kind::kList, .items = result(which).sizes}).scalars();
}

std::vector<std::string> NodeView::Unread() const {
  std::vector<std::string> names;
  for (size_t i = 0; i < is_read_.size(); ++i) {
    if (!is_read_[i] && !node_.arguments[i].is_default) names.push_back(node_.arguments[i].name);
  }
  return names;
}

Expr ItemOf(const Tensor& x) {
  const DType dtype = IsFloat(x.dtype())     ? DType::kFloat64
                      : IsInteger(x.dtype()) ? DType::kInt64
                                             : DType::kBool;
  Builder& builder = x.builder();
  const Atom item =
      CallBuiltin(builder, builtin_name::kTensorItem, {x.Reshaped({})}, Type::Scalar(dtype));
  return builder.WithSymbols(item).scalar();
}

void RequireShowing(Builder& builder, const Expr& condition, const std::string& prefix) {
  std::string message = EscapeMessage(prefix + ToString(condition));
  Exprs shown;
  for (const Expr& symbol : FreeVariables(condition)) {
    if (shown.size() == 2 || !IsInteger(symbol->dtype)) continue;
    absl::StrAppend(&message, shown.empty() ? ", but " : " and ", EscapeMessage(symbol->text),
                    " is {", shown.size(), "}");
    shown.push_back(symbol);
  }
  shown.resize(2, 0);
  builder.Require(condition, message, shown[0], shown[1]);
}

Tensor Broadcast(const Tensor& x, const Exprs& shape) {
  return x.shape() == shape ? x : x.Apply("broadcast_to", {Atom::Shape(shape)});
}

Tensor Moved(const Tensor& x, int from, int to) {
  return {x.builder(),
          MoveAxis(x.builder(), x, NormalizeAxis(from, x.rank()), NormalizeAxis(to, x.rank()))};
}

Tensor NonZero(const Tensor& x) {
  Builder& builder = x.builder();
  const Type type = Type::Tensor(DType::kInt64, {x.rank(), builder.NewSymbol("found")});
  return {builder, builder.MatchCast(x.Apply("nonzero"), type)};
}

}  // namespace limber::compiler::torch
