// The small runtime cannot compile.
#include "vm/load/native_code.h"

namespace limber::vm {

absl::StatusOr<std::string> CompileBitcode(std::string_view bitcode, const Target& target) {
  return absl::FailedPreconditionError(
      "the small runtime cannot compile kernels; compile the model again with " + FullName(target) +
      " in --target, or use the full runtime");
}

absl::StatusOr<std::string> AssemblyOf(std::string_view bitcode, const std::string& symbol,
                                       const Target& target) {
  return absl::FailedPreconditionError("the small runtime cannot show assembly");
}

}  // namespace limber::vm
