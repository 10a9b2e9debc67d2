// ONNX's sequences of tensors. A sequence is a tuple, or else an object that these builtins made.
// None of them changes a sequence: each gives a new one.

#include <deque>
#include <memory>
#include <mutex>
#include <optional>
#include <utility>
#include <vector>

#include "builtins/families.h"

namespace limber::builtins {
namespace {

// The first items of a list, which it may share with longer sequences. So appending to the longest
// of them, as a loop does, copies nothing.
class Sequence final : public Object {
 public:
  explicit Sequence(std::deque<Value> items)
      : size_(std::ssize(items)), list_(std::make_shared<List>()) {
    list_->items = std::move(items);
  }

  int64_t size() const { return size_; }
  Value at(int64_t position) const {
    const std::lock_guard lock(list_->mutex);
    return list_->items[position];
  }

  // None if another sequence has already taken the place.
  Value WithLast(const Value& item) const {
    const std::lock_guard lock(list_->mutex);
    if (std::ssize(list_->items) > size_) return {};
    list_->items.push_back(item);
    return First(size_ + 1);
  }
  Value First(int64_t count) const { return Value::Adopt(new Sequence(count, list_)); }

 private:
  struct List {
    std::mutex mutex;
    std::deque<Value> items;  // They own their memory.
  };

  Sequence(int64_t size, std::shared_ptr<List> list) : size_(size), list_(std::move(list)) {}

  const int64_t size_;
  const std::shared_ptr<List> list_;
};

// Either form of a sequence.
class Items {
 public:
  static std::optional<Items> Of(CallContext& context, const Value& value) {
    if (value.is(Kind::kTuple)) return Items(context, value, nullptr);
    if (const auto* made = dynamic_cast<const Sequence*>(value.object()))
      return Items(context, value, made);
    Fail(context, "expected a sequence, but got another object");
    return std::nullopt;
  }

  const Sequence* made() const { return made_; }
  int64_t size() const { return made_ != nullptr ? made_->size() : std::ssize(tuple_.items()); }
  Value operator[](int64_t position) const {
    if (made_ != nullptr) return made_->at(position);
    // What is inside an input is an input too.
    return tuple_.has_owner() ? tuple_.items()[position] : tuple_.items()[position].Borrowed();
  }

  // A negative position counts from the end. `beyond` is how far past the last item it may be.
  std::optional<int64_t> Find(int64_t position, int64_t beyond = 0) const {
    if (position >= -size() && position < size() + beyond)
      return position < 0 ? position + size() : position;
    Fail(context_, "position %d is outside a sequence of %d", position, size());
    return std::nullopt;
  }

  // Copies that may outlive the call.
  std::optional<std::deque<Value>> Kept() const {
    std::deque<Value> items;
    for (int64_t i = 0; i < size(); ++i) {
      const Value item = (*this)[i];
      if (!item.is_tensor()) Fail(context_, "a sequence holds tensors, but has %s", Describe(item));
      if (!item.is_tensor() || !items.emplace_back(Writable(context_, item)).is_tensor())
        return std::nullopt;
    }
    return items;
  }

 private:
  Items(CallContext& context, const Value& tuple, const Sequence* made)
      : context_(context), tuple_(tuple), made_(made) {}

  CallContext& context_;
  const Value& tuple_;
  const Sequence* made_;
};

}  // namespace

// (sequence). Gives a shape of one size.
Value SequenceLength(CallContext& context, const Arguments& arguments) {
  const std::optional<Items> items = Items::Of(context, arguments[0]);
  return items ? Value::Shape({items->size()}) : Value();
}

// (sequence, position)
Value SequenceAt(CallContext& context, const Arguments& arguments) {
  const std::optional<Items> items = Items::Of(context, arguments[0]);
  const std::optional<int64_t> position =
      items ? items->Find(arguments[1].integer()) : std::nullopt;
  return items && position ? (*items)[*position] : Value();
}

// (sequence, tensor, [position])
Value SequenceInsert(CallContext& context, const Arguments& arguments) {
  const std::optional<Items> items = Items::Of(context, arguments[0]);
  if (!items) return {};
  const std::optional<int64_t> position =
      items->Find(arguments.size() > 2 ? arguments[2].integer() : items->size(), 1);
  const Value item = position ? Writable(context, arguments[1]) : Value();
  if (!position || !item.is_tensor()) return {};
  if (items->made() != nullptr && position == items->size()) {
    if (Value longer = items->made()->WithLast(item); longer.has_owner()) return longer;
  }
  std::optional<std::deque<Value>> kept = items->Kept();
  if (!kept) return {};
  kept->insert(kept->begin() + *position, item);
  return Value::Adopt(new Sequence(*std::move(kept)));
}

// (sequence, position)
Value SequenceErase(CallContext& context, const Arguments& arguments) {
  const std::optional<Items> items = Items::Of(context, arguments[0]);
  const std::optional<int64_t> position =
      items ? items->Find(arguments[1].integer()) : std::nullopt;
  if (!items || !position) return {};
  if (items->made() != nullptr && position == items->size() - 1)
    return items->made()->First(*position);
  std::optional<std::deque<Value>> kept = items->Kept();
  if (!kept) return {};
  kept->erase(kept->begin() + *position);
  return Value::Adopt(new Sequence(*std::move(kept)));
}

// (sequence or none)
Value SequenceToTuple(CallContext& context, const Arguments& arguments) {
  if (!arguments[0].is(Kind::kObject)) return arguments[0];
  const std::optional<Items> items = Items::Of(context, arguments[0]);
  if (!items) return {};
  std::vector<Value> all(items->size());
  for (int64_t i = 0; i < items->size(); ++i) all[i] = (*items)[i];
  return ValueOrFail(context, Value::NewTuple(all));
}

// (tensor or sequence). Gives a shape of one size: the rank, or that of the first item.
Value RankOf(CallContext& context, const Arguments& arguments) {
  if (arguments[0].is_tensor()) return Value::Shape({arguments[0].rank()});
  const std::optional<Items> items = Items::Of(context, arguments[0]);
  return items && items->Find(0) ? Value::Shape({(*items)[0].rank()}) : Value();
}

}  // namespace limber::builtins
