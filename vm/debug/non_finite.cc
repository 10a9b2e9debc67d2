// In a module that is compiled for debugging, an operator is a run of instructions from one place
// in the source, and what it holds in between is its own business. In any other, it is one kernel,
// since an earlier one's operands may be gone.
#include "vm/debug/non_finite.h"

#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "limber/device.h"
#include "limber/elements.h"
#include "vm/debug/places.h"
#include "vm/debug/scope.h"
#include "vm/format/builtin_names.h"
#include "vm/run/operands.h"

namespace limber::vm {
namespace {

using Values = std::vector<Value>;

// The first from `start` on.
std::optional<int64_t> FirstElement(NonFinite wanted, const Value& tensor, int64_t start = 0) {
  if (!tensor.is_tensor() || !IsFloat(tensor.dtype())) return std::nullopt;
  const Value near = MoveTo(kHost, tensor).value_or(tensor);
  for (int64_t i = start, count = tensor.element_count(); i < count; ++i) {
    const double value = RealAt(near, i);
    if (wanted == NonFinite::kNan ? std::isnan(value) : std::isinf(value)) return i;
  }
  return std::nullopt;
}

// "[1, 2]".
std::string IndexText(const Value& tensor, int64_t element) {
  std::vector<int64_t> index(tensor.rank());
  for (int axis = tensor.rank(); axis-- > 0; element /= tensor.shape()[axis])
    index[axis] = element % tensor.shape()[axis];
  return index.empty() ? "" : "[" + absl::StrJoin(index, ", ") + "]";
}

class Examiner {
 public:
  Examiner(Frame& frame, const Function& entry, std::span<const Value> inputs)
      : frame_(frame),
        program_(frame.routine->program()),
        executable_(program_.executable()),
        instructions_(frame.routine->function->instructions),
        entry_(entry),
        inputs_(inputs) {}

  bool IsAboutToUpdate(NonFinite wanted) const {
    const Instruction& next = frame_.instruction();
    return next.opcode == Opcode::kCallKernel &&
           std::ranges::any_of(Outputs(next), [&](const Value& output) {
             const Variable* variable =
                 FirstElement(wanted, output) ? Scope(frame_).VariableHolding(output) : nullptr;
             return variable != nullptr && frame_.position() < variable->expires;
           });
  }

  std::optional<Finding> Examine(NonFinite wanted, int last, bool was_there) const {
    if (!Computes(instructions_[last])) return std::nullopt;
    for (const Value& output : Outputs(instructions_[last])) {
      const std::optional<int64_t> element = FirstElement(wanted, output);
      if (element && IsResult(last, output))
        return Explain(wanted, last, output, *element, was_there);
    }
    return std::nullopt;
  }

 private:
  struct Origin {
    std::string name;
    bool is_from_outside;
  };

  bool Computes(const Instruction& instruction) const {
    if (instruction.opcode == Opcode::kCallBuiltin)
      return !program_.builtin(instruction.target).is_repeatable;
    return instruction.opcode == Opcode::kCallKernel && !CallsHostKernel(executable_, instruction);
  }

  bool IsSameOperator(int index, int other) const {
    return executable_.is_for_debugging && other >= 0 && other < std::ssize(instructions_) &&
           instructions_[other].location == instructions_[index].location;
  }

  // An operator's results are what it computes last, and whatever else the source names.
  bool IsResult(int index, const Value& output) const {
    for (int later = index + 1; IsSameOperator(index, later); ++later) {
      if (Computes(instructions_[later])) return Scope(frame_).VariableHolding(output) != nullptr;
    }
    return true;
  }

  Values Outputs(const Instruction& instruction) const {
    if (instruction.opcode == Opcode::kCallBuiltin) {
      if (instruction.destination == kNoRegister) return {};
      return {frame_.registers()[instruction.destination]};
    }
    Values outputs;
    for (const int slot : executable_.kernels[instruction.target].outputs) {
      outputs.push_back(ReadOperand(frame_, instruction.operands[slot]));
    }
    return outputs;
  }

  // The tensors that the operator reads and does not itself write.
  Values Operands(int last) const {
    int first = last;
    while (IsSameOperator(last, first - 1)) --first;
    Values operands;
    Values seen;
    for (int i = first; i <= last; ++i) {
      if (!Computes(instructions_[i])) continue;
      std::ranges::move(Outputs(instructions_[i]), std::back_inserter(seen));
      for (const Value& operand : ReadOperands(frame_, instructions_[i])) {
        const auto holds = [&](const Value& other) { return IsPartOf(operand, other); };
        if (!operand.is_tensor() || std::ranges::any_of(seen, holds)) continue;
        seen.push_back(operand);
        operands.push_back(operand);
      }
    }
    return operands;
  }

