// Reads the files that torch.export.save writes.
#ifndef LIMBER_TOOLS_CLI_EXPORTED_PROGRAM_H_
#define LIMBER_TOOLS_CLI_EXPORTED_PROGRAM_H_

#include <string>

#include "limber/compiler.h"

namespace limber::tools::cli {

inline bool IsExportedProgram(const std::string& path) { return path.ends_with(".pt2"); }

// Only PyTorch can read one, so this runs $LIMBER_PYTHON, or else python3. That may run code from
// the file.
TorchGraph ReadExportedProgram(const std::string& path);

}  // namespace limber::tools::cli

#endif  // LIMBER_TOOLS_CLI_EXPORTED_PROGRAM_H_
