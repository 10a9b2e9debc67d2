// CUDA C++ to PTX, through NVRTC. The driver compiles that for whichever GPU loads the module.

#include <cstdlib>
#include <filesystem>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "compiler/codegen/device/dialects.h"
#include "limber/interrupt.h"
#include "vm/base/errors.h"
#include "vm/base/shared_library.h"

namespace limber::compiler {
namespace {

// pip puts NVIDIA's packages beside Limber's, where the system's loader does not look. Only a whole
// toolkit has the name without a version.
std::vector<const char*> LibraryNames() {
  if (const char* chosen = std::getenv("LIMBER_NVRTC")) return {chosen};
  return {"$ORIGIN/../../nvidia/cu13/lib/libnvrtc.so.13",
          "$ORIGIN/../../nvidia/cuda_nvrtc/lib/libnvrtc.so.12",
          "$ORIGIN/../../nvidia/cuda_nvrtc/lib/libnvrtc.so.11.2",
          "libnvrtc.so",
          "libnvrtc.so.13",
          "libnvrtc.so.12",
          "libnvrtc.so.11.2"};
}

// Declared here, so that building needs no CUDA toolkit. Each returns 0 or an error's number.
struct Nvrtc : vm::SharedLibrary {
  Nvrtc()
      : SharedLibrary(LibraryNames(),
                      "compiling for CUDA needs NVRTC, from the toolkit or from pip's "
                      "nvidia-cuda-nvrtc, or a file that LIMBER_NVRTC names") {
    if (status().ok()) LoadBuiltins();
  }

  // NVRTC later asks the system's loader for this library by name, and does not look beside itself.
  // If it is not there, the loader may still find it, and otherwise NVRTC says what is missing.
  void LoadBuiltins() const {
    int major = 0;
    int minor = 0;
    Version(&major, &minor);
    Dl_info self = {};
    dladdr(reinterpret_cast<void*>(Version), &self);
    const std::filesystem::path file =
        std::filesystem::path(self.dli_fname)
            .replace_filename(absl::StrCat("libnvrtc-builtins.so.", major, ".", minor));
    dlopen(file.c_str(), RTLD_NOW | RTLD_LOCAL);
  }

  int (*Version)(int*, int*) = Find("nvrtcVersion");
  int (*CreateProgram)(void**, const char*, const char*, int, const char* const*,
                       const char* const*) = Find("nvrtcCreateProgram");
  int (*DestroyProgram)(void**) = Find("nvrtcDestroyProgram");
  int (*CompileProgram)(void*, int, const char* const*) = Find("nvrtcCompileProgram");
  int (*SetFlowCallback)(void*, int (*)(void*, void*),
                         void*) = FindOptional("nvrtcSetFlowCallback");
  int (*GetLogSize)(void*, size_t*) = Find("nvrtcGetProgramLogSize");
  int (*GetLog)(void*, char*) = Find("nvrtcGetProgramLog");
  int (*GetPtxSize)(void*, size_t*) = Find("nvrtcGetPTXSize");
  int (*GetPtx)(void*, char*) = Find("nvrtcGetPTX");
};

// Turing is the oldest GPU that CUDA 13 knows. Only the IR's own fma may round once.
constexpr const char* kOptions[] = {"--gpu-architecture=compute_75", "--fmad=false", "-w"};

}  // namespace

absl::StatusOr<std::string> CompileToPtx(const std::string& cuda) {
  static const auto& nvrtc = *new Nvrtc;
  LIMBER_RETURN_IF_ERROR(nvrtc.status());
  void* program = nullptr;
  if (const int code = nvrtc.CreateProgram(&program, cuda.c_str(), "kernels.cu", 0, {}, {})) {
    return absl::InternalError(absl::StrCat("NVRTC failed to start, with error ", code));
  }
  const absl::Cleanup destroy = [&] { nvrtc.DestroyProgram(&program); };
  const auto text = [&](auto get_size, auto get) {
    size_t size = 0;
    get_size(program, &size);
    std::vector<char> letters(size + 1);
    get(program, letters.data());
    return std::string(letters.data());
  };
  const auto cancels = [](void*, void*) { return InterruptScope::Check().ok() ? 0 : 1; };
  if (nvrtc.SetFlowCallback != nullptr) nvrtc.SetFlowCallback(program, cancels, nullptr);
  if (nvrtc.CompileProgram(program, std::size(kOptions), kOptions) != 0) {
    LIMBER_RETURN_IF_ERROR(InterruptScope::Check());
    return absl::InternalError("NVRTC refused the kernels:\n" +
                               text(nvrtc.GetLogSize, nvrtc.GetLog));
  }
  return text(nvrtc.GetPtxSize, nvrtc.GetPtx);
}

}  // namespace limber::compiler
