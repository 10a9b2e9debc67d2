// A contraction runs as:
//
//   in parallel, for each batch, block of rows and panel of columns:
//     for each tap of a window, and each block of the depth:
//       copy to the stack whichever operand can't be read in place
//       sums += left * panel                                     (the microkernel)
//     for each row: result = the rest of the nest's expression   (the epilogue)

#include "compiler/schedule/cpu/contraction.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "compiler/analysis/flatten.h"
#include "compiler/ir/loop/long_sum.h"
#include "compiler/ir/loop/traverse.h"
#include "compiler/schedule/cpu/cost.h"
#include "compiler/schedule/cpu/match_contraction.h"
#include "compiler/schedule/cpu/microkernel.h"
#include "compiler/schedule/cpu/rows_kernel.h"
#include "compiler/schedule/cpu/vectorize.h"

namespace limber::compiler {
namespace {

constexpr int64_t kMostRows = 192;
constexpr int64_t kFewestRows = 48;
constexpr int kRowsInFetch = 24;
// The microkernel sums each block of the depth from zero, so a step is one term of a long sum.
constexpr int64_t kStepsBetweenCarries = 128;

// After so many steps of `variable`, the divisions in `expr` repeat their pattern.
int64_t Period(const Expr& expr, const Expr& variable, int64_t most) {
  int64_t period = 1;
  Visit(expr, [&](const Expr& node) {
    if (!node.Is(ExprKind::kFloorDivide) || !Contains(node[0], variable)) return;
    const int64_t divisor = node[1].AsInteger().value_or(1);
    if (divisor > 0 && most % divisor == 0) period = std::lcm(period, divisor);
  });
  return period;
}

// The bits that a byte may have, as far as its masks show.
int64_t PossibleBits(const Expr& byte) {
  if (byte.Is(ExprKind::kAnd)) return PossibleBits(byte[0]) & PossibleBits(byte[1]);
  if (byte.Is(ExprKind::kOr)) return PossibleBits(byte[0]) | PossibleBits(byte[1]);
  const int64_t shift = byte.Is(ExprKind::kShiftLeft) ? byte[1].AsInteger().value_or(8) : 8;
  return UINT8_MAX & (shift < 8 ? PossibleBits(byte[0]) << shift : byte.AsInteger().value_or(-1));
}

// How many steps' products of two bytes can be summed in 16 bits.
int ShortSteps(const Expr& right) {
  constexpr int kGreatestLeft = 128;
  if (right->dtype != DType::kUInt8) return 0;
  return static_cast<int>(INT16_MAX /
                          (2 * std::max<int64_t>(PossibleBits(right), 1) * kGreatestLeft));
}

// An extent cut into as few blocks as hold at most `most`, all about equal. `multiple` divides both
// that and their size.
struct Blocking {
  Blocking(const Expr& total, int64_t most, int64_t multiple = 1)
      : extent(Simplify(Max(total, 0))),
        count(Simplify(Max(CeilDivide(extent, most), 1))),
        size(Simplify(CeilDivide(CeilDivide(extent, count), multiple) * multiple)),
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
        has_byte_dots_(PartnerOfBytes(target, DType::kInt8).has_value()),
        depth_(DepthBlocks(target)),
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
    // One row costs as much as a few, as it waits for the same weights. Those with scales for their
    // blocks belong to large models, so they come from memory.
    const Expr cost =
        Max(rows_.size, product_.spans ? kRowsInFetch : tile_.rows) * tile_.columns *
        (TotalExtent(product_.sum.taps) * depth_.extent * (product_.unit / tile_.group) +
         kAccessCost) *
        2;
    return {ParallelFor(tasks, cost, std::move(body))};
  }

 private:
  // With narrow vectors a tile is narrow, and its panel is worth keeping in the first-level cache.
  Blocking DepthBlocks(const vm::Target& target) const {
    const int64_t steps = target.vector_bytes > 32 && !target.shares_panels ? 768 : 384;
    const int64_t most =
        product_.spans ? std::max<int64_t>(steps / product_.spans->steps, 1) : steps;
    const int64_t period =
        product_.packed ? Period(*product_.packed, product_.depth_variable(), most) : 1;
    return {product_.sum.depth.extent, most, period};
  }

