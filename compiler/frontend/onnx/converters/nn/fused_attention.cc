// The attention operators that ONNX Runtime's optimiser puts into transformers.

#include "compiler/frontend/common/attention.h"
#include "compiler/frontend/onnx/converters/operands.h"
#include "compiler/ops/common/support.h"

namespace limber::compiler::onnx {
namespace {

// These operators write the default scale as 0.
std::optional<double> Scale(NodeView& node) {
  const double scale = node.Float("scale", 0);
  return scale == 0 ? std::nullopt : std::optional(scale);
}

// Cuts the last axis into the queries, keys and values that it holds, of these widths.
std::vector<Tensor> Unmerged(const Tensor& merged, const Exprs& widths) {
  merged.builder().RequireEqual(widths[0] + widths[1] + widths[2], merged.size(-1),
                                "queries, keys and values must fill the axis that they share");
  return {merged.Part(-1, 0, widths[0]), merged.Part(-1, widths[0], widths[1]),
          merged.Part(-1, widths[0] + widths[1], widths[2])};
}

// A mask has a flag for each key, and perhaps for each query. Or it is a vector of the ends of the
// keys, perhaps followed by their starts, or by 2 * (batch + 1) offsets that only a GPU's kernels
// in ONNX Runtime read.
Tensor KeptKeys(NodeView& node, int position, const Attention& attention) {
  const Tensor mask = TensorInput(node, position).As(DType::kInt64);
  const Expr batch = attention.batch();
  if (mask.rank() == 2) return mask.Expanded(1).Expanded(1) > 0;
  if (mask.rank() == 3) return mask.Expanded(1) > 0;
  if (mask.rank() != 1) Fail("a mask of rank ", mask.rank(), " is not supported");
  const Expr count = mask.size(0);
  const Expr has_starts = Equal(count, batch * 2);
  node.builder().Require(Or(Equal(count, batch), Or(has_starts, Equal(count, batch * 3 + 2))),
                         "a mask of {0} positions does not fit a batch of {1}", count, batch);
  const Tensor bounds = mask.Resized(0, batch * 2).Reshaped({2, batch, 1, 1, 1});
  const Tensor keys = attention.KeyPositions();
  return (keys < bounds.At(0, 0)) & (keys >= bounds.At(0, 1) * Select(has_starts, 1, 0));
}

// The masks of Attention and MultiHeadAttention. Padding only lowers a key's score.
void ApplyMasks(NodeView& node, Attention& attention, const Expr& past_count, int mask_position) {
  constexpr int kBiasPosition = 5;
  const double penalty = node.Float("mask_filter_value", -10000);
  if (node.HasInput(mask_position)) {
    const Tensor zero = Zeros(node.builder(), {}, DType::kFloat32);
    attention.AddBias(Where(KeptKeys(node, mask_position, attention), zero, penalty));
  }
  if (node.HasInput(kBiasPosition)) attention.AddBias(InputOfRank(node, kBiasPosition, 4));
  if (!node.Flag("unidirectional", false)) return;
  // A single query is the latest, however many keys came with it.
  const Expr latest = attention.key_count() - attention.query_count();
  const bool is_self = node.builder().analyzer().CanProveEqual(past_count, latest);
  attention.RestrictToWindow(
      is_self ? latest : Select(Equal(attention.query_count(), 1), latest, past_count), -1, 0);
}

Exprs ProjectionWidths(NodeView& node, const Expr& total) {
  const std::optional<Atom> given = node.FindAttribute("qkv_hidden_sizes", Atom::Kind::kTuple);
  if (!given) return Exprs(3, FloorDivide(total, 3));
  const std::vector<int64_t> widths = given->integers();
  if (widths.size() != 3) Fail("qkv_hidden_sizes has ", widths.size(), " values, not 3");
  return RequireSizes(node.builder(), Exprs(widths.begin(), widths.end()));
}

Atom ProjectedAttention(NodeView& node) {
  enum Position : uint8_t { kInput, kWeights, kBias, kMask, kPast };
  for (const char* name : {"do_rotary", "rotary_embedding_dim", "past_present_share_buffer"}) {
    RequireDefault(node, name, 0);
  }
  const int64_t heads = CountAttribute(node, "num_heads");
  const Tensor x = InputOfRank(node, kInput, 3);
  const Tensor weights = InputOfRank(node, kWeights, 2);
  Tensor projected = MatrixProduct(StoredInput(node, kInput), StoredInput(node, kWeights));
  if (node.HasInput(kBias)) projected = projected + InputOfShape(node, kBias, {weights.size(1)});
  const std::vector<Tensor> parts = Unmerged(projected, ProjectionWidths(node, weights.size(1)));
  Tensor key = SplitHeads(parts[1], heads);
  Tensor value = SplitHeads(parts[2], heads);
  Expr past_count = 0;
  if (node.HasInput(kPast)) {
    past_count = InputOfRank(node, kPast, 5).size(3);
    const Tensor past = InputOfShape(node, kPast, {2, x.size(0), heads, past_count, key.size(3)});
    key = Joined(2, {past.At(0, 0), key});
    value = Joined(2, {past.At(0, 1), value});
  }
  Attention attention(SplitHeads(parts[0], heads), key, value, Scale(node));
  ApplyMasks(node, attention, past_count, kMask);
  const Tensor result = MergeHeads(attention.Result());
  if (node.output_count() < 2) return result;
  return Atom::Tuple({result, Joined(0, {key.Expanded(0), value.Expanded(0)})});
}

Atom MultiHeadAttention(NodeView& node) {
  enum Position : uint8_t { kQuery, kKey, kValue, kBias, kMask, kPastKey = 6, kPastValue };
  const int64_t heads = CountAttribute(node, "num_heads");
  const Expr width = InputOfRank(node, kQuery, 3).size(2);
  const auto operand = [&](int position) {
    // Keys and values that are split into heads come from a cache, and have their bias already.
    if (node.Input(position).rank() == 4) return TensorInput(node, position);
    Tensor x = InputOfRank(node, position, 3);
    if (node.HasInput(kBias))
      x = x + InputOfRank(node, kBias, 1).Part(0, width * position, x.size(2));
    return SplitHeads(x, heads);
  };
  Tensor key = operand(kKey);
  Tensor value = operand(kValue);
  Expr past_count = 0;
  if (node.HasInput(kPastKey) || node.HasInput(kPastValue)) {
    const Tensor past = InputOfRank(node, kPastKey, 4);
    past_count = past.size(2);
    key = Joined(2, {past, key});
    value = Joined(2, {InputOfRank(node, kPastValue, 4), value});
  }
  Attention attention(operand(kQuery), key, value, Scale(node));
  ApplyMasks(node, attention, past_count, kMask);
  return Atom::Tuple({MergeHeads(attention.Result()), key, value});
}

// Each batch entry has its own count of past keys, at the start of a cache that may be longer.
class GroupQueryAttention {
 public:
  explicit GroupQueryAttention(NodeView& node)
      : node_(node),
        batch_(InputOfRank(node, kQuery, 3).size(0)),
        length_(TensorInput(node, kQuery).size(1)),
        total_(RequireSizes(node.builder(), {node.InputInteger(kTotal)})[0]),
        counts_(TensorInput(node, kLastKeys).Reshaped({batch_, 1}).As(DType::kInt64) + 1),
        // A first prompt has no past: a count below its length means that it is padded.
        past_counts_((counts_ - length_) * Select(Equal(length_, total_), 0, 1)) {}

