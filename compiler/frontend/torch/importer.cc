// Builds `main`: its parameters and their symbols, the checks on those, its state and its body.

#include "compiler/frontend/torch/importer.h"

#include <algorithm>
#include <utility>

#include "compiler/frontend/common/dimensions.h"
#include "compiler/frontend/common/outline.h"
#include "compiler/frontend/torch/converters/converter.h"
#include "compiler/frontend/torch/emitter.h"
#include "compiler/ir/arith/printer.h"
#include "compiler/ir/graph/describe.h"
#include "vm/format/builtin_names.h"

namespace limber::compiler {
namespace torch {
namespace {

class MainBuilder {
 public:
  MainBuilder(Model model, const DimensionRanges::Ranges& ranges, const Program& program)
      : model_(std::move(model)), ranges_(ranges), builder_(program), scope_(builder_) {
    for (const Declaration& input : model_.graph.inputs)
      inputs_.push_back(Atom::Variable(input.name, InputType(input)));
    ranges_.CheckNames();
  }

  void Build(ImportedModel& imported) {
    Block body = builder_.BuildBlock(inputs_, [&] { return EmitBody(); });
    body.parameters.insert(body.parameters.end(), state_.begin(), state_.end());
    const Exprs symbols = SignatureSymbols(inputs_);
    const Type result = EraseUndefined(body.result.type(), [&](const Expr& symbol) {
      return std::ranges::count(symbols, symbol) > 0;
    });
    Signature& signature = imported.signature = {.name = "main",
                                                 .parameters = DescribeParameters(inputs_),
                                                 .result = DescribeType(result),
                                                 .result_names = model_.result_names};
    for (const auto& [declared, value, is_state] : model_.weights) {
      signature.initializer_names.push_back(declared.name);
      if (is_state)
        signature.optional_parameters.push_back({declared.name, DescribeType(value.type())});
    }
    imported.program.functions.push_back(
        {.name = "main", .body = std::move(body), .result_type = result});
  }

 private:
  // Each size of an input is a number or a symbol.
  Type InputType(const Declaration& input) {
    Exprs sizes;
    for (const Term& size : input.sizes) {
      if (size.kind == Term::Kind::kSymbol && scope_.FindSymbol(size.name) == nullptr) {
        const Expr symbol = input.is_scalar ? Variable(size.name, input.dtype) : Symbol(size.name);
        symbols_.push_back(symbol);
        scope_.DefineSymbol(size.name, Substitute(symbol, ranges_.FixedValues({symbol})));
      }
      sizes.push_back(scope_.Evaluate(size).scalar());
    }
    return input.is_scalar ? Type::ScalarWithValue(sizes[0]) : Type::Tensor(input.dtype, sizes);
  }

  void RequireTracedSizes() {
    for (const Expr& symbol : symbols_)
      ranges_.RequireRange(builder_, symbol, *scope_.FindSymbol(symbol->text));
    for (const auto& [size, lowest, highest] : model_.ranges) {
      const Expr value = scope_.Evaluate(size).scalar();
      const std::string name = size.kind == Term::Kind::kSymbol ? size.name : ToString(value);
      if (lowest) RequireBound(builder_, name, value, *lowest, /*is_upper=*/false);
      if (highest) RequireBound(builder_, name, value, *highest, /*is_upper=*/true);
    }
    for (const Term& guard : model_.guards) {
      RequireShowing(builder_, scope_.Evaluate(guard).scalar(),
                     "PyTorch traced the model only for sizes where ");
    }
  }

  Atom EmitState(const Atom& initial) {
    const std::string& name = initial.text();
    builder_.set_location({.node = name, .operation = "buffer"});
    state_.push_back(builder_.NewVariable(name, Type()));
    const Atom given = CallBuiltin(builder_, builtin_name::kGivenOr, {state_.back(), initial});
    Atom value = builder_.MatchCast(given, initial.type(), name);
    builder_.Name(name, value);
    return value;
  }

  Atom EmitBody() {
    RequireTracedSizes();
    for (const Atom& input : inputs_) builder_.Name(input.text(), input);
    for (const auto& [declared, value, is_state] : model_.weights)
      scope_.Define(declared, is_state ? EmitState(value) : value);
    const Atoms results = EmitModel(model_.graph, inputs_, scope_);
    return results.size() == 1 ? results[0] : Atom::Tuple(results);
  }

  Model model_;
  DimensionRanges ranges_;
  Builder builder_;
  Scope scope_;
  Atoms inputs_;
  Atoms state_;    // The optional parameters.
  Exprs symbols_;  // Of the inputs.
};

}  // namespace
}  // namespace torch

ImportedModel ImportTorch(std::string_view graph, const std::vector<Weight>& weights,
                          const CompileOptions& options) {
  ImportedModel imported;
  torch::MainBuilder(
      torch::ReadModel(graph, weights, options.weights.value_or(std::vector<Weight>())),
      options.dimensions, imported.program)
      .Build(imported);
  if (!options.debug) DropUnusedTensors(imported.program.functions[0].body);
  return imported;
}

std::vector<std::string> TorchOperatorNames() {
  std::vector<std::string> names;
  for (const auto& [name, converter] : torch::AllConverters()) names.push_back(name);
  return names;
}

}  // namespace limber::compiler
