// The contiguous KV cache: rows that grow at the end, or wrap around within a window.
//
// A view copies nothing, and still never changes. Appending writes only rows that no view covers,
// and any other write to rows that a live view covers first moves the cache to new memory.
#include <algorithm>
#include <atomic>
#include <cstring>
#include <limits>
#include <memory>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "builtins/families.h"
#include "limber/call_lock.h"

namespace limber::builtins {
namespace {

using Sizes = absl::InlinedVector<int64_t, kMaxRank>;

// The memory of a cache, which its views share.
struct Rows {
  explicit Rows(Value tensor) : tensor(std::move(tensor)) {}
  const Value tensor;  // Its first dimension is the capacity.
  // A view may be read and dropped on any thread. This count orders its reads before a later write.
  std::atomic<int64_t> views = 0;
};

// What a view owns.
struct Lease final : Object {
  explicit Lease(std::shared_ptr<Rows> leased) : rows(std::move(leased)) { ++rows->views; }
  ~Lease() override { --rows->views; }
  const std::shared_ptr<Rows> rows;
};

// A method that gives false has failed the call, and has left the contents as they were.
class Cache final : public Object {
 public:
  explicit Cache(Value reserved) : rows_(std::make_shared<Rows>(std::move(reserved))) {}

  // Keeps other calls out until this one ends. Were they let in between two builtins, each call
  // would read the other's rows.
  bool Take(CallContext& context) {
    if (lock_.TryTake(context)) return true;
    Fail(context, "the KV cache is in use by another call; give each call in progress its own");
    return false;
  }

  int64_t length() const { return length_; }

  Sizes ShapeWith(int64_t length) const {
    Sizes shape(tensor().shape().begin(), tensor().shape().end());
    shape[0] = length;
    return shape;
  }

  bool Accepts(CallContext& context, const Value& rows) const {
    if (rows.dtype() == tensor().dtype() && rows.rank() == tensor().rank() &&
        rows.shape().subspan(1) == tensor().shape().subspan(1)) {
      return true;
    }
    Fail(context, "the KV cache holds %s rows of shape %s, but is given %s", Name(tensor().dtype()),
         ShapeText(tensor().shape().subspan(1)), Describe(rows));
    return false;
  }

  Value View() {
    viewed_ = std::max(viewed_, length_);
    return Value::Tensor(tensor().dtype(), ShapeWith(length_), tensor().data(), new Lease(rows_));
  }

  void Truncate(int64_t length) {
    length_ = length;
    cursor_ = std::min(cursor_, length);
  }

  // Writes `rows` from row `first`, which is at most length().
  bool Write(CallContext& context, const Value& rows, int64_t first) {
    const int64_t count = rows.shape()[0];
    if (count > std::numeric_limits<int64_t>::max() / 2 - first) {
      Fail(context, "the length of the KV cache overflows 64 bits");
      return false;
    }
    if (!Prepare(context, first, first + count)) return false;
    Copy(rows, 0, count, first);
    return true;
  }

  // Writes from the cursor up to row `window`, and what is left from row `sinks`.
  bool WriteAround(CallContext& context, const Value& rows, int64_t window, int64_t sinks) {
    const int64_t count = rows.shape()[0];
    const int64_t fitting = std::min(count, window - cursor_);
    const bool wraps = fitting < count;
    if (!Prepare(context, wraps ? sinks : cursor_, cursor_ + fitting)) return false;
    Copy(rows, 0, fitting, cursor_);
    if (wraps) Copy(rows, fitting, count - fitting, sinks);
    return true;
  }

 private:
  const Value& tensor() const { return rows_->tensor; }

  int64_t RowBytes() const {
    int64_t bytes = ByteSize(tensor().dtype());
    for (int64_t size : tensor().shape().subspan(1)) bytes *= size;
    return bytes;
  }

  // Makes the rows from `first` to below `end` exist, out of any view's sight.
  bool Prepare(CallContext& context, int64_t first, int64_t end) {
    if (rows_->views == 0) viewed_ = 0;
    const int64_t capacity = tensor().shape()[0];
    if (end <= capacity && first >= viewed_) return true;
    const int64_t doubled = 2 * std::min(capacity, std::numeric_limits<int64_t>::max() / 2);
    Value moved = NewTensor(context, tensor().dtype(),
                            ShapeWith(end <= capacity ? capacity : std::max(end, doubled)));
    if (!moved.is_tensor()) return false;
    std::memcpy(moved.data(), tensor().data(), length_ * RowBytes());
    rows_ = std::make_shared<Rows>(std::move(moved));
    viewed_ = 0;
    return true;
  }

  void Copy(const Value& source, int64_t from, int64_t count, int64_t to) {
    const int64_t bytes = RowBytes();
    std::copy_n(static_cast<const char*>(source.data()) + from * bytes, count * bytes,
                static_cast<char*>(tensor().data()) + to * bytes);
    cursor_ = to + count;
    length_ = std::max(length_, cursor_);
  }

