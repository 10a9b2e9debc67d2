// The table of narrow types.

#include "compiler/frontend/onnx/file/narrow_types.h"

#include <algorithm>

namespace limber::compiler::onnx {
namespace {

constexpr NarrowType kTypes[] = {
    {17, 8, DType::kFloat32, "float8_e4m3fn"},
    {18, 8, DType::kFloat32, "float8_e4m3fnuz"},
    {19, 8, DType::kFloat32, "float8_e5m2"},
    {20, 8, DType::kFloat32, "float8_e5m2fnuz"},
    {21, 4, DType::kUInt8},
    {22, 4, DType::kInt8},
    {23, 4, DType::kFloat32, "float4_e2m1fn"},
    {24, 8, DType::kFloat32, "float8_e8m0fnu"},
    {25, 2, DType::kUInt8},
    {26, 2, DType::kInt8},
};

}  // namespace

const NarrowType* FindNarrowType(int64_t code) {
  const auto* found = std::ranges::find(kTypes, code, &NarrowType::code);
  return found == std::end(kTypes) ? nullptr : found;
}

}  // namespace limber::compiler::onnx
