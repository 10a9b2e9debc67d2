// The most float32 arithmetic that one core can do, to set other figures against.

#include <benchmark/benchmark.h>

#include <array>

#include "vm/base/target.h"

namespace {

// Enough independent sums to hide the latency of a multiply-add.
constexpr int kSums = 12;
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
  state.counters["flops"] = {2.0 * kLanes * kSums * kSteps,
                             benchmark::Counter::kIsIterationInvariantRate};
}

[[gnu::target("avx2,fma")]] void WithAvx2(benchmark::State& state) { MultiplyAdd<8>(state); }
[[gnu::target("avx512f")]] void WithAvx512(benchmark::State& state) { MultiplyAdd<16>(state); }

void Peak(benchmark::State& state) {
  const int vector_bytes = limber::vm::FindTarget("native")->vector_bytes;
  if (vector_bytes < 32) return state.SkipWithError("this CPU has no fused multiply-add");
  (vector_bytes == 64 ? WithAvx512 : WithAvx2)(state);
}
BENCHMARK(Peak);

}  // namespace
