// Runs kernels at compile time.

#ifndef LIMBER_COMPILER_EVALUATE_CONSTANT_EVALUATOR_H_
#define LIMBER_COMPILER_EVALUATE_CONSTANT_EVALUATOR_H_

#include <string>
#include <unordered_map>
#include <vector>

#include "compiler/ir/graph/nodes.h"
#include "vm/load/native_code.h"

namespace limber::compiler {

// Interprets small work, and compiles each distinct kernel once for large work.
class ConstantEvaluator {
 public:
  // Runs `kernel`, which must be safe to call, on a constant tensor or a literal scalar for each
  // parameter. False if it fails, or if it might run for more than some seconds.
  bool Run(const PrimFunc& kernel, const Atoms& operands);

 private:
  vm::KernelFunction Compiled(PrimFunc kernel);  // Null if the host can't compile it.

  std::vector<vm::LoadedCode> code_;
  std::unordered_map<std::string, vm::KernelFunction> compiled_;  // By the kernel's text.
};

}  // namespace limber::compiler

#endif  // LIMBER_COMPILER_EVALUATE_CONSTANT_EVALUATOR_H_
