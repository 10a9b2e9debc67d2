// perf reads "start size name" lines from /tmp/perf-PID.map. gdb stops in a function of a known
// name, and reads an object file, with its sections' addresses filled in, from a list.
#include "vm/load/jit_symbols.h"

#include <elf.h>
#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <mutex>
#include <span>
#include <utility>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "vm/base/errors.h"

// gdb looks for these two names in each library. Hiding them keeps them apart from LLVM's own.
extern "C" {

struct JitDescriptor {
  enum Action : uint32_t { kNothing, kRegister, kUnregister };

  uint32_t version;
  Action action;
  limber::vm::JitSymbols::Entry* relevant;
  limber::vm::JitSymbols::Entry* first;
};

[[gnu::visibility("hidden"), gnu::used]] JitDescriptor __jit_debug_descriptor = {.version = 1};

[[gnu::visibility("hidden"), gnu::noinline]] void __jit_debug_register_code() {
  asm volatile("" ::: "memory");
}
}

namespace limber::vm {
namespace {

std::mutex list_lock;

void Notify(JitDescriptor::Action action, JitSymbols::Entry& entry) {
  __jit_debug_descriptor.action = action;
  __jit_debug_descriptor.relevant = &entry;
  __jit_debug_register_code();
}

template <typename T>
std::vector<T> ReadTable(const std::string& object, uint64_t offset, uint64_t count) {
  std::vector<T> table(count);
  std::memcpy(table.data(), object.data() + offset, count * sizeof(T));
  return table;
}

// Gives the object's sections their addresses, and returns perf's lines. The linker has already
// checked the file's structure.
std::string PlaceSections(std::string& object,
                          absl::FunctionRef<uint64_t(std::string_view)> address_of) {
  const Elf64_Ehdr header = ReadTable<Elf64_Ehdr>(object, 0, 1)[0];
  auto sections = ReadTable<Elf64_Shdr>(object, header.e_shoff, header.e_shnum);
  std::string lines;
  for (const Elf64_Shdr& table : sections) {
    if (table.sh_type != SHT_SYMTAB) continue;
    const char* names = object.data() + sections[table.sh_link].sh_offset;
    auto functions =
        ReadTable<Elf64_Sym>(object, table.sh_offset, table.sh_size / sizeof(Elf64_Sym));
    std::erase_if(functions, [&](const Elf64_Sym& symbol) {
      return ELF64_ST_TYPE(symbol.st_info) != STT_FUNC || symbol.st_shndx >= sections.size();
    });
    for (const Elf64_Sym& symbol : functions) {
      if (ELF64_ST_BIND(symbol.st_info) != STB_GLOBAL) continue;
      sections[symbol.st_shndx].sh_addr = address_of(names + symbol.st_name) - symbol.st_value;
    }
    for (const Elf64_Sym& symbol : functions) {
      absl::StrAppendFormat(&lines, "%x %x %s\n",
                            sections[symbol.st_shndx].sh_addr + symbol.st_value, symbol.st_size,
                            names + symbol.st_name);
    }
  }
  std::memcpy(object.data() + header.e_shoff, sections.data(), std::span(sections).size_bytes());
  return lines;
}

absl::Status AppendToPerfMap(const std::string& lines) {
  const std::string path = absl::StrFormat("/tmp/perf-%d.map", getpid());
  const int file = open(path.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_NOFOLLOW | O_CLOEXEC, 0600);
  const absl::Cleanup closer = [file] {
    if (file >= 0) close(file);
  };
  if (file >= 0 && write(file, lines.data(), lines.size()) == std::ssize(lines))
    return absl::OkStatus();
  return Invalid("%s: cannot write: %s", path, std::strerror(errno));
}

}  // namespace

absl::StatusOr<std::unique_ptr<JitSymbols>> JitSymbols::Publish(
    std::string object, absl::FunctionRef<uint64_t(std::string_view)> address_of) {
  LIMBER_RETURN_IF_ERROR(AppendToPerfMap(PlaceSections(object, address_of)));
  return std::unique_ptr<JitSymbols>(new JitSymbols(std::move(object)));
}

JitSymbols::JitSymbols(std::string object)
    : object_(std::move(object)), entry_{.file = object_.data(), .size = object_.size()} {
  const std::lock_guard lock(list_lock);
  entry_.next = std::exchange(__jit_debug_descriptor.first, &entry_);
  if (entry_.next != nullptr) entry_.next->previous = &entry_;
  Notify(JitDescriptor::kRegister, entry_);
}

JitSymbols::~JitSymbols() {
  const std::lock_guard lock(list_lock);
  (entry_.previous != nullptr ? entry_.previous->next : __jit_debug_descriptor.first) = entry_.next;
  if (entry_.next != nullptr) entry_.next->previous = entry_.previous;
  Notify(JitDescriptor::kUnregister, entry_);
}

}  // namespace limber::vm
