// Measures how far one array is from another.
#ifndef LIMBER_TOOLS_CLI_DIFFERENCE_H_
#define LIMBER_TOOLS_CLI_DIFFERENCE_H_

#include <cstdint>
#include <string>

#include "limber/value.h"

namespace limber::tools::cli {

// An element passes if it is within absolute + relative * |expected|, as in NumPy.
struct Tolerance {
  double relative;
  double absolute;
  // For a value inside a model, which has no natural scale: |expected| counts as no less than the
  // root mean square of its tensor.
  bool follows_scale = false;
};

struct Difference {
  double largest = 0;
  double relative = 0;  // The norm of the difference, over that of what was expected.
  // Empty if every element passes. Otherwise how many fail, and the worst.
  std::string complaint = {};
};

// Both are tensors or strings on the host, of any dtypes. NaN equals NaN.
Difference Measure(const Value& actual, const Value& expected, const Tolerance& tolerance);

// A tensor on the host, in another dtype.
Value Converted(const Value& tensor, DType dtype);

}  // namespace limber::tools::cli

#endif  // LIMBER_TOOLS_CLI_DIFFERENCE_H_
