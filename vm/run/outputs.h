// The caller's own buffers for a call's results.
#ifndef LIMBER_VM_RUN_OUTPUTS_H_
#define LIMBER_VM_RUN_OUTPUTS_H_

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/types/span.h"
#include "limber/value.h"

namespace limber::vm {

using Copier = absl::FunctionRef<absl::Status(const Value& to, const Value& from)>;

// Refuses outputs that are not tensors, or that overlap each other or an argument.
absl::Status CheckOutputs(absl::Span<const Value> outputs, absl::Span<const Value> arguments);

// Copies into its output each tensor of `result` that was not computed there.
absl::Status FillOutputs(absl::Span<const Value> outputs, const Value& result, Copier copy);

}  // namespace limber::vm

#endif  // LIMBER_VM_RUN_OUTPUTS_H_
