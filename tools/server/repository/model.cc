// Calls a model's function.
#include "tools/server/repository/model.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "tools/server/protocol/errors.h"

namespace limber::server {
namespace {

// For a warm-up that nobody asked for, whose inputs may suit the model badly.
constexpr double kGuessSeconds = 5;

EntryPoint FindFunction(const Module& module, const std::string& name) {
  const std::vector<EntryPoint> all = module.entry_points();
  return name.empty() && all.size() == 1 ? all[0]
                                         : OrRefuse(module.Find(name.empty() ? "main" : name));
}

}  // namespace

Model::Model(Identity identity, const Module& module, inference::Config config, Settings settings,
             MachineOptions machine_options)
    : identity_(std::move(identity)),
      settings_(std::move(settings)),
      function_(FindFunction(module, settings_.function)),
      interface_(function_.signature(), std::move(config), settings_.dimensions),
      machine_options_(std::move(machine_options)) {
  if (settings_.max_batch_size > 0) interface_.RequireBatchAxis();
  if (settings_.memory_limit_bytes > 0) {
    machine_options_.memory_limit =
        std::max<int64_t>(settings_.memory_limit_bytes / settings_.max_running, 1);
  }
}

Model::Machine::Machine(Model& model) : model_(model) {
  const std::lock_guard lock(model.mutex_);
  std::list<VirtualMachine>& idle = model.idle_machines_;
  if (!idle.empty()) machine_.splice(machine_.end(), idle, idle.begin());
}

Model::Machine::~Machine() {
  const std::lock_guard lock(model_.mutex_);
  model_.idle_machines_.splice(model_.idle_machines_.begin(), machine_);
}

std::vector<Value> Model::Machine::Call(std::span<const Value> inputs, Clock::time_point deadline,
                                        const Cancellation& cancellation) {
  if (machine_.empty()) machine_.emplace_back(model_.machine_options_);
  const Interface& interface = model_.interface_;
  return interface.FromResult(
      OrRefuse(machine_.front().Call(model_.function_, interface.ToArguments(inputs),
                                     {.deadline = deadline, .cancellation = &cancellation})));
}

void Model::WarmUp(const Cancellation& cancellation) {
  const auto call = [&](const Shapes& shapes, double seconds) {
    Request request;
    for (const Port& port : interface_.inputs()) {
      if (port.is_optional && !shapes.contains(port.name)) continue;
      const Value zeros = OrRefuse(Value::NewTensor(
          port.dtype.value_or(DType::kUInt8),
          shapes.contains(port.name) ? shapes.at(port.name) : interface_.SmallestShape(port)));
      std::memset(zeros.data(), 0, zeros.byte_size());
      request.inputs.push_back(
          {port.name, port.dtype
                          ? zeros
                          : OrRefuse(Value::NewStrings(
                                zeros.shape(), std::vector<std::string>(zeros.element_count())))});
    }
    for (const auto& [name, shape] : shapes) {
      if (std::ranges::count(request.inputs, name, &NamedTensor::name) == 0)
        Refuse("there is no input '%s'", name);
    }
    Machine(*this).Call(interface_.TakeInputs(request), DeadlineAfter(seconds), cancellation);
  };
  if (settings_.warm_up.empty()) {
    Attempt([&] { call({}, std::min(kGuessSeconds, settings_.timeout_seconds)); }).IgnoreError();
  }
  for (const Shapes& shapes : settings_.warm_up) {
    Within("warm_up failed", [&] { call(shapes, settings_.timeout_seconds); });
  }
}

}  // namespace limber::server
