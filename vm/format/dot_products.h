// The dot products that stored bitcode may call. They keep it portable: the loader replaces each
// call with the target's instruction, or with plain arithmetic, just before it generates code.
//
//   sums = dot.NAME.LANES(sums, left, right)
//
// All three operands are vectors of one type. A lane of `left` or `right` holds a group of narrow
// numbers, lowest first, and each lane of the result gains the products of its two groups.
//
// In a product of matrices, every 16 bytes of `left` hold a group from each of two rows, and those
// of `right` a group from each of two columns. The four sums are those of the first row, and then
// of the second.

#ifndef LIMBER_VM_FORMAT_DOT_PRODUCTS_H_
#define LIMBER_VM_FORMAT_DOT_PRODUCTS_H_

#include <algorithm>
#include <iterator>
#include <string>

#include "absl/strings/str_cat.h"
#include "limber/dtype.h"

namespace limber::vm {

struct DotProduct {
  const char* name;
  DType sum;
  DType left;
  DType right;
  bool is_matrix = false;

  int group() const { return ByteSize(sum) * (is_matrix ? 2 : 1) / ByteSize(left); }
  std::string SymbolPrefix() const { return absl::StrCat("dot.", name, "."); }
};

inline constexpr DotProduct kDotProducts[] = {
    {"bytes", DType::kInt32, DType::kUInt8, DType::kInt8},
    {"signed_bytes", DType::kInt32, DType::kInt8, DType::kInt8},
    {"unsigned_bytes", DType::kInt32, DType::kUInt8, DType::kUInt8},
    {"signed_byte_matrices", DType::kInt32, DType::kInt8, DType::kInt8, true},
    {"unsigned_byte_matrices", DType::kInt32, DType::kUInt8, DType::kUInt8, true},
    {"words", DType::kInt32, DType::kInt16, DType::kInt16},
    // The caller must know that no sum overflows, since some instructions saturate.
    {"byte_pairs", DType::kInt16, DType::kUInt8, DType::kInt8},
    // An instruction may take subnormal numbers for 0, and may round its sums to odd.
    {"bfloats", DType::kFloat32, DType::kBFloat16, DType::kBFloat16},
    {"bfloat_matrices", DType::kFloat32, DType::kBFloat16, DType::kBFloat16, true},
};

// Null if there is none. The two factors may be in either order.
inline const DotProduct* FindDotProduct(DType sum, DType left, DType right,
                                        bool is_matrix = false) {
  const auto* found = std::ranges::find_if(kDotProducts, [&](const DotProduct& known) {
    return known.sum == sum && known.is_matrix == is_matrix &&
           std::minmax(known.left, known.right) == std::minmax(left, right);
  });
  return found != std::end(kDotProducts) ? found : nullptr;
}

}  // namespace limber::vm

#endif  // LIMBER_VM_FORMAT_DOT_PRODUCTS_H_
