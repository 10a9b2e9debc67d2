// Finds keys, and checks the kinds of their values.

#include "compiler/frontend/checkpoints/file/config.h"

#include <cmath>
#include <nlohmann/json.hpp>
#include <utility>

#include "compiler/ir/error.h"

namespace limber::compiler::checkpoints {

Config::Config(std::shared_ptr<const nlohmann::json> root, std::string gguf_prefix)
    : root_(std::move(root)), sections_{root_.get()}, gguf_prefix_(std::move(gguf_prefix)) {}

std::string Config::Key(Name name) const {
  return gguf_prefix_ + std::string(is_gguf() ? name.gguf : name.hub);
}

const nlohmann::json* Config::Find(Name name) const {
  for (const nlohmann::json* section : sections_) {
    const auto found = section->find(Key(name));
    if (found != section->end() && !found->is_null()) return &*found;
  }
  return nullptr;
}

Config Config::Section(std::string_view name) const {
  Config inner = *this;
  if (const nlohmann::json* section = Find({name}))
    inner.sections_.insert(inner.sections_.begin(), section);
  return inner;
}

template <typename Result>
std::optional<Result> Config::Read(Name name, const char* expected) const try {
  const nlohmann::json* value = Find(name);
  return value == nullptr ? std::nullopt : std::optional(value->get<Result>());
} catch (const nlohmann::json::type_error&) {
  Fail("the setting ", Key(name), " must be ", expected);
}

std::optional<int64_t> Config::FindCount(Name name) const {
  const std::optional<double> count = FindNumber(name);
  if (!count) return std::nullopt;
  if (!(*count >= 0 && *count <= INT32_MAX) || *count != std::floor(*count))
    Fail("the setting ", Key(name), " is ", *count, ", but must be a count");
  return static_cast<int64_t>(*count);
}

int64_t Config::Size(Name name, std::optional<int64_t> otherwise) const {
  const int64_t size = FindCount(name).value_or(otherwise.value_or(0));
  if (size == 0) Fail("the setting ", Key(name), " is missing or 0");
  return size;
}

std::optional<double> Config::FindNumber(Name name) const { return Read<double>(name, "a number"); }
std::optional<bool> Config::FindFlag(Name name) const { return Read<bool>(name, "true or false"); }
std::optional<std::string> Config::FindText(Name name) const {
  return Read<std::string>(name, "a string");
}

std::vector<double> Config::Numbers(Name name) const {
  return Read<std::vector<double>>(name, "a list of numbers").value_or(std::vector<double>());
}

std::vector<std::string> Config::Texts(Name name) const {
  return Read<std::vector<std::string>>(name, "a list of strings")
      .value_or(std::vector<std::string>());
}

}  // namespace limber::compiler::checkpoints
