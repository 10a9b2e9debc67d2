// A contraction is recognised by which axes its two factors use, so transposed, sliced and batched
// products are all one case, and so are convolutions. It runs as:
//
//   in parallel, for each batch, block of rows and panel of columns:
//     for each tap of a window, and each block of the depth:
//       copy to the stack whichever operand can't be read in place
//       sums += left * panel                                     (the microkernel)
//     for each row: result = the rest of the nest's expression   (the epilogue)

#include "compiler/schedule/cpu/contraction.h"

#include <algorithm>
#include <utility>

#include "compiler/analysis/flatten.h"
#include "compiler/analysis/sum_of_products.h"
#include "compiler/ir/loop/long_sum.h"
#include "compiler/ir/loop/traverse.h"
#include "compiler/schedule/cpu/cost.h"
#include "compiler/schedule/cpu/microkernel.h"
#include "compiler/schedule/cpu/vectorize.h"

namespace limber::compiler {
namespace {

// With fewer columns than this, most of a panel would be padding.
constexpr int64_t kFewestColumns = 4;
constexpr int64_t kMostRows = 192;
constexpr int64_t kFewestRows = 48;
// The microkernel sums each block of the depth from zero, so a step is one term of a long sum.
constexpr int64_t kStepsBetweenCarries = 128;

struct Contraction {
  Sum sum;
  Expr left;
  Expr right;
  Axes batch;
  Axes rows;    // Used by `left` alone.
  Axis column;  // Used by `right` alone.
  Tile tile;

  const Expr& depth_variable() const { return sum.depth.variable; }
};

Expr LeftAt(const Contraction& product, const Expr& row) {
  return AtPosition({product.rows, product.left, product.left}, row).value;
}

// The rows may start anywhere, but must all take the same steps.
bool ReadsLeftInPlace(const Contraction& product) {
  const Expr& left = product.left;
  if (!left.Is(ExprKind::kLoad) || !DataChecks(left).empty()) return false;
  const auto is_even = [&](const Axis& counter) {
    const std::optional<Expr> stride = StrideAlong(left[0], counter.variable);
    const auto varies = [&](const Axis& axis) { return Contains(*stride, axis.variable); };
    return stride && !Contains(*stride, ExprKind::kLoad) &&
           std::ranges::none_of(product.rows, varies);
  };
  return is_even(product.sum.depth) && std::ranges::all_of(product.sum.taps, is_even);
}

// `right` at a lane of a panel.
Expr RightAt(const Contraction& product, const Expr& panel, const Expr& lane) {
  const Expr column = panel * product.tile.columns + lane;
  return Flatten(Substitute(product.right, {{product.column.variable, column}}),
                 {{lane, product.tile.columns}});
}

// True of packed weights. Whole rows of the buffer are read, so the last panel is in range too.
bool ReadsRightInPlace(const Contraction& product) {
  const int width = product.tile.columns;
  const Expr lane = Symbol("lane");
  const Expr right = RightAt(product, Symbol("panel"), lane);
  return right.Is(ExprKind::kLoad) && !Contains(right[0], ExprKind::kCheckedIndex) &&
         !right->buffer->shape.empty() && right->buffer->shape.back().IsLiteral(width) &&
         StrideAlong(right[0], product.depth_variable()) == Expr(width) &&
         StrideAlong(right[0], lane) == Expr(1) &&
         Simplify(FloorModulo(right[0] - lane, width)).IsLiteral(0);
}

std::optional<Contraction> Orient(const Nest& nest, const Sum& sum, const Expr& left,
                                  const Expr& right, const vm::Target& target) {
  auto [batch, rows, columns] = SortAxes(nest.axes, left, right);
  const Expr& k = sum.depth.variable;
  if (columns.empty() || !Contains(left, k) || !Contains(right, k)) return std::nullopt;
  const Axis column = columns.back();
  batch.insert(batch.end(), columns.begin(), columns.end() - 1);
  const Contraction product{
      sum, left, right, batch, rows, column, ChooseTile(target, left->dtype, column.extent)};
  if (ReadsRightInPlace(product)) return product;
  // Copying a panel for each tap would cost more than the tiles gain.
  const bool pays =
      sum.taps.empty() && column.extent.AsInteger().value_or(kFewestColumns) >= kFewestColumns;
  return pays ? std::optional(product) : std::nullopt;
}

// Either factor can supply the columns. Packed weights decide; else contiguous stores do.
std::optional<Contraction> Match(const Nest& nest, const vm::Target& target) {
  const std::optional<Sum> sum = OnlySumOfProducts(nest);
  if (!sum) return std::nullopt;
  const Expr& factors = sum->factors;
  std::optional<Contraction> given = Orient(nest, *sum, factors[0], factors[1], target);
  std::optional<Contraction> swapped = Orient(nest, *sum, factors[1], factors[0], target);
  if (!given || !swapped) return given ? given : swapped;
  const bool swap_is_contiguous = swapped->column.variable == nest.axes.back().variable;
  return swap_is_contiguous && !ReadsRightInPlace(*given) ? swapped : given;
}

// An extent cut into as few blocks as hold at most `most`, all about equal.
struct Blocking {
  Blocking(const Expr& total, int64_t most)
      : extent(Simplify(Max(total, 0))),
        count(Simplify(Max(CeilDivide(extent, most), 1))),
        size(Simplify(CeilDivide(extent, count))),
        capacity(std::max<int64_t>(size.AsInteger().value_or(most), 1)) {}

