// The two preludes, and the functions that they share.

#include "compiler/codegen/device/dialects.h"

#include "absl/strings/str_cat.h"

namespace limber::compiler {
namespace {

constexpr char kOpenClPrelude[] = R"(#pragma OPENCL FP_CONTRACT OFF
typedef char i8; typedef short i16; typedef int i32; typedef long i64;
typedef uchar u8; typedef ushort u16; typedef uint u32; typedef ulong u64;
typedef float f32;
#define ENTRY(threads) __kernel __attribute__((reqd_work_group_size(threads, 1, 1))) void
#define FUNCTION static inline
#define GLOBAL __global
#define SHARED __local __attribute__((aligned(16)))
#define ADDRESS(name) __global u8* name##_buffer, i64 name##_offset
#define POINTER(name) (name##_buffer + name##_offset)
#define GROUP ((i64)get_group_id(0))
#define THREAD ((i64)get_local_id(0))
#define BARRIER() barrier(CLK_LOCAL_MEM_FENCE)
#define CLAIM(word, value) (atomic_cmpxchg(word, 0u, value) == 0u)
#define f32_bits as_uint
#define f32_of as_float
FUNCTION f32 from_f16(u16 bits) { return vload_half(0, (const half*)&bits); }
FUNCTION u16 to_f16(f32 x) { u16 bits; vstore_half_rte(x, 0, (half*)&bits); return bits; }
#ifdef cl_khr_fp64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#define HAS_F64
typedef double f64;
#define f64_bits as_ulong
#define f64_of as_double
#endif
)";

constexpr char kCudaPrelude[] = R"(
typedef signed char i8; typedef short i16; typedef int i32; typedef long long i64;
typedef unsigned char u8; typedef unsigned short u16; typedef unsigned u32;
typedef unsigned long long u64; typedef float f32; typedef double f64;
#define ENTRY(threads) extern "C" __global__ void __launch_bounds__(threads)
#define FUNCTION static __device__ inline
#define GLOBAL
#define SHARED __shared__ __align__(16)
#define ADDRESS(name) u8* name##_buffer
#define POINTER(name) name##_buffer
#define GROUP ((i64)blockIdx.x)
#define THREAD ((i64)threadIdx.x)
#define BARRIER() __syncthreads()
#define CLAIM(word, value) (atomicCAS(word, 0u, value) == 0u)
#define f32_bits __float_as_uint
#define f32_of __uint_as_float
FUNCTION f32 from_f16(u16 bits) { f32 x; asm("cvt.f32.f16 %0, %1;" : "=f"(x) : "h"(bits)); return x; }
FUNCTION u16 to_f16(f32 x) { u16 bits; asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(x)); return bits; }
#define HAS_F64
#define f64_bits(x) ((u64)__double_as_longlong(x))
#define f64_of(bits) __longlong_as_double((i64)(bits))
)";

// The conversions are those of llvm_arithmetic.cc. `Report` is the kernel ABI's DeviceReport.
constexpr char kShared[] = R"(
typedef struct { u32 launch; i64 check, first, second; } Report;
FUNCTION void fail(GLOBAL Report* report, i64 launch, i64 check, i64 first, i64 second) {
  if (!CLAIM(&report->launch, (u32)launch)) return;
  report->check = check;
  report->first = first;
  report->second = second;
}
FUNCTION f32 from_bf16(u16 bits) { return f32_of((u32)bits << 16); }
FUNCTION u16 to_bf16(f32 x) {
  u32 bits = f32_bits(x);
  return (u16)((x != x ? bits | 0x400000u : bits + 0x7fffu + (bits >> 16 & 1u)) >> 16);
}
FUNCTION u64 power(u64 base, u64 exponent) {
  u64 product = 1;
  for (; exponent != 0; exponent >>= 1, base *= base) product *= exponent & 1 ? base : 1;
  return product;
}
#ifdef HAS_F64
FUNCTION f32 narrow_to_odd(f64 wide) {
  f32 narrow = (f32)wide;
  f64 back = narrow;
  return f32_of((f32_bits(narrow) - (fabs(back) > fabs(wide))) | (back < wide || back > wide));
}
#endif
)";

}  // namespace

std::string AsOpenCl(const std::string& entries) {
  return absl::StrCat(kOpenClPrelude, kShared, entries);
}

std::string AsCuda(const std::string& entries) {
  return absl::StrCat(kCudaPrelude, kShared, entries);
}

}  // namespace limber::compiler
