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

  bool Has(std::string_view feature) const;
  // Whether one instruction adds four products of bytes to a 32-bit sum.
  bool has_byte_dots() const { return Has("avxvnni") || Has("avx512vnni"); }
  bool has_bfloat16_dots() const { return Has("avx512bf16"); }
};

// `name` is "native", "opencl", "cuda", or an x86-64 level with any extensions, such as
// "x86-64-v3" or "x86-64-v4+avx512vnni". Native is all that the host supports. The environment
// variable LIMBER_CPU names a level, with any extensions, that caps the host's.
absl::StatusOr<Target> FindTarget(std::string_view name);

// The same level alone, for code that has no use for the extensions.
Target WithoutExtensions(Target target);

bool HostCanRun(const Target& target);

}  // namespace limber::vm

#endif  // LIMBER_VM_BASE_TARGET_H_
