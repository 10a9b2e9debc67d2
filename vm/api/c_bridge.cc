// Converts errors, values and callbacks between C and C++.
#include "vm/api/c_bridge.h"

#include <new>

#include "absl/cleanup/cleanup.h"
#include "absl/container/inlined_vector.h"
#include "limber/dlpack.h"
#include "vm/base/errors.h"

namespace limber::c {
namespace {

// The one error that takes no memory to report.
LimberError* OutOfMemoryError() {
  static LimberError error = {LIMBER_RESOURCE_EXHAUSTED, "out of memory"};
  return &error;
}

LimberError* NewError(int code, std::string_view message) noexcept try {
  return new LimberError{code, std::string(message)};
} catch (const std::bad_alloc&) {
  return OutOfMemoryError();
}

absl::StatusOr<Value> RunCallback(const LimberCallback& callback, const Arguments& arguments) {
  Describer describer;
  absl::InlinedVector<LimberValue, 8> described;
  for (int i = 0; i < arguments.size(); ++i) described.push_back(describer.Describe(arguments[i]));
  LimberValue result = {};
  LimberError* error = callback.call(callback.state, described.data(), described.size(), &result);
  if (error == nullptr) return Read(result);
  const absl::Cleanup free_error = [&] { limber_error_free(error); };
  return absl::Status(static_cast<absl::StatusCode>(error->code), error->message);
}

}  // namespace

LimberError* Attempt(absl::FunctionRef<absl::Status()> work) noexcept try {
  const absl::Status status = work();
  if (status.ok()) return nullptr;
  return NewError(status.raw_code(), {status.message().data(), status.message().size()});
} catch (const std::bad_alloc&) {
  return OutOfMemoryError();
} catch (const std::exception& error) {
  return NewError(LIMBER_UNKNOWN, error.what());
}

absl::StatusOr<Value> Read(const LimberValue& value, int nesting) {
  switch (value.kind) {
    case LIMBER_NONE:
      return Value();
    case LIMBER_BOOL:
      return Value::Bool(value.integer != 0);
    case LIMBER_INT:
      return Value::Int(value.integer);
    case LIMBER_FLOAT:
      return Value::Float(value.real);
    case LIMBER_SHAPE:
      return Value::NewShape({value.shape, value.size});
    case LIMBER_STRING:
      return Value::String({value.string, value.size});
    case LIMBER_TENSOR:
      return FromDLPack(value.tensor);
    case LIMBER_TUPLE: {
      if (nesting >= kMaxNesting) return Invalid("tuples nest deeper than %d", kMaxNesting);
      std::vector<Value> items;
      for (const LimberValue& item : std::span(value.items, value.size)) {
        LIMBER_ASSIGN_OR_RETURN(items.emplace_back(), Read(item, nesting + 1));
      }
      return Value::NewTuple(items);
    }
    case LIMBER_FUNCTION:
      return ValueOf(value.function);
    case LIMBER_OBJECT:
      return ValueOf(value.object);
  }
  return Invalid("%d is not a kind of value", static_cast<int>(value.kind));
}

LimberValue Describer::Describe(const Value& value) {
  using Kind = Value::Kind;
  switch (value.kind()) {
    case Kind::kNone:
      return {};
    case Kind::kBool:
      return {.kind = LIMBER_BOOL, .integer = value.integer()};
    case Kind::kInt:
      return {.kind = LIMBER_INT, .integer = value.integer()};
    case Kind::kFloat:
      return {.kind = LIMBER_FLOAT, .real = value.real()};
    case Kind::kShape:
      return {.kind = LIMBER_SHAPE, .size = value.shape().size(), .shape = value.shape().data()};
    case Kind::kString:
      return {
          .kind = LIMBER_STRING, .size = value.string().size(), .string = value.string().data()};
    case Kind::kTensor:
      return {.kind = LIMBER_TENSOR, .tensor = AsDLTensor(value)};
    case Kind::kTuple: {
      std::vector<LimberValue>& items = tuples_.emplace_front();
      for (const Value& item : value.items()) items.push_back(Describe(item));
      return {.kind = LIMBER_TUPLE, .size = items.size(), .items = items.data()};
    }
    case Kind::kFunction:
      return {.kind = LIMBER_FUNCTION, .function = reinterpret_cast<const LimberFunction*>(&value)};
    default:
      return {.kind = LIMBER_OBJECT, .object = reinterpret_cast<const LimberObject*>(&value)};
  }
}

BuiltinTable BuiltinsWith(std::span<const LimberCallback> callbacks) {
  BuiltinTable builtins = StandardBuiltins();
  for (const LimberCallback& callback : callbacks) {
    builtins.push_back(PackedFunction(callback.name, [callback](const Arguments& arguments) {
      return RunCallback(callback, arguments);
    }));
  }
  return builtins;
}

}  // namespace limber::c

LimberError* limber_error_new(int code, const char* message) {
  return limber::c::NewError(code == 0 ? LIMBER_UNKNOWN : code, message);
}

int limber_error_code(const LimberError* error) { return error->code; }

const char* limber_error_message(const LimberError* error) { return error->message.c_str(); }

void limber_error_free(LimberError* error) {
  if (error != limber::c::OutOfMemoryError()) delete error;
}
