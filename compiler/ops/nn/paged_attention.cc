// Attention over the pages of a KV cache, for queries of any number of sequences.

#include "compiler/ops/nn/paged_attention.h"

#include <limits>

#include "compiler/ops/common/loops.h"
#include "compiler/ops/common/support.h"
#include "compiler/ops/families.h"

namespace limber::compiler {
namespace {

Type InferPagedAttention(Builder& builder, const Atoms& arguments) {
  using enum PagedAttention::Argument;
  const Atom& query = arguments[kQuery];
  const Atom& keys = arguments[kKeys];
  if (query.dtype() != DType::kFloat32 || query.rank() != 3)
    Fail("query must be float32 (rows, heads, head size)");
  if (Widened(keys.dtype()) != DType::kFloat32 || keys.rank() != 4 ||
      arguments[kValues].rank() != 4)
    Fail("keys and values must be floats of at most 32 bits, with four axes");
  RequireSameDType(keys, arguments[kValues]);
  const Exprs& shape = keys.shape();
  for (const int axis : {0, 1, 2, 3}) {
    if (axis > 0 && !(shape[axis].AsInteger() > 0))
      Fail("a page's sizes must be positive literals");
    builder.RequireEqual(shape[axis], arguments[kValues].shape()[axis < 2 ? axis : 5 - axis],
                         "each key must have a value");
  }
  builder.RequireEqual(query.shape()[2], shape[2], "queries and keys must have one head size");
  builder.Require(Equal(FloorModulo(query.shape()[1], shape[1]), 0),
                  "{0} query heads cannot share {1} key heads evenly", query.shape()[1], shape[1]);
  for (const auto which : {kPageTable, kSequences, kBegins, kEnds}) {
    if (arguments[which].dtype() != DType::kInt32 ||
        arguments[which].rank() != (which == kPageTable ? 2 : 1))
      Fail("page_table must be an int32 matrix, and sequences, begins and ends int32 vectors");
    if (which != kPageTable)
      builder.RequireEqual(arguments[which].shape()[0], query.shape()[0],
                           "each row needs a sequence and bounds");
  }
  return query.type();
}

Body PagedAttentionBody(const Loops& loops) {
  constexpr DType kFloat = DType::kFloat32;
  const PagedAttention in(loops);
  const Expr row = Symbol("row");
  const Expr head = Symbol("head");
  const Expr key_head = FloorDivide(head, Max(in.group(), 1));
  const Expr count = Variable("count", DType::kInt64);
  const auto page = [&](const Expr& key) {
    return in.Page(in.Sequence(row), FloorDivide(in.Begin(row) + key, in.page_size()));
  };
  const auto place = [&](const Expr& key) {
    return FloorModulo(in.Begin(row) + key, in.page_size());
  };
  const auto score = [&](const Expr& key) {
    const Expr k = Symbol("k");
    return Reduce(
        ExprKind::kAdd, k, in.head_size(),
        in.ScaledQuery(row, head, k) * Cast(kFloat, in.Key(page(key), key_head, place(key), k)));
  };
  const auto each_result = [&](absl::FunctionRef<Expr(const Expr&)> value) -> Stmt {
    const Expr depth = Symbol("depth");
    return {For{depth, in.head_size(), {{Store{in.Result(row, head, depth), value(depth)}}}}};
  };
  const Expr greatest = Variable("greatest", kFloat);
  const Expr total = Variable("total", kFloat);
  const Expr weight = Variable("weight", kFloat);
  const auto weigh = [&](const Expr& key) {
    return Apply(ExprKind::kExp, {score(key) - greatest});
  };
  const Exprs key = Counters({count, count, count});
  const Body add_value = {
      {Let{weight, weigh(key[2]) / total}}, each_result([&](const Expr& depth) {
        return in.Result(row, head, depth) +
               weight * Cast(kFloat, in.Value(page(key[2]), key_head, place(key[2]), depth));
      })};
  return ForEach({{row, in.rows()}, {head, in.heads()}},
                 {{Let{count, Max(in.End(row) - in.Begin(row), 0)}},
                  {Let{greatest, Max(Reduce(ExprKind::kMax, key[0], count, score(key[0])),
                                     Real(kFloat, std::numeric_limits<float>::lowest()))}},
                  {Let{total, Max(Reduce(ExprKind::kAdd, key[1], count, weigh(key[1])), 1)}},
                  each_result([](const Expr& /*depth*/) { return Real(kFloat, 0); }),
                  {For{key[2], count, add_value}}});
}

}  // namespace

Expr PagedAttention::Page(const Expr& sequence, const Expr& number) const {
  const Expr entry = UncheckedPage(
      CheckedIndex(sequence, 0, loops_.arguments[kPageTable].shape()[0], "the sequences"),
      CheckedIndex(number, 0, table_width(), "a sequence's pages"));
  return CheckedIndex(entry, 0, loops_.arguments[kKeys].shape()[0], "the pages");
}

Expr PagedAttention::ScaledQuery(const Expr& row, const Expr& head, const Expr& depth) const {
  return loops_.read(loops_.arguments[kQuery], {row, head, depth}) *
         Real(DType::kFloat32, loops_.arguments[kScale].real());
}

Operators PagedAttentionOperators() {
  return {{.name = "nn.paged_attention",
           .summary = "Attention for queries (rows, heads, head size). A row sees the keys of its "
                      "sequence from its begin to below its end, and gives 0 if there are none. "
                      "keys is (pages, heads, head size, page size), values has the last two "
                      "swapped, and page_table lists each sequence's pages.",
           .parameters = {TensorParameter("query"),
                          TensorParameter("keys"),
                          TensorParameter("values"),
                          TensorParameter("page_table"),
                          TensorParameter("sequences"),
                          TensorParameter("begins"),
                          TensorParameter("ends"),
                          {"scale", Parameter::Kind::kFloat}},
           .infer = InferPagedAttention,
           .body = PagedAttentionBody}};
}

}  // namespace limber::compiler
