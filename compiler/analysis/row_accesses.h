// Decides whether one operator computes each row of a batch from that row alone.

#ifndef LIMBER_COMPILER_ANALYSIS_ROW_ACCESSES_H_
#define LIMBER_COMPILER_ANALYSIS_ROW_ACCESSES_H_

#include <map>
#include <optional>
#include <set>

#include "compiler/ir/arith/analyzer.h"
#include "compiler/ir/loop/nodes.h"
#include "limber/signature.h"

namespace limber::compiler {

// Where a tensor keeps its rows. Along `axis`, row r has the positions (o * rows + r) * inner + i,
// for each o below `outer` and i below `inner`. Heads that are merged with the batch give such an
// axis.
struct RowLayout {
  int axis = 0;
  Expr outer = 1;
  Expr inner = 1;

  bool is_plain() const { return outer.IsLiteral(1) && inner.IsLiteral(1); }
  bool operator==(const RowLayout&) const = default;
};

class Batch {
 public:
  Batch() {
    analyzer_.Assume(LessEqual(1, rows_));
    analyzer_.Assume(LessEqual(rows_, Rows::kMost));
  }

  const Expr& rows() const { return rows_; }
  // Stands for a size that may depend on any row.
  const Expr& unknown() const { return unknown_; }
  const Analyzer& analyzer() const { return analyzer_; }

  bool Affects(const Expr& expr) const;
  bool Affects(const Exprs& shape) const;
  // None unless the batch affects just one axis, as a factor, and `inner` is one of the rest. With
  // no `inner`, each row's positions are contiguous.
  std::optional<RowLayout> LayoutOf(const Exprs& shape,
                                    std::optional<Expr> inner = std::nullopt) const;
  // The layout of the same elements, in the same order, under another shape.
  std::optional<RowLayout> Reshaped(const RowLayout& layout, const Exprs& from,
                                    const Exprs& to) const;

 private:
  friend class RowAccesses;

  Expr rows_ = Symbol("rows");
  Expr row_ = Symbol("row");
  Expr unknown_ = Symbol("unknown");
  Analyzer analyzer_;
};

// The proof for one operator. Each access is rewritten to be relative to the row that is being
// computed. If neither that row's number nor the count of rows is then left, every row is computed
// in the same way as it would be alone.
class RowAccesses {
 public:
  explicit RowAccesses(const Batch& batch) : batch_(batch), analyzer_(batch.analyzer()) {}

  // A buffer for a tensor. It has no layout if all rows share it.
  Buffer Declare(DType dtype, const Exprs& shape, const std::optional<RowLayout>& layout);
  // An index that ranges over one row of a tensor.
  Exprs AnyIndex(const Exprs& shape, const std::optional<RowLayout>& layout);

  bool StaysInRow(const Expr& element) const;
  bool StaysInRow(const Body& body);

 private:
  Expr Counter(const Expr& extent);
  Expr PositionInRow(const RowLayout& layout);
  Expr Relative(const Expr& node) const;
  bool StaysInRow(const For& loop);

  const Batch& batch_;
  Analyzer analyzer_;
  std::map<Buffer, RowLayout> layouts_;
  // Set inside a loop over rows. Only that loop's own memory starts afresh for each row.
  std::optional<std::set<Buffer>> locals_;
};

}  // namespace limber::compiler

#endif  // LIMBER_COMPILER_ANALYSIS_ROW_ACCESSES_H_
