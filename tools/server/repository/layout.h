// Finds the models of a repository. docs/serving.md lists the layouts.
#ifndef LIMBER_TOOLS_SERVER_REPOSITORY_LAYOUT_H_
#define LIMBER_TOOLS_SERVER_REPOSITORY_LAYOUT_H_

#include <cstdint>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "tools/server/repository/folder.h"

namespace limber::server {

// A model's name and version.
using Key = std::pair<std::string, int64_t>;

struct Candidate {
  Path model;
  Path settings;  // It need not exist.

  bool operator==(const Candidate&) const = default;
};

// What one version is loaded from.
struct Source {
  // The newest is served, or of several that are as new, the first.
  std::vector<Candidate> candidates;
  Path config;  // Its config.pbtxt, or empty.
  // Why there is no candidate. It is kNotFound if no file is there.
  absl::Status problem;

  bool operator==(const Source&) const = default;
};

// Every version that should be served, also if its folder holds no model. It throws if the
// repository cannot be read.
std::map<Key, Source> Scan(const Folder& folder);

}  // namespace limber::server

#endif  // LIMBER_TOOLS_SERVER_REPOSITORY_LAYOUT_H_
