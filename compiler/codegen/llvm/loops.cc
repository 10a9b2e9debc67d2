// Loops in LLVM IR: plain ones, reductions, and those that threads share.
//
// A loop that may be long runs in stretches. Between two stretches it counts its steps, polls if
// enough have passed, and carries its sum. So an innermost loop holds nothing but its own work.

#include <algorithm>
#include <cstddef>

#include "compiler/codegen/llvm/emitter.h"
#include "compiler/ir/loop/long_sum.h"
#include "llvm/IR/MDBuilder.h"
#include "llvm/IR/Module.h"
#include "vm/format/kernel_abi.h"

namespace limber::compiler {
namespace {

// A value that stays in memory while a kernel polls. The call loses every vector register, and if
// an accumulator lived across it, LLVM would spill that in the innermost loop too.
class Parked {
 public:
  Parked(llvm::IRBuilder<>& builder, llvm::AllocaInst* memory)
      : builder_(builder), memory_(memory) {
    memory->setAlignment(llvm::Align(16));  // More would cost the frame a register.
  }

  void Put(llvm::Value* value) const {
    builder_.CreateAlignedStore(value, memory_, memory_->getAlign(), /*isVolatile=*/true);
  }
  llvm::Value* Get() const {
    return builder_.CreateAlignedLoad(memory_->getAllocatedType(), memory_, memory_->getAlign(),
                                      /*isVolatile=*/true);
  }

