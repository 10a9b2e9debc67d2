// Holds a call that takes the interpreter's shortcuts to one that runs each instruction.

#ifndef LIMBER_TESTS_GENERATED_SHORTCUTS_H_
#define LIMBER_TESTS_GENERATED_SHORTCUTS_H_

#include <vector>

#include "limber/module.h"

namespace limber::generated {

// Both must give the same bits or the same error: on `arguments`, on wrong forms of each, and under
// memory limits.
absl::Status CompareWithStepping(const Module& module, const std::vector<Value>& arguments);

}  // namespace limber::generated

#endif  // LIMBER_TESTS_GENERATED_SHORTCUTS_H_
