// Device code is written once, in a subset of C. A prelude of types, macros and functions makes
// that into OpenCL C or into CUDA C++.

#ifndef LIMBER_COMPILER_CODEGEN_DEVICE_DIALECTS_H_
#define LIMBER_COMPILER_CODEGEN_DEVICE_DIALECTS_H_

#include <string>

#include "absl/status/statusor.h"

namespace limber::compiler {

std::string AsOpenCl(const std::string& entries);
std::string AsCuda(const std::string& entries);

// In nvrtc.cc.
absl::StatusOr<std::string> CompileToPtx(const std::string& cuda);

}  // namespace limber::compiler

#endif  // LIMBER_COMPILER_CODEGEN_DEVICE_DIALECTS_H_
