// Scaled dot-product attention, composed from two matrix products and a masked softmax.

#include <cmath>
#include <limits>
#include <string>

#include "compiler/ir/arith/printer.h"
#include "compiler/ops/common/broadcast.h"
#include "compiler/ops/common/support.h"
#include "compiler/ops/families.h"

namespace limber::compiler {
namespace {

using Kind = Parameter::Kind;

enum AttentionArgument : uint8_t { kQuery, kKey, kValue, kBias, kScale, kCausalMask, kWindowSize };
enum OperandAxis : uint8_t { kBatch, kSequence, kHeads, kHeadSize };

void CheckOperands(Builder& builder, const Atom& query, const Atom& key, const Atom& value) {
  RequireFloat(query);
  for (const Atom& operand : {query, key, value}) {
    RequireSameDType(query, operand);
    if (operand.rank() != 4) {
      Fail("expected (batch, sequence, heads, head size), but got ", ToString(operand.shape()));
    }
    builder.RequireEqual(query.shape()[kBatch], operand.shape()[kBatch], "the batches must agree");
  }
  builder.RequireEqual(query.shape()[kHeadSize], key.shape()[kHeadSize],
                       "queries and keys must have one head size");
  builder.RequireEqual(key.shape()[kSequence], value.shape()[kSequence],
                       "each key must have a value");
  builder.RequireEqual(key.shape()[kHeads], value.shape()[kHeads],
                       "keys and values must have as many heads");
}

// `x`, which has its heads on axis 1, with each repeated for the query heads that share it.
Atom Repeated(Builder& builder, const Atom& x, const Expr& heads) {
  const Exprs& shape = x.shape();
  if (builder.analyzer().CanProveEqual(heads, shape[1])) return x;
  const Expr group = builder.analyzer().Simplify(FloorDivide(heads, Max(shape[1], 1)));
  builder.Require(Equal(group * shape[1], heads),
                  "{0} query heads cannot share {1} key heads evenly", heads, shape[1]);
  const Atom spread =
      builder.Call("broadcast_to", {builder.Call("expand_dims", {x, Atom::Scalar(2)}),
                                    Atom::Shape({shape[0], shape[1], group, shape[2], shape[3]})});
  return Reshape(builder, spread, {shape[0], heads, shape[2], shape[3]});
}

Atom Scale(Builder& builder, const Atom& given, const Expr& head_size, DType dtype) {
  if (!given.IsNone()) return Atom::Constant(Real(dtype, given.real()));
  const Expr size = builder.analyzer().Simplify(Max(head_size, 1));
  if (const auto literal = size.AsInteger()) {
    return Atom::Constant(Real(dtype, 1 / std::sqrt(static_cast<double>(*literal))));
  }
  return builder.Call("rsqrt", {ScalarTensor(builder, size, dtype)});
}

Atom Masked(Builder& builder, const Atom& scores, const Atom& mask, const Atom& window) {
  if (mask.IsNone()) {
    if (!window.IsNone()) Fail("window_size needs a causal_mask");
    return scores;
  }
  const Exprs& shape = scores.shape();
  const bool aligns_ends = Choice(mask, "causal_mask", {"TopLeft", "BottomRight"}) == 1;
  const Expr offset = builder.analyzer().Simplify(aligns_ends ? shape[3] - shape[2] : 0);
  const auto index = [&](const Expr& value) { return ScalarTensor(builder, value, DType::kInt64); };
  const Atom ahead = builder.Call(
      "subtract", {PositionsAlong(builder, shape, 3), PositionsAlong(builder, shape, 2)});
  Atom is_seen = builder.Call("less_equal", {ahead, index(offset)});
  if (!window.IsNone()) {
    if (window.integer() < 1) Fail("window_size is ", window.integer(), ", but must be positive");
    const Atom age = builder.Call("subtract", {index(offset), ahead});
    is_seen = builder.Call("logical_and",
                           {is_seen, builder.Call("less", {age, index(window.integer())})});
  }
  const Atom unseen = Atom::Constant(Identity(ExprKind::kMax, scores.dtype()));
  return builder.Call("where", {is_seen, scores, unseen});
}

// Softmax, except that a row with only -inf in it gives zeros. Any other row sums to at least 1
// before it is scaled, so neither bound changes it.
Atom Weights(Builder& builder, const Atom& scores) {
  const DType dtype = scores.dtype();
  const double lowest = dtype == DType::kFloat64 ? std::numeric_limits<double>::lowest()
                                                 : std::numeric_limits<float>::lowest();
  const auto over_keys = [&](const char* reduction, const Atom& x, double bound) {
    const Atom reduced = builder.Call(reduction, {x, Atom::Scalar(-1), Atom::Bool(true)});
    return builder.Call("maximum", {reduced, Atom::Constant(Real(dtype, bound))});
  };
  const Atom weights =
      builder.Call("exp", {builder.Call("subtract", {scores, over_keys("max", scores, lowest)})});
  const Atom scale =
      builder.Call("divide", {ScalarTensor(builder, 1, dtype), over_keys("sum", weights, 1)});
  return builder.Call("multiply", {weights, scale});
}

Atom Attention(Builder& builder, const Atoms& arguments) {
  const Atom& query = arguments[kQuery];
  CheckOperands(builder, query, arguments[kKey], arguments[kValue]);
  const auto permuted = [&](const Atom& x, const std::vector<int64_t>& axes) {
    return builder.Call("permute_dims", {x, Atom::Integers(axes)});
  };
  const std::vector<int64_t> heads_first = {kBatch, kHeads, kSequence, kHeadSize};
  const DType wide = Widened(query.dtype());
  const auto product = [&](const Atom& left, const Atom& right) {
    const Atom repeated = Repeated(builder, right, query.shape()[kHeads]);
    return builder.Call("matmul", {left, repeated, Atom::OfDType(wide)});
  };
  Atom scores = product(permuted(query, heads_first),
                        permuted(arguments[kKey], {kBatch, kHeads, kHeadSize, kSequence}));
  scores = builder.Call(
      "multiply", {scores, Scale(builder, arguments[kScale], query.shape()[kHeadSize], wide)});
  if (const Atom& bias = arguments[kBias]; !bias.IsNone()) {
    RequireFloat(bias);
    const Atom spread = builder.Call("broadcast_to", {bias, Atom::Shape(scores.shape())});
    scores = builder.Call("add", {scores, Converted(builder, spread, wide)});
  }
  const Atom weights =
      Weights(builder, Masked(builder, scores, arguments[kCausalMask], arguments[kWindowSize]));
  const Atom mixed = product(weights, permuted(arguments[kValue], heads_first));
  return Converted(builder, permuted(mixed, heads_first), query.dtype());
}

Type InferSoftmaxProduct(Builder& builder, const Atoms& arguments) {
  if (arguments[0].dtype() != DType::kFloat32 || arguments[0].rank() < 2 || arguments[1].rank() < 2)
    Fail("needs two matrices, of which the first is of float32");
  Choice(arguments[2], "zero_rows", {"none", "masked", "nan"});
  return FindOperator("matmul")->infer(
      builder, {arguments[0], arguments[1], Atom::OfDType(DType::kFloat32)});
}

// 1 over the least power of two that is above `count`, made from the bits of its exponent.
Expr PowerOfTwoUnderReciprocal(const Expr& count) {
  const Expr bits = Reinterpret(DType::kInt32, Cast(DType::kFloat32, count));
  const Expr exponent = Apply(ExprKind::kAnd, {bits, 0xff << 23});
  return Reinterpret(DType::kFloat32, (253 << 23) - exponent);
}

// The sums are divided last, so that a schedule can make them a block at a time. Until then the
// values are scaled down, exactly, so that their sum is no larger than the largest of them.
Expr SoftmaxProductElement(const Element& at) {
  const Atom& scores = at.arguments[0];
  const Atom& values = at.arguments[1];
  const Exprs batch(at.type.dimensions->begin(), at.type.dimensions->end() - 2);
  const auto read = [&](const Atom& matrix, const Expr& row, const Expr& column) {
    Exprs index =
        BroadcastIndex({matrix.shape().begin(), matrix.shape().end() - 2}, batch, at.index);
    index.insert(index.end(), {row, column});
    return Cast(DType::kFloat32, at.read(matrix, index));
  };
  const auto over_keys = [&](ExprKind combiner, absl::FunctionRef<Expr(const Expr&)> term) {
    const Expr key = Symbol("j");
    return Reduce(combiner, key, scores.shape().back(), term(key));
  };
  const auto score = [&](const Expr& key) { return read(scores, at.index.end()[-2], key); };
  const Expr greatest = Max(over_keys(ExprKind::kMax, score),
                            Real(DType::kFloat32, std::numeric_limits<float>::lowest()));
  const auto weight = [&](const Expr& key) {
    return Apply(ExprKind::kExp, {score(key) - greatest});
  };
  const Expr total = over_keys(ExprKind::kAdd, weight);
  const Expr scale = PowerOfTwoUnderReciprocal(scores.shape().back());
  const Expr weighted = over_keys(ExprKind::kAdd, [&](const Expr& key) {
    return weight(key) * (read(values, key, at.index.back()) * scale);
  });
  const std::string& zero_rows = at.arguments[2].text();
  if (zero_rows == "masked") return weighted / (Max(total, 1) * scale);
  if (zero_rows == "nan") return Select(Less(0, total), weighted / (total * scale), 0);
  return Select(Equal(scores.shape().back(), 0), weighted, weighted / (total * scale));
}

}  // namespace

Operators AttentionOperators() {
  const Operator attention = {
      .name = "nn.attention",
      .summary =
          "softmax(scale * query key + bias) value, on (batch, sequence, heads, head size). "
          "Query heads may share key heads. causal_mask is TopLeft or BottomRight, and "
          "window_size keeps that many of the latest keys. A query that sees no key gives 0.",
      .parameters = {TensorParameter("query"), TensorParameter("key"), TensorParameter("value"),
                     OptionalParameter("bias", Kind::kTensor),
                     OptionalParameter("scale", Kind::kFloat),
                     OptionalParameter("causal_mask", Kind::kString),
                     OptionalParameter("window_size", Kind::kInteger)},
      .compose = Attention};
  Operator with_bias = attention;
  with_bias.name = "nn.attention_bias";
  with_bias.summary = "The name under which TVM prints nn.attention with a bias.";
  return {attention,
          with_bias,
          {.name = "softmax_matmul",
           .summary = "softmax(scores) values. zero_rows says which rows give 0 in place of NaN: "
                      "none, masked (those of only -inf) or nan (all).",
           .parameters = {TensorParameter("scores"), TensorParameter("values"),
                          StringParameter("zero_rows", "none")},
           .infer = InferSoftmaxProduct,
           .element = SoftmaxProductElement}};
}

}  // namespace limber::compiler
