// The reader ends with the input, or after a `disconnect` request.
#include "tools/debugger/dap/channel.h"

#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <iostream>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"
#include "tools/common/failure.h"

namespace limber::debugger::dap {
namespace {

constexpr size_t kLongestMessage = 16 << 20;
constexpr int kDeepestMessage = 32;

std::optional<json> ReadMessage(std::istream& input) {
  std::optional<size_t> length;
  for (std::string line; std::getline(input, line);) {
    absl::string_view field = absl::StripAsciiWhitespace(line);
    if (field.empty() && length) break;
    if (absl::ConsumePrefix(&field, "Content-Length:")) {
      if (!absl::SimpleAtoi(field, &length.emplace()) || *length > kLongestMessage)
        tools::Fail("a message's Content-Length must be a number up to %d", kLongestMessage);
    } else if (!field.empty() && field.find(':') == absl::string_view::npos) {
      tools::Fail(
          "--dap expects the Debug Adapter Protocol, whose messages start with Content-Length");
    }
  }
  std::string text(length.value_or(0), ' ');
  if (!length || !input.read(text.data(), std::ssize(text))) return std::nullopt;
  const json message = json::parse(text, [](int depth, json::parse_event_t, json&) {
    if (depth > kDeepestMessage)
      tools::Fail("a message nests beyond the limit of %d", kDeepestMessage);
    return true;
  });
  return message;
}

bool StopsProgram(const json& request) {
  const json& command = request.at("command");
  return command == "pause" || command == "terminate" || command == "restart";
}

bool IsAside(const json& request) {
  const std::string command = request.at("command");
  return command == "threads" || command.ends_with("Breakpoints");
}

json ResponseTo(const json& request, bool success) {
  return {{"type", "response"},
          {"request_seq", request.value("seq", json(0))},
          {"command", request.at("command")},
          {"success", success}};
}

}  // namespace

Channel::Channel() : output_(fdopen(dup(STDOUT_FILENO), "w")) {
  if (output_ == nullptr) tools::Fail("--dap needs standard output");
  dup2(STDERR_FILENO, STDOUT_FILENO);
  reader_ = std::jthread([this] { Read(); });
}

Channel::~Channel() { std::fclose(output_); }

void Channel::Read() {
  for (bool ends = false; !ends;) {
    std::optional<json> request;
    std::string command;
    std::string fault;
    try {
      request = ReadMessage(std::cin);
      if (request) command = request->value("command", "");
    } catch (const std::exception& error) {
      request.reset();
      fault = error.what();
    }
    ends = !request || command == "disconnect";
    std::unique_lock lock(mutex_);
    if (!command.empty()) requests_.push_back(*std::move(request));
    has_ended_ = ends;
    fault_ = fault;
    has_changed_.notify_all();
    // A move forgets what came before its start, and an earlier request may be about to start one.
    for (is_waiting_ = false; WantsPause();
         has_changed_.wait_for(lock, std::chrono::milliseconds(5))) {
      if (moving_ != nullptr) moving_->Pause();
    }
  }
}

bool Channel::WantsPause() const {
  if (has_ended_) return !is_waiting_;
  return std::ranges::any_of(requests_, StopsProgram) ||
         ((moving_ == nullptr || yields_) && std::ranges::any_of(requests_, IsAside));
}

std::optional<json> Channel::TakeAside() {
  const std::lock_guard lock(mutex_);
  const auto aside = std::ranges::find_if(requests_, IsAside);
  if (aside == requests_.end() || has_ended_ || std::ranges::any_of(requests_, StopsProgram))
    return std::nullopt;
  json request = std::move(*aside);
  requests_.erase(aside);
  return request;
}

std::optional<json> Channel::NextRequest() {
  std::unique_lock lock(mutex_);
  is_waiting_ = requests_.empty();
  has_changed_.wait(lock, [&] { return !requests_.empty() || has_ended_; });
  is_waiting_ |= requests_.empty();
  if (requests_.empty() && !fault_.empty()) tools::Fail("%s", fault_);
  if (requests_.empty()) return std::nullopt;
  json request = std::move(requests_.front());
  requests_.pop_front();
  return request;
}

absl::StatusOr<Stop> Channel::Interruptibly(Debugger& debugger, bool yields,
                                            absl::FunctionRef<absl::StatusOr<Stop>()> move) {
  const auto note = [&](Debugger* moving) {
    const std::lock_guard lock(mutex_);
    moving_ = moving;
    yields_ = yields;
  };
  note(&debugger);
  const absl::Cleanup end = [&] { note(nullptr); };
  return move();
}

void Channel::Send(json message) {
  message["seq"] = ++sent_;
  // Some clients count characters, so every one is ASCII.
  const std::string text =
      message.dump(-1, ' ', /*ensure_ascii=*/true, json::error_handler_t::replace);
  absl::FPrintF(output_, "Content-Length: %d\r\n\r\n%s", text.size(), text);
  std::fflush(output_);
}

void Channel::Respond(const json& request, json body) {
  json response = ResponseTo(request, true);
  response["body"] = body.is_null() ? json::object() : std::move(body);
  Send(std::move(response));
}

void Channel::Refuse(const json& request, const std::string& reason) {
  json response = ResponseTo(request, false);
  response["message"] = reason;
  response["body"] = json::object();
  Send(std::move(response));
}

void Channel::Announce(const char* event, json body) {
  Send({{"type", "event"}, {"event", event}, {"body", std::move(body)}});
}

}  // namespace limber::debugger::dap
