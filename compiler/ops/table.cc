// The operator table.

#include <string_view>
#include <unordered_map>
#include <utility>

#include "compiler/ops/families.h"

namespace limber::compiler {

std::vector<Family> AllFamilies() {
  return {
      {"Elementwise", ElementwiseOperators},
      {"Reductions", ReductionOperators},
      {"Scans", ScanOperators},
      {"Sorting", SortingOperators},
      {"Reshaping", ReshapeOperators},
      {"Rearranging", ManipulationOperators},
      {"Slicing", SlicingOperators},
      {"Padding", PaddingOperators},
      {"Gathering", IndexingOperators},
      {"Scattering", ScatterOperators},
      {"Creation", CreationOperators},
      {"Matrix products", LinearAlgebraOperators},
      {"Einstein summation", EinsumOperators},
      {"Activations", NeuralNetworkOperators},
      {"Norms", NormalizationOperators},
      {"Attention", AttentionOperators},
      {"Attention over pages", PagedAttentionOperators},
      {"Convolution", ConvolutionOperators},
      {"Pooling", PoolingOperators},
      {"Images", ResizeOperators},
      {"Boxes", SuppressionOperators},
      {"Decision trees", TreeOperators},
      {"Embeddings", EmbeddingBagOperators},
      {"Quantisation", QuantizationOperators},
      {"Codes", CodeOperators},
      {"Bit fields", BitFieldOperators},
      {"Small floats", SmallFloatOperators},
      {"Packed weights", PackedWeightOperators},
      {"Winograd's transforms", WinogradOperators},
      {"Overlapping patches", OverlapOperators},
      {"Language", LanguageOperators},
      {"Calls", CallOperators},
      {"Memory", MemoryOperators},
      {"On the host", HostOperators},
      {"Calls in place", InPlaceOperators},
  };
}

const std::vector<Operator>& AllOperators() {
  static const Operators& table = *[] {
    auto* all = new Operators;
    for (const Family& family : AllFamilies()) {
      for (Operator& op : family.operators()) all->push_back(std::move(op));
    }
    return all;
  }();
  return table;
}

const Operator* FindOperator(std::string_view name) {
  static const auto& by_name = *[] {
    auto* index = new std::unordered_map<std::string_view, const Operator*>;
    for (const Operator& op : AllOperators()) index->emplace(op.name, &op);
    return index;
  }();
  const auto found = by_name.find(name);
  return found == by_name.end() ? nullptr : found->second;
}

}  // namespace limber::compiler
