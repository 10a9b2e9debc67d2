// Element access for every dtype, with the 16-bit floats done in software.
#include "vm/base/elements.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>
#include <type_traits>

namespace limber {
namespace {

// A 16-bit binary float with `kFraction` stored fraction bits.
template <int kFraction>
class ShortFloat {
 public:
  ShortFloat() = default;
  explicit ShortFloat(double value)
      : bits_((std::signbit(value) ? kSign : 0) | Encode(std::fabs(value))) {}

  explicit operator double() const {
    const double magnitude = Decode(bits_ & ~kSign);
    return (bits_ & kSign) != 0 ? -magnitude : magnitude;
  }

 private:
  static constexpr int kSign = 0x8000;
  static constexpr int kOne = 1 << kFraction;
  static constexpr int kInfinity = kSign - kOne;
  static constexpr int kBias = (kInfinity >> kFraction) / 2;

  static int Encode(double magnitude) {
    if (std::isnan(magnitude)) return kInfinity | kOne / 2;
    const int exponent = std::max(std::ilogb(magnitude), 1 - kBias);
    if (exponent > kBias) return kInfinity;
    // The leading one, or a carry out of the rounding, adds itself to the exponent field.
    const double significand = std::nearbyint(std::ldexp(magnitude, kFraction - exponent));
    return (exponent + kBias - 1) * kOne + static_cast<int>(significand);
  }

  static double Decode(int bits) {
    if (bits >= kInfinity) return bits == kInfinity ? INFINITY : NAN;
    const int field = std::max(bits >> kFraction, 1);
    return std::ldexp(bits - (field - 1) * kOne, field - kBias - kFraction);
  }

  uint16_t bits_;
};

// Any non-zero byte reads as true.
struct Flag {
  uint8_t byte;
};

// Calls `action` with a value of the type that stores `dtype`.
template <typename Action>
auto Dispatch(DType dtype, Action action) {
  switch (dtype) {
    case DType::kBool:
      return action(Flag{});
    case DType::kInt8:
      return action(int8_t{});
    case DType::kInt16:
      return action(int16_t{});
    case DType::kInt32:
      return action(int32_t{});
    case DType::kInt64:
      return action(int64_t{});
    case DType::kUInt8:
      return action(uint8_t{});
    case DType::kUInt16:
      return action(uint16_t{});
    case DType::kUInt32:
      return action(uint32_t{});
    case DType::kUInt64:
      return action(uint64_t{});
    case DType::kFloat16:
      return action(ShortFloat<10>{});
    case DType::kBFloat16:
      return action(ShortFloat<7>{});
    case DType::kFloat32:
      return action(float{});
    case DType::kFloat64:
      break;
  }
  return action(double{});
}

template <typename To, typename From>
To Convert(From value) {
  if constexpr (std::is_same_v<From, Flag>) {
    return value.byte != 0;
  } else if constexpr (std::is_same_v<To, Flag>) {
    return Flag{value != 0};
  } else if constexpr (std::is_class_v<From>) {
    return Convert<To>(static_cast<double>(value));
  } else if constexpr (std::is_integral_v<To> && std::is_floating_point_v<From>) {
    using Limits = std::numeric_limits<To>;
    if (std::isnan(value)) return 0;
    if (value <= static_cast<From>(Limits::min())) return Limits::min();
    if (value >= static_cast<From>(Limits::max())) return Limits::max();
    return static_cast<To>(value);
  } else {
    return static_cast<To>(value);
  }
}

template <typename Result>
Result Load(DType dtype, const void* data, int64_t index) {
  return Dispatch(dtype, [&](auto element) {
    std::memcpy(&element, static_cast<const char*>(data) + index * sizeof element, sizeof element);
    return Convert<Result>(element);
  });
}

template <typename Source>
void Store(DType dtype, void* data, int64_t index, Source value) {
  Dispatch(dtype, [&](auto element) {
    element = Convert<decltype(element)>(value);
    std::memcpy(static_cast<char*>(data) + index * sizeof element, &element, sizeof element);
  });
}

}  // namespace

int64_t LoadInteger(DType dtype, const void* data, int64_t index) {
  return Load<int64_t>(dtype, data, index);
}

double LoadReal(DType dtype, const void* data, int64_t index) {
  return Load<double>(dtype, data, index);
}

void StoreInteger(DType dtype, void* data, int64_t index, int64_t value) {
  Store(dtype, data, index, value);
}

void StoreReal(DType dtype, void* data, int64_t index, double value) {
  Store(dtype, data, index, value);
}

}  // namespace limber
