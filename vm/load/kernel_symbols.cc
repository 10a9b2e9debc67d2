// The table of functions that kernels may call.
#include "vm/load/kernel_symbols.h"

#include <bit>
#include <cmath>
#include <cstring>

#include "vm/base/elements.h"

namespace limber::vm {
namespace {

// A 16-bit float travels in the low bits of a vector register, where a float would.
template <DType kDType, typename Source>
float Truncate(Source value) {
  uint32_t bits = 0;
  StoreReal(kDType, &bits, 0, value);
  return std::bit_cast<float>(bits);
}

float ExtendHalf(float half) { return static_cast<float>(LoadReal(DType::kFloat16, &half, 0)); }

// Naming the function's type picks the C function out of the C++ overloads.
template <typename Function>
KernelSymbol Symbol(const char* name, Function* function) {
  return {name, reinterpret_cast<void*>(function)};
}

template <typename T>
using Unary = T(T);
template <typename T>
using Binary = T(T, T);
template <typename T>
using Ternary = T(T, T, T);
template <typename T>
using Scaling = T(T, int);
template <typename T>
using TwoResults = void(T, T*, T*);

}  // namespace

std::vector<KernelSymbol> KernelSymbols() {
// NOLINTNEXTLINE(bugprone-macro-parentheses): `Type` names a template.
#define LIBM(Type, name) \
  Symbol<Type<double>>(#name, ::name), Symbol<Type<float>>(#name "f", name##f)
  // clang-format off
  return {
      Symbol("memcpy", ::memcpy), Symbol("memmove", ::memmove), Symbol("memset", ::memset),
      LIBM(Unary, exp), LIBM(Unary, exp2), LIBM(Unary, exp10), LIBM(Unary, expm1),
      LIBM(Unary, log), LIBM(Unary, log2), LIBM(Unary, log10), LIBM(Unary, log1p),
      LIBM(Binary, pow), LIBM(Scaling, ldexp), LIBM(Binary, fmod), LIBM(Binary, fmin),
      LIBM(Binary, fmax), LIBM(Unary, erf), LIBM(Unary, sqrt), LIBM(Ternary, fma),
      LIBM(Unary, sin), LIBM(Unary, cos), LIBM(TwoResults, sincos), LIBM(Unary, tan),
      LIBM(Unary, asin), LIBM(Unary, acos), LIBM(Unary, atan), LIBM(Binary, atan2),
      LIBM(Unary, sinh), LIBM(Unary, cosh), LIBM(Unary, tanh),
      LIBM(Unary, asinh), LIBM(Unary, acosh), LIBM(Unary, atanh),
      LIBM(Unary, floor), LIBM(Unary, ceil), LIBM(Unary, trunc), LIBM(Unary, round),
      LIBM(Unary, nearbyint), LIBM(Unary, rint), LIBM(Unary, roundeven),
      Symbol("__extendhfsf2", ExtendHalf),
      Symbol("__truncsfhf2", Truncate<DType::kFloat16, float>),
      Symbol("__truncdfhf2", Truncate<DType::kFloat16, double>),
      Symbol("__truncsfbf2", Truncate<DType::kBFloat16, float>),
      Symbol("__truncdfbf2", Truncate<DType::kBFloat16, double>),
  };
  // clang-format on
#undef LIBM
}

}  // namespace limber::vm
