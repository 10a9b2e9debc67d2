// Finds a tensor's external data. The names come from the model, so they are not trusted.

#include "compiler/frontend/onnx/file/external_data.h"

#include <filesystem>

#include "absl/strings/numbers.h"
#include "compiler/ir/error.h"

namespace limber::compiler::onnx {
namespace {

namespace fs = std::filesystem;

int64_t Count(const ExternalEntries& entries, const char* key, int64_t otherwise) {
  const auto found = entries.find(key);
  if (found == entries.end()) return otherwise;
  int64_t count = 0;
  if (!absl::SimpleAtoi(found->second, &count) || count < 0) {
    Fail("malformed external data: its ", key, " is \"", found->second, "\"");
  }
  return count;
}

}  // namespace

std::string ExternalData::PathOf(const ExternalEntries& entries) const {
  const auto found = entries.find("location");
  if (found == entries.end() || found->second.find('\0') != std::string::npos) {
    Fail("malformed external data: it names no file");
  }
  const std::string& location = found->second;
  if (model_file_ == nullptr) {
    Fail("the external data ", location, " cannot be found from a model's bytes; give its path");
  }
  const fs::path relative = fs::path(location).lexically_normal();
  if (relative.is_absolute() || relative.native() == ".." || relative.native().starts_with("../")) {
    Fail("the external data ", location, " lies outside the model's folder");
  }
  return fs::absolute(model_path_).parent_path() / relative;
}

ExternalData::Span ExternalData::Find(const ExternalEntries& entries, int64_t bytes) const {
  const std::string path = PathOf(entries);
  const int64_t offset = Count(entries, "offset", 0);
  if (const int64_t length = Count(entries, "length", bytes); length != bytes) {
    Fail("malformed external data: its length is ", length, ", but its shape needs ", bytes);
  }
  absl::StatusOr<vm::InputFile> file = vm::InputFile::Open(path);
  if (!file.ok()) Fail("the external data ", file.status().message());
  if (bytes > file->size() - offset) {
    Fail("the external data ", path, " is truncated: it has ", file->size(),
         " bytes, and this tensor needs ", bytes, " from offset ", offset);
  }
  return {*std::move(file), offset};
}

const vm::InputFile& ExternalData::ModelFile(int64_t bytes) const {
  if (model_file_ == nullptr || model_file_->size() < bytes)
    Fail("malformed tensor: its data lies outside the file");
  return *model_file_;
}

}  // namespace limber::compiler::onnx
