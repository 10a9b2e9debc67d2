// Gathers and scatters, and NumPy's advanced indexing.

#include <utility>

#include "compiler/frontend/torch/converters/converter.h"
#include "compiler/ops/common/broadcast.h"

namespace limber::compiler::torch {
namespace {

Atom Embedding(NodeView& node) {
  node.Ignore({"padding_idx", "scale_grad_by_freq", "sparse"});  // They bear on gradients.
  return node.Input("weight").Taken(0, node.Input("indices"));
}

Atom IndexSelect(NodeView& node) {
  return node.Shaped(node.Ranked(0).Taken(node.Axis(), node.Ranked("index")));
}

Atom Gather(NodeView& node) {
  node.Ignore({"sparse_grad"});
  const Tensor x = node.Ranked(0);
  const Tensor index = node.Ranked("index");
  const Atom axis = Atom::Scalar(node.Axis());
  if (Product(index.shape()).IsLiteral(0)) return Zeros(node.builder(), node.shape(), x.dtype());
  return node.Shaped(x.Apply("gather_elements", {index, axis}));
}

// A tensor whose indexed axes are merged into one, and the positions along that one.
struct Selection {
  Selection(NodeView& node, const Tensor& x, const Atom& indices)
      : table(x), positions(TensorOf(node.builder(), 0, DType::kInt64)) {
    std::vector<int64_t> axes;
    std::vector<Tensor> parts;
    int next = 0;
    for (const Atom& index : indices.fields()) {
      next += index.IsNone();
      if (index.IsNone()) continue;
      for (const Tensor& part : PositionsFor(node.AsTensor(index), x, next)) {
        axes.push_back(next++);
        parts.push_back(part);
      }
    }
    if (axes.empty()) Fail("no axis is indexed");
    // Axes that are apart give way to the first place.
    axis = axes.back() - axes[0] + 1 == std::ssize(axes) ? static_cast<int>(axes[0]) : 0;
    for (int i = 0; i < x.rank(); ++i) {
      if (std::ranges::count(axes, i) == 0) order.push_back(i);
    }
    Exprs shape;
    for (const int64_t kept : order) shape.push_back(x.shape()[kept]);
    order.insert(order.begin() + axis, axes.begin(), axes.end());
    Expr count = 1;
    for (size_t i = 0; i < axes.size(); ++i) {
      const Expr& size = x.shape()[axes[i]];
      const Tensor checked =
          Positions(node.builder(), size)
              .Apply("take", {parts[i], Atom::Scalar(0), Atom::String("from_end")});
      positions = i == 0 ? checked : positions * size + checked;
      count = count * size;
    }
    shape.insert(shape.begin() + axis, count);
    table = (std::ranges::is_sorted(order) ? x : x.Permuted(order)).Reshaped(shape);
  }

  // A mask stands for one vector of positions for each of its axes.
  static std::vector<Tensor> PositionsFor(const Tensor& index, const Tensor& x, int first) {
    if (index.dtype() != DType::kBool && index.dtype() != DType::kUInt8) return {index};
    const Tensor found = NonZero(index);
    std::vector<Tensor> rows;
    for (int i = 0; i < index.rank(); ++i) {
      x.builder().RequireEqual(index.size(i), x.size(first + i), "a mask must match its tensor");
      rows.push_back(found.At(0, i));
    }
    return rows;
  }

