// Expressions in LLVM IR: the ones that read memory, branch or can fail.

#include <algorithm>

#include "compiler/codegen/llvm/emitter.h"
#include "compiler/ir/arith/analyzer.h"
#include "compiler/ir/arith/vector_math.h"
#include "llvm/IR/Module.h"
#include "vm/format/dot_products.h"

namespace limber::compiler {

llvm::Value* Emitter::Find(const KernelParameter& name) const {
  const auto found = std::find_if(bindings_.rbegin(), bindings_.rend(),
                                  [&](const auto& binding) { return binding.first == name; });
  if (found != bindings_.rend()) return found->second;
  const Expr* variable = std::get_if<Expr>(&name);
  Fail("a kernel uses ", variable != nullptr ? (*variable)->text : std::get<Buffer>(name)->name,
       ", which it does not define");
}

llvm::Value* Emitter::Emit(const Expr& expr) {
  if (const auto found = computed_.find(expr); found != computed_.end()) return found->second;
  Value* value = Compute(expr);
  computed_.emplace(expr, value);
  computed_order_.push_back(expr);
  return value;
}

llvm::Value* Emitter::Compute(const Expr& expr) {
  llvm::Type* type = arithmetic_.RegisterType(expr->dtype, expr->lanes);
  switch (expr->kind) {
    case ExprKind::kInteger:
      return llvm::ConstantInt::get(type, expr->integer, IsSigned(expr->dtype));
    case ExprKind::kReal:
      return llvm::ConstantFP::get(type, expr->real);
    case ExprKind::kVariable:
      return Find(expr);
    case ExprKind::kLoad:
    case ExprKind::kRepeat:
    case ExprKind::kJoin:
      return arithmetic_.FromMemory(expr->dtype, EmitStored(expr));
    case ExprKind::kCast:
      return arithmetic_.Convert(expr[0]->dtype, expr->dtype, Emit(expr[0]));
    case ExprKind::kReinterpret: {
      Value* bits = arithmetic_.ToMemory(expr[0]->dtype, Emit(expr[0]));
      return arithmetic_.FromMemory(
          expr->dtype,
          builder_.CreateBitCast(bits, arithmetic_.MemoryType(expr->dtype, expr->lanes)));
    }
    case ExprKind::kSelect: {
      const std::array operands = {Emit(expr[0]), Emit(expr[1]), Emit(expr[2])};
      return builder_.CreateSelect(operands[0], operands[1], operands[2]);
    }
    case ExprKind::kIfThenElse:
      return EmitIfThenElse(expr);
    case ExprKind::kSizeAdd:
    case ExprKind::kSizeSubtract:
    case ExprKind::kSizeMultiply:
      return EmitSizeOperation(expr);
    case ExprKind::kCheckedIndex:
      return EmitCheckedIndex(expr);
    case ExprKind::kReduce:
      return EmitReduce(expr);
    case ExprKind::kRamp: {
      Value* base = Emit(Broadcast(expr[0], expr->lanes));
      Value* stride = Emit(Broadcast(expr[1], expr->lanes));
      return builder_.CreateAdd(base, builder_.CreateMul(builder_.CreateStepVector(type), stride));
    }
    case ExprKind::kBroadcast:
      return builder_.CreateVectorSplat(expr->lanes, Emit(expr[0]));
    case ExprKind::kReduceLanes:
      return arithmetic_.ReduceLanes(expr->combiner, expr->dtype, Emit(expr[0]));
    case ExprKind::kDot:
    case ExprKind::kMatrixDot:
      return EmitDot(expr);
    default:
      return EmitOperation(expr);
  }
}

llvm::Value* Emitter::EmitOperation(const Expr& expr) {
  if (expr->lanes > 1) {
    if (const std::optional<Expr> expanded = ExpandMath(expr)) return Emit(*expanded);
  }
  const DType dtype = expr[0]->dtype;
  std::vector<Value*> operands;
  for (const Expr& operand : expr->operands) operands.push_back(Emit(operand));
  if (CanFail(expr)) {
    FailIf(builder_.CreateIsNull(operands[1]), checks_.Add(expr, location_),
           arithmetic_.Convert(dtype, DType::kInt64, operands[0]), builder_.getInt64(0));
  }
  return arithmetic_.Compute(expr->kind, dtype, operands);
}

llvm::Value* Emitter::EmitSizeOperation(const Expr& expr) {
  const bool is_signed = IsSigned(expr->dtype);
  auto intrinsic =
      is_signed ? llvm::Intrinsic::smul_with_overflow : llvm::Intrinsic::umul_with_overflow;
  if (expr.Is(ExprKind::kSizeAdd)) {
    intrinsic =
        is_signed ? llvm::Intrinsic::sadd_with_overflow : llvm::Intrinsic::uadd_with_overflow;
  } else if (expr.Is(ExprKind::kSizeSubtract)) {
    intrinsic =
        is_signed ? llvm::Intrinsic::ssub_with_overflow : llvm::Intrinsic::usub_with_overflow;
  }
  Value* a = Emit(expr[0]);
  Value* b = Emit(expr[1]);
  Value* result = builder_.CreateIntrinsic(intrinsic, {a->getType()}, {a, b});
  FailIf(builder_.CreateExtractValue(result, 1), checks_.Add(expr, location_),
         arithmetic_.Convert(expr->dtype, DType::kInt64, a),
         arithmetic_.Convert(expr->dtype, DType::kInt64, b));
  return builder_.CreateExtractValue(result, 0);
}

llvm::Value* Emitter::EmitCheckedIndex(const Expr& expr) {
  Value* is_outside = Emit(Or(Less(expr[0], expr[1]), LessEqual(expr[2], expr[0])));
  FailIf(is_outside, checks_.Add(expr, location_), Emit(expr[0]), Emit(expr[2]));
  return Emit(expr[0]);
}

llvm::Value* Emitter::EmitIfThenElse(const Expr& expr) {
  Value* condition = Emit(expr[0]);
  const auto if_true = [&] { return Emit(expr[1]); };
  const auto if_false = [&] { return Emit(expr[2]); };
  if (LanesOf(condition) == 1) return Choose(condition, if_true, if_false);
  llvm::Type* type = arithmetic_.RegisterType(expr->dtype, expr->lanes);
  Value* true_value = Masked(condition, type, if_true);
  Value* false_value = Masked(builder_.CreateNot(condition), type, if_false);
  return builder_.CreateSelect(condition, true_value, false_value);
}

llvm::Value* Emitter::EmitDot(const Expr& expr) {
  const vm::DotProduct* product = vm::FindDotProduct(expr->dtype, expr[1]->dtype, expr[2]->dtype,
                                                     expr.Is(ExprKind::kMatrixDot));
  if (product == nullptr) Fail("internal error: no dot product has these dtypes");
  Value* sums = Emit(expr[0]);
  llvm::Type* type = sums->getType();
  Value* left = EmitStored(expr[1]);
  Value* right = EmitStored(expr[2]);
  if (product->left != expr[1]->dtype) std::swap(left, right);
  llvm::FunctionCallee callee = function_->getParent()->getOrInsertFunction(
      absl::StrCat(product->SymbolPrefix(), expr->lanes), type, type, type, type);
  llvm::CallInst* call = builder_.CreateCall(
      callee, {sums, builder_.CreateBitCast(left, type), builder_.CreateBitCast(right, type)});
  call->setDoesNotAccessMemory();
  call->addFnAttr(llvm::Attribute::WillReturn);
  return call;
}

llvm::Value* Emitter::EmitStored(const Expr& expr) {
  llvm::Type* type = arithmetic_.MemoryType(expr->dtype, expr->lanes);
  // As one integer, a short vector is loaded and put in its place by one instruction.
  const auto unit = [&](const Expr& part) {
    return builder_.CreateBitCast(EmitStored(part),
                                  builder_.getIntNTy(8 * ByteSize(part->dtype) * part->lanes));
  };
  if (expr.Is(ExprKind::kRepeat)) {
    return builder_.CreateBitCast(
        builder_.CreateVectorSplat(expr->lanes / expr[0]->lanes, unit(expr[0])), type);
  }
  if (expr.Is(ExprKind::kJoin)) {
    Value* lower = builder_.CreateVectorSplat(2, unit(expr[0]));
    return builder_.CreateBitCast(builder_.CreateInsertElement(lower, unit(expr[1]), 1), type);
  }
  if (!expr.Is(ExprKind::kLoad)) return arithmetic_.ToMemory(expr->dtype, Emit(expr));
  Value* address = AddressOf(expr);
  const llvm::Align alignment(ByteSize(expr->dtype));
  Value* zero = llvm::Constant::getNullValue(type);
  if (LanesOf(address) > 1)
    return builder_.CreateMaskedGather(type, address, alignment, mask_, zero);
  if (expr->lanes > 1 && mask_ != nullptr)
    return builder_.CreateMaskedLoad(type, address, alignment, mask_, zero);
  return builder_.CreateAlignedLoad(type, address, alignment);
}

llvm::Value* Emitter::AddressOf(const Expr& access) {
  const Buffer& buffer = access->buffer;
  const Expr index = FlattenIndex(access->operands, buffer->shape);
  const bool is_contiguous = index.Is(ExprKind::kRamp) && index[1].IsLiteral(1);
  return builder_.CreateGEP(arithmetic_.MemoryType(buffer->dtype), Find(buffer),
                            Emit(is_contiguous ? index[0] : index));
}

}  // namespace limber::compiler
