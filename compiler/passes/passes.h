// The passes, one to a file. pipeline.cc gives their order. Each can run alone, leaving what it
// doesn't handle, and throws CompileError for a fault in the program.

#ifndef LIMBER_COMPILER_PASSES_PASSES_H_
#define LIMBER_COMPILER_PASSES_PASSES_H_

#include "compiler/ir/graph/nodes.h"
#include "vm/base/target.h"

namespace limber::compiler {

// Refuses what only a pass may write, because nothing checks it at run time.
void CheckSource(const Program& program);

// Local functions become global functions and closures.
void LiftLambdas(Program& program);

// A tensor of known rank and unknown size, and the result of tensor_to_shape, get fresh symbols.
void BindShapes(Program& program);

// `call_tir_inplace` becomes `call_tir` of a kernel that works on a copy.
void CopyInPlace(Program& program);

// Makes hand-written kernels as safe to call as generated ones: accesses that aren't proved are
// checked, and symbols and large temporaries become parameters.
void CheckKernels(Program& program);

// Replaces each composed operator by its parts.
void Decompose(Program& program);

// An input or a constant that a kernel or a builtin would write is copied first.
void CopyWritten(Program& program);

// Memory that a program may read or return before writing it starts as zeros.
void ClearUnwritten(Program& program);

// Gives every name of the source a value of its own at run time, for a debugger to show.
void KeepVariables(Program& program);

enum class Precision : uint8_t { kBFloat16, kInt8, kInt4 };

// Rounds the weights of products, convolutions and embeddings, which changes the results a little.
void Quantize(Program& program, Precision precision);

// Notes on each public function whether calls of it can be joined into a batch.
void ProveRows(Program& program);

// Evaluates constant work, and keeps one copy of equal constants.
void FoldConstants(Program& program);

// Algebra, common subexpressions and dead code.
void SimplifyProgram(Program& program);

// Convolutions get their channels last, and so do the operators between them.
void MoveChannelsLast(Program& program);

// Products of quantised tensors multiply their codes, in integers.
void UseIntegerProducts(Program& program, const vm::Target& target);

// A long computation on each byte of a tensor becomes a lookup in a table.
void Tabulate(Program& program);

// Convolutions of 3 x 3 taps become fewer products, of transformed tiles.
void UseWinograd(Program& program, const vm::Target& target);

// Packs the weights of matrix products and convolutions for the target.
void ChooseLayout(Program& program, const vm::Target& target);

// Tied embeddings are read from the panels of their product, and each reader decodes its own
// weights.
void ShareWeights(Program& program);

// A softmax between two matrix products, with all that leads up to it, becomes one `fused` group.
void FuseAttention(Program& program);

// Gathers operators into `fused` groups.
void Fuse(Program& program);

// Attention over pages becomes `call_tir` of a kernel that is scheduled for the target.
void ScheduleBodies(Program& program, const vm::Target& target);

// A group or a tensor operator becomes `call_tir` of one prim function.
void Legalize(Program& program);

// A kernel that copies an input and then changes the copy changes the input, if nothing else needs
// it.
void UpdateInPlace(Program& program, const vm::Target& target);

// For a GPU: keeps small work that conditions and shapes wait for on the host, and moves each value
// to where it is used.
void Place(Program& program, const vm::Target& target);

// Makes each kernel fast for the target.
void Schedule(Program& program, const vm::Target& target);

// For a GPU: a kernel that has no schedule is launched on one thread.
void LaunchKernels(Program& program, const vm::Target& target);

// `call_tir` becomes an allocation of each output and a direct call.
void AllocateOutputs(Program& program);

// Temporaries get offsets in shared frame storage.
void PlanMemory(Program& program, const vm::Target& target);

// A function that ends by calling a closure leaves the check of that result to its callers.
// LowerBuiltins starts with this.
void DeferResultChecks(Program& program);

// Views, allocations and the other run-time operators become builtin calls.
void LowerBuiltins(Program& program);

// Symbols move to the shape heap; derived values and checks move to `shape_func`.
void LowerShapes(Program& program);

}  // namespace limber::compiler

#endif  // LIMBER_COMPILER_PASSES_PASSES_H_
