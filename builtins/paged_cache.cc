// The paged KV cache, for scripts. These check what the cache itself takes on trust.

#include "vm/cache/paged_cache.h"

#include <algorithm>
#include <cstdint>
#include <numeric>
#include <utility>

#include "builtins/families.h"
#include "vm/base/memory.h"

namespace limber::builtins {
namespace {

using vm::kPageTokens;
using vm::PagedCache;

// Room for several conversations, even where the context is short.
constexpr int64_t kLeastDefaultCapacity = 8192;

// The cache, which is now this call's alone. Null after a failure.
PagedCache* TakePaged(CallContext& context, const Value& value) {
  PagedCache* cache = PagedCache::From(value);
  if (cache == nullptr) {
    Fail(context, "expected a paged KV cache, but got %s", Describe(value));
  } else if (!cache->lock().TryTake(context)) {
    Fail(context, "the KV cache is in use by another call; give each call in progress its own");
    return nullptr;
  }
  return cache;
}

bool IsBetweenSteps(CallContext& context, const PagedCache& cache) {
  if (!cache.step().empty())
    Fail(context, "a forward step is open; call kv_state_end_forward first");
  return cache.step().empty();
}

bool HasSequence(CallContext& context, const PagedCache& cache, int64_t sequence,
                 bool is_expected = true) {
  if (cache.Has(sequence) == is_expected) return true;
  Fail(context, "the KV cache %s sequence %d", is_expected ? "has no" : "already has", sequence);
  return false;
}

// The cache in a call of the form (cache, sequence, ...), between steps.
PagedCache* TakeSequence(CallContext& context, const Arguments& arguments, bool exists = true) {
  PagedCache* cache = TakePaged(context, arguments[0]);
  const bool fits = cache != nullptr && IsBetweenSteps(context, *cache) &&
                    HasSequence(context, *cache, arguments[1].integer(), exists);
  return fits ? cache : nullptr;
}

bool ExtendOrFail(CallContext& context, PagedCache& cache, int64_t sequence, int64_t count) {
  if (!HasSequence(context, cache, sequence)) return false;
  if (std::ranges::count(cache.step(), sequence, &PagedCache::Extension::sequence) > 0) {
    Fail(context, "sequence %d is named twice", sequence);
  } else if (count > cache.layout().context - cache.Length(sequence)) {
    Fail(context, "a sequence of %d tokens cannot take %d more, since the context is %d",
         cache.Length(sequence), count, cache.layout().context);
  } else if (!cache.Extend(sequence, count)) {
    context.Fail(absl::ResourceExhaustedError(absl::StrFormat(
        "the KV cache is full: it has %d pages of %d tokens", cache.page_limit(), kPageTokens)));
  } else {
    return true;
  }
  return false;
}

Value TupleOf(CallContext& context, std::span<Value> items) {
  return ValueOrFail(context, Value::NewTuple(items));
}

}  // namespace

// (shape(layers, heads, head size), dtype, context, capacity in tokens or 0)
Value PagedCacheCreate(CallContext& context, const Arguments& arguments) {
  const Dimensions sizes = arguments[0].shape();
  const DType dtype = arguments[1].dtype();
  const int64_t longest = arguments[2].integer();
  const int64_t capacity = arguments[3].integer();
  if (sizes.size() != 3 || std::ranges::count(sizes, 0) > 0 || !IsFloat(dtype) ||
      dtype == DType::kFloat64) {
    return Fail(context,
                "a paged KV cache needs (layers, heads, head size) and a float of 16 or 32 bits, "
                "but got %s and %s",
                ShapeText(sizes), Name(dtype));
  }
  if (longest < 1 || longest > INT32_MAX || capacity < 0 || capacity > INT32_MAX)
    return Fail(context, "a KV cache cannot have a context of %d and a capacity of %d", longest,
                capacity);
  const int64_t page_bytes =
      vm::CheckedByteSize(dtype, {2, sizes[0], sizes[1], sizes[2], kPageTokens});
  const int64_t tokens = capacity > 0 ? capacity : std::max(longest, kLeastDefaultCapacity);
  int64_t pages = vm::RoundUp(tokens, kPageTokens) / kPageTokens;
  if (capacity == 0)
    pages = std::clamp<int64_t>(vm::SystemMemoryLimit() / 4 / page_bytes, 1, pages);
  if (page_bytes < 0 || vm::CheckedByteSize(DType::kUInt8, {pages, page_bytes}) < 0 ||
      pages * sizes[0] > INT32_MAX / 2)
    return Fail(context, "a KV cache of %d tokens of %s is too large", tokens, ShapeText(sizes));
  Value storage = context.NewStorage(pages * page_bytes);
  if (!storage.has_elements()) return {};
  return Value::Adopt(
      new PagedCache({sizes[0], sizes[1], sizes[2], dtype, longest}, std::move(storage)));
}

// (cache, layer, keys, values). Gives the layer's pages of keys and of values.
Value PagedCacheWrite(CallContext& context, const Arguments& arguments) {
  PagedCache* cache = TakePaged(context, arguments[0]);
  if (cache == nullptr) return {};
  const vm::CacheLayout& layout = cache->layout();
  const int64_t layer = arguments[1].integer();
  if (layer < 0 || layer >= layout.layers)
    return Fail(context, "the KV cache has %d layers, so no layer %d", layout.layers, layer);
  const int64_t shape[] = {cache->step_rows(), layout.heads, layout.head_size};
  for (const int index : {2, 3}) {
    const Value& rows = arguments[index];
    if (rows.dtype() != layout.dtype || rows.shape() != Dimensions(shape))
      return Fail(context, "this step of the KV cache takes %s rows of shape %s, but is given %s",
                  Name(layout.dtype), ShapeText(shape), Describe(rows));
  }
  cache->Write(layer, arguments[2].data(), arguments[3].data());
  Value pages[] = {cache->Keys(layer), cache->Values(layer)};
  return TupleOf(context, pages);
}

// (cache). Gives the table, each row's sequence in it, and the size of the pages' first axis.
Value PagedCacheGetPageTable(CallContext& context, const Arguments& arguments) {
  const PagedCache* cache = TakePaged(context, arguments[0]);
  if (cache == nullptr) return {};
  int64_t width = 0;
  for (const auto& extension : cache->step())
    width = std::max(width, std::ssize(cache->Pages(extension.sequence)));
  Value items[] = {NewTensor(context, DType::kInt32, {std::ssize(cache->step()), width}),
                   NewTensor(context, DType::kInt32, {cache->step_rows()}),
                   Value::Shape({cache->visible_slabs()})};
  if (!items[0].is_tensor() || !items[1].is_tensor()) return {};
  auto* table = static_cast<int32_t*>(items[0].data());
  auto* sequences = static_cast<int32_t*>(items[1].data());
  for (int32_t index = 0; const auto& extension : cache->step()) {
    const std::span<const int32_t> pages = cache->Pages(extension.sequence);
    for (const int32_t page : pages) *table++ = static_cast<int32_t>(cache->SlabOf(page));
    table = std::fill_n(table, width - std::ssize(pages), -1);
    sequences = std::fill_n(sequences, extension.count, index++);
  }
  return TupleOf(context, items);
}

// (cache)
Value PagedCacheGetPositions(CallContext& context, const Arguments& arguments) {
  const PagedCache* cache = TakePaged(context, arguments[0]);
  if (cache == nullptr) return {};
  Value positions = NewTensor(context, DType::kInt32, {cache->step_rows()});
  if (!positions.is_tensor()) return {};
  auto* next = static_cast<int32_t*>(positions.data());
  for (const auto& [sequence, first, count] : cache->step()) {
    std::iota(next, next + count, static_cast<int32_t>(first));
    next += count;
  }
  return positions;
}

Value PagedCacheCountFreePages(CallContext& context, const Arguments& arguments) {
  const PagedCache* cache = TakePaged(context, arguments[0]);
  return cache == nullptr ? Value() : Value::Int(cache->page_limit() - cache->used_pages());
}

Value PagedCacheCountTokens(CallContext& context, const Arguments& arguments) {
  const PagedCache* cache = TakePaged(context, arguments[0]);
  return cache == nullptr ? Value() : Value::Int(cache->total_length());
}

Value PagedCacheIsEmpty(CallContext& context, const Arguments& arguments) {
  const PagedCache* cache = TakePaged(context, arguments[0]);
  return cache == nullptr ? Value() : Value::Bool(cache->empty());
}

// (cache, sequence)
Value AddSequence(CallContext& context, const Arguments& arguments) {
  if (PagedCache* cache = TakeSequence(context, arguments, /*exists=*/false))
    cache->Add(arguments[1].integer());
  return {};
}

// (cache, parent, child, length). A length of -1 takes all of the parent.
Value ForkSequence(CallContext& context, const Arguments& arguments) {
  PagedCache* cache = TakeSequence(context, arguments);
  const int64_t child = arguments[2].integer();
  if (cache == nullptr || !HasSequence(context, *cache, child, /*is_expected=*/false)) return {};
  const int64_t whole = cache->Length(arguments[1].integer());
  const int64_t length = arguments[3].integer();
  if (length < -1 || length > whole)
    return Fail(context, "cannot fork a sequence of %d tokens at %d", whole, length);
  cache->Fork(arguments[1].integer(), child, length < 0 ? whole : length);
  return {};
}

// (cache, sequence)
Value RemoveSequence(CallContext& context, const Arguments& arguments) {
  if (PagedCache* cache = TakeSequence(context, arguments)) cache->Remove(arguments[1].integer());
  return {};
}

// (cache, sequence, count)
Value PopTokens(CallContext& context, const Arguments& arguments) {
  PagedCache* cache = TakeSequence(context, arguments);
  if (cache == nullptr) return {};
  const int64_t length = cache->Length(arguments[1].integer());
  const int64_t count = arguments[2].integer();
  if (count < 0 || count > length)
    return Fail(context, "cannot pop %d tokens from a sequence of %d", count, length);
  cache->Truncate(arguments[1].integer(), length - count);
  return {};
}

Value ClearSequences(CallContext& context, const Arguments& arguments) {
  if (PagedCache* cache = TakePaged(context, arguments[0])) cache->Clear();
  return {};
}

// (cache, sequences, counts). Extends all the sequences, or none.
Value BeginForward(CallContext& context, const Arguments& arguments) {
  PagedCache* cache = TakePaged(context, arguments[0]);
  if (cache == nullptr || !IsBetweenSteps(context, *cache)) return {};
  const Dimensions sequences = arguments[1].shape();
  const Dimensions counts = arguments[2].shape();
  if (sequences.size() != counts.size())
    return Fail(context, "%d sequences need as many lengths, but have %d", sequences.size(),
                counts.size());
  for (size_t i = 0; i < sequences.size(); ++i) {
    if (ExtendOrFail(context, *cache, sequences[i], counts[i])) continue;
    cache->UndoStep();
    break;
  }
  return {};
}

Value EndForward(CallContext& context, const Arguments& arguments) {
  if (PagedCache* cache = TakePaged(context, arguments[0])) cache->EndStep();
  return {};
}

}  // namespace limber::builtins
