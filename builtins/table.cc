// The table of standard builtins, with the kinds that each takes.
#include "builtins/families.h"
#include "vm/format/builtin_names.h"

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
constexpr KindSet kSequence = kTuple | kObject;
constexpr KindSet kHeap = kTensor | kNone;
constexpr KindSet kSubject = kString | kNone;

BuiltinTable Table() {
  // Name, function, parameters, result, which parameter repeats or may be left out, and what a
  // check proves.
  // clang-format off
  return {
      {builtin_name::kCheckTensorInfo, CheckTensorInfo,
          {kAny, kInt, kDType | kNone, kSubject}, kNone, 2, kTensor},
      {builtin_name::kCheckShapeInfo, CheckShapeInfo, {kAny, kInt, kSubject}, kNone, -1, kShape},
      {builtin_name::kCheckPrimValueInfo, CheckPrimValueInfo,
          {kAny, kDType, kSubject}, kNone, -1, kScalar},
      {builtin_name::kCheckTupleInfo, CheckTupleInfo, {kAny, kInt, kSubject}, kNone, -1, kTuple},
      {builtin_name::kCheckFuncInfo, CheckFuncInfo, {kAny, kSubject}, kNone, -1, kFunction},

      {builtin_name::kAllocShapeHeap, AllocShapeHeap, {kInt}, kTensor},
      {builtin_name::kMatchShape, MatchShape,
          {kTensor | kShape, kHeap, kInt, kInt, kSubject}, kNone, 3},
      {builtin_name::kMatchPrimValue, MatchPrimValue,
          {kScalar, kHeap, kInt, kInt, kSubject}, kNone},
      {builtin_name::kMakeShape, MakeShape, {kHeap, kInt, kInt}, kShape, 2},
      {builtin_name::kMakePrimValue, MakePrimValue, {kHeap, kInt, kInt, kDType}, kScalar, 3},

      {builtin_name::kAllocStorage, AllocStorage,
          {kShape, kInt, kDType, kString, kInt}, kStorage, 4},
      {builtin_name::kAllocTensor, AllocTensor,
          {kStorage, kInt, kShape, kDType, kString}, kTensor, 4},
      {builtin_name::kClear, Clear, {kTensor | kStorage}, kNone},
      {builtin_name::kReshape, Reshape, {kTensor, kShape}, kTensor},
      {builtin_name::kCreateView, CreateView,
          {kTensor, kShape | kNone, kDType | kNone, kInt}, kTensor},
      {builtin_name::kEnsureZeroOffset, EnsureZeroOffset, {kTensor}, kTensor},
      {builtin_name::kEnsureWritable, EnsureWritable, {kAny, kIntegral}, kAny},
      {builtin_name::kEnsureUnshared, EnsureUnshared, {kTensor}, kTensor},
      {builtin_name::kShapeOf, ShapeOf, {kTensor}, kShape},
      {builtin_name::kTensorToShape, TensorToShape, {kTensor}, kShape},
      {builtin_name::kTensorItem, TensorItem, {kTensor}, kAny},
      {builtin_name::kShapeToTensor, ShapeToTensor, {kShape}, kTensor},

      {builtin_name::kOnHost, OnHost, {kAny}, kAny},
      {builtin_name::kOnDevice, OnDevice, {kAny}, kAny},
      {builtin_name::kCopyBack, CopyBack, {kAny, kAny}, kNone},
      {builtin_name::kToDevice, ToDevice, {kTensor, kInt, kInt, kString}, kTensor, 3},

      {builtin_name::kCopy, Copy, {kAny}, kAny},
      {builtin_name::kNullValue, NullValue, {}, kNone},
      {builtin_name::kCountGiven, CountGiven, {kAny}, kInt, 0},
      {builtin_name::kGivenOr, GivenOr, {kAny, kAny}, kAny},
      {builtin_name::kReadIfCond, ReadIfCond, {kIntegral | kTensor}, Only(Kind::kBool)},
      {builtin_name::kMakeTuple, MakeTuple, {kAny}, kTuple, 0},
      {builtin_name::kTupleGetitem, TupleGetItem, {kTuple, kInt}, kAny},
      {builtin_name::kTupleResetItem, TupleResetItem, {kTuple, kInt}, kNone},
      {builtin_name::kMakeClosure, MakeClosure, {kFunction, kAny}, kFunction, 1},
      {builtin_name::kInvokeClosure, InvokeClosure, {kFunction, kAny}, kAny, 1},

      {builtin_name::kCacheCreate, CacheCreate, {kTensor, kShape, kInt}, kObject},
      {builtin_name::kCacheAppend, CacheAppend, {kObject, kTensor}, kObject},
      {builtin_name::kCacheUpdate, CacheUpdate, {kObject, kTensor}, kObject},
      {builtin_name::kCacheView, CacheView, {kObject, kShape}, kTensor, 1},
      {builtin_name::kCacheWindowOverride, CacheWindowOverride,
          {kObject, kTensor, kInt}, kObject},
      {builtin_name::kCacheWindowOverrideWithSinks, CacheWindowOverride,
          {kObject, kTensor, kInt, kInt}, kObject},
      {builtin_name::kCacheArrayPopn, CacheArrayPop, {kTuple, kInt}, kNone},
      {builtin_name::kCacheArrayClear, CacheArrayClear, {kTuple}, kNone},

      {builtin_name::kPagedCacheCreate, PagedCacheCreate, {kShape, kDType, kInt, kInt}, kObject},
      {builtin_name::kPagedCacheWrite, PagedCacheWrite, {kObject, kInt, kTensor, kTensor}, kTuple},
      {builtin_name::kPagedCacheGetPageTable, PagedCacheGetPageTable, {kObject}, kTuple},
      {builtin_name::kPagedCacheGetPositions, PagedCacheGetPositions, {kObject}, kTensor},
      {builtin_name::kPagedCacheCountFreePages, PagedCacheCountFreePages, {kObject}, kInt},
      {builtin_name::kPagedCacheCountTokens, PagedCacheCountTokens, {kObject}, kInt},
      {builtin_name::kPagedCacheIsEmpty, PagedCacheIsEmpty, {kObject}, Only(Kind::kBool)},
      {builtin_name::kAddSequence, AddSequence, {kObject, kInt}, kNone},
      {builtin_name::kForkSequence, ForkSequence, {kObject, kInt, kInt, kInt}, kNone},
      {builtin_name::kRemoveSequence, RemoveSequence, {kObject, kInt}, kNone},
      {builtin_name::kPopTokens, PopTokens, {kObject, kInt, kInt}, kNone},
      {builtin_name::kClearSequences, ClearSequences, {kObject}, kNone},
      {builtin_name::kBeginForward, BeginForward, {kObject, kShape, kShape}, kNone},
      {builtin_name::kEndForward, EndForward, {kObject}, kNone},

      {builtin_name::kSequenceLength, SequenceLength, {kSequence}, kShape},
      {builtin_name::kSequenceAt, SequenceAt, {kSequence, kInt}, kAny},
      {builtin_name::kSequenceInsert, SequenceInsert, {kSequence, kTensor, kInt}, kObject, 2},
      {builtin_name::kSequenceErase, SequenceErase, {kSequence, kInt}, kObject},
      {builtin_name::kSequenceToTuple, SequenceToTuple, {kSequence | kNone}, kTuple | kNone},
      {builtin_name::kRankOf, RankOf, {kTensor | kSequence}, kShape},

      {builtin_name::kStringTable, StringTable, {}, kObject},
      {builtin_name::kNumberStrings, NumberStrings,
          {kAny, kObject, kTensor, kTensor, kTensor, kSubject}, kAny},
      {builtin_name::kLookUpStrings, LookUpStrings, {kAny, kObject, kTensor, kTensor, kTensor}, kAny},

      {builtin_name::kPrint, Print, {kString, kAny}, kNone, 1},
      {builtin_name::kAssertOp, Assert, {kIntegral | kTensor, kString, kAny}, kNone, 2},
      {builtin_name::kDebugPrint, DebugPrint, {kString, kAny}, kNone},
      {builtin_name::kUnique, Unique,
          {kTensor, kIntegral, kIntegral, kIntegral, kIntegral, kInt | kNone}, kTensor | kTuple, 5},
      {builtin_name::kNonzero, Nonzero, {kTensor}, kTensor},

      {builtin_name::kRandomKey, RandomKey, {kInt, kInt | kNone}, kTensor},
      {builtin_name::kSampleTopPFromLogits, SampleTopPFromLogits,
          {kTensor, kNumber, kNumber, kNumber}, kInt},
      {builtin_name::kSampleTopPFromProb, SampleTopPFromProbabilities,
          {kTensor, kNumber, kNumber}, kInt},
      {builtin_name::kMultinomialFromUniform, MultinomialFromUniform, {kTensor, kTensor}, kTensor},
      {builtin_name::kApplyRepetitionPenalty, ApplyRepetitionPenalty,
          {kTensor, kTensor, kNumber}, kTensor},
      {builtin_name::kApplyPresenceAndFrequencyPenalty, ApplyPresenceAndFrequencyPenalty,
          {kTensor, kTensor, kTensor, kNumber, kNumber}, kTensor},
      {builtin_name::kApplySoftmaxWithTemperature, ApplySoftmaxWithTemperature,
          {kTensor, kNumber}, kTensor},
  };
  // clang-format on
}

constexpr Idiom kIdioms[] = {
    {Idiom::Kind::kShapeHeap, AllocShapeHeap},  {Idiom::Kind::kCheckTensor, CheckTensorInfo},
    {Idiom::Kind::kMatchShape, MatchShape},     {Idiom::Kind::kMakeShape, MakeShape},
    {Idiom::Kind::kAllocStorage, AllocStorage}, {Idiom::Kind::kAllocTensor, AllocTensor}};

}  // namespace
}  // namespace limber::builtins

limber::BuiltinTable limber::StandardBuiltins() {
  BuiltinTable table = builtins::Table();
  for (Builtin& builtin : table) {
    builtin.is_repeatable = true;
    for (const Idiom& idiom : builtins::kIdioms) {
      if (idiom.function == builtin.function) builtin.idiom = idiom;
    }
  }
  return table;
}
