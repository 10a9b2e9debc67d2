// Prim functions that return a scalar.

#include "compiler/frontend/script/formula_reader.h"

#include <optional>
#include <span>

#include "compiler/frontend/script/terms/vocabulary.h"

namespace limber::compiler::script {
namespace {

using Kind = Statement::Kind;

// Null unless `statement` returns something.
const Node* ReturnedBy(const Statement& statement, const Evaluator& evaluator) {
  const Node* value = &statement.value;
  if (!statement.Is(Kind::kReturn) && !statement.Is(Kind::kExpression)) return nullptr;
  const auto calls = [&](const char* path) {
    return value->Is(Node::Kind::kCall) && value->children.size() == 2 &&
           evaluator.PathOf(*value) == path;
  };
  if (calls("T.evaluate")) value = &(*value)[1];
  if (calls("T.ret")) return &(*value)[1];
  return statement.Is(Kind::kReturn) ? value : nullptr;
}

Declaration ReadScalarType(Evaluator& evaluator, const std::optional<Node>& annotation,
                           const Location& location) {
  const bool is_name = annotation && annotation->Is(Node::Kind::kAttribute);
  const std::optional<Declaration> scalar =
      is_name ? ScalarAnnotation(evaluator.Evaluate(*annotation)) : std::nullopt;
  if (!scalar) {
    FailAt(location,
           "a prim_func that returns a value takes and returns only scalars, like "
           "T.int64; any other writes its results to buffers");
  }
  return *scalar;
}

}  // namespace

bool IsFormula(const Statement& definition, const Evaluator& outer) {
  return !definition.body.empty() && ReturnedBy(definition.body.back(), outer) != nullptr;
}

Function ReadFormula(const Statement& definition, const Evaluator& outer) {
  Evaluator evaluator(&outer);
  Function function = {
      .name = definition.target.text, .is_private = true, .location = definition.target.location()};
  for (const auto& [name, annotation] : definition.parameters) {
    const Expr value = ReadScalarType(evaluator, annotation, name.location()).Named(name.text);
    evaluator.Define(name.text, {value});
    function.body.parameters.push_back(
        Atom::Variable(name.text + "_given", Type::ScalarWithValue(value)));
  }
  for (const Statement& statement : std::span(definition.body).first(definition.body.size() - 1)) {
    if (evaluator.PathOf(statement.value) != "T.func_attr") {
      FailAt(statement.location, "a prim_func that returns a value can do nothing else");
    }
  }
  const Node& returned = *ReturnedBy(definition.body.back(), evaluator);
  const Expr result = Locating(returned.location(), [&] {
    const Term term = evaluator.Evaluate(returned);
    if (!definition.annotation) return evaluator.ToScalar(term);
    return Convert(evaluator, term,
                   ReadScalarType(evaluator, definition.annotation, function.location).dtype);
  });
  function.body.result = Atom::Scalar(result);
  function.result_type = Type::Scalar(result->dtype);
  return function;
}

}  // namespace limber::compiler::script
