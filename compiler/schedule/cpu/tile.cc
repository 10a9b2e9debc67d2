// Chooses tiles from the target's registers and instructions.

#include "compiler/schedule/cpu/tile.h"

#include <algorithm>
#include <numeric>
#include <optional>

namespace limber::compiler {
namespace {

// Each row needs an address, and with more than this many they no longer fit in registers.
constexpr int kMostRows = 8;

}  // namespace

Tile ChooseTile(const vm::Target& target, DType dtype, const Expr& columns) {
  const int lanes = target.vector_bytes / ByteSize(dtype);
  // Three quarters of the registers hold sums. The rest hold a row of the panel and one factor.
  const int sums = target.vector_registers * 3 / 4;
  int vectors = sums / 6;
  if (const std::optional<int64_t> total = columns.AsInteger()) {
    const int64_t width = int64_t{vectors} * lanes;
    const int64_t padding = (width - *total % width) % width;
    if (padding >= lanes && padding * 8 > *total) {
      if (IsFloat(dtype) && *total % (3 * int64_t{lanes}) == 0) {
        vectors = 3;
      } else if (vectors > 2 && padding >= width / 2) {
        vectors /= 2;
      }
    }
    if (*total <= lanes) vectors = 1;
  }
  return {dtype, std::min(sums / vectors, kMostRows), vectors * lanes, lanes};
}

Tile DividingTile(const vm::Target& target, int64_t columns) {
  Tile tile = ChooseTile(target, DType::kFloat32, Symbol("columns"));
  const int sums = tile.rows * tile.columns / tile.lanes;
  tile.columns = static_cast<int>(std::gcd<int64_t>(tile.columns, columns));
  tile.lanes = std::min(tile.lanes, tile.columns);
  tile.rows = std::min(sums * tile.lanes / tile.columns, kMostRows);
  return tile;
}

bool PrefersCrossing(const vm::Target& target) {
  return !target.has_byte_dots() && !target.Has("avx512bw");
}

int ChooseGroup(const vm::Target& target, DType left, DType right) {
  using enum DType;
  if ((left == kUInt8 && right == kInt8) || (left == kInt8 && right == kUInt8)) return 4;
  if (left == kInt16) return right == kInt8 || right == kUInt8 || right == kInt16 ? 2 : 1;
  return left == kBFloat16 && right == kBFloat16 && target.has_bfloat16_dots() ? 2 : 1;
}

}  // namespace limber::compiler
