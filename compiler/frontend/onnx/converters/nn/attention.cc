// ONNX's attention, with its rotary embedding and its cache update.

#include "compiler/frontend/common/attention.h"

#include <limits>

#include "compiler/frontend/onnx/converters/operands.h"
#include "compiler/ops/common/support.h"

namespace limber::compiler::onnx {
namespace {

enum AttentionInput : uint8_t { kQuery, kKey, kValue, kMask, kPastKey, kPastValue, kKeyCounts };

// An input with its heads on axis 1. One of rank 3 needs the attribute that counts them.
Tensor HeadsInput(NodeView& node, int position, const std::string& attribute) {
  if (node.Input(0).rank() == 3) {
    return SplitHeads(InputOfRank(node, position, 3), CountAttribute(node, attribute));
  }
  Tensor x = InputOfRank(node, position, 4);
  if (const int64_t heads = node.Int(attribute, 0); heads != 0) {
    node.builder().RequireEqual(x.size(1), heads, attribute + " must match the input");
  }
  return x;
}

// From opset 24 on, a mask hides the keys that lie beyond its end.
void ApplyMask(NodeView& node, Attention& attention) {
  Tensor mask = TensorInput(node, kMask);
  const bool is_bool = mask.dtype() == DType::kBool;
  if (!is_bool && !IsFloat(mask.dtype())) mask = mask.As(node.Input(kQuery).dtype());
  if (node.opset() >= 24 && mask.rank() > 0) {
    node.builder().Require(LessEqual(mask.size(-1), attention.key_count()),
                           "the mask covers {0} keys, but there are only {1}", mask.size(-1),
                           attention.key_count());
    mask = mask.Resized(-1, attention.key_count(),
                        is_bool ? 0 : -std::numeric_limits<double>::infinity());
  }
  if (is_bool) {
    attention.Restrict(mask);
  } else {
    attention.AddBias(mask);
  }
}

void ApplyWindow(NodeView& node, Attention& attention, const Expr& past_count) {
  const auto limit = [&](const std::string& name) {
    const int64_t size = node.opset() < 25 ? -1 : node.Int(name, -1);
    if (size < -1) Fail(name, " is ", size, ", but must be at least -1");
    return size;
  };
  const int64_t before = limit("left_window_size");
  const int64_t right = limit("right_window_size");
  const int64_t after = node.Flag("is_causal", false) ? 0 : right;
  if (node.opset() < 24 || !node.HasInput(kKeyCounts)) {
    attention.RestrictToWindow(past_count, before, after);
    return;
  }
  if (node.HasInput(kPastKey)) Fail("nonpad_kv_seqlen cannot be given with past keys");
  const Tensor counts = InputOfShape(node, kKeyCounts, {attention.batch()});
  attention.Restrict(attention.KeyPositions() < counts.Reshaped({attention.batch(), 1, 1, 1}));
  attention.RestrictToWindow(counts - attention.query_count(), before, after);
}

Atom ConvertAttention(NodeView& node) {
  const Tensor query = HeadsInput(node, kQuery, "q_num_heads");
  Tensor key = HeadsInput(node, kKey, "kv_num_heads");
  Tensor value = HeadsInput(node, kValue, "kv_num_heads");
  Expr past_count = 0;
  if (node.HasInput(kPastKey) || node.HasInput(kPastValue)) {
    const Tensor past = InputOfRank(node, kPastKey, 4);
    past_count = past.size(2);
    key = Joined(2, {past, key});
    value = Joined(2, {InputOfRank(node, kPastValue, 4), value});
  }
  // The softmax is never less precise than float32.
  const bool needs_float64 = DTypeFromCode(node.Int("softmax_precision", 1)) == DType::kFloat64;
  const auto precise = [&](const Tensor& x) { return needs_float64 ? x.As(DType::kFloat64) : x; };
  Attention attention(precise(query), precise(key), precise(value), OptionalFloat(node, "scale"),
                      node.Float("softcap", 0));
  if (node.HasInput(kMask)) ApplyMask(node, attention);
  ApplyWindow(node, attention, past_count);

  const Tensor result = attention.Result().As(query.dtype());
  Atoms outputs = {node.Input(kQuery).rank() == 3 ? MergeHeads(result) : result, key, value};
  const int64_t step = node.Int("qk_matmul_output_mode", 0);
  if (step < 0 || step > 3) Fail("qk_matmul_output_mode is ", step, ", but must be from 0 to 3");
  if (node.output_count() > 3) outputs.push_back(attention.Steps()[step].As(query.dtype()));
  return Atom::Tuple(outputs);
}

// Graphs of the model's own may change the scores, and the weights that come from them.
Atom FlexAttention(NodeView& node) {
  const Tensor query = InputOfRank(node, kQuery, 4);
  const DType dtype = node.HasAttribute("softmax_precision")
                          ? DTypeFromCode(node.Int("softmax_precision"))
                          : Widened(query.dtype());
  const auto operand = [&](int position) {
    return RepeatHeads(InputOfRank(node, position, 4), query.size(1)).Wide();
  };
  const auto modified = [&](const char* graph, const Tensor& x) {
    if (!node.HasAttribute(graph)) return x;
    const Atoms results = node.ImportGraph(graph, {x.As(dtype)});
    if (results.size() != 1) Fail(graph, " must give one value");
    return Tensor(node.builder(), results[0]).Reshaped(x.shape()).As(x.dtype());
  };
  const Tensor products = MatrixProduct(query.Wide(), operand(kKey).Swapped(2, 3));
  const std::optional<double> scale = OptionalFloat(node, "scale");
  const Tensor scores =
      scale ? products * *scale
            : products / TensorOf(node.builder(), query.size(3), products.dtype()).Apply("sqrt");
  const Tensor weights = modified("score_mod", scores).Apply("nn.softmax");
  return MatrixProduct(modified("prob_mod", weights), operand(kValue)).As(query.dtype());
}

Atom RotaryEmbedding(NodeView& node) {
  const Tensor x = HeadsInput(node, 0, "num_heads");
  const int64_t given_size = CountAttribute(node, "rotary_embedding_dim", 0, 0);
  const auto table = [&](int position) {
    const Tensor cache = InputOfRank(node, position, node.HasInput(3) ? 2 : 3);
    node.builder().RequireEqual(cache.size(-1) * 2, given_size > 0 ? given_size : x.size(3),
                                "the caches must have an entry for each pair that is rotated");
    return node.HasInput(3) ? cache.Taken(0, InputOfRank(node, 3, 2)) : cache;
  };
  const Tensor rotated = Rotated(x, table(1), table(2), node.Flag("interleaved", false));
  return node.Input(0).rank() == 3 ? MergeHeads(rotated) : rotated;
}

Atom TensorScatter(NodeView& node) {
  const Tensor cache = TensorInput(node, 0);
  const int axis = NormalizeAxis(node.Int("axis", -2), cache.rank());
  if (axis == 0) Fail("the axis cannot be that of the batch");
  Exprs shape = cache.shape();
  shape[axis] = InputOfRank(node, 1, cache.rank()).size(axis);
  const Tensor starts = node.HasInput(2) ? InputOfShape(node, 2, {shape[0]})
                                         : Zeros(node.builder(), {shape[0]}, DType::kInt64);
  Tensor positions = starts.Expanded(1) + Positions(node.builder(), shape[axis]);
  if (ChoiceAttribute(node, "mode", {"linear", "circular"}) == 1) {
    positions = positions % Max(cache.size(axis), 1);
  }
  return WrittenAt(cache, InputOfShape(node, 1, shape), axis, positions);
}

}  // namespace

Converters AttentionConverters() {
  return {
      {"Attention", ConvertAttention},
      {"ai.onnx.preview.FlexAttention", FlexAttention},
      {"RotaryEmbedding", RotaryEmbedding},
      {"TensorScatter", TensorScatter},
  };
}

}  // namespace limber::compiler::onnx
