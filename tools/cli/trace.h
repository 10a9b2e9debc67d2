// A profile in the Trace Event Format, which Perfetto and chrome://tracing open.
#ifndef LIMBER_TOOLS_CLI_TRACE_H_
#define LIMBER_TOOLS_CLI_TRACE_H_

#include <string>

#include "limber/profiler.h"

namespace limber::tools::cli {

void WriteTrace(const std::string& path, const Profile& profile);

}  // namespace limber::tools::cli

#endif  // LIMBER_TOOLS_CLI_TRACE_H_
