// Attention with its masks, heads and rotary embedding, as formulas. Unless a comment says
// otherwise, a tensor is (batch, heads, sequence, head size).

#ifndef LIMBER_COMPILER_FRONTEND_COMMON_ATTENTION_H_
#define LIMBER_COMPILER_FRONTEND_COMMON_ATTENTION_H_

#include <optional>
#include <vector>

#include "compiler/ops/common/tensor.h"

namespace limber::compiler {

// From (batch, sequence, heads * head size), and back.
Tensor SplitHeads(const Tensor& packed, const Expr& heads);
Tensor MergeHeads(const Tensor& x);
// Repeats each head in place, until there are `heads`.
Tensor RepeatHeads(const Tensor& x, const Expr& heads);

// Turns pairs of each head's first elements. `cosines` and `sines` are (batch or 1, sequence,
// pairs). A pair is two neighbours if `is_interleaved`, and otherwise lies `pairs` apart.
Tensor Rotated(const Tensor& x, const Tensor& cosines, const Tensor& sines, bool is_interleaved);

// `cache` with `update` written along `axis`, at `positions`: (batch, size of the update).
Tensor WrittenAt(const Tensor& cache, const Tensor& update, int axis, const Tensor& positions);

// Scaled dot-product attention, under the masks that are added before its result is asked for.
class Attention {
 public:
  // Without `scale`, it is 1 / sqrt(head size). A `softcap` of 0 is none.
  Attention(Tensor query, Tensor key, Tensor value, std::optional<double> scale,
            double softcap = 0);

  Expr batch() const { return query_.size(0); }
  Expr query_count() const { return query_.size(2); }
  Expr key_count() const { return key_.size(2); }
  Tensor KeyPositions() const { return Positions(query_.builder(), key_count()); }

  // These broadcast to (batch, heads, queries, keys).
  void AddBias(const Tensor& bias);
  void Restrict(const Tensor& is_seen);
  // Query i is at position i + offset. It sees the keys from `before` positions earlier to `after`
  // positions later, where -1 is no limit. A tensor gives an offset for each batch entry.
  void RestrictToWindow(const Expr& offset, int64_t before, int64_t after);
  void RestrictToWindow(const Tensor& offsets, int64_t before, int64_t after);
  // Each head's softmax also counts one of `scores`, which has no value.
  void AddSinks(const Tensor& scores) {
    sinks_ = scores.As(dtype_).Reshaped({scores.size(0), 1, 1});
  }

  // The steps of the computation: scaled products, then capped, masked and after the softmax.
  std::vector<Tensor> Steps() const;
  Tensor Result() const;

 private:
  Tensor Softmax(const Tensor& scores) const;

  Tensor query_;
  Tensor key_;
  Tensor value_;
  std::optional<double> scale_;
  double softcap_;
  DType dtype_;  // Of the scores.
  std::optional<Tensor> bias_;
  std::optional<Tensor> sinks_;
  // A causal mask that nn.attention can apply itself, so that it needs no bias tensor.
  std::optional<Expr> causal_offset_;
};

}  // namespace limber::compiler

#endif  // LIMBER_COMPILER_FRONTEND_COMMON_ATTENTION_H_
