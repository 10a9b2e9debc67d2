// The device code of a module: one function, an entry, for each launch.

#ifndef LIMBER_COMPILER_CODEGEN_DEVICE_DEVICE_SOURCE_H_
#define LIMBER_COMPILER_CODEGEN_DEVICE_DEVICE_SOURCE_H_

#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "compiler/ir/loop/checks.h"
#include "compiler/ir/loop/nodes.h"
#include "vm/format/executable.h"

namespace limber::compiler {

class DeviceSource {
 public:
  explicit DeviceSource(CheckTable& checks) : checks_(checks) {}

  // Returns the entry's number, and what the host must pass it.
  std::pair<int, std::vector<KernelParameter>> Add(const std::string& kernel, const Launch& launch);

  // OpenCL C, or PTX, which needs NVRTC.
  absl::StatusOr<vm::DeviceCode> Finish(int device) const;

 private:
  CheckTable& checks_;
  vm::DeviceCode code_;  // In the language that the two dialects share.
};

}  // namespace limber::compiler

#endif  // LIMBER_COMPILER_CODEGEN_DEVICE_DEVICE_SOURCE_H_
