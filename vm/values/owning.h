// Sizes values, and makes ones that own their memory.
#ifndef LIMBER_VM_VALUES_OWNING_H_
#define LIMBER_VM_VALUES_OWNING_H_

#include <cstdint>

#include "absl/status/statusor.h"
#include "limber/value.h"
#include "vm/base/memory.h"

namespace limber {
class Arguments;
}  // namespace limber

namespace limber::vm {

// Says why CheckedByteSize gave -1.
absl::Status SizeError(DType dtype, Dimensions shape);

// Storage of its own, as from Allocate.
absl::StatusOr<Value> NewStorage(int64_t bytes, MemoryBudget* budget);

// A finished copy of a tensor or storage, on `device`.
absl::StatusOr<Value> CopyOf(const Value& memory, int device, MemoryBudget* budget);

// Value::Owned, with the copies charged to `budget`.
absl::StatusOr<Value> Own(const Value& value, MemoryBudget* budget);

// A tuple of copies of `items`. Given a `block` of TupleBytes, it is built there and borrowed, and
// nothing will destroy its items.
absl::StatusOr<Value> MakeTuple(const Arguments& items, void* block);
int64_t TupleBytes(int64_t size);

}  // namespace limber::vm

#endif  // LIMBER_VM_VALUES_OWNING_H_
