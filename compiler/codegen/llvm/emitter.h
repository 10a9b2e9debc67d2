// Emits loop IR into one LLVM function: its control flow, its memory accesses and its checks.
//
// Under a vector condition every lane runs, and a mask keeps the lanes that are off from loading,
// storing or failing. So the same code serves a loop's tail and a guarded read.

#ifndef LIMBER_COMPILER_CODEGEN_LLVM_EMITTER_H_
#define LIMBER_COMPILER_CODEGEN_LLVM_EMITTER_H_

#include <string>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "compiler/analysis/loop_lengths.h"
#include "compiler/codegen/device/device_source.h"
#include "compiler/codegen/llvm/arithmetic.h"
#include "compiler/ir/arith/traverse.h"
#include "compiler/ir/loop/checks.h"
#include "compiler/ir/loop/nodes.h"
#include "llvm/IR/IRBuilder.h"

namespace limber::compiler {

class Emitter {
 public:
  // Starts a function that returns a status. `context` is its KernelContext, or null in a helper.
  Emitter(llvm::Function* function, llvm::Value* context, const LoopLengths& lengths,
          CheckTable& checks, DeviceSource* device_source = nullptr);

  // Binds a parameter to an argument, or to the kernel ABI's slot at `slots[position]`.
  void Bind(const KernelParameter& parameter, llvm::Value* value);
  void BindSlot(const KernelParameter& parameter, llvm::Value* slots, size_t position);

  // Emits the whole body, and the return.
  void Finish(const Body& body);

 private:
  using Value = llvm::Value;
  using Produce = absl::FunctionRef<Value*()>;
  // Takes a loop's state, which may be null, and gives the next.
  using Step = absl::FunctionRef<Value*(Value*)>;

  // Statements, in statements.cc.
  void Emit(const Body& body);
  void Emit(const Store& store);
  void Emit(const Let& let);
  void Emit(const If& branch);
  void Emit(const Allocate& allocation);
  void Emit(const Assert& check);
  void Emit(const Invoke& call);
  void Emit(const Prefetch& prefetch);
  void Emit(const Launch& launch);
  void Emit(const Barrier& barrier);
  Value* OnStack(int64_t bytes, int alignment);
  llvm::AllocaInst* Local(llvm::Type* type);
  // Calls the context's function at `offset`, and gives its status.
  Value* CallRuntime(size_t offset, std::vector<Value*> arguments);

  // Loops, in loops.cc. Each passes `initial` through every `step`.
  void Emit(const For& loop);
  Value* EmitReduce(const Expr& expr);
  Value* Loop(const Expr& variable, Value* extent, const LoopLength& length, Value* initial,
              Step step);
  // At most `length` iterations at a time, of `each` steps.
  Value* InStretches(const Expr& variable, Value* extent, int64_t length, int64_t each,
                     Value* initial, Step step, Step between);
  void CountSteps(Value* steps);
  Value* Range(const Expr& variable, Value* begin, Value* end, Value* initial, Step step);
  // The same for a range that is not empty.
  Value* Repeat(const Expr& variable, Value* begin, Value* end, Value* initial, Step step);
  llvm::PHINode* Phi(Value* first, llvm::BasicBlock* from);
  void EmitParallel(const For& loop, Value* extent);
  llvm::Function* Outline(const For& loop);

  // Expressions, in expressions.cc.
  Value* Emit(const Expr& expr);
  Value* Find(const KernelParameter& name) const;
  Value* Compute(const Expr& expr);
  Value* EmitOperation(const Expr& expr);
  Value* EmitSizeOperation(const Expr& expr);
  Value* EmitCheckedIndex(const Expr& expr);
  Value* EmitIfThenElse(const Expr& expr);
  Value* EmitDot(const Expr& expr);
  // A value as memory holds it.
  Value* EmitStored(const Expr& expr);
  // One address if the access is scalar or contiguous, else a vector of them.
  Value* AddressOf(const Expr& access);

  // Control flow, in statements.cc. What `Produce` computes is forgotten afterwards.
  Value* Scoped(Produce produce);
  Value* Choose(Value* condition, Produce if_true, Produce if_false);
  Value* Masked(Value* condition, llvm::Type* type, Produce produce);
  void FailIf(Value* fails, int64_t check, Value* first, Value* second);
  void PassOnFailure(Value* status);
  void ReturnIf(Value* condition, Produce status);
  llvm::BasicBlock* NewBlock();

  llvm::Function* function_;
  Value* context_;
  const LoopLengths& lengths_;
  CheckTable& checks_;
  DeviceSource* device_source_;
  llvm::IRBuilder<> builder_;
  Arithmetic arithmetic_;
  Location location_;
  Value* mask_ = nullptr;
  llvm::AllocaInst* steps_left_ = nullptr;  // Until the next poll.
  int loop_depth_ = 0;
  std::vector<std::pair<KernelParameter, Value*>> bindings_;  // In scope, innermost last.
  // The nodes computed so far in this statement, in order, so that a scope can forget its own.
  ExprMap<Value*> computed_;
  Exprs computed_order_;
};

// A function with the attributes that all generated code has.
llvm::Function* NewFunction(llvm::Module& module, const std::string& name,
                            const std::vector<llvm::Type*>& parameters, bool is_exported);

}  // namespace limber::compiler

#endif  // LIMBER_COMPILER_CODEGEN_LLVM_EMITTER_H_