  Atom Convert() {
    RequireDefault(node_, "qk_output", 0);
    std::vector<Tensor> operands = Operands();
    const bool is_interleaved = node_.Flag("rotary_interleaved", false);
    if (node_.Flag("do_rotary", false)) {
      const Tensor positions = RotaryPositions();
      const Tensor cosines = InputOfRank(node_, kCosines, 2).Taken(0, positions);
      const Tensor sines = InputOfRank(node_, kSines, 2).Taken(0, positions);
      for (const int i : {kQuery, kKey})
        operands[i] = Rotated(operands[i], cosines, sines, is_interleaved);
    }
    const Tensor keys = Present(kPastKey, operands[kKey]);
    const Tensor values = Present(kPastValue, operands[kValue]);
    Attention attention(operands[kQuery], keys.Part(2, 0, total_), values.Part(2, 0, total_),
                        Scale(node_), node_.Float("softcap", 0));
    ApplyMasks(attention);
    return Atom::Tuple({MergeHeads(attention.Result()), keys, values});
  }

 private:
  enum Position : uint8_t {
    kQuery,
    kKey,
    kValue,
    kPastKey,
    kPastValue,
    kLastKeys,
    kTotal,
    kCosines,
    kSines,
    kPositions,
    kBias,
    kSinks
  };

  std::vector<Tensor> Operands() {
    const int64_t heads = CountAttribute(node_, "num_heads");
    const int64_t shared = CountAttribute(node_, "kv_num_heads");
    const Tensor query = TensorInput(node_, kQuery);
    std::vector<Tensor> parts;
    if (node_.HasInput(kKey)) {
      const Exprs shape = {batch_, length_, InputOfRank(node_, kKey, 3).size(2)};
      parts = {query, InputOfShape(node_, kKey, shape), InputOfShape(node_, kValue, shape)};
    } else {
      const Expr size = FloorDivide(query.size(2), heads + 2 * shared);
      parts = Unmerged(query, {size * heads, size * shared, size * shared});
    }
    return {SplitHeads(parts[0], heads), SplitHeads(parts[1], shared),
            SplitHeads(parts[2], shared)};
  }

