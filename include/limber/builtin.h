// Builtins: the C++ functions that bytecode calls by name. The VM names none of them itself. It is
// handed a table, which an embedder can extend.
#ifndef LIMBER_BUILTIN_H_
#define LIMBER_BUILTIN_H_

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "limber/value.h"

namespace limber {

// A call's arguments, read where they lie. Valid until the builtin returns. An argument may be
// borrowed, so keep its Owned() form if it must outlive the call.
class Arguments {
 public:
  // Where one lies: at an address, or at an offset from the frame. Telling which takes no branch.
  struct Reference {
    static Reference To(const Value& value) { return {std::bit_cast<uintptr_t>(&value), 0}; }
    static Reference InFrame(uint32_t offset) { return {offset, ~uintptr_t{0}}; }
    bool operator==(const Reference&) const = default;

    uintptr_t place;
    uintptr_t frame_mask;
  };

  Arguments(const void* frame, const Reference* references, int size)
      : frame_(std::bit_cast<uintptr_t>(frame)), references_(references), size_(size) {}

  int size() const { return size_; }
  const Value& operator[](int index) const {
    const Reference& reference = references_[index];
    return *std::bit_cast<const Value*>(reference.place + (frame_ & reference.frame_mask));
  }
  const Value& back() const { return (*this)[size_ - 1]; }

  // All but the first `count`.
  Arguments After(int count) const {
    Arguments rest = *this;
    rest.references_ += count;
    rest.size_ -= count;
    return rest;
  }

 private:
  uintptr_t frame_;
  const Reference* references_;
  int size_;
};

// What a builtin may ask of the VM that called it. A method that fails returns none and has
// already called Fail.
class CallContext {
 public:
  // Ends the whole call with `error` once the builtin returns. Use as `return context.Fail(...)`.
  [[gnu::cold]] Value Fail(absl::Status error);

  // Uninitialised storage that is owned, and counts against the VM's memory limit.
  Value NewStorage(int64_t bytes);
  // Uninitialised storage that is borrowed from the calling frame.
  Value FrameStorage(int64_t bytes);
  // Storage for the calling function's result number `index`: the caller's buffer, if it gave one
  // of this size, and otherwise new.
  Value ResultStorage(int64_t bytes, int64_t index);
  Value NewTuple(const Arguments& items);
  // Whether a tensor's memory is the program's own: not an input's, nor a constant's.
  bool MayWrite(const Value& tensor) const;

  // Where the running module's kernels run. Whatever that is, the compiler brings the arguments of
  // an embedder's builtin to the host.
  int device() const { return device_; }
  // As ResultStorage, but on that device. With an index of -1 it is always new.
  Value DeviceStorage(int64_t bytes, int64_t index);
  // As MoveTo and CopyElements in limber/device.h, but these wait only if the host must.
  Value Move(int device, const Value& value);
  bool Copy(const Value& to, const Value& from);

  // The running builtin's Builtin::state.
  void* state() const;

  // For a builtin that may run long. It looks at the call's deadline, cancellation and poll
  // function, and returns false, having called Fail, if the call must end.
  bool MayGoOn();

  // MachineOptions::random_seed.
  std::optional<uint64_t> random_seed() const;
  // Counts a draw from a stream of random numbers, and gives how many this VM had made before.
  uint64_t CountDraw(uint64_t stream);

  // Sends `text` to MachineOptions::print.
  void Print(std::string_view text);

  // The calling frame's shape heap, if it has `size` slots and nobody has taken it. Else none.
  Value TakeFrameHeap(int64_t size);
  // "n is 3 (bound by dimension 0 of parameter x)", as far as it is known for this heap.
  std::string DescribeSlot(const Value& heap, int64_t slot) const;

  // Calls `function` in a VM frame once the builtin returns. Its result replaces the builtin's.
  Value Invoke(const Value& function, const Arguments& arguments);

 protected:
  CallContext() = default;
  ~CallContext() = default;

  int device_ = kHost;
};

using BuiltinFunction = Value (*)(CallContext& context, const Arguments& arguments);

// A set of Value kinds, one bit each.
using KindSet = uint32_t;
inline constexpr KindSet kAnyKind = ~KindSet{0};
constexpr KindSet Only(Value::Kind kind) { return KindSet{1} << static_cast<int>(kind); }

// The few standard builtins that nearly every call runs. The VM does their common cases itself, and
// calls the function for any other, so that only the function reports errors.
struct Idiom {
  enum class Kind : uint8_t {
    kNone,
    kShapeHeap,
    kCheckTensor,
    kMatchShape,
    kMakeShape,
    kAllocStorage,
    kAllocTensor,
  };

  Kind kind = Kind::kNone;
  BuiltinFunction function = nullptr;  // An entry whose function is replaced loses its idiom.
};

// The VM holds every call to `parameters`, so `function` need not check its arguments' count or
// kinds. Arguments whose kinds are known are checked once, when a module is loaded.
struct Builtin {
  std::string name;
  BuiltinFunction function = nullptr;
  std::vector<KindSet> parameters;
  // What `function` returns unless it fails. Later calls rely on it to skip their checks.
  KindSet result = kAnyKind;
  // The index of the one parameter, if any, that stands for zero or more arguments.
  int repeated = -1;
  // What the first argument is known to be once `function` has succeeded.
  KindSet proves = kAnyKind;
  // The embedder's own data, which every module that calls this builtin keeps alive.
  std::shared_ptr<void> state = nullptr;
  // Whether a debugger may run it again, and expect the same result and no effect outside the VM.
  bool is_repeatable = false;
  Idiom idiom = {};
};

// A builtin that takes any arguments, for R.call_packed and R.call_dps_packed, which passes its
// outputs last. `function` is called on whichever threads run the module. It must not write to its
// inputs. What it returns is copied if it is borrowed, and what it throws becomes the call's error.
Builtin PackedFunction(std::string name,
                       std::function<absl::StatusOr<Value>(const Arguments&)> function);

// Of two entries with one name, the later wins.
using BuiltinTable = std::vector<Builtin>;

// vm.builtin.* and relax.run.*.
BuiltinTable StandardBuiltins();

}  // namespace limber

#endif  // LIMBER_BUILTIN_H_
