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
  int64_t characters = 0;  // If it holds strings: in each, as uint8 for bytes or uint32 for text.
  bool big_endian = false;
  bool fortran_order = false;
  std::vector<int64_t> shape;
};

// A path converts between encodings, and throws if the text is not valid.
std::string ToUtf8(const std::u32string& text) try {
  return std::filesystem::path(text).string();
} catch (const std::filesystem::filesystem_error&) {
  Fail("a string is not valid Unicode");
}

std::u32string FromUtf8(const std::string& text) try {
  return std::filesystem::path(text).u32string();
} catch (const std::filesystem::filesystem_error&) {
  Fail("a string is not valid UTF-8");
}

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
  Layout layout = {.big_endian = description.starts_with('>'), .fortran_order = order == "True"};
  if (const size_t letter = description.find_first_of("SU"); letter == 1) {
    layout.dtype = description[1] == 'S' ? DType::kUInt8 : DType::kUInt32;
    if (!absl::SimpleAtoi(description.substr(2), &layout.characters) || layout.characters < 1)
      Fail("the header's type is damaged");
  } else {
    layout.dtype = ParseTypeCode(description);
  }
  const std::vector<std::string> sizes =
      absl::StrSplit(Field(header, "'shape':(", ")"), ',', absl::SkipEmpty());
  for (const std::string& size : sizes) {
    if (!absl::SimpleAtoi(size, &layout.shape.emplace_back()))
      Fail("the header's shape is damaged");
  }
  // Characters lie side by side in either order.
  if (layout.characters > 0)
    layout.shape.insert(layout.fortran_order ? layout.shape.begin() : layout.shape.end(),
                        layout.characters);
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

// The characters are the last axis of `padded`, or its first if the file had Fortran's order.
Value ToStrings(const Value& padded, const Layout& layout) {
  const int64_t count = padded.element_count() / layout.characters;
  std::vector<std::string> strings(count);
  for (int64_t i = 0; i < count; ++i) {
    std::u32string text;
    for (int64_t k = 0; k < layout.characters; ++k)
      text += static_cast<char32_t>(
          IntegerAt(padded, layout.fortran_order ? k * count + i : i * layout.characters + k));
    text.erase(text.find_last_not_of(U'\0') + 1);
    strings[i] =
        layout.dtype == DType::kUInt8 ? std::string(text.begin(), text.end()) : ToUtf8(text);
  }
  return OrFail(Value::NewStrings(
      padded.shape().subspan(layout.fortran_order ? 1 : 0, padded.rank() - 1), std::move(strings)));
}

// As code points, with one more axis.
Value Padded(const Value& strings) {
  std::vector<std::u32string> texts;
  int64_t longest = 1;
  for (const std::string& text : strings.strings())
    longest = std::max(longest, std::ssize(texts.emplace_back(FromUtf8(text))));
  Value padded = OrFail(Value::NewTensor(DType::kUInt32, {std::ssize(texts), longest}));
  auto* next = static_cast<uint32_t*>(padded.data());
  for (const std::u32string& text : texts)
    next = std::fill_n(std::ranges::copy(text, next).out, longest - std::ssize(text), 0);
  return padded;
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
  tensor = Normalize(std::move(tensor), layout);
  return layout.characters > 0 ? ToStrings(tensor, layout) : tensor;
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

NpyFile ToNpy(const Value& value) {
  const Value array = AsArray(value);
  const Value elements = array.is_strings() ? Padded(array) : array;
  const std::string type =
      array.is_strings() ? absl::StrCat("U", elements.shape()[1]) : TypeCode(array.dtype());
  std::string text = absl::StrFormat("{'descr': '<%s', 'fortran_order': False, 'shape': %s, }",
                                     type, ShapeText(array.shape()));
  const size_t unpadded = kMagic.size() + 4 + text.size() + 1;
  text.append(-unpadded % kHeaderAlignment, ' ').append("\n");
  const std::string version_and_length = {1, 0, static_cast<char>(text.size() & 0xff),
                                          static_cast<char>(text.size() >> 8)};
  return {std::string(kMagic) + version_and_length + text, elements};
}

Value AsArray(const Value& value, std::optional<DType> dtype) {
  using Kind = Value::Kind;
  if (value.is_strings()) return value;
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
  const auto [header, array] = ToNpy(value);
  std::ofstream file(path, std::ios::binary);
  file << header;
  if (!file.write(static_cast<const char*>(array.data()), array.byte_size()).flush()) {
    Fail("%s: cannot write: %s", path, std::strerror(errno));
  }
}

}  // namespace limber::tools
