// Gives a call's results the names that the command line shows.
#ifndef LIMBER_TOOLS_CLI_RESULTS_H_
#define LIMBER_TOOLS_CLI_RESULTS_H_

#include <optional>
#include <string>
#include <vector>

#include "limber/signature.h"
#include "limber/value.h"

namespace limber::tools::cli {

struct Result {
  std::string name;
  Value value;
  std::optional<DType> declared_dtype;
};

// Tuples and sequences are flattened.
std::vector<Result> NamedResults(const Value& value, const Signature& signature);

}  // namespace limber::tools::cli

#endif  // LIMBER_TOOLS_CLI_RESULTS_H_
