// Parses the file, and checks all that can be checked without the model.
#include "tools/server/repository/model_config.h"

#include <google/protobuf/io/tokenizer.h>
#include <google/protobuf/reflection.h>
#include <google/protobuf/stubs/common.h>
#include <google/protobuf/text_format.h>

#include <algorithm>
#include <vector>

#include "absl/strings/str_replace.h"
#include "tools/server/options.h"
#include "tools/server/protocol/errors.h"

namespace limber::server {
namespace {

using google::protobuf::FieldDescriptor;
using google::protobuf::Message;

constexpr char kOnnxPlatform[] = "onnxruntime_onnx";
constexpr char kOnnxBackend[] = "onnxruntime";

struct FirstError : google::protobuf::io::ErrorCollector {
#if GOOGLE_PROTOBUF_VERSION >= 4'022'000  // conda-forge's. Debian's is older.
  void RecordError(int line, int column, absl::string_view message) override {
#else
  void AddError(int line, int column, const std::string& message) override {
#endif
    if (!text.empty()) return;
    text = absl::StrFormat(
        "line %d: %s", line + 1,
        absl::StrReplaceAll(message, {{"Message type ", ""},
                                      {"inference.", ""},
                                      {"has no field named", "has no supported field"}}));
  }

  std::string text;
};

// Adds the path of each field that is set and has this use.
void FindFields(const Message& message, inference::Use use, const std::string& prefix,
                std::set<std::string>& found) {
  const google::protobuf::Reflection& reflection = *message.GetReflection();
  std::vector<const FieldDescriptor*> fields;
  reflection.ListFields(message, &fields);
  for (const FieldDescriptor* field : fields) {
    const std::string path = prefix + std::string(field->name());
    if (field->options().GetExtension(inference::use) == use) {
      found.insert(path);
    } else if (field->message_type() != nullptr && field->is_repeated()) {
      for (const Message& item : reflection.GetRepeatedFieldRef<Message>(message, field))
        FindFields(item, use, path + ".", found);
    } else if (field->message_type() != nullptr) {
      FindFields(reflection.GetMessage(message, field), use, path + ".", found);
    }
  }
}

void CheckEngine(const char* field, const std::string& value, const char* onnx) {
  if (!value.empty() && value != onnx && value != kPlatform)
    Refuse("the %s '%s' is not supported, only %s and %s", field, value, onnx, kPlatform);
}

void CheckVersionPolicy(const inference::VersionPolicy& policy) {
  const auto& versions = policy.specific().versions();
  if ((policy.has_latest() && policy.latest().num_versions() == 0) ||
      (policy.has_specific() && versions.empty())) {
    Refuse("version_policy chooses no version");
  }
  if (std::ranges::any_of(versions, [](int64_t version) { return version < 0; }))
    Refuse("version_policy names a negative version");
}

void Check(const inference::Config& config, const std::string& folder) {
  std::set<std::string> refused;
  FindFields(config, inference::REFUSED, "", refused);
  if (!refused.empty()) Refuse("%s is not supported", *refused.begin());
  if (!config.name().empty() && config.name() != folder)
    Refuse("the name '%s' is not that of the model's folder, '%s'", config.name(), folder);
  CheckEngine("platform", config.platform(), kOnnxPlatform);
  CheckEngine("backend", config.backend(), kOnnxBackend);
  CheckVersionPolicy(config.version_policy());
  if (config.max_batch_size() < 0) Refuse("max_batch_size is negative");
  for (const inference::Input& input : config.input()) {
    if (input.format() != inference::Input::FORMAT_NONE && input.dims_size() != 3)
      Refuse("input '%s' has an image's format, which needs 3 dims", input.name());
  }
}

}  // namespace

inference::Config ReadConfig(const Path& path) {
  return Within(path.string(), [&] {
    FirstError error;
    google::protobuf::TextFormat::Parser parser;
    parser.RecordErrorsTo(&error);
    parser.SetRecursionLimit(kMaxJsonDepth);
    inference::Config config;
    if (!parser.ParseFromString(ReadText(path), &config)) Refuse("%s", error.text);
    Check(config, path.parent_path().filename());
    return config;
  });
}

std::set<std::string> UnusedFields(const inference::Config& config) {
  std::set<std::string> unused;
  FindFields(config, inference::LOGGED, "", unused);
  return unused;
}

bool NamesOnnx(const inference::Config& config) {
  return config.platform() == kOnnxPlatform || config.backend() == kOnnxBackend;
}

std::set<int64_t> ChooseVersions(const inference::VersionPolicy& policy,
                                 std::set<int64_t> present) {
  if (policy.has_all()) return present;
  if (policy.has_specific())
    return {policy.specific().versions().begin(), policy.specific().versions().end()};
  const size_t count = policy.has_latest() ? policy.latest().num_versions() : 1;
  while (present.size() > count) present.erase(present.begin());
  return present;
}

}  // namespace limber::server
