// From a nest to statements, and back.

#include "compiler/ir/loop/nest.h"

#include <algorithm>
#include <utility>

#include "compiler/ir/loop/traverse.h"

namespace limber::compiler {
namespace {

// Keeps a long reduction from spinning around an empty one.
Expr SkippingEmpty(const Expr& reduction) {
  const Expr& inner = reduction[2];
  if (!inner.Is(ExprKind::kReduce) || inner->combiner != reduction->combiner ||
      Contains(inner[1], reduction[0]) || reduction[1].Is(ExprKind::kSelect)) {
    return reduction;
  }
  const Expr extent = Select(Simplify(Less(0, inner[1])), reduction[1], 0);
  return WithOperands(reduction, {reduction[0], extent, inner});
}

class Placer {
 public:
  explicit Placer(const Nest& nest) : levels_(nest.axes.size() + 1) {
    for (size_t i = 0; i < nest.axes.size(); ++i) {
      facts_.emplace(nest.axes[i].variable, Facts{.level = i + 1});
    }
    Choose(nest.value, nest.axes.size());
    const Expr value = Rewrite(nest.value);
    levels_.back().push_back({Store{nest.target, value}});
  }

  std::vector<Body> Take() { return std::move(levels_); }

 private:
  struct Facts {
    size_t level = 0;           // How many of the loops it must be inside.
    bool reads_memory = false;  // Arithmetic on indices alone stays in place, for schedules to see.
    bool is_reached = false;    // Evaluated whenever the store is.
    bool is_named = false;
    std::optional<Expr> guard = std::nullopt;  // When it may be evaluated, if not always.
  };

  Facts& FactsOf(const Expr& node) {
    if (const auto found = facts_.find(node); found != facts_.end()) return found->second;
    Facts facts{.reads_memory = node.Is(ExprKind::kLoad) || node.Is(ExprKind::kReduce) ||
                                node.Is(ExprKind::kAfter)};
    for (const Expr& operand : node->operands) {
      const Facts& part = FactsOf(operand);
      facts.level = std::max(facts.level, part.level);
      facts.reads_memory = facts.reads_memory || part.reads_memory;
    }
    return facts_.emplace(node, facts).first->second;
  }

  void Choose(const Expr& node, size_t user_level) {
    Facts& facts = FactsOf(node);
    if (!facts.reads_memory) return;
    const bool is_shared = std::exchange(facts.is_reached, true);
    facts.is_named |= is_shared || facts.level < user_level || node.Is(ExprKind::kReduce);
    facts.guard.reset();
    if (is_shared) return;
    if (node.Is(ExprKind::kAfter)) FactsOf(node[0]).is_named = true;
    if (node.Is(ExprKind::kIfThenElse)) return Choose(node[0], facts.level);
    if (node.Is(ExprKind::kReduce)) {
      ExprSet seen;
      return ChooseWithin(node[2], {{node[0], node[1]}}, seen);
    }
    for (const Expr& operand : node->operands) Choose(operand, facts.level);
  }

  // Inside reductions, finds the others that don't depend on them, such as a variance's mean.
  void ChooseWithin(const Expr& node, Axes reducing, ExprSet& seen) {
    if (!seen.insert(node).second) return;
    if (node.Is(ExprKind::kIfThenElse)) return ChooseWithin(node[0], reducing, seen);
    if (node.Is(ExprKind::kReduce)) {
      const auto is_used = [&](const Axis& axis) { return Contains(node, axis.variable); };
      if (std::ranges::none_of(reducing, is_used)) Lift(node, reducing);
      reducing.push_back({node[0], node[1]});
    }
    for (const Expr& operand : node->operands) ChooseWithin(operand, reducing, seen);
  }

  void Lift(const Expr& reduction, Axes crossed) {
    Facts& facts = FactsOf(reduction);
    if (facts.is_reached) return;
    std::erase_if(crossed, [&](const Axis& axis) { return axis.extent == reduction[1]; });
    const Expr runs = IsNonEmpty(crossed);
    facts.guard = facts.guard ? Simplify(Or(*facts.guard, runs)) : runs;
    facts.is_named = true;
  }

