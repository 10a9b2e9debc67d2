// Scopes, inference and checks.

#include "compiler/ir/graph/builder.h"

#include <algorithm>
#include <memory>
#include <span>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_replace.h"
#include "compiler/ir/arith/printer.h"
#include "compiler/ir/graph/arguments.h"
#include "compiler/ir/graph/source_node.h"
#include "compiler/ir/graph/traverse.h"

namespace limber::compiler {
namespace {

const Operator& OperatorNamed(std::string_view name) {
  const Operator* op = FindOperator(name);
  if (op == nullptr) Fail("there is no operator R.", std::string(name));
  return *op;
}

// How a message names one side of a failed comparison: "n + 1 = {0}", or just "{0}".
std::string Labelled(const Expr& value, const std::string& placeholder) {
  if (value.AsInteger()) return placeholder;
  return absl::StrCat(EscapeMessage(ToString(value)), " = ", placeholder);
}

// An operand that a type rule had to cast is replaced by its cast, so that inferring the same
// binding again casts nothing.
void UseCasts(std::span<const Binding> emitted, Atoms& arguments) {
  for (const Binding& cast : emitted) {
    if (!cast.Is("match_cast")) continue;
    const auto use = [&](const Atom& leaf) {
      return leaf == cast.arguments[0] ? cast.variable : leaf;
    };
    for (Atom& argument : arguments) argument = MapLeaves(argument, use);
  }
}

}  // namespace

Block Builder::BuildBlock(Atoms parameters, absl::FunctionRef<Atom()> body) {
  scopes_.push_back({.analyzer = scopes_.empty() ? Analyzer() : analyzer()});
  const absl::Cleanup close = [this] { scopes_.pop_back(); };
  for (const Atom& parameter : parameters) {
    name_counts_.try_emplace(parameter.text(), 0);
    DefineSymbols(parameter.type());
  }
  Atom result = body();
  Scope& scope = scopes_.back();
  return {std::move(parameters), std::move(scope.bindings), std::move(result),
          std::move(scope.names)};
}

Atom Builder::Call(std::string_view operator_name, Atoms arguments, const Keywords& keywords,
                   const std::string& name) {
  const bool is_outermost = operator_name_.empty();
  // An importer and a pass have said already which operator the source has here.
  const bool is_from_source =
      is_outermost && location_.operation.empty() && location_.operands == nullptr;
  const absl::Cleanup restore = [&] {
    if (is_outermost) operator_name_.clear();
    if (is_from_source) location_.operands = nullptr;
  };
  const Operator& op = OperatorNamed(operator_name);
  if (is_outermost) operator_name_ = op.name;
  try {
    Atoms bound = BindArguments(*this, op, std::move(arguments), keywords);
    std::shared_ptr<SourceNode> node;
    if (is_from_source)
      location_.operands = node =
          std::make_shared<SourceNode>(SourceNode::OfCall(op, bound, source_names_));
    const size_t emitted = scopes_.back().bindings.size();
    Type type = Infer(op, bound);
    UseCasts(std::span(scopes_.back().bindings).subspan(emitted), bound);
    const std::string hint = name.empty() ? op.name.substr(op.name.rfind('.') + 1) : name;
    Atom variable = NewVariable(hint, std::move(type));
    if (is_from_source) node->outputs.push_back({hint, variable.type()});
    Location location = location_;
    if (location.operation.empty()) location.operation = operator_name_;
    Emit({variable, &op, std::move(bound), {}, std::move(location)});
    return variable;
  } catch (const CompileError& error) {
    if (!is_outermost || error.location().known()) throw;
    FailAt(location_, op.name, ": ", error.what());
  }
}

Type Builder::Infer(const Operator& op, const Atoms& arguments) {
  if (op.infer) return op.infer(*this, arguments);
  // The parts are thrown away, so they take no names from the function.
  auto names = std::exchange(name_counts_, {});
  const absl::Cleanup restore = [&] { name_counts_ = std::move(names); };
  const Block parts = BuildBlock({}, [&] { return op.compose(*this, arguments); });
  // A check on symbols that only the parts define is made again when they replace the operator.
  const auto is_defined = [&](const Expr& symbol) { return IsDefined(symbol); };
  for (const Binding& part : parts.bindings) {
    if (!part.Is("check")) continue;
    const Type operands = Atom::Tuple(part.arguments).type();
    if (EraseUndefined(operands, is_defined) == operands) Emit(part);
  }
  return EraseUndefined(parts.result.type(), is_defined);
}

Atom Builder::If(const Atom& condition, Block then_block, Block else_block,
                 const std::string& name) {
  const Type& tested = condition.type();
  const bool is_scalar = tested.Is(Type::Kind::kScalar) || (tested.IsTensor() && tested.rank <= 0);
  if ((!is_scalar && !tested.Is(Type::Kind::kAny)) || (tested.dtype && IsFloat(*tested.dtype))) {
    FailAt(location_, "a condition must be a bool or integer scalar, but got ", ToString(tested));
  }
  const auto outside = [&](const Block& block) {
    return EraseUndefined(block.result.type(), [&](const Expr& name) { return IsDefined(name); });
  };
  Atom variable = NewVariable(name.empty() ? "merged" : name,
                              Join(outside(then_block), outside(else_block), analyzer()));
  Binding binding{variable, &OperatorNamed("if"), {condition}, {}, location_};
  binding.blocks.push_back(std::move(then_block));
  binding.blocks.push_back(std::move(else_block));
  Emit(std::move(binding));
  return variable;
}

Atom Builder::MatchCast(const Atom& value, Type type, const std::string& name) {
  return Call("match_cast", {value, Atom::OfType(std::move(type))}, {},
              name.empty() && value.IsVariable() ? value.text() : name);
}

Atom Builder::WithSymbols(const Atom& value) {
  Type type = value.type();
  const bool is_scalar = type.Is(Type::Kind::kScalar) && type.dtype;
  if (type.dimensions || !value.IsVariable() || (type.rank < 0 && !is_scalar)) return value;
  for (const Scope& scope : scopes_) {
    const auto found = scope.with_symbols.find(value);
    if (found != scope.with_symbols.end()) return found->second;
  }
  Exprs symbols;
  if (is_scalar) symbols.push_back(Variable(UniqueName(value.text() + "_value"), *type.dtype));
  for (int axis = 0; axis < type.rank; ++axis) {
    symbols.push_back(NewSymbol(absl::StrCat(value.text(), "_dim", axis)));
  }
  type.dimensions = std::move(symbols);
  return MatchCast(value, std::move(type));
}

Atom Builder::Field(const Atom& tuple, int index) {
  const Binding* binding = FindBinding(tuple);
  const Atom& literal = binding != nullptr && binding->Is("alias") ? binding->arguments[0] : tuple;
  if (literal.Is(Atom::Kind::kTuple) && index >= 0 && index < std::ssize(literal.fields())) {
    return literal.fields()[index];
  }
  return Call("tuple_item", {tuple, Atom::Scalar(index)});
}

void Builder::Require(const Expr& condition, const std::string& message, const Expr& first,
                      const Expr& second) {
  const Expr simplified = analyzer().Simplify(condition);
  if (simplified.IsLiteral(1)) return;
  if (simplified.IsLiteral(0)) {
    Fail(absl::StrReplaceAll(message, {{"{0}", ToString(analyzer().Simplify(first))},
                                       {"{1}", ToString(analyzer().Simplify(second))},
                                       {"{{", "{"},
                                       {"}}", "}"}}));
  }
  const std::string prefix = operator_name_.empty() ? "" : operator_name_ + ": ";
  Emit({NewVariable("checked", Type::Tuple({})),
        &OperatorNamed("check"),
        {Atom::Scalar(simplified), Atom::Scalar(Simplify(first)), Atom::Scalar(Simplify(second)),
         Atom::String(prefix + message)},
        {},
        location_});
}

void Builder::RequireEqual(const Expr& a, const Expr& b, const std::string& what) {
  if (analyzer().CanProveEqual(a, b)) return;
  const bool is_refuted = analyzer().CanProve(NotEqual(a, b));
  const std::string first = is_refuted ? "{0}" : Labelled(Simplify(a), "{0}");
  const std::string second = is_refuted ? "{1}" : Labelled(Simplify(b), "{1}");
  Require(Equal(a, b), absl::StrCat(EscapeMessage(what), ": ", first, ", but ", second), a, b);
}

void Builder::Emit(Binding binding) {
  Scope& scope = scopes_.back();
  if (binding.Is("check")) scope.unassumed.push_back(binding.arguments[0].scalar());
  if (binding.Is("match_cast")) {
    const Type& type = binding.variable.type();
    DefineSymbols(type);
    if (type.dimensions && type.dtype == binding.arguments[0].type().dtype) {
      scope.with_symbols.try_emplace(binding.arguments[0], binding.variable);
    }
  }
  name_counts_.try_emplace(binding.variable.text(), 0);
  scope.positions.emplace(binding.variable, scope.bindings.size());
  scope.bindings.push_back(std::move(binding));
}

void Builder::DefineSymbols(const Type& type) {
  // A callable's symbols are its own.
  if (type.Is(Type::Kind::kCallable)) return;
  for (const Type& field : type.fields) DefineSymbols(field);
  for (const Expr& dimension : type.dimensions.value_or(Exprs())) {
    if (!dimension.Is(ExprKind::kVariable)) continue;
    scopes_.back().symbols.insert(dimension);
    name_counts_.try_emplace(dimension->text, 0);
  }
}

void Builder::Name(std::string name, Atom value) {
  if (value.IsVariable()) source_names_[value] = name;
  scopes_.back().names.push_back({std::move(name), location_, std::move(value)});
}

Atom Builder::NewVariable(const std::string& hint, Type type) {
  return Atom::Variable(UniqueName(hint), std::move(type));
}

Expr Builder::NewSymbol(const std::string& hint) { return Symbol(UniqueName(hint)); }

std::string Builder::UniqueName(const std::string& hint) {
  std::string name = hint;
  while (!name_counts_.try_emplace(name, 0).second) {
    name = absl::StrCat(hint, "_", ++name_counts_[hint]);
  }
  return name;
}

bool Builder::IsDefined(const Expr& symbol) const {
  return std::ranges::any_of(scopes_,
                             [&](const Scope& scope) { return scope.symbols.contains(symbol); });
}

const Analyzer& Builder::analyzer() const {
  const Scope& scope = scopes_.back();
  for (const Expr& condition : std::exchange(scope.unassumed, {}))
    scope.analyzer.AssumeAsWritten(condition);
  return scope.analyzer;
}

const Binding* Builder::FindBinding(const Atom& variable) const {
  for (const Scope& scope : scopes_) {
    const auto found = scope.positions.find(variable);
    if (found != scope.positions.end()) return &scope.bindings[found->second];
  }
  return nullptr;
}

}  // namespace limber::compiler
