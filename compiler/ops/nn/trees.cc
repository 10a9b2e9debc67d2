// Ensembles of decision trees. The trees are constants, and are checked once, when they are
// compiled. So the kernel checks nothing.

#include "compiler/ops/nn/trees.h"

#include <algorithm>
#include <cmath>

#include "compiler/ops/common/loops.h"
#include "compiler/ops/common/support.h"
#include "compiler/ops/families.h"
#include "limber/value.h"
#include "vm/base/elements.h"

namespace limber::compiler {
namespace {

using enum TreeEnsemble::NodeField;
using enum TreeEnsemble::TreeField;

ExprKind CombinerOf(const Atoms& arguments) {
  constexpr ExprKind kCombiners[] = {ExprKind::kAdd, ExprKind::kMin, ExprKind::kMax};
  return kCombiners[Choice(arguments[TreeEnsemble::kCombiner], "combiner", {"sum", "min", "max"})];
}

int64_t Field(const Value& table, int64_t row, int field) {
  return LoadInteger(table.dtype(), table.data(), row * table.shape()[1] + field);
}

const Value& RequireTable(const Atom& table, const char* name, DType dtype, int64_t fields) {
  if (!table.IsConstant() || table.dtype() != dtype || table.rank() != 2 ||
      !table.shape()[1].IsLiteral(fields))
    Fail(name, " must be a constant matrix of ", std::string(Name(dtype)), ", with ", fields,
         " columns");
  return table.tensor();
}

Type InferTreeEnsemble(Builder& builder, const Atoms& arguments) {
  const Atom& data = arguments[TreeEnsemble::kData];
  const Atom& leaves = arguments[TreeEnsemble::kLeaves];
  const bool is_double = data.dtype() == DType::kFloat64;
  if (data.rank() != 2 || (data.dtype() != DType::kFloat32 && !is_double))
    Fail("data must be a matrix of float32 or float64");
  if (!leaves.IsConstant() || leaves.rank() != 2) Fail("leaves must be a constant matrix");
  RequireSameDType(data, leaves);
  CombinerOf(arguments);
  const Value& nodes = RequireTable(arguments[TreeEnsemble::kNodes], "nodes",
                                    is_double ? DType::kInt64 : DType::kInt32, kNodeFields);
  const Value& trees =
      RequireTable(arguments[TreeEnsemble::kTrees], "trees", DType::kInt32, kTreeFields);
  const int64_t count = nodes.shape()[0];
  const int64_t columns = arguments[TreeEnsemble::kColumns].integer();
  const auto is_within = [](int64_t value, int64_t low, int64_t end) {
    return value >= low && value < end;
  };
  int64_t last_feature = -1;
  for (int64_t i = 0; i < count; ++i) {
    const bool stays =
        std::isnan(LoadReal(data.dtype(), nodes.data(), i * kNodeFields + kLimitBits));
    last_feature = std::max(last_feature, Field(nodes, i, kFeature));
    if (Field(nodes, i, kFeature) < 0 ||
        !is_within(Field(nodes, i, kChild), stays ? -1 : 0, count - 1) ||
        !is_within(Field(nodes, i, kLeaf), 0, leaves.tensor().shape()[0]))
      Fail("node ", i, " has a feature, a child or a leaf that is out of range");
  }
  for (int64_t i = 0; i < trees.shape()[0]; ++i) {
    if (!is_within(Field(trees, i, kRoot), 0, count) ||
        !is_within(Field(trees, i, kDepth), 0, count) ||
        !is_within(Field(trees, i, kFirstColumn), 0,
                   std::max<int64_t>(columns, 0) - leaves.tensor().shape()[1] + 1))
      Fail("tree ", i, " has a root, a depth or a column that is out of range");
  }
  builder.Require(Less(last_feature, data.shape()[1]),
                  "the trees read feature {0}, but a row has only {1}", last_feature,
                  data.shape()[1]);
  return Type::Tensor(data.dtype(), RequireSizes(builder, {data.shape()[0], columns}));
}

Body TreeEnsembleBody(const Loops& loops) {
  const TreeEnsemble in(loops);
  const Expr row = Symbol("row");
  const Expr tree = Symbol("tree");
  const Expr node = Load(MakeBuffer("node", DType::kInt64, {1}), {0});
  Body walk = {{Allocate{node->buffer}},
               {Store{node, in.Tree(tree, kRoot)}},
               {For{Symbol("step"), in.Tree(tree, kDepth), {{Store{node, in.Next(row, node)}}}}}};
  Append(walk, in.Add(row, tree, node));
  Body each_row = in.Clear(row);
  each_row.push_back({For{tree, in.trees(), std::move(walk)}});
  return {{For{row, in.rows(), std::move(each_row)}}};
}

}  // namespace

int64_t TreeEnsemble::steps() const {
  int64_t steps = 0;
  for (int64_t i = 0; i < trees()->integer; ++i)
    steps += Field(loops_.arguments[kTrees].tensor(), i, kDepth) + 1;
  return steps;
}

Expr TreeEnsemble::Next(const Expr& row, const Expr& node) const {
  const Expr value = loops_.read(loops_.arguments[kData], {row, ReadIndex(kNodes, node, kFeature)});
  const Expr threshold =
      Reinterpret(value->dtype, loops_.read(loops_.arguments[kNodes], {node, int{kLimitBits}}));
  return ReadIndex(kNodes, node, kChild) + Cast(DType::kInt64, Not(LessEqual(value, threshold)));
}

Body TreeEnsemble::Clear(const Expr& row) const {
  const Expr column = Symbol("column");
  return {{For{column,
               loops_.arguments[kColumns].scalar(),
               {{Store{Load(loops_.result, {row, column}),
                       Identity(CombinerOf(loops_.arguments), loops_.result->dtype)}}}}}};
}

Body TreeEnsemble::Add(const Expr& row, const Expr& tree, const Expr& node) const {
  const Expr leaf = Variable("leaf", DType::kInt64);
  const Expr first = Variable("first", DType::kInt64);
  const Expr column = Symbol("column");
  const Expr result = Load(loops_.result, {row, first + column});
  const Expr value = loops_.read(loops_.arguments[kLeaves], {leaf, column});
  return {{Let{leaf, ReadIndex(kNodes, node, kLeaf)}},
          {Let{first, Tree(tree, kFirstColumn)}},
          {For{column,
               loops_.arguments[kLeaves].shape()[1],
               {{Store{result, Apply(CombinerOf(loops_.arguments), {result, value})}}}}}};
}

Operators TreeOperators() {
  return {{.name = "tree_ensemble",
           .summary = "Takes each row of data down each tree, and combines the leaves by sum, min "
                      "or max. A tree is "
                      "(root, depth, first column of the result). A node is (feature, the "
                      "threshold's bits, child, "
                      "row of leaves). A step goes to child if the feature is at most the "
                      "threshold, and else to child + 1.",
           .parameters = {TensorParameter("data"),
                          TensorParameter("nodes"),
                          TensorParameter("trees"),
                          TensorParameter("leaves"),
                          {"columns", Parameter::Kind::kInteger},
                          StringParameter("combiner", "sum")},
           .infer = InferTreeEnsemble,
           .body = TreeEnsembleBody}};
}

}  // namespace limber::compiler
