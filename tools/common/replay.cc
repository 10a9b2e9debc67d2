// NumPy has no exact form for bfloat16 or for arbitrary strings. So the one is stored as uint16,
// and the other as bytes, and the JSON says how to restore them.
#include "tools/common/replay.h"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <utility>

#include "absl/strings/str_join.h"
#include "tools/common/failure.h"

namespace limber::tools {
namespace {

using nlohmann::json;

constexpr char kRecordName[] = "limber.replay";

Value BytesOf(const std::string& text) {
  return OrFail(
      OrFail(Value::BorrowTensor(DType::kUInt8, {std::ssize(text)}, text.data())).Owned());
}

std::string_view TextOf(const Value& bytes) {
  if (!bytes.is_tensor()) Fail("expected bytes, but got %s", Describe(bytes));
  return {static_cast<const char*>(bytes.data()), static_cast<size_t>(bytes.byte_size())};
}

// Notes in `form` what Restored needs.
Value Stored(const Value& input, json& form) {
  if (input.is_strings()) {
    form["shape"] = std::vector(input.shape().begin(), input.shape().end());
    json& lengths = form["lengths"] = json::array();
    for (const std::string& text : input.strings()) lengths.push_back(text.size());
    return BytesOf(absl::StrJoin(input.strings(), ""));
  }
  if (input.dtype() != DType::kBFloat16) return input;
  form["dtype"] = "bfloat16";
  return input.View(DType::kUInt16, input.shape(), 0);
}

Value Restored(const Value& array, const json& form) {
  if (form.contains("dtype") && array.dtype() == DType::kUInt16)
    return array.View(DType::kBFloat16, array.shape(), 0);
  if (!form.contains("lengths")) return array;
  std::string_view rest = TextOf(array);
  std::vector<std::string> strings;
  for (const size_t length : form.at("lengths"))
    rest.remove_prefix(strings.emplace_back(rest.substr(0, length)).size());
  return OrFail(
      Value::NewStrings(form.at("shape").get<std::vector<int64_t>>(), std::move(strings)));
}

}  // namespace

std::vector<NamedArray> Pack(const Replay& replay) {
  json record = {{"model", replay.model},
                 {"version", replay.version},
                 {"function", replay.function},
                 {"module", replay.module_file},
                 {"script", replay.script_file},
                 {"error", replay.error},
                 {"memory_limit", replay.memory_limit},
                 {"inputs", json::array()}};
  std::vector<NamedArray> arrays;
  for (const auto& [name, input] : replay.inputs)
    arrays.push_back({name, Stored(input, record["inputs"].emplace_back())});
  arrays.push_back(
      {kRecordName, BytesOf(record.dump(-1, ' ', false, json::error_handler_t::replace))});
  return arrays;
}

Replay ReadReplay(const std::string& path) try {
  std::vector<NamedArray> arrays = ReadNpz(path);
  if (arrays.empty() || arrays.back().name != kRecordName)
    Fail("%s: this is not a request that `limber serve --keep-failures` has saved", path);
  const json record = json::parse(TextOf(arrays.back().tensor));
  arrays.pop_back();
  for (size_t i = 0; i < arrays.size(); ++i)
    arrays[i].tensor = Restored(arrays[i].tensor, record.at("inputs").at(i));
  return {record.at("model"),  record.at("version"), record.at("function"),     record.at("module"),
          record.at("script"), record.at("error"),   record.at("memory_limit"), std::move(arrays)};
} catch (const json::exception& error) {
  Fail("%s: its record is damaged: %s", path, error.what());
}

}  // namespace limber::tools
