// Writes a profile as one web page, which needs no other file and runs no script.
#ifndef LIMBER_TOOLS_CLI_PROFILE_PAGE_H_
#define LIMBER_TOOLS_CLI_PROFILE_PAGE_H_

#include <string>

#include "limber/profiler.h"
#include "tools/cli/roof.h"

namespace limber::tools::cli {

void WritePage(const std::string& path, const std::string& model, const Profile& profile,
               const Roof& roof);

}  // namespace limber::tools::cli

#endif  // LIMBER_TOOLS_CLI_PROFILE_PAGE_H_
