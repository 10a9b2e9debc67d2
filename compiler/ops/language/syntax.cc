// The operators that stand for the script's own syntax, and those between tensors and shapes.

#include <cstdint>
#include <optional>

#include "compiler/ir/graph/builder.h"
#include "compiler/ops/families.h"
#include "limber/value.h"

namespace limber::compiler {
namespace {

using Kind = Parameter::Kind;

Type InferAlias(Builder&, const Atoms& arguments) {
  if (arguments[0].Is(Atom::Kind::kType)) Fail("a type is not a value");
  return arguments[0].type();
}

Type InferTupleItem(Builder&, const Atoms& arguments) {
  const Type& tuple = arguments[0].type();
  const int64_t index = arguments[1].integer();
  if (tuple.Is(Type::Kind::kAny) && index >= 0) return {};
  if (!tuple.Is(Type::Kind::kTuple)) Fail("only a tuple can be indexed, not ", ToString(tuple));
  if (index < 0 || index >= std::ssize(tuple.fields)) {
    Fail("index ", index, " is out of range for a tuple of ", tuple.fields.size());
  }
  return tuple.fields[index];
}

Type InferMatchCast(Builder& builder, const Atoms& arguments) {
  const Type given = InferAlias(builder, arguments);
  const Type& wanted = arguments[1].type();
  if (Contradicts(given, wanted, builder.analyzer())) {
    Fail("a value of type ", ToString(given), " can never match ", ToString(wanted));
  }
  return wanted;
}

Type InferCheck(Builder&, const Atoms& arguments) {
  if (arguments[0].dtype() != DType::kBool) Fail("the condition must be a bool");
  if (IsFloat(arguments[1].dtype()) || IsFloat(arguments[2].dtype())) {
    Fail("the two values must be integers");
  }
  return Type::Tuple({});
}

// These take their type from their blocks, which a call cannot supply.
Type RefuseCall(Builder&, const Atoms&) { Fail("this needs a body, so it cannot be called"); }

// The type of a tensor operand whose shape, rank and dtype may all be unknown.
const Type& TensorType(const Atom& operand) {
  const Type& type = operand.type();
  if (!type.IsTensor() || operand.Is(Atom::Kind::kType)) {
    Fail("expected a tensor, but got ", ToString(type));
  }
  return type;
}

Type InferShapeOf(Builder&, const Atoms& arguments) {
  const Type& type = TensorType(arguments[0]);
  return type.dimensions ? Type::Shape(*type.dimensions) : Type::ShapeOfRank(type.rank);
}

Type InferTensorToShape(Builder&, const Atoms& arguments) {
  const Type& type = TensorType(arguments[0]);
  if ((type.rank != 1 && type.rank != -1) || (type.dtype && !IsInteger(*type.dtype))) {
    Fail("expected a vector of integers, but got ", ToString(type));
  }
  const std::optional<int64_t> length =
      type.dimensions ? type.dimensions->front().AsInteger() : std::nullopt;
  if (length > kMaxRank) Fail("a shape has at most ", kMaxRank, " values, not ", *length);
  return Type::ShapeOfRank(static_cast<int>(length.value_or(-1)));
}

}  // namespace

Operators LanguageOperators() {
  return {
      {.name = "alias",
       .summary = "Gives a value another name: `y = x`.",
       .parameters = {{"value", Kind::kValue}},
       .infer = InferAlias},
      {.name = "tuple_item",
       .summary = "One field of a tuple: `t[i]`.",
       .parameters = {{"tuple", Kind::kValue}, {"index", Kind::kInteger}},
       .infer = InferTupleItem},
      {.name = "match_cast",
       .summary = "Checks a value against a type, and defines the new symbols in that type.",
       .parameters = {{"value", Kind::kValue}, {"ty", Kind::kType, std::nullopt, "struct_info"}},
       .infer = InferMatchCast,
       .has_effect = true},
      {.name = "check",
       .summary = "Fails unless a condition on symbols holds; {0} and {1} show the two values.",
       .parameters = {{"condition", Kind::kScalar},
                      {"first", Kind::kScalar},
                      {"second", Kind::kScalar},
                      {"message", Kind::kString}},
       .infer = InferCheck,
       .has_effect = true},
      {.name = "if",
       .summary = "The result of one of two blocks.",
       .parameters = {{"condition", Kind::kValue}},
       .infer = RefuseCall},
      {.name = "fused",
       .summary = "A block of tensor operators that become one kernel.",
       .parameters = {},
       .infer = RefuseCall},
      {.name = "function", .summary = "A local function.", .parameters = {}, .infer = RefuseCall},
      {.name = "shape_of",
       .summary = "The shape of a tensor.",
       .parameters = {{"expr", Kind::kValue}},
       .infer = InferShapeOf},
      {.name = "tensor_to_shape",
       .summary = "The elements of an integer vector, as a shape.",
       .parameters = {{"expr", Kind::kValue}},
       .infer = InferTensorToShape},
  };
}

}  // namespace limber::compiler
