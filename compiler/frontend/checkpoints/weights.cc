// Each tensor is read straight into its constant, in the form in which it is stored.

#include "compiler/frontend/checkpoints/weights.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_replace.h"
#include "limber/value.h"
#include "vm/base/elements.h"

namespace limber::compiler::checkpoints {
namespace {

// Of the first axis, which a block never crosses unless it is the only one.
Atom ReadRows(const std::string& name, const StoredTensor& stored, const RowOrder& rows) {
  std::vector<int64_t> shape = stored.shape;
  if (const BlockFormat* format = stored.format)
    shape.back() = shape.back() / format->elements * format->bytes;
  if (!rows.empty()) shape[0] = std::ssize(rows);
  const Atom constant = NewConstant(stored.dtype.value_or(DType::kUInt8), shape, name);
  auto* out = static_cast<char*>(constant.tensor().data());
  if (rows.empty()) ReadBytes(*stored.file, out, stored.bytes, stored.offset);
  const int64_t bytes = stored.bytes / stored.shape[0];
  for (const int64_t row : rows)
    ReadBytes(*stored.file, std::exchange(out, out + bytes), bytes, stored.offset + row * bytes);
  return constant;
}

}  // namespace

const std::vector<int64_t>& Weights::Shape(const std::string& name,
                                           const std::vector<int64_t>& shape) const {
  const auto found = tensors_.find(name);
  if (found == tensors_.end()) Fail("the tensor ", name, " is missing");
  const StoredTensor& stored = found->second;
  if (!stored.dtype && (stored.format == nullptr || shape.size() == 1))
    Fail("the tensor ", name, " has the type ", stored.type, ", which is not supported");
  const auto fits = [](int64_t size, int64_t wanted) {
    return size > 0 && (wanted < 0 || size == wanted);
  };
  if (!std::ranges::equal(stored.shape, shape, fits)) {
    Fail("the tensor ", name, " is ", ShapeText(stored.shape), ", but the settings make it ",
         absl::StrReplaceAll(ShapeText(shape), {{"-1", "any"}}));
  }
  return stored.shape;
}

Matrix Weights::Read(Builder& builder, const std::string& name, const RowOrder& rows) const {
  const StoredTensor& stored = tensors_.at(name);
  const Tensor data(builder, ReadRows(name, stored, rows));
  if (stored.format == nullptr) return {data.Wide()};
  const Quantized parts = stored.format->Read(data, {data.size(0), stored.shape[1]});
  return {parts.Decoded(DType::kFloat32), parts.blocks.back()};
}

std::vector<double> Weights::ReadNumbers(const std::string& name) const {
  const Atom constant = ReadRows(name, tensors_.at(name), {});
  std::vector<double> numbers(constant.tensor().element_count());
  for (int64_t i = 0; i < std::ssize(numbers); ++i)
    numbers[i] = LoadReal(constant.dtype(), constant.tensor().data(), i);
  return numbers;
}

}  // namespace limber::compiler::checkpoints
