// The linear models and support vector machines of ai.onnx.ml.

#include <algorithm>
#include <numeric>
#include <vector>

#include "compiler/frontend/common/loops.h"
#include "compiler/frontend/onnx/converters/ml/scores.h"

namespace limber::compiler::onnx {
namespace {

// A list as a matrix with that many rows, each as long as a row of `x`.
Tensor RowsLike(const Tensor& list, int64_t rows, const Tensor& x) {
  const int64_t size = list.size(0)->integer;
  if (rows < 1 || size % rows != 0) Fail(size, " values cannot make ", rows, " rows");
  x.builder().RequireEqual(x.size(1), size / rows, "the input has the wrong number of features");
  return list.As(x.dtype()).Reshaped({rows, size / rows});
}

Tensor Linear(NodeView& node, int64_t targets, const char* offsets) {
  const Tensor x = Features(node);
  const Tensor scores =
      MatrixProduct(x, RowsLike(List(node, {"coefficients"}), targets, x).Swapped(0, 1));
  const std::optional<Tensor> added = FindList(node, {offsets});
  return added ? scores + added->As(x.dtype()) : scores;
}

Atom LinearRegressor(NodeView& node) {
  return Transformed(Linear(node, CountAttribute(node, "targets", 1, 1), "intercepts"),
                     TransformOf(node))
      .As(DType::kFloat32);
}

Atom LinearClassifier(NodeView& node) {
  node.Ignore("multi_class");  // It says only how the model was trained.
  const Classes classes(node);
  const Transform transform = TransformOf(node);
  const bool is_binary = classes.count == 2 && Reals(node, "intercepts").size() == 1;
  const Tensor scores = Linear(node, is_binary ? 1 : classes.count, "intercepts");
  if (!is_binary) return classes.Outputs(scores, Transformed(scores, transform));
  return classes.Outputs(BothClasses(scores, false),
                         Transformed(BothClasses(scores, transform == Transform::kNone ||
                                                             transform == Transform::kProbit),
                                     transform));
}

// The kernel of each row with each of `count` support vectors. With none, the model is linear.
std::optional<Tensor> Similarities(NodeView& node, int64_t count) {
  enum Kernel : uint8_t { kLinear, kPolynomial, kRadial, kSigmoid };
  const auto kernel =
      ChoiceAttribute<Kernel>(node, "kernel_type", {"LINEAR", "POLY", "RBF", "SIGMOID"});
  std::vector<double> settings = Reals(node, "kernel_params");
  settings.resize(3);
  const double gamma = settings[0];
  const std::optional<Tensor> listed = FindList(node, {"support_vectors"});
  if (count == 0) return std::nullopt;
  if (!listed) Fail("the attribute support_vectors is missing");
  const Tensor x = Features(node);
  const Tensor vectors = RowsLike(*listed, count, x).Swapped(0, 1);
  if (kernel == kRadial) return ((x.Expanded(2) - vectors).Power(2).Sum(1) * -gamma).Apply("exp");
  const Tensor products = MatrixProduct(x, vectors);
  if (kernel == kLinear) return products;
  const Tensor shifted = products * gamma + settings[1];
  return kernel == kSigmoid ? shifted.Apply("tanh") : shifted.Power(settings[2]);
}

Atom SvmRegressor(NodeView& node) {
  const int64_t count = CountAttribute(node, "n_supports", 0, 0);
  const std::optional<Tensor> kernels = Similarities(node, count);
  const Tensor scores =
      kernels ? MatrixProduct(*kernels,
                              RowsLike(List(node, {"coefficients"}), 1, *kernels).Swapped(0, 1)) +
                    List(node, {"rho"}).As(kernels->dtype())
              : Linear(node, 1, "rho");
  const Tensor result = Transformed(scores, TransformOf(node)).As(DType::kFloat32);
  return node.Flag("one_class", false) ? (scores > 0).As(DType::kFloat32) * 2 - 1 : result;
}

// One machine decides between each pair of classes i < j. A positive score is a vote for i.
class Pairs {
 public:
  Pairs(Builder& builder, int64_t classes) : builder_(builder), classes_(classes) {}

  int64_t count() const { return classes_ * (classes_ - 1) / 2; }

  // The score of each machine, which weighs only the vectors of its two classes.
  Tensor Scores(const Tensor& kernels, const Tensor& coefficients,
                const std::vector<int64_t>& sizes) const {
    const Tensor weights = RowsLike(coefficients, classes_ - 1, kernels);
    // For each class, its vectors' sums against each other class.
    std::vector<Tensor> sums;
    for (int64_t first = 0; const int64_t size : sizes) {
      sums.push_back(
          MatrixProduct(kernels.Part(1, first, size), weights.Part(1, first, size).Swapped(0, 1)));
      first += size;
    }
    const Tensor all = Joined(1, sums);
    return all.Taken(
               1, ForEachPair([&](int64_t i, int64_t j) { return i * (classes_ - 1) + j - 1; })) +
           all.Taken(1, ForEachPair([&](int64_t i, int64_t j) { return j * (classes_ - 1) + i; }));
  }

