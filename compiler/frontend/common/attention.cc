// Heads, rotary embeddings and masks. Attention becomes nn.attention wherever that can express it.

#include "compiler/frontend/common/attention.h"

#include <limits>

#include "compiler/ops/common/broadcast.h"
#include "compiler/ops/common/support.h"

namespace limber::compiler {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

// How far each key lies after each query: (queries, keys).
Tensor Distances(const Attention& attention) {
  const Tensor keys = attention.KeyPositions();
  return keys - Positions(keys.builder(), attention.query_count()).Expanded(1);
}

void RestrictDistances(Attention& attention, const Tensor& distances, int64_t before,
                       int64_t after) {
  if (before >= 0) attention.Restrict(distances >= Expr(-before));
  if (after >= 0) attention.Restrict(distances <= Expr(after));
}

}  // namespace

Tensor SplitHeads(const Tensor& packed, const Expr& heads) {
  const Expr size = FloorDivide(packed.size(-1), Max(heads, 1));
  packed.builder().Require(Equal(size * heads, packed.size(-1)),
                           "{0} elements cannot be split evenly into {1} heads", packed.size(-1),
                           heads);
  return packed.Regrouped(1, {heads, size}).Swapped(1, 2);
}

Tensor MergeHeads(const Tensor& x) { return x.Swapped(1, 2).Regrouped(2, {x.size(1) * x.size(3)}); }

Tensor RepeatHeads(const Tensor& x, const Expr& heads) {
  Builder& builder = x.builder();
  if (builder.analyzer().CanProveEqual(x.size(1), heads)) return x;
  const Expr group = FloorDivide(heads, Max(x.size(1), 1));
  builder.Require(Equal(group * x.size(1), heads), "{0} heads cannot share {1} heads evenly", heads,
                  x.size(1));
  return x.Taken(1, Positions(builder, heads) / Max(group, 1));
}

Tensor Rotated(const Tensor& x, const Tensor& cosines, const Tensor& sines, bool is_interleaved) {
  RequireFloat(x);
  Builder& builder = x.builder();
  const Expr pairs = cosines.size(-1);
  const int pair_axis = is_interleaved ? -1 : -2;
  const auto spread = [&](const Tensor& table) {
    RequireBroadcastsTo(builder, table.shape(), {x.size(0), x.size(2), pairs});
    return table.As(Widened(x.dtype())).Expanded(1).Expanded(pair_axis);
  };
  const Tensor paired = x.Part(-1, 0, pairs * 2)
                            .Wide()
                            .Regrouped(1, is_interleaved ? Exprs{pairs, 2} : Exprs{2, pairs});
  const Tensor signs = ConstantVector(builder, paired.dtype(), {-1, 1})
                           .Reshaped(is_interleaved ? Exprs{2} : Exprs{2, 1});
  const Tensor partners = paired.Apply("flip", {Atom::Scalar(pair_axis)}) * signs;
  const Tensor turned = (paired * spread(cosines) + partners * spread(sines))
                            .Reshaped({x.size(0), x.size(1), x.size(2), pairs * 2})
                            .As(x.dtype());
  if (builder.analyzer().CanProveEqual(pairs * 2, x.size(-1))) return turned;
  return Joined(-1, {turned, x.Part(-1, pairs * 2, x.size(-1) - pairs * 2)});
}

Tensor WrittenAt(const Tensor& cache, const Tensor& update, int axis, const Tensor& positions) {
  Exprs aligned(update.rank(), Expr(1));
  aligned[0] = update.size(0);
  aligned[axis] = update.size(axis);
  // A negative position is an error, where a scatter would count it from the end.
  const Tensor strict = Where(positions < 0, positions - cache.size(axis), positions);
  const Tensor indices =
      strict.Reshaped(aligned).Apply("broadcast_to", {Atom::Shape(update.shape())});
  return cache.Apply("scatter_elements", {indices, update, Atom::Scalar(axis)});
}

