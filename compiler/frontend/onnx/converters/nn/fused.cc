// The norms, activations and products that ONNX Runtime's optimiser puts into transformers.

#include "compiler/frontend/onnx/converters/operands.h"
#include "compiler/ops/common/broadcast.h"
#include "compiler/ops/common/support.h"

namespace limber::compiler::onnx {
namespace {

constexpr float kFusedEpsilon = 1e-12F;

// `x` plus an input that broadcasts to it, if the node has that input.
Tensor PlusInput(NodeView& node, const Tensor& x, int position) {
  if (!node.HasInput(position)) return x;
  const Tensor addend = TensorInput(node, position).As(x.dtype());
  RequireBroadcastsTo(node.builder(), addend.shape(), x.shape());
  return (x + addend).Reshaped(x.shape());
}

// A norm over the axes from `axis` on, scaled by the input at `scale_position`.
struct Norm {
  Norm(NodeView& node, const Tensor& x, int axis, bool centres, double default_epsilon,
       int scale_position)
      : mean(x), inverse_spread(x), result(x) {
    RequireFloat(x);
    const Atoms over = {AxisRange(NormalizeAxis(axis, x.rank()), x.rank()), Atom::Bool(true)};
    mean = centres ? x.Apply("mean", over) : x.Apply("mean", over).Filled(0);
    const Tensor centred = centres ? x - mean : x;
    const Tensor power = centred.Apply("square").Apply("mean", over);
    inverse_spread = (power + node.Float("epsilon", default_epsilon)).Apply("rsqrt");
    const Tensor scale = TensorInput(node, scale_position).As(x.dtype());
    RequireBroadcastsTo(node.builder(), scale.shape(), x.shape());
    result = (centred * inverse_spread * scale).Reshaped(x.shape());
  }

  Tensor mean;
  Tensor inverse_spread;
  Tensor result;
};

// The simplified form neither centres nor shifts.
Convert SkipNormalization(bool is_simplified) {
  return [=](NodeView& node) {
    const Tensor x = TensorInput(node, 0);
    node.Input(1);  // The skip is not optional.
    const Tensor sum = PlusInput(node, PlusInput(node, x.Wide(), 1), is_simplified ? 3 : 4);
    const Norm norm(node, sum, -1, !is_simplified, kFusedEpsilon, 2);
    const Tensor result = is_simplified ? norm.result : PlusInput(node, norm.result, 3);
    return Atom::Tuple({result.As(x.dtype()), norm.mean.As(DType::kFloat32),
                        norm.inverse_spread.As(DType::kFloat32), sum.As(x.dtype())});
  };
}

Atom SimplifiedLayerNormalization(NodeView& node) {
  const Tensor x = TensorInput(node, 0);
  const DType stash = DTypeFromCode(node.Int("stash_type", 1));
  const Norm norm(node, stash == DType::kFloat64 ? x.As(stash) : x.Wide(),
                  NormalizeAxis(node.Int("axis", -1), x.rank()), false, 1e-5F, 1);
  return Atom::Tuple({norm.result.As(node.Input(1).dtype()), norm.inverse_spread.As(stash)});
}

Atom EmbedLayerNormalization(NodeView& node) {
  enum Position : uint8_t {
    kWords,
    kSegments,
    kWordTable,
    kPositionTable,
    kSegmentTable,
    kScale,
    kShift,
    kMask,
    kPositions
  };
  node.Ignore("mask_index_type");  // It only tells shape inference whether there is such an output.
  const Tensor words = InputOfRank(node, kWords, 2);
  const Tensor word_table = InputOfRank(node, kWordTable, 2);
  const auto embedded = [&](int table, const Tensor& indices) {
    RequireBroadcastsTo(node.builder(), indices.shape(), words.shape());
    const Exprs shape = {InputOfRank(node, table, 2).size(0), word_table.size(1)};
    return InputOfShape(node, table, shape).Taken(0, indices).Wide();
  };
  const Tensor positions = node.HasInput(kPositions) ? InputOfRank(node, kPositions, 2)
                                                     : Positions(node.builder(), words.size(1));
  Tensor sum = embedded(kWordTable, words) + embedded(kPositionTable, positions);
  if (node.HasInput(kSegments)) sum = sum + embedded(kSegmentTable, TensorInput(node, kSegments));
  sum = sum.Reshaped({words.size(0), words.size(1), word_table.size(1)});
  const Tensor result =
      PlusInput(node, Norm(node, sum, -1, true, kFusedEpsilon, kScale).result, kShift);
  const Tensor lengths =
      node.HasInput(kMask)
          ? InputOfShape(node, kMask, words.shape()).Equals(1).As(DType::kInt32).Sum(1)
          : Zeros(node.builder(), {words.size(0)}, DType::kInt32);
  return Atom::Tuple({result.As(word_table.dtype()), lengths, sum.As(word_table.dtype())});
}

Convert BiasedActivation(const char* operator_name) {
  return Wide([=](NodeView& node) -> Atom {
    return PlusInput(node, TensorInput(node, 0), 1).Apply(operator_name);
  });
}

Atom QuickGelu(NodeView& node) {
  const Tensor x = TensorInput(node, 0);
  return x * (x * node.Float("alpha", 1.702F)).Apply("sigmoid");
}

Atom FusedMatMul(NodeView& node) {
  const auto operand = [&](int position, const std::string& letter) {
    Tensor x = StoredInput(node, position);
    // The first axis moves behind those of the batch.
    const bool starts_with_rows = node.Flag("transBatch" + letter, false);
    for (int axis = 0; starts_with_rows && axis + 2 < x.rank(); ++axis)
      x = x.Swapped(axis, axis + 1);
    return node.Flag("trans" + letter, false) && x.rank() > 1 ? x.Swapped(-1, -2) : x;
  };
  RequireFloat(node.Input(0));
  const Tensor product = MatrixProduct(operand(0, "A"), operand(1, "B"));
  const double alpha = node.Float("alpha", 1);
  return alpha == 1 ? product : product * alpha;
}

}  // namespace

Converters FusedConverters() {
  return {
      {"com.microsoft.SkipLayerNormalization", SkipNormalization(false)},
      {"com.microsoft.SkipSimplifiedLayerNormalization", SkipNormalization(true)},
      // ONNX Runtime keeps this one in the default domain.
      {"SimplifiedLayerNormalization", SimplifiedLayerNormalization},
      {"com.microsoft.EmbedLayerNormalization", EmbedLayerNormalization},
      {"com.microsoft.Gelu", Direct("nn.gelu", 1)},
      {"com.microsoft.BiasGelu", BiasedActivation("nn.gelu")},
      {"com.microsoft.FastGelu", BiasedActivation("nn.gelu_tanh")},
      {"com.microsoft.QuickGelu", Wide(QuickGelu)},
      {"com.microsoft.FusedMatMul", Wide(FusedMatMul)},
  };
}

}  // namespace limber::compiler::onnx
