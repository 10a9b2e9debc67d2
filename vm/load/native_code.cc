// The runtime's one use of LLVM: its back end, and ORC's linker.
#include "vm/load/native_code.h"

#include <mutex>
#include <utility>

#include "absl/strings/str_join.h"
#include "llvm/Bitcode/BitcodeReader.h"
#include "llvm/ExecutionEngine/Orc/Core.h"
#include "llvm/ExecutionEngine/Orc/ExecutorProcessControl.h"
#include "llvm/ExecutionEngine/Orc/ObjectFileInterface.h"
#include "llvm/ExecutionEngine/Orc/ObjectLinkingLayer.h"
#include "llvm/IR/LegacyPassManager.h"
#include "llvm/IR/Module.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Support/TargetSelect.h"
#include "llvm/Target/TargetMachine.h"
#include "llvm/TargetParser/Host.h"
#include "vm/base/errors.h"
#include "vm/load/expand_dots.h"
#include "vm/load/jit_symbols.h"
#include "vm/load/kernel_symbols.h"
#include "vm/load/llvm_interrupt.h"

namespace limber::vm {
namespace {

namespace orc = llvm::orc;

constexpr char kTriple[] = "x86_64-unknown-linux-gnu";

absl::Status Failure(const char* action, llvm::Error error) {
  const std::string cause = llvm::toStringWithoutConsuming(error);
  bool is_memory = false;
  llvm::handleAllErrors(
      std::move(error),
      [&](const llvm::ECError& system) {
        is_memory = system.convertToErrorCode() == std::errc::not_enough_memory;
      },
      [](const llvm::ErrorInfoBase&) {});
  return is_memory ? Exhausted("cannot %s: out of memory", action)
                   : Invalid("cannot %s: %s", action, cause);
}

absl::StatusOr<std::unique_ptr<llvm::TargetMachine>> MakeMachine(const Target& target) {
  static std::once_flag initialized;
  std::call_once(initialized, [] {
    llvm::InitializeNativeTarget();
    llvm::InitializeNativeTargetAsmPrinter();
  });
  std::string error;
  const llvm::Target* backend = llvm::TargetRegistry::lookupTarget(kTriple, error);
  if (backend == nullptr) return Invalid("LLVM has no back end for %s: %s", kTriple, error);
  return std::unique_ptr<llvm::TargetMachine>(backend->createTargetMachine(
      kTriple, target.cpu, "+" + absl::StrJoin(target.features, ",+"), llvm::TargetOptions(),
      llvm::Reloc::PIC_, llvm::CodeModel::Small));
}

void Retarget(llvm::Module& module, const llvm::TargetMachine& machine, const Target& target) {
  module.setTargetTriple(kTriple);
  module.setDataLayout(machine.createDataLayout());
  const std::string vector_bits = std::to_string(target.vector_bytes * 8);
  for (llvm::Function& function : module) {
    if (function.isDeclaration()) continue;
    function.addFnAttr("target-cpu", target.cpu);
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

// Each object has a session of its own, so nothing is shared and nothing is left behind.
struct LoadedCode::Session {
  explicit Session(std::unique_ptr<orc::ExecutorProcessControl> process)
      : execution(std::move(process)),
        linker(execution),
        library(execution.createBareJITDylib("kernels")) {
    execution.setErrorReporter(
        [this](llvm::Error error) { link_error = Failure("link the kernels", std::move(error)); });
  }
  ~Session() {
    published.reset();
    llvm::consumeError(execution.endSession());
  }

  orc::ExecutionSession execution;
  orc::ObjectLinkingLayer linker;
  orc::JITDylib& library;
  absl::Status link_error;  // The cause; a failed look-up says only which symbols it wanted.
  std::string object;
  std::mutex publishing;
  std::unique_ptr<JitSymbols> published;
};

absl::StatusOr<LoadedCode> LoadedCode::Load(std::string_view object) {
  auto process = orc::SelfExecutorProcessControl::Create(
      nullptr, std::make_unique<orc::InPlaceTaskDispatcher>());
  if (!process) return Failure("start the linker", process.takeError());
  auto session = std::make_unique<Session>(std::move(*process));
  orc::ExecutionSession& execution = session->execution;

  orc::SymbolMap provided;
  for (const KernelSymbol& symbol : KernelSymbols()) {
    provided[execution.intern(symbol.name)] = {orc::ExecutorAddr::fromPtr(symbol.address),
                                               llvm::JITSymbolFlags::Callable};
  }
  llvm::cantFail(session->library.define(orc::absoluteSymbols(std::move(provided))));

  auto buffer = llvm::MemoryBuffer::getMemBufferCopy(object, "kernels");
  if (buffer == nullptr) return Exhausted("out of memory while loading the kernels");
  auto interface = orc::getObjectFileInterface(execution, buffer->getMemBufferRef());
  if (!interface) return Failure("read the kernels' object file", interface.takeError());
  auto defined = orc::SymbolLookupSet::fromMapKeys(interface->SymbolFlags);
  if (auto error =
          session->linker.add(session->library, std::move(buffer), std::move(*interface))) {
    return Failure("load the kernels", std::move(error));
  }
  // Linking is lazy. Asking for every symbol makes it happen, and fail, here.
  auto linked = execution.lookup({{&session->library, orc::JITDylibLookupFlags::MatchAllSymbols}},
                                 std::move(defined));
  if (!linked) {
    const absl::Status summary = Failure("link the kernels", linked.takeError());
    return session->link_error.ok() ? summary : session->link_error;
  }
  session->object = object;
  return LoadedCode(std::move(session));
}

absl::StatusOr<KernelFunction> LoadedCode::Find(std::string_view symbol) const {
  auto found = session_->execution.lookup({&session_->library}, llvm::StringRef(symbol));
  if (!found) return Failure("find a kernel", found.takeError());
  return found->getAddress().toPtr<KernelFunction>();
}

absl::Status LoadedCode::Publish() const {
  const std::lock_guard lock(session_->publishing);
  if (session_->published != nullptr) return absl::OkStatus();
  const auto address_of = [&](std::string_view symbol) {
    return std::bit_cast<uint64_t>(Find(symbol).value_or(nullptr));
  };
  LIMBER_ASSIGN_OR_RETURN(session_->published, JitSymbols::Publish(session_->object, address_of));
  return absl::OkStatus();
}

LoadedCode::LoadedCode(std::unique_ptr<Session> session) : session_(std::move(session)) {}
LoadedCode::LoadedCode(LoadedCode&&) noexcept = default;
LoadedCode& LoadedCode::operator=(LoadedCode&&) noexcept = default;
LoadedCode::~LoadedCode() = default;

}  // namespace limber::vm
