// Staging of values in the output row, which is in the first-level cache and needs no scratch.

#include "compiler/schedule/cpu/rows.h"

#include <algorithm>
#include <utility>

#include "compiler/analysis/flatten.h"
#include "compiler/ir/loop/traverse.h"
#include "compiler/schedule/cpu/cost.h"

namespace limber::compiler {
namespace {

// Staging adds a store and two loads.
constexpr int64_t kWorthStaging = 3 * kAccessCost;

// The last pass as a nest of one axis, with its Lets inlined.
Nest LastPass(const Axis& column, const Body& inside) {
  std::vector<Let> locals;
  for (size_t i = 0; i + 1 < inside.size(); ++i) locals.push_back(std::get<Let>(inside[i].node));
  const auto& store = std::get<Store>(inside.back().node);
  return Flatten(Nest{{column}, store.target, InlineLocals(locals, store.value)});
}

class Stager {
 public:
  Stager(const Body& before, const Axis& column, const Body& inside)
      : column_(column), last_(LastPass(column, inside)) {
    pending_ = MapExprs(before, [](const Expr& expr) { return Flatten(expr, {}); });
  }

  Body Run() {
    while (!pending_.empty()) {
      if (const std::optional<Expr> shared = SharedWith(std::get<Let>(pending_[0].node).value)) {
        Stage(*shared);
      }
      done_.push_back(pending_[0]);
      pending_.erase(pending_.begin());
    }
    Emit(last_);
    return std::move(done_);
  }

 private:
  void Emit(const Nest& pass) { Append(done_, WrapInLoops(pass.axes, PlaceValues(pass))); }

  bool SpansRow(const Expr& node) const {
    return node.Is(ExprKind::kReduce) && node[1] == column_.extent;
  }

  Expr At(const Expr& expr, const Expr& position) const {
    return Flatten(Substitute(expr, {{column_.variable, position}}), {});
  }

  // The largest part of `reduction`'s terms that the last pass also computes, if it is costly.
  std::optional<Expr> SharedWith(const Expr& reduction) const {
    if (!SpansRow(reduction)) return std::nullopt;
    const Expr terms = Flatten(Substitute(reduction[2], {{reduction[0], column_.variable}}), {});
    ExprSet in_last;
    Visit(last_.value, [&](const Expr& node) { in_last.insert(node); });
    std::optional<Expr> best;
    int64_t best_cost = kWorthStaging;
    Replace(terms, [&](const Expr& node) -> std::optional<Expr> {
      // What a condition guards can't be computed for the whole row.
      if (!in_last.contains(node) || node->dtype != last_.target->dtype) {
        return node.Is(ExprKind::kIfThenElse) ? std::optional(node) : std::nullopt;
      }
      const int64_t cost = CostOf(node).AsInteger().value_or(0);
      if (cost > best_cost && Contains(node, column_.variable)) {
        best = node;
        best_cost = cost;
      }
      return node;
    });
    return best;
  }

  // `expr`, with each use of `shared` at any position in the row replaced by `stand_in` there.
  Expr Replaced(const Expr& expr, const Expr& shared, const Expr& stand_in) const {
    ExprMap<Expr> replacements = {{shared, stand_in}};
    Visit(expr, [&](const Expr& node) {
      if (SpansRow(node)) replacements.emplace(At(shared, node[0]), At(stand_in, node[0]));
    });
    return Substitute(expr, replacements);
  }

  void Stage(const Expr& shared) {
    // What the row held before is lost, so nothing else may still read it.
    bool is_needed = false;
    const auto search = [&](const Expr& expr) {
      Visit(Replaced(expr, shared, Variable("", shared->dtype)),
            [&](const Expr& node) { is_needed |= node->buffer == last_.target->buffer; });
    };
    VisitExprs(pending_, search);
    search(last_.value);
    if (is_needed) return;
    Emit({{column_}, last_.target, shared});
    const auto use_row = [&](const Expr& expr) { return Replaced(expr, shared, last_.target); };
    pending_ = MapExprs(pending_, use_row);
    last_.value = use_row(last_.value);
  }

  Axis column_;
  Nest last_;
  Body pending_;
  Body done_;
};

}  // namespace

Body StageRow(const Body& before, const Axis& column, const Body& inside) {
  return Stager(before, column, inside).Run();
}

}  // namespace limber::compiler
