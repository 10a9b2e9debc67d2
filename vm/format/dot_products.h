// The dot products that stored bitcode may call. They keep it portable: the loader replaces each
// call with the target's instruction, or with plain arithmetic, just before it generates code.
//
//   sums = dot.NAME.LANES(sums, left, right)
//
// All three operands are vectors of one type. A lane of `left` or `right` holds a group of narrow
// numbers, lowest first, and each lane of the result gains the products of its two groups.

#ifndef LIMBER_VM_FORMAT_DOT_PRODUCTS_H_
#define LIMBER_VM_FORMAT_DOT_PRODUCTS_H_

#include <string>

#include "absl/strings/str_cat.h"
#include "limber/dtype.h"

namespace limber::vm {

struct DotProduct {
  const char* name;
  DType sum;
  DType left;
  DType right;

  int group() const { return ByteSize(sum) / ByteSize(left); }
  std::string SymbolPrefix() const { return absl::StrCat("dot.", name, "."); }
};

inline constexpr DotProduct kDotProducts[] = {
    {"bytes", DType::kInt32, DType::kUInt8, DType::kInt8},
    {"words", DType::kInt32, DType::kInt16, DType::kInt16},
    // The caller must know that no sum overflows, since some instructions saturate.
    {"byte_pairs", DType::kInt16, DType::kUInt8, DType::kInt8},
    // An instruction may take subnormal numbers for 0.
    {"bfloats", DType::kFloat32, DType::kBFloat16, DType::kBFloat16},
};

}  // namespace limber::vm

#endif  // LIMBER_VM_FORMAT_DOT_PRODUCTS_H_
