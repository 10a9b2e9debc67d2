// Runs kernels at compile time.

#ifndef LIMBER_COMPILER_EVALUATE_CONSTANT_EVALUATOR_H_
#define LIMBER_COMPILER_EVALUATE_CONSTANT_EVALUATOR_H_

#include <string>
#include <unordered_map>
#include <vector>

#include "compiler/ir/graph/nodes.h"
#include "vm/load/native_code.h"

namespace limber::compiler {

// Interprets a kernel until its uses add up to much work, and then compiles it.
class ConstantEvaluator {
 public:
  // Runs `kernel`, which must be safe to call, on a constant tensor or a literal scalar for each
  // parameter. False if it fails, or if it might run for more than some seconds.
  bool Run(const PrimFunc& kernel, const Atoms& operands);

 private:
  struct Uses {
    double work = 0;
    vm::KernelFunction function = nullptr;
  };

  vm::KernelFunction Compiled(const PrimFunc& kernel);  // Null if the host can't compile it.

  std::vector<std::unique_ptr<vm::LoadedCode>> code_;
  std::unordered_map<std::string, Uses> kernels_;  // By the kernel's text.
};

}  // namespace limber::compiler

#endif  // LIMBER_COMPILER_EVALUATE_CONSTANT_EVALUATOR_H_
