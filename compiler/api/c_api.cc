// limber/limber.h: compiling.
#include "limber/compiler.h"
#include "limber/dlpack.h"
#include "vm/api/c_bridge.h"
#include "vm/base/errors.h"

namespace limber::c {
namespace {

template <typename Compiler>
LimberError* Compile(Compiler compile, const char* source, const LimberCompileOptions* options,
                     LimberModule** module) {
  const LimberCompileOptions given = options != nullptr ? *options : LimberCompileOptions{};
  return Attempt([&]() -> absl::Status {
    CompileOptions chosen;
    if (given.target != nullptr) chosen.target = given.target;
    if (given.weights != nullptr) chosen.weights.emplace();
    for (const LimberWeight& weight : std::span(given.weights, given.weight_count)) {
      absl::StatusOr<Value> tensor = FromDLPack(weight.tensor);
      if (!tensor.ok()) return About(weight.name, tensor.status());
      chosen.weights->push_back({weight.name, *std::move(tensor)});
    }
    for (const auto& [name, lowest, highest] : std::span(given.dimensions, given.dimension_count)) {
      chosen.dimensions[name] = {lowest, highest < 0 ? std::nullopt : std::optional(highest)};
    }
    LIMBER_ASSIGN_OR_RETURN(
        Module compiled,
        compile(source, chosen, BuiltinsWith({given.callbacks, given.callback_count})));
    *module = new LimberModule{std::move(compiled)};
    return absl::OkStatus();
  });
}

}  // namespace
}  // namespace limber::c

LimberError* limber_compile_file(const char* path, const LimberCompileOptions* options,
                                 LimberModule** module) {
  return limber::c::Compile(limber::CompileFile, path, options, module);
}

LimberError* limber_compile_script(const char* text, const LimberCompileOptions* options,
                                   LimberModule** module) {
  return limber::c::Compile(limber::CompileScript, text, options, module);
}
