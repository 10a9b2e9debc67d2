// Everything is computed in float32, except the products of quantised weights.

#include "compiler/frontend/checkpoints/decoder.h"

#include <cmath>
#include <numeric>
#include <utility>

#include "compiler/frontend/common/attention.h"
#include "limber/value.h"
#include "vm/format/builtin_names.h"

namespace limber::compiler::checkpoints {
namespace {

constexpr double kLargestFloat16 = 65504;

constexpr std::pair<std::string_view, const char*> kActivations[] = {
    {"silu", "nn.silu"}, {"swish", "nn.silu"},         {"relu", "nn.relu"},
    {"gelu", "nn.gelu"}, {"gelu_new", "nn.gelu_tanh"}, {"gelu_pytorch_tanh", "nn.gelu_tanh"}};

int64_t Width(const Tensor& x) { return x.size(-1)->integer; }

}  // namespace

RowOrder RowRange(int64_t first, int64_t count) {
  RowOrder rows(count);
  std::iota(rows.begin(), rows.end(), first);
  return rows;
}

Decoder::Decoder(Builder& builder, const Checkpoint& checkpoint, const Sizes& sizes,
                 StepInputs inputs, DType cache_dtype)
    : builder_(builder),
      config_(checkpoint.config),
      weights_(checkpoint),
      sizes_(sizes),
      inputs_(std::move(inputs)),
      cache_dtype_(cache_dtype),
      positions_(builder, CallCache(builtin_name::kPagedCacheGetPositions, {},
                                    Type::Tensor(DType::kInt32, inputs_.tokens.shape()))) {
  const Type table =
      Type::Tensor(DType::kInt32, {builder.NewSymbol("sequences"), builder.NewSymbol("pages")});
  const Type sequences = static_cast<const Atom&>(positions_).type();
  page_table_ = builder.MatchCast(
      CallCache(builtin_name::kPagedCacheGetPageTable, {}, Type()),
      Type::Tuple({table, sequences, Type::Shape({builder.NewSymbol("slabs")})}), "page_table");
  builder.Name("positions", positions_);
}

Atom Decoder::CallCache(const char* builtin, Atoms rest, const Type& type) const {
  rest.insert(rest.begin(), inputs_.cache);
  return builder_.Call("call_pure_packed",
                       {Atom::String(builtin), Atom::Tuple(std::move(rest)), Atom::OfType(type)});
}

std::string Decoder::FullName(Name name) const {
  return prefix_ + std::string(config_.is_gguf() ? name.gguf : name.hub);
}

void Decoder::Enter(const std::string& name, const char* operation) {
  builder_.set_location({.node = name, .operation = operation});
}

Tensor Decoder::Named(const Tensor& x) {
  builder_.Name(builder_.location().node, x);
  return x;
}

Tensor Decoder::Vector(const std::string& name, const Expr& size, const RowOrder& rows) {
  weights_.Shape(name, {size->integer});
  return weights_.Read(builder_, name, rows).values;
}

// As in llama.cpp, quantised weights meet data that is rounded to 8 bits, in the same blocks.
Tensor Decoder::Product(const Tensor& x, const Matrix& matrix) const {
  const Tensor data =
      matrix.block == 0 ? x : ToBlocksOfBytes(x, matrix.block).Decoded(DType::kFloat32);
  return MatrixProduct(data, matrix.values.Swapped(0, 1));
}

Tensor Decoder::EmbedTokens(Name table) {
  Enter(FullName(table), "Embedding");
  weights_.Shape(FullName(table) + ".weight", {-1, sizes_.width});
  embeddings_ = weights_.Read(builder_, FullName(table) + ".weight");
  return Named(embeddings_->values.Taken(0, {builder_, inputs_.tokens}));
}

Tensor Decoder::LookUp(Name table, const Tensor& indices) {
  Enter(FullName(table), "Embedding");
  weights_.Shape(FullName(table) + ".weight", {-1, sizes_.width});
  return Named(weights_.Read(builder_, FullName(table) + ".weight").values.Taken(0, indices));
}

Tensor Decoder::Layers(std::string_view hub_prefix, Tensor x, Sublayer attention,
                       Sublayer feed_forward) {
  const auto add = [&](Sublayer sublayer, const char* name) {
    const Tensor change = sublayer(x);
    Enter(prefix_ + name, "Add");
    x = Named(x + change);
  };
  const auto prefix_of = [&](int64_t layer) {
    return absl::StrCat(config_.is_gguf() ? "blk" : std::string(hub_prefix), ".", layer, ".");
  };
  if (weights_.HasAnyUnder(prefix_of(sizes_.layers)))
    Fail("the settings give ", sizes_.layers, " layers, but there are weights for more");
  for (layer_ = 0; layer_ < sizes_.layers; ++layer_) {
    prefix_ = prefix_of(layer_);
    add(attention, "attended");
    // The other rows have now given the cache all that it needs.
    if (layer_ + 1 == sizes_.layers) x = x.Taken(0, {builder_, inputs_.wanted});
    add(feed_forward, "output");
  }
  prefix_.clear();
  return x;
}

Tensor Decoder::Logits(const Tensor& x) {
  constexpr Name kOutput = {"lm_head", "output"};
  const bool is_tied = config_.FindFlag({"tie_word_embeddings"}).value_or(true) &&
                       !weights_.Has(FullName(kOutput) + ".weight");
  Enter(FullName(kOutput), "Linear");
  const Tensor logits = is_tied ? Named(Product(x, embeddings_.value()))
                                : Linear(kOutput, x, embeddings_.value().values.size(0)->integer);
  const double cap =
      config_.FindNumber({"final_logit_softcapping", "final_logit_softcapping"}).value_or(0);
  return cap > 0 ? (logits / cap).Apply("tanh") * cap : logits;
}

int64_t Decoder::Outputs(Name name, const Tensor& x) const {
  return weights_.Shape(FullName(name) + ".weight", {-1, Width(x)})[0];
}

Tensor Decoder::Linear(Name name, const Tensor& x, int64_t outputs) {
  return Linear(name, x, outputs, {});
}

Tensor Decoder::Linear(Name name, const Tensor& x, int64_t outputs, const RowOrder& rows) {
  const std::string stem = FullName(name);
  Enter(stem, "Linear");
  outputs = weights_.Shape(stem + ".weight", {outputs, Width(x)})[0];
  const Tensor y = Product(x, weights_.Read(builder_, stem + ".weight", rows));
  return Named(weights_.Has(stem + ".bias") ? y + Vector(stem + ".bias", outputs, rows) : y);
}

Tensor Decoder::TransposedLinear(Name name, const Tensor& x, int64_t outputs) {
  const std::string stem = FullName(name);
  Enter(stem, "Linear");
  outputs = weights_.Shape(stem + ".weight", {Width(x), outputs})[1];
  return Named(MatrixProduct(x, weights_.Read(builder_, stem + ".weight").values) +
               Vector(stem + ".bias", outputs));
}

Tensor Decoder::RmsNorm(Name name, const Tensor& x, double offset) {
  Enter(FullName(name), "RMSNorm");
  const double epsilon =
      config_.FindNumber({"rms_norm_eps", "attention.layer_norm_rms_epsilon"}).value_or(1e-6);
  const Tensor scale = Vector(FullName(name) + ".weight", x.size(-1));
  return Named(x.Apply("nn.rms_norm", {offset == 0 ? scale : scale + offset, Atom::Integers({-1}),
                                       Atom::Float(epsilon)}));
}

Tensor Decoder::LayerNorm(Name name, const Tensor& x) {
  Enter(FullName(name), "LayerNorm");
  const double epsilon =
      config_.FindNumber({"layer_norm_epsilon", "attention.layer_norm_epsilon"}).value_or(1e-5);
  return Named(x.Apply("nn.layer_norm", {Vector(FullName(name) + ".weight", x.size(-1)),
                                         Vector(FullName(name) + ".bias", x.size(-1)),
                                         Atom::Integers({-1}), Atom::Float(epsilon)}));
}

Tensor Decoder::Activate(const Tensor& x, const char* otherwise) {
  Enter(prefix_ + "activation", "Activation");
  for (const char* key : {"hidden_activation", "hidden_act", "activation_function"}) {
    const std::optional<std::string> given = config_.FindText({key});
    if (!given) continue;
    for (const auto& [name, operator_name] : kActivations) {
      if (name == given) return Named(x.Apply(operator_name));
    }
    Fail("the activation \"", *given, "\" is not supported");
  }
  return Named(x.Apply(otherwise));
}

Tensor Decoder::InHeads(const Tensor& x) const {
  return x.Regrouped(1, {Width(x) / sizes_.head_size, sizes_.head_size});
}

Angles Decoder::AnglesOf(const Rotary& rotary) {
  Enter("angles", "Rotary");
  const Tensor angles = positions_.As(DType::kFloat32).Expanded(1).Expanded(1) *
                        ConstantVector(builder_, DType::kFloat32, rotary.frequencies);
  return {angles.Apply("cos") * rotary.magnitude, angles.Apply("sin") * rotary.magnitude};
}

Heads Decoder::Rotate(const Heads& heads, const Angles& angles) {
  const auto rotate = [&](const Tensor& x, const char* name) {
    Enter(prefix_ + name, "Rotary");
    return Named(Rotated(x.Expanded(2), angles.cosines, angles.sines, /*is_interleaved=*/false)
                     .Reshaped(x.shape()));
  };
  return {rotate(heads.query, "query"), rotate(heads.key, "key"), heads.value};
}

Tensor Decoder::Attend(const Heads& heads, int64_t window, std::optional<double> scale) {
  Enter(prefix_ + "attention", "Attention");
  const auto stored = [&](const Tensor& x) {
    return (cache_dtype_ == DType::kFloat16
                ? x.Apply("clip", {Atom::Float(-kLargestFloat16), Atom::Float(kLargestFloat16)})
                : x)
        .As(cache_dtype_);
  };
  const Expr& slabs = (*page_table_.type().fields[2].dimensions)[0];
  const Type keys = Type::Tensor(
      cache_dtype_, {slabs, sizes_.key_heads, sizes_.head_size, builtin_name::kPageTokens});
  const Type values = Type::Tensor(
      cache_dtype_, {slabs, sizes_.key_heads, builtin_name::kPageTokens, sizes_.head_size});
  const Atom pages = CallCache(builtin_name::kPagedCacheWrite,
                               {Atom::Scalar(layer_), stored(heads.key), stored(heads.value)},
                               Type::Tuple({keys, values}));
  const Tensor ends = positions_ + 1;
  const Tensor begins = window > 0 ? (ends - Expr(window)).AtLeast(0) : ends.Filled(0);
  const Tensor mixed = heads.query.Apply(
      "nn.paged_attention",
      {builder_.Field(pages, 0), builder_.Field(pages, 1), builder_.Field(page_table_, 0),
       builder_.Field(page_table_, 1), begins, ends,
       Atom::Float(scale.value_or(1 / std::sqrt(static_cast<double>(sizes_.head_size))))});
  return Named(mixed.Regrouped(2, {sizes_.heads * sizes_.head_size}));
}

}  // namespace limber::compiler::checkpoints
