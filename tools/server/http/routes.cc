// Maps paths to the service's calls, and its answers to JSON.
#include "tools/server/http/routes.h"

#include <google/protobuf/text_format.h>

#include <algorithm>
#include <charconv>
#include <initializer_list>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "tools/server/protocol/errors.h"
#include "tools/server/protocol/json_codec.h"
#include "tools/server/protocol/quoting.h"
#include "tools/server/service/service.h"

namespace limber::server {
namespace {

using absl::StatusCode;
using google::protobuf::FieldDescriptor;
using google::protobuf::Message;
using Segments = std::vector<std::string>;

std::string ToJson(const Message& message);

// A field, or with an index that is not negative, one item of it.
std::string ToJson(const Message& message, const FieldDescriptor* field, int index) {
  const google::protobuf::Reflection& fields = *message.GetReflection();
  const bool is_item = index >= 0;
  switch (field->cpp_type()) {
    case FieldDescriptor::CPPTYPE_MESSAGE:
      return ToJson(is_item ? fields.GetRepeatedMessage(message, field, index)
                            : fields.GetMessage(message, field));
    case FieldDescriptor::CPPTYPE_STRING:
      return Quoted(is_item ? fields.GetRepeatedString(message, field, index)
                            : fields.GetString(message, field));
    case FieldDescriptor::CPPTYPE_ENUM:
      return Quoted(fields.GetEnum(message, field)->name());
    default: {
      std::string number;
      google::protobuf::TextFormat::PrintFieldValueToString(message, field, index, &number);
      return number;
    }
  }
}

// A map's entry, as the member of an object.
std::string EntryToJson(const Message& entry) {
  const std::string key = ToJson(entry, entry.GetDescriptor()->map_key(), -1);
  return (key.starts_with('"') ? key : Quoted(key)) + ":" +
         ToJson(entry, entry.GetDescriptor()->map_value(), -1);
}

std::string ToJson(const Message& message, const FieldDescriptor* field) {
  if (!field->is_repeated()) return ToJson(message, field, -1);
  std::vector<std::string> items;
  const google::protobuf::Reflection& fields = *message.GetReflection();
  for (int i = 0; i < fields.FieldSize(message, field); ++i) {
    items.push_back(field->is_map() ? EntryToJson(fields.GetRepeatedMessage(message, field, i))
                                    : ToJson(message, field, i));
  }
  const std::string joined = absl::StrJoin(items, ",");
  return field->is_map() ? "{" + joined + "}" : "[" + joined + "]";
}

// Protobuf's own JSON has 64-bit numbers as strings, and leaves out fields that clients rely on.
std::string ToJson(const Message& message) {
  std::vector<std::string> members;
  for (int i = 0; i < message.GetDescriptor()->field_count(); ++i) {
    const FieldDescriptor* field = message.GetDescriptor()->field(i);
    if (field->has_presence() && !message.GetReflection()->HasField(message, field)) continue;
    members.push_back(Quoted(field->name()) + ":" + ToJson(message, field));
  }
  return "{" + absl::StrJoin(members, ",") + "}";
}

Segments SplitPath(std::string_view target) {
  Segments segments =
      absl::StrSplit(std::string(target.substr(0, target.find('?'))), '/', absl::SkipEmpty());
  for (std::string& segment : segments) {
    for (size_t sign = 0; (sign = segment.find('%', sign)) != std::string::npos; ++sign) {
      const char* digits = segment.data() + sign + 1;
      unsigned char byte = 0;
      if (sign + 3 > segment.size() ||
          std::from_chars(digits, digits + 2, byte, 16).ptr != digits + 2) {
        Refuse("the path has a '%%' without two hexadecimal digits");
      }
      segment.replace(sign, 3, 1, static_cast<char>(byte));
    }
  }
  return segments;
}

// A path, with a model's name and version taken out and "*" in their place.
struct Address {
  std::string route;
  std::string model = {};
  std::string version = {};
};

Address Parse(std::string_view target) {
  Segments segments = SplitPath(target);
  const auto starts_with = [&](std::initializer_list<std::string_view> prefix) {
    return segments.size() > prefix.size() &&
           std::equal(prefix.begin(), prefix.end(), segments.begin());
  };
  Address address;
  if (starts_with({"v2", "repository", "models"})) {
    address.model = std::exchange(segments[3], "*");
  } else if (starts_with({"v2", "models"}) && segments != Segments{"v2", "models", "stats"}) {
    address.model = std::exchange(segments[2], "*");
    if (starts_with({"v2", "models", "*", "versions"})) {
      address.version = segments[4];
      segments.erase(segments.begin() + 3, segments.begin() + 5);
    }
  }
  address.route = "/" + absl::StrJoin(segments, "/");
  return address;
}

struct Call {
  Service& service;
  const Options& options;
  const HttpRequest& request;
  const Address& address;
  const std::shared_ptr<Exchange>& exchange;
  const std::function<void(HttpReply)>& done;
  std::string inflated = {};

  std::string_view Body() {
    const std::string encoding(request.content_encoding);
    if (encoding.empty() || absl::EqualsIgnoreCase(encoding, "identity")) return request.body;
    if (!absl::EqualsIgnoreCase(encoding, "gzip") && !absl::EqualsIgnoreCase(encoding, "deflate")) {
      Refuse("the Content-Encoding '%s' is not gzip or deflate", encoding);
    }
    return inflated = Inflate(request.body, options.max_body_bytes);
  }

