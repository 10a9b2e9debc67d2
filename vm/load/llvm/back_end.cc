// From bitcode to an object file, with LLVM's back ends.
#include <mutex>
#include <utility>

#include "absl/strings/str_join.h"
#include "llvm/Bitcode/BitcodeReader.h"
#include "llvm/IR/LegacyPassManager.h"
#include "llvm/IR/Module.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Support/TargetSelect.h"
#include "llvm/Target/TargetMachine.h"
#include "llvm/TargetParser/Host.h"
#include "vm/base/architectures/architecture.h"
#include "vm/load/llvm/expand_dots.h"
#include "vm/load/llvm/failure.h"
#include "vm/load/llvm/interrupt_gate.h"
#include "vm/load/llvm/pinning.h"
#include "vm/load/native_code.h"

namespace limber::vm {
namespace {

absl::StatusOr<std::unique_ptr<llvm::TargetMachine>> MakeMachine(const Target& target) {
  static std::once_flag initialized;
  std::call_once(initialized, [] {
    for (const auto initialize :
         {LLVMInitializeX86TargetInfo, LLVMInitializeX86Target, LLVMInitializeX86TargetMC,
          LLVMInitializeX86AsmPrinter, LLVMInitializeAArch64TargetInfo, LLVMInitializeAArch64Target,
          LLVMInitializeAArch64TargetMC, LLVMInitializeAArch64AsmPrinter})
      initialize();
  });
  const char* triple = target.architecture().triple;
  std::string error;
  const llvm::Target* backend = llvm::TargetRegistry::lookupTarget(triple, error);
  if (backend == nullptr) return Invalid("LLVM has no back end for %s: %s", triple, error);
  return std::unique_ptr<llvm::TargetMachine>(backend->createTargetMachine(
      triple, target.level().llvm_cpu, "+" + absl::StrJoin(target.features, ",+"),
      llvm::TargetOptions(), llvm::Reloc::PIC_, llvm::CodeModel::Small));
}

void Retarget(llvm::Module& module, const llvm::TargetMachine& machine, const Target& target) {
  module.setTargetTriple(target.architecture().triple);
  module.setDataLayout(machine.createDataLayout());
  const std::string vector_bits = std::to_string(target.vector_bytes * 8);
  for (llvm::Function& function : module) {
    if (function.isDeclaration()) continue;
    function.addFnAttr("target-cpu", machine.getTargetCPU());
    function.addFnAttr("target-features", machine.getTargetFeatureString());
    function.addFnAttr("prefer-vector-width", vector_bits);
    // Tuning changes the order and choice of instructions, never the set that may be used.
    if (target.name == "native") function.addFnAttr("tune-cpu", llvm::sys::getHostCPUName());
  }
}

// Drops every function that `root` does not reach.
void KeepOnly(llvm::Module& module, const llvm::Function& root) {
  for (bool dropped = true; std::exchange(dropped, false);) {
    for (llvm::Function& function : llvm::make_early_inc_range(module)) {
      if (&function == &root || !function.use_empty()) continue;
      function.eraseFromParent();
      dropped = true;
    }
  }
}

// An object file, or if a symbol is given, its assembly.
absl::StatusOr<std::string> Emit(std::string_view bitcode, const Target& target,
                                 const std::string& symbol) {
  LIMBER_ASSIGN_OR_RETURN(const auto machine, MakeMachine(target));
  llvm::LLVMContext context;
  auto module = llvm::parseBitcodeFile(llvm::MemoryBufferRef(bitcode, "kernels"), context);
  if (!module) return Failure("read the kernels' bitcode", module.takeError());
  if (!symbol.empty()) {
    const llvm::Function* root = (*module)->getFunction(symbol);
    if (root == nullptr) return "";
    KeepOnly(**module, *root);
  }
  Retarget(**module, *machine, target);
  PinFactorsToLanes(**module, target);
  ExpandDotProducts(**module, target);

  InterruptGate gate(**module);
  llvm::SmallVector<char, 0> output;
  llvm::raw_svector_ostream stream(output);
  {
    llvm::legacy::PassManager passes;
    const auto type =
        symbol.empty() ? llvm::CodeGenFileType::ObjectFile : llvm::CodeGenFileType::AssemblyFile;
    if (machine->addPassesToEmitFile(passes, stream, nullptr, type)) {
      return Invalid("LLVM cannot write code for %s", target.cpu);
    }
    passes.run(**module);
  }
  LIMBER_RETURN_IF_ERROR(InterruptScope::Check());
  return std::string(output.begin(), output.end());
}

}  // namespace

absl::StatusOr<std::string> CompileBitcode(std::string_view bitcode, const Target& target) {
  return Emit(bitcode, target, "");
}

absl::StatusOr<std::string> AssemblyOf(std::string_view bitcode, const std::string& symbol,
                                       const Target& target) {
  return Emit(bitcode, target, symbol);
}

}  // namespace limber::vm
