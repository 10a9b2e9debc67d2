// Calls a model's function.
#include "tools/server/repository/model.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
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

std::string WhyAlone(const Settings& settings, const Rows& rows) {
  if (settings.max_batch_size == 0) return "";
  if (settings.has_sequences) return "it has sequences";
  if (rows.kind == Rows::Kind::kIndependent) return "";
  const SourceLocation& obstacle = rows.obstacle;
  const std::string place = absl::StrCat(
      obstacle.operation.empty() ? "the code" : obstacle.operation, " at ", LineText(obstacle));
  if (rows.kind == Rows::Kind::kMixed) return place + " mixes rows";
  if (settings.assumes_independent_rows) return "";
  return absl::StrCat(obstacle.source.empty()
                          ? "its module has no proof that rows are independent"
                          : "its rows cannot be proved independent past " + place,
                      "; if they are, set assume_independent_rows");
}

}  // namespace

Model::Model(Identity identity, Parts parts, MachineOptions machine_options)
    : identity_(std::move(identity)),
      settings_(std::move(parts.settings)),
      function_(FindFunction(parts.module, settings_.function)),
      interface_(function_, std::move(parts.config), settings_, parts.labels),
      script_(std::move(parts.script)),
      why_alone_(WhyAlone(settings_, function_.signature().rows)),
      machine_options_(std::move(machine_options)) {
  if (settings_.max_batch_size > 0 && !settings_.has_sequences) interface_.RequireBatchAxis();
  if (settings_.memory_limit_bytes > 0) {
    machine_options_.memory_limit =
        std::max<int64_t>(settings_.memory_limit_bytes / settings_.max_running, 1);
  }
}

const Module::FileFacts& Model::file() const {
  std::call_once(is_measured_, [this] { file_ = function_.module().Measure(); });
  return file_;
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

Value Model::Machine::Run(const EntryPoint& function, std::span<const Value> arguments,
                          const CallOptions& options) {
  if (machine_.empty()) machine_.emplace_back(model_.machine_options_);
  return OrRefuse(machine_.front().Call(function, {arguments.data(), arguments.size()}, options));
}

std::vector<Value> Model::Machine::Call(std::span<const Value> inputs, const CallOptions& options) {
  const Interface& interface = model_.interface_;
  return interface.FromResult(Run(model_.function_, interface.ToArguments(inputs), options),
                              nullptr);
}

std::vector<Value> Model::Machine::Call(std::vector<Value>& inputs, const SequenceStep& step,
                                        std::vector<Value>& state, const CallOptions& options) {
  const Interface& interface = model_.interface_;
  interface.state().Supply(step, state, inputs,
                           [&](const EntryPoint& creator) { return Run(creator, {}, options); });
  return interface.FromResult(Run(model_.function_, interface.ToArguments(inputs), options),
                              &state);
}

void Model::WarmUp(const Cancellation& cancellation) {
  const auto call = [&](const Shapes& shapes, double seconds) {
    Request request;
    for (const Port& port : interface_.inputs()) {
      if (port.is_optional && !shapes.contains(port.name)) continue;
      request.inputs.push_back(
          {port.name, port.Zeros(shapes.contains(port.name) ? shapes.at(port.name)
                                                            : interface_.SmallestShape(port))});
    }
    for (const auto& [name, shape] : shapes) {
      if (std::ranges::count(request.inputs, name, &NamedTensor::name) == 0)
        Refuse("there is no input '%s'", name);
    }
    std::vector<Value> inputs = interface_.TakeInputs(request);
    std::vector<Value> state;
    Machine(*this).Call(inputs, {.id = uint64_t{1}, .starts = true}, state,
                        {.deadline = DeadlineAfter(seconds), .cancellation = &cancellation});
  };
  if (settings_.warm_up.empty()) {
    Attempt([&] { call({}, std::min(kGuessSeconds, settings_.timeout_seconds)); }).IgnoreError();
  }
  for (const Shapes& shapes : settings_.warm_up) {
    Within("warm_up failed", [&] { call(shapes, settings_.timeout_seconds); });
  }
}

}  // namespace limber::server
