// Llama, which is also Mistral and SmolLM2.

#include "compiler/frontend/checkpoints/architectures/architectures.h"

namespace limber::compiler::checkpoints {
namespace {

// Of rows that are stored in pairs, each head's first elements and then its second.
RowOrder UnpairedRows(int64_t count, int64_t head_size) {
  RowOrder rows;
  for (int64_t row = 0; row < count; ++row) {
    const int64_t place = row % head_size;
    rows.push_back(row - place + place * 2 % head_size + place * 2 / head_size);
  }
  return rows;
}

}  // namespace

Sizes LlamaSizes(const Config& config, const Weights& weights) {
  const int64_t heads = config.Size(kHeads);
  return {.layers = config.Size(kLayers),
          .width = config.Size(kWidth),
          .heads = heads,
          .key_heads = config.Size(kKeyHeads, heads),
          .head_size = config.Size(kHeadSize, config.Size(kWidth) / heads),
          .context = ReadContext(config, weights, 2048)};
}

Heads ProjectHeads(Decoder& decoder, const Tensor& x, bool has_paired_rows) {
  const Sizes& sizes = decoder.sizes();
  const auto project = [&](Name name, int64_t heads, bool is_paired) {
    const RowOrder rows =
        is_paired ? UnpairedRows(decoder.Outputs(name, x), sizes.head_size) : RowOrder();
    return decoder.InHeads(decoder.Linear(name, x, heads * sizes.head_size, rows));
  };
  return {project({"self_attn.q_proj", "attn_q"}, sizes.heads, has_paired_rows),
          project({"self_attn.k_proj", "attn_k"}, sizes.key_heads, has_paired_rows),
          project({"self_attn.v_proj", "attn_v"}, sizes.key_heads, false)};
}

Tensor GatedFeedForward(Decoder& decoder, const Tensor& x, const char* activation) {
  const Tensor gate =
      decoder.Activate(decoder.Linear({"mlp.gate_proj", "ffn_gate"}, x, -1), activation);
  const Tensor up = decoder.Linear({"mlp.up_proj", "ffn_up"}, x, gate.size(1)->integer);
  return decoder.Linear(kDown, gate * up, decoder.sizes().width);
}

std::optional<bool> IsSliding(const Decoder& decoder) {
  const std::vector<std::string> kinds = decoder.config().Texts({"layer_types"});
  if (decoder.layer() >= std::ssize(kinds)) return std::nullopt;
  return kinds[decoder.layer()] == "sliding_attention";
}

Tensor LlamaWith(Decoder& decoder, const LlamaParts& parts) {
  const Angles angles = decoder.AnglesOf(ReadRotary(
      RotarySection(decoder.config()), decoder.weights(), decoder.sizes().head_size, 10'000));
  const auto attention = [&](const Tensor& x) {
    const Heads heads = decoder.Rotate(parts.heads(decoder.RmsNorm(kAttentionNorm, x)), angles);
    return decoder.Linear(kAttentionOutput, decoder.Attend(heads, parts.window()),
                          decoder.sizes().width);
  };
  const auto feed_forward = [&](const Tensor& x) {
    return parts.feed_forward(decoder.RmsNorm({"post_attention_layernorm", "ffn_norm"}, x));
  };
  const Tensor x =
      decoder.Layers("layers", decoder.EmbedTokens(kEmbeddings), attention, feed_forward);
  return decoder.Logits(decoder.RmsNorm(kFinalNorm, x));
}

Tensor Llama(Decoder& decoder) {
  const Config& config = decoder.config();
  return LlamaWith(
      decoder,
      {.heads = [&](const Tensor& x) { return ProjectHeads(decoder, x, config.is_gguf()); },
       .window = [&] { return config.FindCount(kWindow).value_or(0); },
       .feed_forward = [&](const Tensor& x) { return GatedFeedForward(decoder, x, "nn.silu"); }});
}

}  // namespace limber::compiler::checkpoints
