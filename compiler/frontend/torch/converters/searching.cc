// Sorting and searching. Some of these give sizes that depend on the data.

#include "compiler/frontend/common/loops.h"
#include "compiler/frontend/torch/converters/converter.h"

namespace limber::compiler::torch {
namespace {

Tensor Order(const Tensor& x, int axis, bool descends) {
  return x.Apply("argsort",
                 {Atom::Scalar(axis), Atom::Bool(descends), Atom::OfDType(DType::kInt64)});
}

Atom InOrder(NodeView& node, const Tensor& order) {
  const Tensor values = node.Ranked(0).Apply("gather_elements", {order, Atom::Scalar(node.Axis())});
  return Atom::Tuple({node.Shaped(values), node.Shaped(order)});
}

Atom Sort(NodeView& node) {
  node.Ignore({"stable"});  // It always is.
  return InOrder(node, Order(node.Ranked(0), node.Axis(), node.Flag("descending")));
}

Atom TopK(NodeView& node) {
  node.Ignore({"sorted"});
  const Tensor order = Order(node.Ranked(0), node.Axis(), node.Flag("largest"));
  return InOrder(node, order.Part(node.Axis(), 0, node.Size("k")));
}

Atom Positive(NodeView& node) {
  return NonZero(node.Ranked(0)).Swapped(0, 1).Part(1, 0, node.Input(0).rank());
}

Tensor Running(const Tensor& counts) {
  return counts.As(DType::kInt64).Apply("cumsum", {Atom::Scalar(0)});
}

// The first slice of each run of equal ones along axis 0, each slice's run, and the runs' lengths.
std::vector<Tensor> Runs(const Tensor& x) {
  const Expr count = x.size(0);
  const Tensor places = Positions(x.builder(), count);
  const Tensor rows(x.builder(), AsMatrix(x.builder(), x, 1));
  const Tensor differs = rows.With("not_equal", rows.Taken(0, (places - 1).AtLeast(0)));
  const Tensor is_first = differs.Apply("max", {Atom::Scalar(1)}) | places.Equals(0);
  const Tensor starts = NonZero(is_first).At(0, 0);
  const Tensor next = Positions(x.builder(), starts.size(0)) + 1;
  const Tensor ends =
      Where(next < starts.size(0),
            starts.Apply("take", {next, Atom::Scalar(0), Atom::String("clip")}), count);
  return {x.Taken(0, starts), Running(is_first) - 1, ends - starts};
}

// PyTorch declares a result that is not asked for as empty, or as if it were asked for.
Atom UniqueResults(NodeView& node, const std::vector<Tensor>& found) {
  const Exprs shape = node.Has("dim") ? found[1].shape() : node.Input(0).shape();
  return Atom::Tuple({found[0], node.Flag("return_inverse") ? found[1].Reshaped(shape) : Atom(),
                      node.Flag("return_counts") ? found[2] : Atom()});
}

Atom UniqueConsecutive(NodeView& node) {
  const int axis = node.Has("dim") ? node.Axis() : 0;
  const Tensor x = node.Has("dim") ? node.Ranked(0) : node.Input(0).Apply("flatten");
  std::vector<Tensor> found = Runs(Moved(x, axis, 0));
  found[0] = Moved(found[0], 0, axis);
  return UniqueResults(node, found);
}

// Sorting keeps NaNs apart, as PyTorch does.
Atom UniqueElements(NodeView& node) {
  node.Ignore({"sorted"});
  const Tensor x = node.Input(0).Apply("flatten");
  const Tensor order = Order(x, 0, false);
  std::vector<Tensor> found = Runs(x.Taken(0, order));
  found[1] = order.Apply("scatter_elements", {order, found[1]});
  return UniqueResults(node, found);
}

Atom UniqueSlices(NodeView& node) {
  node.Ignore({"sorted"});
  Builder& builder = node.builder();
  const Tensor x = node.Ranked(0);
  const Atom yes = Atom::Bool(true);
  const Atom found =
      builder.Call("unique", {x, yes, Atom::Bool(false), yes, yes, Atom::Scalar(node.Axis())});
  Exprs shape = x.shape();
  const Expr count = shape[node.Axis()] = builder.NewSymbol("distinct");
  const auto field = [&](int which, DType dtype, const Exprs& sizes) {
    return Tensor(builder,
                  builder.MatchCast(builder.Field(found, which), Type::Tensor(dtype, sizes)));
  };
  return UniqueResults(node,
                       {field(0, x.dtype(), shape), field(1, DType::kInt64, {x.size(node.Axis())}),
                        field(2, DType::kInt64, {count})});
}

// How many elements of each sorted row come before each of that row's values. Each step of the
// loop halves the range that is left.
Tensor CountBefore(const Tensor& rows, const Tensor& values, bool counts_equal) {
  Builder& builder = rows.builder();
  const Tensor none = Zeros(builder, values.shape(), DType::kInt64);
  const Tensor length = TensorOf(builder, rows.size(1), DType::kInt64);
  if (rows.size(1).IsLiteral(0)) return none;
  const auto halve = [&](const Expr&, const Atoms& carried) {
    const Tensor left(builder, carried[1]);
    const Tensor before(builder, carried[2]);
    const Tensor half = (left + 1) / 2;
    const Tensor probe =
        rows.Apply("gather_elements", {before + half - 1, Atom::Scalar(1), Atom::String("clip")});
    const Tensor is_after = counts_equal ? probe > values : probe >= values;
    return LoopValues{{left > half, left - half, Where(is_after, before, before + half)}};
  };
  return {
      builder,
      BuildLoop(builder, {.has_condition = true}, {length > 0, length, none}, halve).carried[2]};
}

Convert SearchSorted(int sequence, int sought) {
  return [=](NodeView& node) -> Atom {
    node.Ignore({"out_int32", "right"});
    const DType common = node.CommonDType(sequence, sought);
    Tensor sorted = node.Input(sequence, common == DType::kBool ? DType::kUInt8 : common);
    if (node.Has("sorter"))
      sorted = sorted.Apply("gather_elements", {node.Input("sorter"), Atom::Scalar(-1)});
    const Tensor rows(node.builder(), AsMatrix(node.builder(), sorted, sorted.rank() - 1));
    const Tensor values = node.Input(sought, sorted.dtype());
    const Expr width = sorted.rank() == 1 ? Product(values.shape()) : values.size(-1);
    const bool is_right = node.Has("side") ? node.Text("side") == "right" : node.Flag("right");
    return node.Shaped(CountBefore(rows, values.Reshaped({rows.size(0), width}), is_right));
  };
}

// Each position, as often as its count says.
Atom RepeatPositions(NodeView& node) {
  const Tensor counts = node.Input(0, DType::kInt64);
  const Expr least = ItemOf(counts.Apply("min"));
  node.builder().Require(LessEqual(0, least), "a count of repeats is {0}", least);
  const Expr total =
      node.Has("output_size") ? node.Size("output_size") : counts.Apply("sum").AsSize();
  const Tensor places = Positions(node.builder(), total).Expanded(0);
  return CountBefore(Running(counts).Expanded(0), places, true).At(0, 0);
}

}  // namespace

Converters SearchingConverters() {
  return {
      {{"sort"}, Sort},
      {{"topk"}, TopK},
      {{"nonzero"}, Positive},
      {{"_unique", "_unique2"}, UniqueElements},
      {{"unique_dim"}, UniqueSlices},
      {{"unique_consecutive", "unique_dim_consecutive"}, UniqueConsecutive},
      {{"searchsorted"}, SearchSorted(0, 1)},
      {{"bucketize"}, SearchSorted(1, 0)},
      {{"repeat_interleave.Tensor"}, RepeatPositions},
  };
}

}  // namespace limber::compiler::torch
