// Executable: a compiled program as plain data. The compiler fills one in, vm/format/module_file.h
// writes and reads it, and the VM verifies and translates it.
#ifndef LIMBER_VM_FORMAT_EXECUTABLE_H_
#define LIMBER_VM_FORMAT_EXECUTABLE_H_

#include <cstdint>
#include <limits>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "limber/signature.h"
#include "limber/value.h"
#include "vm/base/target.h"
#include "vm/format/bytecode.h"
#include "vm/format/kernel_abi.h"

namespace limber::vm {

struct HeapSlot {
  std::string expression;  // "n", "k + 1".
  std::string bound_by;    // "dimension 0 of parameter x". Empty for a computed slot.
  bool is_real = false;    // It holds the bits of a double.
};

// A planned temporary has no object to tell tools what it is. Its dimensions are immediates and
// heap slots.
struct Layout {
  DType dtype = DType::kFloat32;
  std::vector<Operand> dimensions;
};

inline constexpr int kNever = std::numeric_limits<int>::max();

// A name in the source, for debuggers. The numbers are indices of instructions, and jumps only go
// forward, so a range of them is a stretch of time.
struct Variable {
  std::string name;
  Location location;
  Operand place;  // None if the value is nowhere.
  int scope_begin = 0;
  int scope_end = 0;
  int expires = kNever;      // From here on, its memory may hold something else.
  int absorbed_by = kNever;  // The call of the fused kernel that computes it.
};

// An operator as the source applies it, for errors and debuggers.
struct Node {
  // Its type's sizes are formulas over symbols. If it is a shape, those are its values.
  using Operand = Parameter;

  std::vector<Operand> inputs;
  std::vector<Operand> outputs;
  std::map<std::string, std::string> attributes;
  int script_line = 0;
  std::vector<Location> callers = {};  // The lines of Python that led to it, outermost first.
};

struct Function {
  Signature signature;
  bool is_public = true;
  int register_count = 0;
  // One entry per slot of the frame's heap. The first vm.builtin.alloc_shape_heap(heap.size()) in
  // a frame returns that heap as a tensor; any other call returns a new one.
  std::vector<HeapSlot> heap;
  std::vector<Instruction> instructions;
  std::vector<Layout> layouts;
  std::vector<Variable> variables;
  Location location;
};

// It keeps kernels' symbols apart from those that the loader defines.
inline constexpr std::string_view kKernelPrefix = "limber.";
inline std::string SymbolOfKernel(const std::string& name) {
  return std::string(kKernelPrefix) + name;
}

struct Kernel {
  std::string name;  // Its symbol in the native code.
  std::vector<SlotKind> slots;
  bool is_host_func = false;
  // For tools. The two counts are formulas in which `s3` is slot 3, or empty if they depend on
  // data.
  std::vector<int> outputs = {};  // The slots that it writes, scratch memory apart.
  std::string loops = {};         // As script text, before any schedule.
  std::string float_operations = {};
  std::string bytes_moved = {};
  Location location = {};  // If it is hand-written.

  std::string_view source_name() const {
    return std::string_view(name).substr(name.starts_with(kKernelPrefix) ? kKernelPrefix.size()
                                                                         : 0);
  }
};

// What a failing kernel's check number means.
struct Check {
  // {0} and {1} stand for the two values; {{ and }} for braces.
  std::string message;
  // Replaces the calling instruction's location in the backtrace.
  std::optional<Location> location;
  int node = kNoNode;  // Of that location.
};

// The same kernels twice: as an object for the target, and as bitcode for any other host.
struct CodeUnit {
  std::string object;
  std::string bitcode;
};

struct DeviceEntry {
  std::string name;
  int threads = 1;  // In a group.
  std::vector<SlotKind> slots;
};

struct DeviceCode {
  std::string text;  // OpenCL C, or PTX.
  std::vector<DeviceEntry> entries;
};

struct WeightName {
  std::string name;
  int constant = 0;
};

struct Executable {
  std::vector<Function> functions;
  std::vector<Value> constants;  // Tensors, shapes, strings, dtypes, floats, ints and bools.
  std::vector<std::string> builtins;
  std::vector<Kernel> kernels;
  std::vector<Check> checks;
  Target target;
  // Units are linked separately, so they can be compiled in parallel and cannot call each other.
  // Each kernel is defined in one of them.
  std::vector<CodeUnit> code;
  // For tools.
  std::vector<WeightName> weights;
  bool is_for_debugging = false;
  // If the target is a device, `code` has the host functions, and what launches these.
  DeviceCode device_code;
  std::vector<Node> nodes;
  std::string script;  // For debugging a model that has no text of its own.
  // The same program for other CPUs. Tensors that have one address are stored once.
  std::vector<Executable> alternatives;
};

// Where each tensor of a program and of its alternatives lies, in one run of memory.
class TensorLayout {
 public:
  explicit TensorLayout(const Executable& executable);

  const std::vector<std::string_view>& contents() const { return contents_; }  // In order.
  int64_t OffsetOf(const Value& tensor) const;
  int64_t bytes() const { return bytes_; }

 private:
  void Add(const Executable& executable);

  std::vector<std::string_view> contents_;
  std::map<std::pair<const void*, int64_t>, int64_t> offsets_;
  int64_t bytes_ = 0;
};

// The message of `check` with its two values filled in.
std::string FormatCheck(const Check& check, int64_t first, int64_t second);

}  // namespace limber::vm

#endif  // LIMBER_VM_FORMAT_EXECUTABLE_H_
