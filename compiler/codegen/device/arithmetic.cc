// Arithmetic in C. Signed overflow is undefined there, so whatever may wrap is done unsigned.

#include "compiler/codegen/device/arithmetic.h"

#include <cmath>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/substitute.h"

namespace limber::compiler::c {
namespace {

using enum ExprKind;
using absl::StrCat;

int Bits(DType dtype) { return 8 * static_cast<int>(ByteSize(dtype)); }
bool IsNarrowFloat(DType dtype) { return IsFloat(dtype) && Bits(dtype) == 16; }

std::string RoundTo(DType dtype, const std::string& value) {
  return IsNarrowFloat(dtype) ? FromMemory(dtype, ToMemory(dtype, value)) : value;
}

std::string RealLiteral(DType dtype, double value) {
  if (std::isfinite(value)) {
    return absl::StrFormat("(%a%s)", value, dtype == DType::kFloat64 ? "" : "f");
  }
  return absl::StrFormat("((%s)f32_of(%#xu))", RegisterType(dtype),
                         std::bit_cast<uint32_t>(static_cast<float>(value)));
}

std::string Lowest(DType dtype) {
  return Literal(Integer(dtype, IsSigned(dtype) ? -1ULL << (Bits(dtype) - 1) : 0));
}

// The forms below have $0 and $1 for the operands.
const char* Comparison(ExprKind kind) {
  return kind == kEqual      ? "$0 == $1"
         : kind == kNotEqual ? "$0 != $1"
         : kind == kLess     ? "$0 < $1"
                             : "$0 <= $1";
}

const char* OnReals(ExprKind kind) {
  switch (kind) {
    case kAdd:
      return "$0 + $1";
    case kSubtract:
      return "$0 - $1";
    case kMultiply:
      return "$0 * $1";
    case kDivide:
      return "$0 / $1";
    case kRemainder:
      return "fmod($0, $1)";
    case kFloorDivide:
      return "floor($0 / $1)";
    case kFloorModulo:
      return "fmod($0, $1) != 0 && (fmod($0, $1) < 0) != ($1 < 0) ? fmod($0, $1) + $1 : fmod($0, "
             "$1)";
    case kMin:
      return "$1 != $1 || $1 < $0 ? $1 : $0";
    case kMax:
      return "$1 != $1 || $1 > $0 ? $1 : $0";
    case kNegate:
      return "-$0";
    case kAbs:
      return "fabs($0)";
    case kRound:
      return "rint($0)";
    default:
      return nullptr;  // Its spelling is the function's name.
  }
}

// Here $2 is an unsigned type that is at least as wide as the operands, and $3 their width. The
// hardware traps on the lowest integer over -1.
const char* OnIntegers(ExprKind kind, bool is_signed) {
  switch (kind) {
    case kAdd:
    case kSizeAdd:
      return "($2)$0 + ($2)$1";
    case kSubtract:
    case kSizeSubtract:
      return "($2)$0 - ($2)$1";
    case kMultiply:
    case kSizeMultiply:
      return "($2)$0 * ($2)$1";
    case kDivide:
      return is_signed ? "$1 == -1 ? -($2)$0 : ($2)($0 / $1)" : "$0 / $1";
    case kRemainder:
      return is_signed ? "$1 == -1 ? 0 : $0 % $1" : "$0 % $1";
    case kFloorDivide:
      return is_signed ? "$1 == -1 ? -($2)$0 : ($2)($0 / $1 - ($0 % $1 != 0 && ($0 ^ $1) < 0))"
                       : "$0 / $1";
    case kFloorModulo:
      return is_signed ? "$1 == -1 ? 0 : $0 % $1 + ($0 % $1 != 0 && ($0 ^ $1) < 0 ? $1 : 0)"
                       : "$0 % $1";
    case kPower:
      return is_signed ? "$1 < 0 && $0 != 1 && $0 != -1 ? 0 : power($0, $1)" : "power($0, $1)";
    case kMin:
      return "$0 < $1 ? $0 : $1";
    case kMax:
      return "$0 < $1 ? $1 : $0";
    case kNegate:
      return "-($2)$0";
    case kAbs:
      return "$0 < 0 ? -($2)$0 : ($2)$0";
    case kAnd:
      return "$0 & $1";
    case kOr:
      return "$0 | $1";
    case kXor:
      return "$0 ^ $1";
    case kShiftLeft:
      return "(u64)$1 < $3 ? ($2)$0 << $1 : 0";
    case kShiftRight:
      return "(u64)$1 < $3 ? $0 >> $1 : $0 < 0 ? -1 : 0";
    default:
      return "~$0";
  }
}

}  // namespace

std::string RegisterType(DType dtype) {
  if (dtype == DType::kBool) return "bool";
  return MemoryType(IsNarrowFloat(dtype) ? DType::kFloat32 : dtype);
}

std::string MemoryType(DType dtype) {
  const bool is_real = IsFloat(dtype) && !IsNarrowFloat(dtype);
  return StrCat(is_real ? "f" : !IsFloat(dtype) && IsSigned(dtype) ? "i" : "u", Bits(dtype));
}

std::string FromMemory(DType dtype, const std::string& stored) {
  if (dtype == DType::kBool) return StrCat("(", stored, " != 0)");
  if (!IsNarrowFloat(dtype)) return stored;
  return StrCat(dtype == DType::kFloat16 ? "from_f16(" : "from_bf16(", stored, ")");
}

std::string ToMemory(DType dtype, const std::string& value) {
  if (!IsNarrowFloat(dtype)) return value;
  return StrCat(dtype == DType::kFloat16 ? "to_f16(" : "to_bf16(", value, ")");
}

std::string ToBits(DType dtype, const std::string& value) {
  if (IsNarrowFloat(dtype)) return ToMemory(dtype, value);
  return absl::Substitute(IsFloat(dtype) ? "f$0_bits($1)" : "(u$0)($1)", Bits(dtype), value);
}

std::string FromBits(DType dtype, const std::string& bits) {
  if (IsFloat(dtype) && !IsNarrowFloat(dtype)) {
    return absl::Substitute("f$0_of((u$0)$1)", Bits(dtype), bits);
  }
  return FromMemory(dtype, StrCat("(", MemoryType(dtype), ")", bits));
}

std::string Literal(const Expr& literal) {
  if (literal.Is(kReal)) return RealLiteral(literal->dtype, literal->real);
  const int64_t value = literal->integer;
  if (literal->dtype == DType::kBool) return value != 0 ? "true" : "false";
  if (literal->dtype == DType::kInt64 && value >= 0) return StrCat(value, "L");
  return StrCat("((", RegisterType(literal->dtype), ")", static_cast<uint64_t>(value), "UL)");
}

std::string Convert(DType from, DType to, const std::string& value) {
  if (from == to) return value;
  if (to == DType::kBool) return StrCat(value, " != 0");
  const std::string cast = StrCat("(", RegisterType(to), ")", value);
  if (IsFloat(from) && !IsFloat(to)) {
    const double end = std::ldexp(1, Bits(to) - (IsSigned(to) ? 1 : 0));
    return absl::Substitute("$0 != $0 ? 0 : $0 <= $1 ? $3 : $0 >= $2 ? ($4)~$3 : $5", value,
                            RealLiteral(from, IsSigned(to) ? -end : 0), RealLiteral(from, end),
                            Lowest(to), RegisterType(to), cast);
  }
  const bool rounds_twice = IsNarrowFloat(to) && Bits(from) > 16 && from != DType::kFloat32;
  return RoundTo(to, rounds_twice ? StrCat("narrow_to_odd((f64)", value, ")") : cast);
}

std::string Compute(ExprKind kind, DType dtype, const std::vector<std::string>& operands) {
  const std::string& a = operands.front();
  const std::string& b = operands.back();
  if (Describe(kind).domain == Domain::kCompared) return absl::Substitute(Comparison(kind), a, b);
  if (IsFloat(dtype)) {
    const char* form = OnReals(kind);
    return RoundTo(dtype, form != nullptr ? absl::Substitute(form, a, b)
                                          : StrCat(std::string(Describe(kind).spelling), "(",
                                                   absl::StrJoin(operands, ", "), ")"));
  }
  if (kind == kNot && dtype == DType::kBool) return "!" + a;
  return absl::Substitute(OnIntegers(kind, IsSigned(dtype)), a, b, Bits(dtype) > 32 ? "u64" : "u32",
                          Bits(dtype));
}

std::string Overflowed(ExprKind kind, DType dtype, const std::string& a, const std::string& b,
                       const std::string& result) {
  const char* form = kind == kSizeAdd        ? "($2 < $0) != ($1 < 0)"
                     : kind == kSizeSubtract ? "($2 > $0) != ($1 < 0)"
                     : IsSigned(dtype)       ? "$0 == -1 ? $1 == $3 : $0 != 0 && $2 / $0 != $1"
                                             : "$0 != 0 && $2 / $0 != $1";
  return absl::Substitute(form, a, b, result, Lowest(dtype));
}

}  // namespace limber::compiler::c
