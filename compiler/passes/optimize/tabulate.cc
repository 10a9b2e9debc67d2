// tabulate: a tensor of bytes has only 256 values, so whatever is computed from each byte alone can
// be looked up. That makes a quantised activation cheap, however many operators spell it. The
// tables are left for fold-constants to fill.

#include <algorithm>
#include <optional>

#include "compiler/ir/graph/effects.h"
#include "compiler/ir/graph/traverse.h"
#include "compiler/ops/common/tensor.h"
#include "compiler/passes/common/cleanup.h"
#include "compiler/passes/common/kernel_from_operators.h"
#include "compiler/passes/passes.h"

namespace limber::compiler {
namespace {

// A lookup is not vectorised, and costs about as much as this many operators that are.
constexpr int kOperatorsInLookup = 12;

bool HoldsBytes(const Atom& x) {
  return x.type().IsTensor() && x.type().dimensions &&
         (x.type().dtype == DType::kUInt8 || x.type().dtype == DType::kInt8);
}

class Tabulator {
 public:
  Tabulator(const Program& program, const Function& function)
      : overwritten_(OverwrittenVariables(program, function)) {}

  std::optional<Atom> Rewrite(Builder& builder, const Binding& binding) {
    std::optional<Table> table = TableOf(builder, binding);
    if (!table) return std::nullopt;
    Atom result = binding.variable;
    if (HoldsBytes(result) && table->operators >= kOperatorsInLookup) {
      // Wide elements can be gathered.
      const Tensor positions = Tensor(builder, table->bytes).As(DType::kUInt8);
      result = table->values.As(DType::kInt32)
                   .Apply("take", {positions, Atom::Scalar(0), Atom::String("clip")})
                   .As(result.dtype());
    } else {
      builder.Emit(binding);
    }
    tables_.emplace(result, *table);
    return result;
  }

 private:
  struct Table {
    Atom bytes;
    Tensor values;  // For each byte, read as unsigned.
    int operators = 0;
  };

  std::optional<Table> Find(Builder& builder, const Atom& x) const {
    if (const auto found = tables_.find(x);
        found != tables_.end() && builder.FindBinding(found->second.values) != nullptr)
      return found->second;
    if (!HoldsBytes(x) || overwritten_.contains(x)) return std::nullopt;
    return Table{x, Positions(builder, 256).As(x.dtype())};
  }

  std::optional<Table> TableOf(Builder& builder, const Binding& binding) const {
    if (!IsPointwise(binding) || ChecksData(binding) || overwritten_.contains(binding.variable))
      return std::nullopt;
    std::optional<Table> table;
    Atoms arguments = binding.arguments;
    int operators = 0;
    for (Atom& argument : arguments) {
      if (argument.IsConstant() && Product(argument.shape()).IsLiteral(1)) {
        argument = Tensor(builder, argument).Reshaped({});
      } else if (argument.type().IsTensor()) {
        const std::optional<Table> operand =
            argument.IsVariable() ? Find(builder, argument) : std::nullopt;
        if (!operand || argument.shape() != binding.variable.shape() ||
            (table && table->bytes != operand->bytes))
          return std::nullopt;
        table = operand;
        argument = operand->values;
        operators = std::max(operators, operand->operators);
      } else if (argument.IsVariable() || argument.Is(Atom::Kind::kTuple) ||
                 (argument.Is(Atom::Kind::kScalar) && !FreeVariables(argument.scalar()).empty())) {
        return std::nullopt;
      }
    }
    if (!table) return std::nullopt;
    return Table{table->bytes, {builder, builder.Call(binding.op->name, arguments)}, operators + 1};
  }

  const AtomSet overwritten_;
  AtomMap<Table> tables_;
};

}  // namespace

void Tabulate(Program& program) {
  for (Function& function : program.functions) {
    Tabulator tabulator(program, function);
    function = RewriteFunction(program, function, [&](Builder& builder, const Binding& binding) {
      return tabulator.Rewrite(builder, binding);
    });
    RemoveDeadBindings(function);
  }
}

}  // namespace limber::compiler