  Tensor NewPositions() const { return past_counts_ + Positions(node_.builder(), length_); }

  // In a first prompt, only the first of the given positions counts.
  Tensor RotaryPositions() {
    if (!node_.HasInput(kPositions)) return NewPositions();
    const Tensor given = InputOfRank(node_, kPositions, 2).As(DType::kInt64);
    const Tensor is_first = TensorOf(node_.builder(), total_, DType::kInt64) <= length_;
    return Where(is_first, given.At(0, 0).At(0, 0) + NewPositions(), given);
  }

  Tensor Present(int past_position, const Tensor& update) {
    Exprs shape = update.shape();
    shape[2] = node_.HasInput(past_position) ? InputOfRank(node_, past_position, 4).size(2) : 0;
    const Tensor past = node_.HasInput(past_position)
                            ? InputOfShape(node_, past_position, shape)
                            : Zeros(node_.builder(), shape, update.dtype());
    const Tensor cache = past.Resized(2, Max(shape[2], total_));
    const Tensor is_past = Positions(node_.builder(), cache.size(2)) < past_counts_;
    return WrittenAt(Where(is_past.Expanded(1).Expanded(-1), cache, 0), update, 2, NewPositions());
  }

  void ApplyMasks(Attention& attention) {
    attention.Restrict(attention.KeyPositions() < counts_.Reshaped({batch_, 1, 1, 1}));
    const int64_t window = CountAttribute(node_, "local_window_size", -1, -1);
    if (window == 0) Fail("local_window_size must be positive, or -1");
    attention.RestrictToWindow(past_counts_, window < 0 ? -1 : window - 1,
                               node_.Flag("causal", true) ? 0 : -1);
    if (node_.HasInput(kBias)) attention.AddBias(InputOfRank(node_, kBias, 4).Part(3, 0, total_));
    // The optimiser writes -1 for a softmax that is not smooth.
    const bool is_smooth = node_.Int("smooth_softmax", 0) == 1;
    if (node_.HasInput(kSinks)) {
      attention.AddSinks(InputOfShape(node_, kSinks, {node_.Int("num_heads")}));
    } else if (is_smooth) {
      attention.AddSinks(Zeros(node_.builder(), {1}, DType::kFloat32));
    }
  }

  NodeView& node_;
  Expr batch_;
  Expr length_;
  Expr total_;          // The most keys that any entry has.
  Tensor counts_;       // Of each entry's keys: (batch, 1).
  Tensor past_counts_;  // Of those that it had before.
};

Atom FusedRotaryEmbedding(NodeView& node) {
  RequireDefault(node, "scale", 1);
  RequireDefault(node, "is_packed_batching", 0);
  const Expr pairs = InputOfRank(node, 2, 2).size(1);
  const int64_t given_heads = CountAttribute(node, "num_heads", 0, 0);
  const int64_t given_size = CountAttribute(node, "rotary_embedding_dim", 0, 0);
  const bool is_merged = node.Input(0).rank() == 3;
  Tensor x = InputOfRank(node, 0, is_merged ? 3 : 4);
  if (is_merged) {
    x = SplitHeads(x, given_heads > 0 ? given_heads : FloorDivide(x.size(2), Max(pairs * 2, 1)));
  }
  const Expr turned = FloorDivide(given_size > 0 ? given_size : x.size(3), 2);
  node.builder().Require(LessEqual(turned, pairs), "{0} pairs are rotated, but the caches hold {1}",
                         turned, pairs);
  Tensor positions = TensorInput(node, 1).As(DType::kInt64);
  if (positions.rank() != 2)
    positions = positions.Reshaped({1, 1}) + Positions(node.builder(), x.size(2));
  const auto table = [&](int position) {
    return InputOfRank(node, position, 2).Part(1, 0, turned).Taken(0, positions);
  };
  const Tensor rotated = Rotated(x, table(2), table(3), node.Flag("interleaved", false));
  return is_merged ? MergeHeads(rotated) : rotated;
}

}  // namespace

Converters FusedAttentionConverters() {
  return {
      {"com.microsoft.Attention", Wide(ProjectedAttention)},
      {"com.microsoft.MultiHeadAttention", MultiHeadAttention},
      {"com.microsoft.GroupQueryAttention",
       [](NodeView& node) { return GroupQueryAttention(node).Convert(); }},
      {"com.microsoft.RotaryEmbedding", FusedRotaryEmbedding},
  };
}

}  // namespace limber::compiler::onnx
