// The parts of Value that allocate: strings, tensors, tuples, closures and owned copies.
#include "limber/value.h"

#include <algorithm>
#include <cstddef>
#include <memory>
#include <new>
#include <vector>

#include "absl/strings/str_join.h"
#include "limber/builtin.h"
#include "limber/device.h"
#include "vm/base/errors.h"
#include "vm/base/memory.h"
#include "vm/values/owning.h"

namespace limber {
namespace {

using Kind = Value::Kind;

struct Text final : Object {
  explicit Text(std::string_view text) : text(text) {}
  const std::string text;
};

struct Texts final : Object {
  explicit Texts(std::vector<std::string> texts) : texts(std::move(texts)) {}
  const std::vector<std::string> texts;
};

// The items of a tuple or the captures of a closure, which follow it in the same allocation.
class List final : public Object {
 public:
  // Moves from `items` if it can. Allocates unless it is given a `block`.
  template <typename Items>
  static absl::StatusOr<const List*> New(const Items& items, const Object* home,
                                         void* block = nullptr);

  // The list behind a tuple or a function, or null if there is none.
  static const List* Of(const Value& value) {
    if (value.is(Kind::kTuple)) return static_cast<const List*>(value.data());
    if (value.is(Kind::kFunction) && value.has_owner()) {
      return std::bit_cast<const List*>(value.shape()[0]);
    }
    return nullptr;
  }

  std::span<const Value> items() const { return {reinterpret_cast<const Value*>(this + 1), size_}; }
  bool borrows() const { return borrows_; }
  int device() const { return device_; }

 private:
  List(size_t size, int depth, bool borrows, int device, const Object* home)
      : size_(size), depth_(depth), borrows_(borrows), device_(device), home_(home) {
    if (home_ != nullptr) home_->Retain();
  }

  void Destroy() const override {
    std::destroy(items().begin(), items().end());
    if (home_ != nullptr) home_->Release();
    void* block = const_cast<List*>(this);
    this->~List();
    ::operator delete(block);
  }

