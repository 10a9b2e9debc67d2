// integer-products: a product or a convolution of two quantised tensors multiplies their codes, and
// scales the exact sums afterwards. Zero points become sums of the other operand:
//
//   (x - zx) . (w - zw) = (x . w - zx * sum(w)) - zw * (x . 1 - zx * sum(1))
//
// The weights' codes stay as they are. The data takes whichever dtype the target multiplies them
// by.

#include <algorithm>
#include <functional>
#include <optional>

#include "compiler/ops/common/support.h"
#include "compiler/ops/nn/convolution.h"
#include "compiler/passes/common/cleanup.h"
#include "compiler/passes/common/packing.h"
#include "compiler/passes/passes.h"
#include "compiler/schedule/cpu/tile.h"
#include "limber/value.h"

namespace limber::compiler {
namespace {

constexpr DType kSum = DType::kInt32;
// The most terms whose sum cannot overflow, which a product of floats must not do.
constexpr int64_t kLongestSum = INT32_MAX / (255 * 255);
// The most for which float32 holds a block's sum exactly.
constexpr int64_t kLongestBlock = 256;

// Whether a code's distance from the zero point is at most 255.
bool IsQuantized(const Encoding& x) {
  if (!x.HasIntegerBytes()) return false;
  return !x.zero_point || x.zero_point->dtype() == x.codes.dtype() ||
         (x.bits > 0 && ByteSize(x.zero_point->dtype()) <= 2);
}

// Either `x` less its zero point, as int16, or the bytes that the target multiplies `weights` by.
Quantized AsFactor(const Encoding& x, DType weights, const vm::Target& target) {
  const std::optional<DType> partner = PartnerOfBytes(target, weights);
  if (!partner || x.bits > 0)
    return {Quantized{x.codes, std::nullopt, x.zero_point}.Decoded(DType::kInt16)};
  if (x.codes.dtype() == partner) return {x.codes, std::nullopt, x.zero_point};
  const auto flipped = [&](const Tensor& codes) {
    return (codes.As(DType::kUInt8) ^ 128.0).As(*partner);
  };
  return {flipped(x.codes), std::nullopt,
          flipped(x.zero_point.value_or(TensorOf(x.codes.builder(), 0, x.codes.dtype())))};
}

// A matrix product or a convolution, on any operands.
struct Contraction {
  Atom depth_axes;  // Of the weights.
  Expr depth;
  std::function<Tensor(const Tensor& x, const Tensor& weights)> multiply;
  std::function<Tensor(const Tensor& x)> multiply_by_ones;
};

Tensor Sums(const Contraction& product, const Quantized& x, const Encoding& weights) {
  const auto centred = [&](const Tensor& sums, const Operand& total) {
    return x.zero_point ? sums - x.zero_point->As(kSum) * total : sums;
  };
  const Tensor sums = centred(product.multiply(x.codes, weights.codes),
                              weights.codes.As(kSum).Along("sum", product.depth_axes));
  if (!weights.zero_point) return sums;
  return sums -
         weights.zero_point->As(kSum) * centred(product.multiply_by_ones(x.codes), product.depth);
}

Tensor Scaled(const Tensor& sums, const Encoding& x, const Encoding& weights, DType dtype) {
  if (!x.scale && !weights.scale) return sums.As(dtype);
  const auto scale = [&](const Encoding& operand) { return operand.scale->As(DType::kFloat32); };
  const Tensor factor = !x.scale         ? scale(weights)
                        : !weights.scale ? scale(x)
                                         : scale(x) * scale(weights);
  return (sums.As(DType::kFloat32) * factor).As(dtype);
}

class Rewriter {
 public:
  Rewriter(Builder& builder, const Binding& binding, const EncodingFinder& finder,
           const vm::Target& target)
      : binding_(binding),
        finder_(finder),
        target_(target),
        dtype_(binding.variable.dtype()),
        data_(builder, binding.arguments[0]),
        weights_(finder.Find({builder, binding.arguments[1]})) {}

