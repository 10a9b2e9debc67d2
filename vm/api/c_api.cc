// limber/limber.h: modules and calls.
#include <memory>

#include "absl/cleanup/cleanup.h"
#include "limber/dlpack.h"
#include "limber/virtual_machine.h"
#include "vm/api/c_bridge.h"
#include "vm/base/errors.h"
#include "vm/run/program.h"

using limber::Value;
using limber::c::Attempt;
using limber::c::ValueOf;

struct LimberResult {
  Value value;
  limber::c::Describer describer;
  LimberValue described;
};

struct LimberCancellation {
  limber::Cancellation cancellation;
};

struct LimberMachine {
  limber::VirtualMachine machine;
  // The arguments and then the outputs of a call. It is kept so that a warm call allocates nothing.
  std::vector<Value> values;
};

namespace {

absl::StatusOr<Value> Call(LimberMachine& self, const Value& function,
                           std::span<const LimberValue> arguments, const LimberCallOptions& given) {
  // Taken out, so that a callback that calls this machine again is refused and harms nothing.
  std::vector<Value> values = std::move(self.values);
  const absl::Cleanup put_back = [&] {
    values.clear();
    self.values = std::move(values);
  };
  for (const LimberValue& argument : arguments) {
    absl::StatusOr<Value> value = limber::c::Read(argument);
    if (!value.ok())
      return limber::About(absl::StrFormat("argument %d", values.size()), value.status());
    values.push_back(*std::move(value));
  }
  for (const DLTensor& output : std::span(given.outputs, given.output_count)) {
    LIMBER_ASSIGN_OR_RETURN(values.emplace_back(), limber::OutputFromDLPack(output));
  }
  const absl::Span<const Value> all = values;
  limber::CallOptions options = {.outputs = all.subspan(arguments.size()),
                                 .keep_on_device = given.keep_on_device != 0};
  if (given.timeout_seconds != 0) options.deadline = limber::DeadlineAfter(given.timeout_seconds);
  if (given.cancellation != nullptr) options.cancellation = &given.cancellation->cancellation;
  return self.machine.Invoke(function, all.first(arguments.size()), options);
}

}  // namespace

const char* limber_version() { return LIMBER_VERSION; }

const LimberValue* limber_result_value(const LimberResult* result) { return &result->described; }

void limber_result_free(LimberResult* result) { delete result; }

LimberError* limber_module_load(const char* path, const LimberLoadOptions* options,
                                LimberModule** module) {
  const LimberLoadOptions given = options != nullptr ? *options : LimberLoadOptions{};
  return Attempt([&] {
    const limber::LoadOptions load = {
        .map_file = given.map_file,
        .builtins = limber::c::BuiltinsWith({given.callbacks, given.callback_count})};
    const absl::StatusOr<limber::Module> loaded = limber::Module::Load(path, load);
    if (loaded.ok()) *module = new LimberModule{*loaded};
    return loaded.status();
  });
}

LimberError* limber_module_save(const LimberModule* module, const char* path) {
  return Attempt([&] { return module->module.Save(path); });
}

LimberError* limber_module_find(const LimberModule* module, const char* name,
                                LimberFunction** function) {
  return Attempt([&]() -> absl::Status {
    LIMBER_ASSIGN_OR_RETURN(const limber::EntryPoint entry, module->module.Find(name));
    LIMBER_ASSIGN_OR_RETURN(Value value, entry.AsValue());
    *function = reinterpret_cast<LimberFunction*>(new Value(std::move(value)));
    return absl::OkStatus();
  });
}

void limber_module_free(LimberModule* module) { delete module; }

const char* limber_function_parameter_name(const LimberFunction* function, size_t index) {
  const Value& value = ValueOf(function);
  const auto& parameters =
      static_cast<const limber::vm::Routine*>(value.callable())->function->signature.parameters;
  // What a closure has captured comes last, and is not the caller's to give.
  const bool exists = index < parameters.size() && index + value.items().size() < parameters.size();
  return exists ? parameters[index].name.c_str() : nullptr;
}

void limber_function_free(LimberFunction* function) { delete reinterpret_cast<Value*>(function); }

LimberError* limber_machine_new(const LimberMachineOptions* options, LimberMachine** machine) {
  const LimberMachineOptions given = options != nullptr ? *options : LimberMachineOptions{};
  return Attempt([&] {
    limber::MachineOptions chosen = {.threads = given.threads, .memory_limit = given.memory_limit};
    if (given.max_call_depth != 0) chosen.max_call_depth = given.max_call_depth;
    *machine = new LimberMachine{limber::VirtualMachine(chosen)};
    return absl::OkStatus();
  });
}

void limber_machine_free(LimberMachine* machine) { delete machine; }

LimberError* limber_cancellation_new(LimberCancellation** cancellation) {
  return Attempt([&] {
    *cancellation = new LimberCancellation;
    return absl::OkStatus();
  });
}

void limber_cancel(LimberCancellation* cancellation) { cancellation->cancellation.Cancel(); }

void limber_cancellation_free(LimberCancellation* cancellation) { delete cancellation; }

LimberError* limber_call(LimberMachine* machine, const LimberFunction* function,
                         const LimberValue* arguments, size_t count,
                         const LimberCallOptions* options, LimberResult** result) {
  const LimberCallOptions given = options != nullptr ? *options : LimberCallOptions{};
  return Attempt([&] {
    absl::StatusOr<Value> value = Call(*machine, ValueOf(function), {arguments, count}, given);
    if (!value.ok() || result == nullptr) return value.status();
    auto made = std::make_unique<LimberResult>();
    made->value = *std::move(value);
    made->described = made->describer.Describe(made->value);
    *result = made.release();
    return absl::OkStatus();
  });
}
