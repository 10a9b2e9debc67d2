// A first run finds out what each instruction does. The later ones only read the clock, and take
// turns with plain calls, so that both meet the same noise.
#include "limber/profiler.h"

#include <algorithm>
#include <chrono>
#include <numeric>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "vm/base/errors.h"
#include "vm/debug/places.h"
#include "vm/expression/expression.h"
#include "vm/run/operands.h"

namespace limber {
namespace vm {
namespace {

using Clock = std::chrono::steady_clock;

constexpr int kFewestRuns = 3;
constexpr int64_t kMostSamples = 1 << 22;  // Runs times sites.
constexpr int kMostRuns = 2000;
// Shorter calls are timed in batches, so that reading the clock does not show.
constexpr double kShortestBatch = 2e4;

// The time since `last`, which moves on to now.
double Lap(Clock::time_point& last) {
  const Clock::time_point start = std::exchange(last, Clock::now());
  return std::chrono::duration<double, std::nano>(last - start).count();
}

// The indices of the middle half of `values`, by size.
std::vector<size_t> MiddleHalf(const std::vector<double>& values) {
  std::vector<size_t> order(values.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](size_t i) { return values[i]; });
  const auto quarter = static_cast<ptrdiff_t>((order.size() + 1) / 4);
  return {order.begin() + quarter, order.end() - quarter};
}

double MiddleMean(const std::vector<double>& values) {
  const std::vector<size_t> middle = MiddleHalf(values);
  double sum = 0;
  for (const size_t i : middle) sum += values[i];
  return sum / static_cast<double>(middle.size());
}

double ClockCost() {
  std::vector<double> laps(1000);
  Clock::time_point last = Clock::now();
  for (double& lap : laps) lap = Lap(last);
  return MiddleMean(laps);
}

void AddWork(const absl::StatusOr<Expression>& formula, const std::vector<Value>& slots,
             std::optional<double>& total) {
  const auto slot = [&](const std::string& name) -> absl::StatusOr<Value> {
    size_t index = 0;
    if (!absl::SimpleAtoi(name.substr(std::min<size_t>(name.size(), 1)), &index) ||
        index >= slots.size())
      return Invalid("no such slot");
    return slots[index];
  };
  const absl::StatusOr<Value> work = formula.ok() ? Evaluate(*formula, slot) : formula.status();
  total = total && work.ok() ? std::optional(*total + static_cast<double>(work->integer()))
                             : std::nullopt;
}

std::string ShapesText(const Kernel& kernel, const std::vector<Value>& slots) {
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  for (int i = 0; i < std::ssize(slots); ++i) {
    if (slots[i].is_tensor())
      (std::ranges::count(kernel.outputs, i) > 0 ? outputs : inputs)
          .push_back(ShapeText(slots[i].shape()));
  }
  return absl::StrJoin(inputs, ", ") + (inputs.empty() ? "-> " : " -> ") +
         absl::StrJoin(outputs, ", ");
}

class Profiler {
 public:
  Profiler(Value function, absl::Span<const Value> arguments, const MachineOptions& options)
      : function_(std::move(function)),
        routine_(static_cast<const Routine&>(*function_.callable())),
        arguments_(arguments),
        interpreter_(options) {
    for (const Kernel& kernel : routine_.program().executable().kernels) {
      formulas_.emplace_back(ParseExpression(kernel.float_operations),
                             ParseExpression(kernel.bytes_moved));
    }
  }

  absl::StatusOr<Profile> Run(double seconds) {
    const Clock::time_point deadline = DeadlineAfter(seconds);
    LIMBER_RETURN_IF_ERROR(Survey());
    LIMBER_ASSIGN_OR_RETURN(const double first, TimePlainCalls(1));
    const int batch = static_cast<int>(kShortestBatch / std::max(first, 1.0)) + 1;
    const int64_t most = std::min<int64_t>(kMostRuns, kMostSamples / std::ssize(profile_.sites));
    std::vector<double> plain;
    std::vector<Sample> samples;
    while (samples.size() < kFewestRuns ||
           (Clock::now() < deadline && std::ssize(samples) < most)) {
      LIMBER_ASSIGN_OR_RETURN(plain.emplace_back(), TimePlainCalls(batch));
      LIMBER_ASSIGN_OR_RETURN(samples.emplace_back(), TimeInstructions());
    }
    profile_.measured_time = MiddleMean(plain);
    Average(samples);
    return std::move(profile_);
  }