  std::optional<Atom> Product() const {
    const bool has_offset =
        weights_.offset && weights_.bits > 0 && !weights_.zero_point && weights_.format.empty();
    if (!(IsQuantized(weights_) || has_offset) || data_.rank() < 2 || weights_.codes.rank() < 2)
      return std::nullopt;
    const Encoding x = finder_.Find(data_);
    const Expr depth = weights_.codes.size(-2);
    if (!IsQuantized(x)) return std::nullopt;
    if (x.VariesAlong(-1) || weights_.VariesAlong(-2) || has_offset) return ProductOfBlocks(x);
    if (!SumsFit(depth) || HasBlocks(x) || HasBlocks(weights_)) return std::nullopt;
    const Contraction product = {Atom::Scalar(-2), depth,
                                 [](const Tensor& left, const Tensor& right) {
                                   return left.Apply("matmul", {right, Atom::OfDType(kSum)});
                                 },
                                 [](const Tensor& left) { return left.As(kSum).Along("sum", -1); }};
    return Scaled(Sums(product, AsFactor(x, weights_.codes.dtype(), target_), weights_), x,
                  weights_, dtype_);
  }

  std::optional<Atom> Convolution(const ConvolutionCall& call) const {
    const int rank = data_.rank();
    const Exprs window(call.weight.shape().begin(), call.weight.shape().end() - 1);
    if (!IsQuantized(weights_) || HasBlocks(weights_) || !SumsFit(compiler::Product(window)))
      return std::nullopt;
    const Encoding x = finder_.Find(data_);
    if (!IsQuantized(x) || HasBlocks(x)) return std::nullopt;
    for (int axis = 1; axis < rank; ++axis) {
      if (x.VariesAlong(axis) || weights_.VariesAlong(axis - 1)) return std::nullopt;
    }
    Quantized factor = AsFactor(x, weights_.codes.dtype(), target_);
    Atoms arguments = binding_.arguments;
    arguments.back() = Atom::OfDType(kSum);
    if (factor.zero_point) {
      factor.codes = PaddedWithZeroPoint(factor, call);
      arguments[3] = Atom::Integers({0});
    }
    const auto multiply = [&](const Tensor& left, const Tensor& right) {
      Atoms rest(arguments.begin() + 1, arguments.end());
      rest[0] = right;
      return left.Apply(binding_.op->name, rest);
    };
    const auto multiply_by_ones = [&](const Tensor& left) {
      Exprs shape = window;
      shape.emplace_back(call.groups);
      const Tensor sums = multiply(left, Zeros(left.builder(), shape, weights_.codes.dtype()) + 1);
      return call.groups == 1 ? sums
                              : sums.Apply("repeat", {Atom::Scalar(call.outputs / call.groups),
                                                      Atom::Scalar(-1)});
    };
    const Contraction product = {AxisRange(0, rank - 1), compiler::Product(window), multiply,
                                 multiply_by_ones};
    return Scaled(Sums(product, factor, weights_), x, weights_, dtype_);
  }

 private:
  static bool HasBlocks(const Encoding& x) {
    for (int axis = 0; axis < x.codes.rank(); ++axis) {
      if (x.blocks[axis] > 1 && x.VariesAlong(axis)) return true;
    }
    return false;
  }

  // Integers wrap in the same way whichever is summed first.
  bool SumsFit(const Expr& depth) const {
    if (dtype_ == kSum) return true;
    return Widened(dtype_) == DType::kFloat32 &&
           Simplify(depth).AsInteger().value_or(INT64_MAX) <= kLongestSum;
  }

  // Integers wrap, so the codes inside come back as they were.
  static Tensor PaddedWithZeroPoint(const Quantized& x, const ConvolutionCall& call) {
    Exprs widths = {0, 0};
    for (const Window& window : call.windows)
      widths.insert(widths.end(), {window.before, window.after});
    widths.insert(widths.end(), {0, 0});
    if (std::ranges::count(widths, Expr(0)) == std::ssize(widths)) return x.codes;
    return (x.codes - *x.zero_point).Apply("nn.pad", {Atom::Scalars(widths)}) + *x.zero_point;
  }

