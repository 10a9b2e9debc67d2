// Turns kernels' bitcode into an object file, and links object files into this process. The full
// runtime does both with LLVM, in llvm/. The small one, in small/, can only link.
#ifndef LIMBER_VM_LOAD_NATIVE_CODE_H_
#define LIMBER_VM_LOAD_NATIVE_CODE_H_

#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "vm/base/target.h"
#include "vm/format/kernel_abi.h"

namespace limber::vm {

class JitSymbols;

// Compiles optimised, target-neutral bitcode to a position-independent object. It sets the triple,
// data layout, processor, features and vector width. Safe to call from many threads.
absl::StatusOr<std::string> CompileBitcode(std::string_view bitcode, const Target& target);

// The assembly that CompileBitcode would give the function `symbol` and what it calls. Empty if
// the bitcode has no such function.
absl::StatusOr<std::string> AssemblyOf(std::string_view bitcode, const std::string& symbol,
                                       const Target& target);

// An object file linked into this process. Dropping it frees the code.
class LoadedCode {
 public:
  // The object may refer only to the symbols that vm/format/kernel_abi.h lists.
  static absl::StatusOr<std::unique_ptr<LoadedCode>> Load(std::string_view object);

  virtual ~LoadedCode();

  // Null if the object defines no such symbol.
  KernelFunction Find(std::string_view symbol) const;

  // Names its functions to perf and gdb. Safe from any thread, and more than once.
  absl::Status Publish() const;

 protected:
  explicit LoadedCode(std::string_view object);

  const std::string& object() const { return object_; }
  void Define(std::string_view symbol, char* address);

 private:
  const std::string object_;
  std::map<std::string, KernelFunction, std::less<>> symbols_;
  mutable std::mutex publishing_;
  mutable std::unique_ptr<JitSymbols> published_;
};

}  // namespace limber::vm

#endif  // LIMBER_VM_LOAD_NATIVE_CODE_H_
