// Each draw takes a key from the VM, and each element is a hash of that key and its position. So
// the values do not depend on how threads share the work.

#include "compiler/frontend/common/random.h"

#include <bit>
#include <numbers>

#include "compiler/frontend/common/loops.h"
#include "vm/format/builtin_names.h"

namespace limber::compiler {
namespace {

Tensor Word(Builder& builder, uint64_t bits) {
  return {builder, Atom::Constant(Integer(DType::kUInt64, static_cast<int64_t>(bits)))};
}

// The mixing function of the SplitMix64 generator.
Tensor Mixed(Tensor x) {
  x = (x ^ (x >> 30)) * Word(x.builder(), 0xbf58476d1ce4e5b9);
  x = (x ^ (x >> 27)) * Word(x.builder(), 0x94d049bb133111eb);
  return x ^ (x >> 31);
}

Tensor DrawKey(Builder& builder, std::optional<double> seed) {
  uint64_t stream = 0;
  for (const unsigned char letter : builder.location().node) stream = stream * 257 + letter;
  const Atoms arguments = {Atom::Scalar(stream),
                           seed ? Atom::Scalar(std::bit_cast<int64_t>(*seed)) : Atom()};
  const Atom key =
      builder.Call("call_packed", {Atom::String(builtin_name::kRandomKey), Atom::Tuple(arguments),
                                   Atom::OfType(Type::Tensor(DType::kUInt64, {2}))});
  const auto word = [&](int position) {
    return Tensor(builder, SliceAt(builder, key, 0, position));
  };
  return Mixed(Mixed(word(0)) + word(1));
}

}  // namespace

Tensor UniformNumbers(Builder& builder, const Exprs& shape, std::optional<double> seed) {
  const Exprs sizes = RequireSizes(builder, shape);
  const Tensor counters = Positions(builder, Product(sizes)).As(DType::kUInt64) + 1;
  const Tensor start = DrawKey(builder, seed);
  const Tensor bits = Mixed(counters * Word(builder, 0x9e3779b97f4a7c15) + start) >> 12;
  return ((bits.As(DType::kFloat64) + 0.5) * 0x1p-52).Reshaped(sizes);
}

// The Box-Muller transform.
Tensor NormalNumbers(Builder& builder, const Exprs& shape, std::optional<double> seed) {
  const Tensor radii = (UniformNumbers(builder, shape, seed).Apply("log") * -2).Apply("sqrt");
  return radii * (UniformNumbers(builder, shape, seed) * (2 * std::numbers::pi)).Apply("cos");
}

}  // namespace limber::compiler
