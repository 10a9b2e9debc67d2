// The processors that kernels can be compiled for.
#ifndef LIMBER_VM_BASE_TARGET_H_
#define LIMBER_VM_BASE_TARGET_H_

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"

namespace limber::vm {

struct Target {
  std::string name;
  std::string cpu;                    // LLVM's name. It implies nothing beyond `features`.
  std::vector<std::string> features;  // LLVM's names, with no "+": all that the code may use.
  int vector_bytes = 16;
  int vector_registers = 16;
  int64_t l2_bytes = 0;

  // Where kernels run. If that is not kHost, the fields above are for the host functions.
  int device() const;
};

// `name` is "native", an x86-64 level such as "x86-64-v3", "opencl" or "cuda". Native is the
// highest level that the host supports. The environment variable LIMBER_CPU names a level that caps
// the host's.
absl::StatusOr<Target> FindTarget(std::string_view name);

bool HostCanRun(const Target& target);

}  // namespace limber::vm

#endif  // LIMBER_VM_BASE_TARGET_H_
