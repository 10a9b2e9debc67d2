// What an operator is: a name, parameters, a type rule and a meaning. The parser, the printer, the
// ONNX importer, the fuser and the legaliser all read this one definition. The table is in ops/.

#ifndef LIMBER_COMPILER_IR_GRAPH_OPERATOR_H_
#define LIMBER_COMPILER_IR_GRAPH_OPERATOR_H_

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "compiler/ir/graph/nodes.h"

namespace limber::compiler {

class Builder;

struct Parameter {
  // The builder converts an argument to its parameter's kind, or refuses it. None also passes
  // where it is the default.
  enum class Kind : uint8_t {
    kTensor,    // Of known dtype and symbolic shape. A number becomes a constant of rank 0.
    kTensors,   // A tuple of those.
    kShape,     // With symbolic values. A tuple of integers, or just one, becomes a shape.
    kScalar,    // A number with a symbolic value.
    kScalars,   // A tuple of those. One alone is wrapped.
    kInteger,   // A literal.
    kIntegers,  // A tuple of literals. One alone is wrapped.
    kFloat,
    kBool,
    kString,
    kDType,  // A string becomes one, except that "void" is None.
    kType,   // A tuple of one type is that type, and a longer one is a tuple type.
    kTuple,  // Of anything. A tuple variable is unpacked, and anything else is wrapped.
    kRest,   // Like kTuple, but a script writes the fields as its remaining positional arguments.
    kValue,  // Anything.
  };

  std::string name;
  Kind kind;
  std::optional<Atom> default_value = std::nullopt;
  std::string older_name = {};  // Its keyword in an earlier dialect.
};

// How an operator's elements depend on its operands', which is all that fusion needs to know.
enum class Pattern : uint8_t {
  kOpaque,       // Never fused.
  kView,         // The same elements in the same order, so alone it needs no kernel.
  kMovement,     // Each element is one element of an operand, or is made from its index alone.
  kElementwise,  // A little arithmetic on a few elements.
  kGuarded,      // Likewise, but reads its operands under IfThenElse.
  kReduction,
  kContraction,  // A sum of products, which gets the contraction schedule.
};

// Reads one element of a tensor operand: a load, or the producer's own expression if it was fused.
using ElementReader = std::function<Expr(const Atom& tensor, const Exprs& index)>;

// What an index expression is given.
struct Element {
  const Atoms& arguments;
  const Type& type;    // Of the result.
  const Exprs& index;  // Within the result.
  const ElementReader& read;
};

// What a loop IR body is given. It must write all of `result`, and may read it back.
struct Loops {
  const Atoms& arguments;
  const Buffer& result;
  const ElementReader& read;
};

struct Operator {
  std::string name;     // As a script writes it, after "R.".
  std::string summary;  // One sentence, for the reference page.
  std::vector<Parameter> parameters;

  // Gives the result's type, and states what it relies on with `Builder::Require`. An operator
  // with `compose` needs none, as its type and its checks are those of its parts.
  std::function<Type(Builder&, const Atoms&)> infer = nullptr;

  // A tensor operator's meaning is one of these: the expression for one element of the result, a
  // composition of other operators, or loops, where elements depend on each other. An operator with
  // none is lowered by a pass.
  Pattern pattern = Pattern::kOpaque;
  std::function<Expr(const Element&)> element = nullptr;
  std::function<Atom(Builder&, const Atoms&)> compose = nullptr;
  std::function<Body(const Loops&)> body = nullptr;

  bool has_effect = false;  // Never dropped, merged, folded or reordered.
  bool is_lowered = false;  // Unchecked, so only a pass may introduce it into a compilation.
};

// Defined by ops/table.cc.
const std::vector<Operator>& AllOperators();
const Operator* FindOperator(std::string_view name);

}  // namespace limber::compiler

#endif  // LIMBER_COMPILER_IR_GRAPH_OPERATOR_H_
