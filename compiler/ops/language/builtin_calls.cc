// The few builtins that the compiler must know by name.

#include "compiler/ops/language/builtin_calls.h"

#include <algorithm>
#include <span>

#include "vm/format/builtin_names.h"

namespace limber::compiler {
namespace {

constexpr std::string_view kEditors[] = {builtin_name::kApplyRepetitionPenalty,
                                         builtin_name::kApplyPresenceAndFrequencyPenalty,
                                         builtin_name::kApplySoftmaxWithTemperature};

// TVM's take compiled functions as arguments, or hold the state of a recurrent model.
constexpr std::string_view kUnsupportedPrefixes[] = {
    "vm.builtin.paged_attention_kv_cache_",
    "vm.builtin.attention_kv_cache_attention_",
    "vm.builtin.attention_kv_cache_self_attention",
    "vm.builtin.attention_kv_cache_cross_attention",
    "vm.builtin.kv_cache_disagg_",
    "vm.builtin.rnn_state_"};

bool IsAmong(std::string_view name, std::span<const std::string_view> names) {
  return std::ranges::find(names, name) != names.end();
}

// (effect, name, place, values...) is name(place, values...), so that the name is found at load.
Atom CallDebugFunction(Builder& builder, const Binding& call) {
  const Atoms& passed = call.arguments[1].fields();
  if (passed.size() < 3 || !passed[1].Is(Atom::Kind::kString) ||
      !passed[2].Is(Atom::Kind::kString)) {
    Fail("invoke_debug_func takes an effect, and then a name and a place as string literals");
  }
  return builder.Call("call_packed", {passed[1], Atom::Tuple({passed.begin() + 2, passed.end()}),
                                      call.arguments.back()});
}

}  // namespace

bool IsBuiltinCall(const Binding& binding) {
  return binding.Is("call_packed") || binding.Is("call_pure_packed") ||
         binding.Is("call_inplace_packed") || binding.Is("call_builtin_with_ctx");
}

void RequireSupportedBuiltin(std::string_view name) {
  const auto is_prefix = [&](std::string_view prefix) { return name.starts_with(prefix); };
  if (std::ranges::any_of(kUnsupportedPrefixes, is_prefix)) {
    Fail(std::string(name), " is not supported; for a paged KV cache, use ",
         builtin_name::kPagedCacheCreate, " and R.nn.paged_attention");
  }
}

bool IsKernelCallByBuiltin(const Binding& binding) {
  return IsBuiltinCall(binding) && binding.arguments[0].text() == builtin_name::kCallTirDyn;
}

bool IsComposedBuiltinCall(const Binding& binding) {
  if (!IsBuiltinCall(binding)) return false;
  const std::string& name = binding.arguments[0].text();
  return name == builtin_name::kCallTirDyn || name == builtin_name::kInvokeDebugFunc ||
         (IsAmong(name, kEditors) && !binding.Is("call_inplace_packed"));
}

Atom ComposeBuiltinCall(Builder& builder, const Binding& binding) {
  const Atom& name = binding.arguments[0];
  const Atoms& passed = binding.arguments[1].fields();
  if (passed.empty()) Fail(name.text(), " needs arguments");
  if (name.text() == builtin_name::kInvokeDebugFunc) return CallDebugFunction(builder, binding);
  if (name.text() == builtin_name::kCallTirDyn) {
    return builder.Call("vm.call_tir_dyn",
                        {passed[0], Atom::Tuple({passed.begin() + 1, passed.end()})});
  }
  Atoms operands = passed;
  if (binding.Is("call_pure_packed")) {
    operands[0] = builder.Call("call_packed", {Atom::String(builtin_name::kEnsureWritable),
                                               Atom::Tuple({passed[0], Atom::Bool(true)}),
                                               Atom::OfType(passed[0].type())});
  }
  return builder.Call("call_inplace_packed",
                      {name, Atom::Tuple(operands), Atom::Integers({0}), binding.arguments.back()});
}

}  // namespace limber::compiler
