// prove-rows: follows the rows of a batch from a function's parameters to its results. Every
// parameter is taken to have the rows along its first axis, and optional ones to be left out.

#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "compiler/analysis/row_accesses.h"
#include "compiler/ir/graph/effects.h"
#include "compiler/ir/graph/traverse.h"
#include "compiler/ir/interrupt.h"
#include "compiler/ops/language/builtin_calls.h"
#include "compiler/passes/passes.h"
#include "limber/elements.h"
#include "vm/format/builtin_names.h"

namespace limber::compiler {
namespace {

constexpr int kDeepestFormula = 12;
constexpr int kMostCalls = 256;

// What is known of one value. With neither a layout nor an obstacle, all rows share it.
struct RowFact {
  std::optional<RowLayout> layout = std::nullopt;
  std::optional<Location> obstacle = std::nullopt;
  bool is_mixed = false;  // The obstacle is more than a gap in the proof.
  // An integer tensor that is made from sizes alone is read through its formula. So a model may
  // number its rows, and pick each row's own data with those numbers.
  std::optional<Binding> formula = std::nullopt;
  int depth = 0;
  std::vector<RowFact> fields = {};

  bool is_shared() const {
    return !layout && !obstacle && std::ranges::all_of(fields, &RowFact::is_shared);
  }
};

struct GiveUp {
  Location obstacle;
};

RowFact Join(const RowFact& first, const RowFact& second, const Location& location) {
  if (first.obstacle || second.obstacle) {
    const RowFact& worse = !first.obstacle || (second.is_mixed && !first.is_mixed) ? second : first;
    return {.obstacle = worse.obstacle, .is_mixed = worse.is_mixed};
  }
  if (first.layout != second.layout || first.fields.size() != second.fields.size())
    return {.obstacle = location};
  RowFact joined = {first.layout};
  for (size_t i = 0; i < first.fields.size(); ++i)
    joined.fields.push_back(Join(first.fields[i], second.fields[i], location));
  return joined;
}

RowFact WorstLeaf(const RowFact& fact) {
  RowFact worst = {.obstacle = fact.obstacle, .is_mixed = fact.is_mixed};
  for (const RowFact& field : fact.fields) worst = Join(worst, WorstLeaf(field), {});
  return worst;
}

class RowProver {
 public:
  explicit RowProver(const Program& program) : program_(program) {}

  // The result's fact. It has no obstacle anywhere if the rows are independent.
  RowFact Prove(const Function& function) try {
    for (const Atom& parameter : function.body.parameters) {
      RowFact& fact = facts_[parameter] =
          Match(Batched(parameter.type()), Type(), parameter.type(), {});
      if (WorstLeaf(fact).obstacle) return fact;
    }
    const RowFact result = Run(function.body);
    return Join(result, Batched(result), {});
  } catch (const GiveUp& end) {
    return {.obstacle = end.obstacle};
  } catch (const CompileError&) {  // An expression grew too deep.
    return {.obstacle = Location()};
  }

 private:
  // The fact of a value like `whole`, a type or a fact, whose leaves have their rows first.
  static RowFact Batched(const auto& whole) {
    RowFact fact;
    for (const auto& field : whole.fields) fact.fields.push_back(Batched(field));
    if (fact.fields.empty()) fact.layout.emplace();
    return fact;
  }

  Expr Sized(const Expr& size) {
    const auto [entry, is_new] = sized_.try_emplace(size, size);
    if (is_new) entry->second = batch_.analyzer().Simplify(Substitute(size, symbols_));
    return entry->second;
  }
  Type Sized(const Type& type) {
    return MapDimensions(type, [&](const Expr& size) { return Sized(size); });
  }

  RowFact Of(const Atom& atom, const Location& user = {}) {
    if (atom.IsVariable()) return facts_[atom];  // Those of a local function start as shared.
    RowFact fact;
    if (atom.Is(Atom::Kind::kTuple)) {
      for (const Atom& field : atom.fields()) fact.fields.push_back(Of(field, user));
    } else if (batch_.Affects(Sized(atom.type()).dimensions.value_or(Exprs()))) {
      fact.obstacle = user;
    }
    return fact;
  }

  // Defines the new symbols of `pattern`, for a value of the type `given`. A field may use a symbol
  // that a later one defines, so it takes two passes.
  RowFact Match(const RowFact& fact, const Type& given, const Type& pattern,
                const Location& location) {
    return MatchOnce(MatchOnce(fact, given, pattern, location), given, pattern, location);
  }

