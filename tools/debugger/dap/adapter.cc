// Answers an editor's requests. There is one thread, and a frame's id is its number plus 1.
#include "tools/debugger/dap/adapter.h"

#include <algorithm>
#include <map>
#include <optional>
#include <utility>

#include "absl/strings/str_cat.h"
#include "tools/debugger/commands.h"
#include "tools/debugger/dap/breakpoints.h"
#include "tools/debugger/dap/channel.h"
#include "tools/debugger/dap/variables.h"

namespace limber::debugger::dap {
namespace {

using Move = std::function<absl::StatusOr<Stop>()>;

constexpr int kThread = 1;
constexpr int kMostFrames = 1000;

class Adapter {
 public:
  explicit Adapter(const Launcher& launch) : launch_(launch) {}

  void Run() {
    while (const std::optional<json> request = channel_.NextRequest()) {
      Handle(*request);
      if (const std::function<void()> next = std::exchange(afterwards_, nullptr)) next();
    }
  }

 private:
  void Handle(const json& request) try {
    command_ = request.at("command");
    arguments_ = request.value("arguments", json());
    if (arguments_.is_null()) arguments_ = json::object();
    channel_.Respond(request, Answer());
  } catch (const std::exception& error) {
    channel_.Refuse(request, error.what());
  }

  json Answer() {
    static const std::map<std::string, json (Adapter::*)()> kHandlers = {
        {"initialize", &Adapter::Initialize},
        {"launch", &Adapter::Launch},
        {"configurationDone", &Adapter::FinishConfiguration},
        {"restart", &Adapter::Restart},
        {"terminate", &Adapter::Terminate},
        {"disconnect", &Adapter::Acknowledge},
        {"pause", &Adapter::Acknowledge},
        {"setBreakpoints", &Adapter::SetBreakpoints},
        {"setFunctionBreakpoints", &Adapter::SetBreakpoints},
        {"setInstructionBreakpoints", &Adapter::SetBreakpoints},
        {"setExceptionBreakpoints", &Adapter::SetBreakpoints},
        {"continue", &Adapter::GoForward},
        {"next", &Adapter::GoForward},
        {"stepIn", &Adapter::GoForward},
        {"stepOut", &Adapter::GoForward},
        {"stepBack", &Adapter::GoBack},
        {"reverseContinue", &Adapter::GoBack},
        {"threads", &Adapter::Threads},
        {"stackTrace", &Adapter::StackTrace},
        {"scopes", &Adapter::Scopes},
        {"variables", &Adapter::Children},
        {"evaluate", &Adapter::Evaluate},
        {"setExpression", &Adapter::SetExpression},
        {"exceptionInfo", &Adapter::ExceptionInfo},
        {"source", &Adapter::Source},
        {"loadedSources", &Adapter::LoadedSources},
        {"disassemble", &Adapter::Disassemble}};
    const auto handler = kHandlers.find(command_);
    if (handler == kHandlers.end()) Fail("the request '%s' is not supported", command_);
    return (this->*handler->second)();
  }

  const Code& code() const {
    if (!code_) Fail("no model has been launched");
    return *code_;
  }
  Debugger& debugger() const {
    code();
    return *subject_.debugger;
  }
  Variables& variables() { return variables_ ? *variables_ : variables_.emplace(debugger()); }

  int Frame() const {
    const int frame = arguments_.value("frameId", 1) - 1;
    if (frame < 0 || frame >= std::max(debugger().depth(), 1)) Fail("there is no such frame");
    return frame;
  }

  void Say(const char* category, const std::string& text) {
    channel_.Announce("output", {{"category", category}, {"output", text}});
  }

  // Starting and ending.

  json Initialize() {
    first_line_ = arguments_.value("linesStartAt1", true) ? 1 : 0;
    first_column_ = arguments_.value("columnsStartAt1", true) ? 1 : 0;
    afterwards_ = [this] { channel_.Announce("initialized"); };
    json capabilities = {{"exceptionBreakpointFilters",
                          {{{"filter", "nan"}, {"label", "An operator gives NaN"}},
                           {{"filter", "inf"}, {"label", "An operator gives an infinity"}}}}};
    for (const char* name :
         {"ConfigurationDoneRequest", "FunctionBreakpoints", "ConditionalBreakpoints",
          "InstructionBreakpoints", "EvaluateForHovers", "StepBack", "SetExpression",
          "RestartRequest", "TerminateRequest", "ExceptionInfoRequest", "LoadedSourcesRequest",
          "DisassembleRequest", "SteppingGranularity", "DelayedStackTraceLoading"}) {
      capabilities[std::string("supports") + name] = true;
    }
    return capabilities;
  }

