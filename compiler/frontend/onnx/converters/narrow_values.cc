// A stored tensor is decoded at each use, and so stays narrow in the module.

#include "compiler/frontend/onnx/converters/narrow_values.h"

#include <vector>

#include "compiler/ops/common/quantized.h"

namespace limber::compiler::onnx {
namespace {

// The biased exponent, in which 255 is NaN.
Tensor ExponentOf(const Tensor& x, bool saturates, double carry) {
  constexpr double kLeast = 0x1p-127;
  constexpr double kGreatest = 0x1p127;
  const Tensor size = x.As(DType::kFloat32).Apply("abs");
  const Tensor bits =
      size.AtMost(kGreatest).Apply("memory.view", {Atom(), Atom::OfDType(DType::kInt32)});
  const Tensor exponent = ((bits + carry) >> 23).Except(size <= kLeast, 0);
  const Tensor is_nan = size.Apply("isnan");
  return exponent.Except(saturates ? is_nan : is_nan | (size < kLeast) | (size > kGreatest), 255)
      .As(DType::kUInt8);
}

}  // namespace

Atom NarrowValues::Opened(const Atom& given) {
  const auto found = stored_.find(given);
  if (found == stored_.end()) return given;
  const auto& [type, sizes] = found->second;
  const Exprs shape(sizes.begin(), sizes.end());
  Tensor values =
      SplitBytes({builder_, given}, type->bits, 0, Simplify(Product(shape))).Reshaped(shape);
  if (IsFloat(type->dtype))
    values = values.Apply("quantized.from_bits", {Atom::String(type->format)});
  if (IsSigned(type->dtype)) {
    values =
        Quantized{values, std::nullopt, TensorOf(builder_, 1 << (type->bits - 1), DType::kUInt8)}
            .Decoded(type->dtype);
  }
  SetType(values, type);
  return values;
}

const NarrowType* NarrowValues::TypeOf(const Atom& tensor) const {
  const auto found = types_.find(tensor);
  return found == types_.end() ? nullptr : found->second;
}

void NarrowValues::SetType(const Atom& tensor, const NarrowType* type) {
  if (type != nullptr) types_.emplace(tensor, type);
}

Tensor NarrowValues::Converted(const Tensor& x, const NarrowType& type, bool saturates,
                               double carry) {
  if (type.is_power_of_two()) {
    const Tensor result =
        ExponentOf(x, saturates, carry).Apply("quantized.from_bits", {Atom::String(type.format)});
    SetType(result, &type);
    return result;
  }
  const double spare_bits = 8 - type.bits;
  const Tensor result =
      IsFloat(type.dtype)
          ? x.As(type.dtype)
                .Apply("quantized.round", {Atom::String(type.format), Atom::Bool(saturates)})
          : (IsFloat(x.dtype()) ? x.As(DType::kInt64) : x)
                    .As(type.dtype)
                    .With("left_shift", spare_bits) >>
                spare_bits;
  SetType(result, &type);
  return result;
}

}  // namespace limber::compiler::onnx
