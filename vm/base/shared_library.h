// Drivers are loaded when they are first needed, so that one build runs with or without them.
#ifndef LIMBER_VM_BASE_SHARED_LIBRARY_H_
#define LIMBER_VM_BASE_SHARED_LIBRARY_H_

#include <dlfcn.h>

#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"

namespace limber::vm {

// A table of a library's functions derives from this, and initialises each with `Find`. The library
// is never unloaded.
class SharedLibrary {
 public:
  // Why the library, or one of its functions, is missing. Call none unless this is OK.
  const absl::Status& status() const { return status_; }

 protected:
  // Converts to a pointer to any function.
  struct Symbol {
    void* address;

    template <typename Function>
    operator Function*() const {  // NOLINT(google-explicit-constructor)
      return reinterpret_cast<Function*>(address);
    }
  };

  // Loads the first of `files` that it can. `need` is the start of the error: what the library is,
  // and what it is needed for.
  SharedLibrary(const std::vector<const char*>& files, const char* need) : need_(need) {
    for (const char* file : files) {
      handle_ = dlopen(file, RTLD_NOW | RTLD_LOCAL);
      if (handle_ != nullptr) break;
      Fail();
    }
    if (handle_ != nullptr) status_ = absl::OkStatus();
  }

  Symbol Find(const char* name) {
    const Symbol symbol = FindOptional(name);
    if (status_.ok() && symbol.address == nullptr) Fail();
    return symbol;
  }

  // Null if this version of the library lacks it.
  Symbol FindOptional(const char* name) const {
    return {status_.ok() ? dlsym(handle_, name) : nullptr};
  }

 private:
  void Fail() {
    const std::string start = status_.ok() ? need_ : std::string(status_.message());
    status_ = absl::UnavailableError(absl::StrCat(start, status_.ok() ? ": " : "\n", dlerror()));
  }

  const char* need_;
  void* handle_ = nullptr;
  absl::Status status_;
};

}  // namespace limber::vm

#endif  // LIMBER_VM_BASE_SHARED_LIBRARY_H_
