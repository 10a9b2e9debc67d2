// Nothing in a file is trusted: each size is checked against the data that is really there before
// anything is allocated.

#include "compiler/frontend/onnx/file/tensors.h"

#include <algorithm>
#include <span>
#include <utility>

#include "compiler/ops/common/tensor.h"

namespace limber::compiler::onnx {
namespace {

constexpr std::pair<int, DType> kDTypeCodes[] = {
    {1, DType::kFloat32},   {2, DType::kUInt8},    {3, DType::kInt8},    {4, DType::kUInt16},
    {5, DType::kInt16},     {6, DType::kInt32},    {7, DType::kInt64},   {9, DType::kBool},
    {10, DType::kFloat16},  {11, DType::kFloat64}, {12, DType::kUInt32}, {13, DType::kUInt64},
    {16, DType::kBFloat16},
};
constexpr int kStringCode = 8;

void RequireElementCount(DType dtype, const std::vector<int64_t>& shape, size_t count) {
  if (const int64_t needed = Stated(dtype, shape).element_count(); needed != count) {
    Fail("malformed tensor: the shape ", ShapeText(shape), " needs ", needed,
         " elements, but the file holds ", count);
  }
}

Atom ReadElements(const file::Tensor& tensor, DType dtype, const std::vector<int64_t>& shape,
                  const std::string& name, const ExternalData& external) {
  const auto from_file = [&](const vm::InputFile& input, int64_t offset) {
    Atom constant = NewConstant(dtype, shape, name);
    const Value& value = constant.tensor();
    const absl::Status status = input.Read(value.data(), value.byte_size(), offset);
    if (!status.ok()) Fail(status.message());
    return constant;
  };
  if (tensor.data_location() == kExternalLocation) {
    const auto [input, offset] = external.Find(EntriesOf(tensor), Stated(dtype, shape).byte_size());
    return from_file(input, offset);
  }
  if (const size_t bytes = tensor.has_raw_size() ? tensor.raw_size() : tensor.raw_data().size()) {
    const size_t size = ByteSize(dtype);
    if (bytes % size != 0) Fail("malformed tensor: its data ends within an element");
    if (!tensor.has_raw_size())
      return FromItems(dtype, shape, name, tensor.raw_data().data(), bytes / size, size);
    RequireElementCount(dtype, shape, bytes / size);
    return from_file(external.ModelFile(tensor.raw_size()), tensor.raw_offset());
  }
  const auto from = [&](const auto& field) {
    return FromItems(dtype, shape, name, field.data(), field.size(), sizeof(*field.data()));
  };
  switch (dtype) {
    case DType::kFloat32:
      return from(tensor.float_data());
    case DType::kFloat64:
      return from(tensor.double_data());
    case DType::kInt64:
      return from(tensor.int64_data());
    case DType::kUInt32:
    case DType::kUInt64:
      return from(tensor.uint64_data());
    default:
      return from(tensor.int32_data());
  }
}

Atom ReadNarrowBytes(const file::Tensor& tensor, const NarrowTensor& narrow,
                     const std::string& name, const ExternalData& external) {
  const int in_byte = 8 / narrow.type->bits;
  const int64_t count = Stated(DType::kUInt8, narrow.shape).element_count();
  Atom bytes = ReadElements(tensor, DType::kUInt8,
                            {count / in_byte + (count % in_byte > 0 ? 1 : 0)}, name, external);
  if (IsSigned(narrow.type->dtype)) {
    const uint8_t signs = narrow.type->bits == 4 ? 0x88 : 0xaa;
    for (uint8_t& byte :
         std::span(static_cast<uint8_t*>(bytes.tensor().data()), bytes.tensor().element_count()))
      byte ^= signs;
  }
  return bytes;
}

}  // namespace

Value Stated(DType dtype, const std::vector<int64_t>& shape) {
  absl::StatusOr<Value> stated = Value::BorrowTensor(dtype, shape, &shape);
  if (!stated.ok()) Fail("malformed tensor: ", stated.status().message());
  return *std::move(stated);
}

Atom FromItems(DType dtype, const std::vector<int64_t>& shape, const std::string& name,
               const void* items, size_t count, size_t item_size) {
  RequireElementCount(dtype, shape, count);
  Atom constant = NewConstant(dtype, shape, name);
  auto* data = static_cast<char*>(constant.tensor().data());
  const auto* source = static_cast<const char*>(items);
  const size_t size = ByteSize(dtype);
  if (size == item_size) {
    std::copy_n(source, count * size, data);
  } else {
    for (size_t i = 0; i < count; ++i) std::copy_n(source + i * item_size, size, data + i * size);
  }
  return constant;
}

ExternalEntries EntriesOf(const file::Tensor& tensor) {
  ExternalEntries entries;
  for (const file::Entry& entry : tensor.external_data()) entries[entry.key()] = entry.value();
  return entries;
}

Atom ReadTensor(const file::Tensor& tensor, const std::string& name, const ExternalData& external,
                NarrowTensors& narrow_tensors, Strings& strings) {
  const std::vector<int64_t> shape(tensor.dims().begin(), tensor.dims().end());
  if (tensor.data_type() == kStringCode) {
    if (Stated(DType::kInt64, shape).element_count() != tensor.string_data_size())
      Fail("malformed tensor: ", tensor.string_data_size(), " strings cannot have the shape ",
           ShapeText(shape));
    return strings.Add({tensor.string_data().begin(), tensor.string_data().end()}, shape, name);
  }
  if (const NarrowTensor narrow = {FindNarrowType(tensor.data_type()), shape};
      narrow.type != nullptr) {
    return narrow_tensors.emplace(ReadNarrowBytes(tensor, narrow, name, external), narrow)
        .first->first;
  }
  Atom constant = ReadElements(tensor, DTypeFromCode(tensor.data_type()), shape, name, external);
  if (const Value& value = constant.tensor(); value.dtype() == DType::kBool) {
    for (char& byte : std::span(static_cast<char*>(value.data()), value.element_count())) {
      byte = static_cast<char>(byte != 0);
    }
  }
  return constant;
}

DType DTypeFromCode(int64_t code) {
  for (const auto& [known, dtype] : kDTypeCodes) {
    if (known == code) return dtype;
  }
  Fail("the element type ", code == kStringCode ? "string" : absl::StrCat("number ", code),
       " is not supported", code == kStringCode || FindNarrowType(code) != nullptr ? " here" : "");
}

Outline OutlineFromCode(int64_t code) {
  if (code == kStringCode) return {.dtype = DType::kInt64, .is_text = true};
  const NarrowType* narrow = FindNarrowType(code);
  return {narrow != nullptr ? narrow->dtype : DTypeFromCode(code)};
}

}  // namespace limber::compiler::onnx
