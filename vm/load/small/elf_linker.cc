// Links an object file with no help from LLVM. Kernels have only code and constants, so one run of
// pages holds everything:
//
//   | for each function that the kernels import, a jump to it | the sections |
//
// Everything that they refer to is then near enough for any relocation.
#include <elf.h>
#include <sys/mman.h>

#include <algorithm>
#include <bit>
#include <cerrno>
#include <cstring>
#include <vector>

#include "vm/base/architectures/architecture.h"
#include "vm/base/errors.h"
#include "vm/base/memory.h"
#include "vm/load/kernel_symbols.h"
#include "vm/load/native_code.h"

namespace limber::vm {
namespace {

constexpr int64_t kJumpBytes = 16;
constexpr int64_t kLargestImage = 128 << 20;  // As far as a call on AArch64 reaches.
constexpr uint64_t kLargestAlignment = 4096;

absl::Status Malformed() { return Invalid("cannot read the kernels' object file"); }

class ElfImage final : public LoadedCode {
 public:
  explicit ElfImage(std::string_view object) : LoadedCode(object) {}

  absl::Status Link() {
    LIMBER_ASSIGN_OR_RETURN(const auto headers, Read<Elf64_Ehdr>(0, sizeof(Elf64_Ehdr)));
    const Elf64_Ehdr& header = headers[0];
    if (std::memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 || header.e_type != ET_REL ||
        header.e_machine != kHostArchitecture.elf_machine)
      return Malformed();
    LIMBER_ASSIGN_OR_RETURN(sections_,
                            Read<Elf64_Shdr>(header.e_shoff, header.e_shnum * sizeof(Elf64_Shdr)));
    LIMBER_RETURN_IF_ERROR(Place());
    for (const Elf64_Shdr& section : sections_) {
      if (section.sh_type == SHT_SYMTAB) LIMBER_RETURN_IF_ERROR(Resolve(section));
    }
    for (const Elf64_Shdr& section : sections_) {
      if (section.sh_type == SHT_RELA) LIMBER_RETURN_IF_ERROR(Relocate(section));
    }
    if (mprotect(pages_.data(), pages_.size(), PROT_READ | PROT_EXEC) != 0)
      return absl::ErrnoToStatus(errno, "cannot make the kernels executable");
    __builtin___clear_cache(pages_.data(), pages_.data() + pages_.size());
    return absl::OkStatus();
  }

 private:
  template <typename T>
  absl::StatusOr<std::vector<T>> Read(uint64_t offset, uint64_t bytes) const {
    if (offset > object().size() || bytes > object().size() - offset) return Malformed();
    std::vector<T> table(bytes / sizeof(T));
    object().copy(reinterpret_cast<char*>(table.data()), table.size() * sizeof(T), offset);
    return table;
  }

  // Null if that section is not in memory.
  char* StartOf(uint64_t index) const {
    const bool is_placed = index < sections_.size() && (sections_[index].sh_flags & SHF_ALLOC) != 0;
    return is_placed ? pages_.data() + sections_[index].sh_addr : nullptr;
  }

  absl::Status Place() {
    int64_t size = std::ssize(imports_) * kJumpBytes;
    for (Elf64_Shdr& section : sections_) {
      if ((section.sh_flags & SHF_ALLOC) == 0) continue;
      if (section.sh_addralign > kLargestAlignment || section.sh_size > kLargestImage)
        return Malformed();
      section.sh_addr = RoundUp(size, std::max(static_cast<int>(section.sh_addralign), 1));
      size = static_cast<int64_t>(section.sh_addr + section.sh_size);
    }
    if (size > kLargestImage) return Malformed();
    // The last bytes leave room for the widest relocation.
    pages_ = Pages::Anonymous(size + int64_t{sizeof(uint64_t)});
    if (pages_.data() == nullptr) return Exhausted("out of memory while loading the kernels");

    for (char* jump = pages_.data(); const KernelSymbol& import : imports_) {
      const size_t code = kHostArchitecture.far_jump.copy(jump, kJumpBytes);
      std::memcpy(jump + code, static_cast<const void*>(&import.address), sizeof import.address);
      jump += kJumpBytes;
    }
    for (size_t i = 0; const Elf64_Shdr& section : sections_) {
      char* start = StartOf(i++);
      if (start == nullptr) continue;
      LIMBER_ASSIGN_OR_RETURN(const auto bytes, Read<char>(section.sh_offset, section.sh_size));
      std::ranges::copy(bytes, start);
    }
    return absl::OkStatus();
  }

  absl::Status Resolve(const Elf64_Shdr& table) {
    if (table.sh_link >= sections_.size()) return Malformed();
    const Elf64_Shdr& strings = sections_[table.sh_link];
    LIMBER_ASSIGN_OR_RETURN(auto names, Read<char>(strings.sh_offset, strings.sh_size));
    names.push_back('\0');
    LIMBER_ASSIGN_OR_RETURN(const auto symbols, Read<Elf64_Sym>(table.sh_offset, table.sh_size));
    for (const Elf64_Sym& symbol : symbols) {
      if (symbol.st_name >= names.size()) return Malformed();
      const std::string_view name = &names[symbol.st_name];
      char*& address = addresses_.emplace_back(StartOf(symbol.st_shndx));
      if (address != nullptr) {
        if (symbol.st_value > sections_[symbol.st_shndx].sh_size) return Malformed();
        address += symbol.st_value;
        if (ELF64_ST_BIND(symbol.st_info) == STB_GLOBAL) Define(name, address);
      } else if (symbol.st_shndx == SHN_UNDEF && !name.empty()) {
        const auto import = std::ranges::find(imports_, name, &KernelSymbol::name);
        if (import == imports_.end())
          return Invalid("cannot link the kernels: nothing defines %s", name);
        address = pages_.data() + (import - imports_.begin()) * kJumpBytes;
      }
    }
    return absl::OkStatus();
  }

  absl::Status Relocate(const Elf64_Shdr& table) const {
    char* start = StartOf(table.sh_info);
    if (start == nullptr) return absl::OkStatus();
    LIMBER_ASSIGN_OR_RETURN(const auto entries, Read<Elf64_Rela>(table.sh_offset, table.sh_size));
    for (const auto& [offset, info, addend] : entries) {
      const uint32_t symbol = ELF64_R_SYM(info);
      if (offset >= sections_[table.sh_info].sh_size || symbol >= addresses_.size() ||
          addresses_[symbol] == nullptr)
        return Malformed();
      if (!kHostArchitecture.relocate(ELF64_R_TYPE(info), start + offset,
                                      std::bit_cast<uint64_t>(addresses_[symbol]) + addend))
        return Invalid("cannot link the kernels: relocation %d is unknown", ELF64_R_TYPE(info));
    }
    return absl::OkStatus();
  }

  const std::vector<KernelSymbol> imports_ = KernelSymbols();
  std::vector<Elf64_Shdr> sections_;  // `sh_addr` is an offset into `pages_`.
  std::vector<char*> addresses_;      // Of each symbol.
  Pages pages_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<LoadedCode>> LoadedCode::Load(std::string_view object) {
  auto image = std::make_unique<ElfImage>(object);
  LIMBER_RETURN_IF_ERROR(image->Link());
  return image;
}

}  // namespace limber::vm
