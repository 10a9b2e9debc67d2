// Qwen2 is Llama with biases, and with a window in its later layers if asked. Qwen3 normalises each
// query and key.

#include "compiler/frontend/checkpoints/architectures/architectures.h"

namespace limber::compiler::checkpoints {
namespace {

int64_t QwenWindow(const Decoder& decoder) {
  const Config& config = decoder.config();
  const bool slides = config.FindFlag({"use_sliding_window"}).value_or(false) &&
                      IsSliding(decoder).value_or(
                          decoder.layer() >= config.FindCount({"max_window_layers"}).value_or(28));
  return slides ? config.FindCount(kWindow).value_or(0) : 0;
}

Tensor QwenWith(Decoder& decoder, absl::FunctionRef<Heads(const Tensor&)> heads) {
  return LlamaWith(
      decoder,
      {.heads = heads,
       .window = [&] { return QwenWindow(decoder); },
       .feed_forward = [&](const Tensor& x) { return GatedFeedForward(decoder, x, "nn.silu"); }});
}

}  // namespace

Tensor Qwen2(Decoder& decoder) {
  return QwenWith(decoder, [&](const Tensor& x) { return ProjectHeads(decoder, x); });
}

Tensor Qwen3(Decoder& decoder) {
  return QwenWith(decoder, [&](const Tensor& x) {
    const auto [query, key, value] = ProjectHeads(decoder, x);
    return Heads{decoder.RmsNorm(kQueryNorm, query), decoder.RmsNorm(kKeyNorm, key), value};
  });
}

}  // namespace limber::compiler::checkpoints
