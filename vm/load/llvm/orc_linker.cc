// Links an object file with ORC.
#include <utility>

#include "llvm/ExecutionEngine/Orc/Core.h"
#include "llvm/ExecutionEngine/Orc/ExecutorProcessControl.h"
#include "llvm/ExecutionEngine/Orc/ObjectFileInterface.h"
#include "llvm/ExecutionEngine/Orc/ObjectLinkingLayer.h"
#include "vm/load/kernel_symbols.h"
#include "vm/load/llvm/failure.h"
#include "vm/load/native_code.h"

namespace limber::vm {
namespace {

namespace orc = llvm::orc;

// Each object has a session of its own, so nothing is shared and nothing is left behind.
class OrcSession final : public LoadedCode {
 public:
  OrcSession(std::string_view object, std::unique_ptr<orc::ExecutorProcessControl> process)
      : LoadedCode(object), execution_(std::move(process)) {
    execution_.setErrorReporter(
        [this](llvm::Error error) { link_error_ = Failure("link the kernels", std::move(error)); });
  }
  ~OrcSession() override { llvm::consumeError(execution_.endSession()); }

  absl::Status Link() {
    orc::SymbolMap provided;
    for (const KernelSymbol& symbol : KernelSymbols()) {
      provided[execution_.intern(symbol.name)] = {orc::ExecutorAddr::fromPtr(symbol.address),
                                                  llvm::JITSymbolFlags::Callable};
    }
    llvm::cantFail(library_.define(orc::absoluteSymbols(std::move(provided))));

    auto buffer = llvm::MemoryBuffer::getMemBufferCopy(object(), "kernels");
    if (buffer == nullptr) return Exhausted("out of memory while loading the kernels");
    auto interface = orc::getObjectFileInterface(execution_, buffer->getMemBufferRef());
    if (!interface) return Failure("read the kernels' object file", interface.takeError());
    auto defined = orc::SymbolLookupSet::fromMapKeys(interface->SymbolFlags);
    if (auto error = linker_.add(library_, std::move(buffer), std::move(*interface))) {
      return Failure("load the kernels", std::move(error));
    }
    // Linking is lazy. Asking for every symbol makes it happen, and fail, here.
    auto linked = execution_.lookup({{&library_, orc::JITDylibLookupFlags::MatchAllSymbols}},
                                    std::move(defined));
    if (!linked) {
      const absl::Status summary = Failure("link the kernels", linked.takeError());
      return link_error_.ok() ? summary : link_error_;
    }
    for (const auto& [name, symbol] : *linked) Define(*name, symbol.getAddress().toPtr<char*>());
    return absl::OkStatus();
  }

 private:
  orc::ExecutionSession execution_;
  orc::ObjectLinkingLayer linker_{execution_};
  orc::JITDylib& library_ = execution_.createBareJITDylib("kernels");
  absl::Status link_error_;  // The cause; a failed look-up says only which symbols it wanted.
};

}  // namespace

absl::StatusOr<std::unique_ptr<LoadedCode>> LoadedCode::Load(std::string_view object) {
  auto process = orc::SelfExecutorProcessControl::Create(
      nullptr, std::make_unique<orc::InPlaceTaskDispatcher>());
  if (!process) return Failure("start the linker", process.takeError());
  auto session = std::make_unique<OrcSession>(object, std::move(*process));
  LIMBER_RETURN_IF_ERROR(session->Link());
  return session;
}

}  // namespace limber::vm
