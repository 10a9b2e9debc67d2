// NumPy's .npy and .npz files. NumPy has no bfloat16, so that is read from the two-byte void type
// that ml_dtypes saves, and written as float32.
#ifndef LIMBER_TOOLS_COMMON_NUMPY_FILES_H_
#define LIMBER_TOOLS_COMMON_NUMPY_FILES_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "limber/value.h"

namespace limber::tools {

struct NamedArray {
  std::string name;
  Value tensor;
};

// npy.cc. Arrays may be in C or Fortran order, and of either endianness.
Value ReadNpy(const std::string& path);
// Reads an .npy file of `size` bytes. `read` fills its buffer with the next bytes, or fails.
Value ParseNpy(uint64_t size, absl::FunctionRef<void(void* buffer, uint64_t bytes)> read);
// The two parts of an .npy file.
struct NpyFile {
  std::string header;
  Value elements;
};
NpyFile ToNpy(const Value& value);
// A tensor, strings, a shape or a scalar as NumPy can hold it. A scalar gets `dtype`, or else its
// own.
Value AsArray(const Value& value, std::optional<DType> dtype = std::nullopt);
void WriteNpy(const std::string& path, const Value& value);

// npz.cc
std::vector<NamedArray> ReadNpz(const std::string& path);
void WriteNpz(const std::string& path, const std::vector<NamedArray>& arrays);

}  // namespace limber::tools

#endif  // LIMBER_TOOLS_COMMON_NUMPY_FILES_H_
