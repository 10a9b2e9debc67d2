// Steps through a call, and reads each variable as it comes into scope.
#include "limber/observer.h"

#include <algorithm>
#include <map>
#include <utility>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "vm/base/errors.h"
#include "vm/run/operands.h"

namespace limber {
namespace {

struct Arrival {
  const vm::Variable* variable;
  std::string identity;
};

// By the instruction before which each comes into scope.
std::multimap<int, Arrival> ArrivalsIn(const vm::Function& function) {
  std::multimap<int, Arrival> arrivals;
  std::map<std::string, int> earlier;
  std::map<std::string, int> total;  // Where two sources differ in this, the order means nothing.
  for (const vm::Variable& variable : function.variables) ++total[variable.name];
  for (const vm::Variable& variable : function.variables) {
    // A model's names are unique, but its graph may be there twice.
    std::string identity = variable.name;
    if (variable.location.line > 0)
      absl::StrAppend(&identity, " ", earlier[variable.name]++, " of ", total[variable.name],
                      " in ", function.signature.name);
    if (variable.place.kind != vm::OperandKind::kNone &&
        variable.scope_begin < std::min(variable.scope_end, variable.expires))
      arrivals.emplace(variable.scope_begin, Arrival{&variable, std::move(identity)});
  }
  return arrivals;
}

}  // namespace

absl::StatusOr<Value> ObserveCall(const EntryPoint& function, absl::Span<const Value> arguments,
                                  absl::FunctionRef<void(const Observation&)> observer,
                                  const MachineOptions& options) {
  LIMBER_ASSIGN_OR_RETURN(const Value callee, function.AsValue());
  vm::Interpreter interpreter(options);
  LIMBER_RETURN_IF_ERROR(interpreter.Start(callee, arguments, {}));
  const absl::Cleanup end = [&] { interpreter.End(); };
  std::map<const vm::Function*, std::multimap<int, Arrival>> arrivals;
  while (interpreter.running() || interpreter.status().ok()) {
    vm::Frame& frame = *interpreter.frame();
    const auto [known, is_new] = arrivals.try_emplace(frame.routine->function);
    if (is_new) known->second = ArrivalsIn(*known->first);
    for (auto [next, last] = known->second.equal_range(frame.position()); next != last; ++next) {
      const auto& [variable, identity] = next->second;
      const Value tensor = vm::ReadOperand(frame, variable->place);
      if (!tensor.is_tensor()) continue;
      observer(
          {variable->name, identity, variable->location, tensor, interpreter.MayWrite(tensor)});
    }
    if (!interpreter.running()) break;
    interpreter.StepAndSettle();
  }
  return interpreter.Finish();
}

}  // namespace limber
