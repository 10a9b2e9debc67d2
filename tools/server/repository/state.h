// StatePlan: the inputs that the server supplies for a request of a sequence, and where it gets
// them.
#ifndef LIMBER_TOOLS_SERVER_REPOSITORY_STATE_H_
#define LIMBER_TOOLS_SERVER_REPOSITORY_STATE_H_

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "limber/module.h"
#include "tools/server/repository/port.h"
#include "tools/server/repository/settings.h"

namespace limber::server {

// Immutable. It throws a Refusal.
class StatePlan {
 public:
  // `inputs` and `outputs` have a port for every leaf.
  StatePlan(const Module& module, const Settings& settings, const inference::Config& config,
            std::vector<Port> inputs, const std::vector<Port>& outputs);

  bool Supplies(const Port& input) const;
  bool Keeps(const Port& output) const;
  // A failed call may have left such a state half changed.
  bool has_objects() const;

  // Fills in what the request has left out. `state` is empty at the start, and is then made.
  void Supply(const SequenceStep& step, std::vector<Value>& state, std::vector<Value>& inputs,
              absl::FunctionRef<Value(const EntryPoint&)> create) const;
  // Takes the next state from the leaves of the result.
  void Keep(std::span<const Value> leaves, std::vector<Value>& state) const;

 private:
  struct State {
    size_t input;  // An index into `inputs_`.
    std::optional<Port> output;
    std::optional<std::vector<int64_t>> shape;
    std::optional<EntryPoint> creator;
  };

  struct Control {
    size_t input;
    inference::SequenceBatching::Control control;
  };

  void AddStates(const Module& module, const StateSetting& setting,
                 const std::vector<Port>& outputs);
  int64_t FirstSize(const State& state, size_t axis, std::span<const Value> given) const;
  Value Zeros(const State& state, std::span<const Value> given) const;
  Value Signal(const Control& signal, const SequenceStep& step) const;

  std::vector<Port> inputs_;
  std::vector<State> states_;
  std::vector<Control> controls_;
};

}  // namespace limber::server

#endif  // LIMBER_TOOLS_SERVER_REPOSITORY_STATE_H_
