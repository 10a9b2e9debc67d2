// Builtins that move dimensions into and out of a shape heap. Each dimension is described by two
// arguments: a code from vm/format/bytecode.h, and a number or a slot.
#include <algorithm>

#include "builtins/families.h"
#include "vm/format/bytecode.h"

namespace limber::builtins {
namespace {

using vm::MakeCode;
using vm::MatchCode;

// Anything but an int64 vector is a heap with no slots.
std::span<int64_t> Slots(const Value& heap) {
  if (!heap.is_tensor() || heap.dtype() != DType::kInt64 || heap.rank() != 1) return {};
  return {static_cast<int64_t*>(heap.data()), static_cast<size_t>(heap.shape()[0])};
}

bool Has(std::span<int64_t> slots, int64_t slot) {
  return static_cast<size_t>(slot) < slots.size();
}

[[gnu::cold, gnu::noinline]] Value BadCode(CallContext& context, const Value& heap, int64_t code,
                                           int64_t slot, bool known) {
  if (!known) return Fail(context, "%d is not a shape code", code);
  if (Has(Slots(heap), slot)) return Fail(context, "an input or a constant cannot be a shape heap");
  return Fail(context, "slot %d is outside the shape heap, which has %d: %s", slot,
              Slots(heap).size(), Describe(heap));
}

// Checks that `count` pairs are all that `arguments` has beyond its `others`.
bool HasPairs(const Arguments& arguments, int64_t count, int others) {
  return count >= 0 && count <= kMaxRank && arguments.size() == others + 2 * count;
}

[[gnu::cold, gnu::noinline]] Value WrongPairs(CallContext& context, int64_t count) {
  if (count > kMaxRank) return Fail(context, "rank %d is above the limit of %d", count, kMaxRank);
  return Fail(context, "a shape of rank %d needs a code and a number for each dimension", count);
}

// Says why Match refused. `dimension` is negative for a scalar.
[[gnu::cold, gnu::noinline]] Value Mismatch(CallContext& context, const Arguments& arguments,
                                            int dimension, int64_t value, int64_t code,
                                            int64_t number) {
  const Value& heap = arguments[1];
  std::string expected;
  if (MatchCode{code} == MatchCode::kEqualsImmediate) {
    expected = absl::StrFormat("must be %d", number);
  } else if (MatchCode{code} == MatchCode::kEqualsSlot && Has(Slots(heap), number)) {
    expected = context.DescribeSlot(heap, number);
  } else {
    return BadCode(
        context, heap, code, number,
        MatchCode{code} == MatchCode::kStore || MatchCode{code} == MatchCode::kEqualsSlot);
  }
  const std::string what = dimension < 0 ? "the value"
                                         : absl::StrFormat("dimension %d of %s", dimension,
                                                           ShapeText(arguments[0].shape()));
  return Fail(context, "%s%s is %d, but %s", Subject(arguments), what, value, expected);
}

class Matcher {
 public:
  Matcher(const CallContext& context, const Value& heap)
      : slots_(Slots(heap)), writable_(!slots_.empty() && context.MayWrite(heap)) {}

  bool Match(int64_t value, int64_t code, int64_t number) const {
    if (MatchCode{code} == MatchCode::kEqualsImmediate) return value == number;
    if (MatchCode{code} == MatchCode::kIgnore) return true;
    if (!Has(slots_, number)) return false;
    if (MatchCode{code} == MatchCode::kEqualsSlot) return value == slots_[number];
    if (MatchCode{code} != MatchCode::kStore || !writable_) return false;
    slots_[number] = value;
    return true;
  }

 private:
  std::span<int64_t> slots_;
  bool writable_;
};

bool Make(std::span<int64_t> slots, int64_t code, int64_t number, int64_t& value) {
  const bool loads = MakeCode{code} == MakeCode::kSlot && Has(slots, number);
  value = loads ? slots[number] : number;
  return loads || MakeCode{code} == MakeCode::kImmediate;
}

}  // namespace

// (size)
Value AllocShapeHeap(CallContext& context, const Arguments& arguments) {
  const int64_t size = arguments[0].integer();
  Value heap = context.TakeFrameHeap(size);
  if (!heap.is_tensor()) [[unlikely]] {
    heap = NewTensor(context, DType::kInt64, {size});
    std::ranges::fill(Slots(heap), 0);
  }
  return heap;
}

// (tensor or shape, heap, rank, (code, number)..., subject)
Value MatchShape(CallContext& context, const Arguments& arguments) {
  const Dimensions shape = arguments[0].shape();
  const int64_t rank = arguments[2].integer();
  if (!HasPairs(arguments, rank, 4)) return WrongPairs(context, rank);
  if (std::ssize(shape) != rank) return WrongRank(context, arguments, rank);
  const Matcher matcher(context, arguments[1]);
  for (int i = 0; i < rank; ++i) {
    const int64_t code = arguments[3 + 2 * i].integer();
    const int64_t number = arguments[4 + 2 * i].integer();
    if (!matcher.Match(shape[i], code, number)) {
      return Mismatch(context, arguments, i, shape[i], code, number);
    }
  }
  return {};
}

// (value, heap, code, number, subject)
Value MatchPrimValue(CallContext& context, const Arguments& arguments) {
  const int64_t value = arguments[0].integer();
  const int64_t code = arguments[2].integer();
  const int64_t number = arguments[3].integer();
  if (Matcher(context, arguments[1]).Match(value, code, number)) return {};
  return Mismatch(context, arguments, -1, value, code, number);
}

// (heap, rank, (code, number)...)
Value MakeShape(CallContext& context, const Arguments& arguments) {
  const int64_t rank = arguments[1].integer();
  if (!HasPairs(arguments, rank, 2)) return WrongPairs(context, rank);
  const std::span<int64_t> slots = Slots(arguments[0]);
  int64_t sizes[kMaxRank];
  for (int i = 0; i < rank; ++i) {
    const int64_t code = arguments[2 + 2 * i].integer();
    const int64_t number = arguments[3 + 2 * i].integer();
    if (!Make(slots, code, number, sizes[i])) {
      return BadCode(context, arguments[0], code, number, MakeCode{code} == MakeCode::kSlot);
    }
    if (sizes[i] < 0) return Fail(context, "dimension %d has the negative size %d", i, sizes[i]);
  }
  return Value::Shape({sizes, static_cast<size_t>(rank)});
}

// (heap, code, number, [dtype]). A float's slot holds the bits of a double.
Value MakePrimValue(CallContext& context, const Arguments& arguments) {
  const int64_t code = arguments[1].integer();
  const int64_t number = arguments[2].integer();
  int64_t value = 0;
  if (!Make(Slots(arguments[0]), code, number, value)) {
    return BadCode(context, arguments[0], code, number, MakeCode{code} == MakeCode::kSlot);
  }
  const DType dtype = arguments.size() > 3 ? arguments[3].dtype() : DType::kInt64;
  if (IsFloat(dtype)) return Value::Float(std::bit_cast<double>(value));
  return dtype == DType::kBool ? Value::Bool(value != 0) : Value::Int(value);
}

}  // namespace limber::builtins
