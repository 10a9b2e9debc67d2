// Builds an LLVM module for each unit of kernels, and then compiles them all at once.

#include "compiler/codegen/llvm/generate.h"

#include <memory>
#include <string>
#include <utility>

#include "compiler/codegen/llvm/emitter.h"
#include "compiler/codegen/llvm/units.h"
#include "compiler/ir/interrupt.h"
#include "compiler/ir/parallel.h"
#include "llvm-c/Transforms/PassBuilder.h"
#include "llvm/Bitcode/BitcodeWriter.h"
#include "llvm/IR/Module.h"
#include "llvm/IR/Verifier.h"
#include "llvm/Support/Error.h"
#include "llvm/Support/raw_ostream.h"
#include "vm/format/executable.h"
#include "vm/load/llvm/interrupt_gate.h"
#include "vm/load/native_code.h"

namespace limber::compiler {
namespace {

// Schedules have already vectorised and unrolled, so LLVM has only to tidy up. Its own vectorisers
// and unroller would take most of the compile time, and would need to know the CPU.
constexpr const char* kPasses =
    "function(sroa,early-cse<memssa>,instcombine<no-verify-fixpoint>,simplifycfg,reassociate,"
    "loop-mssa(licm),early-cse<memssa>,instcombine<no-verify-fixpoint>,simplifycfg),globaldce";

void DeclareHelper(llvm::Module& module, const PrimFunc& helper) {
  llvm::IRBuilder<> builder(module.getContext());
  std::vector<llvm::Type*> types;
  for (const KernelParameter& parameter : helper.parameters) {
    const Expr* scalar = std::get_if<Expr>(&parameter);
    types.push_back(scalar == nullptr ? builder.getPtrTy()
                                      : Arithmetic(builder).RegisterType((*scalar)->dtype));
  }
  NewFunction(module, vm::SymbolOfKernel(helper.name), types, false);
}

void Define(llvm::Module& module, const PrimFunc& kernel, CheckTable& checks,
            DeviceSource* device_source) {
  llvm::Type* pointer = llvm::PointerType::getUnqual(module.getContext());
  const std::string symbol = vm::SymbolOfKernel(kernel.name);
  llvm::Function* function = kernel.is_helper
                                 ? module.getFunction(symbol)
                                 : NewFunction(module, symbol, {pointer, pointer}, true);
  const LoopLengths lengths(kernel.body);
  Emitter emitter(function, kernel.is_helper ? nullptr : function->getArg(1), lengths, checks,
                  device_source);
  for (size_t i = 0; i < kernel.parameters.size(); ++i) {
    if (kernel.is_helper) {
      emitter.Bind(kernel.parameters[i], function->getArg(i));
    } else {
      emitter.BindSlot(kernel.parameters[i], function->getArg(0), i);
    }
  }
  emitter.Finish(kernel.body);
}

void Optimize(llvm::Module& module) {
  std::string faults;
  llvm::raw_string_ostream stream(faults);
  if (llvm::verifyModule(module, &stream)) Fail("internal error: invalid LLVM IR: ", faults);
  LLVMPassBuilderOptionsRef options = LLVMCreatePassBuilderOptions();
  LLVMErrorRef error = LLVMRunPasses(llvm::wrap(&module), kPasses, nullptr, options);
  LLVMDisposePassBuilderOptions(options);
  if (error != nullptr) Fail("internal error: ", llvm::toString(llvm::unwrap(error)));
}

struct Draft {
  llvm::LLVMContext context;
  llvm::Module module{"kernels", context};
};

vm::CodeUnit Finish(std::unique_ptr<Draft> draft, const vm::Target& target) {
  std::string bitcode;
  {
    vm::InterruptGate gate(draft->module);
    Optimize(draft->module);
    StopIfInterrupted();
    llvm::raw_string_ostream stream(bitcode);
    llvm::WriteBitcodeToFile(draft->module, stream);
  }
  draft.reset();
  absl::StatusOr<std::string> object = vm::CompileBitcode(bitcode, target);
  if (!object.ok()) Fail(object.status().message());
  return {*std::move(object), std::move(bitcode)};
}

}  // namespace

std::vector<vm::CodeUnit> GenerateCode(const std::vector<PrimFunc>& kernels,
                                       const vm::Target& target, CheckTable& checks,
                                       DeviceSource* device_source) {
  std::vector<std::unique_ptr<Draft>> drafts;
  for (const KernelUnit& unit : DivideIntoUnits(kernels)) {
    llvm::Module& module = drafts.emplace_back(std::make_unique<Draft>())->module;
    for (const PrimFunc* kernel : unit) {
      if (kernel->is_helper) DeclareHelper(module, *kernel);
    }
    for (const PrimFunc* kernel : unit) {
      StopIfInterrupted();
      Locating(kernel->location, [&] { Define(module, *kernel, checks, device_source); });
    }
  }
  std::vector<vm::CodeUnit> code(drafts.size());
  InParallel(code.size(), [&](size_t i) { code[i] = Finish(std::move(drafts[i]), target); });
  return code;
}

}  // namespace limber::compiler