  void Send(const Message& message) const { done({.body = ToJson(message)}); }
};

// Clients differ in which key they read, so both are there.
void Ready(Call& call) {
  const bool is_ready = call.service.IsReady();
  call.done({is_ready ? 200 : 503,
             absl::StrCat(R"({"live":true,"ready":)", is_ready ? "true}" : "false}")});
}

void ModelReady(Call& call) {
  const absl::Status status =
      Attempt([&] { call.service.RequireReady(call.address.model, call.address.version); });
  if (absl::IsNotFound(status)) return call.done(ErrorReply(status));
  call.done(
      {status.ok() ? 200 : 503, absl::StrCat(R"({"name":)", Quoted(call.address.model),
                                             R"(,"ready":)", status.ok() ? "true}" : "false}")});
}

void Statistics(Call& call) {
  call.Send(call.service.Statistics(call.address.model, call.address.version));
}

void Index(Call& call) {
  const inference::IndexReply index = call.service.Index(DecodeControl(call.Body()).only_ready);
  call.done({.body = ToJson(index, inference::IndexReply::descriptor()->field(0))});
}

template <bool kLoads>
void Control(Call& call) {
  call.service.Control(call.address.model, kLoads, DecodeControl(call.Body()).parameters,
                       [done = call.done](const absl::Status& status) {
                         done(status.ok() ? HttpReply{.body = "{}"} : ErrorReply(status));
                       });
}

void Infer(Call& call) {
  const auto decode = [&] {
    std::optional<size_t> json_length;
    if (!call.request.json_length.empty() &&
        !absl::SimpleAtoi(std::string(call.request.json_length), &json_length.emplace())) {
      Refuse("%s must be a number of bytes", kJsonLengthHeader);
    }
    return DecodeRequest(call.Body(), json_length);
  };
  call.service.Infer(call.address.model, call.address.version, decode, call.exchange,
                     [done = call.done](absl::StatusOr<Reply> reply) {
                       absl::StatusOr<EncodedReply> encoded =
                           Attempt([&] { return EncodeReply(OrRefuse(std::move(reply))); });
                       if (!encoded.ok()) return done(ErrorReply(encoded.status()));
                       done({200, std::move(encoded->body),
                             encoded->json_length ? "application/octet-stream" : "application/json",
                             encoded->json_length});
                     });
}

struct Entry {
  std::string_view method;
  std::string_view route;
  void (*serve)(Call&);
};

constexpr Entry kRoutes[] = {
    {"POST", "/v2/models/*/infer", Infer},
    {"GET", "/v2/health/live", [](Call& call) { call.done({.body = R"({"live":true})"}); }},
    {"GET", "/v2/health/ready", Ready},
    {"GET", "/v2", [](Call& call) { call.Send(Service::Describe()); }},
    {"GET", "/v2/models/*",
     [](Call& call) {
       call.Send(call.service.DescribeModel(call.address.model, call.address.version));
     }},
    {"GET", "/v2/models/*/ready", ModelReady},
    {"GET", "/v2/models/*/config",
     [](Call& call) { call.Send(call.service.Config(call.address.model, call.address.version)); }},
    {"GET", "/v2/models/*/stats", Statistics},
    {"GET", "/v2/models/stats", Statistics},
    {"POST", "/v2/repository/index", Index},
    {"POST", "/v2/repository/models/*/load", Control<true>},
    {"POST", "/v2/repository/models/*/unload", Control<false>},
    {"GET", "/metrics",
     [](Call& call) {
       call.done({200, call.service.Metrics(), "text/plain; version=0.0.4; charset=utf-8"});
     }},
};

HttpReply ErrorReply(int status, const absl::Status& error) {
  return {.status = status,
          .body = R"({"error":)" + Quoted(MessageOf(error)) + "}",
          .error = MessageOf(error)};
}

}  // namespace

HttpReply ErrorReply(const absl::Status& error) {
  constexpr std::pair<StatusCode, int> kStatuses[] = {
      {StatusCode::kUnauthenticated, 401}, {StatusCode::kPermissionDenied, 403},
      {StatusCode::kNotFound, 404},        {StatusCode::kOutOfRange, 413},
      {StatusCode::kInternal, 500},        {StatusCode::kUnknown, 500},
      {StatusCode::kUnavailable, 503},     {StatusCode::kCancelled, 503},
      {StatusCode::kDeadlineExceeded, 504}};
  const auto* found =
      std::ranges::find(kStatuses, error.code(), &std::pair<StatusCode, int>::first);
  return ErrorReply(found != std::end(kStatuses) ? found->second : 400, error);
}

absl::Status Admit(const Service& service, const HttpRequest& request) {
  return Attempt([&] {
    // Any web page can make a browser post to loopback, but none knows the token.
    if (!request.origin.empty() && !service.has_token()) {
      RefuseWith(StatusCode::kPermissionDenied,
                 "a server without a token takes no request from a web page");
    }
    const std::string_view path = request.target.substr(0, request.target.find('?'));
    if (path != "/v2/health/live" && path != "/v2/health/ready")
      service.Authorize(request.authorization);
  });
}

void LogAccess(const Service& service, const Exchange& exchange, const HttpReply& reply) {
  service.access_log().Write(exchange, reply.status, reply.error);
}

void Route(Service& service, const Options& options, const HttpRequest& request,
           const std::shared_ptr<Exchange>& exchange, const std::function<void(HttpReply)>& done) {
  const absl::Status status = Attempt([&] {
    const Address address = Parse(request.target);
    const Entry* entry = std::ranges::find(kRoutes, address.route, &Entry::route);
    if (entry == std::end(kRoutes))
      RefuseWith(StatusCode::kNotFound, "there is no route %s",
                 request.target.substr(0, request.target.find('?')));
    if (entry->method != request.method) {
      return done(ErrorReply(
          405, absl::InvalidArgumentError("this route takes " + std::string(entry->method))));
    }
    Call call = {service, options, request, address, exchange, done};
    entry->serve(call);
  });
  if (!status.ok()) done(ErrorReply(status));
}

}  // namespace limber::server
