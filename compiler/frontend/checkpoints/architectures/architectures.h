// The architectures, and the parts that Llama's relatives share with it.

#ifndef LIMBER_COMPILER_FRONTEND_CHECKPOINTS_ARCHITECTURES_ARCHITECTURES_H_
#define LIMBER_COMPILER_FRONTEND_CHECKPOINTS_ARCHITECTURES_ARCHITECTURES_H_

#include <cstdint>

#include "compiler/frontend/checkpoints/decoder.h"

namespace limber::compiler::checkpoints {

// Each gives the logits.
Tensor Llama(Decoder& decoder);
Tensor Qwen2(Decoder& decoder);
Tensor Qwen3(Decoder& decoder);
Tensor Gemma3(Decoder& decoder);
Tensor Phi3(Decoder& decoder);
Tensor Gpt2(Decoder& decoder);

Sizes LlamaSizes(const Config& config, const Weights& weights);
Sizes Gemma3Sizes(const Config& config, const Weights& weights);
Sizes Gpt2Sizes(const Config& config, const Weights& weights);

inline constexpr Name kLayers = {"num_hidden_layers", "block_count"};
inline constexpr Name kWidth = {"hidden_size", "embedding_length"};
inline constexpr Name kHeads = {"num_attention_heads", "attention.head_count"};
inline constexpr Name kKeyHeads = {"num_key_value_heads", "attention.head_count_kv"};
inline constexpr Name kHeadSize = {"head_dim", "attention.key_length"};
inline constexpr Name kWindow = {"sliding_window", "attention.sliding_window"};

inline constexpr Name kEmbeddings = {"embed_tokens", "token_embd"};
inline constexpr Name kAttentionNorm = {"input_layernorm", "attn_norm"};
inline constexpr Name kQueryNorm = {"self_attn.q_norm", "attn_q_norm"};
inline constexpr Name kKeyNorm = {"self_attn.k_norm", "attn_k_norm"};
inline constexpr Name kAttentionOutput = {"self_attn.o_proj", "attn_output"};
inline constexpr Name kDown = {"mlp.down_proj", "ffn_down"};
inline constexpr Name kFinalNorm = {"norm", "output_norm"};

// With `has_paired_rows`, each pair of a query or a key that rotates together is stored side by
// side.
Heads ProjectHeads(Decoder& decoder, const Tensor& x, bool has_paired_rows = false);
Tensor GatedFeedForward(Decoder& decoder, const Tensor& x, const char* activation);
// Whether layer_types, if there is such a setting, gives this layer a sliding window.
std::optional<bool> IsSliding(const Decoder& decoder);

// What its relatives vary. Each function is given a normalised input.
struct LlamaParts {
  absl::FunctionRef<Heads(const Tensor&)> heads;
  absl::FunctionRef<int64_t()> window;
  Decoder::Sublayer feed_forward;
};
Tensor LlamaWith(Decoder& decoder, const LlamaParts& parts);

}  // namespace limber::compiler::checkpoints

#endif  // LIMBER_COMPILER_FRONTEND_CHECKPOINTS_ARCHITECTURES_ARCHITECTURES_H_