  // Naming the capacity shows code generation that a loop over the block is short.
  Expr SizeOf(const Expr& block) const {
    const Expr most = Min(size, capacity);
    return Simplify(size * count) == extent ? most : Min(most, extent - block * size);
  }

  Expr extent;
  Expr count;
  Expr size;
  int64_t capacity;
};

class Driver {
 public:
  Driver(const Nest& nest, const Contraction& product, const vm::Target& target)
      : nest_(nest),
        product_(product),
        tile_(product.tile),
        epilogue_lanes_(LanesFor(nest, target)),
        depth_(product.sum.depth.extent, MostDepth(target)),
        rows_(TotalExtent(product.rows), MostRows(target)) {}

  Body Build(Program& program) const {
    Axes tasks = product_.batch;
    tasks.push_back({row_block_, rows_.count});
    tasks.push_back({panel_, Simplify(CeilDivide(product_.column.extent, tile_.columns))});
    Body body = {{Allocate{sums_}},
                 {Let{first_row_, row_block_ * rows_.size}},
                 {Let{height_, rows_.SizeOf(row_block_)}}};
    const Operand left = LeftOperand(body);
    Append(body, SumOverSteps(MultiplyBlock(left, program)));
    Append(body, Epilogue());
    // One row costs as much as a few, as it waits for the same weights.
    const Expr cost = Max(rows_.size, tile_.rows) * tile_.columns *
                      (TotalExtent(product_.sum.taps) * depth_.extent + kAccessCost) * 2;
    return {ParallelFor(tasks, cost, std::move(body))};
  }

 private:
  // With few registers a tile is narrow, and its panel is worth keeping in the first-level cache.
  static int64_t MostDepth(const vm::Target& target) {
    return target.vector_registers > 16 ? 768 : 384;
  }

  // A block of the left operand meets every panel in turn, so should stay in the second level.
  int64_t MostRows(const vm::Target& target) const {
    if (!ReadsLeftInPlace(product_)) return kFewestRows;
    const int64_t depth = std::max<int64_t>(depth_.extent.AsInteger().value_or(depth_.capacity), 1);
    const int64_t fitting = target.l2_bytes / 2 / ByteSize(tile_.dtype) / depth;
    return std::clamp(fitting, kFewestRows, kMostRows);
  }

  // How many of this panel's columns exist.
  Expr Width() const {
    const Expr& columns = product_.column.extent;
    if (Simplify(FloorModulo(columns, tile_.columns)).IsLiteral(0)) return tile_.columns;
    return Min(columns - panel_ * tile_.columns, tile_.columns);
  }

  struct Operand {
    Expr element;  // At `row_`.
    Expr row_stride;
    bool lists_rows = false;
  };

  // If the rows are unevenly spaced, lists where each starts.
  Operand LeftOperand(Body& body) const {
    const Expr position = Symbol("position");
    const Expr left = LeftAt(product_, position);
    const auto at = [&](const Expr& expr, const Expr& row) {
      return Substitute(expr, {{position, row}});
    };
    if (!ReadsLeftInPlace(product_)) return {at(left, first_row_ + row_), depth_.capacity};
    if (const std::optional<Expr> stride = StrideAlong(left[0], position)) {
      return {at(left, first_row_ + row_), *stride};
    }
    ExprMap<Expr> origin = {{product_.depth_variable(), 0}};
    for (const Axis& tap : product_.sum.taps) origin.emplace(tap.variable, 0);
    const Expr start = Substitute(left[0], origin);
    const Buffer offsets = MakeBuffer("offsets", DType::kInt64, {rows_.capacity});
    body.push_back({Allocate{offsets}});
    body.push_back(
        {For{row_, height_, {{Store{Load(offsets, {row_}), at(start, first_row_ + row_)}}}}});
    return {Load(left->buffer, {at(left[0] - start, 0)}), Load(offsets, {0}), true};
  }

