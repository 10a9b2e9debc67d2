// Writes replies. JSON has no NaN or infinity, so those are strings, as in protobuf's JSON.
#include <charconv>
#include <cmath>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "limber/elements.h"
#include "tools/server/protocol/json_codec.h"
#include "tools/server/protocol/quoting.h"

namespace limber::server {
namespace {

void AppendNumber(auto number, std::string& text) {
  char digits[32];
  text.append(digits, std::to_chars(digits, std::end(digits), number).ptr);
}

void AppendElement(const Value& tensor, int64_t index, std::string& text) {
  const DType dtype = tensor.dtype();
  if (tensor.is_strings()) {
    text += Quoted(tensor.strings()[index]);
  } else if (dtype == DType::kBool) {
    text += IntegerAt(tensor, index) != 0 ? "true" : "false";
  } else if (IsSigned(dtype)) {
    AppendNumber(IntegerAt(tensor, index), text);
  } else if (IsUnsigned(dtype)) {
    AppendNumber(static_cast<uint64_t>(IntegerAt(tensor, index)), text);
  } else if (const double real = RealAt(tensor, index); !std::isfinite(real)) {
    text += std::isnan(real) ? "\"NaN\"" : real > 0 ? "\"Infinity\"" : "\"-Infinity\"";
  } else if (real == 0) {
    text += std::signbit(real) ? "-0.0" : "0.0";  // Readers take "-0" for an integer.
  } else if (dtype == DType::kFloat64) {
    AppendNumber(real, text);
  } else {
    AppendNumber(static_cast<float>(real), text);
  }
}

}  // namespace

EncodedReply EncodeReply(const Reply& reply) {
  std::string text = absl::StrCat(R"({"model_name":)", Quoted(reply.model), R"(,"model_version":)",
                                  Quoted(reply.version));
  if (!reply.id.empty()) absl::StrAppend(&text, R"(,"id":)", Quoted(reply.id));
  text += R"(,"outputs":[)";
  bool has_binary = false;
  for (const auto& [name, tensor, is_binary, classes] : reply.outputs) {
    absl::StrAppend(&text, text.ends_with('[') ? "" : ",", R"({"name":)", Quoted(name),
                    R"(,"datatype":")", std::string(DatatypeName(DatatypeOf(tensor))),
                    R"(","shape":[)", absl::StrJoin(tensor.shape(), ","), "],");
    has_binary |= is_binary;
    if (is_binary) {
      absl::StrAppend(&text, R"("parameters":{"binary_data_size":)", RawSize(tensor), "}}");
      continue;
    }
    text += R"("data":[)";
    for (int64_t i = 0, count = tensor.element_count(); i < count; ++i) {
      if (i > 0) text += ',';
      AppendElement(tensor, i, text);
    }
    text += "]}";
  }
  text += "]}";
  const size_t json_length = text.size();
  for (const auto& [name, tensor, is_binary, classes] : reply.outputs) {
    if (is_binary) AppendRaw(tensor, text);
  }
  return {std::move(text), has_binary ? std::optional(json_length) : std::nullopt};
}

}  // namespace limber::server
