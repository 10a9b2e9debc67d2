// A state starts as zeros, unless the model has a default for it, or a function that creates it.
#include "tools/server/repository/state.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "limber/elements.h"
#include "tools/server/protocol/errors.h"

namespace limber::server {
namespace {

using ControlKind = inference::SequenceBatching::Control;

// What the `*` of `pattern` stands for in `name`.
std::optional<std::string> Wildcard(const std::string& pattern, const std::string& name) {
  const size_t star = pattern.find('*');
  if (star == std::string::npos) return pattern == name ? std::optional("") : std::nullopt;
  const size_t fixed = pattern.size() - 1;
  const bool matches = name.size() >= fixed && name.starts_with(pattern.substr(0, star)) &&
                       name.ends_with(pattern.substr(star + 1));
  return matches ? std::optional(name.substr(star, name.size() - fixed)) : std::nullopt;
}

std::vector<double> FalseAndTrue(const ControlKind& control) {
  std::vector<double> values(control.int32_false_true().begin(), control.int32_false_true().end());
  values.insert(values.end(), control.fp32_false_true().begin(), control.fp32_false_true().end());
  values.insert(values.end(), control.bool_false_true().begin(), control.bool_false_true().end());
  return values;
}

std::string SymbolAt(const Port& port, size_t axis) {
  const std::span<const Dimension> dimensions = port.dimensions();
  return port.is_array() && axis < dimensions.size() ? dimensions[axis].text : "";
}

}  // namespace

StatePlan::StatePlan(const Module& module, const Settings& settings,
                     const inference::Config& config, std::vector<Port> inputs,
                     const std::vector<Port>& outputs)
    : inputs_(std::move(inputs)) {
  for (const StateSetting& setting : settings.states)
    Within("state '" + setting.input + "'", [&] { AddStates(module, setting, outputs); });
  for (const auto& input : config.sequence_batching().control_input()) {
    const size_t index = IndexOf(inputs_, input.name(), "input");
    const bool is_id = input.control_size() == 1 &&
                       input.control(0).kind() == ControlKind::CONTROL_SEQUENCE_CORRID;
    if (input.control_size() != 1 || inputs_[index].is_opaque() ||
        (!is_id && (FalseAndTrue(input.control(0)).size() != 2 || !inputs_[index].dtype)))
      Refuse("the control input '%s' needs one control, with a number for false and one for true",
             input.name());
    controls_.push_back({index, input.control(0)});
  }
}

void StatePlan::AddStates(const Module& module, const StateSetting& setting,
                          const std::vector<Port>& outputs) {
  if (setting.input.find('*') == std::string::npos) IndexOf(inputs_, setting.input, "input");
  const size_t earlier = states_.size();
  for (const Port& input : inputs_) {
    const std::optional<std::string> part = Wildcard(setting.input, input.name);
    if (!part) continue;
    if (Supplies(input)) Refuse("input '%s' is a state already", input.name);
    State& state = states_.emplace_back(State{input.leaf, std::nullopt, setting.shape});
    if (!setting.create.empty()) state.creator = OrRefuse(module.Find(setting.create));
    if (state.creator && !state.creator->signature().parameters.empty())
      Refuse("%s must take no arguments", setting.create);
    if (input.is_opaque() && !state.creator) Refuse("an object needs a function to `create` it");
    if (input.is_opaque() && setting.output.empty()) continue;
    const Port& output = state.output.emplace(
        outputs[IndexOf(outputs, absl::StrReplaceAll(setting.output, {{"*", *part}}), "output")]);
    if (!input.is_opaque() && (output.dtype != input.dtype || output.is_opaque()))
      Refuse("it is %s, but its output '%s' is %s", ToString(input.type), output.name,
             ToString(output.type));
  }
  if (states_.size() == earlier) Refuse("it matches no input");
}

bool StatePlan::Supplies(const Port& input) const {
  return std::ranges::count(states_, input.leaf, &State::input) +
             std::ranges::count(controls_, input.leaf, &Control::input) >
         0;
}

bool StatePlan::Keeps(const Port& output) const {
  return std::ranges::any_of(states_, [&](const State& state) {
    return state.output && state.output->leaf == output.leaf;
  });
}

bool StatePlan::has_objects() const {
  return std::ranges::any_of(states_,
                             [&](const State& state) { return inputs_[state.input].is_opaque(); });
}

// That of the same symbol in the request. Failing that, 0 if each call adds to it, or else 1.
int64_t StatePlan::FirstSize(const State& state, size_t axis, std::span<const Value> given) const {
  const std::string symbol = SymbolAt(inputs_[state.input], axis);
  if (symbol.empty()) return 1;
  for (size_t leaf = 0; leaf < given.size(); ++leaf) {
    for (int other = 0; other < given[leaf].rank(); ++other) {
      if (SymbolAt(inputs_[leaf], other) == symbol) return given[leaf].shape()[other];
    }
  }
  const std::vector<std::string> terms =
      absl::StrSplit(state.output ? SymbolAt(*state.output, axis) : "", " + ");
  return terms.size() > 1 && std::ranges::count(terms, symbol) > 0 ? 0 : 1;
}

Value StatePlan::Zeros(const State& state, std::span<const Value> given) const {
  const Port& port = inputs_[state.input];
  std::vector<int64_t> shape = state.shape.value_or(port.model_shape);
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == -1) shape[axis] = FirstSize(state, axis, given);
  }
  return port.Zeros(shape);
}

