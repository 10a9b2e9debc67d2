// A request that failed, as `limber serve --keep-failures` saves it and `--replay` reads it. The
// file is an .npz archive of the inputs, with one more array that holds the rest as JSON.
#ifndef LIMBER_TOOLS_COMMON_REPLAY_H_
#define LIMBER_TOOLS_COMMON_REPLAY_H_

#include <cstdint>
#include <string>
#include <vector>

#include "tools/common/numpy_files.h"

namespace limber::tools {

struct Replay {
  std::string model;
  std::string version;
  std::string function;
  // Files beside this one. They are named by the module's checksum, and may not be there.
  std::string module_file;
  std::string script_file;
  std::string error;
  int64_t memory_limit = 0;
  std::vector<NamedArray> inputs;  // Tensors and strings.
};

// The arrays of its file.
std::vector<NamedArray> Pack(const Replay& replay);
Replay ReadReplay(const std::string& path);

}  // namespace limber::tools

#endif  // LIMBER_TOOLS_COMMON_REPLAY_H_
