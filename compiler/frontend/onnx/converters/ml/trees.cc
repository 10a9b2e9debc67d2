// The tree ensembles of ai.onnx.ml. Their attributes are lists, with an entry for each node or
// vote.

#include <algorithm>
#include <cmath>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "compiler/frontend/common/forest.h"
#include "compiler/frontend/onnx/converters/ml/scores.h"

namespace limber::compiler::onnx {
namespace {

template <typename Number>
std::vector<Number> OfLength(std::vector<Number> list, size_t length, const std::string& name) {
  if (list.size() != length) Fail(name, " has ", list.size(), " values, but must have ", length);
  return list;
}

std::vector<int64_t> Column(NodeView& node, const std::string& name, size_t length) {
  return OfLength(Wholes(node, name), length, name);
}

// What both forms say of each node in the same way.
std::vector<TreeNode> ReadTests(NodeView& node, const std::string& thresholds_name) {
  for (const char* name : {"nodes_hitrates", "nodes_hitrates_as_tensor"})
    node.Ignore(name);  // Only a hint.
  const std::vector<int64_t> features = Wholes(node, "nodes_featureids");
  const std::vector<double> thresholds =
      OfLength(Reals(node, thresholds_name), features.size(), thresholds_name);
  const std::vector<int64_t> if_true = Column(node, "nodes_truenodeids", features.size());
  const std::vector<int64_t> if_false = Column(node, "nodes_falsenodeids", features.size());
  std::vector<int64_t> nan_ways = Wholes(node, "nodes_missing_value_tracks_true");
  nan_ways.resize(features.size());
  std::vector<TreeNode> nodes;
  for (size_t i = 0; i < features.size(); ++i)
    nodes.push_back({TreeNode::Test::kLeaf, nan_ways[i] != 0, features[i], if_true[i], if_false[i],
                     thresholds[i]});
  return nodes;
}

// The earlier form names a node by its tree and its id. `role` starts the names of the votes'
// lists.
Forest ReadNamedNodes(NodeView& node, const std::string& role, int64_t columns) {
  Forest forest = {.nodes = ReadTests(node, "nodes_values"), .columns = columns};
  const size_t count = forest.nodes.size();
  const std::vector<int64_t> trees = Column(node, "nodes_treeids", count);
  const std::vector<int64_t> ids = Column(node, "nodes_nodeids", count);
  if (!node.outlines().IsText(List(node, {"nodes_modes"}))) Fail("nodes_modes must be strings");
  const std::vector<int64_t> modes = Column(node, "nodes_modes", count);
  absl::flat_hash_map<std::pair<int64_t, int64_t>, int64_t> positions;
  absl::flat_hash_map<int64_t, TreeNode::Test> tests;
  std::set<int64_t> started;
  for (int64_t i = 0; i < std::ssize(trees); ++i) {
    if (!positions.try_emplace({trees[i], ids[i]}, i).second)
      Fail("tree ", trees[i], " has two nodes numbered ", ids[i]);
    if (started.insert(trees[i]).second) forest.roots.push_back(i);
    if (tests.contains(modes[i])) continue;
    tests[modes[i]] = static_cast<TreeNode::Test>(
        Choice(Atom::String(node.shared().strings.Text(modes[i])), "a node's mode",
               {"BRANCH_LEQ", "BRANCH_LT", "BRANCH_GTE", "BRANCH_GT", "BRANCH_EQ", "BRANCH_NEQ",
                "BRANCH_MEMBER", "LEAF"}));
    if (tests[modes[i]] == TreeNode::Test::kMember) Fail("only TreeEnsemble has BRANCH_MEMBER");
  }
  const auto position_of = [&](int64_t tree, int64_t id) {
    const auto found = positions.find({tree, id});
    if (found == positions.end()) Fail("tree ", tree, " has no node ", id);
    return found->second;
  };
  for (size_t i = 0; i < count; ++i) {
    TreeNode& each = forest.nodes[i];
    each.test = tests[modes[i]];
    if (each.test == TreeNode::Test::kLeaf) continue;
    each.if_true = position_of(trees[i], each.if_true);
    each.if_false = position_of(trees[i], each.if_false);
  }
  const std::vector<double> weights = Reals(node, role + "_weights");
  const std::vector<int64_t> voting_trees = Column(node, role + "_treeids", weights.size());
  const std::vector<int64_t> leaves = Column(node, role + "_nodeids", weights.size());
  const std::vector<int64_t> targets = Column(node, role + "_ids", weights.size());
  for (size_t i = 0; i < weights.size(); ++i)
    forest.nodes[position_of(voting_trees[i], leaves[i])].votes.emplace_back(targets[i],
                                                                             weights[i]);
  return forest;
}

enum class Aggregate : uint8_t { kAverage, kSum, kMin, kMax };

Tensor Aggregated(NodeView& node, const Forest& forest, Aggregate aggregate) {
  constexpr const char* kCombiners[] = {"sum", "sum", "min", "max"};
  const Tensor scores =
      ForestScores(forest, Features(node), kCombiners[static_cast<int>(aggregate)]);
  return aggregate == Aggregate::kAverage ? scores / Expr(forest.roots.size()) : scores;
}

Tensor WithBase(const Tensor& scores, const std::vector<double>& base) {
  if (base.empty()) return scores;
  return scores + ConstantVector(scores.builder(), scores.dtype(),
                                 OfLength(base, base.size() == 1 ? 1 : scores.size(1)->integer,
                                          "base_values"));
}

Atom TreeEnsembleRegressor(NodeView& node) {
  const auto aggregate =
      static_cast<Aggregate>(Choice(Atom::String(node.String("aggregate_function", "SUM")),
                                    "aggregate_function", {"AVERAGE", "SUM", "MIN", "MAX"}));
  const Tensor scores = Aggregated(
      node, ReadNamedNodes(node, "target", CountAttribute(node, "n_targets")), aggregate);
  return Transformed(WithBase(scores, Reals(node, "base_values")), TransformOf(node))
      .As(DType::kFloat32);
}

// With two classes, the trees may give only one score. It is the second class's, whatever its
// column.
Atom TreeEnsembleClassifier(NodeView& node) {
  const Classes classes(node);
  const Transform transform = TransformOf(node);
  Forest forest = ReadNamedNodes(node, "class", classes.count);
  std::vector<double> base = Reals(node, "base_values");
  const std::vector<int64_t> voted = Wholes(node, "class_ids");
  const bool is_binary = classes.count == 2 && !voted.empty() &&
                         std::ranges::count(voted, voted[0]) == std::ssize(voted);
  if (!is_binary) {
    const Tensor scores = WithBase(Aggregated(node, forest, Aggregate::kSum), base);
    return classes.Outputs(scores, Transformed(scores, transform));
  }
  bool is_probability = transform == Transform::kNone || transform == Transform::kProbit;
  for (TreeNode& each : forest.nodes) {
    for (auto& [column, weight] : each.votes) {
      column = 0;
      is_probability &= weight >= 0;
    }
  }
  forest.columns = 1;
  if (base.size() == 2) base = {base[voted[0] == 0 ? 0 : 1]};
  const Tensor scores =
      BothClasses(WithBase(Aggregated(node, forest, Aggregate::kSum), base), is_probability);
  return classes.Outputs(scores, Transformed(scores, transform));
}

// The later form lists leaves apart from the other nodes, and names both by position.
Atom ConvertTreeEnsemble(NodeView& node) {
  Forest forest = {ReadTests(node, "nodes_splits"), Wholes(node, "tree_roots"),
                   CountAttribute(node, "n_targets")};
  const int64_t count = std::ssize(forest.nodes);
  const std::vector<int64_t> modes = Column(node, "nodes_modes", count);
  const std::vector<int64_t> ends_if_true = Column(node, "nodes_trueleafs", count);
  const std::vector<int64_t> ends_if_false = Column(node, "nodes_falseleafs", count);
  const std::vector<double> members = Reals(node, "membership_values");
  const std::vector<double> weights = Reals(node, "leaf_weights");
  const auto position_of = [&](int64_t given, int64_t is_leaf) {
    if (given < 0 || given >= (is_leaf != 0 ? std::ssize(weights) : count))
      Fail("there is no ", is_leaf != 0 ? "leaf " : "node ", given);
    return is_leaf != 0 ? count + given : given;
  };
  auto next = members.begin();
  for (int64_t i = 0; i < count; ++i) {
    TreeNode& each = forest.nodes[i];
    if (modes[i] < 0 || modes[i] >= static_cast<int>(TreeNode::Test::kLeaf))
      Fail("a node has the mode ", modes[i]);
    each.test = static_cast<TreeNode::Test>(modes[i]);
    each.if_true = position_of(each.if_true, ends_if_true[i]);
    each.if_false = position_of(each.if_false, ends_if_false[i]);
    // A NaN ends each set.
    while (each.test == TreeNode::Test::kMember && next != members.end() && !std::isnan(*next++))
      each.members.push_back(next[-1]);
  }
  for (size_t i = 0; const int64_t target : Column(node, "leaf_targetids", weights.size()))
    forest.nodes.push_back({.votes = {{target, weights[i++]}}});
  const int64_t aggregate = CountAttribute(node, "aggregate_function", 0, 1);
  const int64_t transform = CountAttribute(node, "post_transform", 0, 0);
  if (aggregate > static_cast<int>(Aggregate::kMax) ||
      transform > static_cast<int>(Transform::kProbit))
    Fail("aggregate_function or post_transform is out of range");
  return Transformed(Aggregated(node, forest, static_cast<Aggregate>(aggregate)),
                     static_cast<Transform>(transform))
      .As(node.Input(0).dtype());
}

}  // namespace

Converters TreeConverters() {
  return {
      {"ai.onnx.ml.TreeEnsemble", ConvertTreeEnsemble},
      {"ai.onnx.ml.TreeEnsembleRegressor", TreeEnsembleRegressor},
      {"ai.onnx.ml.TreeEnsembleClassifier", TreeEnsembleClassifier},
  };
}

}  // namespace limber::compiler::onnx
