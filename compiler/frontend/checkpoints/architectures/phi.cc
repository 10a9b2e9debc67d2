// Phi-3 is Llama with its projections stored together.

#include "compiler/frontend/checkpoints/architectures/architectures.h"

namespace limber::compiler::checkpoints {

Tensor Phi3(Decoder& decoder) {
  const auto heads = [&](const Tensor& x) {
    constexpr Name kAll = {"self_attn.qkv_proj", "attn_qkv"};
    const int64_t queries = decoder.sizes().heads * decoder.sizes().head_size;
    const int64_t keys = decoder.sizes().key_heads * decoder.sizes().head_size;
    const int64_t stored = decoder.Outputs(kAll, x);
    const auto project = [&](int64_t first, int64_t count) {
      return decoder.InHeads(
          decoder.Linear(kAll, x, queries + 2 * keys, RowRange(first, std::min(count, stored))));
    };
    return Heads{project(0, queries), project(queries, keys), project(queries + keys, keys)};
  };
  const auto feed_forward = [&](const Tensor& x) {
    constexpr Name kBoth = {"mlp.gate_up_proj", "ffn_up"};
    const int64_t size = decoder.Outputs(kBoth, x) / 2;
    const Tensor gate =
        decoder.Activate(decoder.Linear(kBoth, x, 2 * size, RowRange(0, size)), "nn.silu");
    return decoder.Linear(kDown, gate * decoder.Linear(kBoth, x, 2 * size, RowRange(size, size)),
                          decoder.sizes().width);
  };
  return LlamaWith(decoder, {heads, [&] { return decoder.config().FindCount(kWindow).value_or(0); },
                             feed_forward});
}

}  // namespace limber::compiler::checkpoints
