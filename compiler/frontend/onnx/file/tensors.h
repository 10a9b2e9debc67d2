// Reads the tensors that a file stores.

#ifndef LIMBER_COMPILER_FRONTEND_ONNX_FILE_TENSORS_H_
#define LIMBER_COMPILER_FRONTEND_ONNX_FILE_TENSORS_H_

#include <cstdint>
#include <string>
#include <vector>

#include "compiler/frontend/onnx/file/model.h"
#include "compiler/frontend/onnx/file/onnx.pb.h"
#include "limber/value.h"

namespace limber::compiler::onnx {

namespace file = onnx_file;

inline constexpr int kExternalLocation = 1;

// Describes a tensor that has no memory yet.
Value Stated(DType dtype, const std::vector<int64_t>& shape);

// Fills a tensor from `count` items of `item_size` bytes. An item may be wider than its element:
// the format is little-endian, so the element is its first bytes.
Atom FromItems(DType dtype, const std::vector<int64_t>& shape, const std::string& name,
               const void* items, size_t count, size_t item_size);

ExternalEntries EntriesOf(const file::Tensor& tensor);

// A constant. One of a narrow type or of strings is also added to its table.
Atom ReadTensor(const file::Tensor& tensor, const std::string& name, const ExternalData& external,
                NarrowTensors& narrow_tensors, Strings& strings);

}  // namespace limber::compiler::onnx

#endif  // LIMBER_COMPILER_FRONTEND_ONNX_FILE_TENSORS_H_
