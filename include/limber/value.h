// Value: the one dynamically typed value of the public API and of the VM's registers.
#ifndef LIMBER_VALUE_H_
#define LIMBER_VALUE_H_

#include <bit>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "limber/dtype.h"
#include "limber/object.h"

namespace limber {

inline constexpr int kMaxRank = 12;
// Tuples and closures nest no deeper, so that walking or freeing one cannot overflow the stack.
inline constexpr int kMaxNesting = 256;

// Where a tensor lies. limber/device.h moves tensors between these.
inline constexpr int kHost = 0;
inline constexpr int kOpenCl = 1;
inline constexpr int kCuda = 2;

using Dimensions = absl::Span<const int64_t>;

// What a function value calls. `home` holds its code, and is kept alive by owned function values.
struct Callable {
  const Object* home = nullptr;
};

// A Value holds its dimensions inline, so making a shape, a view or a tensor on storage never
// allocates. Copies are shallow. A string, tensor, storage, tuple or function with no owner is
// *borrowed*: it is valid only as long as what it points to. Tensors are dense and row-major.
//
// An accessor may be used only on the kinds that its comment or name gives.
class Value {
 public:
  enum class Kind : uint8_t {
    kNone,
    kBool,
    kInt,
    kFloat,
    kDType,
    kShape,
    kString,
    kTensor,
    kStorage,
    kTuple,
    kFunction,
    kObject,
    kStrings,  // An array of byte strings, with a shape. Kernels do not take it.
  };

  Value() : Value(Tag(Kind::kNone), 0, nullptr) {}
  Value(const Value& other) : Value(other.tag_, other.payload_, Share(other.owner_)) {
    CopyDimensions(other.dimensions_);
  }
  Value(Value&& other) noexcept : Value(other.tag_, other.payload_, other.owner_) {
    CopyDimensions(other.dimensions_);
    other.Forget();
  }
  Value& operator=(const Value& other) { return *this = Value(other); }
  Value& operator=(Value&& other) noexcept {
    if (this == &other) return *this;
    const Object* previous = owner_;
    tag_ = other.tag_;
    payload_ = other.payload_;
    owner_ = other.owner_;
    CopyDimensions(other.dimensions_);
    other.Forget();
    if (previous != nullptr) previous->Release();
    return *this;
  }
  ~Value() {
    if (owner_ != nullptr) owner_->Release();
  }

  static Value Bool(bool value) { return {Tag(Kind::kBool, DType::kBool), value, nullptr}; }
  static Value Int(int64_t value) { return {Tag(Kind::kInt, DType::kInt64), value, nullptr}; }
  static Value Float(double value) {
    return {Tag(Kind::kFloat, DType::kFloat64), std::bit_cast<int64_t>(value), nullptr};
  }
  static Value OfDType(DType dtype) { return {Tag(Kind::kDType, dtype), 0, nullptr}; }
  // Copies `text`.
  static Value String(std::string_view text);
  // Takes over one reference to `object`.
  static Value Adopt(Object* object) { return {Tag(Kind::kObject), Address(object), object}; }

  // These three fail on a negative or overflowing size, or more than kMaxRank dimensions.
  static absl::StatusOr<Value> NewShape(Dimensions shape);
  // The elements are uninitialised and 64-byte aligned.
  static absl::StatusOr<Value> NewTensor(DType dtype, Dimensions shape);
  static absl::StatusOr<Value> BorrowTensor(DType dtype, Dimensions shape, const void* data);

  // Fails unless `shape` has as many elements as there are `strings`.
  static absl::StatusOr<Value> NewStrings(Dimensions shape, std::vector<std::string> strings);

  // These two move from their span, and fail beyond kMaxNesting.
  static absl::StatusOr<Value> NewTuple(std::span<Value> items);
  static absl::StatusOr<Value> NewClosure(const Callable* callable, std::span<Value> captures);

  // Unchecked forms, for dimensions that are known to be valid. They take over one reference to
  // `owner`, which is null for a borrowed value.
  static Value Shape(Dimensions shape) {
    return {Tag(Kind::kShape, DType::kInt64, shape.size()), 0, nullptr, shape.data()};
  }
  static Value Tensor(DType dtype, Dimensions shape, const void* data, const Object* owner) {
    return {Tag(Kind::kTensor, dtype, shape.size()), Address(data), owner, shape.data()};
  }
  static Value Storage(void* data, int64_t bytes, const Object* owner) {
    return {Tag(Kind::kStorage, DType::kUInt8, 1), Address(data), owner, &bytes};
  }
  // `list` is the runtime's own.
  static Value Tuple(const Object* list, const Object* owner) {
    return {Tag(Kind::kTuple), Address(list), owner};
  }
  static Value Function(const Callable* callable) {
    return {Tag(Kind::kFunction), Address(callable), nullptr};
  }

  Kind kind() const { return static_cast<Kind>(tag_ & 0xff); }
  bool is(Kind kind) const { return this->kind() == kind; }
  bool is_tensor() const { return is(Kind::kTensor); }
  bool is_strings() const { return is(Kind::kStrings); }

  bool has_elements() const { return is_tensor() || is(Kind::kStorage); }