  Expr Rewrite(const Expr& node) {
    if (const auto found = done_.find(node); found != done_.end()) return found->second;
    Exprs operands;
    for (const Expr& operand : node->operands) operands.push_back(Rewrite(operand));
    Expr result = node.Is(ExprKind::kAfter) ? operands[1] : WithOperands(node, operands);
    if (result.Is(ExprKind::kReduce)) result = SkippingEmpty(result);
    if (const Facts& facts = FactsOf(node); facts.is_named) {
      if (facts.guard) result = IfThenElse(*facts.guard, result, Integer(node->dtype, 0));
      const Expr name = Variable(absl::StrCat("v", count_++), node->dtype, node->lanes);
      levels_[facts.level].push_back({Let{name, result}});
      result = name;
    }
    return done_.emplace(node, result).first->second;
  }

  std::vector<Body> levels_;
  ExprMap<Facts> facts_;
  ExprMap<Expr> done_;
  int count_ = 0;
};

// Collects the nodes that are evaluated whenever `node` is.
void FindUnconditional(const Expr& node, ExprSet& found) {
  if (!found.insert(node).second || node.Is(ExprKind::kReduce)) return;
  if (node.Is(ExprKind::kIfThenElse)) return FindUnconditional(node[0], found);
  for (const Expr& operand : node->operands) FindUnconditional(operand, found);
}

}  // namespace

std::vector<Body> PlaceValues(const Nest& nest) { return Placer(nest).Take(); }

Expr IsNonEmpty(const Axes& axes) {
  Expr condition = Boolean(true);
  ExprSet seen;
  for (const Axis& axis : axes) {
    if (seen.insert(axis.extent).second) condition = And(condition, Less(0, axis.extent));
  }
  return Simplify(condition);
}

Body Guarded(const Expr& condition, Body body) {
  if (condition.IsLiteral(1)) return body;
  if (condition.IsLiteral(0)) return {};
  return {{If{condition, std::move(body)}}};
}

Body WrapInLoops(const Axes& axes, std::vector<Body> levels) {
  for (size_t depth = axes.size(); depth > 0; --depth) {
    const Axis& axis = axes[depth - 1];
    levels[depth - 1].push_back({For{axis.variable, axis.extent, std::move(levels[depth])}});
  }
  return std::move(levels[0]);
}

Body ToLoops(const Nest& nest) {
  std::vector<Body> levels = PlaceValues(nest);
  const bool hoists =
      std::any_of(levels.begin(), levels.end() - 1, [](const Body& body) { return !body.empty(); });
  // Even with nothing hoisted, huge outer loops must not spin around an empty inner one.
  const Expr guard = hoists || nest.axes.size() > 1 ? IsNonEmpty(nest.axes) : Boolean(true);
  return Guarded(guard, WrapInLoops(nest.axes, std::move(levels)));
}

Expr InlineLocals(const std::vector<Let>& locals, const Expr& expr) {
  ExprMap<Expr> values;
  for (const Let& let : locals) values.emplace(let.variable, Substitute(let.value, values));
  Expr result = Substitute(expr, values);
  ExprSet evaluated;
  FindUnconditional(result, evaluated);
  for (size_t i = locals.size(); i-- > 0;) {
    const Expr& value = values.at(locals[i].variable);
    const bool is_index = value->dtype == DType::kInt64 && !Contains(value, ExprKind::kLoad);
    if (evaluated.contains(value) || (is_index && DataChecks(value).empty())) continue;
    result = After(value, result);
    FindUnconditional(value, evaluated);
  }
  return result;
}

Analyzer WithinLoops(const Axes& axes) {
  Analyzer analyzer;
  for (const Axis& axis : axes) analyzer.BindLoop(axis.variable, axis.extent);
  return analyzer;
}

}  // namespace limber::compiler
