// The stages from an Executable to a Module: choose, verify, place the constants, link, translate.
#include "vm/run/program.h"

#include <algorithm>
#include <cstring>
#include <tuple>

#include "absl/strings/str_join.h"
#include "vm/base/errors.h"
#include "vm/format/verifier.h"
#include "vm/run/translator.h"

namespace limber::vm {
namespace {

// The program that uses the most of the host's features. Failing one that it can run, the nearest.
const Executable& ChooseFor(const Target& host, const Executable& whole) {
  const auto distance = [&](const Executable& executable) {
    const Target& target = executable.target;
    return std::tuple(&target.architecture() != &host.architecture(),
                      MissingFeatures(target, host).size(), -std::ssize(target.features));
  };
  const Executable* best = &whole;
  for (const Executable& alternative : whole.alternatives) {
    if (distance(alternative) < distance(*best)) best = &alternative;
  }
  return *best;
}

std::string WhatIsMissing(const Target& host, const Executable& whole) {
  const auto describe = [&](const Target& target) {
    if (&target.architecture() != &host.architecture()) return FullName(target);
    return absl::StrFormat("%s (which needs %s)", FullName(target),
                           absl::StrJoin(MissingFeatures(target, host), ", "));
  };
  std::string targets = describe(whole.target);
  for (const Executable& alternative : whole.alternatives)
    targets += " and " + describe(alternative.target);
  return absl::StrFormat("this CPU is %s, but the module's code is for %s", FullName(host),
                         targets);
}

}  // namespace

absl::StatusOr<Module> Program::Link(Executable executable, const BuiltinTable& builtins,
                                     std::vector<HostKernel> host_kernels, Pages image) {
  LIMBER_ASSIGN_OR_RETURN(const Target host, FindTarget("native"));
  // Closures hold references of their own, so the shared pointer's is only one of several.
  std::shared_ptr<Program> program(new Program, [](const Program* p) { p->Release(); });
  program->image_ = std::move(image);
  program->whole_ = std::move(executable);
  program->executable_ = &ChooseFor(host, program->whole_);
  LIMBER_RETURN_IF_ERROR(Verify(program->executable()));
  program->host_kernels_ = std::move(host_kernels);
  if (program->image_.data() == nullptr) LIMBER_RETURN_IF_ERROR(program->GatherConstants());
  LIMBER_ASSIGN_OR_RETURN(std::vector<KernelFunction> kernels, program->LinkKernels(host));
  if (program->executable().target.device() != kHost) {
    program->device_module_ = std::make_unique<DeviceModule>(program->executable());
  }
  LIMBER_RETURN_IF_ERROR(Translator::Run(*program, builtins, std::move(kernels)));
  return Module(std::move(program));
}

// Moves the weights into one run of pages, so that a fresh module is as fast as a loaded one.
absl::Status Program::GatherConstants() {
  const TensorLayout layout(whole_);
  if (layout.bytes() == 0) return absl::OkStatus();
  image_ = Pages::Anonymous(layout.bytes());
  if (image_.data() == nullptr) return OutOfMemory(layout.bytes(), nullptr);
  const auto gather = [&](Executable& executable) {
    for (Value& constant : executable.constants) {
      if (!constant.is_tensor() || constant.byte_size() == 0) continue;
      char* place = image_.data() + layout.OffsetOf(constant);
      std::memcpy(place, constant.data(), constant.byte_size());
      constant = Value::Tensor(constant.dtype(), constant.shape(), place, nullptr);
    }
  };
  gather(whole_);
  std::ranges::for_each(whole_.alternatives, gather);
  return absl::OkStatus();
}

absl::StatusOr<std::vector<KernelFunction>> Program::LinkKernels(const Target& host) {
  const std::vector<Kernel>& kernels = executable_->kernels;
  std::vector<KernelFunction> functions;
  if (has_host_kernels()) {
    if (host_kernels_.size() != kernels.size()) {
      return Invalid("%d host kernels were given for a module with %d kernels",
                     host_kernels_.size(), kernels.size());
    }
    for (const HostKernel& kernel : host_kernels_) functions.push_back(kernel.function);
    return functions;
  }

  recompiled_ = !MissingFeatures(executable_->target, host).empty();
  for (const CodeUnit& unit : executable_->code) {
    const absl::StatusOr<std::string> object =
        recompiled_ ? CompileBitcode(unit.bitcode, host) : unit.object;
    if (!object.ok()) return About(WhatIsMissing(host, whole_), object.status());
    LIMBER_ASSIGN_OR_RETURN(std::unique_ptr<LoadedCode> code, LoadedCode::Load(*object));
    code_.push_back(std::move(code));
  }
  for (const Kernel& kernel : kernels) {
    KernelFunction& function = functions.emplace_back();
    for (size_t unit = 0; unit < code_.size() && function == nullptr; ++unit) {
      function = code_[unit]->Find(kernel.name);
    }
    if (function == nullptr) return Invalid("the module has no code for kernel %s", kernel.name);
  }
  return functions;
}

}  // namespace limber::vm
