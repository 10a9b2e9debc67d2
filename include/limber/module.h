// Module: a compiled program, verified, linked and ready to call.
#ifndef LIMBER_MODULE_H_
#define LIMBER_MODULE_H_

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "limber/builtin.h"
#include "limber/signature.h"

namespace limber {

namespace vm {
class Program;
struct Routine;
}  // namespace vm

// "0.1.0".
std::string_view Version();

class Module;

struct LoadOptions {
  // Maps the file in place of copying it, and skips the weights' checksum. The file must then stay
  // unchanged while the module lives.
  bool map_file = false;
  BuiltinTable builtins = StandardBuiltins();
  // If false, a module for a GPU does not open it until it is first called.
  bool open_device = true;
};

// A public function of a module, looked up once. It keeps the module alive. Thread safe.
class EntryPoint {
 public:
  const Signature& signature() const;
  Module module() const;
  // As a function value, to pass to another function. It too keeps the module alive.
  absl::StatusOr<Value> AsValue() const;

 private:
  friend class Module;
  friend class VirtualMachine;
  explicit EntryPoint(std::shared_ptr<const vm::Routine> routine) : routine_(std::move(routine)) {}

  std::shared_ptr<const vm::Routine> routine_;
};

// Immutable, cheap to copy, and shared by any number of threads. Dropping the last copy, entry
// point and closure frees its code and weights.
class Module {
 public:
  // A module holds native code: trust the file as you would a shared library.
  static absl::StatusOr<Module> Load(const std::string& path, const LoadOptions& options = {});
  // Whether the file starts as a module does.
  static bool IsModuleFile(const std::string& path);

  explicit Module(std::shared_ptr<const vm::Program> program) : program_(std::move(program)) {}

  // Writes a new file and renames it into place.
  absl::Status Save(const std::string& path) const;

  // What Save would write. It reads all of the weights.
  struct FileFacts {
    uint64_t checksum;
    int64_t bytes;
  };
  FileFacts Measure() const;

  absl::StatusOr<EntryPoint> Find(std::string_view name) const;
  std::vector<EntryPoint> entry_points() const;

  // Where its kernels run: kHost, kOpenCl or kCuda.
  int device() const;
  // Puts the kernels and the weights on that device, unless they are there. Loading does this, and
  // so does a call, but compiling does not.
  absl::Status OpenDevice() const;

  // Names the kernels to perf, in /tmp/perf-PID.map, and to gdb, for as long as the module lives.
  absl::Status PublishKernels() const;

  // Text for people: the target, signatures and sizes; and the bytecode.
  std::string Summary() const;
  std::string Disassemble() const;
  // OpenCL C or PTX. Empty if the module is for the CPU.
  std::string_view DeviceCode() const;

 private:
  std::shared_ptr<const vm::Program> program_;
};

}  // namespace limber

#endif  // LIMBER_MODULE_H_
