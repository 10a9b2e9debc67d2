// Recognises attention in a nest, for any target.

#ifndef LIMBER_COMPILER_ANALYSIS_MATCH_ATTENTION_H_
#define LIMBER_COMPILER_ANALYSIS_MATCH_ATTENTION_H_

#include <cstdint>
#include <optional>

#include "compiler/ir/loop/nest.h"

namespace limber::compiler {

// The most that the extents of `depth` and `column`, which are literals, can be.
inline constexpr int64_t kLargestHead = 256;

// The parts of `softmax_matmul`'s expression, once its operands are inlined.
struct AttentionNest {
  Axes batch;
  Axis query;
  Axis key;
  Axis depth;
  Axis column;
  Expr query_factor;
  Expr key_factor;
  Expr product;  // Their kReduce node.
  Expr score;    // Made from `product`.
  Expr value;
  Expr result;  // Made from the next two, which are variables.
  Expr weighted;
  Expr total;

  // Whether the score has a mask that may hide keys, and otherwise only rises or only falls with
  // the product. Bounds on the product then bound the score.
  bool MayHideKeys() const;
};

std::optional<AttentionNest> MatchAttention(const Nest& nest);

// What the greatest score of a row starts from.
Expr LowestScore();

}  // namespace limber::compiler

#endif  // LIMBER_COMPILER_ANALYSIS_MATCH_ATTENTION_H_
