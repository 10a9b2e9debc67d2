// The Debug Adapter Protocol, on standard input and output.
#ifndef LIMBER_TOOLS_DEBUGGER_DAP_ADAPTER_H_
#define LIMBER_TOOLS_DEBUGGER_DAP_ADAPTER_H_

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "tools/debugger/subject.h"

namespace limber::debugger::dap {

using Printer = std::function<void(std::string_view)>;
// Opens what these arguments of `limber debug` name. It throws tools::Failure.
using Launcher = std::function<Subject(std::vector<std::string> arguments, Printer print)>;

// Serves one editor, until it leaves.
void Serve(const Launcher& launch);

}  // namespace limber::debugger::dap

#endif  // LIMBER_TOOLS_DEBUGGER_DAP_ADAPTER_H_
