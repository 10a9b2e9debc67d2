// Statements and control flow in LLVM IR.

#include <algorithm>
#include <cstddef>

#include "compiler/codegen/llvm/emitter.h"
#include "compiler/codegen/llvm/generate.h"
#include "compiler/ir/arith/analyzer.h"
#include "llvm/IR/MDBuilder.h"
#include "llvm/IR/Module.h"
#include "vm/format/executable.h"
#include "vm/format/kernel_abi.h"

namespace limber::compiler {

llvm::Function* NewFunction(llvm::Module& module, const std::string& name,
                            const std::vector<llvm::Type*>& parameters, bool is_exported) {
  auto* type =
      llvm::FunctionType::get(llvm::Type::getInt32Ty(module.getContext()), parameters, false);
  auto* function = llvm::Function::Create(
      type, is_exported ? llvm::Function::ExternalLinkage : llvm::Function::InternalLinkage, name,
      module);
  function->addFnAttr(llvm::Attribute::NoUnwind);
  // A frame that is too large for its thread then hits the guard page, not what lies beyond.
  function->addFnAttr("probe-stack", "inline-asm");
  return function;
}

Emitter::Emitter(llvm::Function* function, llvm::Value* context, const LoopLengths& lengths,
                 CheckTable& checks, DeviceSource* device_source)
    : function_(function),
      context_(context),
      lengths_(lengths),
      checks_(checks),
      device_source_(device_source),
      builder_(function->getContext()),
      arithmetic_(builder_) {
  builder_.SetInsertPoint(NewBlock());
}

void Emitter::Bind(const KernelParameter& parameter, llvm::Value* value) {
  bindings_.emplace_back(parameter, value);
}

void Emitter::BindSlot(const KernelParameter& parameter, llvm::Value* slots, size_t position) {
  Value* slot = builder_.CreateConstGEP1_64(builder_.getInt64Ty(), slots, position);
  const auto load = [&](llvm::Type* type) {
    return builder_.CreateAlignedLoad(type, slot, llvm::Align(sizeof(vm::Slot)));
  };
  const Expr* scalar = std::get_if<Expr>(&parameter);
  if (scalar == nullptr) return Bind(parameter, load(builder_.getPtrTy()));
  const DType dtype = (*scalar)->dtype;
  const DType wide = IsFloat(dtype) ? DType::kFloat64 : DType::kInt64;
  Bind(parameter, arithmetic_.Convert(wide, dtype, load(arithmetic_.RegisterType(wide))));
}

void Emitter::Finish(const Body& body) {
  Emit(body);
  builder_.CreateRet(builder_.getInt32(vm::kKernelOk));
}

void Emitter::Emit(const Body& body) {
  const size_t outer_bindings = bindings_.size();
  for (const Stmt& stmt : body) {
    // A store may change what a load gives, so no value is kept from one statement to the next.
    computed_.clear();
    computed_order_.clear();
    location_ = stmt.location;
    std::visit([this](const auto& node) { Emit(node); }, stmt.node);
  }
  bindings_.resize(outer_bindings);
}

void Emitter::Emit(const Store& store) {
  const DType dtype = store.target->dtype;
  Value* value = arithmetic_.ToMemory(dtype, Emit(Broadcast(store.value, store.target->lanes)));
  Value* address = AddressOf(store.target);
  const llvm::Align alignment(ByteSize(dtype));
  if (LanesOf(address) > 1) {
    builder_.CreateMaskedScatter(value, address, alignment, mask_);
  } else if (LanesOf(value) > 1 && mask_ != nullptr) {
    builder_.CreateMaskedStore(value, address, alignment, mask_);
  } else {
    builder_.CreateAlignedStore(value, address, alignment);
  }
}

void Emitter::Emit(const Let& let) { Bind(let.variable, Emit(let.value)); }

void Emitter::Emit(const If& branch) {
  Value* condition = Emit(branch.condition);
  const auto run = [this](const Body& body) {
    return [this, &body]() -> Value* {
      Emit(body);
      return nullptr;
    };
  };
  if (LanesOf(condition) == 1) {
    Choose(condition, run(branch.then_body), run(branch.else_body));
    return;
  }
  Masked(condition, nullptr, run(branch.then_body));
  Masked(builder_.CreateNot(condition), nullptr, run(branch.else_body));
}

void Emitter::Emit(const Allocate& allocation) {
  constexpr int kCacheLine = 64;
  const Buffer& buffer = allocation.buffer;
  const Expr size = Simplify(Product(buffer->shape) * ByteSize(buffer->dtype));
  const int64_t bytes = size.AsInteger().value_or(-1);
  if (bytes < 0 || bytes > vm::kTaskStackBytes) {
    FailAt(location_, "the temporary ", buffer->name, " does not fit on the stack");
  }
  Bind(buffer, OnStack(bytes, kCacheLine));
}

void Emitter::Emit(const Assert& check) {
  FailIf(builder_.CreateNot(Emit(check.condition)), checks_.Add(check.message, location_),
         Emit(check.first), Emit(check.second));
}

void Emitter::Emit(const Invoke& call) {
  llvm::Function* helper = function_->getParent()->getFunction(vm::SymbolOfKernel(call.helper));
  std::vector<Value*> arguments;
  for (const Expr& argument : call.arguments) {
    const bool is_address = helper->getArg(arguments.size())->getType()->isPointerTy();
    arguments.push_back(is_address ? AddressOf(argument) : Emit(argument));
  }
  builder_.CreateCall(helper, arguments);
}

void Emitter::Emit(const Prefetch& prefetch) {
  Value* for_reading = builder_.getInt32(0);
  Value* into_second_level = builder_.getInt32(2);
  Value* of_data = builder_.getInt32(1);
  builder_.CreateIntrinsic(llvm::Intrinsic::prefetch, {builder_.getPtrTy()},
                           {AddressOf(prefetch.element), for_reading, into_second_level, of_data});
}

void Emitter::Emit(const Launch& launch) {
  const std::string kernel = function_->getName().substr(vm::kKernelPrefix.size()).str();
  const auto [entry, captured] = device_source_->Add(kernel, launch);
  llvm::Type* word = builder_.getInt64Ty();
  Value* slots = OnStack(std::ssize(captured) * int64_t{sizeof(vm::Slot)}, sizeof(vm::Slot));
  for (size_t i = 0; i < captured.size(); ++i) {
    Value* value = Find(captured[i]);
    if (const Expr* scalar = std::get_if<Expr>(&captured[i])) {
      const DType dtype = (*scalar)->dtype;
      llvm::Type* bits = builder_.getIntNTy(8 * ByteSize(dtype));
      value = builder_.CreateZExt(builder_.CreateBitCast(arithmetic_.ToMemory(dtype, value), bits),
                                  word);
    }
    builder_.CreateStore(value, builder_.CreateConstGEP1_64(word, slots, i));
  }
  PassOnFailure(CallRuntime(offsetof(vm::KernelContext, launch),
                            {builder_.getInt64(entry), Emit(launch.groups), slots}));
}

void Emitter::Emit(const Barrier&) { FailAt(location_, "a barrier stands outside a launch"); }

llvm::Value* Emitter::OnStack(int64_t bytes, int alignment) {
  llvm::AllocaInst* memory = Local(llvm::ArrayType::get(builder_.getInt8Ty(), bytes));
  memory->setAlignment(llvm::Align(alignment));
  return memory;
}

llvm::AllocaInst* Emitter::Local(llvm::Type* type) {
  llvm::BasicBlock& entry = function_->getEntryBlock();
  return llvm::IRBuilder<>(&entry, entry.begin()).CreateAlloca(type);
}

llvm::Value* Emitter::CallRuntime(size_t offset, std::vector<Value*> arguments) {
  arguments.insert(arguments.begin(), context_);
  std::vector<llvm::Type*> types;
  for (const Value* argument : arguments) types.push_back(argument->getType());
  Value* field = builder_.CreateConstGEP1_64(builder_.getInt8Ty(), context_, offset);
  return builder_.CreateCall(llvm::FunctionType::get(builder_.getInt32Ty(), types, false),
                             builder_.CreateLoad(builder_.getPtrTy(), field), arguments);
}

llvm::Value* Emitter::Scoped(Produce produce) {
  const size_t outer = computed_order_.size();
  Value* result = produce();
  for (; computed_order_.size() > outer; computed_order_.pop_back()) {
    computed_.erase(computed_order_.back());
  }
  // Statements inside have cleared the table, so what is in it now is theirs.
  if (result == nullptr) {
    computed_.clear();
    computed_order_.clear();
  }
  return result;
}

llvm::Value* Emitter::Choose(Value* condition, Produce if_true, Produce if_false) {
  llvm::BasicBlock* true_block = NewBlock();
  llvm::BasicBlock* false_block = NewBlock();
  llvm::BasicBlock* merge = NewBlock();
  builder_.CreateCondBr(condition, true_block, false_block);
  const auto side = [&](llvm::BasicBlock* block, Produce produce) {
    builder_.SetInsertPoint(block);
    Value* value = Scoped(produce);
    builder_.CreateBr(merge);
    return std::pair(value, builder_.GetInsertBlock());
  };
  const auto [true_value, true_end] = side(true_block, if_true);
  const auto [false_value, false_end] = side(false_block, if_false);
  builder_.SetInsertPoint(merge);
  if (true_value == nullptr) return nullptr;
  llvm::PHINode* result = builder_.CreatePHI(true_value->getType(), 2);
  result->addIncoming(true_value, true_end);
  result->addIncoming(false_value, false_end);
  return result;
}

// Skipped when no lane is on, so that work which all lanes share needs no mask.
llvm::Value* Emitter::Masked(Value* condition, llvm::Type* type, Produce produce) {
  Value* outer = mask_;
  mask_ = outer == nullptr ? condition : builder_.CreateAnd(outer, condition);
  Value* result = Choose(builder_.CreateOrReduce(mask_), produce, [&]() -> Value* {
    return type == nullptr ? nullptr : llvm::Constant::getNullValue(type);
  });
  mask_ = outer;
  return result;
}

void Emitter::FailIf(Value* fails, int64_t check, Value* first, Value* second) {
  if (context_ == nullptr) return;  // A helper is trusted, and has nowhere to report.
  const int lanes = LanesOf(fails);
  if (lanes > 1 && mask_ != nullptr) fails = builder_.CreateAnd(fails, mask_);
  Value* bits = builder_.CreateBitCast(fails, builder_.getIntNTy(lanes));
  ReturnIf(builder_.CreateIsNotNull(bits), [&] {
    const auto report = [&](size_t offset, Value* value) {
      if (LanesOf(value) > 1) {
        value = builder_.CreateExtractElement(
            value, builder_.CreateBinaryIntrinsic(llvm::Intrinsic::cttz, bits, builder_.getTrue()));
      }
      builder_.CreateStore(value,
                           builder_.CreateConstGEP1_64(builder_.getInt8Ty(), context_, offset));
    };
    report(offsetof(vm::KernelContext, failed_check), builder_.getInt64(check));
    report(offsetof(vm::KernelContext, failed_values), first);
    report(offsetof(vm::KernelContext, failed_values) + sizeof(int64_t), second);
    return builder_.getInt32(vm::kCheckFailed);
  });
}

void Emitter::PassOnFailure(Value* status) {
  ReturnIf(builder_.CreateIsNotNull(status), [&] { return status; });
}

void Emitter::ReturnIf(Value* condition, Produce status) {
  llvm::BasicBlock* leave = NewBlock();
  llvm::BasicBlock* stay = NewBlock();
  builder_.CreateCondBr(condition, leave, stay,
                        llvm::MDBuilder(builder_.getContext()).createUnlikelyBranchWeights());
  builder_.SetInsertPoint(leave);
  builder_.CreateRet(status());
  builder_.SetInsertPoint(stay);
}

llvm::BasicBlock* Emitter::NewBlock() {
  return llvm::BasicBlock::Create(builder_.getContext(), "", function_);
}

}  // namespace limber::compiler
