// What a module says about its functions' parameters and results.
#ifndef LIMBER_SIGNATURE_H_
#define LIMBER_SIGNATURE_H_

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "limber/dtype.h"
#include "limber/source_location.h"

namespace limber {

// A fixed size, or an expression such as "2 * n + 1". With neither, the size is free.
struct Dimension {
  std::optional<int64_t> size;
  std::string text;
  std::string label = {};  // What an ONNX model calls this dimension of an output.
};

// A description only: the checks themselves are in the function's bytecode.
struct ValueType {
  // A sequence is a tuple of any length, and an optional is a value or none.
  enum class Kind : uint8_t {
    kAny,
    kTensor,
    kShape,
    kScalar,
    kTuple,
    kFunction,
    kStrings,
    kSequence,
    kOptional
  };

  Kind kind = Kind::kAny;
  std::optional<DType> dtype;  // Of a tensor or a scalar.
  std::optional<std::vector<Dimension>>
      dimensions;                // Of a tensor, strings or a shape of known rank.
  std::vector<ValueType> items;  // A tuple's, or the one type that a sequence or an optional holds.
  // Where an ONNX model gives each row of a matrix as a map: the key of each column.
  std::vector<std::string> keys = {};
  bool has_integer_keys = false;
};

struct Parameter {
  std::string name;
  ValueType type;
};

// Whether calls can be joined along the first axis of every tensor, and each still get the result
// that it would get alone.
struct Rows {
  // A module file stores these numbers.
  enum class Kind : uint8_t { kUnknown, kIndependent, kMixed };

  // The proof covers no larger batch, since exporters write "to the end" as a large number.
  static constexpr int64_t kMost = 1 << 24;

  Kind kind = Kind::kUnknown;
  // The operator that mixes them, or that the compiler's proof could not get past.
  SourceLocation obstacle = {};
};

struct Signature {
  std::string name;
  std::vector<Parameter> parameters;
  ValueType result;
  // The names of the results, where the source gives them, as an ONNX model does.
  std::vector<std::string> result_names;
  // These follow the others, and have defaults. A call may pass none for one, or stop before it.
  std::vector<Parameter> optional_parameters;
  // An ONNX model's weights, which CompileOptions::weights can replace.
  std::vector<std::string> initializer_names;
  // What an ONNX model says of itself: producer_name, graph_name, domain, description,
  // graph_description and version. `metadata` has the entries whose names its author chose.
  std::map<std::string, std::string> about;
  std::map<std::string, std::string> metadata;
  Rows rows;

  size_t most_arguments() const { return parameters.size() + optional_parameters.size(); }
  // The parameter, optional or not, at a position below most_arguments().
  const Parameter& ParameterAt(size_t position) const {
    return position < parameters.size() ? parameters[position]
                                        : optional_parameters[position - parameters.size()];
  }
};

// What the tools call a result's `count` leaves: `result_names`, if those are as many and distinct,
// and otherwise result_0, result_1 and so on.
std::vector<std::string> ResultNames(const Signature& signature, size_t count);

// "float32[n, 4]", "shape[a, b]", "(int64, any)".
std::string ToString(const ValueType& type);
// "main(x: float32[n, 4], optional bias: float32[4]) -> float32[n]".
std::string ToString(const Signature& signature);

}  // namespace limber

#endif  // LIMBER_SIGNATURE_H_