 private:
  llvm::IRBuilder<>& builder_;
  llvm::AllocaInst* memory_;
};

}  // namespace

void Emitter::Emit(const For& loop) {
  Value* extent = Emit(loop.extent);
  if (loop.parallel_cost) return EmitParallel(loop, extent);
  const auto step = [&](Value*) -> Value* {
    Emit(loop.body);
    return nullptr;
  };
  Loop(loop.variable, extent, lengths_.Of(loop), nullptr, step);
}

llvm::Value* Emitter::EmitReduce(const Expr& expr) {
  const Expr& term = expr[2];
  const DType dtype = expr->dtype;
  const bool is_sum = IsFloatSum(expr->combiner, dtype);
  Value* extent = Emit(expr[1]);
  Value* identity = Emit(Broadcast(Identity(expr->combiner, dtype), expr->lanes));
  const auto step = [&](Value* total) {
    if (is_sum && term.Is(ExprKind::kMultiply)) {
      return arithmetic_.Compute(ExprKind::kFma, dtype, {Emit(term[0]), Emit(term[1]), total});
    }
    return arithmetic_.Compute(expr->combiner, dtype, {total, Emit(term)});
  };
  const LoopLength length = lengths_.Of(expr);
  if (!is_sum || length.iterations <= kTermsInBlock) {
    return Loop(expr[0], extent, length, identity, step);
  }

  const int64_t block = std::min(length.stretch(), kTermsInBlock);
  // A sum that turns out to be one block has no high part.
  Value* is_long = builder_.CreateICmpSGT(extent, builder_.getInt64(block));
  const Parked high(builder_, Local(identity->getType()));
  const auto start_high = [&] {
    high.Put(identity);
    return identity;
  };
  Choose(is_long, start_high, [&] { return identity; });
  const auto carry = [&](Value* low) {
    const LongSum before = {Variable("high", dtype, expr->lanes),
                            Variable("low", dtype, expr->lanes)};
    const LongSum after = Carried(before);
    Bind(before.high, high.Get());
    Bind(before.low, low);
    high.Put(Emit(after.high));
    Value* rest = Emit(after.low);
    bindings_.resize(bindings_.size() - 2);
    return rest;
  };
  Value* low = InStretches(expr[0], extent, block, length.steps, identity, step, carry);
  return Choose(is_long, [&] { return builder_.CreateFAdd(high.Get(), low); }, [&] { return low; });
}

llvm::Value* Emitter::Loop(const Expr& variable, Value* extent, const LoopLength& length,
                           Value* initial, Step step) {
  if (context_ == nullptr || !length.is_long()) {
    return Range(variable, builder_.getInt64(0), extent, initial, step);
  }
  return InStretches(variable, extent, length.stretch(), length.steps, initial, step,
                     [](Value* state) { return state; });
}

llvm::Value* Emitter::InStretches(const Expr& variable, Value* extent, int64_t length, int64_t each,
                                  Value* initial, Step step, Step between) {
  const auto count_from = [&](Value* begin) {
    return builder_.CreateBinaryIntrinsic(
        llvm::Intrinsic::smin, builder_.CreateNSWSub(extent, begin), builder_.getInt64(length));
  };
  const auto iterate = [&] {
    Value* zero = builder_.getInt64(0);
    Value* first_count = count_from(zero);
    // This stands for the last stretch, which matters only where a loop around this one repeats it.
    if (loop_depth_ > 0) CountSteps(builder_.CreateMul(first_count, builder_.getInt64(each)));
    llvm::BasicBlock* before = builder_.GetInsertBlock();
    llvm::BasicBlock* top = NewBlock();
    builder_.CreateBr(top);
    builder_.SetInsertPoint(top);
    llvm::PHINode* begin = Phi(zero, before);
    llvm::PHINode* count = Phi(first_count, before);
    llvm::PHINode* state = Phi(initial, before);
    Value* end = builder_.CreateNSWAdd(begin, count);
    Value* result = Repeat(variable, begin, end, state, step);

    llvm::BasicBlock* again = NewBlock();
    llvm::BasicBlock* after = NewBlock();
    builder_.CreateCondBr(builder_.CreateICmpNE(end, extent), again, after,
                          llvm::MDBuilder(builder_.getContext()).createUnlikelyBranchWeights());
    builder_.SetInsertPoint(again);
    Value* steps_done = builder_.getInt64(length * each);
    if (state == nullptr) {
      CountSteps(steps_done);
    } else {
      const Parked parked(builder_, Local(state->getType()));
      parked.Put(between(result));
      CountSteps(steps_done);
      state->addIncoming(parked.Get(), builder_.GetInsertBlock());
    }
    begin->addIncoming(end, builder_.GetInsertBlock());
    count->addIncoming(count_from(end), builder_.GetInsertBlock());
    builder_.CreateBr(top);

    builder_.SetInsertPoint(after);
    return result;
  };
  return Choose(builder_.CreateICmpSGT(extent, builder_.getInt64(0)), iterate,
                [&] { return initial; });
}

void Emitter::CountSteps(Value* steps) {
  if (context_ == nullptr) return;
  Value* full = builder_.getInt64(kStepsBetweenPolls);
  if (steps_left_ == nullptr) {
    steps_left_ = Local(full->getType());
    llvm::IRBuilder<>(steps_left_->getNextNode()).CreateStore(full, steps_left_);
  }
  Value* left = builder_.CreateNSWSub(builder_.CreateLoad(full->getType(), steps_left_), steps);
  builder_.CreateStore(left, steps_left_);
  llvm::BasicBlock* poll = NewBlock();
  llvm::BasicBlock* after = NewBlock();
  builder_.CreateCondBr(builder_.CreateIsNeg(left), poll, after,
                        llvm::MDBuilder(builder_.getContext()).createUnlikelyBranchWeights());
  builder_.SetInsertPoint(poll);
  builder_.CreateStore(full, steps_left_);
  PassOnFailure(CallRuntime(offsetof(vm::KernelContext, poll), {}));
  builder_.CreateBr(after);
  builder_.SetInsertPoint(after);
}

llvm::Value* Emitter::Range(const Expr& variable, Value* begin, Value* end, Value* initial,
                            Step step) {
  return Choose(
      builder_.CreateICmpSLT(begin, end),
      [&] { return Repeat(variable, begin, end, initial, step); }, [&] { return initial; });
}

llvm::Value* Emitter::Repeat(const Expr& variable, Value* begin, Value* end, Value* initial,
                             Step step) {
  llvm::BasicBlock* before = builder_.GetInsertBlock();
  llvm::BasicBlock* top = NewBlock();
  builder_.CreateBr(top);
  builder_.SetInsertPoint(top);
  llvm::PHINode* counter = Phi(begin, before);
  counter->setName(variable->text);
  llvm::PHINode* state = Phi(initial, before);
  Bind(variable, counter);
  ++loop_depth_;
  Value* next_state = step(state);
  --loop_depth_;
  bindings_.pop_back();
  Value* next = builder_.CreateNSWAdd(counter, builder_.getInt64(1));
  counter->addIncoming(next, builder_.GetInsertBlock());
  if (state != nullptr) state->addIncoming(next_state, builder_.GetInsertBlock());
  llvm::BasicBlock* after = NewBlock();
  builder_.CreateCondBr(builder_.CreateICmpNE(next, end), top, after);
  builder_.SetInsertPoint(after);
  return next_state;
}

llvm::PHINode* Emitter::Phi(Value* first, llvm::BasicBlock* from) {
  if (first == nullptr) return nullptr;
  llvm::PHINode* phi = builder_.CreatePHI(first->getType(), 2);
  phi->addIncoming(first, from);
  return phi;
}

// The task's closure holds everything in scope, one value to a slot. Its own loop does not count,
// as `parallel_for` cuts that into short pieces.
llvm::Function* Emitter::Outline(const For& loop) {
  llvm::Type* pointer = builder_.getPtrTy();
  llvm::Type* index = builder_.getInt64Ty();
  llvm::Function* task = NewFunction(*function_->getParent(), function_->getName().str() + ".task",
                                     {pointer, pointer, index, index}, false);
  Emitter inner(task, task->getArg(1), lengths_, checks_);
  for (size_t i = 0; i < bindings_.size(); ++i) {
    const auto& [name, value] = bindings_[i];
    Value* slot = inner.builder_.CreateConstGEP1_64(index, task->getArg(0), i);
    inner.Bind(name, inner.builder_.CreateLoad(value->getType(), slot));
  }
  inner.loop_depth_ = -1;
  inner.Range(loop.variable, task->getArg(2), task->getArg(3), nullptr, [&](Value*) -> Value* {
    inner.Emit(loop.body);
    return nullptr;
  });
  inner.Finish({});
  return task;
}

void Emitter::EmitParallel(const For& loop, Value* extent) {
  llvm::Function* task = Outline(loop);
  Value* closure = OnStack(std::ssize(bindings_) * int64_t{sizeof(vm::Slot)}, sizeof(vm::Slot));
  for (size_t i = 0; i < bindings_.size(); ++i) {
    builder_.CreateStore(bindings_[i].second,
                         builder_.CreateConstGEP1_64(builder_.getInt64Ty(), closure, i));
  }
  // Clamping both factors keeps the product from overflowing, and the comparison the same.
  const Expr cost = loop.parallel_cost.value_or(0);
  const Expr total = Min(loop.extent, vm::kSerialCost) * Min(cost, vm::kSerialCost);
  const auto directly = [&]() -> Value* {
    return builder_.CreateCall(task, {closure, context_, builder_.getInt64(0), extent});
  };
  const auto on_threads = [&] {
    return CallRuntime(offsetof(vm::KernelContext, parallel_for),
                       {task, closure, extent, Emit(cost)});
  };
  PassOnFailure(Choose(Emit(Less(total, vm::kSerialCost)), directly, on_threads));
}

}  // namespace limber::compiler
