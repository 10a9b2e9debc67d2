// Builds the microkernels: one for each number of rows up to the tile's, so that no size needs
// padding, and a loop that covers a block with them.
//
// Each block of the depth is summed from zero, in order, and then added to the blocks before it.
// That rounds less than one long sum, and doesn't depend on the number of rows or of threads.

#include "compiler/schedule/cpu/microkernel.h"

#include <algorithm>
#include <utility>

#include "compiler/ir/loop/traverse.h"

namespace limber::compiler {
namespace {

// Each row needs an address, and with more than this many they no longer fit in registers.
constexpr int kMostTileRows = 8;
constexpr int kCacheLine = 64;

// What every helper takes. Helpers aren't checked, so their buffers have no extent.
struct Operands {
  Operands(DType dtype, bool lists_rows)
      : lists_rows(lists_rows),
        left(MakeBuffer("left", dtype, {})),
        panel(MakeBuffer("panel", dtype, {})),
        sums(MakeBuffer("sums", dtype, {})) {}

  PrimFunc Helper(std::string name, const std::vector<KernelParameter>& more, Body body) const {
    PrimFunc helper{std::move(name),
                    {left, lists_rows ? KernelParameter(offsets) : row_stride, depth_stride, panel,
                     sums, depth, accumulates, ahead_step},
                    std::move(body)};
    helper.parameters.insert(helper.parameters.end(), more.begin(), more.end());
    helper.is_scheduled = helper.is_helper = true;
    return helper;
  }

  bool lists_rows;
  Buffer offsets = MakeBuffer("offsets", DType::kInt64, {});
  Buffer left;
  Buffer panel;
  Buffer sums;
  Expr row_stride = Variable("row_stride", DType::kInt64);
  Expr depth_stride = Variable("depth_stride", DType::kInt64);
  Expr depth = Symbol("depth");
  Expr accumulates = Variable("accumulates", DType::kBool);
  Expr ahead_step = Symbol("ahead_step");  // Elements from one prefetch to the next.
};

// Steps of depth in one pass of the loop. With more, LLVM spills the sums of the widest tile.
int Unroll(const Tile& tile) { return tile.columns / tile.lanes > 2 ? 2 : 8; }

// Enough for two tiles to fetch a whole panel between them. More would slow the common case, in
// which many tiles share the work.
int PrefetchesPerGroup(const Tile& tile) {
  return std::max<int>(Unroll(tile) * tile.columns * ByteSize(tile.dtype) / kCacheLine / 2, 1);
}

class RowsKernel {
 public:
  RowsKernel(const Tile& tile, int rows, bool is_dense, bool lists_rows)
      : tile_(tile),
        rows_(rows),
        in_(tile.dtype, lists_rows),
        depth_stride_(is_dense ? 1 : in_.depth_stride) {
    for (int row = 0; row < rows; ++row) starts_.push_back(Variable("start", DType::kInt64));
  }

  PrimFunc Build(std::string name) const {
    // Every index into `registers_` is a literal, so LLVM keeps it in registers.
    Body body = {{Allocate{registers_}}};
    Append(body, SetToSum(registers_, {}));
    for (int row = 0; row < rows_; ++row) {
      body.push_back(
          {Let{starts_[row], in_.lists_rows ? Load(in_.offsets, {row}) : row * in_.row_stride}});
    }
    const int unroll = Unroll(tile_);
    const Expr group = Symbol("group");
    const Expr groups = FloorDivide(in_.depth, unroll);
    Body unrolled;
    const int prefetches = PrefetchesPerGroup(tile_);
    for (int i = 0; i < unroll; ++i) {
      for (int line = i; line < prefetches; line += unroll) {
        unrolled.push_back(
            {Prefetch{Load(ahead_, {(group * prefetches + line) * in_.ahead_step})}});
      }
      Append(unrolled, Step(group * unroll + i));
    }
    body.push_back({For{group, groups, std::move(unrolled)}});
    const Expr extra = Symbol("extra");
    body.push_back({For{extra, FloorModulo(in_.depth, unroll), Step(groups * unroll + extra)}});
    body.push_back({If{in_.accumulates, SetToSum(in_.sums, {in_.sums, registers_}),
                       SetToSum(in_.sums, {registers_})}});
    return in_.Helper(std::move(name), {ahead_}, std::move(body));
  }

 private:
  Expr VectorAt(const Buffer& buffer, const Expr& index) const {
    return Load(buffer, {Ramp(index, 1, tile_.lanes)});
  }

  Body SetToSum(const Buffer& to, const std::vector<Buffer>& terms) const {
    Body body;
    for (int index = 0; index < rows_ * tile_.columns; index += tile_.lanes) {
      Expr value = terms.empty() ? Integer(tile_.dtype, 0) : VectorAt(terms[0], index);
      for (size_t i = 1; i < terms.size(); ++i) value = value + VectorAt(terms[i], index);
      body.push_back({Store{VectorAt(to, index), Broadcast(value, tile_.lanes)}});
    }
    return body;
  }

