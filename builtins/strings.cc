// Kernels never see a string. A call numbers its inputs' strings, so that equal strings get equal
// numbers, computes on int64 tensors, and looks its results' numbers up again.

#include <algorithm>
#include <deque>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

#include "builtins/families.h"
#include "limber/call_lock.h"

namespace limber::builtins {
namespace {

std::span<int64_t> Numbers(const Value& tensor) {
  return {static_cast<int64_t*>(tensor.data()), static_cast<size_t>(tensor.element_count())};
}

// The strings that a call has met, and that the model does not have.
struct NewStrings final : Object {
  CallLock lock;
  std::deque<std::string> texts;
  std::unordered_map<std::string_view, int64_t> positions;
};

// The model's own strings come first. They are constants, which are not checked as a whole, so that
// a call's cost does not grow with their number.
struct Dictionary {
  std::string_view Text(int64_t number) const {
    if (number < 0 || number >= std::ssize(ends) + std::ssize(added.texts)) return {};
    if (number >= std::ssize(ends)) return added.texts[number - std::ssize(ends)];
    const int64_t end = std::clamp<int64_t>(ends[number], 0, std::ssize(bytes));
    const int64_t begin = number == 0 ? 0 : std::clamp<int64_t>(ends[number - 1], 0, end);
    return bytes.substr(begin, end - begin);
  }

  int64_t Number(std::string_view text) const {
    const auto known =
        std::ranges::lower_bound(order, text, {}, [&](int64_t number) { return Text(number); });
    if (known != order.end() && Text(*known) == text) return *known;
    if (!added.positions.contains(text)) {
      const int64_t position = std::ssize(added.texts);
      added.positions.emplace(added.texts.emplace_back(text), position);
    }
    return std::ssize(ends) + added.positions.at(text);
  }

  NewStrings& added;
  std::string_view bytes;  // The model's strings, end to end.
  std::span<const int64_t> ends;
  std::span<const int64_t> order;  // Their numbers, sorted by their text.
};

// (value, table, bytes, ends, order). Applies `convert` to the value, or to each item of a tuple.
// None stays none.
Value EachItem(CallContext& context, const Arguments& arguments,
               absl::FunctionRef<Value(const Dictionary&, const Value&)> convert) {
  auto* added = dynamic_cast<NewStrings*>(arguments[1].object());
  if (added == nullptr || !added->lock.TryTake(context))
    return Fail(context, "expected a table of strings that no other call is using");
  if (arguments[3].dtype() != DType::kInt64 || arguments[4].dtype() != DType::kInt64)
    return Fail(context, "the ends and the order of strings must be int64");
  const Dictionary dictionary = {*added,
                                 {static_cast<const char*>(arguments[2].data()),
                                  static_cast<size_t>(arguments[2].byte_size())},
                                 Numbers(arguments[3]),
                                 Numbers(arguments[4])};
  if (arguments[0].is(Kind::kNone)) return {};
  if (!arguments[0].is(Kind::kTuple)) return convert(dictionary, arguments[0]);
  std::vector<Value> items;
  for (const Value& item : arguments[0].items()) {
    if (items.emplace_back(convert(dictionary, item)).is(Kind::kNone)) return {};
  }
  return ValueOrFail(context, Value::NewTuple(items));
}

}  // namespace

// ()
Value StringTable(CallContext& context, const Arguments& arguments) {
  return Value::Adopt(new NewStrings);
}

// (strings, table, bytes, ends, order, subject)
Value NumberStrings(CallContext& context, const Arguments& arguments) {
  return EachItem(context, arguments, [&](const Dictionary& dictionary, const Value& given) {
    if (!given.is_strings())
      return Fail(context, "%sexpected strings, but got %s", Subject(arguments), Describe(given));
    Value numbers = NewTensor(context, DType::kInt64, given.shape());
    if (numbers.is_tensor())
      std::ranges::transform(given.strings(), Numbers(numbers).begin(),
                             [&](const std::string& text) { return dictionary.Number(text); });
    return numbers;
  });
}

// (numbers, table, bytes, ends, order)
Value LookUpStrings(CallContext& context, const Arguments& arguments) {
  return EachItem(context, arguments, [&](const Dictionary& dictionary, const Value& given) {
    if (!given.is_tensor() || given.dtype() != DType::kInt64)
      return Fail(context, "expected the int64 numbers of strings, but got %s", Describe(given));
    // The strings are not the VM's memory, but must fit within its limit.
    int64_t bytes = 0;
    for (const int64_t number : Numbers(given))
      bytes += static_cast<int64_t>(sizeof(std::string) + dictionary.Text(number).size());
    if (!context.NewStorage(bytes).has_elements()) return Value();
    std::vector<std::string> strings;
    strings.reserve(given.element_count());
    for (const int64_t number : Numbers(given)) strings.emplace_back(dictionary.Text(number));
    return ValueOrFail(context, Value::NewStrings(given.shape(), std::move(strings)));
  });
}

}  // namespace limber::builtins
