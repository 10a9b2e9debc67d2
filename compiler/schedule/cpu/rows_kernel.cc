// Each block of the depth is summed from zero, in order, and then added to the blocks before it.
// That rounds less than one long sum, and doesn't depend on the number of rows or of threads.

#include "compiler/schedule/cpu/rows_kernel.h"

#include <algorithm>
#include <bit>
#include <numeric>
#include <utility>

#include "compiler/analysis/flatten.h"
#include "compiler/ir/loop/traverse.h"
#include "compiler/ops/common/support.h"
#include "compiler/schedule/cpu/vectorize.h"

namespace limber::compiler {
namespace {

// Steps in one pass of the loop. With more, LLVM spills the sums of the widest tile.
int Unroll(const Tile& tile, const BlockProduct& product) {
  constexpr int kMost = 8;
  if (product.spans) return std::gcd(product.spans->steps, kMost);
  if (tile.columns / tile.lanes <= 2 && !product.crossing) return kMost;
  return tile.group > 1 ? 4 : 2;
}

Expr At(const Expr& expr, const ExprMap<Expr>& values) {
  return Simplify(Flatten(Substitute(expr, values), {}));
}

// A tile of sums. Every index into it is a literal, so LLVM keeps it in registers.
//
// Where rows are paired, the two vectors that the pair has for the same columns each hold half of
// those columns, for both rows.
struct Sums {
  Sums(const Tile& tile, int rows, DType dtype, bool is_paired = false)
      : lanes(tile.lanes * ByteSize(tile.dtype) / ByteSize(dtype)),
        in_row(tile.columns / tile.lanes),
        count(rows * in_row),
        is_paired(is_paired),
        held(count + (is_paired ? rows % 2 * in_row : 0)),
        buffer(MakeBuffer("registers", dtype, {held, lanes})) {}

  // The sums of one row's columns, however they are held.
  Expr Result(int vector) const {
    if (!is_paired) return (*this)[vector];
    const int in_pair = vector / in_row % 2;
    const auto half = [&](int which) {
      const int first = (vector + (which - in_pair) * in_row) * lanes + in_pair * lanes / 2;
      return Load(buffer, {Ramp(first, 1, lanes / 2)});
    };
    return Concatenated(half(0), half(1));
  }

  Expr In(const Buffer& memory, int vector) const {
    return Load(memory, {Ramp(vector * lanes, 1, lanes)});
  }
  Expr operator[](int vector) const { return In(buffer, vector); }

  Body Each(absl::FunctionRef<Store(int)> store) const {
    Body body;
    for (int vector = 0; vector < count; ++vector) body.push_back({store(vector)});
    return body;
  }

  Body Cleared() const {
    Body body = {{Allocate{buffer}}};
    for (int i = 0; i < held; ++i)
      body.push_back({Store{(*this)[i], Broadcast(Integer(buffer->dtype, 0), lanes)}});
    return body;
  }

  int lanes;
  int in_row;
  int count;
  bool is_paired;
  int held;  // More than `count` if a last row is paired with itself.
  Buffer buffer;
};

class RowsKernel {
 public:
  RowsKernel(const Microkernel& in, int rows) : in_(in), tile_(in.tile), rows_(rows) {
    for (int row = 0; row < rows; ++row) starts_.push_back(Variable("start", DType::kInt64));
  }

  PrimFunc Build(std::string name) const {
    const Sums totals(tile_, rows_, tile_.dtype, tile_.pairs_rows && !in_.spans);
    Body body = totals.Cleared();
    for (int row = 0; row < rows_; ++row) {
      body.push_back(
          {Let{starts_[row], in_.lists_rows ? Load(in_.offsets, {row}) : row * in_.row_stride}});
    }
    body.push_back({For{pass_, in_.passes(),
                        in_.spans ? Span(totals) : Steps(totals, pass_ * in_.unroll, true)}});
    if (!in_.spans) {
      const Expr extra = Symbol("extra");
      body.push_back({For{extra, FloorModulo(in_.depth, in_.unroll),
                          Step(totals, in_.passes() * in_.unroll + extra)}});
    }
    const auto stored = [&](int i) { return totals.In(in_.sums, i); };
    body.push_back({If{in_.accumulates, totals.Each([&](int i) {
                         return Store{stored(i), stored(i) + totals.Result(i)};
                       }),
                       totals.Each([&](int i) { return Store{stored(i), totals.Result(i)}; })}});
    return in_.Helper(std::move(name), {first_row_, ahead_}, std::move(body));
  }

 private:
  int vectors() const { return tile_.columns / tile_.lanes; }

  Stmt PrefetchLine(int line) const {
    return {Prefetch{Load(ahead_, {(pass_ * prefetches_ + line) * in_.ahead_step})}};
  }

