// Floats of 8 bits or fewer, and the operators that read them and round to them. They have no
// dtype: a tensor holds their bits, or their values.

#include <cmath>
#include <limits>
#include <string>
#include <string_view>
#include <vector>

#include "compiler/ops/common/support.h"
#include "compiler/ops/families.h"

namespace limber::compiler {
namespace {

struct SmallFloat {
  // Which patterns of bits are not ordinary numbers.
  enum class Specials : uint8_t {
    kNone,
    kIeee,          // The highest exponent, for infinities and NaN.
    kAllOnes,       // Only the highest magnitude, for NaN.
    kNegativeZero,  // For NaN.
  };

  std::string_view name;
  int exponent_bits;
  int fraction_bits;  // With none, there is no sign and no zero either.
  int bias;
  Specials specials;
};

using enum SmallFloat::Specials;

constexpr SmallFloat kFormats[] = {
    {"float8_e4m3fn", 4, 3, 7, kAllOnes},    {"float8_e4m3fnuz", 4, 3, 8, kNegativeZero},
    {"float8_e5m2", 5, 2, 15, kIeee},        {"float8_e5m2fnuz", 5, 2, 16, kNegativeZero},
    {"float8_e8m0fnu", 8, 0, 127, kAllOnes}, {"float4_e2m1fn", 2, 1, 1, kNone},
};
constexpr int kFractionBits = 23;  // These two are float32's.
constexpr int kBias = 127;

const SmallFloat& FindSmallFloat(std::string_view name) {
  std::vector<std::string> names;
  for (const SmallFloat& format : kFormats) names.emplace_back(format.name);
  return kFormats[Choice(Atom::String(std::string(name)), "format", names)];
}

Expr Float(double value) { return Real(DType::kFloat32, value); }
Expr NotANumber() { return Float(std::numeric_limits<double>::quiet_NaN()); }
Expr Infinity() { return Float(std::numeric_limits<double>::infinity()); }
Expr ShiftLeft(const Expr& bits, int count) { return Apply(ExprKind::kShiftLeft, {bits, count}); }

// The bits of the largest finite number.
int Largest(const SmallFloat& format) {
  const int specials = format.specials == kIeee      ? 1 << format.fraction_bits
                       : format.specials == kAllOnes ? 1
                                                     : 0;
  return (1 << (format.exponent_bits + format.fraction_bits)) - 1 - specials;
}

// No step makes a subnormal float32, on which many processors are slow.
Expr FromBits(const Element& at) {
  const SmallFloat& format = FindSmallFloat(at.arguments[1].text());
  const int fraction = format.fraction_bits;
  const int sign = 1 << (format.exponent_bits + fraction);
  const Expr bits = Cast(DType::kInt32, at.read(at.arguments[0], at.index));
  const Expr size = And(bits, sign - 1);
  const Expr normal =
      ShiftLeft(size + ((kBias - format.bias) << fraction), kFractionBits - fraction);
  const Expr tiny = fraction == 0 ? Float(std::ldexp(1, -format.bias))
                                  : Cast(DType::kFloat32, size) *
                                        Float(std::ldexp(1, 1 - format.bias - fraction));
  Expr value = Select(Less(size, 1 << fraction), tiny, Reinterpret(DType::kFloat32, normal));
  if (format.specials == kIeee || format.specials == kAllOnes)
    value = Select(Less(Largest(format), size), NotANumber(), value);
  if (format.specials == kIeee) value = Select(Equal(size, Largest(format) + 1), Infinity(), value);
  if (format.specials == kNegativeZero) value = Select(Equal(bits, sign), NotANumber(), value);
  return Select(Equal(And(bits, sign), 0), value, -value);
}

Expr Rounded(const Element& at) {
  const SmallFloat& format = FindSmallFloat(at.arguments[1].text());
  const int fraction = format.fraction_bits;
  const int exponent = (Largest(format) >> fraction) - format.bias - fraction;
  const Expr largest =
      Float(std::ldexp((1 << fraction) + Largest(format) % (1 << fraction), exponent));
  const Expr x = Max(Min(at.read(at.arguments[0], at.index), largest * 2), -largest * 2);
  const Expr power =
      Reinterpret(DType::kFloat32, And(Reinterpret(DType::kInt32, x), 0xff << kFractionBits));
  const Expr step =
      Max(power, Float(std::ldexp(1, 1 - format.bias))) * Float(std::ldexp(1, -fraction));
  Expr y = Apply(ExprKind::kRound, {x / step}) * step;
  if (format.specials == kNegativeZero) y = Select(Equal(y, 0), Float(0), y);
  if (at.arguments[2].boolean() || format.specials == kNone) return Max(Min(y, largest), -largest);
  const Expr overflow = format.specials == kIeee ? y * Infinity() : NotANumber();
  return Select(Less(largest, Apply(ExprKind::kAbs, {y})), overflow, y);
}

Type InferFromBits(Builder& /*builder*/, const Atoms& arguments) {
  FindSmallFloat(arguments[1].text());
  if (arguments[0].dtype() != DType::kUInt8) Fail("the bits must be uint8");
  return Type::Tensor(DType::kFloat32, arguments[0].shape());
}

Type InferRounded(Builder& /*builder*/, const Atoms& arguments) {
  if (FindSmallFloat(arguments[1].text()).fraction_bits == 0)
    Fail("rounding to ", arguments[1].text(), " is not supported");
  if (arguments[0].dtype() != DType::kFloat32) Fail("the data must be float32");
  return arguments[0].type();
}

}  // namespace

Operators SmallFloatOperators() {
  const Parameter format = {"format", Parameter::Kind::kString};
  return {
      {.name = "quantized.from_bits",
       .summary = "The float32 value of each small float, given its bits. format is float8_e4m3fn, "
                  "float8_e4m3fnuz, float8_e5m2, float8_e5m2fnuz, float8_e8m0fnu or float4_e2m1fn.",
       .parameters = {TensorParameter("bits"), format},
       .infer = InferFromBits,
       .pattern = Pattern::kElementwise,
       .element = FromBits},
      {.name = "quantized.round",
       .summary = "Rounds float32 data to the nearest value of a small float. Without saturate, a "
                  "value that is too large becomes infinite, or NaN if the format has no infinity.",
       .parameters = {TensorParameter("data"),
                      format,
                      {"saturate", Parameter::Kind::kBool, Atom::Bool(true)}},
       .infer = InferRounded,
       .pattern = Pattern::kElementwise,
       .element = Rounded},
  };
}

}  // namespace limber::compiler