Attention::Attention(Tensor query, Tensor key, Tensor value, std::optional<double> scale,
                     double softcap)
    : query_(std::move(query)),
      key_(std::move(key)),
      value_(std::move(value)),
      scale_(scale),
      softcap_(softcap),
      dtype_(Widened(query_.dtype())) {
  RequireFloat(query_);
  if (!(softcap >= 0)) Fail("softcap is ", softcap, ", but must not be negative");
  Builder& builder = query_.builder();
  builder.RequireEqual(batch(), key_.size(0), "queries and keys must have one batch size");
  for (int axis = 0; axis < 3; ++axis) {
    builder.RequireEqual(key_.size(axis), value_.size(axis), "each key must have a value");
  }
}

void Attention::AddBias(const Tensor& bias) {
  RequireFloat(bias);
  RequireBroadcastsTo(bias.builder(), bias.shape(),
                      {batch(), query_.size(1), query_count(), key_count()});
  bias_ = bias_ ? *bias_ + bias.As(dtype_) : bias.As(dtype_);
}

void Attention::Restrict(const Tensor& is_seen) {
  AddBias(Where(is_seen, Zeros(is_seen.builder(), {}, dtype_), -kInfinity));
}

void Attention::RestrictToWindow(const Expr& offset, int64_t before, int64_t after) {
  const Analyzer& analyzer = query_.builder().analyzer();
  const Expr simplified = analyzer.Simplify(offset);
  if (after == 0 &&
      (simplified.IsLiteral(0) || analyzer.CanProveEqual(offset, key_count() - query_count()))) {
    causal_offset_ = simplified;
    after = -1;
  }
  RestrictDistances(*this, Distances(*this) - offset, before, after);
}

void Attention::RestrictToWindow(const Tensor& offsets, int64_t before, int64_t after) {
  RestrictDistances(*this, Distances(*this) - offsets.Reshaped({batch(), 1, 1, 1}), before, after);
}

// A query that sees no key gives zeros. Any other's sum is at least 1.
Tensor Attention::Softmax(const Tensor& scores) const {
  Tensor peak = scores.Along("max", -1);
  if (sinks_) peak = peak.AtLeast(*sinks_);
  peak = Where(peak.With("not_equal", -kInfinity), peak, 0);
  const Tensor weights = (scores - peak).Apply("exp");
  Tensor total = weights.Along("sum", -1);
  if (sinks_) total = total + (*sinks_ - peak).Apply("exp");
  return weights / total.AtLeast(1);
}

std::vector<Tensor> Attention::Steps() const {
  const Tensor keys = RepeatHeads(key_, query_.size(1)).As(dtype_);
  const Tensor products = MatrixProduct(query_.As(dtype_), keys.Swapped(2, 3));
  const Tensor head_size = TensorOf(keys.builder(), Max(keys.size(3), 1), dtype_);
  const Tensor scaled = scale_ ? products * *scale_ : products * head_size.Apply("rsqrt");
  const Tensor capped = softcap_ > 0 ? (scaled / softcap_).Apply("tanh") * softcap_ : scaled;
  Tensor masked = bias_ ? (capped + *bias_).Reshaped(capped.shape()) : capped;
  if (causal_offset_) masked = Where(Distances(*this) <= *causal_offset_, masked, -kInfinity);
  return {scaled, capped, masked, Softmax(masked)};
}

Tensor Attention::Result() const {
  if (softcap_ > 0 || sinks_ || value_.dtype() != query_.dtype()) {
    const Tensor values = RepeatHeads(value_, query_.size(1)).As(dtype_);
    return MatrixProduct(Steps().back(), values).As(query_.dtype());
  }
  const Atom bias = bias_ ? Atom(*bias_) : Atom();
  const Atom scale = scale_ ? Atom::Float(*scale_) : Atom();
  Atom causal_mask;
  if (causal_offset_) {
    causal_mask = Atom::String(causal_offset_->IsLiteral(0) ? "TopLeft" : "BottomRight");
  }
  return query_.Swapped(1, 2)
      .Apply("nn.attention", {key_.Swapped(1, 2), value_.Swapped(1, 2), bias, scale, causal_mask})
      .Swapped(1, 2);
}

}  // namespace limber::compiler
