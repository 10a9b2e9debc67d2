// The few builtins that the compiler must know by name.

#include "compiler/ops/language/builtin_calls.h"

#include <algorithm>
#include <span>

namespace limber::compiler {
namespace {

constexpr std::string_view kCallKernel = "vm.builtin.call_tir_dyn";
constexpr std::string_view kInvokeDebug = "vm.builtin.invoke_debug_func";
constexpr std::string_view kEditors[] = {"vm.builtin.apply_repetition_penalty",
                                         "vm.builtin.apply_presence_and_frequency_penalty",
                                         "vm.builtin.apply_softmax_with_temperature"};

constexpr std::string_view kCachePrefix = "vm.builtin.attention_kv_cache_";
constexpr std::string_view kContiguousCache[] = {
    "create",     "append",     "update", "view", "window_override", "window_override_with_sinks",
    "array_popn", "array_clear"};
constexpr std::string_view kUnsupportedPrefixes[] = {
    "vm.builtin.paged_attention_kv_cache_", "vm.builtin.kv_state_", "vm.builtin.kv_cache_disagg_",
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

bool IsPackedCall(const Binding& binding) {
  return binding.Is("call_packed") || binding.Is("call_pure_packed") ||
         binding.Is("call_inplace_packed") || binding.Is("call_builtin_with_ctx");
}

void RequireSupportedBuiltin(std::string_view name) {
  const auto is_prefix = [&](std::string_view prefix) { return name.starts_with(prefix); };
  if (std::ranges::any_of(kUnsupportedPrefixes, is_prefix) ||
      (is_prefix(kCachePrefix) && !IsAmong(name.substr(kCachePrefix.size()), kContiguousCache))) {
    Fail(std::string(name),
         " needs the paged KV cache or RNN state, and Limber has only the contiguous KV cache");
  }
}

bool IsPackedKernelCall(const Binding& binding) {
  return IsPackedCall(binding) && binding.arguments[0].text() == kCallKernel;
}

bool IsComposedPackedCall(const Binding& binding) {
  if (!IsPackedCall(binding)) return false;
  const std::string& name = binding.arguments[0].text();
  return name == kCallKernel || name == kInvokeDebug ||
         (IsAmong(name, kEditors) && !binding.Is("call_inplace_packed"));
}

Atom ComposePackedCall(Builder& builder, const Binding& binding) {
  const Atom& name = binding.arguments[0];
  const Atoms& passed = binding.arguments[1].fields();
  if (passed.empty()) Fail(name.text(), " needs arguments");
  if (name.text() == kInvokeDebug) return CallDebugFunction(builder, binding);
  if (name.text() == kCallKernel) {
    return builder.Call("vm.call_tir_dyn",
                        {passed[0], Atom::Tuple({passed.begin() + 1, passed.end()})});
  }
  Atoms operands = passed;
  if (binding.Is("call_pure_packed")) {
    operands[0] = builder.Call("call_packed", {Atom::String("vm.builtin.ensure_writable"),
                                               Atom::Tuple({passed[0], Atom::Bool(true)}),
                                               Atom::OfType(passed[0].type())});
  }
  return builder.Call("call_inplace_packed",
                      {name, Atom::Tuple(operands), Atom::Integers({0}), binding.arguments.back()});
}

}  // namespace limber::compiler