  Body Span(const Sums& totals) const {
    const Sums dots(tile_, rows_, DType::kInt32, tile_.pairs_rows);
    Body body = dots.Cleared();
    for (int line = 0; line < prefetches_; ++line) body.push_back(PrefetchLine(line));
    if (const int parts = in_.spans->steps / in_.unroll; parts > 1) {
      const Expr part = Symbol("part");
      body.push_back({For{part, parts, Steps(dots, part * in_.unroll, false)}});
    } else {
      Append(body, Steps(dots, 0, false));
    }
    Append(body, totals.Each([&](int i) {
      const ProductCounters& at = Counters();
      const Expr scalar =
          At(in_.spans->term, {{at.span, pass_}, {at.row, first_row_ + i / vectors()}});
      const Expr term =
          Substitute(InLanes(scalar, at.lane, i % vectors() * tile_.lanes, tile_.lanes),
                     {{at.dot, dots.Result(i)}});
      return Store{totals[i], term.Is(ExprKind::kMultiply)
                                  ? Apply(ExprKind::kFma, {term[0], term[1], totals[i]})
                                  : totals[i] + term};
    }));
    return body;
  }

  Body Steps(const Sums& sums, const Expr& first, bool prefetches) const {
    const bool is_short = in_.short_steps > 0;
    const int run = is_short ? in_.short_steps : in_.unroll;
    Body body;
    for (int start = 0; start < in_.unroll; start += run) {
      const Sums shorts(tile_, rows_, DType::kInt16);
      if (is_short) Append(body, shorts.Cleared());
      for (int i = start; i < start + run; ++i) {
        for (int line = i; prefetches && line < prefetches_; line += in_.unroll)
          body.push_back(PrefetchLine(line));
        Append(body, Step(is_short ? shorts : sums, first + i));
      }
      if (!is_short) break;
      const Expr ones = Broadcast(Integer(DType::kInt16, 1), shorts.lanes);
      Append(body, sums.Each([&](int i) { return Store{sums[i], Dot(sums[i], ones, shorts[i])}; }));
    }
    return body;
  }

  // A bfloat16 that had a name would be widened.
  static Expr Named(const char* name, const Expr& value, Body& body) {
    if (value->dtype == DType::kBFloat16) return value;
    Expr variable = Variable(name, value->dtype, value->lanes);
    body.push_back({Let{variable, value}});
    return variable;
  }

  // The narrow numbers in one register.
  int factor_lanes() const { return tile_.lanes * tile_.group / (tile_.pairs_rows ? 2 : 1); }

  Expr Weights(const Expr& panel, const Expr& step, int vector, Body& body) const {
    const ProductCounters& at = Counters();
    const Expr here = At(panel, {{at.step, step}, {at.span, pass_}});
    return Named("right", InLanes(here, at.lane, vector * factor_lanes(), factor_lanes()), body);
  }

  // What one step takes from a row of the left operand.
  Expr Group(int row, const Expr& step, const Expr& gap = 0) const {
    const int group = tile_.group;
    const Expr steps_before = in_.spans ? pass_ * in_.spans->steps + step : step;
    const Expr index =
        starts_[row] + steps_before * (in_.is_dense ? group : in_.depth_stride) + gap;
    return Load(in_.left, {group > 1 ? Ramp(index, 1, group) : index});
  }

  Expr Factor(const Expr& group, Body& body) const {
    return Named("factor", (tile_.group > 1 ? Repeated : Broadcast)(group, factor_lanes()), body);
  }

  // The weights stay in registers while the rows pass.
  Body Step(const Sums& sums, const Expr& step) const {
    if (tile_.pairs_rows) return StepInPairs(sums, step);
    Body body;
    Exprs right;
    Exprs right2;
    for (int i = 0; i < vectors(); ++i) right.push_back(Weights(in_.panel, step, i, body));
    for (int i = 0; in_.crossing && i < vectors(); ++i)
      right2.push_back(Weights(in_.crossing->panel, step, i, body));
    for (int row = 0; row < rows_; ++row) {
      const Expr left = Factor(Group(row, step), body);
      const Expr left2 = in_.crossing ? Factor(Group(row, step, in_.crossing->gap), body) : left;
      for (int i = 0; i < vectors(); ++i) {
        const Expr sum = sums[row * vectors() + i];
        body.push_back({Store{sum, in_.crossing ? Dot(sum, left + right2[i], left2 + right[i])
                                                : Accumulated(sum, left, right[i])}});
      }
    }
    return body;
  }

  // Here there are twice the weights and half the rows, so the rows stay.
  Body StepInPairs(const Sums& sums, const Expr& step) const {
    Body body;
    Exprs pairs;
    for (int row = 0; row < rows_; row += 2) {
      const int next = std::min(row + 1, rows_ - 1);
      pairs.push_back(Named("pair", Concatenated(Group(row, step), Group(next, step)), body));
    }
    for (int i = 0; i < 2 * vectors(); ++i) {
      const Expr right = Weights(in_.panel, step, i, body);
      for (int row = 0; row < rows_; row += 2) {
        const Expr sum = sums[(row + i % 2) * vectors() + i / 2];
        body.push_back({Store{sum, Dot(sum, pairs[row / 2], right, ExprKind::kMatrixDot)}});
      }
    }
    return body;
  }

