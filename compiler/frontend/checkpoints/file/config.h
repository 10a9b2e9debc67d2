// A model's hyperparameters, from config.json or from a GGUF file's metadata.

#ifndef LIMBER_COMPILER_FRONTEND_CHECKPOINTS_FILE_CONFIG_H_
#define LIMBER_COMPILER_FRONTEND_CHECKPOINTS_FILE_CONFIG_H_

#include <cstdint>
#include <memory>
#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace limber::compiler::checkpoints {

// What the two formats call one thing. Either may lack it.
struct Name {
  std::string_view hub;
  std::string_view gguf = {};
};

// A null counts as missing. A value of the wrong kind fails.
class Config {
 public:
  // The keys of a GGUF file start with `gguf_prefix`, which is otherwise empty.
  Config(std::shared_ptr<const nlohmann::json> root, std::string gguf_prefix);

  bool is_gguf() const { return !gguf_prefix_.empty(); }
  // The same, except that it looks first in the object of that name, if there is one.
  Config Section(std::string_view name) const;

  // From 0 to 2^31 - 1.
  std::optional<int64_t> FindCount(Name name) const;
  // Above 0. It fails if there is neither a value nor a default.
  int64_t Size(Name name, std::optional<int64_t> otherwise = std::nullopt) const;
  std::optional<double> FindNumber(Name name) const;
  std::optional<bool> FindFlag(Name name) const;
  std::optional<std::string> FindText(Name name) const;
  // These two are empty if the value is missing.
  std::vector<double> Numbers(Name name) const;
  std::vector<std::string> Texts(Name name) const;
  bool Has(Name name) const { return Find(name) != nullptr; }

 private:
  std::string Key(Name name) const;
  const nlohmann::json* Find(Name name) const;
  template <typename Result>
  std::optional<Result> Read(Name name, const char* expected) const;

  std::shared_ptr<const nlohmann::json> root_;
  std::vector<const nlohmann::json*> sections_;  // The innermost is first.
  std::string gguf_prefix_;
};

}  // namespace limber::compiler::checkpoints

#endif  // LIMBER_COMPILER_FRONTEND_CHECKPOINTS_FILE_CONFIG_H_
