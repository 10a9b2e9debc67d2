// Measures the two limits of a roofline.
#ifndef LIMBER_TOOLS_CLI_ROOF_H_
#define LIMBER_TOOLS_CLI_ROOF_H_

namespace limber::tools::cli {

// Each is per nanosecond.
struct Roof {
  double operations;  // Of a large float32 matrix product.
  double bytes;       // Of a sum over more memory than a cache holds.
};

// It takes about a second, and throws Failure.
Roof MeasureRoof(int device, int threads);

}  // namespace limber::tools::cli

#endif  // LIMBER_TOOLS_CLI_ROOF_H_
