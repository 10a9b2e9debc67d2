// Reads Triton's config.pbtxt. model_config.proto says what becomes of each field.
#ifndef LIMBER_TOOLS_SERVER_REPOSITORY_MODEL_CONFIG_H_
#define LIMBER_TOOLS_SERVER_REPOSITORY_MODEL_CONFIG_H_

#include <cstdint>
#include <set>
#include <string>

#include "tools/server/protocol/model_config.pb.h"
#include "tools/server/repository/folder.h"

namespace limber::server {

inline constexpr char kConfigFile[] = "config.pbtxt";
// The server's own name, as a platform and as a backend.
inline constexpr char kPlatform[] = "limber";

// `path` lies in the model's folder. It throws a Refusal if the file asks for what the server does
// not do.
inference::Config ReadConfig(const Path& path);

// The fields that are set and have no effect, as "dynamic_batching.preferred_batch_size".
std::set<std::string> UnusedFields(const inference::Config& config);

// Whether the platform or the backend says that the model is an ONNX file.
bool NamesOnnx(const inference::Config& config);

// The versions to serve. One that the policy names is among them even if it is not `present`.
std::set<int64_t> ChooseVersions(const inference::VersionPolicy& policy, std::set<int64_t> present);

}  // namespace limber::server

#endif  // LIMBER_TOOLS_SERVER_REPOSITORY_MODEL_CONFIG_H_
