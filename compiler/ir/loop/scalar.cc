// The meaning of each scalar operation, written for plainness and with libm for the mathematics.

#include "compiler/ir/loop/scalar.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "compiler/ir/error.h"
#include "vm/base/elements.h"

namespace limber::compiler {
namespace {

static_assert(std::endian::native == std::endian::little, "a word starts with its element's bytes");

using enum ExprKind;

template <typename Number>
std::optional<Word> Compare(ExprKind kind, Number a, Number b) {
  switch (kind) {
    case kEqual:
      return a == b;
    case kNotEqual:
      return a != b;
    case kLess:
      return a < b;
    case kLessEqual:
      return a <= b;
    default:
      return std::nullopt;
  }
}

// clang-format off
template <typename Float>
Float ComputeReal(ExprKind kind, Float a, Float b, Float c) {
  switch (kind) {
    case kAdd:         return a + b;
    case kSubtract:    return a - b;
    case kMultiply:    return a * b;
    case kDivide:      return a / b;
    case kRemainder:   return std::fmod(a, b);
    case kFloorDivide: return std::floor(a / b);
    case kFloorModulo: {
      const Float rest = std::fmod(a, b);
      return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
    }
    case kPower:       return std::pow(a, b);
    case kMin:         return std::isnan(a) || a < b ? a : b;
    case kMax:         return std::isnan(a) || a > b ? a : b;
    case kNegate:      return -a;
    case kAbs:         return std::fabs(a);
    case kFma:         return std::fma(a, b, c);
    case kFloor:       return std::floor(a);
    case kCeil:        return std::ceil(a);
    case kTrunc:       return std::trunc(a);
    case kRound:       return std::nearbyint(a);
    case kSqrt:        return std::sqrt(a);
    case kExp:         return std::exp(a);
    case kLog:         return std::log(a);
    case kLog1p:       return std::log1p(a);
    case kErf:         return std::erf(a);
    case kSin:         return std::sin(a);
    case kCos:         return std::cos(a);
    case kTan:         return std::tan(a);
    case kAsin:        return std::asin(a);
    case kAcos:        return std::acos(a);
    case kAtan:        return std::atan(a);
    case kSinh:        return std::sinh(a);
    case kCosh:        return std::cosh(a);
    case kTanh:        return std::tanh(a);
    case kAsinh:       return std::asinh(a);
    case kAcosh:       return std::acosh(a);
    case kAtanh:       return std::atanh(a);
    case kAtan2:       return std::atan2(a, b);
    default:           Fail("T.", std::string(Describe(kind).spelling), " takes no floats");
  }
}
// clang-format on

template <typename Float>
Word ComputeIn(ExprKind kind, DType dtype, Word a, Word b, Word c) {
  const auto x = static_cast<Float>(RealOfWord(dtype, a));
  const auto y = static_cast<Float>(RealOfWord(dtype, b));
  if (const std::optional<Word> truth = Compare(kind, x, y)) return *truth;
  return WordOfReal(dtype, ComputeReal(kind, x, y, static_cast<Float>(RealOfWord(dtype, c))));
}

// Holds every value of every integer dtype, and every sum and quotient of two.
using Wide = __int128;

Wide Widen(DType dtype, Word word) {
  return dtype == DType::kUInt64 ? Wide{static_cast<uint64_t>(word)} : Wide{word};
}

uint64_t WrappingPower(Wide base, Wide exponent) {
  if (exponent < 0) {
    if (base != 1 && base != -1) return 0;
    exponent = -exponent;
  }
  uint64_t power = 1;
  for (auto square = static_cast<uint64_t>(base); exponent != 0; exponent /= 2, square *= square) {
    if (exponent % 2 != 0) power *= square;
  }
  return power;
}

Wide FloorQuotient(Wide a, Wide b) { return (a / b) - (a % b != 0 && (a < 0) != (b < 0) ? 1 : 0); }

// Right in its low `bits` bits.
// clang-format off
Wide ComputeInteger(ExprKind kind, int bits, Wide a, Wide b) {
  const auto shift = static_cast<int>(b < 0 || b > bits ? bits : b);
  switch (kind) {
    case kAdd:         return a + b;
    case kSubtract:    return a - b;
    case kMultiply:    return Wide{static_cast<uint64_t>(a) * static_cast<uint64_t>(b)};
    case kDivide:      return a / b;
    case kRemainder:   return a % b;
    case kFloorDivide: return FloorQuotient(a, b);
    case kFloorModulo: return a - (FloorQuotient(a, b) * b);
    case kPower:       return WrappingPower(a, b);
    case kMin:         return std::min(a, b);
    case kMax:         return std::max(a, b);
    case kNegate:      return -a;
    case kAbs:         return a < 0 ? -a : a;
    case kAnd:         return a & b;
    case kOr:          return a | b;
    case kXor:         return a ^ b;
    case kNot:         return ~a;
    case kShiftLeft:   return a << shift;
    case kShiftRight:  return a >> shift;
    default:           Fail("T.", std::string(Describe(kind).spelling), " takes no integers");
  }
}
// clang-format on

bool IsSizeArithmetic(ExprKind kind) {
  return kind == kSizeAdd || kind == kSizeSubtract || kind == kSizeMultiply;
}

std::optional<Word> ComputeSize(ExprKind kind, DType dtype, Wide a, Wide b) {
  Wide exact = kind == kSizeAdd ? a + b : a - b;
  if (kind == kSizeMultiply && __builtin_mul_overflow(a, b, &exact)) return std::nullopt;
  const Word word = Narrow(dtype, static_cast<uint64_t>(exact));
  if (Widen(dtype, word) != exact) return std::nullopt;
  return word;
}

}  // namespace

Word Narrow(DType dtype, uint64_t bits) {
  if (dtype == DType::kBool) return static_cast<uint8_t>(bits) != 0;
  const int unused = 64 - (8 * ByteSize(dtype));
  if (IsSigned(dtype)) return static_cast<Word>(bits << unused) >> unused;
  return static_cast<Word>(bits << unused >> unused);
}

Word WordOfReal(DType dtype, double value) {
  if (dtype == DType::kFloat32) return std::bit_cast<uint32_t>(static_cast<float>(value));
  Word word = 0;
  StoreReal(dtype, &word, 0, value);
  return word;
}

double RealOfWord(DType dtype, Word word) {
  if (dtype == DType::kFloat32) return std::bit_cast<float>(static_cast<uint32_t>(word));
  return LoadReal(dtype, &word, 0);
}

Word WordOfLiteral(const Expr& literal) {
  return literal.Is(kReal) ? WordOfReal(literal->dtype, literal->real) : literal->integer;
}

Expr LiteralOfWord(DType dtype, Word word) {
  return IsFloat(dtype) ? Real(dtype, RealOfWord(dtype, word)) : Integer(dtype, word);
}

Word Convert(DType from, DType to, Word word) {
  if (IsFloat(from)) {
    const double real = RealOfWord(from, word);
    return to == DType::kBool ? real != 0 : Narrow(to, WordOfReal(to, real));
  }
  if (to == DType::kBool) return word != 0;
  if (!IsFloat(to)) return Narrow(to, word);
  // Going through a double would round twice on the way to float32.
  const Wide integer = Widen(from, word);
  if (to == DType::kFloat32) return WordOfReal(to, static_cast<float>(integer));
  return WordOfReal(to, static_cast<double>(integer));
}

bool CanFail(ExprKind kind, DType dtype) {
  return !IsFloat(dtype) && (kind == kDivide || kind == kRemainder || kind == kFloorDivide ||
                             kind == kFloorModulo || IsSizeArithmetic(kind));
}

std::optional<Word> Compute(ExprKind kind, DType dtype, Word a, Word b, Word c) {
  if (dtype == DType::kFloat64) return ComputeIn<double>(kind, dtype, a, b, c);
  if (IsFloat(dtype)) return ComputeIn<float>(kind, dtype, a, b, c);
  const Wide x = Widen(dtype, a);
  const Wide y = Widen(dtype, b);
  if (const std::optional<Word> truth = Compare(kind, x, y)) return truth;
  if (IsSizeArithmetic(kind)) return ComputeSize(kind, dtype, x, y);
  if (y == 0 && CanFail(kind, dtype)) return std::nullopt;
  if (dtype == DType::kBool && kind == kNot) return a == 0;
  return Narrow(dtype, static_cast<uint64_t>(ComputeInteger(kind, 8 * ByteSize(dtype), x, y)));
}

}  // namespace limber::compiler
