// Floats of 8 bits or fewer. They have no dtype: a tensor holds their bits, or their values.

#ifndef LIMBER_COMPILER_OPS_QUANTIZED_SMALL_FLOATS_H_
#define LIMBER_COMPILER_OPS_QUANTIZED_SMALL_FLOATS_H_

#include <cstdint>
#include <string_view>

namespace limber::compiler {

struct SmallFloat {
  // Which patterns of bits are not ordinary numbers.
  enum class Specials : uint8_t {
    kNone,
    kIeee,          // The highest exponent, for infinities and NaN.
    kAllOnes,       // Only the highest magnitude, for NaN.
    kNegativeZero,  // For NaN.
  };

  std::string_view name;
  int exponent_bits;
  int fraction_bits;  // With none, there is no sign and no zero either.
  int bias;
  Specials specials;

  int bits() const { return exponent_bits + fraction_bits + (fraction_bits > 0 ? 1 : 0); }
};

// Fails if there is none of that name.
const SmallFloat& FindSmallFloat(std::string_view name);

}  // namespace limber::compiler

#endif  // LIMBER_COMPILER_OPS_QUANTIZED_SMALL_FLOATS_H_