  Body Step(const Expr& k) const {
    Body body;
    const auto named = [&](const char* name, const Expr& value) {
      Expr variable = Variable(name, tile_.dtype, tile_.lanes);
      body.push_back({Let{variable, Broadcast(value, tile_.lanes)}});
      return variable;
    };
    Exprs right;
    for (int column = 0; column < tile_.columns; column += tile_.lanes) {
      right.push_back(named("right", VectorAt(in_.panel, k * tile_.columns + column)));
    }
    for (int row = 0; row < rows_; ++row) {
      const Expr left = named("factor", Load(in_.left, {starts_[row] + k * depth_stride_}));
      for (size_t i = 0; i < right.size(); ++i) {
        const Expr sum = VectorAt(registers_, row * tile_.columns + i * tile_.lanes);
        body.push_back(
            {Store{sum, IsFloat(tile_.dtype) ? Apply(ExprKind::kFma, {left, right[i], sum})
                                             : left * right[i] + sum}});
      }
    }
    return body;
  }

  Tile tile_;
  int rows_;
  Operands in_;
  Expr depth_stride_;
  Exprs starts_;  // Of each row of the left operand.
  Buffer ahead_ = MakeBuffer("ahead", tile_.dtype, {});
  Buffer registers_ = MakeBuffer("registers", tile_.dtype, {rows_, tile_.columns});
};

// Shares the rows evenly among as few tiles as will do, since a tile of one or two rows has too
// few sums to keep the multipliers busy. Each tile prefetches its share of the next panel.
PrimFunc BlockKernel(std::string name, const Tile& tile, bool lists_rows,
                     const std::vector<std::string>& by_rows) {
  const Operands in(tile.dtype, lists_rows);
  const Expr rows = Symbol("rows");
  const Expr tiles = Symbol("tiles");
  const Expr fewest = Symbol("fewest");
  const Expr taller = Symbol("taller");
  const Expr step = Symbol("step");
  const Expr index = Symbol("index");
  const Expr first = Symbol("first");
  const Expr height = Symbol("height");
  const Expr ahead = in.depth * tile.columns +
                     FloorDivide(in.depth, Unroll(tile)) * index * step * PrefetchesPerGroup(tile);
  const Exprs arguments = {Load(in.left, {lists_rows ? 0 : first * in.row_stride}),
                           lists_rows ? Load(in.offsets, {first}) : in.row_stride,
                           in.depth_stride,
                           Load(in.panel, {0}),
                           Load(in.sums, {first * tile.columns}),
                           in.depth,
                           in.accumulates,
                           step,
                           Load(in.panel, {Select(Equal(step, 0), 0, ahead)})};
  Body dispatch = {{Invoke{by_rows[0], arguments}}};
  for (int count = 2; count <= tile.rows; ++count) {
    dispatch = {{If{Equal(height, count), {{Invoke{by_rows[count - 1], arguments}}}, dispatch}}};
  }
  Body each = {{Let{first, index * fewest + Min(index, taller)}},
               {Let{height, fewest + Cast(DType::kInt64, Less(index, taller))}}};
  Append(each, std::move(dispatch));
  return in.Helper(
      std::move(name), {rows},
      {{Let{tiles, CeilDivide(rows, tile.rows)}},
       {Let{fewest, rows / tiles}},
       {Let{taller, rows - fewest * tiles}},
       {Let{step, Min(CeilDivide(in.ahead_step, tiles), kCacheLine / ByteSize(tile.dtype))}},
       {For{index, tiles, std::move(each)}}});
}

}  // namespace

Tile ChooseTile(const vm::Target& target, DType dtype, const Expr& columns) {
  const int lanes = target.vector_bytes / ByteSize(dtype);
  // Three quarters of the registers hold sums. The rest hold a row of the panel and one factor.
  const int sums = target.vector_registers * 3 / 4;
  int vectors = sums / 6;
  if (const std::optional<int64_t> total = columns.AsInteger(); total && vectors > 2) {
    const int64_t width = int64_t{vectors} * lanes;
    const int64_t padding = (width - *total % width) % width;
    if (padding >= width / 2 && padding * 8 > *total) vectors /= 2;
    if (*total <= lanes) vectors = 1;
  }
  return {dtype, std::min(sums / vectors, kMostTileRows), vectors * lanes, lanes};
}

Stmt InvokeMicrokernel(Program& program, const Tile& tile, const BlockProduct& product) {
  const bool is_dense = product.depth_stride.IsLiteral(1);
  const bool lists_rows = product.lists_rows;
  // The dots keep these names apart from any that a script can write.
  const std::string name =
      absl::StrCat("product.", std::string(Name(tile.dtype)), ".", tile.columns,
                   is_dense ? "" : ".strided", lists_rows ? ".listed" : "");
  if (program.FindKernel(name) == nullptr) {
    std::vector<std::string> by_rows;
    for (int rows = 1; rows <= tile.rows; ++rows) {
      by_rows.push_back(absl::StrCat(name, ".rows", rows));
      program.kernels.push_back(RowsKernel(tile, rows, is_dense, lists_rows).Build(by_rows.back()));
    }
    program.kernels.push_back(BlockKernel(name, tile, lists_rows, by_rows));
  }
  const int step = product.prefetches ? Unroll(tile) * tile.columns / PrefetchesPerGroup(tile) : 0;
  return {Invoke{name,
                 {product.left, product.row_stride, product.depth_stride, product.panel,
                  product.sums, product.depth, product.accumulates, step, product.rows}}};
}

}  // namespace limber::compiler
