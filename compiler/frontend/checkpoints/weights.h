// A checkpoint's tensors, as constants of a program.

#ifndef LIMBER_COMPILER_FRONTEND_CHECKPOINTS_WEIGHTS_H_
#define LIMBER_COMPILER_FRONTEND_CHECKPOINTS_WEIGHTS_H_

#include <cstdint>
#include <string>
#include <vector>

#include "compiler/frontend/checkpoints/file/checkpoint.h"
#include "compiler/ops/common/tensor.h"

namespace limber::compiler::checkpoints {

// A matrix, with a row for each output.
struct Matrix {
  Tensor values;  // Decoded to float32.
  // If it is quantised, the columns that share a scale.
  int64_t block = 0;
};

// Which of a stored tensor's rows are wanted, in order. Empty for all of them.
using RowOrder = std::vector<int64_t>;

class Weights {
 public:
  explicit Weights(const Checkpoint& checkpoint) : tensors_(checkpoint.tensors) {}

  bool Has(const std::string& name) const { return tensors_.contains(name); }
  bool HasAnyUnder(const std::string& prefix) const {
    const auto next = tensors_.lower_bound(prefix);
    return next != tensors_.end() && next->first.starts_with(prefix);
  }
  // The sizes of the tensor, which must have `shape`. There, -1 stands for any size.
  const std::vector<int64_t>& Shape(const std::string& name,
                                    const std::vector<int64_t>& shape) const;

  // These read the file. Check the shape first.
  Matrix Read(Builder& builder, const std::string& name, const RowOrder& rows = {}) const;
  std::vector<double> ReadNumbers(const std::string& name) const;

 private:
  const StoredTensors& tensors_;
};

}  // namespace limber::compiler::checkpoints

#endif  // LIMBER_COMPILER_FRONTEND_CHECKPOINTS_WEIGHTS_H_
