// Reads request bodies.
#include <simdjson.h>
#include <zlib.h>

#include <algorithm>
#include <cmath>
#include <span>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "tools/server/options.h"
#include "tools/server/protocol/errors.h"
#include "tools/server/protocol/json_codec.h"

namespace limber::server {
namespace {

using simdjson::dom::array;
using simdjson::dom::element;
using simdjson::dom::object;

// A parser takes over ten times its text's size, so a thread keeps one only for small bodies.
constexpr size_t kLargestKept = 64 << 10;
constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";

// Python's json writes these without quotes, which JSON does not allow.
constexpr std::string_view kBareWords[] = {"NaN", "Infinity", "-Infinity"};

bool MentionsBareWord(std::string_view text) {
  return text.find("NaN") != text.npos || text.find("Infinity") != text.npos;
}

// Puts quotes around each of those words that is not part of a string.
std::string QuoteBareWords(std::string_view text) {
  std::string quoted;
  for (bool is_in_string = false; !text.empty();) {
    const auto* word = std::ranges::find_if(
        kBareWords, [&](std::string_view bare) { return !is_in_string && text.starts_with(bare); });
    if (word != std::end(kBareWords)) {
      quoted.append("\"").append(*word).append("\"");
      text.remove_prefix(word->size());
      continue;
    }
    is_in_string ^= text[0] == '"';
    const std::string_view piece = text.substr(0, text[0] == '\\' ? 2 : 1);
    quoted += piece;
    text.remove_prefix(piece.size());
  }
  return quoted;
}

class Document {
 public:
  explicit Document(std::string_view text) {
    if (text.starts_with(kByteOrderMark)) text.remove_prefix(kByteOrderMark.size());
    std::string quoted;
    if (MentionsBareWord(text)) text = quoted = QuoteBareWords(text);
    thread_local simdjson::dom::parser kept;
    simdjson::dom::parser& parser = text.size() <= kLargestKept ? kept : own_;
    simdjson::error_code error =
        parser.allocate(std::max(text.size(), kLargestKept), kMaxJsonDepth + 1);
    element root;
    if (error == simdjson::SUCCESS) error = parser.parse(text.data(), text.size()).get(root);
    if (error == simdjson::DEPTH_ERROR)
      Refuse("the JSON nests beyond the limit of %d", kMaxJsonDepth);
    if (error != simdjson::SUCCESS)
      Refuse("the body is not valid JSON: %s", simdjson::error_message(error));
    if (root.get(root_) != simdjson::SUCCESS) Refuse("the body must be a JSON object");
  }

  object root() const { return root_; }

