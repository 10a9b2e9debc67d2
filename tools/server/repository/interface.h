// Interface: a function's signature as the protocol sees it, which is a flat list of named tensors.
#ifndef LIMBER_TOOLS_SERVER_REPOSITORY_INTERFACE_H_
#define LIMBER_TOOLS_SERVER_REPOSITORY_INTERFACE_H_

#include <map>
#include <span>
#include <string>
#include <vector>

#include "limber/compile_options.h"
#include "limber/signature.h"
#include "tools/server/protocol/messages.h"
#include "tools/server/repository/port.h"
#include "tools/server/repository/state.h"

namespace limber::server {

// Every method throws a Refusal.
class Interface {
 public:
  // `function` must outlive it. `labels` are those of each output's classes.
  Interface(const EntryPoint& function, inference::Config config, const Settings& settings,
            const std::map<std::string, std::vector<std::string>>& labels);

  // It lists the inputs and outputs, in the same order.
  const inference::Config& config() const { return config_; }
  const std::vector<Port>& inputs() const { return inputs_; }
  const std::vector<Port>& outputs() const { return outputs_; }
  const StatePlan& state() const { return state_; }
  // Of the parameters' leaves.
  const std::vector<std::string>& names() const { return names_; }

  // Refuses unless every tensor's first dimension is one symbol that appears nowhere else. A config
  // that declares a batch axis vouches that the first dimensions are equal.
  void RequireBatchAxis() const;
  // The least sizes that a request can give `port`, as far as those are known, and at least 1.
  std::vector<int64_t> SmallestShape(const Port& port) const;

  // One tensor for each leaf of the parameters, in order. The VM checks the rest of their types.
  // A sequence's state is none, unless the request gives it.
  // If the request overrides a default, a tensor or none follows for each optional parameter.
  std::vector<Value> TakeInputs(Request& request) const;
  bool OverridesDefault(std::span<const Value> tensors) const {
    return tensors.size() > required_count_;
  }
  // The index of each output that the request wants. If it names none, all are filled in.
  std::vector<size_t> ChooseOutputs(Request& request) const;

  std::vector<Value> ToArguments(std::span<const Value> tensors) const;
  // One tensor for each output. A sequence's `state`, if there is one, moves on.
  std::vector<Value> FromResult(const Value& result, std::vector<Value>* state) const;
  // The best `count` classes of an output.
  Value Classified(size_t output, const Value& scores, int64_t count) const;

 private:
  NamedTensor FromRaw(const std::string& bytes) const;
  void Check(const Port& port, const Value& tensor) const;
  void CheckRows(const Request& request) const;

  const Signature& signature_;
  inference::Config config_;
  const std::map<std::string, DimensionRange> bounds_;
  const StatePlan state_;
  std::vector<std::string> names_;
  std::vector<Port> inputs_;
  // A request may give these, but clients are not shown them: a sequence's state, and the optional
  // parameters that the config does not list.
  std::vector<Port> unlisted_;
  size_t required_count_ = 0;  // Of leaves.
  std::vector<Port> outputs_;
};

}  // namespace limber::server

#endif  // LIMBER_TOOLS_SERVER_REPOSITORY_INTERFACE_H_
