// Expressions in C: the ones that read memory, branch or can fail.

#include <algorithm>
#include <utility>

#include "absl/strings/substitute.h"
#include "compiler/codegen/device/arithmetic.h"
#include "compiler/codegen/device/emitter.h"
#include "compiler/ir/loop/long_sum.h"

namespace limber::compiler {
namespace {

using enum ExprKind;
using absl::StrCat;

bool IsPolynomial(const Expr& expr) { return expr.Is(kAdd) || expr.Is(kMultiply); }
bool IsFloored(const Expr& expr) { return expr.Is(kFloorDivide) || expr.Is(kFloorModulo); }

}  // namespace

std::string SourceEmitter::Emit(const Expr& expr) {
  if (const auto found = computed_.find(expr); found != computed_.end()) return found->second;
  std::string name = Compute(expr);
  computed_.emplace(expr, name);
  computed_order_.push_back(expr);
  return name;
}

std::string SourceEmitter::Compute(const Expr& expr) {
  const DType dtype = expr->dtype;
  switch (expr->kind) {
    case kInteger:
    case kReal:
      return c::Literal(expr);
    case kVariable:
      if (!variables_.contains(expr)) {
        captured_.emplace_back(expr);
        variables_.emplace(expr, NewName(expr->text));
      }
      return variables_.at(expr);
    case kLoad:
      return Define(dtype, c::FromMemory(dtype, Element(expr)));
    case kCast:
      return Define(dtype, c::Convert(expr[0]->dtype, dtype, Emit(expr[0])));
    case kReinterpret:
      return Define(dtype, c::FromBits(dtype, c::ToBits(expr[0]->dtype, Emit(expr[0]))));
    case kSelect: {
      const std::array operands = {Emit(expr[0]), Emit(expr[1]), Emit(expr[2])};
      return Define(dtype, StrCat(operands[0], " ? ", operands[1], " : ", operands[2]));
    }
    case kIfThenElse:
      return EmitIfThenElse(expr);
    case kCheckedIndex: {
      const std::string is_outside = Emit(Or(Less(expr[0], expr[1]), LessEqual(expr[2], expr[0])));
      const std::array values = {Emit(expr[0]), Emit(expr[2])};
      FailIf(is_outside, checks_.Add(expr, location_), values[0], values[1]);
      return values[0];
    }
    case kReduce:
      return EmitReduce(expr);
    case kAfter:
      Emit(expr[0]);
      return Emit(expr[1]);
    default:
      return EmitOperation(expr);
  }
}

std::string SourceEmitter::EmitOperation(const Expr& expr) {
  const DType dtype = expr[0]->dtype;
  std::vector<std::string> operands;
  for (const Expr& operand : expr->operands) operands.push_back(Emit(operand));
  const std::string& a = operands.front();
  const std::string& b = operands.back();
  const bool divides = IsDivision(expr->kind);
  const bool is_positive =
      divides && (IsSize(expr[1]) || IsNatural(expr[1])) && analyzer_.CanProve(Less(0, expr[1]));
  if (divides && CanFail(expr) && !is_positive) {
    FailIf(b + " == 0", checks_.Add(expr, location_), a, "0");
  }
  if (is_positive && IsFloored(expr) && IsNatural(expr[0])) {
    return Define(dtype, StrCat(a, expr.Is(kFloorDivide) ? " / " : " % ", b));
  }
  if (within_index_.contains(expr))
    return Define(dtype, StrCat(a, expr.Is(kAdd) ? " + " : " * ", b));
  std::string result = Define(expr->dtype, c::Compute(expr->kind, dtype, operands));
  if (!divides && CanFail(expr)) {
    FailIf(c::Overflowed(expr->kind, dtype, a, b, result), checks_.Add(expr, location_), a, b);
  }
  return result;
}

// Made of the kernel's own sizes and small numbers, so that the analyzer's word on it holds.
bool SourceEmitter::IsSize(const Expr& expr) const {
  bool is_size = expr->dtype == DType::kInt64;
  Visit(expr, [&](const Expr& node) {
    is_size &= node.Is(kVariable)
                   ? node->is_size && std::ranges::count(captured_, KernelParameter(node)) > 0
                   : !node.Is(kLoad) && node->integer == static_cast<int32_t>(node->integer);
  });
  return is_size;
}

// Never negative. A sum or a product may wrap, so it is not.
bool SourceEmitter::IsNatural(const Expr& expr) const {
  if (expr->dtype != DType::kInt64) return false;
  if (IsFloored(expr))
    return IsNatural(expr[0]) &&
           (IsNatural(expr[1]) || (IsSize(expr[1]) && analyzer_.CanProve(Less(0, expr[1]))));
  return expr->is_size || expr.AsInteger().value_or(-1) >= 0;
}

// An index is in range, so if none of its terms is negative then no part of it wraps. The device's
// compiler makes better addresses if it knows that.
bool SourceEmitter::AddWithinIndex(const Expr& part) {
  if (!IsPolynomial(part)) return IsNatural(part);
  return !within_index_.insert(part).second || (AddWithinIndex(part[0]) && AddWithinIndex(part[1]));
}

std::string SourceEmitter::EmitIfThenElse(const Expr& expr) {
  const std::string condition = Emit(expr[0]);
  std::string result = Define(expr->dtype, "0");
  Block(StrCat("if (", condition, ")"), [&] { Line(StrCat(result, " = ", Emit(expr[1]), ";")); });
  Block("else", [&] { Line(StrCat(result, " = ", Emit(expr[2]), ";")); });
  return result;
}

std::string SourceEmitter::EmitReduce(const Expr& expr) {
  const Expr& term = expr[2];
  const DType dtype = expr->dtype;
  const bool is_sum = IsFloatSum(expr->combiner, dtype);
  const std::string identity = c::Literal(Identity(expr->combiner, dtype));
  const std::string extent = Emit(expr[1]);
  std::string total = Define(dtype, identity, "total");
  const auto step = [&] {
    const std::string next = is_sum && term.Is(kMultiply)
                                 ? c::Compute(kFma, dtype, {Emit(term[0]), Emit(term[1]), total})
                                 : c::Compute(expr->combiner, dtype, {total, Emit(term)});
    Line(StrCat(total, " = ", next, ";"));
  };
  if (!is_sum || analyzer_.CanProve(LessEqual(expr[1], kTermsInBlock))) {
    EmitLoop(expr[0], "0", extent, step);
    return total;
  }

  const LongSum sum = {Variable("high", dtype), Variable("low", dtype)};
  const LongSum carried = Carried(sum);
  const std::string high = variables_[sum.high] = Define(dtype, identity, "high");
  variables_[sum.low] = total;
  const std::string first = NewName("first");
  Block(absl::Substitute("for (i64 $0 = 0; $0 < $1; $0 += $2)", first, extent, kTermsInBlock), [&] {
    const std::string end =
        absl::Substitute("$1 - $0 < $2 ? $1 : $0 + $2", first, extent, kTermsInBlock);
    EmitLoop(expr[0], first, Define(DType::kInt64, end), step);
    const std::array parts = {Emit(carried.high), Emit(carried.low)};
    Line(StrCat(high, " = ", parts[0], "; ", total, " = ", parts[1], ";"));
  });
  return Define(dtype, StrCat(high, " + ", total));
}

std::string SourceEmitter::Element(const Expr& access) {
  const Buffer& buffer = access->buffer;
  if (!buffers_.contains(buffer)) {
    captured_.emplace_back(buffer);
    buffers_.emplace(buffer, NewName(buffer->name));
  }
  const Expr index = FlattenIndex(access->operands, buffer->shape);
  // Such an index has no load in it, so this does not nest.
  if (!AddWithinIndex(index)) within_index_.clear();
  const std::string position = Emit(index);
  within_index_.clear();
  return StrCat(buffers_.at(buffer), "[", position, "]");
}

}  // namespace limber::compiler
