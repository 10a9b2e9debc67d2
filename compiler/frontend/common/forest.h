// Decision trees with any kind of test, and their translation into R.tree_ensemble, which has one.

#ifndef LIMBER_COMPILER_FRONTEND_COMMON_FOREST_H_
#define LIMBER_COMPILER_FRONTEND_COMMON_FOREST_H_

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "compiler/ops/common/tensor.h"

namespace limber::compiler {

struct TreeNode {
  // In the order of ONNX's numbers for them.
  enum class Test : uint8_t {
    kLessEqual,
    kLess,
    kGreaterEqual,
    kGreater,
    kEqual,
    kNotEqual,
    kMember,
    kLeaf
  };

  Test test = Test::kLeaf;
  bool is_nan_true = false;
  int64_t feature = 0;
  int64_t if_true = 0;  // Positions among the nodes.
  int64_t if_false = 0;
  double threshold = 0;
  std::vector<double> members = {};
  std::vector<std::pair<int64_t, double>> votes = {};  // Of a leaf: a column, and what it gains.
};

struct Forest {
  std::vector<TreeNode> nodes;
  std::vector<int64_t> roots;
  int64_t columns = 0;
};

// The scores of each row of `features`. `combiner` is "sum", "min" or "max". It throws CompileError
// if the trees are malformed.
Tensor ForestScores(const Forest& forest, const Tensor& features, const std::string& combiner);

}  // namespace limber::compiler

#endif  // LIMBER_COMPILER_FRONTEND_COMMON_FOREST_H_
