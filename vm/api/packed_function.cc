// Adapts an embedder's function to the builtin calling convention.
#include <utility>

#include "limber/builtin.h"

namespace limber {
namespace {

using Packed = std::function<absl::StatusOr<Value>(const Arguments&)>;

Value CallPacked(CallContext& context, const Arguments& arguments) {
  absl::StatusOr<Value> result = (*static_cast<const Packed*>(context.state()))(arguments);
  if (result.ok()) result = result->Owned();
  return result.ok() ? context.Move(kHost, *result) : context.Fail(result.status());
}

}  // namespace

Builtin PackedFunction(std::string name, Packed function) {
  return {.name = std::move(name),
          .function = CallPacked,
          .parameters = {kAnyKind},
          .repeated = 0,
          .state = std::make_shared<Packed>(std::move(function))};
}

}  // namespace limber