 private:
  struct Sample {
    std::vector<double> sites;
    double entry = 0;
  };

  int SiteOf(Frame& frame) {
    const auto [entry, is_new] = site_numbers_.try_emplace(frame.step, profile_.sites.size());
    if (!is_new) return entry->second;
    const Program& program = frame.routine->program();
    const Instruction& instruction = frame.instruction();
    const Callee callee = CalleeOf(program.executable(), instruction);
    Profile::Site site = {
        frame.routine->function->signature.name, frame.position(), instruction.location,
        callee.kind,
        std::string(callee.name.empty() ? Info(instruction.opcode).mnemonic : callee.name)};
    if (callee.kind == Callee::Kind::kBuiltin)
      site.is_overhead = program.builtin(instruction.target).is_repeatable;
    if (callee.kind == Callee::Kind::kKernel &&
        !CallsHostKernel(program.executable(), instruction)) {
      site.is_overhead = false;
      site.shapes = ShapesText(program.executable().kernels[instruction.target],
                               ReadOperands(frame, instruction));
      if (&program == &routine_.program()) site.float_operations = site.bytes_moved = 0;
    }
    profile_.sites.push_back(std::move(site));
    return entry->second;
  }

  // Call before an instruction that works on tensors.
  void NoteTemporaries(Frame& frame) {
    const Instruction& call = frame.instruction();
    if (call.opcode != Opcode::kCallKernel) return;
    const std::vector<int>& outputs =
        frame.routine->program().executable().kernels[call.target].outputs;
    const auto now = static_cast<int>(profile_.events.size());
    std::vector<Profile::Temporary>& all = profile_.temporaries;
    for (int slot = 0; const Value& tensor : ReadOperands(frame, call)) {
      const bool is_written = std::ranges::count(outputs, slot++) > 0;
      const int64_t offset =
          tensor.is_tensor() ? interpreter_.arena().PositionOf(tensor.data()) : -1;
      if (offset < 0 || tensor.byte_size() == 0) continue;
      const auto occupant = occupants_.find(offset);
      if (!is_written && occupant != occupants_.end() &&
          all[occupant->second].bytes == tensor.byte_size()) {
        all[occupant->second].last_read = now;
        continue;
      }
      occupants_[offset] = all.size();
      all.push_back({NameOf(*frame.routine->function, call.operands[slot - 1]), Describe(tensor),
                     offset, tensor.byte_size(), now, now});
    }
  }

  // Each planned tensor has a layout of its own.
  std::string NameOf(const Function& function, const Operand& place) {
    const auto [names, is_new] = names_.try_emplace(&function);
    if (is_new) {
      for (const Variable& variable : function.variables)
        names->second[variable.place.layout] = variable.name;
    }
    return place.layout != kNoLayout ? names->second[place.layout] : "";
  }

  absl::Status Survey() {
    LIMBER_RETURN_IF_ERROR(interpreter_.Start(function_, arguments_, {}));
    for (bool is_last = !interpreter_.status().ok(); !is_last;) {
      is_last = !interpreter_.running();
      if (is_last && !interpreter_.status().ok()) break;
      Frame& frame = *interpreter_.frame();
      const int depth = frame.depth;
      const int number = SiteOf(frame);
      Profile::Site& site = profile_.sites[number];
      ++site.calls;
      if (site.float_operations || site.bytes_moved) {
        const std::vector<Value> slots = ReadOperands(frame, frame.instruction());
        AddWork(formulas_[frame.instruction().target].first, slots, site.float_operations);
        AddWork(formulas_[frame.instruction().target].second, slots, site.bytes_moved);
      }
      if (!site.is_overhead && profile_.instructions < Profile::kMostEvents) NoteTemporaries(frame);
      if (!is_last) interpreter_.StepAndSettle();
      const int64_t live = interpreter_.live_bytes();
      profile_.peak_bytes = std::max(profile_.peak_bytes, live);
      if (++profile_.instructions <= Profile::kMostEvents)
        profile_.events.push_back({number, depth, 0, 0, live});
    }
    return interpreter_.Finish().status();
  }

