// The wording of the importer's one error.

#include "compiler/frontend/common/problems.h"

#include <algorithm>

#include "absl/strings/str_join.h"
#include "compiler/ir/error.h"

namespace limber::compiler {
namespace {

constexpr ptrdiff_t kNamesPerLine = 5;

std::string DescribePlaces(const std::string& kind, const std::vector<std::string>& names) {
  const ptrdiff_t shown = std::min(std::ssize(names), kNamesPerLine);
  const ptrdiff_t hidden = std::ssize(names) - shown;
  return absl::StrCat(kind, names.size() > 1 ? "s \"" : " \"",
                      absl::StrJoin(names.begin(), names.begin() + shown, "\", \""), "\"",
                      hidden > 0 ? absl::StrCat(" and ", hidden, " more") : "");
}

}  // namespace

void Problems::Add(const std::string& kind, const std::string& name, const std::string& message) {
  std::vector<std::string>& names = places_[{message, kind}];
  // Only those that are shown are searched, which keeps a long list linear.
  const auto shown = names.begin() + std::min(std::ssize(names), kNamesPerLine);
  if (std::find(names.begin(), shown, name) == shown) names.push_back(name);
}

void Problems::Attempt(const std::string& kind, const std::string& name,
                       absl::FunctionRef<void()> work) {
  try {
    work();
  } catch (const CompileError& error) {
    Add(kind, name, error.what());
  }
}

void Problems::ThrowIfAny() const {
  if (empty()) return;
  std::string text = "cannot import the model:";
  for (const auto& [problem, names] : places_) {
    absl::StrAppend(&text, "\n  ", problem.first, " (", DescribePlaces(problem.second, names), ")");
  }
  Fail(text);
}

}  // namespace limber::compiler
