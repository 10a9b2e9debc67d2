// Subject: a call that is ready to be debugged, and where its source can be found.
#ifndef LIMBER_TOOLS_DEBUGGER_SUBJECT_H_
#define LIMBER_TOOLS_DEBUGGER_SUBJECT_H_

#include <filesystem>
#include <memory>
#include <string>

#include "limber/debugger.h"

namespace limber::debugger {

struct Subject {
  // The file of the script that locations call `source`. It is looked for where it was when it was
  // compiled, and then beside the module.
  std::filesystem::path FileOf(const std::string& source) const {
    if (!kept_script.empty()) return kept_script;
    std::error_code ignored;
    if (std::filesystem::is_regular_file(source, ignored)) return source;
    return model.parent_path() / std::filesystem::path(source).filename();
  }

  std::unique_ptr<Debugger> debugger;
  std::filesystem::path model;        // What was opened.
  std::filesystem::path kept_script;  // A copy from when the module was compiled, or empty.
};

}  // namespace limber::debugger

#endif  // LIMBER_TOOLS_DEBUGGER_SUBJECT_H_
