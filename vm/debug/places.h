// Relates a module's instructions to its source, and finds the places that a user names.
#ifndef LIMBER_VM_DEBUG_PLACES_H_
#define LIMBER_VM_DEBUG_PLACES_H_

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "vm/format/executable.h"

namespace limber::vm {

// Whether stepping by line stops before instruction `index`. The checks of a function's parameters
// start no line, so at its first line its symbols are bound.
bool StartsLine(const Executable& executable, const Function& function, int index);

bool CallsHostKernel(const Executable& executable, const Instruction& instruction);

struct Site {
  const Function* function;
  int index;

  const Instruction& instruction() const { return function->instructions[index]; }
};

struct Place {
  std::string description;
  std::vector<Site> sites;  // Never empty.
};

// A bare line or instruction number refers to `current`.
absl::StatusOr<Place> FindPlace(const Executable& executable, const Function& current,
                                std::string_view text);
// A local function also goes by its own name, without that of the function around it.
absl::StatusOr<const Function*> FindFunction(const Executable& executable, std::string_view name);
absl::StatusOr<const Kernel*> FindKernel(const Executable& executable, std::string_view name);

std::vector<std::string> PlaceNames(const Executable& executable);
std::vector<std::string> KernelNames(const Executable& executable);

}  // namespace limber::vm

#endif  // LIMBER_VM_DEBUG_PLACES_H_
