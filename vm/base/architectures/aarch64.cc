// AArch64: Armv8.0 with NEON, and the extensions for dot products.
#include <elf.h>
#include <sys/auxv.h>

#include <bit>
#include <cstring>

#include "vm/base/architectures/architecture.h"

#ifdef __aarch64__
#define LIMBER_ARM_HAS(word, bit) [] { return (getauxval(word) & (bit)) != 0; }
#else
#define LIMBER_ARM_HAS(word, bit) nullptr
#endif

namespace limber::vm {
namespace {

constexpr Level kArmLevels[] = {
    {"aarch64", "generic", "neon", 16, 32, 1 << 20, false, LIMBER_ARM_HAS(AT_HWCAP, HWCAP_ASIMD)},
};

constexpr Extension kArmExtensions[] = {
    {"dotprod", 0, LIMBER_ARM_HAS(AT_HWCAP, HWCAP_ASIMDDP)},
    {"i8mm", 0, LIMBER_ARM_HAS(AT_HWCAP2, HWCAP2_I8MM)},
    {"bf16", 0, LIMBER_ARM_HAS(AT_HWCAP2, HWCAP2_BF16)},
};

constexpr DotInstruction kArmDots[] = {
    {"signed_bytes", "dotprod", 128, "llvm.aarch64.neon.sdot"},
    {"unsigned_bytes", "dotprod", 128, "llvm.aarch64.neon.udot"},
    {"bytes", "i8mm", 128, "llvm.aarch64.neon.usdot"},
    {"signed_byte_matrices", "i8mm", 128, "llvm.aarch64.neon.smmla"},
    {"unsigned_byte_matrices", "i8mm", 128, "llvm.aarch64.neon.ummla"},
    {"bfloats", "bf16", 128, "llvm.aarch64.neon.bfdot"},
    {"bfloat_matrices", "bf16", 128, "llvm.aarch64.neon.bfmmla"},
};

// Writes the lowest `width` bits of `value` into an instruction, from its bit `first` on.
bool SetField(char* place, int first, int width, uint64_t value) {
  const uint32_t mask = ((uint64_t{1} << width) - 1) << first;
  uint32_t word = 0;
  std::memcpy(&word, place, sizeof word);
  word = (word & ~mask) | (value << first & mask);
  std::memcpy(place, &word, sizeof word);
  return true;
}

bool RelocateArm(uint32_t type, char* place, uint64_t address) {
  const auto here = std::bit_cast<uint64_t>(place);
  // An address takes two instructions: one for its 4 KiB page, and one for the rest, which a load
  // counts in its own size.
  const uint64_t pages = (address >> 12) - (here >> 12);
  const auto in_page = [&](int bytes) { return SetField(place, 10, 12, address % 4096 / bytes); };
  switch (type) {
    case R_AARCH64_ABS64:
      std::memcpy(place, &address, sizeof address);
      return true;
    case R_AARCH64_PREL32:
      return SetField(place, 0, 32, address - here);
    case R_AARCH64_CALL26:
    case R_AARCH64_JUMP26:
      return SetField(place, 0, 26, (address - here) >> 2);
    case R_AARCH64_ADR_PREL_PG_HI21:
      return SetField(place, 29, 2, pages) && SetField(place, 5, 19, pages >> 2);
    case R_AARCH64_ADD_ABS_LO12_NC:
    case R_AARCH64_LDST8_ABS_LO12_NC:
      return in_page(1);
    case R_AARCH64_LDST16_ABS_LO12_NC:
      return in_page(2);
    case R_AARCH64_LDST32_ABS_LO12_NC:
      return in_page(4);
    case R_AARCH64_LDST64_ABS_LO12_NC:
      return in_page(8);
    case R_AARCH64_LDST128_ABS_LO12_NC:
      return in_page(16);
    default:
      return false;
  }
}

}  // namespace

constexpr Architecture kArmArchitecture = {
    .triple = "aarch64-unknown-linux-gnu",
    .levels = kArmLevels,
    .extensions = kArmExtensions,
    .dots = kArmDots,
    .vector_constraint = "w",
    .has_masks = false,
    .has_memory_operands = false,
    .multiplies_by_lane = true,
    .elf_machine = EM_AARCH64,
    .far_jump = {"\x50\x00\x00\x58\x00\x02\x1f\xd6", 8},  // ldr x16, .+8; br x16
    .relocate = RelocateArm};

}  // namespace limber::vm
