// The families of operators, one to a file. table.cc joins them.

#ifndef LIMBER_COMPILER_OPS_FAMILIES_H_
#define LIMBER_COMPILER_OPS_FAMILIES_H_

#include <string_view>
#include <vector>

#include "compiler/ir/graph/operator.h"

namespace limber::compiler {

using Operators = std::vector<Operator>;

Operators ElementwiseOperators();
Operators ReductionOperators();
Operators ReshapeOperators();
Operators ManipulationOperators();
Operators IndexingOperators();
Operators CreationOperators();
Operators LinearAlgebraOperators();
Operators NeuralNetworkOperators();
Operators NormalizationOperators();
Operators AttentionOperators();
Operators PagedAttentionOperators();
Operators ConvolutionOperators();
Operators OverlapOperators();
Operators PoolingOperators();
Operators PaddingOperators();
Operators SlicingOperators();
Operators ScatterOperators();
Operators ScanOperators();
Operators SortingOperators();
Operators EinsumOperators();
Operators ResizeOperators();
Operators SuppressionOperators();
Operators TreeOperators();
Operators EmbeddingBagOperators();
Operators QuantizationOperators();
Operators CodeOperators();
Operators BitFieldOperators();
Operators SmallFloatOperators();
Operators PackedWeightOperators();
Operators WinogradOperators();
Operators LanguageOperators();
Operators CallOperators();
Operators InPlaceOperators();
Operators MemoryOperators();
Operators HostOperators();

struct Family {
  std::string_view title;  // On the reference page.
  Operators (*operators)();
};
std::vector<Family> AllFamilies();

}  // namespace limber::compiler

#endif  // LIMBER_COMPILER_OPS_FAMILIES_H_