  RowFact MatchOnce(RowFact fact, const Type& given, const Type& pattern,
                    const Location& location) {
    if (pattern.Is(Type::Kind::kTuple)) {
      if (fact.fields.empty()) fact.fields.assign(pattern.fields.size(), RowFact(fact));
      if (fact.fields.size() != pattern.fields.size()) throw GiveUp{location};
      for (size_t i = 0; i < pattern.fields.size(); ++i) {
        fact.fields[i] =
            MatchOnce(fact.fields[i], i < given.fields.size() ? given.fields[i] : Type(),
                      pattern.fields[i], location);
      }
    }
    if (!pattern.dimensions) return fact;
    const std::optional<RowLayout>& layout = fact.layout;
    for (int axis = 0; const Expr& size : *pattern.dimensions) {
      if (size.Is(ExprKind::kVariable) && !symbols_.contains(size)) {
        const bool is_known =
            given.dimensions && given.dimensions->size() == pattern.dimensions->size();
        symbols_.emplace(size, is_known        ? (*given.dimensions)[axis]
                               : fact.obstacle ? batch_.unknown()
                               : layout && layout->axis == axis && pattern.IsTensor()
                                   ? layout->outer * batch_.rows() * layout->inner
                                   : size);
        defined_.push_back(size);
        sized_ = {};
      }
      ++axis;
    }
    const Exprs shape = *Sized(pattern).dimensions;
    const bool agrees =
        layout ? batch_.LayoutOf(shape, layout->inner) == layout : !batch_.Affects(shape);
    if (!agrees && !fact.obstacle) return {.obstacle = location};
    return fact;
  }

  RowFact Run(const Block& block) {
    for (const Binding& binding : block.bindings) {
      StopIfInterrupted();
      facts_.insert_or_assign(binding.variable, Apply(binding));
    }
    return Of(block.result, block.result_location);
  }

  // An upper bound on the rows is harmless, since the requests of a failed batch run alone.
  bool MayPassOnlyWhenJoined(const Expr& condition) const {
    const Analyzer& analyzer = batch_.analyzer();
    if (!batch_.Affects(condition) || analyzer.CanProve(condition)) return false;
    if (condition.Is(ExprKind::kAnd) || condition.Is(ExprKind::kOr))
      return MayPassOnlyWhenJoined(condition[0]) || MayPassOnlyWhenJoined(condition[1]);
    const bool is_bound = condition.Is(ExprKind::kLess) || condition.Is(ExprKind::kLessEqual);
    if (!is_bound && !condition.Is(ExprKind::kEqual) && !condition.Is(ExprKind::kNotEqual))
      return true;
    const Expr& rows = batch_.rows();
    const Expr room = condition[1] - condition[0];
    const auto room_with = [&](const Expr& count) { return Substitute(room, {{rows, count}}); };
    // A multiple of the number of rows has the same sign in any batch.
    return !analyzer.CanProveEqual(room, rows * room_with(1)) &&
           !(is_bound && analyzer.CanProve(LessEqual(room_with(rows + 1), room)));
  }

  RowFact Apply(const Binding& binding) {
    const Atoms& arguments = binding.arguments;
    const Location& location = binding.location;
    if (binding.Is("check") && MayPassOnlyWhenJoined(Sized(arguments[0].scalar())))
      throw GiveUp{location};
    if (binding.Is("check") || binding.Is("print") || binding.Is("assert_op")) return {};
    if (binding.Is("alias")) return Of(arguments[0], location);
    if (binding.Is("match_cast"))
      return Match(Of(arguments[0], location), Sized(arguments[0].type()), arguments[1].type(),
                   location);
    if (binding.Is("tuple_item")) {
      const RowFact tuple = Of(arguments[0], location);
      const size_t index = arguments[1].integer();
      return index < tuple.fields.size() ? tuple.fields[index] : Opaque(binding);
    }
    if (binding.Is("fused")) return Run(binding.blocks[0]);
    if (binding.Is("if")) return Choose(binding);
    if (binding.Is("call") && !Of(arguments[1]).is_shared()) return Call(binding);
    if (IsBuiltinCall(binding) && !arguments[1].fields().empty()) {
      const std::string& name = arguments[0].text();
      const Atoms& passed = arguments[1].fields();
      if (name == builtin_name::kCountGiven) return {};
      if (name == builtin_name::kRandomKey) return {.obstacle = location};
      if (name == builtin_name::kGivenOr && passed[0].type() == Type())
        return Of(passed.back(), location);
      if (name == builtin_name::kNumberStrings || name == builtin_name::kLookUpStrings)
        return Of(passed[0], location);
    }
    const bool has_meaning =
        (binding.op->element || binding.op->body) && binding.variable.type().dimensions;
    return has_meaning ? Compute(binding) : Opaque(binding);
  }

