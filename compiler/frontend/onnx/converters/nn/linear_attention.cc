// ONNX's linear attention: a loop over tokens, which carries a matrix for each head.

#include "compiler/frontend/common/attention.h"
#include "compiler/frontend/common/loops.h"
#include "compiler/frontend/onnx/converters/operands.h"
#include "compiler/ops/common/support.h"

namespace limber::compiler::onnx {
namespace {

enum LinearInput : uint8_t { kQueries, kKeys, kValues, kPastState, kDecay, kRate };

// An input as (batch, tokens, features).
Tensor Tokens(NodeView& node, int position) {
  const Tensor query = InputOfRank(node, kQueries, 3);
  const Expr features = InputOfRank(node, position, 3).size(2);
  const Tensor x = InputOfShape(node, position, {query.size(0), query.size(1), features});
  RequireFloat(x);
  return x.As(DType::kFloat32);
}

// The products of vectors (batch, heads, rows) with matrices (batch, heads, rows, columns).
Tensor Recalled(const Tensor& vectors, const Tensor& state) {
  return (vectors.Expanded(-1) * state).Sum(-2);
}

Atom LinearAttention(NodeView& node) {
  Builder& builder = node.builder();
  node.Ignore("chunk_size");  // A hint for computing several tokens at once.
  const int64_t query_heads = CountAttribute(node, "q_num_heads");
  const int64_t key_heads = CountAttribute(node, "kv_num_heads");
  const int64_t value_heads = node.opset() < 29 ? 0 : CountAttribute(node, "v_num_heads", 0, 0);
  if (value_heads > 0 && query_heads != key_heads)
    Fail("with v_num_heads, q_num_heads must equal kv_num_heads");
  const int64_t heads = value_heads > 0 ? value_heads : key_heads;
  const int64_t result_heads = value_heads > 0 ? value_heads : query_heads;
  const Tensor queries = RepeatHeads(SplitHeads(Tokens(node, kQueries), query_heads), result_heads);
  const Tensor keys = RepeatHeads(SplitHeads(Tokens(node, kKeys), key_heads), heads);
  const Tensor values = SplitHeads(Tokens(node, kValues), heads);
  builder.RequireEqual(queries.size(3), keys.size(3), "queries and keys must have one head size");

  const std::string rule = node.String("update_rule", "gated_delta");
  Choice(Atom::String(rule), "update_rule", {"linear", "gated", "delta", "gated_delta"});
  std::optional<Tensor> decays;
  std::optional<Tensor> rates;
  if (rule.starts_with("gated")) decays = SplitHeads(Tokens(node, kDecay), heads).Apply("exp");
  if (rule.ends_with("delta")) rates = Tokens(node, kRate).Expanded(-1);

  const Exprs shape = {keys.size(0), heads, keys.size(3), values.size(3)};
  const DType dtype = node.Input(kQueries).dtype();
  const Tensor past = node.HasInput(kPastState) ? InputOfShape(node, kPastState, shape)
                                                : Zeros(builder, shape, dtype);
  const bool keeps_states = node.opset() >= 29 && node.output_count() > 2;
  const LoopValues loop =
      BuildLoop(builder, {keys.size(2)}, {past.As(DType::kFloat32)},
                [&](const Expr& token, const Atoms& carried) {
                  Tensor state(builder, carried[0]);
                  if (decays) state = state * decays->At(2, token).Expanded(-1);
                  const Tensor key = keys.At(2, token);
                  Tensor update = values.At(2, token);
                  if (rates) update = (update - Recalled(key, state)) * rates->At(1, token);
                  state = (state + key.Expanded(-1) * update.Expanded(-2)).Reshaped(shape);
                  LoopValues next = {
                      {state}, {Recalled(queries.At(2, token), RepeatHeads(state, result_heads))}};
                  if (keeps_states) next.outputs.push_back(state.As(past.dtype()));
                  return next;
                });

  const double scale = node.Float("scale", 0);
  const Tensor read =
      Tensor(builder, loop.outputs[0]).Swapped(0, 1).Regrouped(2, {values.size(3) * result_heads});
  const Tensor head_size = TensorOf(builder, keys.size(3), DType::kFloat32);
  const Tensor result = scale == 0 ? read * head_size.Apply("rsqrt") : read * scale;
  Atoms outputs = {result.As(dtype), Converted(builder, loop.carried[0], past.dtype())};
  if (keeps_states) outputs.push_back(MoveAxis(builder, loop.outputs[1], 0, 1));
  return Atom::Tuple(outputs);
}

}  // namespace

Converters LinearAttentionConverters() { return {{"LinearAttention", LinearAttention}}; }

}  // namespace limber::compiler::onnx
