// The .npy format: a magic string, a version, a Python dictionary as text, and the elements.
#include <algorithm>
#include <cerrno>
#include <cstring>
#include <filesystem>
#include <fstream>

#include "absl/strings/escaping.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "limber/elements.h"
#include "tools/common/failure.h"
#include "tools/common/numpy_files.h"

namespace limber::tools {
namespace {

constexpr std::string_view kMagic = "\x93NUMPY";
constexpr size_t kHeaderAlignment = 64;
constexpr uint32_t kLongestHeader = 1 << 16;

struct Layout {
  DType dtype = DType::kBool;
  bool big_endian = false;
  bool fortran_order = false;
  std::vector<int64_t> shape;
};

// "f4", "b1".
std::string TypeCode(DType dtype) {
  const char* letter = IsFloat(dtype) ? "f" : IsSigned(dtype) ? "i" : IsUnsigned(dtype) ? "u" : "b";
  return absl::StrCat(dtype == DType::kBFloat16 ? "V" : letter, ByteSize(dtype));
}

DType ParseTypeCode(const std::string& description) {
  const size_t start = std::min(description.find_first_not_of("<>|="), description.size());
  for (int i = 0; i < kDTypeCount; ++i) {
    if (TypeCode(static_cast<DType>(i)) == description.substr(start)) return static_cast<DType>(i);
  }
  Fail("arrays of type '%s' are not supported", absl::CHexEscape(description));
}

// The text between `opening`, which includes a key, and the next of `closers`.
std::string Field(const std::string& header, const std::string& opening, const char* closers) {
  const size_t start = header.find(opening);
  const size_t end = start == std::string::npos
                         ? std::string::npos
                         : header.find_first_of(closers, start + opening.size());
  if (end == std::string::npos) Fail("the header is damaged, or the array has named fields");
  return header.substr(start + opening.size(), end - start - opening.size());
}

Layout ParseHeader(const std::string& text) {
  const std::string header = absl::StrReplaceAll(text, {{" ", ""}, {"\"", "'"}});
  const std::string description = Field(header, "'descr':'", "'");
  const std::string order = Field(header, "'fortran_order':", ",}");
  if (order != "True" && order != "False") Fail("the header's fortran_order is damaged");
  Layout layout = {ParseTypeCode(description), description.starts_with('>'), order == "True"};
  const std::vector<std::string> sizes =
      absl::StrSplit(Field(header, "'shape':(", ")"), ',', absl::SkipEmpty());
  for (const std::string& size : sizes) {
    if (!absl::SimpleAtoi(size, &layout.shape.emplace_back()))
      Fail("the header's shape is damaged");
  }
  return layout;
}

// `source` has its shape's first axis fastest.
Value FromFortranOrder(const Value& source) {
  Value result = OrFail(Value::NewTensor(source.dtype(), source.shape()));
  const int width = ByteSize(source.dtype());
  for (int64_t from = 0, count = source.element_count(); from < count; ++from) {
    int64_t to = 0;
    int64_t rest = from;
    for (int64_t size : source.shape()) {
      to = to * size + rest % size;
      rest /= size;
    }
    std::memcpy(static_cast<char*>(result.data()) + to * width,
                static_cast<const char*>(source.data()) + from * width, width);
  }
  return result;
}

Value Normalize(Value tensor, const Layout& layout) {
  const std::span bytes(static_cast<uint8_t*>(tensor.data()), tensor.byte_size());
  const int width = ByteSize(layout.dtype);
  if (layout.big_endian) {
    for (size_t i = 0; i < bytes.size(); i += width) std::ranges::reverse(bytes.subspan(i, width));
  }
  if (layout.dtype == DType::kBool) {
    for (uint8_t& byte : bytes) byte = byte != 0 ? 1 : 0;
  }
  return layout.fortran_order ? FromFortranOrder(tensor) : tensor;
}

}  // namespace

Value ParseNpy(uint64_t size, absl::FunctionRef<void(void*, uint64_t)> read) {
  const auto take = [&](uint64_t bytes) {
    if (bytes > size) Fail("the file is truncated");
    std::string text(bytes, '\0');
    read(text.data(), bytes);
    size -= bytes;
    return text;
  };
  if (size < kMagic.size() || take(kMagic.size()) != kMagic) Fail("not a .npy file");
  const int version = static_cast<uint8_t>(take(2)[0]);
  if (version < 1 || version > 3) Fail(".npy version %d is not one of 1 to 3", version);
  uint32_t header_bytes = 0;
  take(version == 1 ? 2 : 4).copy(reinterpret_cast<char*>(&header_bytes), sizeof header_bytes);
  if (header_bytes > kLongestHeader) Fail("a header of %d bytes is too long", header_bytes);
  const Layout layout = ParseHeader(take(header_bytes));

  // A borrowed tensor checks the shape, and gives its size before anything is allocated.
  const uint64_t bytes =
      OrFail(Value::BorrowTensor(layout.dtype, layout.shape, nullptr)).byte_size();
  if (bytes != size) {
    Fail("the file is %s: %s %s takes %d bytes, and it has %d",
         bytes > size ? "truncated" : "too long", Name(layout.dtype), ShapeText(layout.shape),
         bytes, size);
  }
  Value tensor = OrFail(Value::NewTensor(layout.dtype, layout.shape));
  read(tensor.data(), bytes);
  return Normalize(std::move(tensor), layout);
}

Value ReadNpy(const std::string& path) {
  return About(path, [&] {
    std::error_code error;
    const uint64_t size = std::filesystem::file_size(path, error);
    if (error) Fail("%s", error.message());
    std::ifstream file(path, std::ios::binary);
    if (!file) Fail("%s", std::strerror(errno));
    return ParseNpy(size, [&](void* buffer, uint64_t bytes) {
      if (!file.read(static_cast<char*>(buffer), static_cast<std::streamsize>(bytes))) {
        Fail("the file cannot be read to its end");
      }
    });
  });
}

std::string NpyHeader(const Value& tensor) {
  std::string text = absl::StrFormat("{'descr': '<%s', 'fortran_order': False, 'shape': %s, }",
                                     TypeCode(tensor.dtype()), ShapeText(tensor.shape()));
  const size_t unpadded = kMagic.size() + 4 + text.size() + 1;
  text.append(-unpadded % kHeaderAlignment, ' ').append("\n");
  const std::string version_and_length = {1, 0, static_cast<char>(text.size() & 0xff),
                                          static_cast<char>(text.size() >> 8)};
  return std::string(kMagic) + version_and_length + text;
}

Value AsArray(const Value& value, std::optional<DType> dtype) {
  using Kind = Value::Kind;
  if (value.is_tensor()) {
    if (value.dtype() != DType::kBFloat16) return value;
    Value wide = OrFail(Value::NewTensor(DType::kFloat32, value.shape()));
    for (int64_t i = 0, count = wide.element_count(); i < count; ++i)
      SetReal(wide, i, RealAt(value, i));
    return wide;
  }
  if (value.is(Kind::kShape)) {
    Value tensor = OrFail(Value::NewTensor(DType::kInt64, {value.rank()}));
    std::ranges::copy(value.shape(), static_cast<int64_t*>(tensor.data()));
    return tensor;
  }
  if (!value.is(Kind::kBool) && !value.is(Kind::kInt) && !value.is(Kind::kFloat)) {
    Fail("%s cannot be saved as an array", Describe(value));
  }
  Value tensor = OrFail(Value::NewTensor(dtype.value_or(value.dtype()), {}));
  if (value.is(Kind::kFloat)) {
    SetReal(tensor, 0, value.real());
  } else {
    SetInteger(tensor, 0, value.integer());
  }
  return AsArray(tensor);
}

void WriteNpy(const std::string& path, const Value& value) {
  const Value array = AsArray(value);
  std::ofstream file(path, std::ios::binary);
  file << NpyHeader(array);
  if (!file.write(static_cast<const char*>(array.data()), array.byte_size()).flush()) {
    Fail("%s: cannot write: %s", path, std::strerror(errno));
  }
}

}  // namespace limber::tools
