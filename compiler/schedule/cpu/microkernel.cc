// Builds the microkernels: one for each number of rows up to the tile's, so that no size needs
// padding, and a loop that covers a block with them.

#include "compiler/schedule/cpu/microkernel.h"

#include <string>
#include <utility>
#include <vector>

#include "compiler/ir/loop/printer.h"
#include "compiler/ir/loop/traverse.h"
#include "compiler/schedule/cpu/rows_kernel.h"

namespace limber::compiler {
namespace {

std::string NameForRows(const std::string& name, int rows) {
  return absl::StrCat(name, ".rows", rows);
}

// Shares the rows evenly among as few tiles as will do, since a tile of one or two rows has too
// few sums to keep the multipliers busy. Each tile prefetches its share of the next panel.
PrimFunc BlockKernel(const std::string& name, const Microkernel& in) {
  const Expr rows = Symbol("rows");
  const Expr tiles = Symbol("tiles");
  const Expr fewest = Symbol("fewest");
  const Expr taller = Symbol("taller");
  const Expr step = Symbol("step");
  const Expr index = Symbol("index");
  const Expr first = Symbol("first");
  const Expr height = Symbol("height");
  Exprs arguments = {Load(in.left, {in.lists_rows ? 0 : first * in.row_stride}),
                     in.lists_rows ? Load(in.offsets, {first}) : in.row_stride,
                     in.depth_stride,
                     Load(in.sums, {first * in.tile.columns}),
                     in.depth,
                     in.accumulates,
                     step};
  for (const KernelParameter& parameter : in.captured) {
    const Buffer* buffer = std::get_if<Buffer>(&parameter);
    arguments.push_back(buffer != nullptr ? Load(*buffer, {0}) : std::get<Expr>(parameter));
  }
  const Buffer next = MakeBuffer("next", in.weights->dtype, {});
  arguments.insert(arguments.end(),
                   {first, Load(next, {in.passes() * index * step * in.prefetches()})});
  Body dispatch = {{Invoke{NameForRows(name, 1), arguments}}};
  for (int count = 2; count <= in.tile.rows; ++count) {
    dispatch = {
        {If{Equal(height, count), {{Invoke{NameForRows(name, count), arguments}}}, dispatch}}};
  }
  Body each = {{Let{first, index * fewest + Min(index, taller)}},
               {Let{height, fewest + Cast(DType::kInt64, Less(index, taller))}}};
  Append(each, std::move(dispatch));
  return in.Helper(
      name, {rows, next},
      {{Let{tiles, CeilDivide(rows, in.tile.rows)}},
       {Let{fewest, rows / tiles}},
       {Let{taller, rows - fewest * tiles}},
       {Let{step, Min(CeilDivide(in.ahead_step, tiles), kCacheLine / ByteSize(in.weights->dtype))}},
       {For{index, tiles, std::move(each)}}});
}

// The name of the helper for a whole block. The dots keep it apart from any that a script can
// write.
std::string AddHelpers(Program& program, const Microkernel& kernel) {
  const DType left = kernel.left->dtype;
  const DType weights = kernel.weights->dtype;
  const std::string stem = absl::StrCat("product.", std::string(Name(left)),
                                        left == weights ? "" : "." + std::string(Name(weights)),
                                        ".", kernel.tile.columns, kernel.is_dense ? "" : ".strided",
                                        kernel.lists_rows ? ".listed" : "");
  for (int number = 1;; ++number) {
    const std::string name = number == 1 ? stem : absl::StrCat(stem, ".form", number);
    if (const PrimFunc* known = program.FindKernel(NameForRows(name, 1))) {
      if (PrintWithoutNames(*known) == PrintWithoutNames(kernel.ForRows(known->name, 1)))
        return name;
      continue;
    }
    for (int rows = 1; rows <= kernel.tile.rows; ++rows)
      program.kernels.push_back(kernel.ForRows(NameForRows(name, rows), rows));
    program.kernels.push_back(BlockKernel(name, kernel));
    return name;
  }
}

}  // namespace

const ProductCounters& Counters() {
  static const auto& counters = *new ProductCounters;
  return counters;
}

Expr PlainPanel(const Expr& first, const Tile& tile) {
  return Load(first->buffer, {first[0] + Counters().step * tile.columns + Counters().lane});
}

Expr AfterPanel(const Tile& tile, const BlockProduct& product) {
  return Microkernel(tile, product).WeightsAfter(product.depth);
}

Stmt InvokeMicrokernel(Program& program, const Tile& tile, const BlockProduct& product) {
  const Microkernel kernel(tile, product);
  const int64_t fetched =
      product.next ? int64_t{kernel.unroll} * tile.columns : kernel.weights_in_pass;
  const int64_t ahead_step = product.prefetches ? fetched / kernel.prefetches() : 0;
  Exprs arguments = {product.left, product.row_stride, product.depth_stride,
                     product.sums, product.depth,      product.accumulates,
                     ahead_step};
  arguments.insert(arguments.end(), kernel.captured_values.begin(), kernel.captured_values.end());
  arguments.insert(arguments.end(),
                   {product.rows, product.next.value_or(kernel.WeightsAfter(product.depth))});
  return {Invoke{AddHelpers(program, kernel), std::move(arguments)}};
}

}  // namespace limber::compiler