  // A block of the left operand meets every panel in turn, so should stay in the second level.
  int64_t MostRows(const vm::Target& target) const {
    if (!product_.ReadsLeftInPlace()) return kFewestRows;
    const int64_t depth = std::max<int64_t>(depth_.extent.AsInteger().value_or(depth_.capacity), 1);
    const int64_t fitting = target.l2_bytes / 2 / ByteSize(product_.left->dtype) /
                            (product_.unit * (product_.crossing ? 2 : 1)) / depth;
    return std::clamp(fitting, kFewestRows, kMostRows);
  }

  // How many of this panel's columns exist.
  Expr Width() const {
    const Expr& columns = product_.column.extent;
    if (Simplify(FloorModulo(columns, tile_.columns)).IsLiteral(0)) return tile_.columns;
    return Min(columns - panel_ * tile_.columns, tile_.columns);
  }

  Expr AtRow(const Expr& expr, const Expr& position) const {
    return AtPosition({product_.rows, expr, expr}, position).value;
  }

  struct Operand {
    Expr element;  // At `row_`.
    Expr row_stride;
    bool lists_rows = false;
  };

  // If the rows are unevenly spaced, lists where each starts.
  Operand LeftOperand(Body& body) const {
    const Expr position = Symbol("position");
    const Expr left = AtRow(product_.left, position);
    const auto at = [&](const Expr& expr, const Expr& row) {
      return Substitute(expr, {{position, row}});
    };
    if (!product_.ReadsLeftInPlace()) return {at(left, first_row_ + row_), depth_.capacity};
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

  // `expr` within the current block of the depth, which `counter` counts.
  Expr InBlock(const Expr& expr, const Expr& counter) const {
    const Expr depth = depth_block_ * depth_.size + counter;
    return Simplify(Flatten(Substitute(expr, {{product_.depth_variable(), depth}}), {}));
  }

  // Adds the loops that copy `operand` to the stack, and gives the first element of the copy.
  Expr Copy(const char* name, const Axes& axes, const Exprs& shape, const Expr& operand,
            Body& body) const {
    const Buffer buffer = MakeBuffer(name, tile_.dtype, shape);
    const Expr copied = Load(buffer, {axes[0].variable * shape[1] + axes[1].variable});
    body.push_back({Allocate{buffer}});
    body.push_back({If{Less(0, length_), VectorizeNest({axes, copied, operand}, tile_.lanes)}});
    return Load(buffer, {0});
  }

  // `product`, after its right factor has been computed into the stack.
  Body WithCopiedPanel(BlockProduct product, Program& program) const {
    const Axes axes = {{Counters().step, length_}, {Counters().lane, tile_.columns}};
    Body body;
    product.panel = PlainPanel(
        Copy("right", axes, {depth_.capacity, tile_.columns}, product.panel, body), tile_);
    body.push_back(InvokeMicrokernel(program, tile_, product));
    return body;
  }

  Body WithPackedPanel(BlockProduct product, Program& program) const {
    const ProductCounters& at = Counters();
    product.panel = InBlock(*product_.packed, product_.spans ? at.span : at.step);
    product.prefetches = true;
    product.short_steps = has_byte_dots_ || tile_.group == 1 ? 0 : ShortSteps(product.panel);
    if (const std::optional<Crossing>& crossing = product_.crossing)
      product.crossing = {crossing->gap, InBlock(crossing->panel, at.step)};
    if (const std::optional<Spans>& spans = product_.spans) {
      const Expr position = Symbol("position");
      const Expr term = Substitute(AtRow(spans->term, position), {{position, first_row_ + at.row}});
      product.spans = {spans->steps, InBlock(term, at.span)};
    }
    Body direct = {InvokeMicrokernel(program, tile_, product)};
    if (tile_.group > 1 || product.panel.Is(ExprKind::kLoad)) return direct;
    // Many tiles of rows share the work of decoding. With few, decoding hides the wait for memory.
    product.next = AfterPanel(tile_, product);
    return {
        {If{Less(2 * tile_.rows, height_), WithCopiedPanel(product, program), std::move(direct)}}};
  }

  Body MultiplyBlock(const Operand& rows, Program& program) const {
    const Expr& step = Counters().step;
    const Expr& lane = Counters().lane;
    Body body = {{Let{length_, depth_.SizeOf(depth_block_)}}};
    const Expr element = InBlock(rows.element, step);
    const bool is_in_place = product_.ReadsLeftInPlace();
    const Expr left = is_in_place ? Flatten(Substitute(element, {{row_, 0}, {step, 0}}), {})
                                  : Copy("left", {{row_, height_}, {step, length_}},
                                         {rows_.capacity, depth_.capacity}, element, body);
    Expr steps_before = depth_block_;
    for (const Axis& tap : product_.sum.taps) steps_before = steps_before + tap.variable;
    BlockProduct product = {.left = left,
                            .row_stride = rows.row_stride,
                            .depth_stride = is_in_place && tile_.group == 1
                                                ? StrideAlong(element[0], step).value_or(0)
                                                : 1,
                            .panel = 0,
                            .sums = Load(sums_, {0}),
                            .rows = height_,
                            .depth = length_,
                            .accumulates = Less(0, steps_before),
                            .lists_rows = rows.lists_rows};
    if (product_.packed) {
      Append(body, WithPackedPanel(product, program));
      return body;
    }
    const Expr column = panel_ * tile_.columns + lane;
    const Expr right =
        InBlock(Flatten(Substitute(product_.right, {{product_.column.variable, column}}),
                        {{lane, tile_.columns}}),
                step);
    product.panel = Width().AsInteger() ? right : IfThenElse(Less(lane, Width()), right, 0);
    Append(body, WithCopiedPanel(product, program));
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
    const Nest nest = {{{row_, height_}, {lane, Width()}},
                       Substitute(rest.target, in_task),
                       Substitute(rest.value, in_task)};
    // Each step of a long formula would wait for the last, without a second register to work on.
    const bool is_long = Contains(nest.value, ExprKind::kExp) ||
                         Contains(nest.value, ExprKind::kErf) ||
                         Contains(nest.value, ExprKind::kTanh);
    const bool has_two = tile_.columns % (2 * epilogue_lanes_) == 0;
    Body body = VectorizeNest(nest, epilogue_lanes_ * (is_long && has_two ? 2 : 1));
    if (product_.column.extent.AsInteger() > tile_.columns)
      Append(std::get<For>(body.back().node).body, FetchNextPanel(nest));
    return body;
  }

  // The rows lie too far apart for the processor to foresee what the next epilogue will touch.
  Body FetchNextPanel(const Nest& epilogue) const {
    const Expr& lane = epilogue.axes.back().variable;
    Body body;
    const auto fetch = [&](const Expr& node) {
      if (!node.Is(ExprKind::kLoad) || node->buffer == sums_ || !Contains(node, row_) ||
          Contains(node[0], ExprKind::kLoad) || !DataChecks(node).empty() ||
          StrideAlong(node[0], lane) != Expr(1))
        return;
      for (int next = 0; next < tile_.columns; next += kCacheLine / ByteSize(node->dtype))
        body.push_back({Prefetch{Substitute(node, {{lane, tile_.columns + next}})}});
    };
    fetch(epilogue.target);
    Visit(epilogue.value, fetch);
    return body;
  }

  const Nest& nest_;
  const Contraction& product_;
  Tile tile_;
  int epilogue_lanes_;
  bool has_byte_dots_;
  Blocking depth_;
  Blocking rows_;
  Buffer sums_ = MakeBuffer("sums", tile_.dtype, {rows_.capacity, tile_.columns});
  Expr row_block_ = Symbol("row_block");
  Expr depth_block_ = Symbol("depth_block");
  const Expr& panel_ = product_.panel;
  Expr length_ = Symbol("length");  // Of a block of the depth.
  Expr first_row_ = Symbol("first_row");
  Expr height_ = Symbol("height");
  Expr row_ = Symbol("row");
};

}  // namespace

std::optional<Body> ScheduleContraction(const Nest& nest, const vm::Target& target,
                                        Program& program) {
  const std::optional<Contraction> product = MatchContraction(nest, target);
  if (!product) return std::nullopt;
  return Driver(nest, *product, target).Build(program);
}

}  // namespace limber::compiler
