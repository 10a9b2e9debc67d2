// Turns --input and --inputs into a function's arguments.
#ifndef LIMBER_TOOLS_CLI_INPUTS_H_
#define LIMBER_TOOLS_CLI_INPUTS_H_

#include <vector>

#include "limber/signature.h"
#include "limber/value.h"
#include "tools/cli/commands.h"

namespace limber::tools::cli {

// Named inputs come first, then the archive's arrays, and positional inputs fill what is left. A
// replayed request fills the rest. The leaves of a tuple parameter `p` are called `p.0`, `p.1` and
// so on. Types are the VM's to check.
std::vector<Value> ReadInputs(const Signature& signature, const Options& options);

}  // namespace limber::tools::cli

#endif  // LIMBER_TOOLS_CLI_INPUTS_H_