  // Runs `step` for each tap and block of the depth.
  Body SumOverSteps(Body step) const {
    Axes steps = product_.sum.taps;
    steps.push_back({depth_block_, depth_.count});
    const auto loops = [&] {
      std::vector<Body> levels(steps.size());
      levels.push_back(std::move(step));
      return WrapInLoops(steps, std::move(levels));
    };
    const Expr is_long = Simplify(Less(kStepsBetweenCarries, TotalExtent(steps)));
    if (!IsFloat(tile_.dtype) || is_long.IsLiteral(0)) return loops();

    const Axis element = {Symbol("element"), height_ * tile_.columns};
    const LongSum sum = {Load(MakeBuffer("high", tile_.dtype, sums_->shape), {element.variable}),
                         Load(sums_, {element.variable})};
    const auto each_sum_if = [&](const Expr& condition, const Body& body) {
      return Guarded(condition, VectorizeLoop(element, body, tile_.lanes));
    };
    Expr position = 0;
    for (const Axis& axis : steps) position = position * axis.extent + axis.variable;
    Append(step, each_sum_if(And(is_long, EndsBlock(position, kStepsBetweenCarries)), Carry(sum)));
    Body body = {{Allocate{sum.high->buffer}}};
    Append(body, each_sum_if(is_long, {{Store{sum.high, Real(tile_.dtype, 0)}}}));
    Append(body, loops());
    Append(body, each_sum_if(is_long, {{Store{sum.low, sum.high + sum.low}}}));
    return body;
  }

  Body MultiplyBlock(const Operand& rows, Program& program) const {
    const Expr length = Symbol("length");
    const Expr k = Symbol("k");
    const Expr lane = Symbol("lane");
    const auto in_block = [&](const Expr& factor) {
      const Expr depth = depth_block_ * depth_.size + k;
      return Flatten(Substitute(factor, {{product_.depth_variable(), depth}}), {});
    };
    Expr left = in_block(rows.element);
    Expr right = in_block(RightAt(product_, panel_, lane));
    Body body = {{Let{length, depth_.SizeOf(depth_block_)}}};
    Body copies;
    const auto copy = [&](const char* name, const Axes& axes, const Exprs& shape, Expr& operand) {
      const Buffer buffer = MakeBuffer(name, tile_.dtype, shape);
      const Expr copied = Load(buffer, {axes[0].variable * shape[1] + axes[1].variable});
      body.push_back({Allocate{buffer}});
      Append(copies, VectorizeNest({axes, copied, operand}, tile_.lanes));
      operand = copied;
    };
    if (!ReadsLeftInPlace(product_)) {
      copy("left", {{row_, height_}, {k, length}}, {rows_.capacity, depth_.capacity}, left);
    }
    const bool is_packed = ReadsRightInPlace(product_);
    if (!is_packed) {
      if (!Width().AsInteger()) right = IfThenElse(Less(lane, Width()), right, 0);
      copy("right", {{k, length}, {lane, tile_.columns}}, {depth_.capacity, tile_.columns}, right);
    }
    if (!copies.empty()) body.push_back({If{Less(0, length), std::move(copies)}});
    Expr steps_before = depth_block_;
    for (const Axis& tap : product_.sum.taps) steps_before = steps_before + tap.variable;
    const ExprMap<Expr> origin = {{row_, 0}, {k, 0}, {lane, 0}};
    body.push_back(InvokeMicrokernel(program, tile_,
                                     {.left = Flatten(Substitute(left, origin), {}),
                                      .row_stride = rows.row_stride,
                                      .depth_stride = StrideAlong(left[0], k).value_or(0),
                                      .panel = Flatten(Substitute(right, origin), {}),
                                      .sums = Load(sums_, {0}),
                                      .rows = height_,
                                      .depth = length,
                                      .accumulates = Less(0, steps_before),
                                      .prefetches = is_packed,
                                      .lists_rows = rows.lists_rows}));
    return body;
  }

  Body Epilogue() const {
    const Expr lane = Symbol("lane");
    const Expr position = Symbol("position");
    const ExprMap<Expr> values = {{product_.column.variable, panel_ * tile_.columns + lane},
                                  {product_.sum.whole, Load(sums_, {row_ * tile_.columns + lane})}};
    const Nest rest = AtPosition(
        {product_.rows, Substitute(nest_.target, values), Substitute(nest_.value, values)},
        position);
    const ExprMap<Expr> in_task = {{position, first_row_ + row_}};
    return VectorizeNest({{{row_, height_}, {lane, Width()}},
                          Substitute(rest.target, in_task),
                          Substitute(rest.value, in_task)},
                         epilogue_lanes_);
  }

  const Nest& nest_;
  const Contraction& product_;
  Tile tile_;
  int epilogue_lanes_;
  Blocking depth_;
  Blocking rows_;
  Buffer sums_ = MakeBuffer("sums", tile_.dtype, {rows_.capacity, tile_.columns});
  Expr row_block_ = Symbol("row_block");
  Expr depth_block_ = Symbol("depth_block");
  Expr panel_ = Symbol("panel");
  Expr first_row_ = Symbol("first_row");
  Expr height_ = Symbol("height");
  Expr row_ = Symbol("row");
};

}  // namespace

std::optional<Body> ScheduleContraction(const Nest& nest, const vm::Target& target,
                                        Program& program) {
  const std::optional<Contraction> product = Match(nest, target);
  if (!product) return std::nullopt;
  return Driver(nest, *product, target).Build(program);
}

}  // namespace limber::compiler
