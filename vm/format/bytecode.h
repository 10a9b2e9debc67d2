// The instruction set: the contract between the compiler and the VM.
//
// A function has registers, which hold Values and start as none, with its parameters first. It
// also has a shape heap of int64 slots, which start as 0. Below, `d` is an instruction's
// destination register, `t` its target and `a...` its operands.
#ifndef LIMBER_VM_FORMAT_BYTECODE_H_
#define LIMBER_VM_FORMAT_BYTECODE_H_

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "limber/source_location.h"

namespace limber::vm {

// What an instruction's target indexes.
enum class TargetKind : uint8_t { kNone, kBuiltin, kKernel, kFunction, kInstruction };

inline constexpr int kAnyCount = -1;

// The numbers are stored in module files, so new opcodes go at the end.
// clang-format off
//    opcode       mnemonic    target        operands   writes d  falls through
#define LIMBER_OPCODES(X)                                                                         \
  X(CallBuiltin,  "builtin",  kBuiltin,     kAnyCount, true,  true)  /* d = builtins[t](a...)  */ \
  X(CallKernel,   "kernel",   kKernel,      kAnyCount, false, true)  /* kernels[t](a...)       */ \
  X(CallFunction, "call",     kFunction,    kAnyCount, true,  true)  /* d = functions[t](a...) */ \
  X(TailCall,     "tailcall", kFunction,    kAnyCount, false, false) /* return that call       */ \
  X(Return,       "return",   kNone,        1,         false, false) /* return a               */ \
  X(Move,         "move",     kNone,        1,         true,  true)  /* d = a; a is unchanged  */ \
  X(Jump,         "jump",     kInstruction, 0,         false, false) /* go to t                */ \
  X(Branch,       "branch",   kInstruction, 1,         false, true)  /* if a is 0, go to t     */
// clang-format on

enum class Opcode : uint8_t {
#define LIMBER_OPCODE_ENUMERATOR(name, ...) k##name,
  LIMBER_OPCODES(LIMBER_OPCODE_ENUMERATOR)
#undef LIMBER_OPCODE_ENUMERATOR
};

struct OpcodeInfo {
  std::string_view mnemonic;
  TargetKind target;
  int operand_count;
  bool writes_destination;
  bool falls_through;
};

inline constexpr OpcodeInfo kOpcodes[] = {
#define LIMBER_OPCODE_INFO(name, mnemonic, target, ...) {mnemonic, TargetKind::target, __VA_ARGS__},
    LIMBER_OPCODES(LIMBER_OPCODE_INFO)
#undef LIMBER_OPCODE_INFO
};

constexpr const OpcodeInfo& Info(Opcode opcode) { return kOpcodes[static_cast<int>(opcode)]; }

enum class OperandKind : uint8_t {
  kNone,       // The value none; as an offset, no offset.
  kRegister,   // %3
  kImmediate,  // 3, an int
  kConstant,   // c3
  kFunction,   // @name, a function value; not for kernels
  kHeapSlot,   // h3; only for kernels
};

inline constexpr int kNoLayout = -1;

// A kernel gets the address of a tensor or storage and the value of a scalar. Only there may a
// register or constant carry a byte offset, which is an immediate or a heap slot.
struct Operand {
  OperandKind kind = OperandKind::kNone;
  int64_t value = 0;
  OperandKind offset_kind = OperandKind::kNone;
  int64_t offset = 0;
  // For tools: if this is a bare address, the index of its layout in the function.
  int layout = kNoLayout;

  static Operand None() { return {}; }
  static Operand Register(int64_t index) { return {OperandKind::kRegister, index}; }
  static Operand Immediate(int64_t value) { return {OperandKind::kImmediate, value}; }
  static Operand Constant(int64_t index) { return {OperandKind::kConstant, index}; }
  static Operand Function(int64_t index) { return {OperandKind::kFunction, index}; }
  static Operand HeapSlot(int64_t index) { return {OperandKind::kHeapSlot, index}; }
  Operand Plus(Operand bytes) const { return {kind, value, bytes.kind, bytes.value}; }

  bool operator==(const Operand&) const = default;
};

using Location = SourceLocation;

// As a destination: the result is dropped.
inline constexpr int kNoRegister = -1;

inline constexpr int kNoNode = -1;

struct Instruction {
  Opcode opcode = Opcode::kReturn;
  int destination = kNoRegister;
  int target = 0;  // Jump targets are indices into the function's instructions.
  std::vector<Operand> operands;
  Location location;
  int node = kNoNode;  // An index into the executable's nodes.
};

// The codes that vm.builtin.match_shape and match_prim_value take, each followed by a number `r`.
enum class MatchCode : int64_t {
  kEqualsImmediate = 0,  // The value must be r.
  kStore = 1,            // heap[r] = value.
  kIgnore = 2,
  kEqualsSlot = 3,  // The value must be heap[r].
};

// The codes that vm.builtin.make_shape and make_prim_value take.
enum class MakeCode : int64_t { kImmediate = 0, kSlot = 1 };

}  // namespace limber::vm

#endif  // LIMBER_VM_FORMAT_BYTECODE_H_
