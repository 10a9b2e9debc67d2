// The cells of recurrent layers, and the loop that takes one along a sequence.

#ifndef LIMBER_COMPILER_FRONTEND_COMMON_CELLS_H_
#define LIMBER_COMPILER_FRONTEND_COMMON_CELLS_H_

#include <functional>
#include <optional>
#include <vector>

#include "absl/functional/function_ref.h"
#include "compiler/ops/common/tensor.h"

namespace limber::compiler {

using Activation = std::function<Tensor(const Tensor&)>;
using Tensors = std::vector<Tensor>;

// What one direction's steps read.
struct Cell {
  // One gate's share of the last axis.
  Tensor Gate(const Tensor& all, int gate) const { return all.Part(-1, size * order[gate], size); }
  // The hidden state's contribution to `count` gates, from the place `first` on.
  Tensor Recurrent(const Tensor& hidden, int first, int count) const;
  Tensor Activated(int which, const Tensor& x) const;

  Expr size;
  Tensor recurrence;  // (size, gates * size)
  Tensor bias;        // Of the recurrence.
  // The place of each gate: update, reset and candidate, or admit, emit, forget and candidate.
  std::vector<int> order = {0, 1, 2, 3};
  bool resets_last = false;    // A GRU resets after the recurrence's product.
  bool couples_gates = false;  // An LSTM forgets as much as it admits.
  std::optional<double> clip = std::nullopt;
  std::vector<Activation> activations = {};
  std::optional<Tensor> peepholes = std::nullopt;
  std::optional<Tensor> projection = std::nullopt;  // Of an LSTM's output.
};

// A step takes the input's share of the gates and the states, of which the first is the output.
using Step = Tensors (*)(const Cell& cell, const Tensor& input, const Tensors& states);
Tensors SimpleStep(const Cell& cell, const Tensor& input, const Tensors& states);
Tensors GatedStep(const Cell& cell, const Tensor& input, const Tensors& states);
Tensors MemoryStep(const Cell& cell, const Tensor& input, const Tensors& states);

// The output of every step, and then the final states. `inputs` is (time, batch, gates * size), and
// `lengths` is (batch, 1). `make_cell` is called inside the loop, where constant weights can still
// be folded and packed. What a loop captures becomes its parameter.
Tensors RunCell(Step step, absl::FunctionRef<Cell()> make_cell, const Tensor& inputs,
                const Tensors& initial, bool is_reversed,
                const std::optional<Tensor>& lengths = std::nullopt);

}  // namespace limber::compiler

#endif  // LIMBER_COMPILER_FRONTEND_COMMON_CELLS_H_
