// Parsing a model would copy its weights twice before they reach their tensors. So they are left in
// the file until then.

#ifndef LIMBER_COMPILER_FRONTEND_ONNX_FILE_SKELETON_H_
#define LIMBER_COMPILER_FRONTEND_ONNX_FILE_SKELETON_H_

#include <cstdint>
#include <string>

#include "vm/base/file.h"

namespace limber::compiler::onnx {

// Fails if protobuf cannot read so many bytes.
void RequireReadableSize(int64_t bytes);

// The bytes of the model in `file`, but with `raw_offset` and `raw_size` in the place of each large
// initializer's `raw_data`. Empty if the file is malformed.
std::string ReadSkeleton(const vm::InputFile& file);

}  // namespace limber::compiler::onnx

#endif  // LIMBER_COMPILER_FRONTEND_ONNX_FILE_SKELETON_H_
