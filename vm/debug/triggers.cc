// Decides, between two instructions, whether a run should stop.
#include "vm/debug/triggers.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "absl/strings/str_cat.h"
#include "limber/elements.h"
#include "vm/base/errors.h"
#include "vm/debug/scope.h"

namespace limber::vm {
namespace {

bool IsSame(const Value& a, const Value& b) {
  if (a.kind() != b.kind() || !std::ranges::equal(a.items(), b.items(), IsSame)) return false;
  if (a.is(Value::Kind::kTuple)) return true;
  if (a.is_tensor() || a.is(Value::Kind::kStorage)) {
    return a.dtype() == b.dtype() && a.shape() == b.shape() &&
           (a.byte_size() == 0 || std::memcmp(a.data(), b.data(), a.byte_size()) == 0);
  }
  return a.is(Value::Kind::kFloat) || a.kind() >= Value::Kind::kFunction
             ? a.integer() == b.integer()
             : Describe(a) == Describe(b);
}

std::string ShortText(const Value& value) {
  constexpr int64_t kMostShown = 8;
  if (value.is_tensor() && value.rank() <= 1 && value.element_count() <= kMostShown)
    return FormatElements(value);
  if (value.is(Value::Kind::kInt)) return absl::StrCat(value.integer());
  return Debugger::DescribeValue(value);
}

}  // namespace

Breakpoint Triggers::Add(Trigger trigger) {
  trigger.breakpoint.number = ++last_number_;
  return triggers_.emplace_back(std::move(trigger)).breakpoint;
}

absl::StatusOr<Breakpoint> Triggers::AddBreak(const Program& program, const Place& place,
                                              std::string_view condition) {
  Trigger trigger = {{.subject = place.description, .condition = std::string(condition)}};
  if (!condition.empty()) {
    LIMBER_ASSIGN_OR_RETURN(trigger.expression, ParseExpression(condition));
  }
  // A condition picks the sites at which its names mean something.
  absl::Status refusal;
  for (const Site& site : place.sites) {
    const Routine& routine =
        program.routines()[site.function - program.executable().functions.data()];
    const absl::Status status = trigger.expression
                                    ? Scope(routine, nullptr).CheckNames(*trigger.expression)
                                    : absl::OkStatus();
    if (status.ok()) trigger.sites.insert(&site.instruction());
    refusal.Update(status);
  }
  if (trigger.sites.empty()) return refusal;
  if (trigger.sites.size() > 1)
    absl::StrAppend(&trigger.breakpoint.subject, " (", trigger.sites.size(), " places)");
  return Add(std::move(trigger));
}

absl::StatusOr<Breakpoint> Triggers::AddWatch(const Routine& routine, Frame* frame,
                                              std::string_view expression) {
  Trigger trigger = {
      .breakpoint = {.kind = Breakpoint::Kind::kWatch, .subject = std::string(expression)},
      .watched_in = &routine};
  LIMBER_ASSIGN_OR_RETURN(trigger.expression, ParseExpression(expression));
  LIMBER_RETURN_IF_ERROR(Scope(routine, frame).CheckNames(*trigger.expression));
  if (frame != nullptr) CheckWatch(trigger, *frame);
  return Add(std::move(trigger));
}

Breakpoint Triggers::AddCatch(Breakpoint::Kind kind) {
  const bool is_nan = kind == Breakpoint::Kind::kCatchNan;
  return Add({.breakpoint = {.kind = kind, .subject = is_nan ? "nan" : "inf"},
              .finder = NonFiniteFinder(is_nan ? NonFinite::kNan : NonFinite::kInfinity)});
}

absl::Status Triggers::Delete(int number) {
  const auto is_it = [&](const Trigger& trigger) { return trigger.breakpoint.number == number; };
  return std::erase_if(triggers_, is_it) > 0 ? absl::OkStatus()
                                             : Invalid("there is no breakpoint %d", number);
}

std::vector<Breakpoint> Triggers::List() const {
  std::vector<Breakpoint> list;
  for (const Trigger& trigger : triggers_) list.push_back(trigger.breakpoint);
  return list;
}

void Triggers::Restart() {
  for (Trigger& trigger : triggers_) {
    trigger.seen.reset();
    trigger.has_caught = false;
  }
}

std::optional<std::string> Triggers::CheckBreak(const Trigger& trigger, Frame& frame) {
  if (!trigger.sites.contains(&frame.instruction())) return std::nullopt;
  const absl::StatusOr<bool> holds =
      trigger.expression ? IsTrue(*trigger.expression, Scope(frame)) : true;
  if (!holds.ok())
    return absl::StrCat("Its condition could not be tested: ", holds.status().message(), ".");
  return *holds ? std::optional("") : std::nullopt;
}

std::optional<std::string> Triggers::CheckWatch(Trigger& trigger, Frame& frame) {
  if (frame.routine != trigger.watched_in) return std::nullopt;
  absl::StatusOr<Value> value = Evaluate(*trigger.expression, Scope(frame));
  // A register that is yet to be written has not changed.
  if (!value.ok() || value->is(Value::Kind::kNone) ||
      (trigger.seen && IsSame(*trigger.seen, *value)))
    return std::nullopt;
  std::string change = "New value: " + ShortText(*value);
  if (trigger.seen) change = "Old value: " + ShortText(*trigger.seen) + "\n" + change;
  trigger.seen = value->Borrowed().Owned().value_or(Value());
  return change;
}

std::optional<std::string> Triggers::CheckCatch(Trigger& trigger, const DebugRun& run) {
  const std::optional<Finding> finding = trigger.finder->Check(run);
  // Once one has been reported, the operators that only pass it on would bury the next.
  if (!finding || (std::exchange(trigger.has_caught, true) && !finding->is_new))
    return std::nullopt;
  return finding->text;
}

std::vector<Stop::Hit> Triggers::Check(const DebugRun& run) {
  std::vector<Stop::Hit> hits;
  if (run.frame() == nullptr || run.failed()) return hits;
  for (Trigger& trigger : triggers_) {
    const Breakpoint::Kind kind = trigger.breakpoint.kind;
    std::optional<std::string> detail =
        kind == Breakpoint::Kind::kBreak   ? CheckBreak(trigger, *run.frame())
        : kind == Breakpoint::Kind::kWatch ? CheckWatch(trigger, *run.frame())
                                           : CheckCatch(trigger, run);
    if (detail) hits.push_back({trigger.breakpoint, *std::move(detail)});
  }
  return hits;
}

void Triggers::CountHits(std::vector<Stop::Hit>& hits) {
  for (Stop::Hit& hit : hits) {
    for (Trigger& trigger : triggers_) {
      if (trigger.breakpoint.number == hit.breakpoint.number)
        hit.breakpoint.hits = ++trigger.breakpoint.hits;
    }
  }
}

}  // namespace limber::vm
