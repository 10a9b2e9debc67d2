// Reads and writes one element of any dtype. Conversions are those of a cast in a kernel: integers
// wrap, reals round to nearest even, and a real becomes an integer by truncating and saturating,
// with NaN as 0.
#ifndef LIMBER_VM_BASE_ELEMENTS_H_
#define LIMBER_VM_BASE_ELEMENTS_H_

#include <cstdint>

#include "limber/dtype.h"

namespace limber {

// A uint64 keeps its bits.
int64_t LoadInteger(DType dtype, const void* data, int64_t index);
double LoadReal(DType dtype, const void* data, int64_t index);
void StoreInteger(DType dtype, void* data, int64_t index, int64_t value);
void StoreReal(DType dtype, void* data, int64_t index, double value);

}  // namespace limber

#endif  // LIMBER_VM_BASE_ELEMENTS_H_
