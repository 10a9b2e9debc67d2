// ONNX's recurrent layers. Each direction is one loop.

#include <deque>
#include <utility>

#include "absl/strings/ascii.h"
#include "compiler/frontend/common/cells.h"
#include "compiler/frontend/onnx/converters/operands.h"
#include "compiler/ops/common/quantized.h"
#include "compiler/ops/common/support.h"

namespace limber::compiler::onnx {
namespace {

enum Position : uint8_t {
  kInput,
  kWeights,
  kRecurrence,
  kBias,
  kLengths,
  kFirstState,
  kPeepholes = 7,
  kScales  // From here on, a scale and a zero point for each of the two weights.
};

// The values of a list attribute, which go in order to the activations that take one.
class Coefficients {
 public:
  Coefficients(NodeView& node, const std::string& name) {
    if (const std::optional<Atom> given = node.FindAttribute(name, Atom::Kind::kTuple)) {
      for (const Atom& value : given->fields()) values_.push_back(value.real());
    }
  }

  double Next(double fallback) {
    if (values_.empty()) return fallback;
    const double value = values_.front();
    values_.pop_front();
    return value;
  }

 private:
  std::deque<double> values_;
};

Activation FindActivation(const std::string& given, Coefficients& alphas, Coefficients& betas) {
  const std::string name = absl::AsciiStrToLower(given);
  if (name == "sigmoid" || name == "tanh") return [=](const Tensor& x) { return x.Apply(name); };
  if (name == "relu" || name == "softplus")
    return [=](const Tensor& x) { return x.Apply("nn." + name); };
  if (name == "softsign") return [](const Tensor& x) { return x / (x.Apply("abs") + 1); };
  if (name == "leakyrelu") {
    return [a = alphas.Next(0.01F)](const Tensor& x) { return Where(x < 0, x * a, x); };
  }
  if (name == "thresholdedrelu") {
    return [a = alphas.Next(1)](const Tensor& x) { return Where(x > a, x, 0); };
  }
  if (name == "elu") {
    return
        [a = alphas.Next(1)](const Tensor& x) { return Where(x < 0, (x.Apply("exp") - 1) * a, x); };
  }
  if (name == "affine") {
    return [a = alphas.Next(1), b = betas.Next(0)](const Tensor& x) { return x * a + b; };
  }
  if (name == "scaledtanh") {
    return [a = alphas.Next(1), b = betas.Next(1)](const Tensor& x) {
      return (x * b).Apply("tanh") * a;
    };
  }
  if (name == "hardsigmoid") {
    return [a = alphas.Next(0.2F), b = betas.Next(0.5)](const Tensor& x) {
      return (x * a + b).AtLeast(0).AtMost(1);
    };
  }
  Fail("the activation \"", given, "\" is not supported");
}

struct Kind {
  int gate_count;
  int state_count;
  std::vector<std::string> activations;
  Step step;
  // Then the weights are stored transposed. The data stays in floats, which is only more exact.
  bool is_quantized = false;
};

class RecurrentLayer {
 public:
  RecurrentLayer(NodeView& node, const Kind& kind)
      : node_(node),
        kind_(kind),
        direction_(
            ChoiceAttribute<Direction>(node, "direction", {"forward", "reverse", "bidirectional"})),
        direction_count_(direction_ == kBoth ? 2 : 1),
        batch_axis_(node.opset() >= 14 && node.Flag("layout", false) ? 0 : 1),
        input_(InputOfRank(node, kInput, 3).Swapped(1, batch_axis_).Wide()),
        size_(InputOfRank(node, kRecurrence, 3).size(kind.is_quantized ? 1 : 2)) {
    RequireFloat(input_);
    if (const std::optional<Atom> given = node.FindAttribute("hidden_size", Atom::Kind::kScalar)) {
      node.builder().RequireEqual(given->integer(), size_, "hidden_size must match the weights");
      size_ = given->integer();
    }
    if (node.opset() < 7) node.Ignore("output_sequence");  // It only says which outputs are there.
    if (node.HasInput(kLengths))
      lengths_ = InputOfShape(node, kLengths, {input_.size(1)}).As(DType::kInt64).Expanded(1);
    ReadActivations();
  }

  Atom Convert() {
    // The outputs of every step, and then each final state, with an axis for the direction.
    std::vector<Tensors> parts(1 + kind_.state_count);
    for (int direction = 0; direction < direction_count_; ++direction) {
      const Tensors results = Run(direction);
      for (size_t i = 0; i < parts.size(); ++i) parts[i].push_back(results[i].Expanded(-3));
    }
    Atoms outputs;
    for (const Tensors& part : parts) {
      Tensor output = Joined(-3, part).As(node_.Input(kInput).dtype());
      for (int axis = output.rank() - 2; batch_axis_ == 0 && axis > 0; --axis)
        output = output.Swapped(axis, axis - 1);
      outputs.push_back(output);
    }
    return Atom::Tuple(outputs);
  }

