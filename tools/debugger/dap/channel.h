// Channel: the protocol's messages, each a JSON object behind a header that gives its length.
#ifndef LIMBER_TOOLS_DEBUGGER_DAP_CHANNEL_H_
#define LIMBER_TOOLS_DEBUGGER_DAP_CHANNEL_H_

#include <condition_variable>
#include <cstdio>
#include <deque>
#include <mutex>
#include <nlohmann/json.hpp>
#include <optional>
#include <string>
#include <thread>

#include "absl/functional/function_ref.h"
#include "limber/debugger.h"

namespace limber::debugger::dap {

using nlohmann::json;

// A thread of its own reads, so that a request can stop a program that is running. The methods are
// for one other thread.
class Channel {
 public:
  // It takes standard output for itself, and sends whatever else is printed to standard error.
  Channel();
  ~Channel();

  // None once the editor has left. It throws tools::Failure if the input is not the protocol.
  std::optional<json> NextRequest();
  void Respond(const json& request, json body);
  void Refuse(const json& request, const std::string& reason);
  void Announce(const char* event, json body = json::object());

  // Runs `move`, which a request to pause or to leave interrupts. If it `yields`, so does an aside:
  // a request that editors make of a running program.
  absl::StatusOr<Stop> Interruptibly(Debugger& debugger, bool yields,
                                     absl::FunctionRef<absl::StatusOr<Stop>()> move);
  // The first aside that waits, unless the program is to stop.
  std::optional<json> TakeAside();

 private:
  void Read();
  bool WantsPause() const;
  void Send(json message);

  std::FILE* output_;
  int sent_ = 0;
  std::mutex mutex_;
  std::condition_variable has_changed_;
  std::deque<json> requests_;
  bool is_waiting_ = false;  // Every request so far has been dealt with.
  bool has_ended_ = false;
  std::string fault_;
  Debugger* moving_ = nullptr;
  bool yields_ = false;
  std::jthread reader_;
};

}  // namespace limber::debugger::dap

#endif  // LIMBER_TOOLS_DEBUGGER_DAP_CHANNEL_H_
