// The operands of R.nn.paged_attention, for its definition and its schedule.

#ifndef LIMBER_COMPILER_OPS_NN_PAGED_ATTENTION_H_
#define LIMBER_COMPILER_OPS_NN_PAGED_ATTENTION_H_

#include <cstdint>

#include "compiler/ir/graph/operator.h"

namespace limber::compiler {

class PagedAttention {
 public:
  explicit PagedAttention(const Loops& loops) : loops_(loops) {}

  const Expr& rows() const { return loops_.arguments[kQuery].shape()[0]; }
  const Expr& heads() const { return loops_.arguments[kQuery].shape()[1]; }
  const Expr& head_size() const { return loops_.arguments[kQuery].shape()[2]; }
  const Expr& key_heads() const { return loops_.arguments[kKeys].shape()[1]; }
  const Expr& page_size() const { return loops_.arguments[kKeys].shape()[3]; }
  const Expr& table_width() const { return loops_.arguments[kPageTable].shape()[1]; }
  // The query heads that share one key head.
  Expr group() const { return FloorDivide(heads(), key_heads()); }

  Expr Sequence(const Expr& row) const { return ReadIndex(kSequences, {row}); }
  Expr Begin(const Expr& row) const { return ReadIndex(kBegins, {row}); }
  Expr End(const Expr& row) const { return ReadIndex(kEnds, {row}); }
  // Where a sequence's page lies in the keys and the values.
  Expr Page(const Expr& sequence, const Expr& number) const;
  Expr UncheckedPage(const Expr& sequence, const Expr& number) const {
    return ReadIndex(kPageTable, {sequence, number});
  }

  Expr ScaledQuery(const Expr& row, const Expr& head, const Expr& depth) const;
  Expr Key(const Expr& page, const Expr& head, const Expr& place, const Expr& depth) const {
    return loops_.read(loops_.arguments[kKeys], {page, head, depth, place});
  }
  Expr Value(const Expr& page, const Expr& head, const Expr& place, const Expr& depth) const {
    return loops_.read(loops_.arguments[kValues], {page, head, place, depth});
  }
  Expr Result(const Expr& row, const Expr& head, const Expr& depth) const {
    return Load(loops_.result, {row, head, depth});
  }

  enum Argument : uint8_t {
    kQuery,
    kKeys,
    kValues,
    kPageTable,
    kSequences,
    kBegins,
    kEnds,
    kScale
  };

 private:
  Expr ReadIndex(Argument which, const Exprs& index) const {
    return Cast(DType::kInt64, loops_.read(loops_.arguments[which], index));
  }

  const Loops& loops_;
};

}  // namespace limber::compiler

#endif  // LIMBER_COMPILER_OPS_NN_PAGED_ATTENTION_H_
