// Finds the narrow numbers behind a tensor, however a model spells their conversion, so that a
// product can read those instead.

#ifndef LIMBER_COMPILER_PASSES_COMMON_ENCODING_H_
#define LIMBER_COMPILER_PASSES_COMMON_ENCODING_H_

#include <optional>
#include <string>

#include "compiler/ir/graph/traverse.h"
#include "compiler/ops/common/quantized.h"

namespace limber::compiler {

// Whether `value` is a constant, or a decoded or rearranged one that has been left unfolded.
bool IsWeight(const Builder& builder, const Atom& value);

// Whether `binding` only converts or rearranges codes. That is cheap enough to do at every use.
bool IsDecoding(const Binding& binding);

// If `binding` unpacks codes of under 8 bits, their number of bits. Otherwise 0.
int UnpackedBits(const Binding& binding);

// The value of every element, if `tensor` is a constant that has only one.
std::optional<double> UniformValue(const Tensor& tensor);

// The scale, the zero point and the offset have rank 0, or the rank of the codes. `blocks` is never
// empty for codes that have axes.
struct Encoding : Quantized {
  int bits = 0;             // If not 0, the codes are uint8 and use only so many bits.
  std::string format = {};  // If not empty, the codes are the bits of these small floats.
  DType dtype;              // What the decoded values are rounded to.

  bool IsPlain() const { return !scale && !zero_point && bits == 0 && format.empty(); }
  bool HasIntegerBytes() const;
  // Whether the scale, the zero point or the offset changes along `axis`.
  bool VariesAlong(int axis) const;
  // The same values as codes of `bytes`, which is int8 or uint8. It needs integer bytes. Codes of
  // fewer bits stay as they are, since they read the same either way.
  Encoding WithCodes(DType bytes) const;
};

class EncodingFinder {
 public:
  EncodingFinder(const Program& program, const Function& function);

  // At worst, `x` is its own codes. This emits operators, which are dead if the result goes unused.
  Encoding Find(const Tensor& x) const;

 private:
  std::optional<Encoding> Through(const Binding& binding, const Tensor& x) const;

  AtomSet overwritten_;
};

}  // namespace limber::compiler

#endif  // LIMBER_COMPILER_PASSES_COMMON_ENCODING_H_
