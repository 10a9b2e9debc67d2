// The blocks from which each architecture writes its step. A tensor has a row for each token.

#ifndef LIMBER_COMPILER_FRONTEND_CHECKPOINTS_DECODER_H_
#define LIMBER_COMPILER_FRONTEND_CHECKPOINTS_DECODER_H_

#include <cstdint>
#include <optional>
#include <string>

#include "absl/functional/function_ref.h"
#include "compiler/frontend/checkpoints/rotary.h"
#include "compiler/frontend/checkpoints/weights.h"

namespace limber::compiler::checkpoints {

struct Sizes {
  int64_t layers;
  int64_t width;
  int64_t heads;
  int64_t key_heads;
  int64_t head_size;
  int64_t context;
};

// The parameters of `step`.
struct StepInputs {
  Atom tokens;
  Atom wanted;
  Atom cache;
};

// The cosines and sines of each token's angles.
struct Angles {
  Tensor cosines;
  Tensor sines;
};

// Each of them is (tokens, heads, head size).
struct Heads {
  Tensor query;
  Tensor key;
  Tensor value;
};

// Within `Layers`, a name is that of a part of the current layer. ".weight" is left out.
class Decoder {
 public:
  using Sublayer = absl::FunctionRef<Tensor(const Tensor&)>;

  Decoder(Builder& builder, const Checkpoint& checkpoint, const Sizes& sizes, StepInputs inputs,
          DType cache_dtype);

  const Config& config() const { return config_; }
  const Weights& weights() const { return weights_; }
  const Sizes& sizes() const { return sizes_; }
  int64_t layer() const { return layer_; }
  const Tensor& positions() const { return positions_; }

  Tensor EmbedTokens(Name table);
  Tensor LookUp(Name table, const Tensor& indices);
  // Adds the result of each sublayer to `x`, layer by layer. Gives only the rows that are wanted.
  Tensor Layers(std::string_view hub_prefix, Tensor x, Sublayer attention, Sublayer feed_forward);
  // By the output matrix, or else by the tokens' embeddings.
  Tensor Logits(const Tensor& x);

  // With the bias, if there is one. `outputs` may be -1, for any number.
  Tensor Linear(Name name, const Tensor& x, int64_t outputs);
  // One of the projections that a matrix holds together: `rows` of its `outputs`.
  Tensor Linear(Name name, const Tensor& x, int64_t outputs, const RowOrder& rows);
  // For weights that are stored with a row for each input.
  Tensor TransposedLinear(Name name, const Tensor& x, int64_t outputs);
  // The outputs that the matrix has, for `x`.
  int64_t Outputs(Name name, const Tensor& x) const;

  // `offset` is added to the weights.
  Tensor RmsNorm(Name name, const Tensor& x, double offset = 0);
  Tensor LayerNorm(Name name, const Tensor& x);
  // The activation that the settings name, or else the operator `otherwise`.
  Tensor Activate(const Tensor& x, const char* otherwise);

  Tensor InHeads(const Tensor& x) const;
  Angles AnglesOf(const Rotary& rotary);
  // Rotates the queries and the keys, of which each pair is half the rotated part apart.
  Heads Rotate(const Heads& heads, const Angles& angles);
  // Over the cache, which first takes the new keys and values. A row sees the last `window` tokens,
  // or all if that is 0. The default scale is 1 over the root of the head size.
  Tensor Attend(const Heads& heads, int64_t window = 0, std::optional<double> scale = std::nullopt);

 private:
  std::string FullName(Name name) const;
  // Gives the following operators a place, for errors, the debugger and the profiler.
  void Enter(const std::string& name, const char* operation);
  Tensor Named(const Tensor& x);
  Tensor Vector(const std::string& name, const Expr& size, const RowOrder& rows = {});
  Tensor Product(const Tensor& x, const Matrix& matrix) const;
  Atom CallCache(const char* builtin, Atoms rest, const Type& type) const;

  Builder& builder_;
  const Config& config_;
  Weights weights_;
  Sizes sizes_;
  StepInputs inputs_;
  DType cache_dtype_;
  Tensor positions_;
  Atom page_table_;  // The result of the builtin.
  std::optional<Matrix> embeddings_;
  std::string prefix_;
  int64_t layer_ = 0;
};

// `count` rows, from `first` on.
RowOrder RowRange(int64_t first, int64_t count);

}  // namespace limber::compiler::checkpoints

#endif  // LIMBER_COMPILER_FRONTEND_CHECKPOINTS_DECODER_H_
