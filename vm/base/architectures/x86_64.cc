// x86-64, with the four levels of its psABI.
#include <elf.h>

#include <bit>
#include <cstring>

#include "vm/base/architectures/architecture.h"

#ifdef __x86_64__
#define LIMBER_X86_HAS(name) [] { return __builtin_cpu_supports(name) != 0; }
#else
#define LIMBER_X86_HAS(name) nullptr
#endif

namespace limber::vm {
namespace {

// With AVX2, AMD's processors can add two to four times as many vectors as they can multiply.
constexpr Level kX86Levels[] = {
    {"x86-64", "x86-64", "sse2", 16, 16, 256 << 10, true, LIMBER_X86_HAS("sse2")},
    {"x86-64-v2", "x86-64-v2", "cx16 popcnt sahf sse3 sse4.1 sse4.2 ssse3", 16, 16, 256 << 10, true,
     LIMBER_X86_HAS("x86-64-v2")},
    {"x86-64-v3", "x86-64-v3", "avx avx2 bmi bmi2 f16c fma lzcnt movbe", 32, 16, 512 << 10, true,
     LIMBER_X86_HAS("x86-64-v3")},
    {"x86-64-v4", "x86-64-v4", "avx512f avx512bw avx512cd avx512dq avx512vl", 64, 32, 1 << 20,
     false, LIMBER_X86_HAS("x86-64-v4")},
};

constexpr Extension kX86Extensions[] = {
    {"avxvnni", 2, LIMBER_X86_HAS("avxvnni")},
    {"avx512vnni", 3, LIMBER_X86_HAS("avx512vnni")},
    {"avx512bf16", 3, LIMBER_X86_HAS("avx512bf16")},
};

constexpr DotInstruction kX86Dots[] = {
    {"bytes", "avx512vnni", 512, "llvm.x86.avx512.vpdpbusd.512"},
    {"bytes", "avxvnni", 256, "llvm.x86.avx512.vpdpbusd.256"},
    {"bytes", "avx512vnni", 256, "llvm.x86.avx512.vpdpbusd.256"},
    {"words", "avx512vnni", 512, "llvm.x86.avx512.vpdpwssd.512"},
    {"words", "avx512bw", 512, "llvm.x86.avx512.pmaddw.d.512"},
    {"words", "avxvnni", 256, "llvm.x86.avx512.vpdpwssd.256"},
    {"words", "avx2", 256, "llvm.x86.avx2.pmadd.wd"},
    {"words", "sse2", 128, "llvm.x86.sse2.pmadd.wd"},
    {"byte_pairs", "avx512bw", 512, "llvm.x86.avx512.pmaddubs.w.512"},
    {"byte_pairs", "avx2", 256, "llvm.x86.avx2.pmadd.ub.sw"},
    {"byte_pairs", "ssse3", 128, "llvm.x86.ssse3.pmadd.ub.sw.128"},
    {"bfloats", "avx512bf16", 512, "llvm.x86.avx512bf16.dpbf16ps.512"},
};

bool RelocateX86(uint32_t type, char* place, uint64_t address) {
  const uint64_t distance = address - std::bit_cast<uint64_t>(place);
  switch (type) {
    case R_X86_64_64:
      std::memcpy(place, &address, sizeof(uint64_t));
      return true;
    case R_X86_64_PC32:
    case R_X86_64_PLT32:
      std::memcpy(place, &distance, sizeof(uint32_t));
      return true;
    default:
      return false;
  }
}

}  // namespace

constexpr Architecture kX86Architecture = {
    .triple = "x86_64-unknown-linux-gnu",
    .levels = kX86Levels,
    .extensions = kX86Extensions,
    .dots = kX86Dots,
    .vector_constraint = "v",
    .has_masks = true,
    .has_memory_operands = true,
    .multiplies_by_lane = false,
    .elf_machine = EM_X86_64,
    .far_jump = {"\xff\x25\x02\x00\x00\x00\xcc\xcc", 8},  // jmp *2(%rip)
    .relocate = RelocateX86};

}  // namespace limber::vm