Value StatePlan::Signal(const Control& signal, const SequenceStep& step) const {
  const Port& port = inputs_[signal.input];
  std::vector<int64_t> shape = port.model_shape;
  std::ranges::replace(shape, -1, 1);
  const ControlKind::Kind kind = signal.control.kind();
  const std::string* name = std::get_if<std::string>(&step.id);
  if (!port.dtype)
    return OrRefuse(Value::NewStrings(shape, {name != nullptr ? *name : step.IdText()}));
  if (kind == ControlKind::CONTROL_SEQUENCE_CORRID && name != nullptr)
    Refuse("this model's sequence_id must be a number");
  const bool holds = kind == ControlKind::CONTROL_SEQUENCE_START
                         ? step.starts
                         : kind != ControlKind::CONTROL_SEQUENCE_END || step.ends;
  Value tensor = port.Zeros(shape);
  for (int64_t i = 0; i < tensor.element_count(); ++i) {
    kind == ControlKind::CONTROL_SEQUENCE_CORRID
        ? SetInteger(tensor, i, static_cast<int64_t>(std::get<uint64_t>(step.id)))
        : SetReal(tensor, i, FalseAndTrue(signal.control)[holds ? 1 : 0]);
  }
  return tensor;
}

void StatePlan::Supply(const SequenceStep& step, std::vector<Value>& state,
                       std::vector<Value>& inputs,
                       absl::FunctionRef<Value(const EntryPoint&)> create) const {
  if (state.empty()) {
    std::vector<Value> first;
    for (const State& one : states_) {
      const Port& port = inputs_[one.input];
      first.push_back(one.creator        ? port.FromModel(create(*one.creator))
                      : port.is_optional ? Value()
                                         : Zeros(one, inputs));
    }
    state = std::move(first);
  }
  const auto supply = [&](size_t leaf, const Value& value) {
    if (leaf >= inputs.size()) inputs.resize(inputs_.size());
    if (inputs[leaf].is(Value::Kind::kNone)) inputs[leaf] = value;
  };
  for (size_t i = 0; i < states_.size(); ++i) supply(states_[i].input, state[i]);
  for (const Control& signal : controls_) supply(signal.input, Signal(signal, step));
}

void StatePlan::Keep(std::span<const Value> leaves, std::vector<Value>& state) const {
  for (size_t i = 0; i < states_.size(); ++i) {
    if (const std::optional<Port>& output = states_[i].output)
      state[i] = output->FromModel(leaves[output->leaf]);
  }
}

}  // namespace limber::server
