// Builds tensors from what clients send, trusting none of it.
#include "tools/server/protocol/messages.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>
#include <utility>

#include "absl/strings/str_cat.h"
#include "limber/elements.h"
#include "tools/server/protocol/errors.h"
#include "tools/server/protocol/quoting.h"

namespace limber::server {
namespace {

// In the order of DType.
constexpr std::string_view kDatatypes[kDTypeCount] = {
    "BOOL",   "INT8",   "INT16", "INT32", "INT64", "UINT8", "UINT16",
    "UINT32", "UINT64", "FP16",  "BF16",  "FP32",  "FP64"};

}  // namespace

std::string_view DatatypeName(Datatype datatype) {
  return datatype ? kDatatypes[static_cast<int>(*datatype)] : "BYTES";
}

std::string SequenceStep::IdText() const {
  const std::string* text = std::get_if<std::string>(&id);
  return text != nullptr ? Quoted(*text) : absl::StrCat(std::get<uint64_t>(id));
}

void AppendRaw(const Value& array, std::string& bytes) {
  if (!array.is_strings()) {
    bytes.append(static_cast<const char*>(array.data()), array.byte_size());
    return;
  }
  for (const std::string& text : array.strings()) {
    const auto length = static_cast<uint32_t>(text.size());
    bytes.append(reinterpret_cast<const char*>(&length), sizeof length).append(text);
  }
}

int64_t RawSize(const Value& array) {
  if (!array.is_strings()) return array.byte_size();
  int64_t size = 0;
  for (const std::string& text : array.strings())
    size += static_cast<int64_t>(sizeof(uint32_t) + text.size());
  return size;
}

InputReader::InputReader(std::string name, std::string_view datatype, std::vector<int64_t> shape)
    : name_(std::move(name)), is_text_(datatype == DatatypeName({})), shape_(std::move(shape)) {
  const auto* found = std::ranges::find(kDatatypes, datatype);
  if (found == std::end(kDatatypes) && !is_text_)
    Fail(absl::StrFormat("the datatype '%s' is not supported", datatype));
  if (!is_text_) dtype_ = static_cast<DType>(found - kDatatypes);
  const absl::StatusOr<Value> described = Value::BorrowTensor(dtype_, shape_, nullptr);
  if (!described.ok()) Fail(std::string(described.status().message()));
  count_ = described->element_count();
}

void InputReader::Fail(const std::string& why) const { Refuse("input '%s': %s", name_, why); }

NamedTensor InputReader::FromBytes(std::string_view bytes) {
  if (is_text_) {
    while (!bytes.empty() && std::ssize(texts_) < count_) {
      uint32_t length = 0;
      if (bytes.copy(reinterpret_cast<char*>(&length), sizeof length) + length > bytes.size() ||
          bytes.size() < sizeof length)
        Fail("its last string is cut short");
      Add(bytes.substr(sizeof length, length));
      bytes.remove_prefix(sizeof length + length);
    }
    if (!bytes.empty())
      Fail(absl::StrFormat("%d bytes follow its %d strings", bytes.size(), count_));
    Expect(texts_.size());
    return Finish();
  }
  if (std::ssize(bytes) != count_ * ByteSize(dtype_)) {
    Fail(absl::StrFormat("%s %s takes %d bytes, but %d were sent", DatatypeName(dtype_),
                         ShapeText(shape_), count_ * ByteSize(dtype_), bytes.size()));
  }
  if (dtype_ == DType::kBool &&
      std::ranges::any_of(bytes, [](unsigned char byte) { return byte > 1; })) {
    Fail("a BOOL must be the byte 0 or 1");
  }
  Value tensor = OrRefuse(Value::NewTensor(dtype_, shape_));
  std::ranges::copy(bytes, static_cast<char*>(tensor.data()));
  return {name_, std::move(tensor)};
}

void InputReader::Expect(size_t count) {
  if (count != count_) {
    Fail(absl::StrFormat("shape %s has %d elements, but %d were sent", ShapeText(shape_), count_,
                         count));
  }
  if (!is_text_) tensor_ = OrRefuse(Value::NewTensor(dtype_, shape_));
}

NamedTensor InputReader::Finish() {
  return {name_,
          is_text_ ? OrRefuse(Value::NewStrings(shape_, std::move(texts_))) : std::move(tensor_)};
}

void InputReader::Add(int64_t value) {
  if (dtype_ == DType::kFloat16) return Add(static_cast<double>(value));  // It may overflow.
  SetInteger(tensor_, added_, value);
  const bool is_kept =
      IsFloat(dtype_) || (IntegerAt(tensor_, added_) == value && (value >= 0 || IsSigned(dtype_)));
  if (!is_kept) Fail(absl::StrFormat("%d does not fit in %s", value, DatatypeName(dtype_)));
  ++added_;
}

void InputReader::Add(uint64_t value) {
  if (value <= std::numeric_limits<int64_t>::max()) return Add(static_cast<int64_t>(value));
  if (IsFloat(dtype_)) return Add(static_cast<double>(value));
  if (dtype_ != DType::kUInt64)
    Fail(absl::StrFormat("%d does not fit in %s", value, DatatypeName(dtype_)));
  SetInteger(tensor_, added_++, static_cast<int64_t>(value));
}

void InputReader::Add(double value) {
  constexpr double kLargestExact = 0x1p53;
  SetReal(tensor_, added_, value);
  const bool is_kept = IsFloat(dtype_)
                           ? std::isinf(RealAt(tensor_, added_)) == std::isinf(value)
                           : value == std::trunc(value) && std::abs(value) <= kLargestExact;
  if (!is_kept) Fail(absl::StrFormat("%g does not fit in %s", value, DatatypeName(dtype_)));
  if (IsFloat(dtype_)) {
    ++added_;
    return;
  }
  Add(static_cast<int64_t>(value));
}

void CheckParameter(std::string_view name) {
  if (name.starts_with("shared_memory_")) {
    Refuse("the parameter '%s' is not supported", name);
  }
}

}  // namespace limber::server
