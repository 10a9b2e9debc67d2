// The names of the standard builtins. The compiler emits them, modules store them, and
// builtins/table.cc gives each its function. docs/builtins.md says what they do.
#ifndef LIMBER_VM_FORMAT_BUILTIN_NAMES_H_
#define LIMBER_VM_FORMAT_BUILTIN_NAMES_H_

#include <string_view>

namespace limber::builtin_name {

inline constexpr char kCheckTensorInfo[] = "vm.builtin.check_tensor_info";
inline constexpr char kCheckShapeInfo[] = "vm.builtin.check_shape_info";
inline constexpr char kCheckPrimValueInfo[] = "vm.builtin.check_prim_value_info";
inline constexpr char kCheckTupleInfo[] = "vm.builtin.check_tuple_info";
inline constexpr char kCheckFuncInfo[] = "vm.builtin.check_func_info";
inline constexpr char kAllocShapeHeap[] = "vm.builtin.alloc_shape_heap";
inline constexpr char kMatchShape[] = "vm.builtin.match_shape";
inline constexpr char kMatchPrimValue[] = "vm.builtin.match_prim_value";
inline constexpr char kMakeShape[] = "vm.builtin.make_shape";
inline constexpr char kMakePrimValue[] = "vm.builtin.make_prim_value";
inline constexpr char kAllocStorage[] = "vm.builtin.alloc_storage";
inline constexpr char kAllocTensor[] = "vm.builtin.alloc_tensor";
inline constexpr char kClear[] = "vm.builtin.clear";
inline constexpr char kReshape[] = "vm.builtin.reshape";
inline constexpr char kCreateView[] = "runtime.TVMTensorCreateView";
inline constexpr char kEnsureZeroOffset[] = "vm.builtin.ensure_zero_offset";
inline constexpr char kEnsureWritable[] = "vm.builtin.ensure_writable";
inline constexpr char kEnsureUnshared[] = "vm.builtin.ensure_unshared";
inline constexpr char kShapeOf[] = "vm.builtin.shape_of";
inline constexpr char kTensorToShape[] = "vm.builtin.tensor_to_shape";
inline constexpr char kTensorItem[] = "vm.builtin.tensor_item";
inline constexpr char kShapeToTensor[] = "relax.run.shape_to_tensor";
inline constexpr char kOnHost[] = "vm.builtin.on_host";
inline constexpr char kOnDevice[] = "vm.builtin.on_device";
inline constexpr char kCopyBack[] = "vm.builtin.copy_back";
inline constexpr char kToDevice[] = "vm.builtin.to_device";
inline constexpr char kCopy[] = "vm.builtin.copy";
inline constexpr char kNullValue[] = "vm.builtin.null_value";
inline constexpr char kCountGiven[] = "vm.builtin.count_given";
inline constexpr char kGivenOr[] = "vm.builtin.given_or";
inline constexpr char kReadIfCond[] = "vm.builtin.read_if_cond";
inline constexpr char kMakeTuple[] = "vm.builtin.make_tuple";
inline constexpr char kTupleGetitem[] = "vm.builtin.tuple_getitem";
inline constexpr char kTupleResetItem[] = "vm.builtin.tuple_reset_item";
inline constexpr char kMakeClosure[] = "vm.builtin.make_closure";
inline constexpr char kInvokeClosure[] = "vm.builtin.invoke_closure";
inline constexpr char kCacheCreate[] = "vm.builtin.attention_kv_cache_create";
inline constexpr char kCacheAppend[] = "vm.builtin.attention_kv_cache_append";
inline constexpr char kCacheUpdate[] = "vm.builtin.attention_kv_cache_update";
inline constexpr char kCacheView[] = "vm.builtin.attention_kv_cache_view";
inline constexpr char kCacheWindowOverride[] = "vm.builtin.attention_kv_cache_window_override";
inline constexpr char kCacheWindowOverrideWithSinks[] =
    "vm.builtin.attention_kv_cache_window_override_with_sinks";
inline constexpr char kCacheArrayPopn[] = "vm.builtin.attention_kv_cache_array_popn";
inline constexpr char kCacheArrayClear[] = "vm.builtin.attention_kv_cache_array_clear";

// In a page of the paged KV cache.
inline constexpr int kPageTokens = 64;
inline constexpr char kPagedCacheCreate[] = "vm.builtin.paged_kv_cache_create";
inline constexpr char kPagedCacheWrite[] = "vm.builtin.paged_kv_cache_write";
inline constexpr char kPagedCacheGetPageTable[] = "vm.builtin.paged_kv_cache_get_page_table";
inline constexpr char kPagedCacheGetPositions[] =
    "vm.builtin.attention_kv_cache_get_query_positions";
inline constexpr char kPagedCacheCountFreePages[] =
    "vm.builtin.attention_kv_cache_get_num_available_pages";
inline constexpr char kPagedCacheCountTokens[] =
    "vm.builtin.attention_kv_cache_get_total_sequence_length";
inline constexpr char kPagedCacheIsEmpty[] = "vm.builtin.attention_kv_cache_empty";
inline constexpr char kAddSequence[] = "vm.builtin.kv_state_add_sequence";
inline constexpr char kForkSequence[] = "vm.builtin.kv_state_fork_sequence";
inline constexpr char kRemoveSequence[] = "vm.builtin.kv_state_remove_sequence";
inline constexpr char kPopTokens[] = "vm.builtin.kv_state_popn";
inline constexpr char kClearSequences[] = "vm.builtin.kv_state_clear";
inline constexpr char kBeginForward[] = "vm.builtin.kv_state_begin_forward";
inline constexpr char kEndForward[] = "vm.builtin.kv_state_end_forward";
inline constexpr char kSequenceLength[] = "vm.builtin.sequence_length";
inline constexpr char kSequenceAt[] = "vm.builtin.sequence_at";
inline constexpr char kSequenceInsert[] = "vm.builtin.sequence_insert";
inline constexpr char kSequenceErase[] = "vm.builtin.sequence_erase";
inline constexpr char kSequenceToTuple[] = "vm.builtin.sequence_to_tuple";
inline constexpr char kRankOf[] = "vm.builtin.rank_of";
inline constexpr char kStringTable[] = "vm.builtin.string_table";
inline constexpr char kNumberStrings[] = "vm.builtin.number_strings";
inline constexpr char kLookUpStrings[] = "vm.builtin.look_up_strings";
inline constexpr char kPrint[] = "relax.run.print";
inline constexpr char kAssertOp[] = "relax.run.assert_op";
inline constexpr char kDebugPrint[] = "vm.builtin.debug_print";
inline constexpr char kUnique[] = "relax.run.unique";
inline constexpr char kNonzero[] = "relax.run.nonzero";
inline constexpr char kRandomKey[] = "vm.builtin.random_key";
inline constexpr char kSampleTopPFromLogits[] = "vm.builtin.sample_top_p_from_logits";
inline constexpr char kSampleTopPFromProb[] = "vm.builtin.sample_top_p_from_prob";
inline constexpr char kMultinomialFromUniform[] = "vm.builtin.multinomial_from_uniform";
inline constexpr char kApplyRepetitionPenalty[] = "vm.builtin.apply_repetition_penalty";
inline constexpr char kApplyPresenceAndFrequencyPenalty[] =
    "vm.builtin.apply_presence_and_frequency_penalty";
inline constexpr char kApplySoftmaxWithTemperature[] = "vm.builtin.apply_softmax_with_temperature";

// Scripts may call these two, but the compiler replaces each call.
inline constexpr char kCallTirDyn[] = "vm.builtin.call_tir_dyn";
inline constexpr char kInvokeDebugFunc[] = "vm.builtin.invoke_debug_func";

// Whether `name` has a prefix of Relax's builtins, and so is not an embedder's.
constexpr bool IsStandard(std::string_view name) {
  return name.starts_with("vm.builtin.") || name.starts_with("relax.run.");
}

}  // namespace limber::builtin_name

#endif  // LIMBER_VM_FORMAT_BUILTIN_NAMES_H_
