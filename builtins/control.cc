// Builtins for conditions, optional arguments, tuples and closures.
#include "absl/container/inlined_vector.h"
#include "builtins/families.h"
#include "vm/base/elements.h"

namespace limber::builtins {
namespace {

using Values = absl::InlinedVector<Value, 8>;

Values Collect(const Arguments& arguments) {
  Values values;
  values.reserve(arguments.size());
  for (int i = 0; i < arguments.size(); ++i) values.push_back(arguments[i]);
  return values;
}

}  // namespace

// (value). No data is copied.
Value Copy(CallContext& context, const Arguments& arguments) { return arguments[0]; }

// ()
Value NullValue(CallContext& context, const Arguments& arguments) { return {}; }

// (values...)
Value CountGiven(CallContext& context, const Arguments& arguments) {
  int64_t count = 0;
  for (int i = 0; i < arguments.size(); ++i) count += arguments[i].is(Kind::kNone) ? 0 : 1;
  return Value::Int(count);
}

// (value, default)
Value GivenOr(CallContext& context, const Arguments& arguments) {
  return arguments[arguments[0].is(Kind::kNone) ? 1 : 0];
}

// (scalar or tensor)
Value ReadIfCond(CallContext& context, const Arguments& arguments) {
  const Value& condition = arguments[0];
  if (!condition.is_tensor()) return Value::Bool(condition.integer() != 0);
  if (IsFloat(condition.dtype()) || condition.element_count() != 1) {
    return Fail(context, "a condition needs one bool or integer, but got %s", Describe(condition));
  }
  return Value::Bool(LoadInteger(condition.dtype(), condition.data(), 0) != 0);
}

// (items...)
Value MakeTuple(CallContext& context, const Arguments& arguments) {
  return context.NewTuple(arguments);
}

// (tuple, index)
Value TupleGetItem(CallContext& context, const Arguments& arguments) {
  const Value& tuple = arguments[0];
  const std::span<const Value> items = tuple.items();
  const int64_t index = arguments[1].integer();
  if (index < 0 || index >= std::ssize(items)) {
    return Fail(context, "index %d is outside a tuple of %d", index, items.size());
  }
  // What is inside an input is an input too.
  return tuple.has_owner() ? items[index] : items[index].Borrowed();
}

// (tuple, index). Only a hint that the item is dead: other names for the tuple rely on its type.
Value TupleResetItem(CallContext& context, const Arguments& arguments) {
  TupleGetItem(context, arguments);
  return {};
}

// (function, captures...). Captures follow the call's own arguments, the newest first.
Value MakeClosure(CallContext& context, const Arguments& arguments) {
  const Value& function = arguments[0];
  Values captures = Collect(arguments.After(1));
  captures.insert(captures.end(), function.items().begin(), function.items().end());
  return ValueOrFail(context, Value::NewClosure(function.callable(), captures));
}

// (function, arguments...)
Value InvokeClosure(CallContext& context, const Arguments& arguments) {
  return context.Invoke(arguments[0], arguments.After(1));
}

}  // namespace limber::builtins
