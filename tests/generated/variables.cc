// A variable in a loop has many values, so each is compared with all that its name has had.

#include "tests/generated/variables.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <string>

#include "absl/functional/function_ref.h"
#include "limber/debugger.h"
#include "limber/elements.h"
#include "vm/base/errors.h"

namespace limber::generated {
namespace {

constexpr double kTolerance = 1e-3;  // Above any error that the generator allows.

bool AreClose(const Value& a, const Value& b) {
  if (a.dtype() != b.dtype() || a.shape() != b.shape()) return false;
  for (int64_t i = 0, count = a.element_count(); i < count; ++i) {
    if (!(std::abs(RealAt(a, i) - RealAt(b, i)) <= kTolerance)) return false;
  }
  return true;
}

absl::Status VisitVariables(const Module& module, const std::vector<Value>& arguments,
                            absl::FunctionRef<absl::Status(const NamedValue&)> visit) {
  Debugger debugger(module.Find("main").value(), arguments, {.threads = 1});
  LIMBER_ASSIGN_OR_RETURN(Stop stop, debugger.Start());
  while (stop.reason == Stop::Reason::kArrived) {
    for (const NamedValue& variable : debugger.Variables()) LIMBER_RETURN_IF_ERROR(visit(variable));
    LIMBER_ASSIGN_OR_RETURN(stop, debugger.StepInstruction());
  }
  return stop.error;
}

}  // namespace

absl::Status CompareVariables(const Module& plain, const Module& optimised,
                              const std::vector<Value>& arguments) {
  std::map<std::string, std::vector<Value>> history;
  const auto is_new = [&](const NamedValue& variable) {
    return variable.value.ok() && variable.value->is_tensor() &&
           std::ranges::none_of(history[variable.name],
                                [&](const Value& old) { return AreClose(old, *variable.value); });
  };
  LIMBER_RETURN_IF_ERROR(VisitVariables(plain, arguments, [&](const NamedValue& variable) {
    if (is_new(variable))
      history[variable.name].push_back(variable.value->Borrowed().Owned().value());
    return variable.value.status();
  }));
  return VisitVariables(optimised, arguments, [&](const NamedValue& variable) {
    return is_new(variable) ? Invalid("the debugger shows a value that %s never has", variable.name)
                            : absl::OkStatus();
  });
}

}  // namespace limber::generated
