// Bags of embeddings, which are combined as they are read.

#include "compiler/ops/nn/embedding_bag.h"

#include "compiler/ir/loop/traverse.h"
#include "compiler/ops/common/support.h"
#include "compiler/ops/families.h"
#include "compiler/ops/tensor/indexing.h"

namespace limber::compiler {
namespace {

Type InferBags(Builder& builder, const Atoms& arguments) {
  using enum BagLoops::Argument;
  const Atom& table = arguments[kTable];
  RequireFloat(table);
  if (table.rank() != 2) Fail("the table must be a matrix");
  for (const Atom& vector : {arguments[kIndices], arguments[kBounds]}) {
    RequireIndices(vector);
    if (vector.rank() != 1) Fail("indices and bounds must be vectors");
  }
  Choice(arguments[kCombiner], "combiner", {"sum", "mean", "max"});
  if (const Atom& factors = arguments[kFactors]; !factors.IsNone()) {
    RequireSameDType(table, factors);
    if (factors.rank() != 1) Fail("factors must be a vector");
    builder.RequireEqual(factors.shape()[0], arguments[kIndices].shape()[0],
                         "each index must have a factor");
  }
  if (!arguments[kSkipped].IsNone()) IndexValue(arguments[kSkipped].scalar());
  return Type::Tensor(table.dtype(),
                      RequireSizes(builder, {arguments[kBounds].shape()[0] - 1, table.shape()[1]}));
}

Body BagsBody(const Loops& loops) {
  const auto along_row = [&](const Expr& column, const Store& store) {
    return Body{{For{column, loops.result->shape[1], {{store}}}}};
  };
  const Expr bag = Symbol("bag");
  const BagLoops plain = {loops, along_row, [](const Expr&) { return Body(); }};
  return {{For{bag, loops.result->shape[0], plain.Combine(bag)}}};
}

}  // namespace

Body BagLoops::Combine(const Expr& bag) const {
  const Atoms& arguments = loops.arguments;
  const std::string& combiner = arguments[kCombiner].text();
  const DType dtype = loops.result->dtype;
  const Expr member = Symbol("member");
  const Expr begin = Variable("begin", DType::kInt64);
  const Expr end = Variable("end", DType::kInt64);
  const Expr row = Variable("row", DType::kInt64);
  const Expr count = Load(MakeBuffer("count", DType::kInt64, {1}), {0});
  const auto update = [&](absl::FunctionRef<Expr(const Expr& old, const Expr& column)> value) {
    const Expr column = Symbol("column");
    const Expr target = Load(loops.result, {bag, column});
    return along_row(column, {target, value(target, column)});
  };

  Body add = update([&](const Expr& old, const Expr& column) {
    Expr term = loops.read(arguments[kTable], {row, column});
    if (!arguments[kFactors].IsNone())
      term = term * loops.read(arguments[kFactors], {begin + member});
    return combiner == "max" ? Select(Equal(count, 0), term, Max(old, term)) : old + term;
  });
  add.push_back({Store{count, count + 1}});
  const Expr index = loops.read(arguments[kIndices], {begin + member});
  Body step = before_index(begin + member);
  step.push_back({Let{row, CheckedPosition(arguments[kTable], 0, index, "fast")}});
  const Atom& skipped = arguments[kSkipped];
  Append(step,
         skipped.IsNone() ? add : Body{{If{NotEqual(row, IndexValue(skipped.scalar())), add}}});

  const auto bound = [&](const Expr& position) {
    return Cast(DType::kInt64, loops.read(arguments[kBounds], {position}));
  };
  const Expr is_in_order = And(And(LessEqual(0, begin), LessEqual(begin, end)),
                               LessEqual(end, arguments[kIndices].shape()[0]));
  Body body = {{Let{begin, bound(bag)}},
               {Let{end, bound(bag + 1)}},
               {Assert{is_in_order, begin, end, "a bag from {0} to {1} is not within the indices"}},
               {Allocate{count->buffer}},
               {Store{count, 0}}};
  Append(body, update([&](const Expr&, const Expr&) { return Real(dtype, 0); }));
  body.push_back({For{member, end - begin, std::move(step)}});
  const auto divide = [&](const Expr& old, const Expr&) {
    return old / Cast(dtype, Max(count, 1));
  };
  if (combiner == "mean") Append(body, update(divide));
  return body;
}

Operators EmbeddingBagOperators() {
  return {{.name = "nn.embedding_bag",
           .summary =
               "Combines the table's rows at the indices between each two neighbouring bounds, "
               "by sum, mean or max. Each row is multiplied by its factor. The row `skipped` "
               "does not count, and an empty bag gives 0.",
           .parameters = {TensorParameter("table"), TensorParameter("indices"),
                          TensorParameter("bounds"), StringParameter("combiner", "sum"),
                          OptionalParameter("factors", Parameter::Kind::kTensor),
                          OptionalParameter("skipped", Parameter::Kind::kScalar)},
           .infer = InferBags,
           .body = BagsBody}};
}

}  // namespace limber::compiler
