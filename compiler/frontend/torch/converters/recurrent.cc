// RNN, GRU and LSTM. Each direction of each layer is one loop, however long the sequence is.

#include "compiler/frontend/common/cells.h"
#include "compiler/frontend/torch/converters/converter.h"

namespace limber::compiler::torch {
namespace {

Activation Named(const char* name) {
  return [=](const Tensor& x) { return x.Apply(name); };
}

Convert Layers(Step step, const std::vector<const char*>& activations) {
  return [=](NodeView& node) {
    Builder& builder = node.builder();
    if (node.Flag("train") && node.Real("dropout", 0) > 0)
      Fail("it has dropout, and Limber is for inference; call model.eval() first");
    node.Ignore({"dropout"});
    const int time_axis = node.Flag("batch_first");
    const int directions = node.Flag("bidirectional") ? 2 : 1;
    const int cells = static_cast<int>(node.Int("num_layers")) * directions;
    const bool has_biases = node.Flag("has_biases");
    const Tensors weights = node.Inputs("params");
    const Tensors initial = step == MemoryStep ? node.Inputs("hx") : Tensors{node.Input("hx")};
    const int stride = static_cast<int>(weights.size()) / cells;
    Tensor sequence = node.Input(0).Swapped(0, time_axis).Wide();
    Tensors outputs;
    std::vector<Tensors> finals(initial.size());
    for (int i = 0; i < cells; ++i) {
      const auto weight = [&](int which) { return weights[i * stride + which].Wide(); };
      const auto bias = [&](int which) {
        return has_biases ? weight(2 + which)
                          : Zeros(builder, {weight(0).size(0)}, sequence.dtype());
      };
      const auto make_cell = [&] {
        Cell cell = {.size = initial.back().size(-1),
                     .recurrence = weight(1).Swapped(0, 1),
                     .bias = bias(1),
                     .order = step == MemoryStep ? std::vector{0, 3, 1, 2} : std::vector{1, 0, 2},
                     .resets_last = true};
        for (const char* name : activations) cell.activations.push_back(Named(name));
        if (stride % 2 == 1) cell.projection = weight(stride - 1).Swapped(0, 1);
        return cell;
      };
      Tensors states;
      for (const Tensor& state : initial) states.push_back(state.At(0, i).Wide());
      const Tensors results = RunCell(
          step, make_cell, MatrixProduct(sequence, weight(0).Swapped(0, 1)) + bias(0), states,
          /*is_reversed=*/i % directions == 1);
      outputs.push_back(results[0]);
      for (size_t k = 0; k < finals.size(); ++k) finals[k].push_back(results[1 + k].Expanded(0));
      if (std::ssize(outputs) == directions) sequence = Joined(-1, std::exchange(outputs, {}));
    }
    Atoms results = {sequence.Swapped(0, time_axis)};
    for (const Tensors& parts : finals) results.push_back(Joined(0, parts));
    return Atom::Tuple(results);
  };
}

}  // namespace

Converters RecurrentConverters() {
  return {
      {{"rnn_tanh.input"}, Layers(SimpleStep, {"tanh"})},
      {{"rnn_relu.input"}, Layers(SimpleStep, {"nn.relu"})},
      {{"gru.input"}, Layers(GatedStep, {"sigmoid", "tanh"})},
      {{"lstm.input"}, Layers(MemoryStep, {"sigmoid", "tanh", "tanh"})},
  };
}

}  // namespace limber::compiler::torch
