// The table of converters.

#include "compiler/frontend/torch/converters/converter.h"

namespace limber::compiler::torch {
namespace {

constexpr Converters (*kFamilies[])() = {
    ComplexConverters, ControlConverters,   CreationConverters,  ElementwiseConverters,
    ImageConverters,   IndexingConverters,  LayerConverters,     MatrixConverters,
    PoolingConverters, RecurrentConverters, ReductionConverters, SearchingConverters,
    ShapeConverters,
};

const Converter* Lookup(const std::string& operation) {
  for (const std::string& name : {operation, operation.substr(0, operation.rfind('.'))}) {
    if (AllConverters().contains(name)) return &AllConverters().at(name);
  }
  return nullptr;
}

}  // namespace

const std::map<std::string, Converter>& AllConverters() {
  static const auto& table = *[] {
    auto* all = new std::map<std::string, Converter>;
    for (const auto family : kFamilies) {
      for (const Converter& converter : family()) {
        for (const std::string& name : converter.names) all->emplace(name, converter);
      }
    }
    return all;
  }();
  return table;
}

const Converter& FindConverter(const std::string& operation, bool is_complex) {
  if (const Converter* own = is_complex ? Lookup("complex " + operation) : nullptr) return *own;
  const Converter* converter = Lookup(operation);
  if (converter == nullptr || (is_complex && !converter->moves_complex))
    Fail(operation, " is not supported", is_complex ? " on complex numbers" : "");
  return *converter;
}

}  // namespace limber::compiler::torch
