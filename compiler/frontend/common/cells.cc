// The input's share of the gates is computed before the loop, for all steps in one product.

#include "compiler/frontend/common/cells.h"

#include "compiler/frontend/common/loops.h"

namespace limber::compiler {

Tensor Cell::Recurrent(const Tensor& hidden, int first, int count) const {
  const auto gates = [&](const Tensor& all) { return all.Part(-1, size * first, size * count); };
  return MatrixProduct(hidden, gates(recurrence)) + gates(bias);
}

Tensor Cell::Activated(int which, const Tensor& x) const {
  return activations[which](clip ? x.AtLeast(-*clip).AtMost(*clip) : x);
}

Tensors SimpleStep(const Cell& cell, const Tensor& input, const Tensors& states) {
  return {cell.Activated(0, input + cell.Recurrent(states[0], 0, 1))};
}

Tensors GatedStep(const Cell& cell, const Tensor& input, const Tensors& states) {
  enum Gate : uint8_t { kUpdate, kReset, kCandidate };
  const Tensor& hidden = states[0];
  const bool resets_last = cell.resets_last;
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
  const Tensor keep = cell.couples_gates ? -admit + 1 : gate(kForget, states[1]);
  const Tensor memory = keep * states[1] + admit * cell.Activated(1, cell.Gate(sums, kCandidate));
  // As in ONNX Runtime, the clip applies to the gates and not to the memory.
  const Tensor output = gate(kEmit, memory) * cell.activations[2](memory);
  return {cell.projection ? MatrixProduct(output, *cell.projection) : output, memory};
}

Tensors RunCell(Step step, absl::FunctionRef<Cell()> make_cell, const Tensor& inputs,
                const Tensors& initial, bool is_reversed, const std::optional<Tensor>& lengths) {
  Builder& builder = inputs.builder();
  const Expr count = inputs.size(0);
  const auto while_active = [&](const Expr& time, const Tensor& value, const Operand& otherwise) {
    return lengths ? Where(*lengths > time, value, otherwise) : value;
  };
  const auto emit_step = [&](const Expr& number, const Atoms& carried) {
    const Expr time = is_reversed ? count - 1 - number : number;
    Tensors states;
    for (const Atom& state : carried) states.emplace_back(builder, state);
    const Cell cell = make_cell();
    const Tensors next = step(cell, inputs.At(0, time), states);
    LoopValues values = {.outputs = {while_active(time, next[0], 0)}};
    for (size_t i = 0; i < next.size(); ++i)
      values.carried.push_back(while_active(time, next[i], states[i]));
    return values;
  };
  const LoopValues loop = BuildLoop(builder, {count}, {initial.begin(), initial.end()}, emit_step);
  Tensors results = {Tensor(builder, loop.outputs[0])};
  if (is_reversed) results[0] = results[0].Apply("flip", {Atom::Scalar(0)});
  for (const Atom& state : loop.carried) results.push_back(while_active(0, {builder, state}, 0));
  return results;
}

}  // namespace limber::compiler
