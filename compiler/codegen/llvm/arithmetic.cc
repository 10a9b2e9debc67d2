// Arithmetic in LLVM IR. No instruction carries a fast-math flag, since masks hold infinities and
// NaN must survive.

#include "compiler/codegen/llvm/arithmetic.h"

#include <numeric>
#include <string>

#include "llvm/IR/Module.h"

namespace limber::compiler {
namespace {

using llvm::Intrinsic::ID;

bool IsNarrowFloat(DType dtype) { return IsFloat(dtype) && ByteSize(dtype) == 2; }

llvm::Type* Widened(llvm::Type* element, int lanes) {
  return lanes == 1 ? element : llvm::FixedVectorType::get(element, lanes);
}

llvm::Value* IntegerLike(llvm::Value* model, int64_t value) {
  return llvm::ConstantInt::getSigned(model->getType(), value);
}

std::optional<ID> IntrinsicFor(ExprKind kind) {
  switch (kind) {
    case ExprKind::kAbs:
      return llvm::Intrinsic::fabs;
    case ExprKind::kFma:
      return llvm::Intrinsic::fmuladd;
    case ExprKind::kFloor:
      return llvm::Intrinsic::floor;
    case ExprKind::kCeil:
      return llvm::Intrinsic::ceil;
    case ExprKind::kTrunc:
      return llvm::Intrinsic::trunc;
    case ExprKind::kRound:
      return llvm::Intrinsic::roundeven;
    case ExprKind::kSqrt:
      return llvm::Intrinsic::sqrt;
    default:
      return std::nullopt;
  }
}

}  // namespace

int LanesOf(const llvm::Value* value) {
  const auto* vector = llvm::dyn_cast<llvm::FixedVectorType>(value->getType());
  return vector == nullptr ? 1 : static_cast<int>(vector->getNumElements());
}

llvm::Type* Arithmetic::RegisterType(DType dtype, int lanes) const {
  if (dtype == DType::kBool) return Widened(builder_.getInt1Ty(), lanes);
  return MemoryType(IsNarrowFloat(dtype) ? DType::kFloat32 : dtype, lanes);
}

llvm::Type* Arithmetic::MemoryType(DType dtype, int lanes) const {
  if (dtype == DType::kFloat32) return Widened(builder_.getFloatTy(), lanes);
  if (dtype == DType::kFloat64) return Widened(builder_.getDoubleTy(), lanes);
  return Widened(builder_.getIntNTy(8 * ByteSize(dtype)), lanes);
}

llvm::Value* Arithmetic::FromMemory(DType dtype, llvm::Value* stored) const {
  const int lanes = LanesOf(stored);
  llvm::Type* type = RegisterType(dtype, lanes);
  switch (dtype) {
    case DType::kBool:
      return builder_.CreateIsNotNull(stored);
    case DType::kFloat16:
      return builder_.CreateFPExt(
          builder_.CreateBitCast(stored, Widened(builder_.getHalfTy(), lanes)), type);
    case DType::kBFloat16:
      stored = builder_.CreateZExt(stored, MemoryType(DType::kUInt32, lanes));
      return builder_.CreateBitCast(builder_.CreateShl(stored, 16), type);
    default:
      return stored;
  }
}

llvm::Value* Arithmetic::ToMemory(DType dtype, llvm::Value* value) const {
  const int lanes = LanesOf(value);
  llvm::Type* type = MemoryType(dtype, lanes);
  switch (dtype) {
    case DType::kBool:
      return builder_.CreateZExt(value, type);
    case DType::kFloat16:
      return builder_.CreateBitCast(
          builder_.CreateFPTrunc(value, Widened(builder_.getHalfTy(), lanes)), type);
    case DType::kBFloat16: {
      // Rounds to even. A NaN is only made quiet, lest the carry turn it into something else.
      llvm::Value* bits = builder_.CreateBitCast(value, MemoryType(DType::kUInt32, lanes));
      llvm::Value* is_odd = builder_.CreateAnd(builder_.CreateLShr(bits, 16), 1);
      llvm::Value* bias = builder_.CreateAdd(is_odd, IntegerLike(bits, 0x7fff));
      bits =
          builder_.CreateSelect(builder_.CreateFCmpUNO(value, value),
                                builder_.CreateOr(bits, 0x400000), builder_.CreateAdd(bits, bias));
      return builder_.CreateTrunc(builder_.CreateLShr(bits, 16), type);
    }
    default:
      return value;
  }
}

llvm::Value* Arithmetic::RoundTo(DType dtype, llvm::Value* value) const {
  return IsNarrowFloat(dtype) ? FromMemory(dtype, ToMemory(dtype, value)) : value;
}

// A double as a float whose last bit records any inexactness, so that rounding it again gives
// what one rounding would.
llvm::Value* Arithmetic::NarrowToOdd(llvm::Value* wide) const {
  const int lanes = LanesOf(wide);
  llvm::Type* bits_type = MemoryType(DType::kUInt32, lanes);
  llvm::Value* narrow = builder_.CreateFPTrunc(wide, RegisterType(DType::kFloat32, lanes));
  llvm::Value* back = builder_.CreateFPExt(narrow, wide->getType());
  llvm::Value* grew =
      builder_.CreateFCmpOGT(OnReals(ExprKind::kAbs, {back}), OnReals(ExprKind::kAbs, {wide}));
  llvm::Value* bits = builder_.CreateSub(builder_.CreateBitCast(narrow, bits_type),
                                         builder_.CreateZExt(grew, bits_type));
  llvm::Value* is_inexact = builder_.CreateZExt(builder_.CreateFCmpONE(back, wide), bits_type);
  return builder_.CreateBitCast(builder_.CreateOr(bits, is_inexact), narrow->getType());
}

// LLVM's saturating conversion would take a vector apart, lane by lane.
llvm::Value* Arithmetic::ToShortInteger(DType to, llvm::Value* real) const {
  const int bits = 8 * ByteSize(to);
  const double lowest = IsSigned(to) ? -(1 << (bits - 1)) : 0;
  const auto number = [&](double value) { return llvm::ConstantFP::get(real->getType(), value); };
  // A NaN fails the next comparison, so where the lowest value is 0 it needs no step of its own.
  if (IsSigned(to))
    real = builder_.CreateSelect(builder_.CreateFCmpORD(real, real), real, number(0));
  real = builder_.CreateSelect(builder_.CreateFCmpOGT(real, number(lowest)), real, number(lowest));
  llvm::Value* highest = number(lowest + (1 << bits) - 1);
  real = builder_.CreateSelect(builder_.CreateFCmpOLT(real, highest), real, highest);
  const int lanes = LanesOf(real);
  return builder_.CreateTrunc(builder_.CreateFPToSI(real, MemoryType(DType::kInt32, lanes)),
                              MemoryType(to, lanes));
}

llvm::Value* Arithmetic::Convert(DType from, DType to, llvm::Value* value) const {
  if (from == to) return value;
  llvm::Type* type = RegisterType(to, LanesOf(value));
  llvm::Value* zero = llvm::Constant::getNullValue(value->getType());
  if (to == DType::kBool) return Compute(ExprKind::kNotEqual, from, {value, zero});
  if (!IsFloat(to)) {
    if (!IsFloat(from)) return builder_.CreateIntCast(value, type, IsSigned(from));
    if (ByteSize(to) <= 2) return ToShortInteger(to, value);
    const ID saturate = IsSigned(to) ? llvm::Intrinsic::fptosi_sat : llvm::Intrinsic::fptoui_sat;
    return builder_.CreateIntrinsic(saturate, {type, value->getType()}, {value});
  }
  if (IsNarrowFloat(to) && !IsNarrowFloat(from) && ByteSize(from) > 2 && from != DType::kFloat32) {
    return RoundTo(to, NarrowToOdd(Convert(from, DType::kFloat64, value)));
  }
  if (IsFloat(from)) return RoundTo(to, builder_.CreateFPCast(value, type));
  return RoundTo(
      to, IsSigned(from) ? builder_.CreateSIToFP(value, type) : builder_.CreateUIToFP(value, type));
}

llvm::Value* Arithmetic::Compute(ExprKind kind, DType dtype,
                                 const std::vector<llvm::Value*>& operands) const {
  if (!IsFloat(dtype)) return OnIntegers(kind, IsSigned(dtype), operands.front(), operands.back());
  llvm::Value* result = OnReals(kind, operands);
  return Describe(kind).domain == Domain::kCompared ? result : RoundTo(dtype, result);
}

llvm::Value* Arithmetic::ReduceLanes(ExprKind combiner, DType dtype, llvm::Value* vector) const {
  if (dtype == DType::kBool && combiner == ExprKind::kMax) return builder_.CreateOrReduce(vector);
  for (int half = LanesOf(vector) / 2; half > 1; half /= 2) {
    std::vector<int> low(half);
    std::vector<int> high(half);
    std::iota(low.begin(), low.end(), 0);
    std::iota(high.begin(), high.end(), half);
    vector = Compute(
        combiner, dtype,
        {builder_.CreateShuffleVector(vector, low), builder_.CreateShuffleVector(vector, high)});
  }
  return Compute(combiner, dtype,
                 {builder_.CreateExtractElement(vector, uint64_t{0}),
                  builder_.CreateExtractElement(vector, uint64_t{1})});
}

llvm::Value* Arithmetic::OnIntegers(ExprKind kind, bool is_signed, llvm::Value* a,
                                    llvm::Value* b) const {
  const auto less = [&](llvm::Value* x, llvm::Value* y) {
    return is_signed ? builder_.CreateICmpSLT(x, y) : builder_.CreateICmpULT(x, y);
  };
  switch (kind) {
    case ExprKind::kAdd:
      return builder_.CreateAdd(a, b);
    case ExprKind::kSubtract:
      return builder_.CreateSub(a, b);
    case ExprKind::kMultiply:
      return builder_.CreateMul(a, b);
    case ExprKind::kPower:
      return IntegerPower(is_signed, a, b);
    case ExprKind::kMin:
      return builder_.CreateSelect(less(a, b), a, b);
    case ExprKind::kMax:
      return builder_.CreateSelect(less(a, b), b, a);
    case ExprKind::kNegate:
      return builder_.CreateNeg(a);
    case ExprKind::kAbs:
      return builder_.CreateSelect(less(a, IntegerLike(a, 0)), builder_.CreateNeg(a), a);
    case ExprKind::kEqual:
      return builder_.CreateICmpEQ(a, b);
    case ExprKind::kNotEqual:
      return builder_.CreateICmpNE(a, b);
    case ExprKind::kLess:
      return less(a, b);
    case ExprKind::kLessEqual:
      return builder_.CreateNot(less(b, a));
    case ExprKind::kAnd:
      return builder_.CreateAnd(a, b);
    case ExprKind::kOr:
      return builder_.CreateOr(a, b);
    case ExprKind::kXor:
      return builder_.CreateXor(a, b);
    case ExprKind::kNot:
      return builder_.CreateNot(a);
    case ExprKind::kShiftLeft:
    case ExprKind::kShiftRight:
      return Shift(kind, is_signed, a, b);
    default:
      return Divide(kind, is_signed, a, b);
  }
}

llvm::Value* Arithmetic::Divide(ExprKind kind, bool is_signed, llvm::Value* a,
                                llvm::Value* b) const {
  const bool wants_quotient = kind == ExprKind::kDivide || kind == ExprKind::kFloorDivide;
  // Loop counts are the common case, and LLVM doesn't find the shift in the general form.
  const auto* literal = llvm::dyn_cast<llvm::ConstantInt>(b);
  if (literal != nullptr && is_signed && literal->getValue().isPowerOf2() &&
      !literal->isNegative()) {
    const llvm::APInt& power = literal->getValue();
    if (kind == ExprKind::kFloorDivide) return builder_.CreateAShr(a, power.logBase2());
    if (kind == ExprKind::kFloorModulo) return builder_.CreateAnd(a, power - 1);
  }
  // The hardware traps on 0, which a masked lane may hold, and on the lowest integer over -1.
  llvm::Value* one = IntegerLike(b, 1);
  llvm::Value* divisor = builder_.CreateSelect(builder_.CreateIsNull(b), one, b);
  if (!is_signed) {
    return wants_quotient ? builder_.CreateUDiv(a, divisor) : builder_.CreateURem(a, divisor);
  }
  llvm::Value* negates = builder_.CreateICmpEQ(b, IntegerLike(b, -1));
  divisor = builder_.CreateSelect(negates, one, divisor);
  llvm::Value* quotient =
      builder_.CreateSelect(negates, builder_.CreateNeg(a), builder_.CreateSDiv(a, divisor));
  llvm::Value* remainder = builder_.CreateSRem(a, divisor);
  if (kind == ExprKind::kDivide) return quotient;
  if (kind == ExprKind::kRemainder) return remainder;
  llvm::Value* rounded_up = builder_.CreateAnd(
      builder_.CreateIsNotNull(remainder), builder_.CreateIsNeg(builder_.CreateXor(remainder, b)));
  if (wants_quotient) {
    return builder_.CreateSub(quotient, builder_.CreateZExt(rounded_up, a->getType()));
  }
  return builder_.CreateSelect(rounded_up, builder_.CreateAdd(remainder, b), remainder);
}

llvm::Value* Arithmetic::Shift(ExprKind kind, bool is_signed, llvm::Value* a,
                               llvm::Value* count) const {
  llvm::Value* last_bit = IntegerLike(a, a->getType()->getScalarSizeInBits() - 1);
  llvm::Value* fits = builder_.CreateICmpULE(count, last_bit);
  count = builder_.CreateSelect(fits, count, last_bit);
  if (kind == ExprKind::kShiftRight && is_signed) return builder_.CreateAShr(a, count);
  llvm::Value* shifted =
      kind == ExprKind::kShiftLeft ? builder_.CreateShl(a, count) : builder_.CreateLShr(a, count);
  return builder_.CreateSelect(fits, shifted, IntegerLike(a, 0));
}

// By squaring. Read as unsigned, a negative exponent keeps its parity, which is all that the powers
// of 1 and -1 depend on.
llvm::Value* Arithmetic::IntegerPower(bool is_signed, llvm::Value* base,
                                      llvm::Value* exponent) const {
  llvm::BasicBlock* before = builder_.GetInsertBlock();
  auto* loop = llvm::BasicBlock::Create(builder_.getContext(), "power", before->getParent());
  auto* after = llvm::BasicBlock::Create(builder_.getContext(), "", before->getParent());
  builder_.CreateBr(loop);
  builder_.SetInsertPoint(loop);
  const auto carried = [&](llvm::Value* first) {
    llvm::PHINode* node = builder_.CreatePHI(first->getType(), 2);
    node->addIncoming(first, before);
    return node;
  };
  llvm::PHINode* product = carried(IntegerLike(base, 1));
  llvm::PHINode* square = carried(base);
  llvm::PHINode* bits = carried(exponent);
  llvm::Value* result = builder_.CreateSelect(builder_.CreateIsNull(builder_.CreateAnd(bits, 1)),
                                              product, builder_.CreateMul(product, square));
  llvm::Value* bits_left = builder_.CreateLShr(bits, 1);
  product->addIncoming(result, loop);
  square->addIncoming(builder_.CreateMul(square, square), loop);
  bits->addIncoming(bits_left, loop);
  llvm::Value* goes_on = builder_.CreateIsNotNull(bits_left);
  builder_.CreateCondBr(LanesOf(bits) == 1 ? goes_on : builder_.CreateOrReduce(goes_on), loop,
                        after);
  builder_.SetInsertPoint(after);
  if (!is_signed) return result;
  llvm::Value* size = OnIntegers(ExprKind::kAbs, true, base, base);
  llvm::Value* vanishes = builder_.CreateAnd(builder_.CreateIsNeg(exponent),
                                             builder_.CreateICmpNE(size, IntegerLike(base, 1)));
  return builder_.CreateSelect(vanishes, IntegerLike(base, 0), result);
}

llvm::Value* Arithmetic::OnReals(ExprKind kind, const std::vector<llvm::Value*>& operands) const {
  llvm::Value* a = operands.front();
  llvm::Value* b = operands.back();
  if (const std::optional<ID> intrinsic = IntrinsicFor(kind)) {
    return builder_.CreateIntrinsic(*intrinsic, {a->getType()}, operands);
  }
  switch (kind) {
    case ExprKind::kAdd:
      return builder_.CreateFAdd(a, b);
    case ExprKind::kSubtract:
      return builder_.CreateFSub(a, b);
    case ExprKind::kMultiply:
      return builder_.CreateFMul(a, b);
    case ExprKind::kDivide:
      return builder_.CreateFDiv(a, b);
    case ExprKind::kRemainder:
      return CallLibm("fmod", operands);
    case ExprKind::kFloorDivide:
      return OnReals(ExprKind::kFloor, {builder_.CreateFDiv(a, b)});
    case ExprKind::kFloorModulo:
      return RealModulo(a, b);
    case ExprKind::kMin:
    case ExprKind::kMax: {
      // The inner choice is one instruction, and keeps a NaN in `a`.
      llvm::Value* takes_b =
          kind == ExprKind::kMin ? builder_.CreateFCmpOLT(b, a) : builder_.CreateFCmpOGT(b, a);
      return builder_.CreateSelect(builder_.CreateFCmpUNO(b, b), b,
                                   builder_.CreateSelect(takes_b, b, a));
    }
    case ExprKind::kNegate:
      return builder_.CreateFNeg(a);
    case ExprKind::kEqual:
      return builder_.CreateFCmpOEQ(a, b);
    case ExprKind::kNotEqual:
      return builder_.CreateFCmpUNE(a, b);
    case ExprKind::kLess:
      return builder_.CreateFCmpOLT(a, b);
    case ExprKind::kLessEqual:
      return builder_.CreateFCmpOLE(a, b);
    default:
      return CallLibm(Describe(kind).spelling, operands);
  }
}

llvm::Value* Arithmetic::RealModulo(llvm::Value* a, llvm::Value* b) const {
  llvm::Value* zero = llvm::Constant::getNullValue(a->getType());
  llvm::Value* remainder = CallLibm("fmod", {a, b});
  llvm::Value* signs_differ =
      builder_.CreateXor(builder_.CreateFCmpOLT(remainder, zero), builder_.CreateFCmpOLT(b, zero));
  return builder_.CreateSelect(
      builder_.CreateAnd(builder_.CreateFCmpONE(remainder, zero), signs_differ),
      builder_.CreateFAdd(remainder, b), remainder);
}

llvm::Value* Arithmetic::CallLibm(std::string_view name,
                                  const std::vector<llvm::Value*>& operands) const {
  llvm::Type* element = operands[0]->getType()->getScalarType();
  const std::vector<llvm::Type*> parameters(operands.size(), element);
  const llvm::FunctionCallee function = builder_.GetInsertBlock()->getModule()->getOrInsertFunction(
      std::string(name) + (element->isFloatTy() ? "f" : ""),
      llvm::FunctionType::get(element, parameters, false));
  const auto call = [&](const std::vector<llvm::Value*>& arguments) {
    llvm::CallInst* result = builder_.CreateCall(function, arguments);
    // Or else LLVM may rewrite it into a function that the loader doesn't define.
    result->addFnAttr(llvm::Attribute::NoBuiltin);
    return result;
  };
  const int lanes = LanesOf(operands[0]);
  if (lanes == 1) return call(operands);
  llvm::Value* results = llvm::PoisonValue::get(operands[0]->getType());
  for (int lane = 0; lane < lanes; ++lane) {
    std::vector<llvm::Value*> arguments;
    for (llvm::Value* operand : operands) {
      arguments.push_back(builder_.CreateExtractElement(operand, lane));
    }
    results = builder_.CreateInsertElement(results, call(arguments), lane);
  }
  return results;
}

}  // namespace limber::compiler
