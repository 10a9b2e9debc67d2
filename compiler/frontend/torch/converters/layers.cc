// Products, norms, attention and bags of embeddings, each kept whole.

#include <limits>

#include "compiler/frontend/common/attention.h"
#include "compiler/frontend/torch/converters/converter.h"
#include "compiler/ops/common/broadcast.h"

namespace limber::compiler::torch {
namespace {

Atom Matmul(NodeView& node) { return MatrixProduct(node.Input(0), node.Input(1)); }

Atom Linear(NodeView& node) {
  const Tensor weight = node.Input("weight");
  const Tensor product = MatrixProduct(node.Input(0), weight.Swapped(0, -1));
  return node.Has("bias") ? product + node.Input("bias", product.dtype()) : product;
}

// beta * self + alpha * product. With a beta of 0, even a NaN in self is ignored.
Atom AddedProduct(NodeView& node) {
  const Tensor product = MatrixProduct(node.Input(1), node.Input(2));
  const auto scaled = [&](const Tensor& x, const char* factor) {
    return node.Real(factor, 1) == 1 ? x : x * node.Input(factor, x.dtype());
  };
  const Tensor addend = node.Input(0, product.dtype());
  if (node.Real("beta", 1) == 0) return scaled(product, "alpha");
  return scaled(product, "alpha") + scaled(addend, "beta");
}

Atom Dropout(NodeView& node) {
  if (node.Flag("train") && node.Real("p", 0) > 0)
    Fail("the model is in training mode, and Limber is for inference; call model.eval() first");
  node.Ignore({"p"});
  return node.Input(0);
}

// An operator's scale or shift, or else a tensor that it will not read.
Atom Optional(NodeView& node, const char* name) {
  return node.Has(name) ? node.Get(name) : node.Get(0);
}

Atom NormalizedAxes(NodeView& node) {
  const int rank = node.Input(0).rank();
  return AxisRange(rank - static_cast<int>(node.Sizes("normalized_shape").size()), rank);
}

Atom LayerNorm(NodeView& node) {
  node.Ignore({"cudnn_enable"});
  return node.Input(0).Apply(
      "nn.layer_norm",
      {Optional(node, "weight"), Optional(node, "bias"), NormalizedAxes(node), node.Get("eps"),
       Atom::Bool(node.Has("bias")), Atom::Bool(node.Has("weight"))});
}

Atom RmsNorm(NodeView& node) {
  const Tensor x = node.Input(0);
  const double least = x.dtype() == DType::kFloat64 ? std::numeric_limits<double>::epsilon()
                                                    : std::numeric_limits<float>::epsilon();
  const Tensor weight = node.Has("weight")
                            ? node.Input("weight")
                            : Zeros(node.builder(), node.Sizes("normalized_shape"), x.dtype()) + 1;
  return x.Apply("nn.rms_norm",
                 {weight, NormalizedAxes(node), Atom::Float(node.Real("eps", least))});
}

Atom GroupNorm(NodeView& node) {
  node.Ignore({"cudnn_enabled"});
  const Tensor x = node.Input(0);
  return x.Apply("nn.group_norm",
                 {Optional(node, "weight"), Optional(node, "bias"), node.Get("num_groups"),
                  Atom::Scalar(1), AxisRange(2, x.rank()), node.Get("eps"),
                  Atom::Bool(node.Has("bias")), Atom::Bool(node.Has("weight"))});
}

Atom BatchNorm(NodeView& node) {
  node.Ignore({"cudnn_enabled", "momentum"});
  const Tensor x = node.Input(0);
  const bool uses_batch = node.Flag("training");
  if (uses_batch && node.Has("running_mean")) Fail("it cannot update its running statistics");
  const auto statistic = [&](const char* name) -> Atom {
    return node.Has(name) ? node.Input(name) : Zeros(node.builder(), {x.size(1)}, x.dtype());
  };
  const Atom results = node.builder().Call(
      "nn.batch_norm",
      {x, Optional(node, "weight"), Optional(node, "bias"), statistic("running_mean"),
       statistic("running_var"), Atom::Scalar(1), node.Get("eps"), Atom::Bool(node.Has("bias")),
       Atom::Bool(node.Has("weight")), Atom::Float(0), Atom::Bool(uses_batch)});
  return Atom::Tuple({node.builder().Field(results, 0), Zeros(node.builder(), {0}, x.dtype()),
                      Zeros(node.builder(), {0}, x.dtype())});
}

// `x` as (batch, heads, rows, columns), where the result's leading axes make up the first two.
Tensor WithHeads(Tensor x, const Exprs& result, bool may_broadcast) {
  Exprs shape = x.shape();
  shape.insert(shape.begin(), std::max<size_t>(result.size(), 4) - shape.size(), 1);
  x = x.Reshaped(shape);
  if (shape.size() == 4 && (may_broadcast || result.size() < 4)) return x;
  std::copy(result.begin(), result.end() - 3, shape.begin());
  return Broadcast(x, shape).Reshaped(
      {Product(Exprs(shape.begin(), shape.end() - 3)), x.size(-3), x.size(-2), x.size(-1)});
}

Atom ScaledAttention(NodeView& node) {
  node.Ignore({"enable_gqa"});
  if (node.Real("dropout_p", 0) > 0)
    Fail("it has dropout, and Limber is for inference; call model.eval() first");
  const Exprs shape = node.shape();
  const auto operand = [&](int which) { return WithHeads(node.Input(which), shape, false); };
  const Tensor query = RepeatHeads(operand(0), shape.size() > 2 ? shape[shape.size() - 3] : 1);
  Attention attention(query, operand(1), operand(2),
                      node.Has("scale") ? std::optional(node.Real("scale", 1)) : std::nullopt);
  if (node.Has("attn_mask")) {
    const Tensor mask = WithHeads(node.Input("attn_mask"), shape, true);
    mask.dtype() == DType::kBool ? attention.Restrict(mask) : attention.AddBias(mask);
  }
  if (node.Flag("is_causal")) attention.RestrictToWindow(0, -1, 0);
  return node.Shaped(attention.Result());
}

Atom EmbeddingBag(NodeView& node) {
  node.Ignore({"scale_grad_by_freq", "sparse"});
  Builder& builder = node.builder();
  const Tensor table = node.Input("weight");
  const Tensor indices = node.Input("indices", DType::kInt64).Apply("flatten");
  const Tensor offsets = node.Input("offsets", DType::kInt64);
  const int64_t mode = node.Int("mode");
  const Tensor bounds =
      node.Flag("include_last_offset")
          ? offsets
          : Joined(0, {offsets, TensorOf(builder, indices.size(0), DType::kInt64).Reshaped({1})});
  const Expr padding = node.Has("padding_idx") ? node.Size("padding_idx") : -1;
  const bool is_padded = node.Has("padding_idx") && !node.IsDefault("padding_idx");
  const Atom skipped =
      is_padded ? Atom::Scalar(Select(Less(padding, 0), padding + table.size(0), padding)) : Atom();
  constexpr const char* kCombiners[] = {"sum", "mean", "max"};
  return table.Apply("nn.embedding_bag", {indices, bounds, Atom::String(kCombiners[mode % 3]),
                                          node.Get("per_sample_weights"), skipped});
}

}  // namespace

Converters LayerConverters() {
  return {
      {{"matmul", "mm", "bmm", "mv", "dot", "vdot"}, Matmul},
      {{"linear"}, Linear},
      {{"addmm", "baddbmm", "addmv"}, AddedProduct},
      {{"dropout", "feature_dropout", "alpha_dropout", "feature_alpha_dropout"}, Dropout},
      {{"layer_norm"}, LayerNorm},
      {{"rms_norm"}, RmsNorm},
      {{"group_norm"}, GroupNorm},
      {{"batch_norm", "_native_batch_norm_legit_no_training"}, BatchNorm},
      {{"scaled_dot_product_attention", "_scaled_dot_product_flash_attention_for_cpu"},
       ScaledAttention},
      {{"embedding_bag", "_embedding_bag", "_embedding_bag_forward_only"}, EmbeddingBag},
  };
}

}  // namespace limber::compiler::torch
