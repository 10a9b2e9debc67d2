// limber inspect: a module's signatures, sizes and bytecode.
#include "absl/strings/str_format.h"
#include "tools/cli/commands.h"
#include "tools/cli/model.h"
#include "tools/common/failure.h"

namespace limber::tools::cli {

void InspectCommand(const Options& options) {
  const Module module = OpenModel(options);
  if (options.device_code && module.device() == kHost) {
    Fail("%s: a module for the CPU has no device code", options.model);
  }
  absl::PrintF("%s", options.device_code ? std::string(module.DeviceCode()) : module.Summary());
  if (options.bytecode) absl::PrintF("\n%s", module.Disassemble());
}

}  // namespace limber::tools::cli
