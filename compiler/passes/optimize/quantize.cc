// quantize: rounds a float model's weights to fewer bits, as `--quantize` asks. For the integer
// formats, the data of each product is rounded too, with scales that come from one row or one image
// alone. The result is an ordinary program, which integer-products then makes fast.

#include <algorithm>
#include <bit>
#include <cmath>
#include <optional>
#include <ranges>
#include <utility>
#include <vector>

#include "compiler/ops/common/support.h"
#include "compiler/ops/nn/convolution.h"
#include "compiler/passes/common/encoding.h"
#include "compiler/passes/passes.h"
#include "limber/value.h"
#include "vm/base/elements.h"

namespace limber::compiler {
namespace {

// Smaller weights take little time or room, and so are not worth any error.
constexpr int64_t kFewestElements = 4096;
constexpr int64_t kShortestSum = 32;
constexpr int64_t kFewestRows = 1024;  // Of a table.
constexpr int64_t kBlock = 32;

// Each block's value of greatest size gets the code that is furthest from the zero point.
Quantized ToNibbles(const Tensor& rows) {
  constexpr double kZeroPoint = 8;
  const Expr count = FloorDivide(rows.size(-1), kBlock);
  const Tensor blocks = rows.Regrouped(1, {count, kBlock});
  const Tensor lowest = blocks.Along("min", -1);
  const Tensor highest = blocks.Along("max", -1);
  const Tensor scale =
      (Where(-lowest > highest, lowest, highest) / -kZeroPoint).As(DType::kBFloat16);
  const Tensor zero_point = TensorOf(rows.builder(), static_cast<int>(kZeroPoint), DType::kUInt8);
  const Tensor codes =
      NearestCodes(blocks / scale.Wide(), zero_point).AtMost(15).Reshaped(rows.shape());
  return {SplitBytes(JoinBytes(codes, 4, -1), 4, -1, rows.size(-1)), scale.Regrouped(2, {count}),
          zero_point, BlocksAlong(-1, kBlock, rows.rank())};
}

// Sylvester's Hadamard matrix, whose elements are `value` or its negative.
Tensor Hadamard(Builder& builder, DType dtype, int64_t size, double value) {
  std::vector<double> elements;
  for (unsigned row = 0; row < size; ++row) {
    for (unsigned column = 0; column < size; ++column)
      elements.push_back(std::popcount(row & column) % 2 == 0 ? value : -value);
  }
  return ConstantVector(builder, dtype, elements).Reshaped({size, size});
}

// A few channels of a transformer's data are far larger than the rest, which one scale would then
// round coarsely. Mixing each block of a row spreads them out. It is undone by mixing the weights.
Tensor MixedData(const Tensor& x) {
  const Tensor blocks = x.Regrouped(1, {FloorDivide(x.size(-1), kBlock), kBlock});
  return MatrixProduct(blocks, Hadamard(x.builder(), x.dtype(), kBlock, 1)).Reshaped(x.shape());
}

// The inverse of MixedData. Its matrix is the Kronecker product of two that are quicker to fold.
Tensor MixedWeights(const Tensor& rows) {
  constexpr int64_t kInner = 8;
  constexpr int64_t kOuter = kBlock / kInner;
  const auto matrix = [&](int64_t size) {
    return Hadamard(rows.builder(), rows.dtype(), size, 1.0 / static_cast<double>(size));
  };
  const Tensor blocks = rows.Reshaped({FloorDivide(Product(rows.shape()), kBlock), kOuter, kInner});
  return matrix(kOuter)
      .Apply("matmul", {blocks.Apply("matmul", {matrix(kInner)})})
      .Reshaped(rows.shape());
}

// The values with a use that is not a product with another tensor. Rows of embeddings have one.
// Those of a table of sines do not, and lose too much by rounding.
void FindSummands(const Block& block, AtomSet& found) {
  VisitLeaves(block.result, [&](const Atom& leaf) { found.insert(leaf); });
  for (const Binding& binding : std::views::reverse(block.bindings)) {
    for (const Block& nested : binding.blocks) FindSummands(nested, found);
    const Pattern pattern = binding.op->pattern;
    const bool passes_on = pattern == Pattern::kView || pattern == Pattern::kMovement ||
                           binding.Is("astype") || binding.Is("concat");
    const bool is_product =
        binding.Is("multiply") && std::ranges::none_of(binding.arguments, &Atom::IsConstant);
    if (is_product || (passes_on && !found.contains(binding.variable))) continue;
    VisitUses(binding, [&](const Atom& leaf) { found.insert(leaf); });
  }
}

bool IsFinite(const Atom& weights) {
  if (!weights.IsConstant()) return true;
  const Value& values = weights.tensor();
  return std::ranges::all_of(std::views::iota(int64_t{0}, values.element_count()), [&](int64_t i) {
    return std::isfinite(LoadReal(values.dtype(), values.data(), i));
  });
}

class Quantizer {
 public:
  Quantizer(Builder& builder, Binding binding, const EncodingFinder& finder, Precision precision)
      : builder_(builder), binding_(std::move(binding)), finder_(finder), precision_(precision) {}

  std::optional<Atom> Rewrite(const AtomSet& summands) {
    if (const std::optional<ConvolutionCall> call = AsConvolution(binding_))
      return Convolution(*call);
    if (binding_.Is("matmul")) return Product();
    return binding_.Is("take") && summands.contains(binding_.variable) ? Lookup() : std::nullopt;
  }

