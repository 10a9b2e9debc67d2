// The approximations. fit_vector_math.py derives their coefficients, which are listed from the
// constant term up.

#include "compiler/ir/arith/vector_math.h"

#include <limits>
#include <numbers>
#include <vector>

namespace limber::compiler {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr int kMantissaBits = 23;
constexpr int kExponentBias = 127;
// ln 2 in two parts. The first is short, so that its product with any exponent is exact.
constexpr double kLn2High = 0.693359375;
constexpr double kLn2Low = std::numbers::ln2 - kLn2High;

Expr Float(double value) { return Real(DType::kFloat32, value); }
Expr Fma(const Expr& a, const Expr& b, const Expr& c) { return Apply(ExprKind::kFma, {a, b, c}); }

// One instruction each, and a NaN passes through.
Expr AtMost(const Expr& x, double limit) { return Select(Less(Float(limit), x), Float(limit), x); }
Expr AtLeast(const Expr& x, double limit) { return Select(Less(x, Float(limit)), Float(limit), x); }
Expr Within(const Expr& x, double limit) { return AtLeast(AtMost(x, limit), -limit); }

Expr Horner(const Expr& x, const std::vector<double>& coefficients) {
  Expr sum = Float(coefficients.back());
  for (size_t i = coefficients.size() - 1; i-- > 0;) sum = Fma(sum, x, Float(coefficients[i]));
  return sum;
}

// x as n * ln(2) + r, with |r| <= ln(2) / 2, so that exp(x) = 2^n * exp(r).
struct Exponential {
  Expr exponent;  // An int32 whose lowest bits are n plus a bias.
  Expr r;