 private:
  simdjson::dom::parser own_;
  object root_;
};

template <typename T>
T As(element value, std::string_view what) {
  T result{};
  if (value.get(result) == simdjson::SUCCESS) return result;
  const char* kind = std::is_same_v<T, object>             ? "an object"
                     : std::is_same_v<T, array>            ? "an array"
                     : std::is_same_v<T, std::string_view> ? "a string"
                     : std::is_same_v<T, bool>             ? "true or false"
                     : std::is_same_v<T, uint64_t>         ? "an integer from 0 up"
                                                           : "an integer";
  Refuse("'%s' must be %s", what, kind);
}

// Null counts as absent.
template <typename T>
std::optional<T> Optional(const std::optional<object>& parent, std::string_view key) {
  element value;
  if (!parent || (*parent)[key].get(value) != simdjson::SUCCESS || value.is_null())
    return std::nullopt;
  if constexpr (std::is_same_v<T, element>) {
    return value;
  } else {
    return As<T>(value, key);
  }
}

template <typename T>
T Required(object parent, std::string_view key, const char* owner) {
  const std::optional<T> value = Optional<T>(parent, key);
  if (!value) Refuse("%s has no '%s'", owner, key);
  return *value;
}

std::optional<object> Parameters(object parent) {
  const std::optional<object> parameters = Optional<object>(parent, "parameters");
  if (!parameters) return std::nullopt;
  for (const auto& field : *parameters) CheckParameter(field.key);
  return parameters;
}

void VisitElements(array data, const auto& visit) {
  for (const element item : data) {
    if (item.is_array()) {
      VisitElements(array(item), visit);
    } else {
      visit(item);
    }
  }
}

bool HasShape(element item, std::span<const int64_t> shape) {
  if (!item.is_array() || shape.empty()) return !item.is_array() && shape.empty();
  int64_t count = 0;
  for (const element inner : array(item)) {
    if (!HasShape(inner, shape.subspan(1))) return false;
    ++count;
  }
  return count == shape[0];
}

void AddElement(element item, InputReader& reader) {
  using Type = simdjson::dom::element_type;
  const std::string_view text = item.is_string() ? std::string_view(item) : "";
  if (!reader.datatype()) {
    if (!item.is_string()) reader.Fail("its data holds something that is not a string");
    return reader.Add(text);
  }
  if (item.type() == Type::DOUBLE) return reader.Add(static_cast<double>(item));
  if (item.type() == Type::INT64) return reader.Add(static_cast<int64_t>(item));
  if (item.type() == Type::UINT64) return reader.Add(static_cast<uint64_t>(item));
  if (item.is_bool() && reader.datatype() == DType::kBool)
    return reader.Add(int64_t{static_cast<bool>(item)});
  if (text == "NaN") return reader.Add(double{NAN});
  if (text == "Infinity") return reader.Add(double{INFINITY});
  if (text == "-Infinity") return reader.Add(-double{INFINITY});
  reader.Fail(absl::StrFormat("its data holds something that is not a %s",
                              DatatypeName(reader.datatype())));
}

// Takes its bytes, if it has any, from the front of `binary`.
NamedTensor DecodeInput(object input, std::string_view& binary) {
  const std::string name(Required<std::string_view>(input, "name", "an input"));
  std::vector<int64_t> shape;
  for (const element size : Required<array>(input, "shape", "an input"))
    shape.push_back(As<int64_t>(size, "shape[i]"));
  InputReader reader(name, Required<std::string_view>(input, "datatype", "an input"), shape);
  const std::optional<uint64_t> size = Optional<uint64_t>(Parameters(input), "binary_data_size");
  const std::optional<array> data = Optional<array>(input, "data");
  if (size.has_value() == data.has_value())
    reader.Fail("it needs either 'data' or the parameter 'binary_data_size'");
  if (size) {
    if (*size > binary.size()) {
      reader.Fail(absl::StrFormat("its binary_data_size is %d, but only %d bytes are left", *size,
                                  binary.size()));
    }
    return reader.FromBytes(std::exchange(binary, binary.substr(*size)).substr(0, *size));
  }
  size_t count = 0;
  VisitElements(*data, [&](element) { ++count; });
  reader.Expect(count);
  const element written = input["data"];
  if (!HasShape(written, {{static_cast<int64_t>(count)}}) && !HasShape(written, shape)) {
    reader.Fail("its data is neither flat nor nested as " + ShapeText(shape));
  }
  VisitElements(*data, [&](element item) { AddElement(item, reader); });
  return reader.Finish();
}

SequenceStep DecodeStep(const std::optional<object>& parameters) {
  SequenceStep step = {.starts = Optional<bool>(parameters, "sequence_start").value_or(false),
                       .ends = Optional<bool>(parameters, "sequence_end").value_or(false)};
  if (const std::optional<element> id = Optional<element>(parameters, "sequence_id")) {
    step.id = id->is_string() ? SequenceStep::Id(std::string(std::string_view(*id)))
                              : As<uint64_t>(*id, "sequence_id");
  }
  return step;
}

}  // namespace

Request DecodeRequest(std::string_view body, std::optional<size_t> json_length) {
  if (json_length == 0) return {.raw_input = std::string(body), .are_outputs_binary = true};
  if (json_length > body.size()) {
    Refuse("Inference-Header-Content-Length is %d, but the body has %d bytes", *json_length,
           body.size());
  }
  const Document document(body.substr(0, json_length.value_or(body.size())));
  std::string_view binary = body.substr(json_length.value_or(body.size()));
  const object root = document.root();

  Request request = {.id = std::string(Optional<std::string_view>(root, "id").value_or(""))};
  const std::optional<object> parameters = Parameters(root);
  request.are_outputs_binary = Optional<bool>(parameters, "binary_data_output").value_or(false);
  if (const uint64_t microseconds = Optional<uint64_t>(parameters, "timeout").value_or(0)) {
    request.timeout_seconds = static_cast<double>(microseconds) / 1e6;
  }
  request.step = DecodeStep(parameters);
  for (const element input : Required<array>(root, "inputs", "the request")) {
    request.inputs.push_back(DecodeInput(As<object>(input, "inputs[i]"), binary));
  }
  if (!binary.empty()) Refuse("%d bytes of the body belong to no input", binary.size());
  const std::optional<array> outputs = Optional<array>(root, "outputs");
  if (!outputs) return request;
  for (const element item : *outputs) {
    const auto output = As<object>(item, "outputs[i]");
    request.outputs.push_back(
        {std::string(Required<std::string_view>(output, "name", "an output")),
         {},
         Optional<bool>(Parameters(output), "binary_data").value_or(request.are_outputs_binary),
         Optional<int64_t>(Parameters(output), "classification").value_or(0)});
  }
  return request;
}

ControlBody DecodeControl(std::string_view body) {
  if (body.empty()) return {};
  const Document document(body);
  ControlBody control = {Optional<bool>(document.root(), "ready").value_or(false)};
  if (const std::optional<object> parameters = Optional<object>(document.root(), "parameters")) {
    for (const auto& field : *parameters) control.parameters.emplace_back(field.key);
  }
  return control;
}

std::string Inflate(std::string_view compressed, size_t max_bytes) {
  constexpr int kEitherHeader = 32;
  z_stream stream = {.next_in = reinterpret_cast<Bytef*>(const_cast<char*>(compressed.data())),
                     .avail_in = static_cast<uInt>(compressed.size())};
  if (inflateInit2(&stream, MAX_WBITS + kEitherHeader) != Z_OK) throw std::bad_alloc();
  const absl::Cleanup end = [&] { inflateEnd(&stream); };
  std::string text;
  for (int status = Z_OK; status != Z_STREAM_END;) {
    char piece[16 << 10];
    stream.next_out = reinterpret_cast<Bytef*>(piece);
    stream.avail_out = sizeof piece;
    status = inflate(&stream, Z_NO_FLUSH);
    if (status != Z_OK && status != Z_STREAM_END)
      Refuse("the body's compressed data is damaged or cut short");
    text.append(piece, sizeof piece - stream.avail_out);
    if (text.size() > max_bytes)
      RefuseWith(absl::StatusCode::kOutOfRange, "the body inflates past the limit of %d bytes",
                 max_bytes);
  }
  if (stream.avail_in > 0) Refuse("%d bytes follow the body's compressed data", stream.avail_in);
  return text;
}

}  // namespace limber::server