  Expr Accumulated(const Expr& sum, const Expr& left, const Expr& right) const {
    if (tile_.group > 1) return Dot(sum, left, right);
    return IsFloat(sum->dtype) ? Apply(ExprKind::kFma, {left, right, sum}) : left * right + sum;
  }

  const Microkernel& in_;
  const Tile& tile_;
  int rows_;
  // A tile of few rows is alone, and if it also decodes, the processor does not look far enough
  // ahead.
  int prefetches_ = in_.prefetches() * (rows_ <= 2 && !IsWide(in_.weights->dtype) ? 2 : 1);
  Exprs starts_;  // Of each row of the left operand.
  Expr pass_ = Symbol("pass");
  Expr first_row_ = Symbol("first_row");
  Buffer ahead_ = MakeBuffer("ahead", in_.weights->dtype, {});
};

}  // namespace

Microkernel::Microkernel(const Tile& tile, const BlockProduct& product)
    : tile(tile),
      lists_rows(product.lists_rows),
      is_dense(product.depth_stride.IsLiteral(1)),
      unroll(Unroll(tile, product)),
      short_steps(
          std::min(static_cast<int>(std::bit_floor<unsigned>(product.short_steps)), unroll)),
      left(MakeBuffer("left", product.left->dtype, {})),
      sums(MakeBuffer("sums", tile.dtype, {})),
      panel(Capture(product.panel)),
      spans(product.spans) {
  if (spans) spans->term = Capture(spans->term);
  if (product.crossing) {
    crossing = {Variable("gap", DType::kInt64), Capture(product.crossing->panel)};
    captured.emplace_back(crossing->gap);
    captured_values.push_back(product.crossing->gap);
  }
  const ProductCounters& at = Counters();
  Visit(panel, [&](const Expr& node) {
    if (!node.Is(ExprKind::kLoad)) return;
    const ExprMap<Expr> next = {{at.step, spans ? 0 : unroll}, {at.span, 1}, {at.lane, 0}};
    const int64_t elements = At(node[0], next).AsInteger().value_or(0);
    if (weights != nullptr &&
        elements * ByteSize(node->dtype) <= weights_in_pass * ByteSize(weights->dtype))
      return;
    weights = node->buffer;
    weights_in_pass = crossing ? 2 * elements : elements;
  });
}

// Each load becomes a buffer that starts where the counters are 0. Products of other sizes then
// have the same expressions, and share their helpers.
Expr Microkernel::Capture(const Expr& outside) {
  const ProductCounters& at = Counters();
  const ExprMap<Expr> origin = {{at.step, 0}, {at.lane, 0}, {at.row, 0}, {at.span, 0}, {at.dot, 0}};
  const Expr inside = Replace(outside, [&](const Expr& node) -> std::optional<Expr> {
    if (!node.Is(ExprKind::kLoad)) return std::nullopt;
    const Expr first = At(node[0], origin);
    const Buffer buffer = MakeBuffer("operand", node->dtype, {});
    captured.emplace_back(buffer);
    captured_values.push_back(Load(node->buffer, {first}));
    return Load(buffer, {Simplify(node[0] - first)});
  });
  ExprMap<Expr> parameters;
  for (const Expr& variable : FreeVariables(inside)) {
    if (origin.contains(variable)) continue;
    const Expr parameter = variable->is_size ? Symbol("value") : Variable("value", variable->dtype);
    parameters.emplace(variable, parameter);
    captured.emplace_back(parameter);
    captured_values.push_back(variable);
  }
  return Substitute(inside, parameters);
}

int Microkernel::prefetches() const {
  constexpr int64_t kMost = 16;
  return static_cast<int>(
      std::clamp<int64_t>(weights_in_pass * ByteSize(weights->dtype) / kCacheLine / 2, 1, kMost));
}

Expr Microkernel::WeightsAfter(const Expr& block_depth) const {
  const Expr& first =
      captured_values[std::ranges::find(captured, KernelParameter(weights)) - captured.begin()];
  return Load(first->buffer,
              {first[0] + Substitute(passes(), {{depth, block_depth}}) * weights_in_pass});
}

PrimFunc Microkernel::Helper(std::string name, const std::vector<KernelParameter>& more,
                             Body body) const {
  PrimFunc helper{std::move(name),
                  {left, lists_rows ? KernelParameter(offsets) : row_stride, depth_stride, sums,
                   depth, accumulates, ahead_step},
                  std::move(body)};
  helper.parameters.insert(helper.parameters.end(), captured.begin(), captured.end());
  helper.parameters.insert(helper.parameters.end(), more.begin(), more.end());
  helper.is_scheduled = helper.is_helper = true;
  return helper;
}

PrimFunc Microkernel::ForRows(std::string name, int rows) const {
  return RowsKernel(*this, rows).Build(std::move(name));
}

}  // namespace limber::compiler
