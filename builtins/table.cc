// The table of standard builtins, with the kinds that each takes.
#include "builtins/families.h"

namespace limber::builtins {
namespace {

constexpr KindSet kAny = kAnyKind;
constexpr KindSet kNone = Only(Kind::kNone);
constexpr KindSet kInt = Only(Kind::kInt);
constexpr KindSet kIntegral = kInt | Only(Kind::kBool);
constexpr KindSet kNumber = kInt | Only(Kind::kFloat);
constexpr KindSet kScalar = kIntegral | kNumber;
constexpr KindSet kDType = Only(Kind::kDType);
constexpr KindSet kString = Only(Kind::kString);
constexpr KindSet kShape = Only(Kind::kShape);
constexpr KindSet kTensor = Only(Kind::kTensor);
constexpr KindSet kStorage = Only(Kind::kStorage);
constexpr KindSet kTuple = Only(Kind::kTuple);
constexpr KindSet kFunction = Only(Kind::kFunction);
constexpr KindSet kObject = Only(Kind::kObject);
constexpr KindSet kHeap = kTensor | kNone;
constexpr KindSet kSubject = kString | kNone;

BuiltinTable Table() {
  // Name, function, parameters, result, which parameter repeats or may be left out, and what a
  // check proves.
  // clang-format off
  return {
      {"vm.builtin.check_tensor_info", CheckTensorInfo,
          {kAny, kInt, kDType | kNone, kSubject}, kNone, 2, kTensor},
      {"vm.builtin.check_shape_info", CheckShapeInfo, {kAny, kInt, kSubject}, kNone, -1, kShape},
      {"vm.builtin.check_prim_value_info", CheckPrimValueInfo,
          {kAny, kDType, kSubject}, kNone, -1, kScalar},
      {"vm.builtin.check_tuple_info", CheckTupleInfo, {kAny, kInt, kSubject}, kNone, -1, kTuple},
      {"vm.builtin.check_func_info", CheckFuncInfo, {kAny, kSubject}, kNone, -1, kFunction},

      {"vm.builtin.alloc_shape_heap", AllocShapeHeap, {kInt}, kTensor},
      {"vm.builtin.match_shape", MatchShape,
          {kTensor | kShape, kHeap, kInt, kInt, kSubject}, kNone, 3},
      {"vm.builtin.match_prim_value", MatchPrimValue,
          {kScalar, kHeap, kInt, kInt, kSubject}, kNone},
      {"vm.builtin.make_shape", MakeShape, {kHeap, kInt, kInt}, kShape, 2},
      {"vm.builtin.make_prim_value", MakePrimValue, {kHeap, kInt, kInt, kDType}, kScalar, 3},

      {"vm.builtin.alloc_storage", AllocStorage,
          {kShape, kInt, kDType, kString, kInt}, kStorage, 4},
      {"vm.builtin.alloc_tensor", AllocTensor,
          {kStorage, kInt, kShape, kDType, kString}, kTensor, 4},
      {"vm.builtin.clear", Clear, {kTensor | kStorage}, kNone},
      {"vm.builtin.reshape", Reshape, {kTensor, kShape}, kTensor},
      {"runtime.TVMTensorCreateView", CreateView,
          {kTensor, kShape | kNone, kDType | kNone, kInt}, kTensor},
      {"vm.builtin.ensure_zero_offset", EnsureZeroOffset, {kTensor}, kTensor},
      {"vm.builtin.ensure_writable", EnsureWritable, {kAny, kIntegral}, kAny},
      {"vm.builtin.shape_of", ShapeOf, {kTensor}, kShape},
      {"vm.builtin.tensor_to_shape", TensorToShape, {kTensor}, kShape},
      {"relax.run.shape_to_tensor", ShapeToTensor, {kShape}, kTensor},

      {"vm.builtin.on_host", OnHost, {kAny}, kAny},
      {"vm.builtin.on_device", OnDevice, {kAny}, kAny},
      {"vm.builtin.copy_back", CopyBack, {kAny, kAny}, kNone},
      {"vm.builtin.to_device", ToDevice, {kTensor, kInt, kInt, kString}, kTensor, 3},

      {"vm.builtin.copy", Copy, {kAny}, kAny},
      {"vm.builtin.null_value", NullValue, {}, kNone},
      {"vm.builtin.count_given", CountGiven, {kAny}, kInt, 0},
      {"vm.builtin.given_or", GivenOr, {kAny, kAny}, kAny},
      {"vm.builtin.read_if_cond", ReadIfCond, {kIntegral | kTensor}, Only(Kind::kBool)},
      {"vm.builtin.make_tuple", MakeTuple, {kAny}, kTuple, 0},
      {"vm.builtin.tuple_getitem", TupleGetItem, {kTuple, kInt}, kAny},
      {"vm.builtin.tuple_reset_item", TupleResetItem, {kTuple, kInt}, kNone},
      {"vm.builtin.make_closure", MakeClosure, {kFunction, kAny}, kFunction, 1},
      {"vm.builtin.invoke_closure", InvokeClosure, {kFunction, kAny}, kAny, 1},

      {"vm.builtin.attention_kv_cache_create", CacheCreate, {kTensor, kShape, kInt}, kObject},
      {"vm.builtin.attention_kv_cache_append", CacheAppend, {kObject, kTensor}, kObject},
      {"vm.builtin.attention_kv_cache_update", CacheUpdate, {kObject, kTensor}, kObject},
      {"vm.builtin.attention_kv_cache_view", CacheView, {kObject, kShape}, kTensor, 1},
      {"vm.builtin.attention_kv_cache_window_override", CacheWindowOverride,
          {kObject, kTensor, kInt}, kObject},
      {"vm.builtin.attention_kv_cache_window_override_with_sinks", CacheWindowOverride,
          {kObject, kTensor, kInt, kInt}, kObject},
      {"vm.builtin.attention_kv_cache_array_popn", CacheArrayPop, {kTuple, kInt}, kNone},
      {"vm.builtin.attention_kv_cache_array_clear", CacheArrayClear, {kTuple}, kNone},

      {"relax.run.print", Print, {kString, kAny}, kNone, 1},
      {"relax.run.assert_op", Assert, {kIntegral | kTensor, kString, kAny}, kNone, 2},
      {"vm.builtin.debug_print", DebugPrint, {kString, kAny}, kNone},
      {"relax.run.unique", Unique,
          {kTensor, kIntegral, kIntegral, kIntegral, kIntegral, kInt | kNone}, kTensor | kTuple, 5},
      {"relax.run.nonzero", Nonzero, {kTensor}, kTensor},

      {"vm.builtin.random_key", RandomKey, {kInt, kInt | kNone}, kTensor},
      {"vm.builtin.sample_top_p_from_logits", SampleTopPFromLogits,
          {kTensor, kNumber, kNumber, kNumber}, kInt},
      {"vm.builtin.sample_top_p_from_prob", SampleTopPFromProbabilities,
          {kTensor, kNumber, kNumber}, kInt},
      {"vm.builtin.multinomial_from_uniform", MultinomialFromUniform, {kTensor, kTensor}, kTensor},
      {"vm.builtin.apply_repetition_penalty", ApplyRepetitionPenalty,
          {kTensor, kTensor, kNumber}, kTensor},
      {"vm.builtin.apply_presence_and_frequency_penalty", ApplyPresenceAndFrequencyPenalty,
          {kTensor, kTensor, kTensor, kNumber, kNumber}, kTensor},
      {"vm.builtin.apply_softmax_with_temperature", ApplySoftmaxWithTemperature,
          {kTensor, kNumber}, kTensor},
  };
  // clang-format on
}

}  // namespace
}  // namespace limber::builtins

limber::BuiltinTable limber::StandardBuiltins() {
  BuiltinTable table = builtins::Table();
  for (Builtin& builtin : table) builtin.is_repeatable = true;
  return table;
}
