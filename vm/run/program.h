// Program: an Executable after verification, linking and translation. Everything that the
// interpreter would otherwise look up or decode is resolved here, once.
#ifndef LIMBER_VM_RUN_PROGRAM_H_
#define LIMBER_VM_RUN_PROGRAM_H_

#include <cstdint>
#include <deque>
#include <memory>
#include <vector>

#include "limber/builtin.h"
#include "limber/module.h"
#include "vm/base/memory.h"
#include "vm/device/device_module.h"
#include "vm/format/executable.h"
#include "vm/load/native_code.h"

namespace limber::vm {

class Program;

// A frame is one block of the arena:
//
//   | header | shape heap | registers, then a scratch one | kernel slots |
//
// Translated operands are byte offsets into it. The header's first word is always 0.
inline constexpr uint32_t kFrameHeaderBytes = 48;
inline constexpr uint32_t kZeroWord = 0;
constexpr uint32_t HeapOffset(int64_t slot) { return kFrameHeaderBytes + slot * sizeof(int64_t); }

// Every kind of kernel operand is one sum, so filling in a slot takes no branch:
// frame[base] + frame[offset] + constant.
struct SlotSource {
  uint32_t base = kZeroWord;
  uint32_t offset = kZeroWord;
  int64_t constant = 0;
};

// A builtin's argument whose kind could not be proved at load.
struct Guard {
  KindSet kinds;
  int argument;
};

// One piece of work that does what several calls of builtins do, in their common case. It needs no
// arguments, and fills in no register that only those calls read. In any other case it leaves the
// work to them. vm/run/shortcuts.h finds these.
struct Shortcut {
  enum class Kind : uint8_t { kTakeHeap, kMatch, kAllocate };

  // frame[word] + constant. A match first stores the size that it finds in frame[store].
  struct Size {
    uint32_t word = kZeroWord;
    uint32_t store = 0;
    int64_t constant = 0;
  };

  Kind kind;
  DType dtype = DType::kUInt8;
  bool is_in_frame = false;
  bool is_tensor = false;  // An allocation gives a tensor of `shape`, and not its storage.
  int length = 1;          // In instructions.
  uint32_t subject = 0;    // The register that it matches or writes.
  int storage_step = 0;    // Which of the instructions allocates.
  int64_t result = -1;     // The number of the result that the storage is for.
  Size bytes = {};
  int rank = 0;
  Size shape[kMaxRank] = {};
};

// One decoded instruction.
struct Step {
  Opcode opcode;
  bool overwrites_argument = false;
  bool is_plain = false;  // It has no guards, and overwrites no argument.
  bool is_brief = false;  // No deadline need be looked at after it.
  int count = 0;          // Of references or slots.
  int guard_count = 0;
  uint32_t destination = 0;
  union {
    BuiltinFunction builtin;
    KernelFunction kernel;
    const Routine* callee;
    const Step* next;
  };
  union {
    const Arguments::Reference* references;
    const SlotSource* slots;
  };
  const Guard* guards = nullptr;
  const Shortcut* shortcut = nullptr;    // For the instructions from this one on,
  const Step* after_shortcut = nullptr;  // up to this one.
};

// A call of a kernel that launches work on the module's device.
struct DeviceCall {
  KernelFunction kernel;
  const Routine* routine;
  const Instruction* instruction;
  std::vector<int> weights;  // The slots that are given a constant's address on the host.
};

// One translated function. `steps` parallels the function's instructions and points into the
// lists after it.
struct Routine : Callable {
  const Program& program() const;
  // One comparison, since too few arguments wrap around to very many.
  bool Accepts(size_t arguments) const { return arguments - parameter_count <= optional_count; }
  uint32_t RegisterOffset(int64_t index) const { return registers_offset + index * sizeof(Value); }

  const Function* function = nullptr;
  int device = kHost;
  int parameter_count = 0;
  int optional_count = 0;  // Further parameters, whose registers start as none like any other.
  int register_count = 0;  // With the scratch register, which takes dropped results.
  int heap_size = 0;
  uint32_t registers_offset = 0;
  uint32_t slots_offset = 0;
  int64_t frame_bytes = 0;
  std::vector<Step> steps;
  std::vector<Arguments::Reference> references;
  std::vector<SlotSource> slots;
  std::vector<Guard> guards;
  std::deque<Shortcut> shortcuts;
};

class Program final : public Object {
 public:
  // `image` is the memory that the executable's constants borrow, if they do. With `host_kernels`,
  // one per kernel, the executable's native code is not used.
  static absl::StatusOr<Module> Link(Executable executable, const BuiltinTable& builtins,
                                     std::vector<HostKernel> host_kernels = {}, Pages image = {});

  // What a module file holds, and the one of its programs that runs here.
  const Executable& whole() const { return whole_; }
  const Executable& executable() const { return *executable_; }
  const std::vector<Routine>& routines() const { return routines_; }
  const Builtin& builtin(int index) const { return builtins_[index]; }
  bool has_host_kernels() const { return !host_kernels_.empty(); }
  const std::vector<std::unique_ptr<LoadedCode>>& code() const { return code_; }
  // Whether the host could not run the stored objects, so that the bitcode was compiled.
  bool recompiled() const { return recompiled_; }
  // Null if the target is the CPU.
  DeviceModule* device_module() const { return device_module_.get(); }

 private:
  friend class Translator;

  Program() = default;
  absl::Status GatherConstants();
  absl::StatusOr<std::vector<KernelFunction>> LinkKernels(const Target& host);

  Pages image_;
  Executable whole_;
  const Executable* executable_ = &whole_;
  std::vector<HostKernel> host_kernels_;
  BuiltinTable builtins_;  // It parallels the executable's names.
  std::vector<std::unique_ptr<LoadedCode>> code_;
  bool recompiled_ = false;
  std::unique_ptr<DeviceModule> device_module_;
  std::deque<DeviceCall> device_calls_;
  std::vector<Routine> routines_;
  // What operands refer to. None has an owner, so threads share no reference count.
  std::deque<Value> literals_;
};

inline const Program& Routine::program() const { return static_cast<const Program&>(*home); }

}  // namespace limber::vm

#endif  // LIMBER_VM_RUN_PROGRAM_H_
