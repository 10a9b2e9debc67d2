// ONNX's element types that have no dtype: integers of under 8 bits, and small floats. Their values
// are held as bytes or as float32.

#ifndef LIMBER_COMPILER_FRONTEND_ONNX_FILE_NARROW_TYPES_H_
#define LIMBER_COMPILER_FRONTEND_ONNX_FILE_NARROW_TYPES_H_

#include <cstdint>
#include <vector>

#include "compiler/ir/graph/nodes.h"

namespace limber::compiler::onnx {

struct NarrowType {
  int code;
  int bits;
  DType dtype;              // What holds its values.
  const char* format = "";  // Of a float.

  bool is_power_of_two() const { return code == 24; }
};

// Null if the type of that number is not one of these.
const NarrowType* FindNarrowType(int64_t code);

// What a constant vector of bytes stands for. A signed integer is stored with its sign bit flipped,
// so that it is its distance from the lowest value.
struct NarrowTensor {
  const NarrowType* type;
  std::vector<int64_t> shape;
};

}  // namespace limber::compiler::onnx

#endif  // LIMBER_COMPILER_FRONTEND_ONNX_FILE_NARROW_TYPES_H_