 private:
  // The argument at `position`, if it is a weight that is worth rounding.
  std::optional<Tensor> Weight(int position) const {
    const Atom& atom = binding_.arguments[position];
    if (!IsWeight(builder_, atom) || !binding_.variable.type().dimensions ||
        Widened(atom.dtype()) != DType::kFloat32 ||
        Simplify(compiler::Product(atom.shape())).AsInteger() < kFewestElements) {
      return std::nullopt;
    }
    const Encoding given = finder_.Find({builder_, atom});
    const int least_bytes = precision_ == Precision::kBFloat16 ? 4 : 2;
    const bool is_wide =
        IsFloat(given.codes.dtype()) && ByteSize(given.codes.dtype()) >= least_bytes;
    return given.IsPlain() && is_wide ? std::optional(given.codes) : std::nullopt;
  }

  bool HasBlocks(const Expr& depth) const {
    return precision_ == Precision::kInt4 && depth->integer % kBlock == 0;
  }
  bool IsMixed(const Expr& depth) const {
    return precision_ == Precision::kInt8 && depth->integer % kBlock == 0;
  }

  // Tied tables and products are both rounded by this, and so stay equal.
  Tensor RoundedRows(const Tensor& rows) const {
    if (precision_ == Precision::kBFloat16) return rows.As(DType::kBFloat16).Wide();
    if (HasBlocks(rows.size(-1))) return ToNibbles(rows.Wide()).Decoded(DType::kFloat32);
    const Tensor values = IsMixed(rows.size(-1)) ? MixedWeights(rows) : rows;
    return ToSignedBytes(values.Wide(), Atom::Scalar(-1)).Decoded(DType::kFloat32);
  }

  Tensor RoundedData(const Tensor& x) const {
    if (precision_ == Precision::kBFloat16) return x;
    const Expr depth = x.size(-1);
    const Atom row = Atom::Scalar(-1);
    return (HasBlocks(depth) ? ToBlocksOfBytes(x, kBlock)
            : IsMixed(depth) ? ToSignedBytes(MixedData(x), row)
                             : ToUnsignedBytes(x, row))
        .Decoded(DType::kFloat32);
  }

  Atom With(const Tensor& data, const Tensor& weights) {
    Atoms arguments = binding_.arguments;
    arguments[0] = data;
    arguments[1] = weights;
    arguments.back() = Atom();
    return Converted(builder_,
                     builder_.Call(binding_.op->name, arguments, {}, binding_.variable.text()),
                     binding_.variable.dtype());
  }

  bool ComputesInFloat32() const {
    return Widened(binding_.arguments[0].dtype()) == DType::kFloat32 &&
           Widened(binding_.variable.dtype()) == DType::kFloat32;
  }

  std::optional<Atom> Product() {
    const std::optional<Tensor> weights = Weight(1);
    if (!weights || !ComputesInFloat32() || weights->rank() < 2 ||
        weights->size(-2)->integer < kShortestSum)
      return std::nullopt;
    const Tensor x =
        Tensor(builder_, binding_.arguments[0]).Wide().Regrouped(1, {weights->size(-2)});
    return With(RoundedData(x), RoundedRows(weights->Swapped(-1, -2)).Swapped(-1, -2));
  }

  std::optional<Atom> Convolution(const ConvolutionCall& call) {
    const std::optional<Tensor> weights = Weight(1);
    const int rank = call.weight.rank();
    if (!weights || !ComputesInFloat32() || !call.suits_products() || call.suits_winograd() ||
        call.data_layout[0] != 'N' || std::ssize(call.weight_layout) != rank) {
      return std::nullopt;
    }
    const Tensor x = Tensor(builder_, call.data).Wide();
    if (precision_ == Precision::kBFloat16) return With(x, RoundedRows(*weights));
    std::vector<int64_t> depth = AxisRange(0, rank).integers();
    depth.erase(depth.begin() + static_cast<int>(call.weight_layout.find('O')));
    return With(ToUnsignedBytes(x, AxisRange(1, x.rank())).Decoded(DType::kFloat32),
                ToSignedBytes(weights->Wide(), Atom::Integers(depth)).Decoded(DType::kFloat32));
  }

  // A table of embeddings.
  std::optional<Atom> Lookup() {
    const std::optional<Tensor> table = Weight(0);
    if (!table || table->rank() != 2 || binding_.arguments[2] != Atom::Scalar(0) ||
        table->size(1)->integer < kShortestSum || table->size(0)->integer < kFewestRows ||
        !IsFinite(*table)) {
      return std::nullopt;
    }
    const Tensor rows = RoundedRows(*table).Apply(
        "take", {binding_.arguments.begin() + 1, binding_.arguments.end()});
    return (IsMixed(table->size(1)) ? MixedData(rows) : rows).As(binding_.variable.dtype());
  }

  Builder& builder_;
  Binding binding_;
  const EncodingFinder& finder_;
  Precision precision_;
};

}  // namespace

void Quantize(Program& program, Precision precision) {
  // Folding shows which values are weights, and afterwards frees each as soon as it is rounded.
  FoldConstants(program);
  for (Function& function : program.functions) {
    const EncodingFinder finder(program, function);
    AtomSet summands;
    FindSummands(function.body, summands);
    function = RewriteFunction(program, function, [&](Builder& builder, const Binding& binding) {
      return Quantizer(builder, binding, finder, precision).Rewrite(summands);
    });
  }
  FoldConstants(program);
}

}  // namespace limber::compiler