  CallLock lock_;  // For all below.
  std::shared_ptr<Rows> rows_;
  int64_t length_ = 0;
  int64_t cursor_ = 0;  // The row after the last one written.
  int64_t viewed_ = 0;  // No live view has more rows.
};

// The cache, which is now this call's alone. Null after a failure.
Cache* AsCache(CallContext& context, const Value& value) {
  Cache* cache = value.is(Kind::kObject) ? dynamic_cast<Cache*>(value.object()) : nullptr;
  if (cache == nullptr) Fail(context, "expected a KV cache, but got %s", Describe(value));
  return cache != nullptr && cache->Take(context) ? cache : nullptr;
}

// The cache in a call of the form (cache, rows, ...), if the rows suit it.
Cache* Receiver(CallContext& context, const Arguments& arguments) {
  Cache* cache = AsCache(context, arguments[0]);
  return cache != nullptr && cache->Accepts(context, arguments[1]) ? cache : nullptr;
}

// The distinct caches in a tuple. None after a failure.
std::vector<Cache*> AsCaches(CallContext& context, const Value& tuple) {
  std::vector<Cache*> caches;
  for (const Value& item : tuple.items()) {
    if (caches.emplace_back(AsCache(context, item)) == nullptr) return {};
  }
  std::ranges::sort(caches);
  caches.erase(std::unique(caches.begin(), caches.end()), caches.end());
  return caches;
}

}  // namespace

// (initial rows, reserved shape, length). A negative length keeps all of the initial rows.
Value CacheCreate(CallContext& context, const Arguments& arguments) {
  const Value& initial = arguments[0];
  const int64_t length = arguments[2].integer();
  if (arguments[1].rank() == 0) return Fail(context, "a KV cache needs at least one dimension");
  Value reserved = NewTensor(context, initial.dtype(), arguments[1].shape());
  if (!reserved.is_tensor()) return {};
  auto* cache = new Cache(std::move(reserved));
  Value result = Value::Adopt(cache);
  if (!cache->Accepts(context, initial)) return {};
  if (length > initial.shape()[0]) {
    return Fail(context, "a KV cache cannot start with %d rows when it is given %d", length,
                initial.shape()[0]);
  }
  const Value kept = length < 0 ? initial : initial.Reshaped(cache->ShapeWith(length));
  return cache->Write(context, kept, 0) ? result : Value();
}

// (cache, rows)
Value CacheAppend(CallContext& context, const Arguments& arguments) {
  Cache* cache = Receiver(context, arguments);
  if (cache == nullptr || !cache->Write(context, arguments[1], cache->length())) return {};
  return arguments[0];
}

// (cache, rows). Replaces every row.
Value CacheUpdate(CallContext& context, const Arguments& arguments) {
  Cache* cache = Receiver(context, arguments);
  if (cache == nullptr) return {};
  if (arguments[1].shape()[0] != cache->length()) {
    return Fail(context, "the KV cache has %d rows, but the update has %d", cache->length(),
                arguments[1].shape()[0]);
  }
  return cache->Write(context, arguments[1], 0) ? arguments[0] : Value();
}

// (cache, [shape])
Value CacheView(CallContext& context, const Arguments& arguments) {
  if (arguments.size() > 2) return Fail(context, "a view of a KV cache takes at most one shape");
  Cache* cache = AsCache(context, arguments[0]);
  if (cache == nullptr) return {};
  Value view = cache->View();
  if (arguments.size() == 2 && arguments[1].shape() != view.shape()) {
    return Fail(context, "the KV cache has shape %s, but the view asks for %s",
                ShapeText(view.shape()), ShapeText(arguments[1].shape()));
  }
  return view;
}

// (cache, rows, window, [sinks]). The first `sinks` rows are never overwritten.
Value CacheWindowOverride(CallContext& context, const Arguments& arguments) {
  Cache* cache = Receiver(context, arguments);
  if (cache == nullptr) return {};
  const int64_t count = arguments[1].shape()[0];
  const int64_t window = arguments[2].integer();
  const int64_t sinks = arguments.size() > 3 ? arguments[3].integer() : 0;
  if (sinks < 0 || window < sinks || count > window - sinks) {
    return Fail(context, "%d rows do not fit in a window of %d with %d sinks", count, window,
                sinks);
  }
  if (cache->length() > window) {
    return Fail(context, "the KV cache has %d rows, which is more than its window of %d",
                cache->length(), window);
  }
  return cache->WriteAround(context, arguments[1], window, sinks) ? arguments[0] : Value();
}

// (caches, count). Drops the last rows of all the caches, or of none.
Value CacheArrayPop(CallContext& context, const Arguments& arguments) {
  const std::vector<Cache*> caches = AsCaches(context, arguments[0]);
  const int64_t count = arguments[1].integer();
  for (const Cache* cache : caches) {
    if (count < 0 || count > cache->length()) {
      return Fail(context, "cannot pop %d rows from a KV cache of %d", count, cache->length());
    }
  }
  for (Cache* cache : caches) cache->Truncate(cache->length() - count);
  return {};
}

// (caches)
Value CacheArrayClear(CallContext& context, const Arguments& arguments) {
  for (Cache* cache : AsCaches(context, arguments[0])) cache->Truncate(0);
  return {};
}

}  // namespace limber::builtins
