// Matches a kernel's parameters with a call's operands: first each alone, which gives the kernel's
// symbols their values, and then every dimension.

#include "compiler/ops/language/kernel_call.h"

#include <algorithm>
#include <cstdint>
#include <limits>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "compiler/ir/arith/printer.h"
#include "limber/value.h"

namespace limber::compiler {
namespace {

void AppendOutputs(const Type& type, Atoms& operands) {
  if (type.Is(Type::Kind::kTuple)) {
    for (const Type& field : type.fields) AppendOutputs(field, operands);
    return;
  }
  if (!type.IsTensor() || !type.dtype || !type.dimensions) {
    Fail("an output must be a tensor with a dtype and a shape, but is ", ToString(type));
  }
  operands.push_back(Atom::OfType(type));
}

std::string Subject(const PrimFunc& kernel, const std::string& parameter) {
  return absl::StrCat("parameter ", parameter, " of ", kernel.name);
}

// Casts `operand` if its static type is too vague, and returns its dimensions.
Exprs MatchBuffer(Builder& builder, const PrimFunc& kernel, const Buffer& buffer, Atom operand) {
  const Type wanted = Type::TensorOfRank(buffer->dtype, static_cast<int>(buffer->shape.size()));
  if (!Implies(operand.type(), wanted, builder.analyzer())) {
    if (!operand.IsVariable() || Contradicts(operand.type(), wanted, builder.analyzer())) {
      Fail(Subject(kernel, buffer->name), " is ",
           ToString(Type::Tensor(buffer->dtype, buffer->shape)), ", but is given ",
           ToString(operand.type()));
    }
    operand = builder.MatchCast(operand, wanted, buffer->name);
  }
  const Type& type = operand.type();
  return type.dimensions ? *type.dimensions : builder.WithSymbols(operand).shape();
}

bool IsUsedInShapes(const PrimFunc& kernel, const Expr& variable) {
  return std::ranges::any_of(kernel.parameters, [&](const KernelParameter& parameter) {
    const Buffer* buffer = std::get_if<Buffer>(&parameter);
    return buffer != nullptr && std::ranges::any_of((*buffer)->shape, [&](const Expr& dimension) {
             return Contains(dimension, variable);
           });
  });
}

// The values that an integer variable can hold, as far as an int64 can show them.
std::pair<int64_t, int64_t> RangeOf(const Expr& variable) {
  const int value_bits = std::min(63, 8 * ByteSize(variable->dtype) - IsSigned(variable->dtype));
  const int64_t highest = std::numeric_limits<int64_t>::max() >> (63 - value_bits);
  return {IsSigned(variable->dtype) && !variable->is_size ? -highest - 1 : 0, highest};
}

void MatchScalar(Builder& builder, const PrimFunc& kernel, const Expr& parameter, Atom operand,
                 ExprMap<Expr>& values) {
  const std::string subject = Subject(kernel, parameter->text);
  const DType dtype = parameter->dtype;
  if (operand.IsVariable() && operand.type().Is(Type::Kind::kAny)) {
    operand = builder.MatchCast(operand, Type::Scalar(dtype), parameter->text);
  }
  const Type type = operand.type();
  const bool is_integer_literal = operand.Is(Atom::Kind::kScalar) && operand.scalar().AsInteger();
  const bool converts = type.Is(Type::Kind::kScalar) && type.dtype &&
                        (type.dtype == dtype || (IsInteger(dtype) && IsInteger(*type.dtype)) ||
                         (IsFloat(dtype) && (IsFloat(*type.dtype) || is_integer_literal)));
  if (!converts) {
    Fail(subject, " is ", ToString(Type::Scalar(dtype)), ", but is given ", ToString(type));
  }
  const bool is_size = parameter->is_size || IsUsedInShapes(kernel, parameter);
  if (!IsInteger(dtype) || (type.dtype == dtype && !is_size)) return;

  const Expr value = Cast(DType::kInt64, builder.WithSymbols(operand).scalar());
  const auto [lowest, highest] = RangeOf(parameter);
  const std::string is = EscapeMessage(subject) + " is {0}, but must be ";
  if (lowest > std::numeric_limits<int64_t>::min()) {
    builder.Require(LessEqual(lowest, value), is + "at least {1}", value, lowest);
  }
  if (highest < std::numeric_limits<int64_t>::max()) {
    builder.Require(LessEqual(value, highest), is + "at most {1}", value, highest);
  }
  values.emplace(parameter, Cast(dtype, value));
}

void RequireDimensions(Builder& builder, const PrimFunc& kernel, const Buffer& buffer,
                       const Exprs& given, const ExprMap<Expr>& values) {
  for (size_t axis = 0; axis < given.size(); ++axis) {
    const std::string subject =
        absl::StrCat("dimension ", axis, " of ", Subject(kernel, buffer->name));
    for (const Expr& symbol : FreeVariables(buffer->shape[axis])) {
      if (!values.contains(symbol)) {
        Fail(subject, " uses ", symbol->text, ", which is no parameter and no whole dimension");
      }
    }
    const Expr wanted = Substitute(buffer->shape[axis], values);
    if (wanted != given[axis]) builder.RequireEqual(given[axis], wanted, subject);
  }
}

}  // namespace

Exprs ImplicitSymbols(const PrimFunc& kernel) {
  ExprSet seen;
  for (const KernelParameter& parameter : kernel.parameters) {
    if (const Expr* scalar = std::get_if<Expr>(&parameter)) seen.insert(*scalar);
  }
  Exprs symbols;
  for (const KernelParameter& parameter : kernel.parameters) {
    const Buffer* buffer = std::get_if<Buffer>(&parameter);
    if (buffer == nullptr) continue;
    for (const Expr& dimension : (*buffer)->shape) {
      for (const Expr& symbol : FreeVariables(dimension)) {
        if (seen.insert(symbol).second) symbols.push_back(symbol);
      }
    }
  }
  return symbols;
}

Atoms CallTirOperands(const Atoms& arguments) {
  Atoms operands = arguments[1].fields();
  AppendOutputs(arguments[2].type(), operands);
  const Atom& scalars = arguments[3];
  if (scalars.Is(Atom::Kind::kTuple)) {
    operands.insert(operands.end(), scalars.fields().begin(), scalars.fields().end());
  } else if (scalars.type().Is(Type::Kind::kShape)) {
    for (const Expr& value : scalars.shape()) operands.push_back(Atom::Scalar(value));
  } else if (!scalars.IsNone()) {
    Fail("tir_vars must be a shape or a tuple of scalars, but is ", ToString(scalars.type()));
  }
  return operands;
}

ExprMap<Expr> MatchKernelCall(Builder& builder, const PrimFunc& kernel, const Atoms& operands) {
  const std::vector<KernelParameter>& parameters = kernel.parameters;
  if (operands.size() != parameters.size()) {
    Fail(kernel.name, " takes ", parameters.size(), " arguments, outputs included, but is given ",
         operands.size());
  }
  ExprMap<Expr> values;
  for (size_t i = 0; i < parameters.size(); ++i) {
    if (const Expr* scalar = std::get_if<Expr>(&parameters[i])) {
      MatchScalar(builder, kernel, *scalar, operands[i], values);
    }
  }
  std::vector<std::pair<Buffer, Exprs>> shapes;
  for (size_t i = 0; i < parameters.size(); ++i) {
    const Buffer* buffer = std::get_if<Buffer>(&parameters[i]);
    if (buffer == nullptr) continue;
    Exprs given = MatchBuffer(builder, kernel, *buffer, operands[i]);
    if (operands[i].Is(Atom::Kind::kType)) RequireValidShape(builder, given);
    for (size_t axis = 0; axis < given.size(); ++axis) {
      const Expr& dimension = (*buffer)->shape[axis];
      if (dimension.Is(ExprKind::kVariable)) values.emplace(dimension, given[axis]);
    }
    shapes.emplace_back(*buffer, std::move(given));
  }
  for (const auto& [buffer, given] : shapes) {
    RequireDimensions(builder, kernel, buffer, given, values);
  }
  return values;
}

const PrimFunc* DirectlyCalledKernel(const Program& program, const Binding& binding) {
  if (!binding.Is("call") || !binding.arguments[0].Is(Atom::Kind::kGlobal)) return nullptr;
  return program.FindKernel(binding.arguments[0].text());
}

void RequireValidShape(Builder& builder, const Exprs& shape) {
  if (shape.size() > kMaxRank) {
    Fail("a tensor has at most ", kMaxRank, " dimensions, but this one has ", shape.size());
  }
  for (const Expr& dimension : shape) {
    for (const Expr& symbol : FreeVariables(dimension)) {
      if (!builder.IsDefined(symbol)) Fail("the symbol ", symbol->text, " has no value here");
    }
    if (dimension->is_size || dimension.AsInteger() >= 0) continue;
    builder.Require(LessEqual(0, dimension),
                    "the size " + EscapeMessage(ToString(dimension)) + " is negative: {0}",
                    dimension);
  }
}

}  // namespace limber::compiler
