// Builtins whose results' sizes depend on the data: unique and nonzero.
#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>
#include <vector>

#include "builtins/families.h"
#include "limber/elements.h"

namespace limber::builtins {
namespace {

constexpr int64_t kHighest = INT64_MAX;

// An integer that sorts as the element does. Both zeros have one key, and NaN has the highest.
int64_t SortKey(const Value& tensor, int64_t index) {
  if (tensor.dtype() == DType::kUInt64) return IntegerAt(tensor, index) ^ INT64_MIN;
  if (!IsFloat(tensor.dtype())) return IntegerAt(tensor, index);
  const double value = RealAt(tensor, index);
  if (std::isnan(value)) return kHighest;
  const auto magnitude = std::bit_cast<int64_t>(std::abs(value));
  return value < 0 ? -magnitude : magnitude;
}

// A tensor as `count` slices along one axis. Each is `outer` runs of `inner` elements.
struct Slices {
  const Value& tensor;
  int64_t outer;
  int64_t count;
  int64_t inner;

  int64_t size() const { return outer * inner; }
  int64_t Position(int64_t slice, int64_t element) const {
    return (element / inner * count + slice) * inner + element % inner;
  }
};

// Equal slices, gathered. Each span has room for one entry a slice.
struct Groups {
  static constexpr int kSpans = 4;
  Groups(int64_t* memory, int64_t slices)
      : order(memory, slices),
        leader(memory + slices, slices),
        size(memory + 2 * slices, slices),
        place(memory + 3 * slices, slices) {}

