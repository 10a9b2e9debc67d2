// The files beside an ONNX model that hold its large tensors.

#ifndef LIMBER_COMPILER_FRONTEND_ONNX_FILE_EXTERNAL_DATA_H_
#define LIMBER_COMPILER_FRONTEND_ONNX_FILE_EXTERNAL_DATA_H_

#include <cstdint>
#include <map>
#include <optional>
#include <string>

#include "vm/base/file.h"

namespace limber::compiler::onnx {

// A tensor's `external_data`: "location", and optionally "offset" and "length".
using ExternalEntries = std::map<std::string, std::string>;

// Every method throws CompileError.
class ExternalData {
 public:
  // Without a path, as for a model that was given as bytes, there is no external data.
  explicit ExternalData(std::optional<std::string> model_path)
      : model_path_(std::move(model_path)) {}

  // The file that `entries` names, which need not exist. Its path lies in the folder of the model's
  // path, or below. No link is resolved: in a download cache, each leads to a different folder.
  std::string PathOf(const ExternalEntries& entries) const;

  struct Span {
    vm::InputFile file;
    int64_t offset;
  };
  // Where a tensor of `bytes` bytes lies. The file is long enough.
  Span Find(const ExternalEntries& entries, int64_t bytes) const;

 private:
  std::optional<std::string> model_path_;
};

}  // namespace limber::compiler::onnx

#endif  // LIMBER_COMPILER_FRONTEND_ONNX_FILE_EXTERNAL_DATA_H_