  RowFact Opaque(const Binding& binding) {
    RowFact fact;
    VisitUses(binding, [&](const Atom& leaf) {
      const RowFact used = Of(leaf, binding.location);
      if (!used.is_shared())
        fact = Join(fact.obstacle ? fact : used, {.obstacle = binding.location}, {});
    });
    // What it has kept, or written in place, could reach any later value.
    if (fact.obstacle && HasEffect(binding)) throw GiveUp{binding.location};
    return fact;
  }

  RowFact Choose(const Binding& choice) {
    const Atom& tested = choice.arguments[0];
    const std::optional<int64_t> known =
        tested.Is(Atom::Kind::kScalar) ? Sized(tested.scalar()).AsInteger() : std::nullopt;
    if (known) return Run(choice.blocks[*known != 0 ? 0 : 1]);
    if (const RowFact condition = Of(tested, choice.location); !condition.is_shared())
      throw GiveUp{condition.obstacle.value_or(choice.location)};
    const RowFact first = RunBranch(choice.blocks[0]);
    return Join(first, RunBranch(choice.blocks[1]), choice.location);
  }

  // The other branch may give the same symbols other values.
  RowFact RunBranch(const Block& branch) {
    const size_t before = defined_.size();
    RowFact result = Run(branch);
    for (; defined_.size() > before; defined_.pop_back()) {
      symbols_.erase(defined_.back());
      sized_ = {};
    }
    return result;
  }

  // The proof ends at a loop, which is a function that calls itself.
  RowFact Call(const Binding& call) {
    const Function* callee = program_.FindFunction(call.arguments[0].text());
    if (callee == nullptr || std::ranges::count(callers_, callee) > 0 || ++calls_ > kMostCalls)
      throw GiveUp{call.location};
    const Atom& given = call.arguments[1];
    const RowFact arguments = Of(given, call.location);
    const Type types = Sized(given.type());
    ExprMap<Expr> symbols = std::exchange(symbols_, {});
    ExprMap<Expr> sized = std::exchange(sized_, {});
    Exprs defined = std::exchange(defined_, {});
    AtomMap<RowFact> facts = std::exchange(facts_, {});
    const Atoms& parameters = callee->body.parameters;
    const RowFact bound = Match(arguments, types, Atom::Tuple(parameters).type(), call.location);
    for (size_t i = 0; i < parameters.size(); ++i)
      facts_[parameters[i]] = WithoutFormula(bound.fields[i]);
    callers_.push_back(callee);
    RowFact result = WithoutFormula(Run(callee->body));
    callers_.pop_back();
    symbols_ = std::move(symbols);
    sized_ = std::move(sized);
    defined_ = std::move(defined);
    facts_ = std::move(facts);
    return result;
  }

  static RowFact WithoutFormula(const RowFact& fact) { return Join(fact, fact, {}); }

  // `binding` with the sizes that it has in a batch. Its new operands have the facts of the old.
  Binding Resized(const Binding& binding) {
    const auto resize = [&](const Atom& leaf) {
      if (leaf.IsConstant() || !leaf.type().dimensions || leaf.Is(Atom::Kind::kType)) return leaf;
      const Type type = Sized(leaf.type());
      if (type.Is(Type::Kind::kShape)) return Atom::Shape(*type.dimensions);
      if (type.Is(Type::Kind::kScalar)) return Atom::Scalar(type.dimensions->front());
      Atom resized = Atom::Variable(leaf.text(), type);
      facts_.emplace(resized, Of(leaf));
      return resized;
    };
    Binding resized = {
        Atom::Variable("", Sized(binding.variable.type())), binding.op, {}, {}, binding.location};
    for (const Atom& argument : binding.arguments)
      resized.arguments.push_back(MapLeaves(argument, resize));
    return resized;
  }

  Expr Read(RowAccesses& accesses, const Atom& tensor, const Exprs& index) const {
    const ElementReader read = [&](const Atom& operand, const Exprs& at) {
      return Read(accesses, operand, at);
    };
    if (tensor.IsConstant()) {
      const bool is_number = tensor.tensor().element_count() == 1 && !IsFloat(tensor.dtype());
      return is_number ? Integer(tensor.dtype(), IntegerAt(tensor.tensor(), 0))
                       : Load(accesses.Declare(tensor.dtype(), tensor.shape(), {}), index);
    }
    const RowFact& fact = facts_.at(tensor);
    if (!fact.formula)
      return Load(accesses.Declare(tensor.dtype(), tensor.shape(), fact.layout), index);
    return fact.formula->op->element(
        {fact.formula->arguments, fact.formula->variable.type(), index, read});
  }

