// Where in its source a piece of a program came from.
#ifndef LIMBER_SOURCE_LOCATION_H_
#define LIMBER_SOURCE_LOCATION_H_

#include <string>

namespace limber {

// A place in a script or in Python, or, when `line` is 0, the node called `source`. Empty if
// unknown.
struct SourceLocation {
  std::string source;
  int line = 0;
  int column = 0;
  // The operator there: "nn.softmax", or "Softmax" in ONNX. Empty for a fused kernel.
  std::string operation = {};
  // In a PyTorch model, the path of the module that runs the line: "encoder.layer.0.attention".
  std::string layer = {};

  bool operator==(const SourceLocation&) const = default;
};

// "model.py:3:9" or "node Add_7". Empty if the location is unknown.
std::string ToString(const SourceLocation& location);
// The same without the column.
std::string LineText(const SourceLocation& location);

}  // namespace limber

#endif  // LIMBER_SOURCE_LOCATION_H_
