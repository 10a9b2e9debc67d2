// Help with mistyped names, as the compiler and the debugger give it.
#ifndef LIMBER_SUGGESTIONS_H_
#define LIMBER_SUGGESTIONS_H_

#include <string>
#include <string_view>
#include <vector>

namespace limber {

// "; did you mean X?" for the candidate nearest to `name`, or nothing if none is near.
std::string Suggestion(std::string_view name, const std::vector<std::string>& candidates);

}  // namespace limber

#endif  // LIMBER_SUGGESTIONS_H_
