// Every test becomes "is the feature at most this?", which sends NaN to the second child. Where NaN
// must go the other way, the node tests the feature's opposite, and its children change places. A
// test for a set of values becomes a search among the numbers just around them.

#include "compiler/frontend/common/forest.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <optional>
#include <span>

#include "compiler/ops/nn/trees.h"
#include "limber/value.h"
#include "vm/base/elements.h"

namespace limber::compiler {
namespace {

constexpr double kNever = std::numeric_limits<double>::quiet_NaN();  // Nothing is at most this.
constexpr double kAlways = std::numeric_limits<double>::infinity();

// A node that has not been given its place yet.
struct Record {
  int64_t feature = 0;  // Its complement, for the feature's opposite.
  double threshold = kNever;
  std::optional<int64_t> child = std::nullopt;
  int64_t leaf = 0;
  int64_t depth = 0;
  int64_t column = -1;  // That of all the votes below, or -1 if there are none.
};

class ForestBuilder {
 public:
  ForestBuilder(const Forest& forest, DType dtype)
      : forest_(forest), dtype_(dtype), built_(forest.nodes.size()) {
    for (const int64_t root : forest.roots) trees_.push_back(Place(Build(root)));
  }

  Tensor Scores(Tensor features, const std::string& combiner) const {
    Builder& builder = features.builder();
    builder.Require(Less(last_feature_, features.size(1)),
                    "the trees read feature {0}, but a row has only {1}", last_feature_,
                    features.size(1));
    features = features.Part(1, 0, last_feature_ + 1);
    if (std::ranges::min(records_, {}, &Record::feature).feature < 0)
      features = Joined(1, {features, -features});
    const double none = combiner == "sum" ? 0 : combiner == "min" ? kAlways : -kAlways;
    const Tensor scores =
        features.Apply("tree_ensemble", {Nodes(), Trees(), Leaves(combiner, none),
                                         Atom::Scalar(forest_.columns), Atom::String(combiner)});
    return none == 0 ? scores : scores.Except(scores.Equals(none), 0);
  }

 private:
  const TreeNode& NodeAt(int64_t position) const {
    if (position < 0 || position >= std::ssize(forest_.nodes))
      Fail("a tree names a node that does not exist");
    return forest_.nodes[position];
  }

  // Children first. A tree may be too deep to recurse through.
  Record Build(int64_t root) {
    for (std::vector path = {root}; !path.empty();) {
      if (path.size() > forest_.nodes.size()) Fail("a tree has a cycle");
      const TreeNode& node = NodeAt(path.back());
      const auto is_waiting = [&](int64_t child) {
        return !built_[&NodeAt(child) - forest_.nodes.data()];
      };
      if (node.test != TreeNode::Test::kLeaf &&
          (is_waiting(node.if_true) || is_waiting(node.if_false))) {
        path.push_back(is_waiting(node.if_true) ? node.if_true : node.if_false);
        continue;
      }
      built_[path.back()] =
          node.test == TreeNode::Test::kLeaf
              ? Leaf(node)
              : Decision(node, built_[node.if_true].value(), built_[node.if_false].value());
      path.pop_back();
    }
    return built_[root].value();
  }

  Record Leaf(const TreeNode& node) {
    Record record = {.leaf = std::ssize(leaves_)};
    leaves_.push_back(&node);
    for (const auto& [column, value] : node.votes) {
      if (column < 0 || column >= forest_.columns)
        Fail("a leaf votes for column ", column, ", of ", forest_.columns);
      record.column = Shared(record.column, column);
    }
    return record;
  }

  int64_t Shared(int64_t column, int64_t other) {
    mixes_columns_ |= column >= 0 && other >= 0 && column != other;
    return std::max(column, other);
  }

  Record Decision(const TreeNode& node, const Record& yes, const Record& no) {
    using enum TreeNode::Test;
    if (node.feature < 0 || node.feature > INT32_MAX / 2)
      Fail("a tree reads the feature ", node.feature);
    last_feature_ = std::max(last_feature_, node.feature);
    if (node.test >= kEqual) {
      const Record numbers =
          node.test == kNotEqual ? AmongValues(node, no, yes) : AmongValues(node, yes, no);
      return node.is_nan_true && node.test != kNotEqual ? Fork(node.feature, kAlways, numbers, yes)
                                                        : numbers;
    }
    if (std::isnan(node.threshold))
      return Fork(node.feature, kAlways, no, node.is_nan_true ? yes : no);
    const bool is_low_true = node.test <= kLess;
    const double most = node.test == kLessEqual || node.test == kGreater ? AtMost(node.threshold)
                                                                         : Below(node.threshold);
    const Record& low = is_low_true ? yes : no;
    const Record& high = is_low_true ? no : yes;
    if (node.is_nan_true != is_low_true) return Fork(node.feature, most, low, high);
    return Fork(~node.feature, std::isnan(most) ? kAlways : Below(-most), high, low);
  }

