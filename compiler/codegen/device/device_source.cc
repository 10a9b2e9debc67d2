// Gathers the entries, and finishes them in the device's dialect.

#include "compiler/codegen/device/device_source.h"

#include "compiler/codegen/device/dialects.h"
#include "compiler/codegen/device/emitter.h"
#include "vm/base/errors.h"

namespace limber::compiler {

std::pair<int, std::vector<KernelParameter>> DeviceSource::Add(const std::string& kernel,
                                                               const Launch& launch) {
  const int number = static_cast<int>(code_.entries.size());
  const SourceEmitter emitter(launch, checks_);
  vm::DeviceEntry entry = {absl::StrCat("k", number, "_", AsIdentifier(kernel)),
                           launch.threads,
                           {vm::SlotKind::kAddress, vm::SlotKind::kInteger}};
  for (const KernelParameter& parameter : emitter.captured()) {
    const bool is_buffer = std::holds_alternative<Buffer>(parameter);
    entry.slots.push_back(is_buffer ? vm::SlotKind::kAddress : vm::SlotKind::kInteger);
  }
  code_.text += emitter.Function(entry.name);
  code_.entries.push_back(std::move(entry));
  return {number, emitter.captured()};
}

absl::StatusOr<vm::DeviceCode> DeviceSource::Finish(int device) const {
  if (code_.entries.empty()) return code_;
  if (device == kOpenCl) return vm::DeviceCode{AsOpenCl(code_.text), code_.entries};
  LIMBER_ASSIGN_OR_RETURN(std::string ptx, CompileToPtx(AsCuda(code_.text)));
  return vm::DeviceCode{std::move(ptx), code_.entries};
}

}  // namespace limber::compiler
