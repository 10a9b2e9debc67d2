// Python may keep whatever it is given, so a callback never sees memory that the VM only borrows.
#include "python/native/callbacks.h"

#include <cstring>
#include <memory>
#include <utility>
#include <vector>

#include "python/native/function.h"
#include "python/native/gil.h"
#include "python/native/tensor.h"
#include "python/native/values.h"

namespace limber::python {
namespace {

thread_local absl::Span<const Value> visible_outputs;

struct Callback {
  nb::callable callable;
  std::shared_ptr<Machines> machines;  // For the closures among its arguments.
};

// A tensor in a VM frame, and the copy that a callback may have written instead.
struct Loan {
  Value tensor;
  Value copy;
};

nb::object Lend(const Value& value, const Callback& callback, const CallContext& context,
                std::vector<Loan>& loans) {
  if (value.is(Value::Kind::kTuple)) {
    nb::list items;
    for (const Value& item : value.items()) {
      items.append(Lend(value.has_owner() ? item : item.Borrowed(), callback, context, loans));
    }
    return nb::tuple(items);
  }
  if (value.is_tensor() && !value.has_owner()) {
    for (const Value& output : visible_outputs) {
      if (output.data() != value.data() || output.byte_size() < value.byte_size()) continue;
      return NewTensorObject(output.View(value.dtype(), value.shape(), 0), true);
    }
    if (context.MayWrite(value)) {
      loans.push_back({value, ValueOrRaise(value.Owned())});
      return NewTensorObject(Value(loans.back().copy), true);
    }
  }
  return ToPython(value, callback.machines);
}

Value CallBack(CallContext& context, const Arguments& arguments) {
  const auto& callback = *static_cast<const Callback*>(context.state());
  const WithGil locked;
  try {
    std::vector<Loan> loans;
    nb::list objects;
    for (int i = 0; i < arguments.size(); ++i) {
      objects.append(Lend(arguments[i], callback, context, loans));
    }
    const Value result = ToValue(CallPython(callback.callable, nb::tuple(objects)));
    for (const auto& [tensor, copy] : loans) {
      if (copy.byte_size() > 0) std::memcpy(tensor.data(), copy.data(), copy.byte_size());
    }
    // The VM may overwrite what it owns, so it gets a copy of Python's arrays.
    return context.Move(kHost, ValueOrRaise(result.Borrowed().Owned()));
  } catch (nb::python_error& error) {
    return context.Fail(Defer(error));
  }
}

// The last reference to a module can be dropped in a call, without the GIL.
void Drop(Callback* callback) {
  const WithGil locked;
  delete callback;
}

}  // namespace

BuiltinTable BuiltinsWith(const Callbacks& callbacks) {
  BuiltinTable table = StandardBuiltins();
  const auto machines = std::make_shared<Machines>();
  for (const auto& [name, callable] : callbacks) {
    table.push_back({.name = name,
                     .function = CallBack,
                     .parameters = {kAnyKind},
                     .repeated = 0,
                     .state = std::shared_ptr<Callback>(new Callback{callable, machines}, Drop)});
  }
  return table;
}

VisibleOutputs::VisibleOutputs(absl::Span<const Value> outputs)
    : outer_(std::exchange(visible_outputs, outputs)) {}

VisibleOutputs::~VisibleOutputs() { visible_outputs = outer_; }

}  // namespace limber::python
