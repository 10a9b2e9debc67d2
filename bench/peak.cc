// The most arithmetic that one core can do, and the most that it can read, to set other figures
// against.

#include <benchmark/benchmark.h>
#ifdef __x86_64__
#include <immintrin.h>
#endif

#include <array>
#include <cstdint>
#include <numeric>
#include <vector>

#include "vm/base/target.h"

namespace {

// Enough independent sums to hide the latency of a multiply-add.
#ifdef __x86_64__
constexpr int kSums = 12;
#else
constexpr int kSums = 24;
#endif
constexpr int kSteps = 1000;

template <int kLanes>
[[gnu::always_inline]] inline void MultiplyAdd(benchmark::State& state) {
  using Vector = float __attribute__((ext_vector_type(kLanes)));
  std::array<Vector, kSums> sums = {};
  Vector factor = 0.5F;
  benchmark::DoNotOptimize(sums);
  benchmark::DoNotOptimize(factor);
  for ([[maybe_unused]] auto iteration : state) {
    for (int step = 0; step < kSteps; ++step) {
      for (Vector& sum : sums) sum = sum * factor + factor;
    }
  }
  benchmark::DoNotOptimize(sums);
  state.counters["rate"] = {2.0 * kLanes * kSums * kSteps,
                            benchmark::Counter::kIsIterationInvariantRate};
}

#ifdef __x86_64__
[[gnu::target("avx2,fma")]] void WithAvx2(benchmark::State& state) { MultiplyAdd<8>(state); }
[[gnu::target("avx512f")]] void WithAvx512(benchmark::State& state) { MultiplyAdd<16>(state); }

void Floats(benchmark::State& state) {
  const int vector_bytes = limber::vm::FindTarget("native")->vector_bytes;
  if (vector_bytes < 32) return state.SkipWithError("this CPU has no fused multiply-add");
  (vector_bytes == 64 ? WithAvx512 : WithAvx2)(state);
}

// `add` gives a sum with the products of two vectors of `kProducts` integers added to it. It is a
// macro because an intrinsic can be inlined only into a function that has its instructions.
#define LIMBER_DOT_PRODUCTS(name, features, Vector, kProducts, add)           \
  [[gnu::target(features)]] void name(benchmark::State& state) {              \
    Vector sums[kSums] = {};                                                  \
    Vector factor = {};                                                       \
    for ([[maybe_unused]] auto iteration : state) {                           \
      for (int step = 0; step < kSteps; ++step) {                             \
        _Pragma("unroll") for (Vector & sum : sums) {                         \
          asm volatile("" : "+v"(factor), "+v"(sum));                         \
          sum = (add);                                                        \
        }                                                                     \
      }                                                                       \
    }                                                                         \
    state.counters["rate"] = {2.0 * (kProducts) * kSums * kSteps,             \
                              benchmark::Counter::kIsIterationInvariantRate}; \
  }
LIMBER_DOT_PRODUCTS(Words256, "avx2", __m256i, 16,
                    _mm256_add_epi32(sum, _mm256_madd_epi16(factor, factor)))
LIMBER_DOT_PRODUCTS(Words512, "avx512bw", __m512i, 32,
                    _mm512_add_epi32(sum, _mm512_madd_epi16(factor, factor)))
LIMBER_DOT_PRODUCTS(Bytes256, "avxvnni", __m256i, 32, _mm256_dpbusd_avx_epi32(sum, factor, factor))
LIMBER_DOT_PRODUCTS(Bytes512, "avx512vnni", __m512i, 64, _mm512_dpbusd_epi32(sum, factor, factor))

// Exact products of 8-bit integers.
void Integers(benchmark::State& state) {
  const limber::vm::Target host = *limber::vm::FindTarget("native");
  if (!host.Has("avx2")) return state.SkipWithError("this CPU has no AVX2");
  if (host.HasInstructionFor("bytes")) return (host.Has("avx512vnni") ? Bytes512 : Bytes256)(state);
  (host.Has("avx512bw") ? Words512 : Words256)(state);
}
#define LIMBER_WIDE_LOADS [[gnu::target("avx2")]]
#else
void Floats(benchmark::State& state) { MultiplyAdd<4>(state); }
void Integers(benchmark::State& state) { state.SkipWithError("it is measured only on x86-64"); }
#define LIMBER_WIDE_LOADS
#endif
BENCHMARK(Floats);
BENCHMARK(Integers);

// Reads an array that is far larger than any cache.
LIMBER_WIDE_LOADS void Memory(benchmark::State& state) {
  const std::vector<int64_t> words(64 << 20, 1);
  for ([[maybe_unused]] auto iteration : state) {
    benchmark::DoNotOptimize(std::accumulate(words.begin(), words.end(), int64_t{0}));
  }
  state.counters["rate"] = {8.0 * static_cast<double>(words.size()),
                            benchmark::Counter::kIsIterationInvariantRate};
}
BENCHMARK(Memory);

}  // namespace
