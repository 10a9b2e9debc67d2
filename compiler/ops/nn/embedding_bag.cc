// Bags of embeddings, which are combined as they are read.

#include "compiler/ops/common/loops.h"
#include "compiler/ops/common/support.h"
#include "compiler/ops/families.h"
#include "compiler/ops/tensor/indexing.h"

namespace limber::compiler {
namespace {

enum BagArgument : uint8_t { kTable, kIndices, kBounds, kCombiner, kFactors, kSkipped };

Type InferBags(Builder& builder, const Atoms& arguments) {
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
  const Atoms& arguments = loops.arguments;
  const std::string& combiner = arguments[kCombiner].text();
  const DType dtype = loops.result->dtype;
  const Expr bag = Symbol("bag");
  const Expr member = Symbol("member");
  const Expr begin = Variable("begin", DType::kInt64);
  const Expr end = Variable("end", DType::kInt64);
  const Expr row = Variable("row", DType::kInt64);
  const Expr count = Load(MakeBuffer("count", DType::kInt64, {1}), {0});
  const auto update = [&](absl::FunctionRef<Expr(const Expr& old, const Expr& column)> value) {
    const Expr column = Symbol("column");
    const Expr target = Load(loops.result, {bag, column});
    return Stmt{For{column, loops.result->shape[1], {{Store{target, value(target, column)}}}}};
  };

  Body add = {update([&](const Expr& old, const Expr& column) {
                Expr term = loops.read(arguments[kTable], {row, column});
                if (!arguments[kFactors].IsNone())
                  term = term * loops.read(arguments[kFactors], {begin + member});
                return combiner == "max" ? Select(Equal(count, 0), term, Max(old, term))
                                         : old + term;
              }),
              {Store{count, count + 1}}};
  if (!arguments[kSkipped].IsNone())
    add = {{If{NotEqual(row, IndexValue(arguments[kSkipped].scalar())), std::move(add)}}};
  const Expr index = loops.read(arguments[kIndices], {begin + member});
  add.insert(add.begin(), {Let{row, CheckedPosition(arguments[kTable], 0, index, "fast")}});

  const auto bound = [&](const Expr& position) {
    return Cast(DType::kInt64, loops.read(arguments[kBounds], {position}));
  };
  const Expr is_in_order = And(And(LessEqual(0, begin), LessEqual(begin, end)),
                               LessEqual(end, arguments[kIndices].shape()[0]));
  Body body = {{Let{begin, bound(bag)}},
               {Let{end, bound(bag + 1)}},
               {Assert{is_in_order, begin, end, "a bag from {0} to {1} is not within the indices"}},
               {Allocate{count->buffer}},
               {Store{count, 0}},
               update([&](const Expr&, const Expr&) { return Real(dtype, 0); }),
               {For{member, end - begin, std::move(add)}}};
  if (combiner == "mean")
    body.push_back(
        update([&](const Expr& old, const Expr&) { return old / Cast(dtype, Max(count, 1)); }));
  return {{For{bag, loops.result->shape[0], std::move(body)}}};
}

}  // namespace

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
