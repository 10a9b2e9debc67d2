// quantize: rounds a float model's weights to fewer bits, as `--quantize` asks. For the integer
// formats, the data of each product is rounded too, with scales that come from one row or one image
// alone. The result is an ordinary program, which integer-products then makes fast.

#include <optional>
#include <utility>
#include <vector>

#include "compiler/ops/common/support.h"
#include "compiler/ops/nn/convolution.h"
#include "compiler/passes/common/encoding.h"
#include "compiler/passes/passes.h"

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

class Quantizer {
 public:
  Quantizer(Builder& builder, Binding binding, const EncodingFinder& finder, Precision precision)
      : builder_(builder), binding_(std::move(binding)), finder_(finder), precision_(precision) {}

  std::optional<Atom> Rewrite() {
    if (const std::optional<ConvolutionCall> call = AsConvolution(binding_))
      return Convolution(*call);
    if (binding_.Is("matmul")) return Product();
    return binding_.Is("take") ? Lookup() : std::nullopt;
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
    const Tensor weight(builder_, atom);
    const Encoding given = finder_.Find(weight);
    const int least_bytes = precision_ == Precision::kBFloat16 ? 4 : 2;
    return given.IsPlain() && ByteSize(given.codes.dtype()) >= least_bytes ? std::optional(weight)
                                                                           : std::nullopt;
  }

  bool HasBlocks(const Expr& depth) const {
    return precision_ == Precision::kInt4 && depth->integer % kBlock == 0;
  }

  // Tied tables and products are both rounded by this, and so stay equal.
  Tensor RoundedRows(const Tensor& rows) const {
    if (precision_ == Precision::kBFloat16) return rows.As(DType::kBFloat16).Wide();
    const Quantized rounded = HasBlocks(rows.size(-1))
                                  ? ToNibbles(rows.Wide())
                                  : ToSignedBytes(rows.Wide(), Atom::Scalar(-1));
    return rounded.Decoded(DType::kFloat32);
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
    Tensor x = Tensor(builder_, binding_.arguments[0]).Wide();
    if (precision_ != Precision::kBFloat16) {
      const Tensor rows = x.Regrouped(1, {weights->size(-2)});
      x = (HasBlocks(weights->size(-2)) ? ToBlocksOfBytes(rows, kBlock)
                                        : ToUnsignedBytes(rows, Atom::Scalar(-1)))
              .Decoded(DType::kFloat32);
    }
    return With(x, RoundedRows(weights->Swapped(-1, -2)).Swapped(-1, -2));
  }

  std::optional<Atom> Convolution(const ConvolutionCall& call) {
    const std::optional<Tensor> weights = Weight(1);
    const int rank = call.weight.rank();
    if (!weights || !ComputesInFloat32() || !call.suits_products() || call.data_layout[0] != 'N' ||
        std::ssize(call.weight_layout) != rank) {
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
        table->size(1)->integer < kShortestSum || table->size(0)->integer < kFewestRows) {
      return std::nullopt;
    }
    return RoundedRows(*table)
        .Apply("take", {binding_.arguments.begin() + 1, binding_.arguments.end()})
        .As(table->dtype());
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
    function = RewriteFunction(program, function, [&](Builder& builder, const Binding& binding) {
      return Quantizer(builder, binding, finder, precision).Rewrite();
    });
  }
  FoldConstants(program);
}

}  // namespace limber::compiler
