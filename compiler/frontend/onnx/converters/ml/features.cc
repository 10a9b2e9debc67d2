// The operators of ai.onnx.ml that prepare features, and that name results.

#include <algorithm>
#include <bit>
#include <cmath>
#include <map>
#include <numeric>
#include <optional>
#include <vector>

#include "compiler/frontend/onnx/converters/ml/scores.h"
#include "limber/value.h"
#include "vm/base/elements.h"

namespace limber::compiler::onnx {
namespace {

// Integers are scaled and normalised as float32.
Tensor RealInput(NodeView& node) {
  const Tensor x = TensorInput(node, 0);
  return x.dtype() == DType::kFloat64 ? x : x.As(DType::kFloat32);
}

// One value for all features, or one for each.
Tensor ForEachFeature(const Tensor& values, const Tensor& x) {
  return values.size(0).IsLiteral(1)
             ? values.As(x.dtype()).Reshaped({})
             : Tensor(x.builder(),
                      Aligned(x.builder(), values.As(x.dtype()), x, Atom::Integers({-1})));
}

Atom Scaler(NodeView& node) {
  Tensor x = RealInput(node);
  if (const auto offset = FindList(node, {"offset"})) x = x - ForEachFeature(*offset, x);
  if (const auto scale = FindList(node, {"scale"})) x = x * ForEachFeature(*scale, x);
  return x.As(DType::kFloat32);
}

Atom Normalizer(NodeView& node) {
  const Tensor x = RealInput(node);
  const int norm = ChoiceAttribute(node, "norm", {"MAX", "L1", "L2"});
  const Tensor size = norm == 0 ? x.Along("max", -1)
                                : x.Apply("abs").Power(norm).Along("sum", -1).Power(1.0 / norm);
  return (x / size.Except(size.Equals(0), 1)).As(DType::kFloat32);
}

Atom Binarizer(NodeView& node) {
  return (RealInput(node) > node.Float("threshold", 0)).As(node.Input(0).dtype());
}

Atom Imputer(NodeView& node) {
  const Tensor x = TensorInput(node, 0);
  const double real = node.Float("replaced_value_float", 0);
  const Expr whole = node.Int("replaced_value_int64", 0);
  const Tensor is_missing = !IsFloat(x.dtype()) ? x.Equals(whole)
                            : std::isnan(real)  ? x.Apply("isnan")
                                                : x.Equals(real);
  return x.Except(is_missing,
                  ForEachFeature(List(node, {"imputed_value_floats", "imputed_value_int64s"}), x));
}

Atom ArrayFeatureExtractor(NodeView& node) {
  const Tensor x = TensorInput(node, 0);
  return (x.rank() == 1 ? x.Expanded(0) : x).Taken(-1, TensorInput(node, 1).Apply("flatten"));
}

Atom FeatureVectorizer(NodeView& node) {
  const std::vector<int64_t> widths = Wholes(node, "inputdimensions");
  if (std::ssize(widths) != node.input_count() || widths.empty())
    Fail("inputdimensions must have a size for each input");
  std::vector<Tensor> parts;
  for (int i = 0; i < node.input_count(); ++i) {
    const Tensor x = TensorInput(node, i).As(DType::kFloat32);
    parts.push_back(Tensor(node.builder(), AsMatrix(node.builder(), x, x.rank() > 1 ? 1 : 0))
                        .Resized(1, RequireSizes(node.builder(), {widths[i]})[0]));
  }
  return Joined(1, parts);
}

// The input, which must be of the same kind as `keys`, in their dtype.
Tensor KeyInput(NodeView& node, const Tensor& keys) {
  if (node.outlines().IsText(node.Input(0)) != node.outlines().IsText(keys))
    Fail("the input and the keys must both be strings, or both be numbers");
  return TensorInput(node, 0).As(keys.dtype());
}

Atom OneHotEncoder(NodeView& node) {
  const Tensor categories = List(node, {"cats_strings", "cats_int64s"});
  const Tensor is_hot = KeyInput(node, categories).Expanded(-1).Equals(categories);
  if (!node.Flag("zeros", true)) {
    const Expr unknown =
        is_hot.Along("max", -1).Apply("logical_not").As(DType::kInt64).Apply("sum").AsSize();
    node.builder().Require(Equal(unknown, 0), "{0} of the values are not among the categories",
                           unknown);
  }
  return is_hot.As(DType::kFloat32);
}

// The positions of the keys in sorted order. Of equal keys the last counts. NaN is left out.
template <typename Number>
std::vector<double> SortedPositions(const Value& keys,
                                    Number (*load)(DType, const void*, int64_t)) {
  std::map<Number, int64_t> last;
  for (int64_t i = 0; i < keys.element_count(); ++i) {
    if (!std::isnan(LoadReal(keys.dtype(), keys.data(), i)))
      last[load(keys.dtype(), keys.data(), i)] = i;
  }
  std::vector<double> positions;
  for (const auto& [key, position] : last) positions.push_back(static_cast<double>(position));
  return positions;
}

// The value of each element's key, by a binary search.
Atom Mapped(NodeView& node, const Tensor& keys, const Tensor& values, const Tensor& otherwise) {
  Builder& builder = node.builder();
  if (keys.size(0) != values.size(0)) Fail("there must be one value for each key");
  const Value& stored = static_cast<const Atom&>(keys).tensor();
  const Tensor x = KeyInput(node, keys);
  std::vector<double> positions = IsFloat(keys.dtype()) ? SortedPositions(stored, LoadReal)
                                                        : SortedPositions(stored, LoadInteger);
  const double padding = positions.empty() ? 0 : positions.back();
  positions.resize(std::bit_ceil(positions.size()), padding);
  const Tensor order = ConstantVector(builder, DType::kInt64, positions);
  const Tensor sorted = keys.Taken(0, order);
  Tensor place = Zeros(builder, x.shape(), DType::kInt64);
  for (size_t step = positions.size() / 2; step > 0; step /= 2) {
    const Tensor further = place + Expr(step);
    place = Where(sorted.Taken(0, further) <= x, further, place);
  }
  Tensor result = Where(sorted.Taken(0, place).Equals(x), values.Taken(0, order).Taken(0, place),
                        otherwise.As(values.dtype()).Reshaped({}));
  for (int64_t i = stored.element_count(); i-- > 0;) {
    if (!std::isnan(LoadReal(stored.dtype(), stored.data(), i))) continue;
    result = result.Except(x.Apply("isnan"), values.At(0, i));
    break;
  }
  return node.outlines().Set(result, node.outlines().Of(values));
}

// What an unknown key maps to.
Tensor DefaultFor(NodeView& node, const Tensor& values) {
  Builder& builder = node.builder();
  const std::optional<Atom> text = node.FindAttribute("default_string", Atom::Kind::kConstant);
  const Atom whole = Atom::Constant(Expr(node.Int("default_int64", -1)));
  const Atom real = Atom::Constant(Real(DType::kFloat64, node.Float("default_float", -0.0)));
  if (const auto tensor = node.FindAttribute("default_tensor", Atom::Kind::kConstant))
    return {builder, *tensor};
  if (node.outlines().IsText(values))
    return {builder, text.value_or(Atom::Constant(Expr(Strings::kUnused)))};
  return {builder, IsFloat(values.dtype()) ? real : whole};
}

Atom BothWays(NodeView& node, const Tensor& texts, const Tensor& numbers) {
  const bool from_text = node.outlines().IsText(node.Input(0));
  const Tensor& values = from_text ? numbers : texts;
  return Mapped(node, from_text ? texts : numbers, values, DefaultFor(node, values));
}

Atom CategoryMapper(NodeView& node) {
  return BothWays(node, List(node, {"cats_strings"}), List(node, {"cats_int64s"}));
}

Atom LabelEncoder(NodeView& node) {
  if (const std::optional<Tensor> classes = FindList(node, {"classes_strings"})) {
    std::vector<double> positions(classes->size(0)->integer);
    std::iota(positions.begin(), positions.end(), 0);
    return BothWays(node, *classes, ConstantVector(node.builder(), DType::kInt64, positions));
  }
  const Tensor values =
      List(node, {"values_strings", "values_int64s", "values_floats", "values_tensor"});
  return Mapped(node, List(node, {"keys_strings", "keys_int64s", "keys_floats", "keys_tensor"}),
                values, DefaultFor(node, values));
}

// The scores stay a matrix, and the module's signature names its columns.
Atom ZipMap(NodeView& node) {
  const Classes classes(node);
  const Tensor scores = Features(node);
  const Atom named = node.builder().MatchCast(
      scores, Type::Tensor(scores.dtype(), {scores.size(0), classes.count}));
  Outline outline = node.outlines().Of(named);
  const Value& labels = static_cast<const Atom&>(classes.labels).tensor();
  for (int64_t i = 0; i < labels.element_count(); ++i)
    outline.keys.push_back(LoadInteger(labels.dtype(), labels.data(), i));
  outline.has_text_keys = node.outlines().IsText(classes.labels);
  return node.outlines().Set(named, outline);
}

}  // namespace

Converters FeatureConverters() {
  return {
      {"ai.onnx.ml.Scaler", Scaler},
      {"ai.onnx.ml.Normalizer", Normalizer},
      {"ai.onnx.ml.Binarizer", Binarizer},
      {"ai.onnx.ml.Imputer", Imputer},
      {"ai.onnx.ml.ArrayFeatureExtractor", ArrayFeatureExtractor, Takes::kMovedText},
      {"ai.onnx.ml.FeatureVectorizer", FeatureVectorizer},
      {"ai.onnx.ml.OneHotEncoder", OneHotEncoder, Takes::kText},
      {"ai.onnx.ml.CategoryMapper", CategoryMapper, Takes::kText},
      {"ai.onnx.ml.LabelEncoder", LabelEncoder, Takes::kText},
      {"ai.onnx.ml.ZipMap", ZipMap},
  };
}

}  // namespace limber::compiler::onnx
