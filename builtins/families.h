// The families of standard builtins, and what they share. Names and arguments are Relax's, less
// the VM pointer.
#ifndef LIMBER_BUILTINS_FAMILIES_H_
#define LIMBER_BUILTINS_FAMILIES_H_

#include "absl/strings/str_format.h"
#include "limber/builtin.h"

namespace limber::builtins {

using Kind = Value::Kind;

// checks.cc. The last argument says what is being checked, such as "parameter x of main".
Value CheckTensorInfo(CallContext& context, const Arguments& arguments);
Value CheckShapeInfo(CallContext& context, const Arguments& arguments);
Value CheckPrimValueInfo(CallContext& context, const Arguments& arguments);
Value CheckTupleInfo(CallContext& context, const Arguments& arguments);
Value CheckFuncInfo(CallContext& context, const Arguments& arguments);

// shape_heap.cc
Value AllocShapeHeap(CallContext& context, const Arguments& arguments);
Value MatchShape(CallContext& context, const Arguments& arguments);
Value MatchPrimValue(CallContext& context, const Arguments& arguments);
Value MakeShape(CallContext& context, const Arguments& arguments);
Value MakePrimValue(CallContext& context, const Arguments& arguments);

// tensors.cc
Value AllocStorage(CallContext& context, const Arguments& arguments);
Value AllocTensor(CallContext& context, const Arguments& arguments);
Value Clear(CallContext& context, const Arguments& arguments);
Value Reshape(CallContext& context, const Arguments& arguments);
Value CreateView(CallContext& context, const Arguments& arguments);
Value EnsureZeroOffset(CallContext& context, const Arguments& arguments);
Value EnsureWritable(CallContext& context, const Arguments& arguments);
Value EnsureUnshared(CallContext& context, const Arguments& arguments);
Value ShapeOf(CallContext& context, const Arguments& arguments);
Value TensorToShape(CallContext& context, const Arguments& arguments);
Value TensorItem(CallContext& context, const Arguments& arguments);
Value ShapeToTensor(CallContext& context, const Arguments& arguments);

// devices.cc
Value OnHost(CallContext& context, const Arguments& arguments);
Value OnDevice(CallContext& context, const Arguments& arguments);
Value CopyBack(CallContext& context, const Arguments& arguments);
Value ToDevice(CallContext& context, const Arguments& arguments);

// control.cc
Value Copy(CallContext& context, const Arguments& arguments);
Value NullValue(CallContext& context, const Arguments& arguments);
Value CountGiven(CallContext& context, const Arguments& arguments);
Value GivenOr(CallContext& context, const Arguments& arguments);
Value ReadIfCond(CallContext& context, const Arguments& arguments);
Value MakeTuple(CallContext& context, const Arguments& arguments);
Value TupleGetItem(CallContext& context, const Arguments& arguments);
Value TupleResetItem(CallContext& context, const Arguments& arguments);
Value MakeClosure(CallContext& context, const Arguments& arguments);
Value InvokeClosure(CallContext& context, const Arguments& arguments);

// kv_cache.cc
Value CacheCreate(CallContext& context, const Arguments& arguments);
Value CacheAppend(CallContext& context, const Arguments& arguments);
Value CacheUpdate(CallContext& context, const Arguments& arguments);
Value CacheView(CallContext& context, const Arguments& arguments);
Value CacheWindowOverride(CallContext& context, const Arguments& arguments);
Value CacheArrayPop(CallContext& context, const Arguments& arguments);
Value CacheArrayClear(CallContext& context, const Arguments& arguments);

// paged_cache.cc
Value PagedCacheCreate(CallContext& context, const Arguments& arguments);
Value PagedCacheWrite(CallContext& context, const Arguments& arguments);
Value PagedCacheGetPageTable(CallContext& context, const Arguments& arguments);
Value PagedCacheGetPositions(CallContext& context, const Arguments& arguments);
Value PagedCacheCountFreePages(CallContext& context, const Arguments& arguments);
Value PagedCacheCountTokens(CallContext& context, const Arguments& arguments);
Value PagedCacheIsEmpty(CallContext& context, const Arguments& arguments);
Value AddSequence(CallContext& context, const Arguments& arguments);
Value ForkSequence(CallContext& context, const Arguments& arguments);
Value RemoveSequence(CallContext& context, const Arguments& arguments);
Value PopTokens(CallContext& context, const Arguments& arguments);
Value ClearSequences(CallContext& context, const Arguments& arguments);
Value BeginForward(CallContext& context, const Arguments& arguments);
Value EndForward(CallContext& context, const Arguments& arguments);

// sequences.cc
Value SequenceLength(CallContext& context, const Arguments& arguments);
Value SequenceAt(CallContext& context, const Arguments& arguments);
Value SequenceInsert(CallContext& context, const Arguments& arguments);
Value SequenceErase(CallContext& context, const Arguments& arguments);
Value SequenceToTuple(CallContext& context, const Arguments& arguments);
Value RankOf(CallContext& context, const Arguments& arguments);

// strings.cc
Value StringTable(CallContext& context, const Arguments& arguments);
Value NumberStrings(CallContext& context, const Arguments& arguments);
Value LookUpStrings(CallContext& context, const Arguments& arguments);

// printing.cc
Value Print(CallContext& context, const Arguments& arguments);
Value Assert(CallContext& context, const Arguments& arguments);
Value DebugPrint(CallContext& context, const Arguments& arguments);

// searching.cc
Value Unique(CallContext& context, const Arguments& arguments);
Value Nonzero(CallContext& context, const Arguments& arguments);

// random.cc
Value RandomKey(CallContext& context, const Arguments& arguments);

// sampling.cc
Value SampleTopPFromLogits(CallContext& context, const Arguments& arguments);
Value SampleTopPFromProbabilities(CallContext& context, const Arguments& arguments);
Value MultinomialFromUniform(CallContext& context, const Arguments& arguments);
Value ApplyRepetitionPenalty(CallContext& context, const Arguments& arguments);
Value ApplyPresenceAndFrequencyPenalty(CallContext& context, const Arguments& arguments);
Value ApplySoftmaxWithTemperature(CallContext& context, const Arguments& arguments);

// An owned, uninitialised tensor, or none after a failure.
Value NewTensor(CallContext& context, DType dtype, Dimensions shape);

// `value`, with a copy on `device` in place of each input or constant in it, or of every tensor if
// `always`. None after a failure.
Value Writable(CallContext& context, const Value& value, bool always = false, int device = kHost);

inline Value ValueOrFail(CallContext& context, absl::StatusOr<Value> value) {
  return value.ok() ? *std::move(value) : context.Fail(value.status());
}

// Fails the call. It is kept out of line, so that a builtin's straight path stays small.
template <typename... Args>
[[gnu::cold, gnu::noinline]] Value Fail(CallContext& context,
                                        const absl::FormatSpec<Args...>& format, Args... args) {
  return context.Fail(absl::InvalidArgumentError(absl::StrFormat(format, args...)));
}

// "parameter x of main: ", from a check's last argument.
std::string Subject(const Arguments& arguments);

// Fails a check whose first argument should have had `rank`.
[[gnu::cold]] Value WrongRank(CallContext& context, const Arguments& arguments, int64_t rank);

}  // namespace limber::builtins

#endif  // LIMBER_BUILTINS_FAMILIES_H_