  bool KeepsRows(const Binding& binding, const std::optional<RowLayout>& layout) const {
    RowAccesses accesses(batch_);
    const Atom& result = binding.variable;
    const ElementReader read = [&](const Atom& operand, const Exprs& at) {
      return Read(accesses, operand, at);
    };
    if (binding.op->element) {
      const Exprs index = accesses.AnyIndex(result.shape(), layout);
      return accesses.StaysInRow(
          binding.op->element({binding.arguments, result.type(), index, read}));
    }
    return accesses.StaysInRow(binding.op->body(
        {binding.arguments, accesses.Declare(result.dtype(), result.shape(), layout), read}));
  }

  // What the operands of one operator are like, taken together.
  struct Operands {
    std::vector<RowLayout> layouts;
    const RowFact* obstacle = nullptr;  // One that no formula gets past.
    bool uses_count = false;            // A size or a formula depends on the number of rows.
    bool are_formulas = true;
    int depth = 0;
  };

  Operands Survey(const Binding& binding) const {
    Operands operands;
    VisitUses(binding, [&](const Atom& leaf) {
      if (!leaf.IsVariable()) {
        operands.uses_count |=
            !leaf.IsConstant() && batch_.Affects(leaf.type().dimensions.value_or(Exprs()));
        return;
      }
      const RowFact& fact = facts_.at(leaf);
      if (fact.layout) operands.layouts.push_back(*fact.layout);
      if (fact.obstacle && !fact.formula && (operands.obstacle == nullptr || fact.is_mixed))
        operands.obstacle = &fact;
      operands.uses_count |= fact.obstacle.has_value();
      operands.are_formulas &= fact.formula.has_value();
      operands.depth = std::max(operands.depth, fact.depth);
    });
    return operands;
  }

  std::optional<RowLayout> FindLayout(const Binding& binding, const Operands& operands) const {
    const Exprs& shape = binding.variable.shape();
    if (binding.op->pattern == Pattern::kView && operands.layouts.size() == 1)
      return batch_.Reshaped(operands.layouts[0], binding.arguments[0].shape(), shape);
    std::vector<std::optional<RowLayout>> candidates;
    for (const RowLayout& layout : operands.layouts)
      candidates.push_back(batch_.LayoutOf(shape, layout.inner));
    candidates.push_back(batch_.LayoutOf(shape));
    for (auto layout = candidates.begin(); layout != candidates.end(); ++layout) {
      const bool is_new = std::find(candidates.begin(), layout, *layout) == layout;
      if (*layout && is_new && KeepsRows(binding, *layout)) return *layout;
    }
    return std::nullopt;
  }

  RowFact Compute(const Binding& original) {
    const Binding binding = Resized(original);
    const Operands operands = Survey(binding);
    if (operands.obstacle != nullptr) return WithoutFormula(*operands.obstacle);
    const Exprs& shape = binding.variable.shape();
    RowFact fact;
    if (batch_.Affects(shape)) {
      fact.layout = FindLayout(binding, operands);
      if (!fact.layout) fact.obstacle = binding.location;
    } else if ((!operands.layouts.empty() || operands.uses_count) &&
               !KeepsRows(binding, std::nullopt)) {
      fact.obstacle = binding.location;
    }
    // With plain rows on both sides, the index expressions are too simple for the proof to miss.
    const bool is_plain =
        !batch_.Affects(shape) || batch_.LayoutOf(shape).value_or(RowLayout{.inner = 0}).is_plain();
    fact.is_mixed = fact.obstacle && binding.op->element && !operands.uses_count && is_plain &&
                    !operands.layouts.empty() &&
                    std::ranges::all_of(operands.layouts, &RowLayout::is_plain);
    if (binding.op->element && operands.are_formulas && operands.depth < kDeepestFormula &&
        !IsFloat(binding.variable.dtype()) && binding.op->pattern < Pattern::kReduction) {
      fact.formula = binding;
      fact.depth = operands.depth + 1;
    }
    return fact;
  }

  const Program& program_;
  Batch batch_;
  AtomMap<RowFact> facts_;
  ExprMap<Expr> symbols_;  // Each that is defined, with its value in a batch.
  Exprs defined_;          // The same symbols, in order.
  ExprMap<Expr> sized_;    // A cache, which holds while `symbols_` stays the same.
  std::vector<const Function*> callers_;
  int calls_ = 0;
};

}  // namespace

void ProveRows(Program& program) {
  for (Function& function : program.functions) {
    if (function.is_private) continue;
    const RowFact worst = WorstLeaf(RowProver(program).Prove(function));
    function.rows = !worst.obstacle  ? Rows::Kind::kIndependent
                    : worst.is_mixed ? Rows::Kind::kMixed
                                     : Rows::Kind::kUnknown;
    function.rows_obstacle = worst.obstacle.value_or(Location());
  }
}

}  // namespace limber::compiler
