// The graph IR: Relax functions in A-normal form.
//
// There is one kind of statement. A binding applies an operator to atoms, perhaps owns blocks, and
// names the result. Control flow, casts, checks and calls are operators like any other (see
// ops/language), and an attribute is just an argument that must be a literal. So one traversal
// serves every pass.
//
// Dataflow blocks are checked by the parser and leave no trace: purity belongs to each binding.

#ifndef LIMBER_COMPILER_IR_GRAPH_NODES_H_
#define LIMBER_COMPILER_IR_GRAPH_NODES_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "compiler/ir/arith/expr.h"
#include "compiler/ir/error.h"
#include "compiler/ir/graph/named_list.h"
#include "compiler/ir/graph/type.h"
#include "compiler/ir/loop/nodes.h"
#include "limber/signature.h"

namespace limber {
class Value;
}  // namespace limber

namespace limber::compiler {

struct Operator;

// An operand: a variable or a literal. Immutable and cheap to copy. A variable is its node, never
// its name.
class Atom {
 public:
  enum class Kind : uint8_t {
    kNone,
    kVariable,
    kConstant,  // A tensor.
    kShape,     // R.shape([...]), perhaps symbolic.
    kScalar,    // R.prim_value(...), perhaps symbolic. Also number and bool attributes.
    kString,
    kDType,
    kType,  // As in match_cast or out_ty=.
    kTuple,
    kGlobal,  // A function or a prim function of the program, by name.
  };

  Atom();  // None.
  static Atom Variable(std::string name, Type type);
  static Atom Constant(Value tensor, std::string name = "");
  static Atom Constant(const Expr& literal);  // Of rank 0.
  static Atom Shape(Exprs values);
  static Atom Scalar(const Expr& value);
  static Atom Float(double value);
  static Atom Bool(bool value);
  static Atom Scalars(const Exprs& values);  // A tuple of them.
  static Atom Integers(const std::vector<int64_t>& values);
  static Atom String(std::string text);
  static Atom OfDType(DType dtype);
  static Atom OfType(Type type);
  static Atom Tuple(std::vector<Atom> fields);
  static Atom Global(std::string name, Type type);

  Kind kind() const;
  bool Is(Kind other) const { return kind() == other; }
  bool IsNone() const { return Is(Kind::kNone); }
  bool IsVariable() const { return Is(Kind::kVariable); }
  bool IsConstant() const { return Is(Kind::kConstant); }

  // The type of the value. For kType, the type that it denotes.
  const Type& type() const;
  // The name of a variable, a global or a constant (which may have none), or a string's text.
  const std::string& text() const;
  const Value& tensor() const;
  const std::vector<Atom>& fields() const;

  // These throw CompileError when the answer isn't known, so type rules need no tests of their own.
  DType dtype() const;         // Of a tensor or a scalar, or the one that a kDType denotes.
  const Exprs& shape() const;  // A tensor's dimensions, or a shape's values.
  int rank() const { return static_cast<int>(shape().size()); }
  const Expr& scalar() const;  // A scalar's symbolic value.
  Exprs scalars() const;       // A tuple's.
  int64_t integer() const;
  std::vector<int64_t> integers() const;
  double real() const;
  bool boolean() const { return integer() != 0; }

  // Identity for variables and constants, structure for the rest.
  friend bool operator==(const Atom& a, const Atom& b);
  size_t hash() const;

 private:
  struct Node;
  explicit Atom(Node node);

  std::shared_ptr<const Node> node_;
};
using Atoms = std::vector<Atom>;

struct AtomHash {
  size_t operator()(const Atom& atom) const { return atom.hash(); }
};

struct Binding;

// A name that the source gave a value, kept for debuggers. It is no use of that value, and does not
// print. A pass that replaces a variable updates it, or else the value counts as optimised away.
struct SourceName {
  std::string name;
  Location location;
  Atom value;
  bool is_absorbed = false;  // It exists only inside the kernel that computes `value`.
};

// A scope. It sees the variables and symbols of the blocks around it.
struct Block {
  Atoms parameters;  // Only a function's body has any.
  std::vector<Binding> bindings;
  Atom result;
  std::vector<SourceName> names = {};
  Location result_location = {};
};

struct Binding {
  Atom variable;
  const Operator* op = nullptr;
  Atoms arguments;  // One for each of the operator's parameters, defaults included.
  std::vector<Block> blocks = {};
  Location location = {};

  bool Is(std::string_view operator_name) const;
};

// Declared bounds on symbols are checks at the top of the body.
struct Function {
  std::string name;
  Block body;
  Type result_type;
  bool is_pure = true;
  bool is_private = false;
  std::optional<int> input_count = std::nullopt;  // `num_input`: the rest are weights.
  Location location = {};
  // What `prove-rows` has found out. It does not print.
  Rows::Kind rows = Rows::Kind::kUnknown;
  Location rows_obstacle = {};

  Type type() const;  // A callable.
};

// An IR module. Functions and prim functions share one namespace.
struct Program {
  NamedList<Function> functions;
  NamedList<PrimFunc> kernels;
  bool is_for_debugging = false;  // Checks stay on their own lines, and no value is freed early.

  const Function* FindFunction(std::string_view name) const;
  const PrimFunc* FindKernel(std::string_view name) const;

  // `hint`, changed if need be into a name that is not taken.
  std::string UnusedName(const std::string& hint) const;
  // Adds `kernel` under an unused name, and returns the atom that calls it.
  Atom AddKernel(PrimFunc kernel);
};

}  // namespace limber::compiler

#endif  // LIMBER_COMPILER_IR_GRAPH_NODES_H_
