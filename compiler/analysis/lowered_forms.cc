// Spells out the arguments of the operators that lowering introduces.

#include "compiler/analysis/lowered_forms.h"

#include <utility>

#include "compiler/analysis/byte_count.h"
#include "compiler/ir/graph/operator.h"

namespace limber::compiler {

Binding Bind(Atom variable, std::string_view operator_name, Atoms arguments, Location location) {
  return {.variable = std::move(variable),
          .op = FindOperator(operator_name),
          .arguments = std::move(arguments),
          .location = std::move(location)};
}

Binding Statement(std::string_view operator_name, Atoms arguments, Location location) {
  return Bind(Atom::Variable("_", Type::Tuple({})), operator_name, std::move(arguments),
              std::move(location));
}

Binding BindBuiltin(Atom variable, const std::string& name, Atoms arguments, Location location) {
  const Atom claim = variable.type().Is(Type::Kind::kAny) ? Atom() : Atom::OfType(variable.type());
  return Bind(std::move(variable), "call_packed",
              {Atom::String(name), Atom::Tuple(std::move(arguments)), claim}, std::move(location));
}

Binding BindStorage(const Expr& bytes, const Atom& device, std::string_view scope,
                    Location location) {
  return Bind(Atom::Variable("storage", Type()), "memory.alloc_storage",
              {Atom::Shape({bytes}), device, Atom::String(std::string(scope)),
               Atom::OfDType(DType::kUInt8)},
              std::move(location));
}

Binding BindInStorage(const Binding& allocation, const Atom& storage, const Expr& offset) {
  const Atom& tensor = allocation.variable;
  return Bind(tensor, "memory.alloc_tensor",
              {storage, Atom::Scalar(offset), Atom::Shape(tensor.shape()),
               Atom::OfDType(tensor.dtype()), Atom::Scalar(0)},
              allocation.location);
}

void AppendWithOwnStorage(const Binding& allocation, std::vector<Binding>& bindings) {
  bindings.push_back(BindStorage(ByteCount::Of(allocation).ToExpr(), allocation.arguments[2],
                                 allocation.arguments[3].text(), allocation.location));
  bindings.push_back(BindInStorage(allocation, bindings.back().variable, 0));
}

bool IsFrameStorage(const Binding& binding) {
  return binding.Is("memory.alloc_storage") && binding.arguments[2].text() == kFrameScope;
}

bool IsView(const Binding& binding) { return binding.op->pattern == Pattern::kView; }

bool ShowsWrites(const Function& function) {
  return !function.is_pure || function.result_type == Type::Tuple({});
}

const Binding* TailBinding(const Block& block) {
  if (block.bindings.empty()) return nullptr;
  const Binding& last = block.bindings.back();
  const Type nothing = Type::Tuple({});
  const bool both_empty = last.variable.type() == nothing && block.result.type() == nothing;
  return last.variable == block.result || both_empty ? &last : nullptr;
}

Exprs PatternSymbols(const Type& type) {
  Exprs symbols;
  if (type.Is(Type::Kind::kTuple)) {
    for (const Type& field : type.fields) {
      for (const Expr& symbol : PatternSymbols(field)) symbols.push_back(symbol);
    }
  } else if (type.dimensions) {
    for (const Expr& dimension : *type.dimensions) {
      if (dimension.Is(ExprKind::kVariable)) symbols.push_back(dimension);
    }
  }
  return symbols;
}

}  // namespace limber::compiler
