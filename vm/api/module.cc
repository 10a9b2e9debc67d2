// The public face of a Program.
#include "limber/module.h"

#include <new>

#include "absl/strings/str_join.h"
#include "vm/base/errors.h"
#include "vm/format/disassembler.h"
#include "vm/format/module_file.h"
#include "vm/run/program.h"

namespace limber {

const Signature& EntryPoint::signature() const { return routine_->function->signature; }

Module EntryPoint::module() const { return Module({routine_, &routine_->program()}); }

absl::StatusOr<Value> EntryPoint::AsValue() const { return Value::NewClosure(routine_.get(), {}); }

absl::StatusOr<Module> Module::Load(const std::string& path, const LoadOptions& options) try {
  LIMBER_ASSIGN_OR_RETURN(vm::ModuleFile file, vm::ReadModuleFile(path, options.map_file));
  absl::StatusOr<Module> module =
      vm::Program::Link(std::move(file.executable), options.builtins, {}, std::move(file.image));
  absl::Status status = module.status();
  if (status.ok() && options.open_device) status = module->OpenDevice();
  return status.ok() ? module : About(path, status);
} catch (const std::bad_alloc&) {
  return Exhausted("%s: out of memory while loading", path);
}

bool Module::IsModuleFile(const std::string& path) { return vm::HasModuleMagic(path); }

absl::Status Module::Save(const std::string& path) const {
  if (program_->has_host_kernels()) {
    return Invalid("%s: a reference module has no native code to save", path);
  }
  return vm::WriteModuleFile(program_->whole(), path);
}

Module::FileFacts Module::Measure() const {
  const vm::ModuleHeader header = vm::HeaderOf(program_->whole());
  return {header.header_hash, static_cast<int64_t>(header.file_bytes)};
}

std::vector<EntryPoint> Module::entry_points() const {
  std::vector<EntryPoint> found;
  for (const vm::Routine& routine : program_->routines()) {
    if (routine.function->is_public) found.push_back(EntryPoint({program_, &routine}));
  }
  return found;
}

absl::StatusOr<EntryPoint> Module::Find(std::string_view name) const {
  std::vector<std::string> names;
  for (const EntryPoint& entry : entry_points()) {
    if (entry.signature().name == name) return entry;
    names.push_back(entry.signature().name);
  }
  return absl::NotFoundError(absl::StrFormat("the module has no public function '%s'; it has %s",
                                             name,
                                             names.empty() ? "none" : absl::StrJoin(names, ", ")));
}

int Module::device() const { return program_->executable().target.device(); }

absl::Status Module::OpenDevice() const {
  return device() == kHost ? absl::OkStatus() : program_->device_module()->Open();
}

std::string_view Module::DeviceCode() const { return program_->executable().device_code.text; }

absl::Status Module::PublishKernels() const {
  for (const auto& code : program_->code()) LIMBER_RETURN_IF_ERROR(code->Publish());
  return absl::OkStatus();
}

std::string Module::Summary() const {
  const char* origin = program_->recompiled() ? "compiled from bitcode for this host" : "as stored";
  if (program_->has_host_kernels()) origin = "interpreted";
  std::string text =
      absl::StrFormat("%scode       %s\n", vm::Summarize(program_->executable()), origin);
  const vm::Executable& whole = program_->whole();
  if (whole.alternatives.empty()) return text;
  text += "targets    " + vm::FullName(whole.target);
  for (const vm::Executable& alternative : whole.alternatives)
    text += ", " + vm::FullName(alternative.target);
  return text + "\n";
}

std::string Module::Disassemble() const { return vm::Disassemble(program_->executable()); }

}  // namespace limber