  // The tensor on the host of which this one is a copy, or else itself.
  Value Unmoved(const Value& tensor) const {
    for (const Instruction& move : instructions_) {
      if (CalleeOf(executable_, move).name != builtin_name::kOnDevice ||
          move.destination == kNoRegister)
        continue;
      const Value& copy = frame_.registers()[move.destination];
      const Value original = ReadOperand(frame_, move.operands[0]);
      if (original.is_tensor() && IsPartOf(tensor, copy)) {
        return original.View(tensor.dtype(), tensor.shape(), tensor.integer() - copy.integer());
      }
    }
    return tensor;
  }

  // An element is named in the shape that the user knows, which may not be the operand's.
  Origin OriginOf(const Value& operand, int64_t element) const {
    const Value tensor = Unmoved(operand);
    const auto within = [&](const Value& whole) {
      const int64_t bytes = static_cast<char*>(tensor.data()) - static_cast<char*>(whole.data());
      return whole.is_tensor() ? IndexText(whole, (bytes + element * ByteSize(tensor.dtype())) /
                                                      ByteSize(whole.dtype()))
                               : "";
    };
    for (const WeightName& weight : executable_.weights) {
      const Value& whole = executable_.constants[weight.constant];
      if (IsPartOf(tensor, whole)) return {"weight " + weight.name + within(whole), true};
    }
    for (size_t i = 0; i < executable_.constants.size(); ++i) {
      const Value& whole = executable_.constants[i];
      if (IsPartOf(tensor, whole)) return {absl::StrCat("constant c", i, within(whole)), true};
    }
    for (size_t i = 0; i < inputs_.size(); ++i) {
      if (IsPartOf(tensor, inputs_[i]))
        return {"input " + entry_.signature.ParameterAt(i).name + within(inputs_[i]), true};
    }
    return {ElementName(tensor, element, "an operand"), false};
  }

  std::string ElementName(const Value& tensor, int64_t element, const char* fallback) const {
    const Variable* variable = Scope(frame_).VariableHolding(tensor);
    const std::string index = IndexText(tensor, element);
    if (variable != nullptr) return variable->name + index;
    return index.empty() ? fallback : absl::StrCat("element ", index, " of ", fallback);
  }

  Finding Explain(NonFinite wanted, int last, const Value& output, int64_t element,
                  bool was_there) const {
    const Instruction& instruction = instructions_[last];
    const std::string callee(CalleeOf(executable_, instruction).name);
    const std::string& operation = instruction.location.operation;
    const bool is_call = operation.empty() || operation.starts_with("call");
    const std::string what =
        wanted == NonFinite::kNan ? "NaN" : absl::StrCat(RealAt(output, element));
    Finding finding = {absl::StrCat(is_call ? callee : operation, " gave ", what, " at ",
                                    ElementName(output, element, "its result"), ".\n"),
                       false};

    std::vector<std::string> carriers;
    if (was_there) carriers.emplace_back("the tensor that it updates");
    std::vector<std::string> clues;
    for (const Value& operand : Operands(last)) {
      const auto clue = [&](int64_t index) {
        clues.push_back(
            absl::StrFormat("%s = %g", OriginOf(operand, index).name, RealAt(operand, index)));
      };
      if (const std::optional<int64_t> carried = FirstElement(wanted, operand)) {
        const Origin origin = OriginOf(operand, *carried);
        const bool has_more = FirstElement(wanted, operand, *carried + 1).has_value();
        carriers.push_back(origin.name + (has_more ? " or a later element" : ""));
        finding.is_new |= origin.is_from_outside;
      } else if (const std::optional<int64_t> infinite =
                     FirstElement(NonFinite::kInfinity, operand)) {
        clue(*infinite);
      } else if (operand.shape() == output.shape()) {
        clue(element);
      }
    }
    finding.is_new |= carriers.empty();
    finding.text += !carriers.empty() ? "It came in with " + absl::StrJoin(carriers, " and ") + "."
                    : clues.empty()   ? "It was made here: no operand holds one."
                                      : "It was made here: no operand holds one, and " +
                                          absl::StrJoin(clues, ", ") + ".";
    return finding;
  }

  Frame& frame_;
  const Program& program_;
  const Executable& executable_;
  const std::vector<Instruction>& instructions_;
  const Function& entry_;
  std::span<const Value> inputs_;
};

}  // namespace

std::optional<Finding> NonFiniteFinder::Check(const DebugRun& run) {
  const Examiner examiner(*run.frame(), run.entry(), run.arguments());
  const bool was_there = std::exchange(is_about_to_update_, examiner.IsAboutToUpdate(wanted_));
  return run.previous() ? examiner.Examine(wanted_, *run.previous(), was_there) : std::nullopt;
}

}  // namespace limber::vm
