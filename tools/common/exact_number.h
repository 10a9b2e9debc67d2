// One type for an element of any dtype. On x86-64 and AArch64, it holds every 64-bit integer.
#ifndef LIMBER_TOOLS_COMMON_EXACT_NUMBER_H_
#define LIMBER_TOOLS_COMMON_EXACT_NUMBER_H_

#include <cstdint>

#include "limber/elements.h"

namespace limber::tools {

inline long double ExactNumberAt(const Value& tensor, int64_t index) {
  if (IsFloat(tensor.dtype())) return RealAt(tensor, index);
  const int64_t bits = IntegerAt(tensor, index);
  if (IsSigned(tensor.dtype())) return bits;
  return static_cast<uint64_t>(bits);
}

}  // namespace limber::tools

#endif  // LIMBER_TOOLS_COMMON_EXACT_NUMBER_H_
