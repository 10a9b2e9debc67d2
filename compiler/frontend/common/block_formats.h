// Decodes weights that are quantised in blocks, in the layouts of GGUF.

#ifndef LIMBER_COMPILER_FRONTEND_COMMON_BLOCK_FORMATS_H_
#define LIMBER_COMPILER_FRONTEND_COMMON_BLOCK_FORMATS_H_

#include <string>

#include "compiler/ops/common/tensor.h"

namespace limber::compiler {

// The float32 tensor of `shape` that `bytes` holds. Fails for a format that is not supported.
Tensor DecodeBlocks(const std::string& format_name, const Tensor& bytes, const Exprs& shape);

}  // namespace limber::compiler

#endif  // LIMBER_COMPILER_FRONTEND_COMMON_BLOCK_FORMATS_H_
