// Weights that are quantised in blocks, in the layouts of GGUF.

#ifndef LIMBER_COMPILER_FRONTEND_COMMON_BLOCK_FORMATS_H_
#define LIMBER_COMPILER_FRONTEND_COMMON_BLOCK_FORMATS_H_

#include <cstdint>
#include <string_view>

#include "compiler/ops/common/quantized.h"

namespace limber::compiler {

class BlockReader;

struct BlockFormat {
  std::string_view name;  // As GGUF has it, in lower case.
  int64_t elements;
  int64_t bytes;
  Quantized (*read)(const BlockReader&);

  // The tensor of `shape` that `data` holds, as a matrix of its rows.
  Quantized Read(const Tensor& data, const Exprs& shape) const;
};

// Null for a format that is not supported.
const BlockFormat* FindBlockFormat(std::string_view name);

}  // namespace limber::compiler

#endif  // LIMBER_COMPILER_FRONTEND_COMMON_BLOCK_FORMATS_H_
