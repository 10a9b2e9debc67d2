// The stages from an Executable to a Module: verify, place the constants, link, translate.
#include "vm/run/program.h"

#include <algorithm>
#include <cstring>

#include "vm/base/errors.h"
#include "vm/format/verifier.h"
#include "vm/run/translator.h"

namespace limber::vm {

absl::StatusOr<Module> Program::Link(Executable executable, const BuiltinTable& builtins,
                                     std::vector<HostKernel> host_kernels, Pages image) {
  LIMBER_RETURN_IF_ERROR(Verify(executable));
  // Closures hold references of their own, so the shared pointer's is only one of several.
  std::shared_ptr<Program> program(new Program, [](const Program* p) { p->Release(); });
  program->image_ = std::move(image);
  program->executable_ = std::move(executable);
  program->host_kernels_ = std::move(host_kernels);
  if (program->image_.data() == nullptr) LIMBER_RETURN_IF_ERROR(program->GatherConstants());
  LIMBER_ASSIGN_OR_RETURN(std::vector<KernelFunction> kernels, program->LinkKernels());
  if (program->executable_.target.device() != kHost) {
    program->device_module_ = std::make_unique<DeviceModule>(program->executable_);
  }
  LIMBER_RETURN_IF_ERROR(Translator::Run(*program, builtins, std::move(kernels)));
  return Module(std::move(program));
}

// Moves the weights into one run of pages, so that a fresh module is as fast as a loaded one.
absl::Status Program::GatherConstants() {
  int64_t total = 0;
  for (const Value& constant : executable_.constants) {
    if (constant.is_tensor()) total += RoundUp(constant.byte_size(), kAlignment);
  }
  if (total == 0) return absl::OkStatus();
  image_ = Pages::Anonymous(total);
  if (image_.data() == nullptr) return OutOfMemory(total, nullptr);
  char* next = image_.data();
  for (Value& constant : executable_.constants) {
    if (!constant.is_tensor() || constant.byte_size() == 0) continue;
    std::memcpy(next, constant.data(), constant.byte_size());
    constant = Value::Tensor(constant.dtype(), constant.shape(), next, nullptr);
    next += RoundUp(constant.byte_size(), kAlignment);
  }
  return absl::OkStatus();
}

absl::StatusOr<std::vector<KernelFunction>> Program::LinkKernels() {
  std::vector<KernelFunction> functions;
  if (has_host_kernels()) {
    if (host_kernels_.size() != executable_.kernels.size()) {
      return Invalid("%d host kernels were given for a module with %d kernels",
                     host_kernels_.size(), executable_.kernels.size());
    }
    for (const HostKernel& kernel : host_kernels_) functions.push_back(kernel.function);
    return functions;
  }

  LIMBER_ASSIGN_OR_RETURN(const Target host, FindTarget("native"));
  recompiled_ = !HostCanRun(executable_.target);
  for (const CodeUnit& unit : executable_.code) {
    std::string object;
    if (recompiled_) {
      LIMBER_ASSIGN_OR_RETURN(object, CompileBitcode(unit.bitcode, host));
    }
    LIMBER_ASSIGN_OR_RETURN(LoadedCode code, LoadedCode::Load(recompiled_ ? object : unit.object));
    code_.push_back(std::move(code));
  }
  for (const Kernel& kernel : executable_.kernels) {
    KernelFunction& function = functions.emplace_back();
    for (size_t unit = 0; unit < code_.size() && function == nullptr; ++unit) {
      function = code_[unit].Find(kernel.name).value_or(nullptr);
    }
    if (function == nullptr) return Invalid("the module has no code for kernel %s", kernel.name);
  }
  return functions;
}

}  // namespace limber::vm
