// The element types of tensors.
#ifndef LIMBER_DTYPE_H_
#define LIMBER_DTYPE_H_

#include <cstdint>
#include <optional>
#include <string_view>

namespace limber {

// The numbers are stored in module files, so new types go at the end.
enum class DType : uint8_t {
  kBool,
  kInt8,
  kInt16,
  kInt32,
  kInt64,
  kUInt8,
  kUInt16,
  kUInt32,
  kUInt64,
  kFloat16,
  kBFloat16,
  kFloat32,
  kFloat64,
};
inline constexpr int kDTypeCount = static_cast<int>(DType::kFloat64) + 1;

// Names are NumPy's: "bool", "uint8", "float32".
std::string_view Name(DType dtype);
std::optional<DType> ParseDType(std::string_view name);

namespace internal {

struct DTypeFacts {
  char kind;  // As in NumPy.
  uint8_t bytes;
};

// One for each DType, in its order.
inline constexpr DTypeFacts kDTypeFacts[] = {{'b', 1}, {'i', 1}, {'i', 2}, {'i', 4}, {'i', 8},
                                             {'u', 1}, {'u', 2}, {'u', 4}, {'u', 8}, {'f', 2},
                                             {'f', 2}, {'f', 4}, {'f', 8}};
static_assert(sizeof kDTypeFacts == kDTypeCount * sizeof(DTypeFacts));

constexpr const DTypeFacts& Of(DType dtype) { return kDTypeFacts[static_cast<int>(dtype)]; }

}  // namespace internal

constexpr int ByteSize(DType dtype) { return internal::Of(dtype).bytes; }
constexpr bool IsFloat(DType dtype) { return internal::Of(dtype).kind == 'f'; }

// Bool is not an integer, signed or unsigned.
constexpr bool IsSigned(DType dtype) { return internal::Of(dtype).kind == 'i'; }
constexpr bool IsUnsigned(DType dtype) { return internal::Of(dtype).kind == 'u'; }
constexpr bool IsInteger(DType dtype) { return IsSigned(dtype) || IsUnsigned(dtype); }

}  // namespace limber

#endif  // LIMBER_DTYPE_H_
