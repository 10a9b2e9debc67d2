// The table of converters.

#include <unordered_map>

#include "compiler/frontend/onnx/converters/converter.h"

namespace limber::compiler::onnx {
namespace {

constexpr Converters (*kFamilies[])() = {
    ControlConverters,      SearchingConverters,      WritingConverters,
    ElementwiseConverters,  ShapeConverters,          CreationConverters,
    IndexingConverters,     ReductionConverters,      NeuralNetworkConverters,
    AttentionConverters,    LossConverters,           ProductConverters,
    SignalConverters,       RecurrentConverters,      LinearAttentionConverters,
    DeterminantConverters,  RandomConverters,         NarrowCodeConverters,
    FusedConverters,        FusedAttentionConverters, ConvolutionConverters,
    PoolingConverters,      NormalizationConverters,  ResizeConverters,
    GridConverters,         BlockConverters,          DetectionConverters,
    QuantizationConverters, QuantizedLayerConverters, BlockQuantizationConverters,
    SequenceConverters,     FeatureConverters,        LinearModelConverters,
    TreeConverters,
};

}  // namespace

const Converter* FindConverter(const std::string& type) {
  static const auto& table = *[] {
    auto* all = new std::unordered_map<std::string, Converter>;
    for (const auto family : kFamilies) {
      for (const Converter& converter : family()) all->emplace(converter.type, converter);
    }
    return all;
  }();
  const auto found = table.find(type);
  return found == table.end() ? nullptr : &found->second;
}

}  // namespace limber::compiler::onnx
