// The standard says little of these operators. Where it is silent, they follow ONNX Runtime,
// but for the cases in docs/onnx.md.

#include "compiler/frontend/onnx/converters/ml/scores.h"

#include <limits>
#include <numbers>

#include "absl/strings/str_join.h"
#include "limber/value.h"
#include "vm/base/elements.h"

namespace limber::compiler::onnx {
namespace {

template <typename Number>
std::vector<Number> ElementsOf(NodeView& node, const std::string& name,
                               Number (*load)(DType, const void*, int64_t)) {
  const std::optional<Tensor> list = FindList(node, {name, name + "_as_tensor"});
  if (!list) return {};
  const Value& tensor = static_cast<const Atom&>(*list).tensor();
  std::vector<Number> elements(tensor.element_count());
  for (int64_t i = 0; i < std::ssize(elements); ++i)
    elements[i] = load(tensor.dtype(), tensor.data(), i);
  return elements;
}

// Winitzki's estimate of the inverse of erf, and two of Newton's steps.
Tensor Probit(const Tensor& probabilities) {
  constexpr double kShape = 0.147;
  const Tensor y = probabilities.As(DType::kFloat64) * 2 - 1;
  const Tensor log = (-y * y).Apply("log1p");
  const Tensor half = log / 2 + 2 / (std::numbers::pi * kShape);
  const Tensor estimate =
      ((half * half - log / kShape).Apply("sqrt") - half).Apply("sqrt") * y.Apply("sign");
  Tensor x = estimate;
  for (int step = 0; step < 2; ++step)
    x = x - (x.Apply("erf") - y) * (x * x).Apply("exp") / (2 * std::numbers::inv_sqrtpi);
  return (x.Except(estimate.Apply("isinf"), estimate) * std::numbers::sqrt2)
      .As(probabilities.dtype());
}

}  // namespace

std::optional<Tensor> FindList(NodeView& node, std::initializer_list<std::string> names) {
  std::optional<Tensor> first;
  for (const std::string& name : names) {
    const std::optional<Atom> list = node.FindAttribute(name, Atom::Kind::kConstant);
    if (!first && list && list->tensor().element_count() > 0) first.emplace(node.builder(), *list);
  }
  if (first && first->rank() != 1) Fail("the attribute ", *names.begin(), " must be a vector");
  return first;
}

Tensor List(NodeView& node, std::initializer_list<std::string> names) {
  const std::optional<Tensor> list = FindList(node, names);
  if (!list) Fail("the attribute ", absl::StrJoin(names, " or "), " is missing");
  return *list;
}

std::vector<double> Reals(NodeView& node, const std::string& name) {
  return ElementsOf(node, name, LoadReal);
}
std::vector<int64_t> Wholes(NodeView& node, const std::string& name) {
  return ElementsOf(node, name, LoadInteger);
}

Tensor Features(NodeView& node) {
  const Tensor x =
      node.Input(0).rank() == 1 ? TensorInput(node, 0).Expanded(0) : InputOfRank(node, 0, 2);
  return x.dtype() == DType::kFloat64 ? x : x.As(DType::kFloat32);
}

Transform TransformOf(NodeView& node) {
  return ChoiceAttribute<Transform>(node, "post_transform",
                                    {"NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO", "PROBIT"});
}

Tensor Transformed(const Tensor& scores, Transform transform) {
  if (transform == Transform::kNone) return scores;
  if (transform == Transform::kSoftmax) return scores.Apply("nn.softmax");
  if (transform == Transform::kLogistic) return scores.Apply("sigmoid");
  if (transform == Transform::kProbit) return Probit(scores);
  const Tensor is_zero = scores.Apply("abs") <= 1e-7;
  return scores.Except(is_zero, -std::numeric_limits<double>::infinity())
      .Apply("nn.softmax")
      .Except(is_zero, 0);
}

Classes::Classes(NodeView& node)
    : outlines(node.outlines()),
      labels(List(node, {"classlabels_strings", "classlabels_ints", "classlabels_int64s"})),
      count(labels.size(0)->integer) {}

Atom Classes::Outputs(const Tensor& merits, const Tensor& scores) const {
  const Tensor chosen = labels.Taken(0, merits.Apply("argmax", {Atom::Scalar(1)}));
  return Atom::Tuple({outlines.Set(chosen, outlines.Of(labels)), scores.As(DType::kFloat32)});
}

Tensor BothClasses(const Tensor& score, bool is_probability) {
  return score * ConstantVector(score.builder(), score.dtype(), {-1, 1}) +
         ConstantVector(score.builder(), score.dtype(), {is_probability ? 1.0 : 0.0, 0});
}

}  // namespace limber::compiler::onnx
