// Scalar expressions. One kind serves both IRs: the dimensions of a tensor's type and the body of a
// kernel are the same nodes, so a symbol means the same in both.
//
// Nodes are immutable and shared, so an expression is a DAG. A variable is its node, never its
// name. The constructors here check types, throwing CompileError, and fold integer literals; all
// other algebra is in analyzer.h.

#ifndef LIMBER_COMPILER_IR_ARITH_EXPR_H_
#define LIMBER_COMPILER_IR_ARITH_EXPR_H_

#include <bitset>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "limber/dtype.h"

namespace limber::compiler {

// X(enumerator, spelling after "T.", operand count or -1, operands accepted)
//
// Integers wrap. Integer division by zero is a run-time error, and the lowest integer over -1
// wraps. A shift by the type's width or more, or by a negative count, shifts every bit out. Min,
// Max and their reductions propagate NaN. A cast from float to integer saturates and takes NaN to
// 0; one to bool compares with 0. Floor division of floats is floor(a / b). float16 and bfloat16
// compute in float32 and round at each node.
#define LIMBER_EXPR_KINDS(X)                                                             \
  X(kInteger, "", 0, kSpecial) /* Also true and false. */                                \
  X(kReal, "", 0, kSpecial)                                                              \
  X(kVariable, "", 0, kSpecial)                                                          \
  X(kLoad, "", -1, kSpecial)                                                             \
  X(kCast, "Cast", 1, kSpecial)                                                          \
  X(kReinterpret, "reinterpret", 1, kSpecial)                                            \
  X(kSelect, "Select", 3, kSpecial)           /* Evaluates both sides. */                \
  X(kIfThenElse, "if_then_else", 3, kSpecial) /* Evaluates one side. */                  \
  X(kAdd, "Add", 2, kNumbers)                                                            \
  X(kSubtract, "Sub", 2, kNumbers)                                                       \
  X(kMultiply, "Mul", 2, kNumbers)                                                       \
  X(kDivide, "Div", 2, kNumbers)    /* Integers round toward zero. */                    \
  X(kRemainder, "Mod", 2, kNumbers) /* Has the sign of the dividend. */                  \
  X(kFloorDivide, "floordiv", 2, kNumbers)                                               \
  X(kFloorModulo, "floormod", 2, kNumbers)                                               \
  X(kPower, "pow", 2, kNumbers) /* A negative integer power is 0 unless |base| is 1. */  \
  X(kMin, "min", 2, kAny)                                                                \
  X(kMax, "max", 2, kAny)                                                                \
  X(kNegate, "negate", 1, kNumbers)                                                      \
  X(kAbs, "abs", 1, kNumbers)                                                            \
  X(kEqual, "EQ", 2, kCompared)                                                          \
  X(kNotEqual, "NE", 2, kCompared)                                                       \
  X(kLess, "LT", 2, kCompared)                                                           \
  X(kLessEqual, "LE", 2, kCompared)                                                      \
  X(kAnd, "bitwise_and", 2, kBits) /* On bool these four are logic, and evaluate all. */ \
  X(kOr, "bitwise_or", 2, kBits)                                                         \
  X(kXor, "bitwise_xor", 2, kBits)                                                       \
  X(kNot, "bitwise_not", 1, kBits)                                                       \
  X(kShiftLeft, "shift_left", 2, kIntegers)                                              \
  X(kShiftRight, "shift_right", 2, kIntegers)                                            \
  X(kFma, "fma", 3, kReals) /* Rounds once where the target can. */                      \
  X(kFloor, "floor", 1, kReals)                                                          \
  X(kCeil, "ceil", 1, kReals)                                                            \
  X(kTrunc, "trunc", 1, kReals)                                                          \
  X(kRound, "nearbyint", 1, kReals) /* Ties go to even. */                               \
  X(kSqrt, "sqrt", 1, kReals)                                                            \
  X(kExp, "exp", 1, kReals) /* From here to atan2, the spelling is also libm's name. */  \
  X(kLog, "log", 1, kReals)                                                              \
  X(kLog1p, "log1p", 1, kReals)                                                          \
  X(kErf, "erf", 1, kReals)                                                              \
  X(kSin, "sin", 1, kReals)                                                              \
  X(kCos, "cos", 1, kReals)                                                              \
  X(kTan, "tan", 1, kReals)                                                              \
  X(kAsin, "asin", 1, kReals)                                                            \
  X(kAcos, "acos", 1, kReals)                                                            \
  X(kAtan, "atan", 1, kReals)                                                            \
  X(kSinh, "sinh", 1, kReals)                                                            \
  X(kCosh, "cosh", 1, kReals)                                                            \
  X(kTanh, "tanh", 1, kReals)                                                            \
  X(kAsinh, "asinh", 1, kReals)                                                          \
  X(kAcosh, "acosh", 1, kReals)                                                          \
  X(kAtanh, "atanh", 1, kReals)                                                          \
  X(kAtan2, "atan2", 2, kReals)                                                          \
  X(kSizeAdd, "size_add", 2, kIntegers) /* In these three, overflow is an error. */      \
  X(kSizeSubtract, "size_subtract", 2, kIntegers)                                        \
  X(kSizeMultiply, "size_multiply", 2, kIntegers)                                        \
  X(kCheckedIndex, "checked_index", 3, kSpecial)                                         \
  X(kReduce, "reduce", 3, kSpecial)                                                      \
  X(kRamp, "Ramp", 2, kSpecial) /* From here on, only in scheduled kernels. */           \
  X(kBroadcast, "Broadcast", 1, kSpecial)                                                \
  X(kReduceLanes, "reduce_lanes", 1, kSpecial)                                           \
  X(kRepeat, "repeat", 1, kSpecial)                                                      \
  X(kJoin, "join", 2, kSpecial)                                                          \
  X(kDot, "dot", 3, kSpecial)                                                            \
  X(kMatrixDot, "matrix_dot", 3, kSpecial)                                               \
  X(kAfter, "after", 2, kSpecial) /* Only in a Nest. */

enum class ExprKind : uint8_t {
#define LIMBER_ENUMERATOR(name, ...) name,
  LIMBER_EXPR_KINDS(LIMBER_ENUMERATOR)
#undef LIMBER_ENUMERATOR
};

// What a kind takes. All but kSpecial are made by `Apply`, from operands of one type.
enum class Domain : uint8_t { kSpecial, kAny, kCompared, kNumbers, kIntegers, kBits, kReals };
bool Accepts(Domain domain, DType dtype);

struct ExprKindInfo {
  ExprKind kind;
  std::string_view spelling;
  int operand_count;
  Domain domain;
};
const ExprKindInfo& Describe(ExprKind kind);
std::optional<ExprKind> FindExprKind(std::string_view spelling);

struct ExprNode;
struct BufferNode;
using Buffer = std::shared_ptr<const BufferNode>;

class Expr {
 public:
  // An int64 literal. Implicit, so that `n * 2` and `{batch, 384}` read as written.
  template <std::integral Number>
  Expr(Number value) : Expr(Index(static_cast<int64_t>(value))) {}  // NOLINT
  explicit Expr(std::shared_ptr<const ExprNode> node) : node_(std::move(node)) {}