  // From the first class's share in each pair, the share of i against j, at (row, i, j). It is 0
  // where they are the same.
  Tensor Shares(const Tensor& first) const {
    const Tensor i = Positions(builder_, classes_).Expanded(1);
    const Tensor j = Positions(builder_, classes_);
    const Tensor low = i.AtMost(j);
    const Tensor pair =
        (low * (-low + Expr(2 * classes_ - 3)) / 2 + i.AtLeast(j) - 1).Except(i.Equals(j), 0);
    const Tensor share = first.Taken(1, pair);
    return Where(i < j, share, -share + 1).Except(i.Equals(j), 0);
  }

 private:
  Tensor ForEachPair(absl::FunctionRef<int64_t(int64_t, int64_t)> value) const {
    std::vector<double> values;
    for (int64_t i = 0; i < classes_; ++i) {
      for (int64_t j = i + 1; j < classes_; ++j) values.push_back(static_cast<double>(value(i, j)));
    }
    return ConstantVector(builder_, DType::kInt64, values);
  }

  Builder& builder_;
  int64_t classes_;
};

// The probabilities that best explain pairwise shares, by Wu, Lin and Weng's second method. It
// stops where LIBSVM does, since that is well short of the exact answer.
Tensor Coupled(const Tensor& shares) {
  constexpr int64_t kMostSweeps = 100;
  Builder& builder = shares.builder();
  const Expr classes = shares.size(1);
  const double tolerance = 0.005 / static_cast<double>(classes->integer);
  const Tensor positions = Positions(builder, classes);
  const Tensor diagonal = shares.Power(2).Sum(1);
  const Tensor matrix = Where(positions.Expanded(1).Equals(positions), diagonal.Expanded(2),
                              -shares * shares.Swapped(1, 2));
  const auto errors = [&](const Tensor& p) {
    const Tensor pulls = (matrix * p.Expanded(1)).Sum(2);
    return (pulls * p).Along("sum", 1) - pulls;
  };
  const auto sweep = [&](const Expr& /*number*/, const Atoms& carried) {
    const Tensor start(builder, carried[1]);
    const Tensor goes_on = errors(start).Apply("abs").Along("max", 1) >= tolerance;
    const auto adjust = [&](const Expr& chosen, const Atoms& values) {
      const Tensor p(builder, values[0]);
      const Tensor change = Where(goes_on & positions.Equals(chosen), errors(p) / diagonal, 0);
      return LoopValues{{(p + change) / (change.Along("sum", 1) + 1)}};
    };
    return LoopValues{
        {goes_on.Apply("max"), BuildLoop(builder, {classes}, {start}, adjust).carried[0]}};
  };
  const Tensor even = diagonal.Filled(1.0 / static_cast<double>(classes->integer));
  return {builder, BuildLoop(builder, {kMostSweeps, /*has_condition=*/true},
                             {Atom::Constant(Boolean(true)), even}, sweep)
                       .carried[1]};
}

Atom SvmClassifier(NodeView& node) {
  constexpr double kLeastShare = 1e-7;
  const Classes classes(node);
  const Transform transform = TransformOf(node);
  const std::vector<int64_t> sizes = Wholes(node, "vectors_per_class");
  if (std::ranges::any_of(sizes, [](int64_t size) { return size < 0 || size > INT32_MAX; }))
    Fail("vectors_per_class is out of range");
  const std::optional<Tensor> slopes = FindList(node, {"prob_a"});
  const std::optional<Tensor> kernels = Similarities(node, std::reduce(sizes.begin(), sizes.end()));
  if (!kernels) {
    const Tensor scores = Linear(node, classes.count, "rho");
    return classes.Outputs(scores, Transformed(scores, transform));
  }
  const Pairs pairs(node.builder(), classes.count);
  const Tensor offsets = List(node, {"rho"}).As(kernels->dtype());
  if (std::ssize(sizes) != classes.count || !offsets.size(0).IsLiteral(pairs.count()))
    Fail("vectors_per_class needs a value for each class, and rho one for each pair");
  const Tensor scores = pairs.Scores(*kernels, List(node, {"coefficients"}), sizes) + offsets;
  const Tensor votes = pairs.Shares((scores > 0).As(DType::kFloat32)).Sum(2);
  if (!slopes) {
    node.Ignore("prob_b");  // It has no use without prob_a.
    return classes.Outputs(
        votes, Transformed(classes.count == 2 ? BothClasses(scores, false) : scores, transform));
  }
  const Tensor first =
      (-(scores * slopes->As(scores.dtype()) + List(node, {"prob_b"}).As(scores.dtype())))
          .Apply("sigmoid");
  return classes.Outputs(
      votes, Transformed(Coupled(pairs.Shares(first.AtLeast(kLeastShare).AtMost(1 - kLeastShare))),
                         transform));
}

}  // namespace

Converters LinearModelConverters() {
  return {
      {"ai.onnx.ml.LinearRegressor", LinearRegressor},
      {"ai.onnx.ml.LinearClassifier", LinearClassifier},
      {"ai.onnx.ml.SVMRegressor", SvmRegressor},
      {"ai.onnx.ml.SVMClassifier", SvmClassifier},
  };
}

}  // namespace limber::compiler::onnx
