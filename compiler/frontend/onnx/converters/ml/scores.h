// What the operators of ai.onnx.ml share: their lists, their rows of features, and their scores.

#ifndef LIMBER_COMPILER_FRONTEND_ONNX_CONVERTERS_ML_SCORES_H_
#define LIMBER_COMPILER_FRONTEND_ONNX_CONVERTERS_ML_SCORES_H_

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string>
#include <vector>

#include "compiler/frontend/onnx/converters/operands.h"

namespace limber::compiler::onnx {

// The first of these attributes that is given and not empty, as a constant vector. Strings are
// their numbers.
std::optional<Tensor> FindList(NodeView& node, std::initializer_list<std::string> names);
Tensor List(NodeView& node, std::initializer_list<std::string> names);
// The elements of the list `name`, or `name`_as_tensor. There are none if it is absent.
std::vector<double> Reals(NodeView& node, const std::string& name);
std::vector<int64_t> Wholes(NodeView& node, const std::string& name);

// The input as a matrix of float32, or of float64 if it is so. A vector is one row.
Tensor Features(NodeView& node);

enum class Transform : uint8_t { kNone, kSoftmax, kLogistic, kSoftmaxZero, kProbit };
Transform TransformOf(NodeView& node);
Tensor Transformed(const Tensor& scores, Transform transform);

// A classifier's labels, and its number of classes.
struct Classes {
  explicit Classes(NodeView& node);

  // Its two outputs: the label of each row's greatest `merits`, and `scores`.
  Atom Outputs(const Tensor& merits, const Tensor& scores) const;

  Outlines& outlines;
  Tensor labels;
  int64_t count;
};

// Both classes' scores from that of the second. The first's is what a probability leaves of 1, or
// else the opposite.
Tensor BothClasses(const Tensor& score, bool is_probability);

}  // namespace limber::compiler::onnx

#endif  // LIMBER_COMPILER_FRONTEND_ONNX_CONVERTERS_ML_SCORES_H_