  const ExprNode* operator->() const { return node_.get(); }
  const ExprNode* get() const { return node_.get(); }
  const Expr& operator[](size_t operand) const;

  bool Is(ExprKind kind) const;
  std::optional<int64_t> AsInteger() const;
  bool IsLiteral(int64_t value) const { return AsInteger() == value; }

  // Structural equality, with no algebra. `Equal` builds the comparison as an expression.
  friend bool operator==(const Expr& a, const Expr& b);

 private:
  static bool AreAlike(const Expr& a, const Expr& b);
  static Expr Index(int64_t value);

  std::shared_ptr<const ExprNode> node_;
};
using Exprs = std::vector<Expr>;

struct ExprNode {
  ExprKind kind = ExprKind::kInteger;
  DType dtype = DType::kInt64;
  int lanes = 1;
  bool is_size = false;                // kVariable: never negative.
  ExprKind combiner = ExprKind::kAdd;  // kReduce and kReduceLanes.
  int64_t integer = 0;                 // kInteger: the value. kVariable: its order of creation.
  double real = 0;                     // kReal.
  std::string text;                    // kVariable: its name. kCheckedIndex: what is indexed.
  Buffer buffer;                       // kLoad.
  Exprs operands;
  // The rest follows from the fields above.
  size_t hash = 0;
  int depth = 1;
  std::bitset<128> kinds;  // Its own, and those of the nodes below it.
  bool may_wrap = false;   // Whether it is a number that is made from tensor data.
};

inline bool operator==(const Expr& a, const Expr& b) {
  return a.get() == b.get() || (a->hash == b->hash && Expr::AreAlike(a, b));
}

// Every traversal recurses, so the constructors refuse anything deeper.
inline constexpr int kMaxExprDepth = 1000;

// Dense, row-major memory that a kernel reads or writes. A buffer is its node, never its name.
struct BufferNode {
  std::string name;
  DType dtype;
  Exprs shape;
};
Buffer MakeBuffer(std::string name, DType dtype, Exprs shape);

inline const Expr& Expr::operator[](size_t operand) const { return node_->operands[operand]; }
inline bool Expr::Is(ExprKind kind) const { return node_->kind == kind; }

struct ExprHash {
  size_t operator()(const Expr& expr) const { return expr->hash; }
};

// A literal of any dtype, wrapped or rounded to fit it.
Expr Integer(DType dtype, int64_t value);
Expr Real(DType dtype, double value);
Expr Boolean(bool value);

// A new int64 variable that is never negative: a dimension, or a loop's counter.
Expr Symbol(std::string name);
// A new variable that may hold anything.
Expr Variable(std::string name, DType dtype, int lanes = 1);

// Indices are int64, one per axis. A scheduled kernel gives one flat index instead.
Expr Load(Buffer buffer, Exprs indices);

// Any kind outside Domain::kSpecial. An integer literal takes the other operands' dtype if it
// is int64, and a scalar is broadcast to their lanes. Nothing else is converted.
Expr Apply(ExprKind kind, Exprs operands);

Expr Cast(DType dtype, const Expr& value);
Expr Reinterpret(DType dtype, const Expr& value);
Expr Select(const Expr& condition, const Expr& if_true, const Expr& if_false);
Expr IfThenElse(const Expr& condition, const Expr& if_true, const Expr& if_false);

// `index`, or a run-time error naming `what` and `extent` unless lowest <= index < extent.
// `lowest` is 0, or -extent where an index may count from the end; the result is not wrapped.
Expr CheckedIndex(const Expr& index, const Expr& lowest, const Expr& extent, std::string what);

// Combines `body` over 0 <= variable < extent, in any order, with kAdd, kMultiply, kMin or kMax.
// The operands are (variable, extent, body). An empty range gives `Identity`. Sums and products of
// 16-bit floats are made in float32.
Expr Reduce(ExprKind combiner, const Expr& variable, const Expr& extent, const Expr& body);
Expr Identity(ExprKind combiner, DType dtype);

// `value`, once `first` has been evaluated. It keeps a kernel's local in an expression that uses it
// only under a condition, or not at all.
Expr After(const Expr& first, const Expr& value);

Expr Ramp(const Expr& base, const Expr& stride, int lanes);
Expr Broadcast(const Expr& value, int lanes);
Expr ReduceLanes(ExprKind combiner, const Expr& vector);
// A short vector, again and again.
Expr Repeated(const Expr& vector, int lanes);
// Two short vectors of one type, one after the other.
Expr Concatenated(const Expr& lower, const Expr& upper);
// Cuts two vectors of narrow numbers into a group for each lane of `sums`, and adds to that lane
// the products of its groups. The dtypes are those of an entry in vm/format/dot_products.h, with
// the two factors in either order. kMatrixDot is for its products of matrices.
Expr Dot(const Expr& sums, const Expr& left, const Expr& right, ExprKind kind = ExprKind::kDot);

bool IsDivision(ExprKind kind);
// Whether this node itself, apart from its operands, may be a run-time error.
bool CanFail(const Expr& node);

// The same node on other operands, checked and folded again.
Expr WithOperands(const Expr& expr, Exprs operands);

Expr operator+(const Expr& a, const Expr& b);
Expr operator-(const Expr& a, const Expr& b);
Expr operator*(const Expr& a, const Expr& b);
Expr operator/(const Expr& a, const Expr& b);  // kDivide.
Expr operator-(const Expr& a);
Expr FloorDivide(const Expr& a, const Expr& b);
Expr FloorModulo(const Expr& a, const Expr& b);
Expr CeilDivide(const Expr& a, const Expr& positive);
Expr Min(const Expr& a, const Expr& b);
Expr Max(const Expr& a, const Expr& b);
Expr Equal(const Expr& a, const Expr& b);
Expr NotEqual(const Expr& a, const Expr& b);
Expr Less(const Expr& a, const Expr& b);
Expr LessEqual(const Expr& a, const Expr& b);
Expr And(const Expr& a, const Expr& b);
Expr Or(const Expr& a, const Expr& b);
Expr Not(const Expr& a);
Expr Product(const Exprs& factors);

}  // namespace limber::compiler

#endif  // LIMBER_COMPILER_IR_ARITH_EXPR_H_