  size_t size_;
  int depth_;
  bool borrows_;
  uint8_t device_;
  const Object* home_;
};

template <typename Items>
absl::StatusOr<const List*> List::New(const Items& items, const Object* home, void* block) {
  const auto size = static_cast<int64_t>(items.size());
  int depth = 1;
  bool borrows = false;
  int device = kHost;
  for (int i = 0; i < size; ++i) {
    if (const List* inner = Of(items[i])) depth = std::max(depth, inner->depth_ + 1);
    borrows = borrows || items[i].borrows();
    device = std::max(device, items[i].device());
  }
  if (depth > kMaxNesting) {
    return Exhausted("tuples and closures nest beyond the depth limit of %d", kMaxNesting);
  }
  if (block == nullptr) block = ::operator new(vm::TupleBytes(size), std::nothrow);
  if (block == nullptr) return vm::OutOfMemory(vm::TupleBytes(size), nullptr);
  List* list = new (block) List(size, depth, borrows, device, home);
  auto* places = reinterpret_cast<Value*>(list + 1);
  for (int i = 0; i < size; ++i) new (places + i) Value(std::move(items[i]));
  return list;
}

absl::Status CheckShape(DType dtype, Dimensions shape) {
  if (shape.size() > kMaxRank) {
    return Invalid("rank %d is above the limit of %d", shape.size(), kMaxRank);
  }
  return vm::CheckedByteSize(dtype, shape) < 0 ? vm::SizeError(dtype, shape) : absl::OkStatus();
}

absl::StatusOr<Value> OwnItems(const Value& value, vm::MemoryBudget* budget) {
  std::vector<Value> items;
  items.reserve(value.items().size());
  for (const Value& item : value.items()) {
    LIMBER_ASSIGN_OR_RETURN(items.emplace_back(),
                            vm::Own(value.has_owner() ? item : item.Borrowed(), budget));
  }
  if (value.is(Kind::kTuple)) return Value::NewTuple(items);
  return Value::NewClosure(value.callable(), items);
}

}  // namespace

absl::StatusOr<Value> vm::Own(const Value& value, MemoryBudget* budget) {
  if (!value.borrows()) return value;
  if (value.is(Kind::kString)) return Value::String(value.string());
  if (value.has_elements()) return CopyOf(value, value.device(), budget);
  return OwnItems(value, budget);
}

absl::Status vm::SizeError(DType dtype, Dimensions shape) {
  for (int64_t size : shape) {
    if (size < 0) return Invalid("shape %s has the negative size %d", ShapeText(shape), size);
  }
  return Invalid("the memory size of %s %s overflows 64 bits", Name(dtype), ShapeText(shape));
}

absl::StatusOr<Value> vm::NewStorage(int64_t bytes, MemoryBudget* budget) {
  const Allocation block = Allocate(bytes, budget);
  if (block.owner == nullptr) return OutOfMemory(bytes, budget);
  return Value::Storage(block.data, bytes, block.owner);
}

int64_t vm::TupleBytes(int64_t size) { return sizeof(List) + size * sizeof(Value); }

absl::StatusOr<Value> vm::MakeTuple(const Arguments& items, void* block) {
  LIMBER_ASSIGN_OR_RETURN(const List* list, List::New(items, nullptr, block));
  return Value::Tuple(list, block == nullptr ? list : nullptr).On(list->device());
}

Value Value::String(std::string_view text) {
  const Text* owner = new Text(text);
  const auto length = static_cast<int64_t>(text.size());
  return {Tag(Kind::kString, DType::kUInt8, 1), Address(owner->text.data()), owner, &length};
}

absl::StatusOr<Value> Value::NewShape(Dimensions shape) {
  if (shape.size() > kMaxRank || std::ranges::any_of(shape, [](int64_t n) { return n < 0; })) {
    return CheckShape(DType::kUInt8, shape);
  }
  return Shape(shape);
}

absl::StatusOr<Value> Value::NewTensor(DType dtype, Dimensions shape) {
  LIMBER_RETURN_IF_ERROR(CheckShape(dtype, shape));
  const int64_t bytes = vm::CheckedByteSize(dtype, shape);
  const vm::Allocation storage = vm::Allocate(bytes, nullptr);
  if (storage.owner == nullptr) return vm::OutOfMemory(bytes, nullptr);
  return Tensor(dtype, shape, storage.data, storage.owner);
}

absl::StatusOr<Value> Value::BorrowTensor(DType dtype, Dimensions shape, const void* data) {
  LIMBER_RETURN_IF_ERROR(CheckShape(dtype, shape));
  return Tensor(dtype, shape, data, nullptr);
}

absl::StatusOr<Value> Value::NewStrings(Dimensions shape, std::vector<std::string> strings) {
  LIMBER_RETURN_IF_ERROR(CheckShape(DType::kUInt8, shape));
  if (Shape(shape).element_count() != std::ssize(strings))
    return Invalid("%d strings cannot have the shape %s", strings.size(), ShapeText(shape));
  const Texts* owner = new Texts(std::move(strings));
  return Value(Tag(Kind::kStrings, DType::kUInt8, shape.size()), Address(owner->texts.data()),
               owner, shape.data());
}

absl::StatusOr<Value> Value::NewTuple(std::span<Value> items) {
  LIMBER_ASSIGN_OR_RETURN(const List* list, List::New(items, nullptr));
  return Tuple(list, list).On(list->device());
}

absl::StatusOr<Value> Value::NewClosure(const Callable* callable, std::span<Value> captures) {
  LIMBER_ASSIGN_OR_RETURN(const List* list, List::New(captures, callable->home));
  // The payload is taken by the callable, so the list's address rides as the one dimension.
  const int64_t address = Address(list);
  return Value(Tag(Kind::kFunction, DType::kBool, 1), Address(callable), list, &address);
}

std::span<const Value> Value::items() const {
  const List* list = List::Of(*this);
  return list != nullptr ? list->items() : std::span<const Value>();
}

bool Value::HoldsBorrowed() const { return List::Of(*this)->borrows(); }

absl::StatusOr<Value> Value::Owned() const {
  static_assert(offsetof(Value, payload_) == kPayloadOffset);
  return vm::Own(*this, nullptr);
}

std::string_view Name(Value::Kind kind) {
  constexpr std::string_view kNames[] = {"none",     "bool",   "int",    "float",   "dtype",
                                         "shape",    "string", "tensor", "storage", "tuple",
                                         "function", "object", "strings"};
  return kNames[static_cast<int>(kind)];
}

std::string ShapeText(Dimensions shape) {
  return "(" + absl::StrJoin(shape, ", ") + (shape.size() == 1 ? ",)" : ")");
}

std::string Describe(const Value& value) {
  switch (value.kind()) {
    case Kind::kBool:
      return value.integer() != 0 ? "bool true" : "bool false";
    case Kind::kInt:
      return absl::StrFormat("int %d", value.integer());
    case Kind::kFloat:
      return absl::StrFormat("float %g", value.real());
    case Kind::kDType:
      return absl::StrFormat("dtype %s", Name(value.dtype()));
    case Kind::kShape:
      return "shape " + ShapeText(value.shape());
    case Kind::kString:
      return absl::StrFormat("string \"%s\"", value.string());
    case Kind::kTensor:
      return absl::StrFormat("%s tensor %s%s%s", Name(value.dtype()), ShapeText(value.shape()),
                             value.device() == kHost ? "" : " on ",
                             value.device() == kHost ? "" : DeviceName(value.device()));
    case Kind::kStrings:
      return "strings " + ShapeText(value.shape());
    case Kind::kStorage:
      return absl::StrFormat("storage of %d bytes", value.byte_size());
    case Kind::kTuple:
      return absl::StrFormat("tuple of %d", value.items().size());
    default:
      return std::string(Name(value.kind()));
  }
}

}  // namespace limber
