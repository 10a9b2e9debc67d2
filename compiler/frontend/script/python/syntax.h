// The syntax tree of the part of Python that scripts are written in. It knows nothing of Relax.

#ifndef LIMBER_COMPILER_FRONTEND_SCRIPT_PYTHON_SYNTAX_H_
#define LIMBER_COMPILER_FRONTEND_SCRIPT_PYTHON_SYNTAX_H_

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "compiler/ir/error.h"

namespace limber::compiler::script {

// Whatever reads the tree recurses, so these bound the stack that any text can use.
inline constexpr int kMaxBlockDepth = 100;
inline constexpr int kMaxBracketDepth = 256;
inline constexpr int kMaxSyntaxDepth = 1000;  // Also counts each link of a chain like a + b + c.

// An expression.
struct Node {
  enum class Kind : uint8_t {
    kName,  // Also True, False, None and `...`.
    kNumber,
    kString,
    kAttribute,    // children[0].text
    kCall,         // The callee, then the arguments.
    kKeyword,      // An argument, text=children[0].
    kSubscript,    // children[0][children[1]]
    kSlice,        // Its bounds are dropped, as slices occur only in the regions of T.reads.
    kSequence,     // A tuple or a list.
    kDictionary,   // Keys and values in turn.
    kUnary,        // text children[0]
    kBinary,       // children[0] text children[1]
    kComparison,   // The first operand, then a kUnary for each sign and the operand after it.
    kConditional,  // children[0] if children[1] else children[2]
    kNamed,        // text := children[0]
    kGenerator,    // children[0] for text in children[1]
  };

  Kind kind = Kind::kName;
  int line = 0;
  int column = 0;
  int depth = 1;
  std::string text;
  std::vector<Node> children;

  bool Is(Kind other) const { return kind == other; }
  const Node& operator[](size_t child) const { return children[child]; }
  Location location() const { return {line, column}; }
};

struct Annotated {
  Node name;
  std::optional<Node> annotation;
};

// Imports, docstrings and `pass` are dropped, and `a += b` is `a = a + b`.
struct Statement {
  enum class Kind : uint8_t {
    kExpression,  // value
    kAssign,      // target: annotation = value
    kReturn,      // return value
    kAssert,      // assert value, annotation
    kIf,          // if value: body else: else_body
    kFor,         // for target in value: body
    kWith,        // with value: body
    kFunction,    // @decorators def target[type_parameters](parameters) -> annotation: body
    kClass,       // @decorators class target: body
  };

  Kind kind = Kind::kExpression;
  Location location;
  Node target;
  std::optional<Node> annotation;
  Node value;
  std::vector<Node> decorators;
  std::vector<Annotated> type_parameters;
  std::vector<Annotated> parameters;
  std::vector<Statement> body;
  std::vector<Statement> else_body;

  bool Is(Kind other) const { return kind == other; }
};
using Statements = std::vector<Statement>;

Statements ParseStatements(std::string_view text);
Node ParseExpression(std::string_view text);

// Meets every node, at any depth.
void VisitNodes(const Node& node, absl::FunctionRef<void(const Node&)> visit);
void VisitNodes(const Statements& statements, absl::FunctionRef<void(const Node&)> visit);

}  // namespace limber::compiler::script

#endif  // LIMBER_COMPILER_FRONTEND_SCRIPT_PYTHON_SYNTAX_H_
