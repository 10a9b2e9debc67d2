// Tells perf and gdb the names of code that was linked at run time.
#ifndef LIMBER_VM_LOAD_JIT_SYMBOLS_H_
#define LIMBER_VM_LOAD_JIT_SYMBOLS_H_

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"

namespace limber::vm {

// gdb forgets the names when this is destroyed. perf reads its file afterwards, so that stays.
class JitSymbols {
 public:
  // `object` is an ELF file that has been linked, and `address_of` finds its global symbols.
  static absl::StatusOr<std::unique_ptr<JitSymbols>> Publish(
      std::string object, absl::FunctionRef<uint64_t(std::string_view)> address_of);

  JitSymbols(const JitSymbols&) = delete;
  JitSymbols& operator=(const JitSymbols&) = delete;
  ~JitSymbols();

  // gdb's `jit_code_entry`.
  struct Entry {
    Entry* next = nullptr;
    Entry* previous = nullptr;
    const char* file = nullptr;
    uint64_t size = 0;
  };

 private:
  explicit JitSymbols(std::string object);

  const std::string object_;
  Entry entry_;
};

}  // namespace limber::vm

#endif  // LIMBER_VM_LOAD_JIT_SYMBOLS_H_
