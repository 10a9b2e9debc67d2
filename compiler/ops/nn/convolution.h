// A call of a convolution, as the passes that replace one see it.

#ifndef LIMBER_COMPILER_OPS_NN_CONVOLUTION_H_
#define LIMBER_COMPILER_OPS_NN_CONVOLUTION_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "compiler/ir/graph/nodes.h"
#include "compiler/ops/common/window.h"

namespace limber::compiler {

struct ConvolutionCall {
  Atom data;
  Atom weight;
  DType dtype;  // The result's.
  std::vector<Window> windows;
  int64_t groups;
  int64_t inputs;  // Channels, in all groups together.
  int64_t outputs;
  std::string data_layout;  // Also the result's.
  std::string weight_layout;

  bool has_channels_last() const;
  // Whether each group is worth running as a matrix product.
  bool suits_products() const;
  // Whether it is faster by Winograd's method, which needs float32 weights.
  bool suits_winograd() const;
};

// Nothing unless the weight's sizes are positive literals, and the result has the data's layout.
// Also, the operands must be narrow integers with an int32 result, or have one dtype, which the
// result has or accumulates.
std::optional<ConvolutionCall> AsConvolution(const Binding& binding);
std::optional<ConvolutionCall> AsTransposedConvolution(const Binding& binding);

// "NHWC" and "HWIO", for two spatial axes.
std::string ChannelsLast(int spatial_rank);
std::string TapsFirst(int spatial_rank);

}  // namespace limber::compiler

#endif  // LIMBER_COMPILER_OPS_NN_CONVOLUTION_H_
