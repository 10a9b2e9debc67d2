// Calls generated programs, and compares their results element by element.

#include "tests/generated/comparison.h"

#include <cmath>

#include "limber/compiler.h"
#include "limber/elements.h"
#include "limber/virtual_machine.h"
#include "vm/base/errors.h"

namespace limber::generated {
namespace {

absl::Status CheckTensor(const Tensor& known, int run, const Value& actual, const Value& expected) {
  for (const Value& tensor : {actual, expected}) {
    if (tensor.dtype() != known.dtype || tensor.shape() != Dimensions(Evaluate(known.shape, run))) {
      return absl::InternalError("it is a " + Describe(tensor));
    }
  }
  for (int64_t i = 0, count = actual.element_count(); i < count; ++i) {
    const bool agrees = IsFloat(known.dtype)
                            ? std::abs(RealAt(actual, i) - RealAt(expected, i)) <= known.range.error
                            : IntegerAt(actual, i) == IntegerAt(expected, i);
    if (agrees) continue;
    return absl::InternalError(absl::StrFormat("element %d of %s is %.17g, not within %g of %.17g",
                                               i, Describe(actual), RealAt(actual, i),
                                               known.range.error, RealAt(expected, i)));
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Value> Call(const Module& module, const std::vector<Value>& arguments, int threads) {
  LIMBER_ASSIGN_OR_RETURN(const EntryPoint entry, module.Find("main"));
  return VirtualMachine({.threads = threads}).Call(entry, arguments);
}

absl::Status CompareResults(const Program& program, int run, const Value& actual,
                            const Value& expected) {
  for (size_t i = 0; i < program.results.size(); ++i) {
    const Tensor& known = program.results[i];
    const absl::Status status = CheckTensor(known, run, actual.items()[i], expected.items()[i]);
    if (!status.ok()) return About(known.name, status);
  }
  return absl::OkStatus();
}

absl::Status CompareWithReference(const Program& program, const Module& module) {
  for (int run = 0; run < kRuns; ++run) {
    LIMBER_ASSIGN_OR_RETURN(
        const Module oracle,
        CompileScript(program.text, {.reference = program.work[run] <= kMostReferenceWork}));
    LIMBER_ASSIGN_OR_RETURN(const Value expected, Call(oracle, program.arguments[run], 1));
    LIMBER_ASSIGN_OR_RETURN(const Value actual, Call(module, program.arguments[run], 1));
    const absl::Status status = CompareResults(program, run, actual, expected);
    if (!status.ok())
      return About("with n, m, k = " + ShapeText(program.arguments[run][0].shape()), status);
  }
  return absl::OkStatus();
}

}  // namespace limber::generated