 private:
  enum Direction : uint8_t { kForward, kReverse, kBoth };

  void ReadActivations() {
    std::vector<std::string> names = kind_.activations;
    names.insert(names.end(), kind_.activations.begin(), kind_.activations.end());
    if (const std::optional<Atom> given = node_.FindAttribute("activations", Atom::Kind::kTuple)) {
      const size_t count = given->fields().size();
      const size_t needed = kind_.activations.size() * direction_count_;
      if (count != needed && count != names.size())
        Fail("got ", count, " activations, not ", needed);
      for (size_t i = 0; i < count; ++i) names[i] = given->fields()[i].text();
    }
    Coefficients alphas(node_, "activation_alpha");
    Coefficients betas(node_, "activation_beta");
    for (const std::string& name : names)
      activations_.push_back(FindActivation(name, alphas, betas));
  }

  // One direction's part of an input, which has `shape`. Without that input, it is zeros.
  Tensor Parameter(int position, int direction, Exprs shape, int direction_axis = 0) {
    if (position > kRecurrence && !node_.HasInput(position))
      return Zeros(node_.builder(), shape, input_.dtype());
    shape.insert(shape.begin() + direction_axis, direction_count_);
    return InputOfShape(node_, position, shape).At(direction_axis, direction).Wide();
  }

  // One direction's weights, as a matrix with `depth` rows and a column for each unit of each gate.
  Tensor Weights(int position, int direction, const Expr& depth) {
    const Expr width = size_ * kind_.gate_count;
    if (!kind_.is_quantized) return Parameter(position, direction, {width, depth}).Swapped(0, 1);
    const auto per_column = [&](int offset) {
      const int which = kScales + 2 * (position - kWeights) + offset;
      return Parameter(which, direction, node_.Input(which).rank() == 1 ? Exprs() : Exprs{width});
    };
    return Quantized{Parameter(position, direction, {depth, width}), per_column(0), per_column(1)}
        .Decoded(input_.dtype());
  }

  Cell MakeCell(int direction, const Tensor& bias) {
    const auto activations = activations_.begin() + direction * std::ssize(kind_.activations);
    Cell cell = {.size = size_,
                 .recurrence = Weights(kRecurrence, direction, size_),
                 .bias = bias,
                 .resets_last = kind_.step == GatedStep && node_.Flag("linear_before_reset", false),
                 .couples_gates = kind_.step == MemoryStep && node_.Flag("input_forget", false),
                 .clip = OptionalFloat(node_, "clip"),
                 .activations = {activations, activations + std::ssize(kind_.activations)}};
    if (kind_.state_count == 2 && node_.HasInput(kPeepholes))
      cell.peepholes = Parameter(kPeepholes, direction, {size_ * 3});
    return cell;
  }

  Tensors Run(int direction) {
    const bool is_reversed = direction_ == kReverse || direction == 1;
    const Expr width = size_ * kind_.gate_count;
    const Tensor biases = Parameter(kBias, direction, {width * 2});
    const Tensor inputs = MatrixProduct(input_, Weights(kWeights, direction, input_.size(2))) +
                          biases.Part(0, 0, width);
    const Tensor bias = biases.Part(0, width, width);
    // Weights that are no constants are transposed once, before the loop.
    std::optional<Cell> shared;
    if (!node_.Input(kRecurrence).IsConstant()) shared.emplace(MakeCell(direction, bias));
    Tensors initial;
    for (int i = 0; i < kind_.state_count; ++i) {
      initial.push_back(
          Parameter(kFirstState + i, direction, {input_.size(1), size_}, 1 - batch_axis_));
    }
    const auto make_cell = [&] { return shared ? *shared : MakeCell(direction, bias); };
    return RunCell(kind_.step, make_cell, inputs, initial, is_reversed, lengths_);
  }

  NodeView& node_;
  const Kind& kind_;
  Direction direction_;
  int direction_count_;
  int batch_axis_;
  Tensor input_;  // (time, batch, features)
  Expr size_;
  std::optional<Tensor> lengths_;
  std::vector<Activation> activations_;
};

Convert Layer(Kind kind) {
  return [kind = std::move(kind)](NodeView& node) { return RecurrentLayer(node, kind).Convert(); };
}

}  // namespace

Converters RecurrentConverters() {
  return {
      {"RNN", Layer({1, 1, {"Tanh"}, SimpleStep})},
      {"GRU", Layer({3, 1, {"Sigmoid", "Tanh"}, GatedStep})},
      {"LSTM", Layer({4, 2, {"Sigmoid", "Tanh", "Tanh"}, MemoryStep})},
      {"com.microsoft.DynamicQuantizeLSTM",
       Layer({4, 2, {"Sigmoid", "Tanh", "Tanh"}, MemoryStep, true})},
  };
}

}  // namespace limber::compiler::onnx