  // Of a tensor, a scalar or a dtype.
  DType dtype() const { return static_cast<DType>((tag_ >> kDTypeShift) & 0xff); }
  // Of a tensor or storage, whose data() is no pointer unless this is kHost. For any other value,
  // it is kHost unless that is a tuple that holds something which lies elsewhere.
  int device() const { return static_cast<int>((tag_ >> kDeviceShift) & 0xff); }
  // Unchecked: says where a value from one of the unchecked forms lies.
  Value&& On(int device) && {
    tag_ |= static_cast<uint32_t>(device) << kDeviceShift;
    return std::move(*this);
  }

  // Of a tensor, strings or a shape. Storage reads as a vector of bytes.
  int rank() const { return static_cast<int>(tag_ >> kRankShift); }
  Dimensions shape() const { return {dimensions_, static_cast<size_t>(rank())}; }
  int64_t element_count() const {
    int64_t count = 1;
    for (int64_t size : shape()) count *= size;
    return count;
  }
  // Of a tensor or storage.
  int64_t byte_size() const { return element_count() * ByteSize(dtype()); }
  void* data() const { return std::bit_cast<void*>(payload_); }

  // Of an int or a bool.
  int64_t integer() const { return payload_; }
  double real() const { return std::bit_cast<double>(payload_); }
  std::string_view string() const { return {static_cast<const char*>(data()), length()}; }
  std::span<const std::string> strings() const {
    return {static_cast<const std::string*>(data()), static_cast<size_t>(element_count())};
  }
  // The items of a tuple, or the captured values of a function.
  std::span<const Value> items() const;
  const Callable* callable() const { return static_cast<const Callable*>(data()); }
  Object* object() const { return static_cast<Object*>(data()); }

  // A tensor on this tensor's or storage's memory, which must be large enough.
  Value View(DType dtype, Dimensions shape, int64_t byte_offset) const {
    const uint32_t tag = Tag(Kind::kTensor, dtype, shape.size()) | (tag_ & 0xffU << kDeviceShift);
    return {tag, payload_ + byte_offset, Share(owner_), shape.data()};
  }
  // The same memory, from a vector of bytes.
  Value AsStorage() const {
    return {Tag(Kind::kStorage, DType::kUInt8, 1) | (tag_ & 0xffU << kDeviceShift), payload_,
            Share(owner_), dimensions_};
  }
  // A view of a tensor or of strings, with the same element count.
  Value Reshaped(Dimensions shape) const { return Part(shape, 0); }
  // The same, but of the elements from `first` on, of which there must be enough.
  Value Part(Dimensions shape, int64_t first) const {
    if (!is_strings()) return View(dtype(), shape, first * ByteSize(dtype()));
    return {Tag(Kind::kStrings, DType::kUInt8, shape.size()), Address(strings().data() + first),
            Share(owner_), shape.data()};
  }

  // The same value with no claim on its memory. Closures, objects and strings keep their owner.
  Value Borrowed() const {
    return {tag_, payload_, kind() >= Kind::kFunction ? Share(owner_) : nullptr, dimensions_};
  }
  // Whether this, or anything inside it, is borrowed.
  bool borrows() const {
    if (kind() < Kind::kString) return false;
    return owner_ == nullptr || ((is(Kind::kTuple) || is(Kind::kFunction)) && HoldsBorrowed());
  }
  bool has_owner() const { return owner_ != nullptr; }
  const Object* owner() const { return owner_; }
  // The same value with everything that is borrowed copied.
  absl::StatusOr<Value> Owned() const;

  // Where the address or scalar lies in a Value, for code that passes it on without looking.
  static constexpr size_t kPayloadOffset = 8;

 private:
  static constexpr int kDTypeShift = 8;
  static constexpr int kDeviceShift = 16;
  static constexpr int kRankShift = 24;

  Value(uint32_t tag, int64_t payload, const Object* owner)
      : tag_(tag), payload_(payload), owner_(owner) {}
  Value(uint32_t tag, int64_t payload, const Object* owner, const int64_t* dimensions)
      : Value(tag, payload, owner) {
    CopyDimensions(dimensions);
  }

  static constexpr uint32_t Tag(Kind kind, DType dtype = DType::kBool, size_t rank = 0) {
    return static_cast<uint32_t>(kind) | static_cast<uint32_t>(dtype) << kDTypeShift |
           static_cast<uint32_t>(rank) << kRankShift;
  }
  static int64_t Address(const void* pointer) { return std::bit_cast<int64_t>(pointer); }
  static const Object* Share(const Object* owner) {
    if (owner != nullptr) owner->Retain();
    return owner;
  }

  // Word by word: a wide load of words that were just stored singly stalls the processor.
  void CopyDimensions(const int64_t* source) {
    const volatile int64_t* words = source;
    for (int i = 0, count = rank(); i < count; ++i) dimensions_[i] = words[i];
  }
  void Forget() {
    tag_ = Tag(Kind::kNone);
    owner_ = nullptr;
  }
  size_t length() const { return static_cast<size_t>(dimensions_[0]); }
  bool HoldsBorrowed() const;

  // Kind, dtype, device and rank share one word, which is always stored whole.
  uint32_t tag_;
  int64_t payload_;
  const Object* owner_;
  int64_t dimensions_[kMaxRank];  // Only the first rank() are initialised.
};

// "tensor", "shape", "int" and so on.
std::string_view Name(Value::Kind kind);

// One line without a tensor's elements: "float32 tensor (2, 3)", "shape (4,)", "int 7".
std::string Describe(const Value& value);

// "(2, 3)".
std::string ShapeText(Dimensions shape);

}  // namespace limber

#endif  // LIMBER_VALUE_H_