  absl::StatusOr<double> TimePlainCalls(int count) {
    Clock::time_point last = Clock::now();
    for (int i = 0; i < count; ++i)
      LIMBER_RETURN_IF_ERROR(interpreter_.Call(routine_, arguments_).status());
    return Lap(last) / count;
  }

  // It also leaves its times in the events.
  absl::StatusOr<Sample> TimeInstructions() {
    Sample sample = {std::vector<double>(profile_.sites.size())};
    std::vector<Profile::Event>& events = profile_.events;
    Clock::time_point last = Clock::now();
    LIMBER_RETURN_IF_ERROR(interpreter_.Start(function_, arguments_, {}));
    sample.entry = Lap(last);
    int64_t count = 0;
    bool repeats = true;
    for (; interpreter_.running(); ++count) {
      const Step* step = interpreter_.frame()->step;
      interpreter_.StepAndSettle();
      const double time = Lap(last);
      // A look-up would be timed with the next instruction, so the survey's order saves most.
      if (count < std::ssize(events)) {
        events[count].time = time;
      } else if (const auto found = site_numbers_.find(step); found != site_numbers_.end()) {
        sample.sites[found->second] += time;
      } else {
        repeats = false;
      }
    }
    LIMBER_RETURN_IF_ERROR(interpreter_.Finish().status());
    sample.entry += Lap(last);
    if (!repeats || count + 1 != profile_.instructions)
      return Invalid("the call cannot be profiled, as it takes another path each time");
    for (const Profile::Event& event : events) sample.sites[event.site] += event.time;
    return sample;
  }

  void Average(const std::vector<Sample>& samples) {
    const double clock = ClockCost();
    std::vector<double> totals;
    for (const Sample& sample : samples)
      totals.push_back(std::reduce(sample.sites.begin(), sample.sites.end(), sample.entry));
    const std::vector<size_t> middle = MiddleHalf(totals);
    const auto mean = [&](auto time_of, int64_t laps) {
      double sum = 0;
      for (const size_t i : middle) sum += time_of(samples[i]);
      return std::max(sum / static_cast<double>(middle.size()) - clock * static_cast<double>(laps),
                      0.0);
    };
    for (size_t i = 0; i < profile_.sites.size(); ++i) {
      profile_.sites[i].time =
          mean([&](const Sample& sample) { return sample.sites[i]; }, profile_.sites[i].calls);
    }
    profile_.entry_time = mean([](const Sample& sample) { return sample.entry; }, 2);
    profile_.runs = static_cast<int>(samples.size());
    double start = 0;
    for (Profile::Event& event : profile_.events) {
      event.time = std::max(event.time - clock, 0.0);
      event.start = std::exchange(start, start + event.time);
    }
  }

  const Value function_;
  const Routine& routine_;
  const absl::Span<const Value> arguments_;
  Interpreter interpreter_;
  Profile profile_;
  absl::flat_hash_map<const Step*, int> site_numbers_;
  absl::flat_hash_map<int64_t, size_t> occupants_;  // The latest temporary at each offset.
  absl::flat_hash_map<const Function*, absl::flat_hash_map<int, std::string>> names_;
  // By kernel: its operations and its bytes.
  std::vector<std::pair<absl::StatusOr<Expression>, absl::StatusOr<Expression>>> formulas_;
};

}  // namespace
}  // namespace vm

absl::StatusOr<Profile> ProfileCall(const EntryPoint& function, absl::Span<const Value> arguments,
                                    MachineOptions options, double seconds) {
  options.print = [](std::string_view) {};
  LIMBER_ASSIGN_OR_RETURN(Value value, function.AsValue());
  return vm::Profiler(std::move(value), arguments, options).Run(seconds);
}

}  // namespace limber
