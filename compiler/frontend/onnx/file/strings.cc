// Numbers go by first appearance.

#include "compiler/frontend/onnx/file/strings.h"

#include <algorithm>

#include "absl/strings/str_join.h"
#include "compiler/ops/common/tensor.h"
#include "limber/value.h"

namespace limber::compiler::onnx {

Atom Strings::Add(const std::vector<std::string>& texts, const std::vector<int64_t>& shape,
                  const std::string& name) {
  const Atom constant = NewConstant(DType::kInt64, shape, name);
  auto* next = static_cast<int64_t*>(constant.tensor().data());
  for (const std::string& text : texts) {
    const auto [entry, is_new] = numbers_.try_emplace(text, texts_.size());
    if (is_new) texts_.push_back(text);
    *next++ = entry->second;
  }
  return *constants_.insert(constant).first;
}

Atoms Strings::Table() const {
  const std::string bytes = absl::StrJoin(texts_, "");
  Atoms table = {NewConstant(DType::kUInt8, {std::ssize(bytes)}, "string_bytes"),
                 NewConstant(DType::kInt64, {std::ssize(texts_)}, "string_ends"),
                 NewConstant(DType::kInt64, {std::ssize(texts_)}, "string_order")};
  std::ranges::copy(bytes, static_cast<char*>(table[0].tensor().data()));
  int64_t end = 0;
  std::ranges::transform(texts_, static_cast<int64_t*>(table[1].tensor().data()),
                         [&](const std::string& text) { return end += std::ssize(text); });
  std::ranges::transform(numbers_, static_cast<int64_t*>(table[2].tensor().data()),
                         [](const auto& entry) { return entry.second; });
  return table;
}

}  // namespace limber::compiler::onnx
