// Shows each named tensor of a call as soon as it has been computed. `limber compare` is built on
// this.
#ifndef LIMBER_OBSERVER_H_
#define LIMBER_OBSERVER_H_

#include <string>

#include "absl/functional/function_ref.h"
#include "limber/source_location.h"
#include "limber/virtual_machine.h"

namespace limber {

struct Observation {
  std::string name;
  // What tells it from other variables of that name, in any compilation of the same source. A
  // variable in a loop comes up once in each round.
  std::string identity;
  SourceLocation location;
  Value tensor;  // Where it lies, which may be on a device. Valid until the observer returns.
  bool is_writable = false;  // It is no weight or input, so the observer may change its elements.
};

// Makes the call, and gives its result. Only the variables that the module stores can be shown, and
// that is all of them if it was compiled for debugging.
absl::StatusOr<Value> ObserveCall(const EntryPoint& function, absl::Span<const Value> arguments,
                                  absl::FunctionRef<void(const Observation&)> observer,
                                  const MachineOptions& options = {});

}  // namespace limber

#endif  // LIMBER_OBSERVER_H_
