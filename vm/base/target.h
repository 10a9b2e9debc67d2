// The processors that kernels can be compiled for.
#ifndef LIMBER_VM_BASE_TARGET_H_
#define LIMBER_VM_BASE_TARGET_H_

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"

namespace limber::vm {

struct Architecture;
struct Level;

struct Target {
  std::string name;
  std::string cpu;  // The name of its level. It implies nothing beyond `features`.
  std::vector<std::string> features;  // LLVM's names, with no "+": all that the code may use.
  int vector_bytes = 16;
  int vector_registers = 16;
  int64_t l2_bytes = 0;
  // It shares its weights with a target that has other registers. A module does not record this.
  bool shares_panels = false;

  // Where kernels run. If that is not kHost, the fields above are for the host functions.
  int device() const;
  // Those of `cpu`. A name that is unknown counts as the lowest level of x86-64.
  const Architecture& architecture() const;
  const Level& level() const;

  bool Has(std::string_view feature) const;
  // `product` is a name from vm/format/dot_products.h.
  bool HasInstructionFor(std::string_view product) const;
};

// `name` is "native", "opencl", "cuda", or a level with any extensions, such as "x86-64-v3" or
// "aarch64+dotprod". Native is all that the host supports. The environment variable LIMBER_CPU
// names a level, with any extensions, that caps the host's.
absl::StatusOr<Target> FindTarget(std::string_view name);

// One name, or those of several CPUs, with commas between them.
absl::StatusOr<std::vector<Target>> FindTargets(std::string_view names);

// The same level alone, for code that has no use for the extensions.
Target WithoutExtensions(Target target);

// The name of its level, and then its extensions.
std::string FullName(const Target& target);

// The features of `target` that `host` lacks.
std::vector<std::string> MissingFeatures(const Target& target, const Target& host);

}  // namespace limber::vm

#endif  // LIMBER_VM_BASE_TARGET_H_
