// The files that hold an ONNX model's large tensors: those beside it, and its own.

#ifndef LIMBER_COMPILER_FRONTEND_ONNX_FILE_EXTERNAL_DATA_H_
#define LIMBER_COMPILER_FRONTEND_ONNX_FILE_EXTERNAL_DATA_H_

#include <cstdint>
#include <map>
#include <string>
#include <utility>

#include "vm/base/file.h"

namespace limber::compiler::onnx {

// A tensor's `external_data`: "location", and optionally "offset" and "length".
using ExternalEntries = std::map<std::string, std::string>;

// Every method throws CompileError.
class ExternalData {
 public:
  // For a model that was given as bytes, which has no external data.
  ExternalData() = default;
  // `model_file` must outlive this.
  ExternalData(std::string model_path, const vm::InputFile& model_file)
      : model_path_(std::move(model_path)), model_file_(&model_file) {}

  // The file that `entries` names, which need not exist. Its path lies in the folder of the model's
  // path, or below. No link is resolved: in a download cache, each leads to a different folder.
  std::string PathOf(const ExternalEntries& entries) const;

  struct Span {
    vm::InputFile file;
    int64_t offset;
  };
  // Where a tensor of `bytes` bytes lies. The file is long enough.
  Span Find(const ExternalEntries& entries, int64_t bytes) const;
  // The model's own file, which has at least `bytes` bytes.
  const vm::InputFile& ModelFile(int64_t bytes) const;

 private:
  std::string model_path_;
  const vm::InputFile* model_file_ = nullptr;
};

}  // namespace limber::compiler::onnx

#endif  // LIMBER_COMPILER_FRONTEND_ONNX_FILE_EXTERNAL_DATA_H_