  json Launch() {
    if (arguments_.contains("cwd"))
      std::filesystem::current_path(arguments_["cwd"].get<std::string>());
    launched_with_ = arguments_.value("args", std::vector<std::string>());
    if (arguments_.contains("program")) launched_with_.push_back(arguments_["program"]);
    stops_on_entry_ = arguments_.value("stopOnEntry", false);
    return Restart();
  }

  // The model is opened again, as it may have been edited.
  json Restart() {
    Subject subject = launch_(launched_with_,
                              [this](std::string_view text) { Say("stdout", std::string(text)); });
    Code described(subject, first_line_);
    variables_.reset();
    subject_ = std::move(subject);
    code_.emplace(std::move(described));
    std::vector<json> changed = breakpoints_.Attach(debugger(), code());
    afterwards_ = [this, changed = std::move(changed)] {
      for (const json& breakpoint : changed)
        channel_.Announce("breakpoint", {{"reason", "changed"}, {"breakpoint", breakpoint}});
      StartIfReady();
    };
    return nullptr;
  }

  json FinishConfiguration() {
    is_configured_ = true;
    afterwards_ = [this] { StartIfReady(); };
    return nullptr;
  }

  void StartIfReady() {
    if (!is_configured_ || subject_.debugger == nullptr) return;
    stop_ = {};
    Go([this] { return stops_on_entry_ ? debugger().Start() : debugger().Run(); }, "entry",
       !stops_on_entry_);
    if (debugger().depth() == 0 && stop_.reason != Stop::Reason::kFinished) End(1);
  }

  void End(int status) {
    channel_.Announce("exited", {{"exitCode", status}});
    channel_.Announce("terminated");
  }

  json Terminate() {
    afterwards_ = [this] { channel_.Announce("terminated"); };
    return nullptr;
  }

  json Acknowledge() { return nullptr; }  // NOLINT(readability-convert-member-functions-to-static)

  json SetBreakpoints() { return breakpoints_.Set(command_, arguments_); }

  // Moving. The response comes first, and then an event that says where the move ended.

  bool IsByInstruction() const { return arguments_.value("granularity", "") == "instruction"; }

  json GoForward() {
    Debugger& moved = debugger();
    Move move = [&moved] { return moved.Continue(); };
    if (command_ == "next") move = [&moved] { return moved.Next(); };
    if (command_ == "stepIn") move = [&moved] { return moved.Step(); };
    if (command_ != "continue" && IsByInstruction())
      move = [&moved] { return moved.StepInstruction(); };
    if (command_ == "stepOut") move = [&moved] { return moved.Finish(); };
    afterwards_ = [this, move] {
      stop_.reason == Stop::Reason::kFailed ? End(1) : Go(move, "step", command_ == "continue");
    };
    return command_ == "continue" ? json{{"allThreadsContinued", true}} : json();
  }

  json GoBack() {
    Debugger& moved = debugger();
    Move move = [&moved] { return moved.ReverseStep(); };
    if (IsByInstruction()) move = [&moved] { return moved.ReverseStepInstruction(); };
    if (command_ == "reverseContinue") move = [&moved] { return moved.ReverseContinue(); };
    afterwards_ = [this, move] { Go(move, "step", false); };
    return nullptr;
  }

  // A move that `runs_freely` has no goal, so it can be left and taken up again.
  void Go(const Move& move, const char* on_arrival, bool runs_freely) {
    variables_.reset();
    absl::StatusOr<Stop> stop = channel_.Interruptibly(debugger(), runs_freely, move);
    while (runs_freely && stop.ok() && stop->reason == Stop::Reason::kInterrupted) {
      const std::optional<json> aside = channel_.TakeAside();
      if (!aside) break;
      Handle(*aside);
      stop = channel_.Interruptibly(debugger(), true, [this] { return debugger().Continue(); });
    }
    if (!stop.ok()) Say("important", absl::StrCat(stop.status().message(), "\n"));
    if (stop.ok()) stop_ = *stop;
    if (stop.ok() && stop->result) Say("console", "$result = " + OneLine(*stop->result) + "\n");
    if (stop.ok() && stop->reason == Stop::Reason::kFinished) return End(0);
    if (debugger().depth() == 0) return;
    const std::string trouble = Trouble();
    const char* reason = !trouble.empty()                             ? "exception"
                         : stop_.reason == Stop::Reason::kBreakpoint  ? "breakpoint"
                         : stop_.reason == Stop::Reason::kInterrupted ? "pause"
                                                                      : on_arrival;
    json event = {{"reason", reason},
                  {"threadId", kThread},
                  {"allThreadsStopped", true},
                  {"hitBreakpointIds", breakpoints_.IdsOf(stop_)}};
    if (!trouble.empty()) {
      event["text"] = trouble;
      Say("stderr", trouble + "\n");
    }
    channel_.Announce("stopped", event);
  }