  std::span<int64_t> order;   // The leaders, in the result's order.
  std::span<int64_t> leader;  // By slice: the first slice that equals it.
  std::span<int64_t> size;    // By leader.
  std::span<int64_t> place;   // By leader: its index in `order`.
};

// Unwinds a sort once its call has failed.
struct Interrupted {};

// `keys` has room for every element. Throws Interrupted.
void Gather(CallContext& context, const Slices& slices, int64_t* keys, bool is_sorted,
            Groups& groups) {
  constexpr int64_t kStepsBetweenPolls = 1 << 16;
  int64_t steps = 0;
  const auto count_step = [&] {
    if (++steps % kStepsBetweenPolls == 0 && !context.MayGoOn()) throw Interrupted();
  };
  const auto key = [&](int64_t slice) {
    count_step();
    return std::span(keys + slice * slices.size(), slices.size());
  };
  for (int64_t i = 0; i < slices.count; ++i) {
    for (int64_t k = 0; k < slices.size(); ++k) {
      key(i)[k] = SortKey(slices.tensor, slices.Position(i, k));
    }
  }
  std::iota(groups.order.begin(), groups.order.end(), 0);
  std::ranges::sort(groups.order, [&](int64_t a, int64_t b) {
    const auto [left, right] = std::ranges::mismatch(key(a), key(b));
    return left == key(a).end() ? a < b : *left < *right;
  });
  // As in NumPy, lone NaNs are one value, but rows that hold one are all different.
  const bool nans_differ = IsFloat(slices.tensor.dtype()) && slices.size() > 1;
  size_t count = 0;
  for (const int64_t slice : groups.order) {
    if (count == 0 || !std::ranges::equal(key(slice), key(groups.order[count - 1])) ||
        (nans_differ && std::ranges::count(key(slice), kHighest) > 0)) {
      groups.order[count++] = slice;
      groups.size[slice] = 0;
    }
    groups.leader[slice] = groups.order[count - 1];
    ++groups.size[groups.leader[slice]];
  }
  groups.order = groups.order.first(count);
  if (!is_sorted) {
    std::ranges::sort(groups.order, [&](int64_t a, int64_t b) {
      count_step();
      return a < b;
    });
  }
  for (int64_t i = 0; i < std::ssize(groups.order); ++i) groups.place[groups.order[i]] = i;
}

void CopySlices(const Slices& slices, std::span<const int64_t> chosen, Value& result) {
  if (result.element_count() == 0) return;
  const int64_t bytes = slices.inner * ByteSize(result.dtype());
  const char* source = static_cast<const char*>(slices.tensor.data());
  char* next = static_cast<char*>(result.data());
  for (int64_t run = 0; run < slices.outer; ++run) {
    for (const int64_t slice : chosen) {
      next = std::copy_n(source + (run * slices.count + slice) * bytes, bytes, next);
    }
  }
}

int64_t* Integers(const Value& tensor) { return static_cast<int64_t*>(tensor.data()); }

// An int64 vector with `map` of each index, or none after a failure.
Value Mapped(CallContext& context, std::span<const int64_t> indices, const auto& map) {
  Value result = NewTensor(context, DType::kInt64, {std::ssize(indices)});
  if (result.is_tensor()) std::ranges::transform(indices, Integers(result), map);
  return result;
}

}  // namespace

// (tensor, sorted, return_index, return_inverse, return_counts, [axis])
Value Unique(CallContext& context, const Arguments& arguments) {
  if (arguments.size() > 6) return Fail(context, "unique takes at most one axis");
  const bool has_axis = arguments.size() == 6 && !arguments[5].is(Kind::kNone);
  const Value tensor =
      has_axis ? arguments[0] : arguments[0].Reshaped({arguments[0].element_count()});
  int64_t axis = has_axis ? arguments[5].integer() : 0;
  if (axis < -tensor.rank() || axis >= tensor.rank()) {
    return Fail(context, "axis %d is out of range for rank %d", axis, tensor.rank());
  }
  if (axis < 0) axis += tensor.rank();
  std::vector<int64_t> shape(tensor.shape().begin(), tensor.shape().end());
  const Slices slices = {tensor, Value::Shape(tensor.shape().first(axis)).element_count(),
                         shape[axis],
                         Value::Shape(tensor.shape().subspan(axis + 1)).element_count()};

  const Value keys = NewTensor(context, DType::kInt64, shape);
  const Value scratch = NewTensor(context, DType::kInt64, {Groups::kSpans, slices.count});
  if (!keys.is_tensor() || !scratch.is_tensor()) return {};
  Groups groups(Integers(scratch), slices.count);
  try {
    Gather(context, slices, Integers(keys), arguments[1].integer() != 0, groups);
  } catch (const Interrupted&) {
    return {};
  }

  shape[axis] = std::ssize(groups.order);
  std::vector<Value> results = {NewTensor(context, tensor.dtype(), shape)};
  if (arguments[2].integer() != 0) {
    results.push_back(Mapped(context, groups.order, std::identity()));
  }
  if (arguments[3].integer() != 0) {
    results.push_back(Mapped(context, groups.leader, [&](int64_t i) { return groups.place[i]; }));
  }
  if (arguments[4].integer() != 0) {
    results.push_back(Mapped(context, groups.order, [&](int64_t i) { return groups.size[i]; }));
  }
  if (!std::ranges::all_of(results, &Value::is_tensor)) return {};
  CopySlices(slices, groups.order, results[0]);
  return results.size() == 1 ? results[0] : ValueOrFail(context, Value::NewTuple(results));
}

// (tensor). The result has a row for each axis, and a column for each element that is not 0.
Value Nonzero(CallContext& context, const Arguments& arguments) {
  const Value tensor = arguments[0].rank() > 0 ? arguments[0] : arguments[0].Reshaped({1});
  const int64_t elements = tensor.element_count();
  int64_t count = 0;
  for (int64_t i = 0; i < elements; ++i) count += RealAt(tensor, i) != 0 ? 1 : 0;
  Value result = NewTensor(context, DType::kInt64, {tensor.rank(), count});
  if (!result.is_tensor()) return {};
  for (int64_t i = 0, column = 0; i < elements; ++i) {
    if (RealAt(tensor, i) == 0) continue;
    int64_t rest = i;
    for (int axis = tensor.rank() - 1; axis >= 0; --axis) {
      Integers(result)[axis * count + column] = rest % tensor.shape()[axis];
      rest /= tensor.shape()[axis];
    }
    ++column;
  }
  return result;
}

}  // namespace limber::builtins
