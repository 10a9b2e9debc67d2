// What turns one ONNX node into operators, and the view of the node that it is given.

#ifndef LIMBER_COMPILER_FRONTEND_ONNX_CONVERTERS_CONVERTER_H_
#define LIMBER_COMPILER_FRONTEND_ONNX_CONVERTERS_CONVERTER_H_

#include <cstdint>
#include <functional>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "compiler/frontend/onnx/converters/narrow_values.h"
#include "compiler/frontend/onnx/converters/tracker.h"
#include "compiler/frontend/onnx/file/model.h"
#include "compiler/ir/graph/builder.h"

namespace limber::compiler::onnx {

// What the nodes of one import share.
struct Import {
  Import(const Model& model, Builder& builder);

  Builder& builder;
  const Strings& strings;
  Tracker tracker;
  NarrowValues narrow;
  Outlines outlines;
};

// Remembers which inputs and attributes were read. The importer reports the others, so nothing in
// a file is ignored silently.
class NodeView {
 public:
  using GraphImport = std::function<Atoms(const Graph&, const Atoms& inputs)>;
  using Assumption = std::function<bool(const Expr&)>;

  // An input that is left out is None. `node` has no references left among its attributes.
  NodeView(const Node& node, int64_t opset, Atoms inputs, Import& shared, GraphImport import,
           Assumption assume)
      : node_(node),
        opset_(opset),
        stored_inputs_(inputs),
        inputs_(std::move(inputs)),
        shared_(shared),
        import_(std::move(import)),
        assume_(std::move(assume)) {}

  int64_t opset() const { return opset_; }
  // Asks to rely on a `condition` that holds in nearly every call, to keep sizes simple. If this
  // returns true, the other calls take another path through the graph.
  bool TryAssuming(const Expr& condition) const { return assume_(condition); }
  Import& shared() const { return shared_; }
  NarrowValues& narrow() const { return shared_.narrow; }
  Outlines& outlines() const { return shared_.outlines; }
  Builder& builder() const { return shared_.builder; }
  Atom Call(std::string_view operator_name, Atoms arguments) const {
    return builder().Call(operator_name, std::move(arguments));
  }

  int output_count() const { return static_cast<int>(node_.outputs.size()); }
  int input_count() const { return static_cast<int>(inputs_.size()); }
  bool HasInput(int position) const;
  const Atom& Input(int position);
  Atoms AllInputs();
  // An input that has one element, whatever its rank, as a tensor of rank 0.
  Atom ScalarInput(int position) { return AsScalar(Input(position)); }
  Atom AsScalar(const Atom& tensor) const;
  // From now on, an input of 16-bit floats is read as float32.
  void WidenInputs();
  // An input in its own dtype, even after that. A product widens its operands as it multiplies, so
  // its weights need no wide copy.
  const Atom& StoredInput(int position);

  // Converts this node as one of another type, with these inputs and the same attributes.
  Atom ConvertAs(const std::string& type, Atoms inputs,
                 std::optional<int64_t> opset = std::nullopt);

  // An input's elements as int64 expressions, and the same for one that has a single element.
  Exprs InputIntegers(int position);
  Expr InputInteger(int position);
  // The same for an input that may not be negative.
  Exprs InputSizes(int position) { return shared_.tracker.Sizes(Input(position)); }
  Exprs IntegersOf(const Atom& tensor) { return shared_.tracker.Integers(tensor); }
  // An input's elements, if they are known before the program runs.
  std::optional<Exprs> TrackedInput(int position) {
    return shared_.tracker.Values(Input(position));
  }
  // A list that is an attribute before the opset `since`, and an input from then on.
  std::optional<Exprs> Integers(const std::string& attribute, int64_t since, int position);

  std::optional<Atom> FindAttribute(const std::string& name, Atom::Kind kind);
  // Without a fallback, the attribute is required.
  int64_t Int(const std::string& name, std::optional<int64_t> fallback = std::nullopt);
  bool Flag(const std::string& name, bool fallback) { return Int(name, fallback) != 0; }
  double Float(const std::string& name, double fallback);
  std::string String(const std::string& name, const std::string& fallback);
  std::optional<Outline> FindType(const std::string& name);
  bool HasAttribute(const std::string& name) const { return node_.attributes.contains(name); }
  // Emits the graph that an attribute holds, and returns its outputs.
  Atoms ImportGraph(const std::string& name, const Atoms& inputs);
  // For an attribute that has no bearing on the result. The caller says why.
  void Ignore(const std::string& name) { read_attributes_.insert(name); }

  // "the attribute axis", "input 3".
  std::vector<std::string> Unread() const;

 private:
  const Node& node_;
  int64_t opset_;
  Atoms stored_inputs_;
  Atoms inputs_;
  Import& shared_;
  GraphImport import_;
  Assumption assume_;
  std::set<int> read_inputs_;
  std::set<std::string> read_attributes_;
};

// Returns the node's output, or a tuple of them.
using Convert = std::function<Atom(NodeView&)>;

// What a converter can be given, besides tensors of numbers whose ranks are known.
enum class Takes : uint8_t {
  kNumbers,
  kText,       // Strings too.
  kMovedText,  // Strings too, and its results are then strings.
  kSequence,   // A sequence whose items have one rank.
  kAnything,
};

struct Converter {
  std::string type;
  Convert convert;
  Takes takes = Takes::kNumbers;
};
using Converters = std::vector<Converter>;

// Null if there is none.
const Converter* FindConverter(const std::string& type);

// The families, one to a file. table.cc lists them.
Converters ControlConverters();
Converters SearchingConverters();
Converters WritingConverters();
Converters ElementwiseConverters();
Converters ShapeConverters();
Converters CreationConverters();
Converters IndexingConverters();
Converters ReductionConverters();
Converters NeuralNetworkConverters();
Converters AttentionConverters();
Converters LossConverters();
Converters ProductConverters();
Converters SignalConverters();
Converters RecurrentConverters();
Converters LinearAttentionConverters();
Converters DeterminantConverters();
Converters RandomConverters();
Converters NarrowCodeConverters();
Converters FusedConverters();
Converters FusedAttentionConverters();
Converters ConvolutionConverters();
Converters PoolingConverters();
Converters NormalizationConverters();
Converters ResizeConverters();
Converters GridConverters();
Converters BlockConverters();
Converters DetectionConverters();
Converters QuantizationConverters();
Converters QuantizedLayerConverters();
Converters BlockQuantizationConverters();
Converters SequenceConverters();
Converters FeatureConverters();
Converters LinearModelConverters();
Converters TreeConverters();

// The operator of that name, on the node's first `input_count` inputs.
Convert Direct(const char* operator_name, int input_count);

// `convert` for a node of several steps. It computes 16-bit floats in float32, and its results are
// rounded once, to the dtype of the first input.
Convert Wide(Convert convert);

// Fails unless `value`, the node's `what`, is known when the model is compiled.
int64_t RequireLiteral(const Expr& value, const std::string& what);

}  // namespace limber::compiler::onnx

#endif  // LIMBER_COMPILER_FRONTEND_ONNX_CONVERTERS_CONVERTER_H_
