// Turns a model's files into a model that is verified, warm and ready for traffic.
#ifndef LIMBER_TOOLS_SERVER_REPOSITORY_LOADER_H_
#define LIMBER_TOOLS_SERVER_REPOSITORY_LOADER_H_

#include <memory>
#include <string>
#include <vector>

#include "tools/server/repository/layout.h"
#include "tools/server/repository/model.h"

namespace limber::server {

struct Loaded {
  // It fails with kAborted if a file was changing, when trying again later may succeed.
  absl::StatusOr<std::shared_ptr<Model>> model;
  // The outcome may change when these do.
  std::vector<Path> files;
  std::string fingerprint;
  std::vector<std::string> notes;  // For the log: what was passed over.
};

struct Loader {
  Loaded Load(const Identity& identity, const Source& source) const;

  Folder folder;
  const Options& options;
  MachineOptions machine_options;
  Cancellation cancellation = {};  // Ends a warm-up.
};

}  // namespace limber::server

#endif  // LIMBER_TOOLS_SERVER_REPOSITORY_LOADER_H_
