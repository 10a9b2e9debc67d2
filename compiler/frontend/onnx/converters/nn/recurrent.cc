// ONNX's recurrent layers. Each direction is one loop. The input's share of the gates is computed
// before it, for all steps in one product.

#include <deque>
#include <utility>

#include "absl/strings/ascii.h"
#include "compiler/frontend/common/loops.h"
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

using Activation = std::function<Tensor(const Tensor&)>;
using Tensors = std::vector<Tensor>;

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

// What one direction's steps read.
struct Cell {
  // One gate's share of the last axis.
  Tensor Gate(const Tensor& all, int gate) const { return all.Part(-1, size * gate, size); }
  // The hidden state's contribution to `count` gates, from the gate `first` on.
  Tensor Recurrent(const Tensor& hidden, int first, int count) const {
    const auto gates = [&](const Tensor& all) { return all.Part(-1, size * first, size * count); };
    return MatrixProduct(hidden, gates(recurrence)) + gates(bias);
  }
  Tensor Activated(int which, const Tensor& x) const {
    return activations[which](clip ? x.AtLeast(-*clip).AtMost(*clip) : x);
  }

  NodeView& node;
  Expr size;
  Tensor recurrence;  // (size, gates * size)
  Tensor bias;        // Of the recurrence.
  std::optional<Tensor> peepholes;
  std::optional<double> clip;
  std::vector<Activation> activations;
};

// A step takes the input's share of the gates and the states, of which the first is the output.
struct Kind {
  int gate_count;
  int state_count;
  std::vector<std::string> activations;
  Tensors (*step)(const Cell& cell, const Tensor& input, const Tensors& states);
  // Then the weights are stored transposed. The data stays in floats, which is only more exact.
  bool is_quantized = false;
};

Tensors SimpleStep(const Cell& cell, const Tensor& input, const Tensors& states) {
  return {cell.Activated(0, input + cell.Recurrent(states[0], 0, 1))};
}

Tensors GatedStep(const Cell& cell, const Tensor& input, const Tensors& states) {
  enum Gate : uint8_t { kUpdate, kReset, kCandidate };
  const Tensor& hidden = states[0];
  const bool resets_last = cell.node.Flag("linear_before_reset", false);
  const Tensor recurrent = cell.Recurrent(hidden, kUpdate, resets_last ? 3 : 2);
  const auto gate = [&](Gate which) {
    return cell.Activated(0, cell.Gate(input, which) + cell.Gate(recurrent, which));
  };
  const Tensor remembered = resets_last ? gate(kReset) * cell.Gate(recurrent, kCandidate)
                                        : cell.Recurrent(gate(kReset) * hidden, kCandidate, 1);
  const Tensor candidate = cell.Activated(1, cell.Gate(input, kCandidate) + remembered);
  const Tensor update = gate(kUpdate);
  return {(-update + 1) * candidate + update * hidden};
}

Tensors MemoryStep(const Cell& cell, const Tensor& input, const Tensors& states) {
  enum Gate : uint8_t { kAdmit, kEmit, kForget, kCandidate };
  const Tensor sums = input + cell.Recurrent(states[0], 0, 4);
  const auto gate = [&](Gate which, const Tensor& memory) {
    const Tensor sum = cell.Gate(sums, which);
    return cell.Activated(0,
                          cell.peepholes ? sum + cell.Gate(*cell.peepholes, which) * memory : sum);
  };
  const Tensor admit = gate(kAdmit, states[1]);
  const Tensor keep = cell.node.Flag("input_forget", false) ? -admit + 1 : gate(kForget, states[1]);
  const Tensor memory = keep * states[1] + admit * cell.Activated(1, cell.Gate(sums, kCandidate));
  // As in ONNX Runtime, the clip applies to the gates and not to the memory.
  return {gate(kEmit, memory) * cell.activations[2](memory), memory};
}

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
    Cell cell = {.node = node_,
                 .size = size_,
                 .recurrence = Weights(kRecurrence, direction, size_),
                 .bias = bias,
                 .clip = OptionalFloat(node_, "clip"),
                 .activations = {activations, activations + std::ssize(kind_.activations)}};
    if (kind_.state_count == 2 && node_.HasInput(kPeepholes))
      cell.peepholes = Parameter(kPeepholes, direction, {size_ * 3});
    return cell;
  }

  // `value` for the batch entries whose sequence reaches `time`.
  Tensor WhileActive(const Expr& time, const Tensor& value, const Operand& otherwise) const {
    return lengths_ ? Where(*lengths_ > time, value, otherwise) : value;
  }

  Tensors Run(int direction) {
    Builder& builder = node_.builder();
    const bool is_reversed = direction_ == kReverse || direction == 1;
    const Expr width = size_ * kind_.gate_count;
    const Expr count = input_.size(0);
    const Tensor biases = Parameter(kBias, direction, {width * 2});
    const Tensor inputs = MatrixProduct(input_, Weights(kWeights, direction, input_.size(2))) +
                          biases.Part(0, 0, width);
    const Tensor bias = biases.Part(0, width, width);
    // What the loop captures becomes its parameter, so constant weights are read inside it, where
    // they can be folded and packed. Others are transposed once, before it.
    std::optional<Cell> shared;
    if (!node_.Input(kRecurrence).IsConstant()) shared.emplace(MakeCell(direction, bias));
    Atoms initial;
    for (int i = 0; i < kind_.state_count; ++i) {
      initial.push_back(
          Parameter(kFirstState + i, direction, {input_.size(1), size_}, 1 - batch_axis_));
    }
    const LoopValues loop =
        BuildLoop(builder, {count}, initial, [&](const Expr& number, const Atoms& carried) {
          const Expr time = is_reversed ? count - 1 - number : number;
          Tensors states;
          for (const Atom& state : carried) states.emplace_back(builder, state);
          const Cell cell = shared ? *shared : MakeCell(direction, bias);
          const Tensors next = kind_.step(cell, inputs.At(0, time), states);
          LoopValues values = {.outputs = {WhileActive(time, next[0], 0)}};
          for (size_t i = 0; i < next.size(); ++i)
            values.carried.push_back(WhileActive(time, next[i], states[i]));
          return values;
        });
    Tensors results = {Tensor(builder, loop.outputs[0])};
    if (is_reversed) results[0] = results[0].Apply("flip", {Atom::Scalar(0)});
    for (const Atom& state : loop.carried) results.push_back(WhileActive(0, {builder, state}, 0));
    return results;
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