  // (exp(r) - 1) / r.
  Expr Curve() const {
    return Horner(r, {0.999999707, 0.499991495, 0.166676362, 0.0418979293, 0.00829031463});
  }
};

Exponential Split(const Expr& x, int bias) {
  // Adding 1.5 * 2^23 rounds to an integer, and leaves that in the lowest bits.
  const Expr shifter = Float(0x1.8p23 + bias);
  const Expr shifted = Fma(x, Float(std::numbers::log2e), shifter);
  const Expr n = shifted - shifter;
  return {Reinterpret(DType::kInt32, shifted),
          Fma(n, Float(-kLn2Low), Fma(n, Float(-kLn2High), x))};
}

// The power of two that has these lowest bits as its exponent field. The field 0 gives 0.
Expr PowerOfTwo(const Expr& field) {
  return Reinterpret(DType::kFloat32, Apply(ExprKind::kShiftLeft, {field, kMantissaBits}));
}

// 2^n is applied in two halves, each a normal float, and the second rounds the result to a
// subnormal number or to infinity where it should. At the lower bound both are 0, so a masked score
// causes no underflow, which is slow on many processors.
Expr Exp(const Expr& x) {
  const Exponential parts = Split(AtLeast(AtMost(x, 89), -176), 2 * kExponentBias);
  const Expr half = Apply(ExprKind::kShiftRight, {parts.exponent, 1});
  const Expr power = PowerOfTwo(half);
  return Fma(parts.Curve(), parts.r * power, power) * PowerOfTwo(parts.exponent - half);
}

// log(x) = n * ln(2) + log(1 + f), with 1 + f between the square roots of 1/2 and 2.
Expr Log(const Expr& x) {
  const Expr is_subnormal = Less(x, Float(std::numeric_limits<float>::min()));
  const Expr bits = Reinterpret(DType::kInt32, Select(is_subnormal, x * Float(0x1p23), x));
  const Expr root_half = Reinterpret(DType::kInt32, Float(std::numbers::sqrt2 / 2));
  const Expr exponent = Apply(ExprKind::kShiftRight, {bits - root_half, kMantissaBits});
  const Expr f = Reinterpret(DType::kFloat32, bits - exponent * (1 << kMantissaBits)) - 1;
  const Expr n = Cast(DType::kFloat32, exponent) - Select(is_subnormal, Float(kMantissaBits), 0);
  const Expr curve = Horner(f, {-0.499999916, 0.333339502, -0.250017552, 0.199620721, -0.165705083,
                                0.149179739, -0.14307521, 0.0873484111});
  const Expr result = Fma(n, Float(kLn2High), Fma(n, Float(kLn2Low), Fma(f * f, curve, f)));
  const Expr not_a_number = Float(std::numeric_limits<double>::quiet_NaN());
  const Expr special = Select(Equal(x, 0), Float(-kInfinity), Select(Less(x, 0), not_a_number, x));
  return Select(And(Less(0, x), Less(x, Float(kInfinity))), result, special);
}

// erf(a) = u / (1 + u), where 1 + u = 1 / erfc(a) = (1 + a * P(a))^8. An error in u hardly shows
// near 1, which matters: GELU multiplies what is left of 1 + erf(x) by a large x.
Expr Erf(const Expr& x) {
  const Expr a = AtMost(Apply(ExprKind::kAbs, {x}), 4.2);  // From here on, erf rounds to 1.
  Expr u = a * Horner(a, {0.141047398, 0.0895244129, 0.0245421953, 0.00337402856, 0.00132812375,
                          0.000262887287, 3.16410353e-05, -3.26486354e-06, 4.66916526e-06});
  for (int squarings = 0; squarings < 3; ++squarings) u = Fma(u, u, u + u);
  const Expr sign = Apply(ExprKind::kAnd,
                          {Reinterpret(DType::kInt32, x), Reinterpret(DType::kInt32, Float(-0.0))});
  return Reinterpret(DType::kFloat32,
                     Apply(ExprKind::kOr, {Reinterpret(DType::kInt32, u / (u + 1)), sign}));
}

// x * P(x^2) / Q(x^2). At the limit that is a little over 1, so large inputs give exactly 1.
Expr Tanh(const Expr& x) {
  const Expr bounded = Within(x, 10);
  const Expr square = bounded * bounded;
  const Expr above =
      Horner(square, {0.999999988, 0.134132431, 0.00353402222, 2.12509672e-05, 1.42691202e-08});
  const Expr below = Horner(square, {1, 0.467465658, 0.0260227338, 0.000334885718, 8.14507946e-07});
  return Within(bounded * above / below, 1);
}

// sin(x) is ±sin(x - n * pi), and cos(x) is ±sin(x - (n - 1/2) * pi). That difference is taken in
// float64, where the first part of pi is short enough for its product to be exact.
Expr Wave(ExprKind kind, const Expr& x) {
  constexpr double kPiHigh = 0x1.921fb54p1;
  constexpr double kPiLow = 0x1.10b4611a62633p-29;
  constexpr double kShifter = 0x1.8p23;
  const double phase = kind == ExprKind::kCos ? 0.5 : 0;
  const Expr shifted = Fma(x, Float(std::numbers::inv_pi), Float(phase)) + Float(kShifter);
  const Expr wide = Cast(DType::kFloat64, x);
  const Expr turns = Cast(DType::kFloat64, shifted - Float(kShifter + 0) - Float(phase));
  const Expr a = Cast(DType::kFloat32, wide - turns * Real(DType::kFloat64, kPiHigh) -
                                           turns * Real(DType::kFloat64, kPiLow));
  const Expr square = a * a;
  const Expr sine =
      a * Fma(square,
              Horner(square, {-0.166666596, 0.00833306625, -0.000198096029, 2.60578065e-06}),
              Float(1));
  const Expr sign = Apply(ExprKind::kShiftLeft, {Reinterpret(DType::kInt32, shifted), 31});
  const Expr result = Reinterpret(
      DType::kFloat32, Apply(ExprKind::kXor, {Reinterpret(DType::kInt32, Within(sine, 1)), sign}));
  return IfThenElse(Less(Apply(ExprKind::kAbs, {x}), Float(0x1p16)), result,
                    Cast(DType::kFloat32, Apply(kind, {wide})));
}

}  // namespace

Expr SoftmaxWeight(const Expr& below_greatest) {
  const Exponential parts = Split(below_greatest, kExponentBias);
  return Select(Less(below_greatest, Float(kLogOfLeastWeight)), 0,
                Fma(parts.Curve(), parts.r, Float(1)) * PowerOfTwo(parts.exponent));
}

std::optional<Expr> ExpandMath(const Expr& call) {
  if (call->dtype == DType::kFloat64) return std::nullopt;
  const auto with = [&](Expr (*function)(const Expr&)) {
    return Cast(call->dtype, function(Cast(DType::kFloat32, call[0])));
  };
  switch (call->kind) {
    case ExprKind::kExp:
      return with(Exp);
    case ExprKind::kLog:
      return with(Log);
    case ExprKind::kErf:
      return with(Erf);
    case ExprKind::kTanh:
      return with(Tanh);
    case ExprKind::kSin:
    case ExprKind::kCos:
      return Cast(call->dtype, Wave(call->kind, Cast(DType::kFloat32, call[0])));
    default:
      return std::nullopt;
  }
}

}  // namespace limber::compiler