  // NaN is not among them.
  Record AmongValues(const TreeNode& node, const Record& inside, const Record& outside) {
    std::vector<double> values =
        node.test == TreeNode::Test::kMember ? node.members : std::vector{node.threshold};
    std::erase_if(values, [](double value) { return std::isnan(value); });
    std::ranges::sort(values);
    std::vector<double> cuts;
    for (const double value : values) {
      if (cuts.empty() || cuts.back() != AtMost(value))
        cuts.insert(cuts.end(), {Below(value), AtMost(value)});
    }
    return Search(node.feature, cuts, outside, inside);
  }

  // Below the first cut lies `even`, and the two alternate from there.
  Record Search(int64_t feature, std::span<const double> cuts, const Record& even,
                const Record& odd) {
    if (cuts.empty()) return even;
    const size_t middle = cuts.size() / 2;
    const Record low = Search(feature, cuts.first(middle), even, odd);
    return Fork(feature, cuts[middle], low,
                Search(feature, cuts.subspan(middle + 1), middle % 2 == 0 ? odd : even,
                       middle % 2 == 0 ? even : odd));
  }

  Record Fork(int64_t feature, double threshold, const Record& first, const Record& second) {
    const int64_t child = Place(first);
    Place(second);
    return {feature,
            threshold,
            child,
            0,
            std::max(first.depth, second.depth) + 1,
            Shared(first.column, second.column)};
  }

  int64_t Place(const Record& record) {
    records_.push_back(record);
    return std::ssize(records_) - 1;
  }

  // The greatest number of the features' dtype that is at most `bound`, and that is below it.
  double AtMost(double bound) const {
    const double nearest = Real(dtype_, bound)->real;
    return nearest <= bound ? nearest : Before(nearest);
  }
  double Below(double bound) const { return AtMost(bound) < bound ? AtMost(bound) : Before(bound); }
  double Before(double number) const {
    if (number == -kAlways) return kNever;
    return dtype_ == DType::kFloat64 ? std::nextafter(number, -kAlways)
                                     : std::nextafter(static_cast<float>(number), -HUGE_VALF);
  }

  Atom Nodes() const {
    const DType whole = dtype_ == DType::kFloat64 ? DType::kInt64 : DType::kInt32;
    const Atom nodes =
        NewConstant(whole, {std::ssize(records_), TreeEnsemble::kNodeFields}, "nodes");
    for (int64_t i = 0; const Record& record : records_) {
      void* row = static_cast<char*>(nodes.tensor().data()) +
                  i * TreeEnsemble::kNodeFields * ByteSize(whole);
      StoreInteger(whole, row, TreeEnsemble::kFeature,
                   record.feature < 0 ? ~record.feature + last_feature_ + 1 : record.feature);
      StoreReal(dtype_, row, TreeEnsemble::kLimitBits, record.threshold);
      StoreInteger(whole, row, TreeEnsemble::kChild, record.child.value_or(i - 1));
      StoreInteger(whole, row, TreeEnsemble::kLeaf, record.leaf);
      ++i;
    }
    return nodes;
  }

  Atom Trees() const {
    const Atom trees =
        NewConstant(DType::kInt32, {std::ssize(trees_), TreeEnsemble::kTreeFields}, "trees");
    auto* next = static_cast<int32_t*>(trees.tensor().data());
    for (const int64_t root : trees_) {
      const Record& record = records_[root];
      for (const int64_t field :
           {root, record.depth, mixes_columns_ ? 0 : std::max<int64_t>(record.column, 0)})
        *next++ = static_cast<int32_t>(field);
    }
    return trees;
  }

  // If each tree keeps to one column, as in boosting, a leaf has only that column's value.
  Atom Leaves(const std::string& combiner, double none) const {
    const int64_t width = mixes_columns_ ? forest_.columns : 1;
    const Atom values = NewConstant(dtype_, {std::ssize(leaves_), width}, "leaves");
    for (int64_t i = 0; const TreeNode* leaf : leaves_) {
      std::vector<double> row(width, none);
      for (const auto& [column, value] : leaf->votes) {
        double& old = row[mixes_columns_ ? column : 0];
        old = combiner == "sum"   ? old + value
              : combiner == "min" ? std::min(old, value)
                                  : std::max(old, value);
      }
      for (const double value : row) StoreReal(dtype_, values.tensor().data(), i++, value);
    }
    return values;
  }

  const Forest& forest_;
  const DType dtype_;
  std::vector<std::optional<Record>> built_;  // For each of the forest's nodes.
  std::vector<Record> records_;
  std::vector<const TreeNode*> leaves_;
  std::vector<int64_t> trees_;  // The record of each root.
  int64_t last_feature_ = 0;
  bool mixes_columns_ = false;
};

}  // namespace

Tensor ForestScores(const Forest& forest, const Tensor& features, const std::string& combiner) {
  if (forest.roots.empty()) Fail("there are no trees");
  return ForestBuilder(forest, features.dtype()).Scores(features, combiner);
}

}  // namespace limber::compiler