  Tensor table;
  Tensor positions;
  int axis = 0;
  std::vector<int64_t> order;  // Of the tensor's axes, before they are merged.
};

Atom Index(NodeView& node) {
  const Selection selection(node, node.Input(0), node.Get("indices"));
  return selection.table.Taken(selection.axis, selection.positions);
}

const char* ScatterReduction(const std::string& name, DType dtype) {
  if (name == "sum" || name == "add" || name == "mean")
    return dtype == DType::kBool ? "max" : "add";
  if (name == "prod" || name == "multiply") return "mul";
  return name == "amax" ? "max" : name == "amin" ? "min" : "update";
}

Atom IndexPut(NodeView& node) {
  const Tensor x = node.Input(0);
  const Tensor values = node.Input("values", x.dtype());
  const Atom indices = node.Get("indices");
  const bool adds = node.Flag("accumulate");
  // One value under one mask needs no positions.
  if (const Atom& mask = indices.fields().at(0);
      indices.fields().size() == 1 && !adds && mask.dtype() == DType::kBool && values.rank() == 0) {
    Exprs shape(x.shape().begin(), x.shape().begin() + mask.rank());
    shape.resize(x.rank(), 1);
    return x.Except(node.AsTensor(mask).Reshaped(shape), values);
  }
  const auto [table, positions, axis, order] = Selection(node, x, indices);
  Exprs selected = table.shape();
  selected.insert(selected.erase(selected.begin() + axis), positions.shape().begin(),
                  positions.shape().end());
  Exprs flat = table.shape();
  flat[axis] = Product(positions.shape());
  Exprs given = values.shape();
  while (given.size() > selected.size() && given[0].IsLiteral(1)) given.erase(given.begin());
  const Tensor updates = Broadcast(values.Reshaped(given), selected).Reshaped(flat);
  const Tensor written =
      Moved(table, axis, 0)
          .Apply("scatter_nd", {positions.Reshaped({flat[axis], 1}), Moved(updates, axis, 0),
                                Atom::String(ScatterReduction(adds ? "add" : "", x.dtype()))});
  Exprs permuted;
  std::vector<int64_t> back(order.size());
  for (const int64_t source : order) {
    back[source] = std::ssize(permuted);
    permuted.push_back(x.shape()[source]);
  }
  return Moved(written, 0, axis).Reshaped(permuted).Permuted(back);
}

Convert Scatter(const char* implied_reduction) {
  return [=](NodeView& node) -> Atom {
    Tensor x = node.Ranked(0);
    const Tensor index = node.Ranked("index");
    const Atom axis = Atom::Scalar(node.Axis());
    const std::string name = node.Has("reduce") ? node.Text("reduce") : implied_reduction;
    const bool drops_old = node.Has("include_self") && !node.Flag("include_self");
    Tensor updates = node.Has("src") ? node.Ranked("src") : node.Input("value", x.dtype());
    if (Product(index.shape()).IsLiteral(0)) return node.Input(0);
    for (int i = 0; i < updates.rank(); ++i) updates = updates.Part(i, 0, index.size(i));
    const auto scatter = [&](const Tensor& into, const Tensor& values, const std::string& how) {
      return into.Apply("scatter_elements", {index, Broadcast(values, index.shape()), axis,
                                             Atom::String(ScatterReduction(how, into.dtype()))});
    };
    const auto number = [&](int value) { return TensorOf(node.builder(), value, x.dtype()); };
    // Any of the updates is neutral to their least and their greatest.
    if (drops_old) x = scatter(x, name[0] == 'a' ? updates : number(name == "prod"), "");
    const Tensor total = scatter(x, updates, name);
    if (name != "mean") return node.Shaped(total);
    const Tensor counts = scatter(x.Filled(drops_old ? 0 : 1), number(1), "sum").AtLeast(1);
    return node.Shaped(total.With(IsFloat(x.dtype()) ? "divide" : "floor_divide", counts));
  };
}

Atom SliceScatter(NodeView& node) {
  const Tensor x = node.Input(0);
  const Tensor source = node.Input("src", x.dtype());
  const int axis = node.Axis();
  const Expr size = x.size(axis);
  const Expr given = node.Has("start") ? node.Size("start") : 0;
  const Expr step = node.Size("step");
  node.Ignore({"end"});  // The source's size says the same.
  if (source.size(axis).IsLiteral(0)) return x;
  const Expr start = Select(Less(given, 0), Max(given + size, 0), given);
  const Tensor offsets = Positions(node.builder(), size) - start;
  const Tensor places = offsets.With("floor_divide", step);
  const Tensor is_written =
      (places >= 0) & (places < source.size(axis)) & (offsets % step).Equals(0);
  Exprs along(x.rank(), Expr(1));
  along[axis] = size;
  return Where(is_written.Reshaped(along),
               source.Apply("take", {places, Atom::Scalar(axis), Atom::String("clip")}), x);
}

}  // namespace

Converters IndexingConverters() {
  return {
      {{"embedding"}, Embedding},
      {{"index_select"}, IndexSelect, true},
      {{"gather"}, Gather},
      {{"index.Tensor", "_unsafe_index"}, Index, true},
      {{"index_put", "_unsafe_index_put"}, IndexPut},
      {{"scatter", "scatter_reduce"}, Scatter("")},
      {{"scatter_add"}, Scatter("sum")},
      {{"slice_scatter"}, SliceScatter},
  };
}

}  // namespace limber::compiler::torch
