// Fuzzes the .npy reader.

#include "tests/fuzz/targets.h"
#include "tools/common/failure.h"
#include "tools/common/numpy_files.h"

namespace limber::fuzz {
namespace {

// The reader knows the size, so reading past it is a fault, and throws std::out_of_range.
std::string Rewrite(std::string_view file) {
  size_t position = 0;
  const Value tensor = tools::ParseNpy(file.size(), [&](void* buffer, uint64_t bytes) {
    file.copy(static_cast<char*>(buffer), bytes, position);
    position += bytes;
    if (position > file.size()) throw std::out_of_range("the reader passed the end of the file");
  });
  auto [header, elements] = tools::ToNpy(tensor);
  return header.append(static_cast<const char*>(elements.data()), elements.byte_size());
}

}  // namespace

Fault FuzzNpy(std::string_view bytes) {
  std::string written;
  try {
    written = Rewrite(bytes);
  } catch (const tools::Failure&) {
    return std::nullopt;
  }
  if (Rewrite(written) != written) return "the array changes when it is written and read";
  return std::nullopt;
}

}  // namespace limber::fuzz
