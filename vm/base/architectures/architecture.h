// All that Limber knows of one CPU architecture. Any host can compile for any of them.
#ifndef LIMBER_VM_BASE_ARCHITECTURES_ARCHITECTURE_H_
#define LIMBER_VM_BASE_ARCHITECTURES_ARCHITECTURE_H_

#include <cstdint>
#include <span>
#include <string_view>

namespace limber::vm {

// A set of features. It includes those of the levels before it.
struct Level {
  const char* name;
  const char* llvm_cpu;
  const char* added_features;
  int vector_bytes;
  int vector_registers;
  int64_t typical_l2_bytes;
  // Whether integer products are best crossed, which trades half their multiplications for
  // additions.
  bool prefers_crossing;
  bool (*is_on_host)();
};

// Dot-product instructions that no level promises. The name is LLVM's.
struct Extension {
  const char* name;
  int lowest_level;
  bool (*is_on_host)();
};

// One for a product of vm/format/dot_products.h. If it takes only two operands, it leaves the
// addition to another instruction.
struct DotInstruction {
  std::string_view product;
  const char* feature;
  int bits;
  const char* intrinsic;
};

struct Architecture {
  const char* triple;
  std::span<const Level> levels;
  std::span<const Extension> extensions;
  std::span<const DotInstruction> dots;  // The first that fits is used.
  const char* vector_constraint;         // In inline assembly.
  bool has_masks;                        // For the loads and stores of some lanes of a vector.
  bool has_memory_operands;  // Arithmetic can read memory, so a sum may as well live there.
  bool multiplies_by_lane;   // A factor can be one lane, and so needs no broadcast.

  // For the linker of the small runtime.
  int elf_machine;
  std::string_view far_jump;  // Eight bytes of code that jump to the address that follows them.
  // Makes `place` refer to `address`. False if the ELF relocation `type` is unknown.
  bool (*relocate)(uint32_t type, char* place, uint64_t address);
};

extern const Architecture kX86Architecture;
extern const Architecture kArmArchitecture;
inline constexpr const Architecture* kArchitectures[] = {&kX86Architecture, &kArmArchitecture};

// The host's architecture, and what a thread does while it spins.
#ifdef __x86_64__
inline constexpr const Architecture& kHostArchitecture = kX86Architecture;
inline void PauseProcessor() { __builtin_ia32_pause(); }
#else
inline constexpr const Architecture& kHostArchitecture = kArmArchitecture;
inline void PauseProcessor() { asm volatile("isb"); }  // On most cores, `yield` takes no time.
#endif

}  // namespace limber::vm

#endif  // LIMBER_VM_BASE_ARCHITECTURES_ARCHITECTURE_H_
