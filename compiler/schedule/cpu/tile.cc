// Chooses tiles from the target's registers and instructions.

#include "compiler/schedule/cpu/tile.h"

#include <algorithm>
#include <numeric>
#include <optional>

#include "vm/base/architectures/architecture.h"
#include "vm/format/dot_products.h"

namespace limber::compiler {
namespace {

// Each row needs an address, and with more than this many they no longer fit in registers.
constexpr int kMostRows = 8;
// The best width for AVX2 and for NEON, and one register of AVX-512.
constexpr int kSharedColumns = 16;

bool HasInstruction(const vm::Target& target, DType left, DType right, bool is_matrix) {
  const vm::DotProduct* product =
      vm::FindDotProduct(IsFloat(left) ? DType::kFloat32 : DType::kInt32, left, right, is_matrix);
  return product != nullptr && target.HasInstructionFor(product->name);
}

}  // namespace

Tile ChooseTile(const vm::Target& target, DType dtype, const Expr& columns) {
  const int lanes = target.vector_bytes / ByteSize(dtype);
  // Three quarters of the registers hold sums. The rest hold a row of the panel and one factor.
  const int sums = target.vector_registers * 3 / 4;
  int vectors = sums / 6;
  if (target.shares_panels) {
    vectors = std::max(kSharedColumns / lanes, 1);
  } else if (const std::optional<int64_t> total = columns.AsInteger()) {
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
  return {dtype, std::clamp(sums / vectors, 1, kMostRows), vectors * lanes, lanes};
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
  return target.level().prefers_crossing && !PartnerOfBytes(target, DType::kInt8);
}

std::optional<DType> PartnerOfBytes(const vm::Target& target, DType bytes) {
  for (const bool is_matrix : {true, false}) {
    for (const DType partner : {bytes, IsSigned(bytes) ? DType::kUInt8 : DType::kInt8}) {
      if (HasInstruction(target, bytes, partner, is_matrix)) return partner;
    }
  }
  return std::nullopt;
}

int ChooseGroup(const vm::Target& target, DType left, DType right) {
  using enum DType;
  if (HasInstruction(target, left, right, /*is_matrix=*/true)) return 8 / ByteSize(left);
  if (HasInstruction(target, left, right, /*is_matrix=*/false)) return 4 / ByteSize(left);
  // These gain even if they are made of other instructions.
  if ((left == kUInt8 && right == kInt8) || (left == kInt8 && right == kUInt8)) return 4;
  return left == kInt16 && (right == kInt8 || right == kUInt8 || right == kInt16) ? 2 : 1;
}

Tile WithGroups(const vm::Target& target, Tile tile, DType factor, int group, bool has_spans) {
  const int vectors = tile.columns / tile.lanes;
  tile.group = group;
  tile.pairs_rows = group * ByteSize(factor) > ByteSize(tile.dtype);
  if (target.architecture().has_memory_operands) {
    if (has_spans) tile.rows = tile.rows * 2 / 3;
    return tile;
  }
  // A vector of weights takes two registers if it is split for want of an instruction, or holds the
  // codes of two steps.
  const bool is_whole = !has_spans && HasInstruction(target, factor, factor, tile.pairs_rows);
  const int weights = vectors * (is_whole ? 1 : 2);
  constexpr int kFactors = 4;
  tile.rows = std::min(
      tile.rows, (target.vector_registers - weights - kFactors) / vectors / (has_spans ? 2 : 1));
  if (tile.pairs_rows) tile.rows -= tile.rows % 2;
  return tile;
}

}  // namespace limber::compiler