  // Signed data, and weights with scales for the same blocks of the depth.
  std::optional<Atom> ProductOfBlocks(const Encoding& x) const {
    const int64_t size = weights_.blocks[0];
    const int64_t depth = weights_.codes.size(0).AsInteger().value_or(0);
    const auto is_by_block = [&](const std::optional<Tensor>& values, int axis) {
      return values && values->rank() > 0 && values->size(axis).IsLiteral(depth / size);
    };
    const Expr columns = weights_.codes.size(-1);
    if (weights_.codes.rank() != 2 || weights_.blocks[1] != 1 || !columns.AsInteger() ||
        Widened(dtype_) != DType::kFloat32 || size % 4 != 0 || size > kLongestBlock ||
        depth % size != 0 || x.blocks != BlocksAlong(-1, size, data_.rank()) ||
        x.codes.dtype() != DType::kInt8 || x.zero_point || !is_by_block(x.scale, -1) ||
        !is_by_block(weights_.scale, 0)) {
      return std::nullopt;
    }
    // Without an instruction for bytes, only codes of a few bits have products that fit 16 bits.
    const std::optional<DType> partner = PartnerOfBytes(target_, DType::kInt8);
    const bool takes_bytes = partner || weights_.bits > 0;
    const DType codes = takes_bytes ? partner.value_or(DType::kUInt8) : weights_.codes.dtype();
    const Encoding weights = weights_.WithCodes(codes);
    const Tensor left = x.codes.As(takes_bytes ? DType::kInt8 : DType::kInt16);
    const PanelShape panels = {ChooseTile(target_, DType::kFloat32, columns).columns,
                               ChooseGroup(target_, left.dtype(), codes)};
    if (size % panels.group != 0) return std::nullopt;
    const auto by_block = [&](const std::optional<Tensor>& values) -> Atom {
      if (!values || (values->rank() == 0 && !weights.offset)) return {};
      const Exprs shape = {depth / size, columns};
      return PackedParameter(
          weights,
          values->shape() == shape ? *values : values->Apply("broadcast_to", {Atom::Shape(shape)}),
          panels.width, finder_);
    };
    Atom sums;
    if (const std::optional<Tensor>& zero = weights.zero_point; zero || weights.offset) {
      const Tensor whole =
          x.codes.Regrouped(1, {depth / size, size}).As(kSum).Sum(-1).As(DType::kFloat32);
      sums = zero && zero->rank() == 0 ? whole * zero->As(DType::kFloat32) : whole;
    }
    return left
        .Apply("packed.scaled_matmul",
               {Packed(finder_.Find(weights.codes), panels, finder_).As(codes),
                Atom::Scalar(columns), *x.scale, by_block(weights.scale), sums,
                by_block(weights.zero_point), by_block(weights.offset), Atom::Scalar(panels.group)})
        .As(dtype_);
  }

  const Binding& binding_;
  const EncodingFinder& finder_;
  const vm::Target& target_;
  DType dtype_;
  Tensor data_;
  Encoding weights_;
};

}  // namespace

void UseIntegerProducts(Program& program, const vm::Target& target) {
  if (target.device() != kHost) return;
  for (Function& function : program.functions) {
    const EncodingFinder finder(program, function);
    function = RewriteFunction(
        program, function, [&](Builder& builder, const Binding& binding) -> std::optional<Atom> {
          const std::optional<ConvolutionCall> call = AsConvolution(binding);
          const bool suits = call ? call->has_channels_last() && call->suits_products()
                                  : binding.Is("matmul") && binding.variable.type().dimensions;
          if (!suits || !IsWeight(builder, binding.arguments[1])) return std::nullopt;
          const Rewriter rewriter(builder, binding, finder, target);
          return call ? rewriter.Convolution(*call) : rewriter.Product();
        });
    RemoveDeadBindings(function);
  }
}

}  // namespace limber::compiler
