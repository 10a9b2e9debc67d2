// An inference request and its reply, whichever transport carries them.
#ifndef LIMBER_TOOLS_SERVER_PROTOCOL_MESSAGES_H_
#define LIMBER_TOOLS_SERVER_PROTOCOL_MESSAGES_H_

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "limber/value.h"

namespace limber::server {

using Clock = std::chrono::steady_clock;

struct NamedTensor {
  std::string name;
  Value tensor;
  bool is_binary = false;  // For an output over HTTP.
  int64_t classes = 0;     // If above 0, the output is wanted as so many of its best classes.
};

// A request's place in a sequence.
struct SequenceStep {
  // As in Triton, 0 and "" are no id.
  bool has_id() const { return id != Id(uint64_t{0}) && id != Id(""); }
  // A string is in quotes.
  std::string IdText() const;

  using Id = std::variant<uint64_t, std::string>;
  Id id = uint64_t{0};
  bool starts = false;
  bool ends = false;
};

struct Request {
  std::string id;
  std::vector<NamedTensor> inputs;
  // A body with no JSON: the elements of the model's only input.
  std::optional<std::string> raw_input;
  std::vector<NamedTensor> outputs;  // Without tensors. None means all.
  bool are_outputs_binary = false;   // When none is named.
  std::optional<double> timeout_seconds;
  SequenceStep step;
};

struct Reply {
  std::string model;
  std::string version;
  std::string id;
  std::vector<NamedTensor> outputs;
};

// The protocol's element types are the dtypes, and BYTES for strings, which have no dtype.
using Datatype = std::optional<DType>;
inline Datatype DatatypeOf(const Value& array) {
  return array.is_strings() ? Datatype() : array.dtype();
}
// "FP32".
std::string_view DatatypeName(Datatype datatype);

// Appends the raw form of a tensor or of strings. There, each string follows its 32-bit length.
void AppendRaw(const Value& array, std::string& bytes);
int64_t RawSize(const Value& array);

// An input as a request declares it. Every method throws a Refusal that names it.
class InputReader {
 public:
  InputReader(std::string name, std::string_view datatype, std::vector<int64_t> shape);

  Datatype datatype() const { return is_text_ ? Datatype() : dtype_; }

  NamedTensor FromBytes(std::string_view bytes);

  // Element by element. Nothing is allocated unless `count` fits the shape.
  void Expect(size_t count);
  void Add(int64_t value);
  void Add(uint64_t value);
  void Add(double value);
  void Add(std::string_view text) { texts_.emplace_back(text); }
  NamedTensor Finish();

  [[noreturn]] void Fail(const std::string& why) const;

 private:
  std::string name_;
  DType dtype_ = DType::kBool;
  bool is_text_ = false;
  std::vector<std::string> texts_;
  std::vector<int64_t> shape_;
  int64_t count_ = 0;
  Value tensor_;
  int64_t added_ = 0;
};

// Refuses a parameter that asks for what the server does not do. Others are ignored.
void CheckParameter(std::string_view name);

}  // namespace limber::server

#endif  // LIMBER_TOOLS_SERVER_PROTOCOL_MESSAGES_H_
