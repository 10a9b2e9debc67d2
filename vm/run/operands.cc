// Turns operands into values.
#include "vm/run/operands.h"

#include "absl/container/inlined_vector.h"
#include "vm/values/owning.h"

namespace limber::vm {
namespace {

// Leaves out the operand's offset.
Value ReadBase(Frame& frame, const Operand& operand) {
  const Program& program = frame.routine->program();
  switch (operand.kind) {
    case OperandKind::kRegister:
      return frame.registers()[operand.value];
    case OperandKind::kImmediate:
      return Value::Int(operand.value);
    case OperandKind::kConstant:
      return program.executable().constants[operand.value].Borrowed();
    case OperandKind::kFunction:
      return Value::Function(&program.routines()[operand.value]);
    case OperandKind::kHeapSlot: {
      const int64_t bits = frame.heap()[operand.value];
      const bool is_real = frame.routine->function->heap[operand.value].is_real;
      return is_real ? Value::Float(std::bit_cast<double>(bits)) : Value::Int(bits);
    }
    case OperandKind::kNone:
      break;
  }
  return {};
}

}  // namespace

Value ReadOperand(Frame& frame, const Operand& operand) {
  Value base = ReadBase(frame, operand);
  if (operand.layout == kNoLayout) return base;
  const Layout& layout = frame.routine->function->layouts[operand.layout];
  absl::InlinedVector<int64_t, kMaxRank> shape;
  for (const Operand& size : layout.dimensions) shape.push_back(ReadBase(frame, size).integer());
  const int64_t bytes = CheckedByteSize(layout.dtype, shape);
  const int64_t offset = ReadBase(frame, {operand.offset_kind, operand.offset}).integer();
  const bool has_memory = base.has_elements();
  if (!has_memory || bytes < 0 || offset < 0 || bytes > base.byte_size() - offset) return {};
  return base.View(layout.dtype, shape, offset);
}

std::vector<Value> ReadOperands(Frame& frame, const Instruction& instruction) {
  std::vector<Value> values;
  values.reserve(instruction.operands.size());
  for (const Operand& operand : instruction.operands) values.push_back(ReadOperand(frame, operand));
  return values;
}

Callee CalleeOf(const Executable& executable, const Instruction& instruction) {
  switch (Info(instruction.opcode).target) {
    case TargetKind::kBuiltin:
      return {Callee::Kind::kBuiltin, executable.builtins[instruction.target]};
    case TargetKind::kKernel:
      return {Callee::Kind::kKernel, executable.kernels[instruction.target].source_name()};
    case TargetKind::kFunction:
      return {Callee::Kind::kFunction, executable.functions[instruction.target].signature.name};
    default:
      return {};
  }
}

}  // namespace limber::vm
