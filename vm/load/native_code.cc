// What is the same whichever linker has loaded the code.
#include "vm/load/native_code.h"

#include <bit>

#include "vm/base/errors.h"
#include "vm/load/jit_symbols.h"

namespace limber::vm {

LoadedCode::LoadedCode(std::string_view object) : object_(object) {}
LoadedCode::~LoadedCode() = default;

void LoadedCode::Define(std::string_view symbol, char* address) {
  symbols_.emplace(symbol, reinterpret_cast<KernelFunction>(address));
}

KernelFunction LoadedCode::Find(std::string_view symbol) const {
  const auto found = symbols_.find(symbol);
  return found != symbols_.end() ? found->second : nullptr;
}

absl::Status LoadedCode::Publish() const {
  const std::lock_guard lock(publishing_);
  if (published_ != nullptr) return absl::OkStatus();
  const auto address_of = [&](std::string_view symbol) {
    return std::bit_cast<uint64_t>(Find(symbol));
  };
  LIMBER_ASSIGN_OR_RETURN(published_, JitSymbols::Publish(object_, address_of));
  return absl::OkStatus();
}

}  // namespace limber::vm
