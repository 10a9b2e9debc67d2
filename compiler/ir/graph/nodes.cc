// Atoms, and look-ups in a program.

#include "compiler/ir/graph/nodes.h"

#include <algorithm>
#include <functional>

#include "compiler/ir/arith/printer.h"
#include "compiler/ir/graph/operator.h"
#include "compiler/ir/interrupt.h"
#include "limber/value.h"
#include "vm/base/elements.h"

namespace limber::compiler {

// A literal's payload lives in its type: a shape's values, a scalar's value, a dtype.
struct Atom::Node {
  Kind kind = Kind::kNone;
  Type type = {};
  std::string text = {};
  Atoms fields = {};
  std::shared_ptr<const Value> tensor = nullptr;
};

Atom::Atom(Node node) : node_(std::make_shared<const Node>(std::move(node))) {
  StopIfInterrupted();
}

Atom::Atom() : Atom(Node()) {}

Atom Atom::Variable(std::string name, Type type) {
  return Atom({Kind::kVariable, std::move(type), std::move(name)});
}

Atom Atom::Constant(Value tensor, std::string name) {
  Type type = Type::Tensor(tensor.dtype(), Exprs(tensor.shape().begin(), tensor.shape().end()));
  return Atom({Kind::kConstant,
               std::move(type),
               std::move(name),
               {},
               std::make_shared<const Value>(std::move(tensor))});
}

Atom Atom::Constant(const Expr& literal) {
  absl::StatusOr<Value> tensor = Value::NewTensor(literal->dtype, {});
  if (!tensor.ok()) Fail(tensor.status().message());
  if (literal.Is(ExprKind::kInteger)) {
    StoreInteger(literal->dtype, tensor->data(), 0, literal->integer);
  } else if (literal.Is(ExprKind::kReal)) {
    StoreReal(literal->dtype, tensor->data(), 0, literal->real);
  } else {
    Fail("a constant needs a literal, but got ", ToString(literal));
  }
  return Constant(*std::move(tensor));
}

Atom Atom::Shape(Exprs values) { return Atom({Kind::kShape, Type::Shape(std::move(values))}); }
Atom Atom::Scalar(const Expr& value) { return Atom({Kind::kScalar, Type::ScalarWithValue(value)}); }
Atom Atom::Float(double value) { return Scalar(Real(DType::kFloat64, value)); }
Atom Atom::Bool(bool value) { return Scalar(Boolean(value)); }

Atom Atom::Scalars(const Exprs& values) {
  Atoms fields;
  for (const Expr& value : values) fields.push_back(Scalar(value));
  return Tuple(std::move(fields));
}

Atom Atom::Integers(const std::vector<int64_t>& values) {
  return Scalars(Exprs(values.begin(), values.end()));
}

Atom Atom::String(std::string text) { return Atom({Kind::kString, Type(), std::move(text)}); }

Atom Atom::OfDType(DType dtype) { return Atom({Kind::kDType, Type(), std::string(Name(dtype))}); }

Atom Atom::OfType(Type type) { return Atom({Kind::kType, std::move(type)}); }

Atom Atom::Tuple(std::vector<Atom> fields) {
  std::vector<Type> types;
  for (const Atom& field : fields) types.push_back(field.type());
  return Atom({Kind::kTuple, Type::Tuple(std::move(types)), "", std::move(fields)});
}

Atom Atom::Global(std::string name, Type type) {
  return Atom({Kind::kGlobal, std::move(type), std::move(name)});
}

Atom::Kind Atom::kind() const { return node_->kind; }
const Type& Atom::type() const { return node_->type; }
const std::string& Atom::text() const { return node_->text; }
const Value& Atom::tensor() const { return *node_->tensor; }
const std::vector<Atom>& Atom::fields() const { return node_->fields; }

DType Atom::dtype() const {
  const std::optional<DType> dtype = Is(Kind::kDType) ? ParseDType(text()) : type().dtype;
  if (!dtype) Fail("needs a value of known dtype, but got ", ToString(type()));
  return *dtype;
}

const Exprs& Atom::shape() const {
  const std::optional<Exprs>& dimensions = type().dimensions;
  if (!dimensions || type().Is(Type::Kind::kScalar)) {
    Fail("needs a value of known shape, but got ", ToString(type()));
  }
  return *dimensions;
}

const Expr& Atom::scalar() const {
  const std::optional<Exprs>& value = type().dimensions;
  if (!value || !type().Is(Type::Kind::kScalar)) {
    Fail("needs a number, but got ", ToString(type()));
  }
  return value->front();
}

Exprs Atom::scalars() const {
  if (!Is(Kind::kTuple)) Fail("needs a tuple of numbers, but got ", ToString(type()));
  Exprs values;
  for (const Atom& field : fields()) values.push_back(field.scalar());
  return values;
}

int64_t Atom::integer() const {
  const std::optional<int64_t> value = scalar().AsInteger();
  if (!value) Fail("needs an integer literal, but got ", ToString(scalar()));
  return *value;
}

std::vector<int64_t> Atom::integers() const {
  std::vector<int64_t> values;
  for (const Expr& value : scalars()) values.push_back(Scalar(value).integer());
  return values;
}

double Atom::real() const {
  if (scalar().Is(ExprKind::kInteger)) return static_cast<double>(integer());
  if (!scalar().Is(ExprKind::kReal)) Fail("needs a literal number, but got ", ToString(scalar()));
  return scalar()->real;
}

bool operator==(const Atom& a, const Atom& b) {
  if (a.node_ == b.node_) return true;
  if (a.kind() != b.kind() || a.IsVariable() || a.IsConstant()) return false;
  if (a.Is(Atom::Kind::kGlobal)) return a.text() == b.text();
  if (a.Is(Atom::Kind::kTuple)) return a.fields() == b.fields();
  return a.text() == b.text() && a.type() == b.type();
}

size_t Atom::hash() const {
  if (IsVariable() || IsConstant()) return std::hash<const Node*>()(node_.get());
  size_t hash = std::hash<std::string>()(text()) + static_cast<size_t>(kind());
  for (const Atom& field : fields()) hash = hash * 31 + field.hash();
  if (Is(Kind::kShape) || Is(Kind::kScalar)) {
    VisitDimensions(type(), [&](const Expr& value) { hash = hash * 31 + value->hash; });
  }
  return hash;
}

bool Binding::Is(std::string_view operator_name) const { return op->name == operator_name; }

Type Function::type() const {
  std::vector<Type> parameters;
  for (const Atom& parameter : body.parameters) parameters.push_back(parameter.type());
  return Type::Callable(std::move(parameters), result_type, is_pure);
}

const Function* Program::FindFunction(std::string_view name) const { return functions.Find(name); }

const PrimFunc* Program::FindKernel(std::string_view name) const { return kernels.Find(name); }

std::string Program::UnusedName(const std::string& hint) const {
  const auto is_taken = [&](const std::string& name) {
    return FindFunction(name) != nullptr || FindKernel(name) != nullptr;
  };
  if (!is_taken(hint)) return hint;
  // Counting from the number of kernels nearly always succeeds at once.
  for (size_t number = kernels.size();; ++number) {
    std::string name = absl::StrCat(hint, "_", number);
    if (!is_taken(name)) return name;
  }
}

Atom Program::AddKernel(PrimFunc kernel) {
  kernel.name = UnusedName(kernel.name);
  kernels.push_back(std::move(kernel));
  Type callable;
  callable.kind = Type::Kind::kCallable;
  callable.is_pure = false;
  return Atom::Global(kernels.back().name, std::move(callable));
}

}  // namespace limber::compiler
