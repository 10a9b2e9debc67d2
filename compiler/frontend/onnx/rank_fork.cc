// The branches are built for one node, then two, then four, until they can join.

#include "compiler/frontend/onnx/rank_fork.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_join.h"
#include "compiler/frontend/onnx/file/order.h"
#include "limber/value.h"
#include "vm/format/builtin_names.h"

namespace limber::compiler::onnx {
namespace {

// Abandons a branch.
struct Senseless {};

class Fork {
 public:
  Fork(const std::string& name, Scope& scope, Import& import, TryNodes emit)
      : name_(name),
        scope_(scope),
        import_(import),
        emit_(emit),
        value_(*scope.Find(name)),
        outline_(outlines_.Of(value_)) {}

  Nodes Run(const Nodes& dependents) {
    for (size_t count = 1;; count = std::min(2 * count, dependents.size())) {
      const auto end = dependents.begin() + static_cast<ptrdiff_t>(count);
      BuildBranches({dependents.begin(), end});
      if (outline_.shapes.size() == 1) {
        if (outline_.is_tensor()) RequireRank();
        scope_.values.insert_or_assign(name_, outlines_.Cast(value_, outline_));
        return dependents;
      }
      Nodes later(end, dependents.end());
      if (!CanJoin(later)) continue;
      Join();
      return later;
    }
  }

 private:
  // If no rank makes sense, the last stays, and its errors are reported.
  void BuildBranches(const Nodes& nodes) {
    branches_.clear();
    results_.clear();
    tracked_.clear();
    for (const Node* node : nodes)
      std::ranges::copy_if(node->outputs, std::back_inserter(results_),
                           [](const std::string& name) { return !name.empty(); });
    for (const auto& [rank, sizes] : Outline(outline_).shapes) {
      if (outline_.shapes.size() == 1) return;
      try {
        branches_.push_back(
            outlines_.BuildBranch([&, chosen = rank] { return EmitBranch(chosen, nodes); }));
      } catch (const Senseless&) {
        outline_.shapes.erase(rank);
      }
    }
  }

  Atoms EmitBranch(int rank, const Nodes& nodes) {
    Scope inner = scope_.Inner();
    inner.Define(name_, outlines_.Cast(value_, outline_.OfRank(rank)));
    if (!emit_(nodes, inner)) throw Senseless();
    Atoms values;
    for (const std::string& name : results_) {
      if (import_.tracker.Values(values.emplace_back(*inner.Find(name)))) tracked_.insert(name);
      if (values.back().type().rank > kMaxRank) throw Senseless();
    }
    return values;
  }

  // Later nodes must lose nothing: neither a rank, nor the elements of a shape.
  bool CanJoin(const Nodes& later) const {
    ValueNames read;
    for (const Node* node : later) read.merge(NamesRead(*node));
    const std::vector<Outline> joined = outlines_.Join(branches_);
    for (size_t i = 0; i < joined.size(); ++i) {
      if (read.contains(results_[i]) &&
          (joined[i].shapes.size() > 1 || tracked_.contains(results_[i])))
        return false;
    }
    return true;
  }

  Expr RequireRank() const {
    Expr rank = SizeFromBuiltin(import_.builder, builtin_name::kRankOf, value_);
    if (outline_.is_sequence) return rank;  // It may have no item to give a rank.
    Expr is_allowed = Boolean(false);
    std::vector<int> ranks;
    for (const auto& [each, sizes] : outline_.shapes)
      is_allowed = Or(is_allowed, Equal(rank, ranks.emplace_back(each)));
    import_.builder.Require(
        is_allowed,
        absl::StrCat(EscapeMessage(name_), " has rank {0}, but the model was compiled for rank ",
                     absl::StrJoin(ranks, " or ")),
        rank);
    return rank;
  }

  void Join() {
    const Expr rank = RequireRank();
    Atoms conditions;
    for (const auto& [each, sizes] : outline_.shapes)
      conditions.push_back(Atom::Scalar(Equal(rank, each)));
    const Atoms values = outlines_.Choose(conditions, std::move(branches_));
    for (size_t i = 0; i < values.size(); ++i) scope_.Define(results_[i], values[i]);
  }

  const std::string& name_;
  Scope& scope_;
  Import& import_;
  Outlines& outlines_ = import_.outlines;
  const TryNodes emit_;
  const Atom value_;
  Outline outline_;  // With the ranks that have made sense so far.
  std::vector<Branch> branches_;
  std::vector<std::string> results_;
  std::set<std::string> tracked_;
};

}  // namespace

Nodes TakeDependents(const std::string& name, Nodes& nodes) {
  ValueNames affected = {name};
  Nodes dependents;
  std::erase_if(nodes, [&](const Node* node) {
    if (std::ranges::none_of(NamesRead(*node),
                             [&](std::string_view read) { return affected.contains(read); }))
      return false;
    affected.insert(node->outputs.begin(), node->outputs.end());
    dependents.push_back(node);
    return true;
  });
  return dependents;
}

Nodes ForkByRank(const std::string& name, const Nodes& dependents, Scope& scope, Import& import,
                 TryNodes emit) {
  return Fork(name, scope, import, emit).Run(dependents);
}

}  // namespace limber::compiler::onnx
