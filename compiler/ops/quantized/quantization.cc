// Conversion between real values and quantised ones, per tensor or per channel.

#include <vector>

#include "compiler/ops/common/quantized.h"
#include "compiler/ops/common/support.h"
#include "compiler/ops/families.h"

namespace limber::compiler {
namespace {

using Kind = Parameter::Kind;

enum QuantizeArgument : uint8_t { kData, kScales, kZeroPoints, kAxis, kResultDType };

// The narrowest float that holds every value of `dtype`, or comes nearest to it.
DType Holding(DType dtype) {
  return dtype == DType::kFloat32 || ByteSize(dtype) < 4 ? DType::kFloat32 : DType::kFloat64;
}

Atom AlongChannels(Builder& builder, const Atoms& arguments, QuantizeArgument which, DType dtype) {
  return Converted(
      builder, PerChannel(builder, arguments[which], arguments[kData], arguments[kAxis]), dtype);
}

// Conversion to an integer saturates by itself.
Atom Saturated(Builder& builder, Atom x, DType dtype) {
  constexpr double kLargestFloat16 = 65504;
  if (dtype == DType::kFloat16) {
    x = builder.Call("clip", {x, Atom::Float(-kLargestFloat16), Atom::Float(kLargestFloat16)});
  }
  return Converted(builder, x, dtype);
}

Atom Quantize(Builder& builder, const Atoms& arguments) {
  RequireFloat(arguments[kData]);
  const DType dtype = arguments[kResultDType].dtype();
  const Atom x = Widen(builder, arguments[kData]);
  Atom steps = builder.Call("divide", {x, AlongChannels(builder, arguments, kScales, x.dtype())});
  if (!IsFloat(dtype)) steps = Converted(builder, builder.Call("round", {steps}), Holding(dtype));
  const Atom zero = AlongChannels(builder, arguments, kZeroPoints, steps.dtype());
  return Saturated(builder, builder.Call("add", {steps, zero}), dtype);
}

Atom Dequantize(Builder& builder, const Atoms& arguments) {
  const DType dtype = arguments[kResultDType].dtype();
  const DType wide = dtype == DType::kFloat64 ? dtype : Holding(arguments[kData].dtype());
  const auto spread = [&](QuantizeArgument which) {
    return Tensor(builder,
                  PerChannel(builder, arguments[which], arguments[kData], arguments[kAxis]));
  };
  Quantized data = {Tensor(builder, arguments[kData]), spread(kScales).As(wide),
                    spread(kZeroPoints)};
  // A difference of wide integers could overflow.
  if (IsWide(data.codes.dtype()) || IsWide(data.zero_point->dtype()))
    data.zero_point = data.zero_point->As(wide);
  return Saturated(builder, data.Decoded(wide), dtype);
}

std::vector<Parameter> Parameters(DType default_dtype) {
  return {TensorParameter("data"),
          TensorParameter("scale"),
          TensorParameter("zero_point"),
          AxisParameter(-1),
          {"out_dtype", Kind::kDType, Atom::OfDType(default_dtype)}};
}

}  // namespace

Operators QuantizationOperators() {
  return {
      {.name = "quantize",
       .summary = "round(data / scale) + zero_point, saturated. Each of scale and zero_point is "
                  "one value, or one for each position along axis.",
       .parameters = Parameters(DType::kInt8),
       .compose = Quantize},
      {.name = "dequantize",
       .summary = "(data - zero_point) * scale, with operands as for quantize.",
       .parameters = Parameters(DType::kFloat32),
       .compose = Dequantize},
  };
}

}  // namespace limber::compiler
