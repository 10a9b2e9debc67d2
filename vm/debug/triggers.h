// Triggers: the breakpoints, watchpoints and catchpoints of a debugger.
#ifndef LIMBER_VM_DEBUG_TRIGGERS_H_
#define LIMBER_VM_DEBUG_TRIGGERS_H_

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "limber/debugger.h"
#include "vm/debug/non_finite.h"
#include "vm/debug/run.h"
#include "vm/expression/expression.h"

namespace limber::vm {

class Triggers {
 public:
  absl::StatusOr<Breakpoint> AddBreak(const Program& program, const Place& place,
                                      std::string_view condition);
  // `frame` is null if nothing is running.
  absl::StatusOr<Breakpoint> AddWatch(const Routine& routine, Frame* frame,
                                      std::string_view expression);
  Breakpoint AddCatch(Breakpoint::Kind kind);
  absl::Status Delete(int number);
  std::vector<Breakpoint> List() const;

  // Forgets what the last run showed.
  void Restart();
  // Call at the start of a run and after each instruction.
  std::vector<Stop::Hit> Check(const DebugRun& run);
  void CountHits(std::vector<Stop::Hit>& hits);

 private:
  struct Trigger {
    Breakpoint breakpoint;
    absl::flat_hash_set<const Instruction*> sites = {};
    std::optional<Expression> expression = std::nullopt;  // A condition, or what is watched.
    const Routine* watched_in = nullptr;
    std::optional<Value> seen = std::nullopt;  // A copy of what is watched.
    std::optional<NonFiniteFinder> finder = std::nullopt;
    bool has_caught = false;
  };

  Breakpoint Add(Trigger trigger);
  // These give the detail of a hit.
  static std::optional<std::string> CheckBreak(const Trigger& trigger, Frame& frame);
  static std::optional<std::string> CheckWatch(Trigger& trigger, Frame& frame);
  static std::optional<std::string> CheckCatch(Trigger& trigger, const DebugRun& run);

  std::vector<Trigger> triggers_;
  int last_number_ = 0;
};

}  // namespace limber::vm

#endif  // LIMBER_VM_DEBUG_TRIGGERS_H_