  // What failed, or where a NaN came from.
  std::string Trouble() const {
    std::string text(stop_.error.message());
    for (const Stop::Hit& hit : stop_.hits) text += hit.detail;
    return text;
  }

  // Looking.

  json Threads() {
    const std::string name = subject_.model.empty() ? "limber" : subject_.model.filename().string();
    return {{"threads", json::array({{{"id", kThread}, {"name", name}}})}};
  }

  json StackTrace() {
    const int first = std::max(arguments_.value("startFrame", 0), 0);
    const int levels = arguments_.value("levels", 0);
    json frames = json::array();
    for (const FrameInfo& frame : debugger().Backtrace(first, levels > 0 ? levels : kMostFrames)) {
      const SourceLocation& location = frame.location;
      json described = {{"id", first + frames.size() + 1},
                        {"name", location.line > 0 ? frame.function : FrameText(frame)},
                        {"line", 0},
                        {"column", std::max(location.column, 1) - 1 + first_column_},
                        {"instructionPointerReference", code().AddressOf(frame)}};
      code().Place(location, frame.script_line, described);
      frames.push_back(std::move(described));
    }
    return {{"stackFrames", frames}, {"totalFrames", debugger().depth()}};
  }

  json Scopes() { return {{"scopes", variables().Scopes(Frame())}}; }

  json Children() {
    return {{"variables", variables().Children(arguments_.at("variablesReference"),
                                               arguments_.value("start", int64_t{0}),
                                               arguments_.value("count", int64_t{0}))}};
  }

  json DescribeExpression() {
    const std::string expression = arguments_.at("expression");
    json described =
        variables().Describe("", expression, OrFail(debugger().Evaluate(expression, Frame())));
    described.erase("name");
    described.erase("evaluateName");
    return described;
  }

  json Evaluate() {
    json described = DescribeExpression();
    described["result"] = described["value"];
    described.erase("value");
    return described;
  }

  json SetExpression() {
    const Value value =
        OrFail(debugger().Evaluate(arguments_.at("value").get<std::string>(), Frame()));
    OrFail(debugger().Assign(arguments_.at("expression").get<std::string>(), value, Frame()));
    return DescribeExpression();
  }

  json ExceptionInfo() {
    return {{"exceptionId", stop_.error.ok() ? "A value is not finite" : "The call failed"},
            {"description", Trouble()},
            {"breakMode", "always"}};
  }

  json Source() {
    if (code().text().empty()) Fail("a module does not contain its script");
    return {{"content", code().text()}, {"mimeType", "text/x-python"}};
  }

  json LoadedSources() { return {{"sources", code().Sources()}}; }

  json Disassemble() {
    const int64_t offset =
        int64_t{arguments_.value("offset", 0)} + arguments_.value("instructionOffset", 0);
    return {{"instructions", code().Disassemble(arguments_.at("memoryReference"), offset,
                                                arguments_.at("instructionCount"))}};
  }

  const Launcher& launch_;
  Channel channel_;
  std::string command_;  // Of the request that is being answered, like the next two.
  json arguments_;
  std::function<void()> afterwards_;

  int first_line_ = 1;
  int first_column_ = 1;
  std::vector<std::string> launched_with_;
  bool stops_on_entry_ = false;
  bool is_configured_ = false;

  Subject subject_;
  std::optional<Code> code_;
  Breakpoints breakpoints_;
  std::optional<Variables> variables_;
  Stop stop_;
};

}  // namespace

void Serve(const Launcher& launch) { Adapter(launch).Run(); }

}  // namespace limber::debugger::dap
