// Prints bytecode. The form of each instruction comes from the table in vm/format/bytecode.h.
#include "vm/format/disassembler.h"

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"

namespace limber::vm {
namespace {

std::string ConstantText(const Executable& executable, int64_t index) {
  const Value& value = executable.constants[index];
  if (value.is_tensor()) return absl::StrCat("c", index);
  if (value.is(Value::Kind::kDType)) return std::string(Name(value.dtype()));
  if (!value.is(Value::Kind::kString)) return Describe(value);
  return absl::StrCat("\"", absl::Utf8SafeCEscape(std::string(value.string())), "\"");
}

std::string OperandText(const Executable& executable, const Operand& operand) {
  if (operand.offset_kind != OperandKind::kNone) {
    return OperandText(executable, {operand.kind, operand.value}) + "+" +
           OperandText(executable, {operand.offset_kind, operand.offset});
  }
  switch (operand.kind) {
    case OperandKind::kRegister:
      return absl::StrCat("%", operand.value);
    case OperandKind::kImmediate:
      return absl::StrCat(operand.value);
    case OperandKind::kConstant:
      return ConstantText(executable, operand.value);
    case OperandKind::kFunction:
      return "@" + executable.functions[operand.value].signature.name;
    case OperandKind::kHeapSlot:
      return absl::StrCat("h", operand.value);
    case OperandKind::kNone:
      break;
  }
  return "none";
}

void AppendFunction(const Executable& executable, const Function& function, std::string& out) {
  absl::StrAppendFormat(&out, "%sfunction %s\n  %d registers, %d heap slots\n",
                        function.is_public ? "" : "private ", ToString(function.signature),
                        function.register_count, function.heap.size());
  for (size_t i = 0; i < function.heap.size(); ++i) {
    const HeapSlot& slot = function.heap[i];
    absl::StrAppend(&out, "  h", i, " = ", slot.expression,
                    slot.bound_by.empty() ? "" : "  # bound by ", slot.bound_by, "\n");
  }
  std::string previous;
  for (size_t i = 0; i < function.instructions.size(); ++i) {
    const Instruction& instruction = function.instructions[i];
    const std::string place = ToString(instruction.location);
    absl::StrAppendFormat(&out, "%5d  %s%s\n", i, Disassemble(executable, instruction),
                          place.empty() || place == previous ? "" : "  # " + place);
    previous = place;
  }
}

}  // namespace

std::string Disassemble(const Executable& executable, const Instruction& instruction) {
  const OpcodeInfo& info = Info(instruction.opcode);
  std::string text;
  if (instruction.destination != kNoRegister)
    text = absl::StrCat("%", instruction.destination, " = ");
  absl::StrAppendFormat(&text, "%s ", info.mnemonic);
  const std::string operands = absl::StrJoin(
      instruction.operands, ", ",
      [&](std::string* out, const Operand& operand) { *out += OperandText(executable, operand); });
  const int target = instruction.target;
  switch (info.target) {
    case TargetKind::kBuiltin:
      return absl::StrCat(text, executable.builtins[target], "(", operands, ")");
    case TargetKind::kKernel:
      return absl::StrCat(text, executable.kernels[target].name, "(", operands, ")");
    case TargetKind::kFunction:
      return absl::StrCat(text, executable.functions[target].signature.name, "(", operands, ")");
    case TargetKind::kInstruction:
      return absl::StrCat(text, operands, operands.empty() ? "" : " else ", target);
    case TargetKind::kNone:
      break;
  }
  return text + operands;
}

std::string Disassemble(const Executable& executable) {
  std::string out;
  for (const Function& function : executable.functions) {
    if (!out.empty()) out += "\n";
    AppendFunction(executable, function, out);
  }
  const char* heading = "\nconstants\n";
  for (size_t i = 0; i < executable.constants.size(); ++i) {
    if (!executable.constants[i].is_tensor()) continue;
    absl::StrAppend(&out, heading, "  c", i, " = ", Describe(executable.constants[i]), "\n");
    heading = "";
  }
  return out;
}

std::string Summarize(const Executable& executable) {
  std::string out;
  size_t instructions = 0;
  for (const Function& function : executable.functions) {
    instructions += function.instructions.size();
    if (!function.is_public) continue;
    absl::StrAppend(&out, "function   ", ToString(function.signature), "\n");
    const auto& [kind, obstacle] = function.signature.rows;
    if (kind == Rows::Kind::kIndependent) {
      out += "rows       independent\n";
    } else if (!obstacle.source.empty()) {
      absl::StrAppend(&out, "rows       ",
                      kind == Rows::Kind::kMixed ? "mixed by " : "not followed past ",
                      obstacle.operation.empty() ? "the code" : obstacle.operation, " at ",
                      LineText(obstacle), "\n");
    }
  }
  int64_t tensors = 0;
  int64_t tensor_bytes = 0;
  for (const Value& constant : executable.constants) {
    if (!constant.is_tensor()) continue;
    ++tensors;
    tensor_bytes += constant.byte_size();
  }
  size_t object_bytes = 0;
  for (const CodeUnit& unit : executable.code) object_bytes += unit.object.size();
  absl::StrAppendFormat(&out,
                        "target     %s (%s)\n"
                        "bytecode   %d instructions\n"
                        "constants  %d tensors, %d bytes\n"
                        "kernels    %d, %d bytes\n",
                        executable.target.name, executable.target.cpu, instructions, tensors,
                        tensor_bytes, executable.kernels.size(), object_bytes);
  if (const DeviceCode& code = executable.device_code; executable.target.device() != kHost) {
    absl::StrAppendFormat(&out, "on device  %d entries, %d bytes\n", code.entries.size(),
                          code.text.size());
  }
  return out;
}

}  // namespace limber::vm
