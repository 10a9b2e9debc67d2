// Decodes an ONNX file: its graphs, nodes and attributes.

#include "compiler/frontend/onnx/file/model.h"

#include <algorithm>
#include <set>
#include <utility>

#include "absl/functional/function_ref.h"
#include "compiler/frontend/onnx/file/declarations.h"
#include "compiler/frontend/onnx/file/order.h"
#include "compiler/frontend/onnx/file/skeleton.h"
#include "compiler/frontend/onnx/file/tensors.h"
#include "limber/value.h"

namespace limber::compiler::onnx {
namespace {

// Before this IR version, every initializer had to be listed as an input, and was a constant.
constexpr int kFirstVersionWithDefaults = 4;

enum AttributeType : uint8_t {
  kFloat = 1,
  kInt,
  kString,
  kTensor,
  kGraph,
  kFloats,
  kInts,
  kStrings
};

bool IsDefaultDomain(const std::string& domain) { return domain.empty() || domain == "ai.onnx"; }

// "com.microsoft.Gelu", or with an overload, "local.Block:second".
std::string TypeName(const std::string& domain, const std::string& name,
                     const std::string& overload) {
  return (IsDefaultDomain(domain) ? "" : domain + ".") + name +
         (overload.empty() ? "" : ":" + overload);
}

// Of several imports, the highest counts.
std::optional<int64_t> DefaultOpset(const auto& imports) {
  std::optional<int64_t> highest;
  for (const file::OperatorSet& set : imports) {
    if (IsDefaultDomain(set.domain()) && highest < set.version()) highest = set.version();
  }
  return highest;
}

// Protobuf limits how deep messages nest, and so this recursion.
class GraphReader {
 public:
  GraphReader(const ExternalData& external, const std::vector<Weight>& replacements,
              Problems& problems)
      : external_(external), problems_(problems) {
    for (const auto& [name, tensor] : replacements) replacements_.emplace(name, tensor);
  }

  const std::set<std::string>& initializer_names() const { return initializer_names_; }
  const NarrowTensors& narrow_tensors() const { return narrow_tensors_; }
  const std::shared_ptr<Strings>& strings() const { return strings_; }

  Graph Read(file::Graph& stored) {
    if (stored.sparse_initializer_size() > 0) Fail("sparse initializers are not supported");
    Graph graph;
    // Of initializers with one name, the last counts, as in ONNX Runtime.
    std::map<std::string, const file::Tensor*> weights;
    for (const file::Tensor& weight : stored.initializer()) weights[weight.name()] = &weight;
    for (file::Tensor& weight : *stored.mutable_initializer()) {
      if (weights[weight.name()] != &weight) continue;
      initializer_names_.insert(weight.name());
      problems_.Attempt("initializer", weight.name(),
                        [&] { graph.weights.push_back(ReadWeight(weight)); });
      std::string().swap(*weight.mutable_raw_data());  // Only one copy of the weights at a time.
    }
    for (const file::ValueInfo& input : stored.input()) {
      if (!weights.contains(input.name())) graph.inputs.push_back(input.name());
      if (input.type().tensor_type().shape().dim_size() == 1)
        graph.vector_inputs.insert(input.name());
    }
    graph.nodes = Read(*stored.mutable_node());
    for (const file::ValueInfo& output : stored.output()) graph.outputs.push_back(output.name());
    return graph;
  }

  LocalFunction Read(file::Function& stored, int64_t model_opset) {
    LocalFunction function = {
        .opset = DefaultOpset(stored.opset_import()).value_or(model_opset),
        .body = {.inputs = {stored.input().begin(), stored.input().end()},
                 .outputs = {stored.output().begin(), stored.output().end()}},
        .attribute_names = {stored.attribute().begin(), stored.attribute().end()},
        .defaults = Read(*stored.mutable_attribute_proto(), "function", stored.name())};
    for (const auto& [name, value] : function.defaults) function.attribute_names.insert(name);
    function.body.nodes = Read(*stored.mutable_node());
    return function;
  }

 private:
  Atom ReadWeight(const file::Tensor& stored) {
    const auto given = replacements_.find(stored.name());
    if (given == replacements_.end())
      return ReadTensor(stored, stored.name(), external_, narrow_tensors_, *strings_);
    const Value wanted =
        Stated(DTypeFromCode(stored.data_type()), {stored.dims().begin(), stored.dims().end()});
    const absl::StatusOr<Value> tensor = given->second.Owned();
    if (!tensor.ok()) Fail(tensor.status().message());
    if (!tensor->is_tensor() || tensor->dtype() != wanted.dtype() ||
        tensor->shape() != wanted.shape()) {
      Fail("it is ", Describe(wanted), ", so it cannot be replaced by ", Describe(*tensor));
    }
    return Atom::Constant(*tensor, stored.name());
  }

  // `holds_data` is for a node whose lists and default string are data, and so become constants.
  Atom ReadValue(const file::Attribute& attribute, bool holds_data) {
    const auto list = [&](DType dtype, const auto& items, auto make) {
      if (holds_data)
        return FromItems(dtype, {items.size()}, attribute.name(), items.data(), items.size(),
                         ByteSize(dtype));
      Atoms fields;
      for (const auto item : items) fields.push_back(make(item));
      return Atom::Tuple(std::move(fields));
    };
    switch (attribute.type()) {
      case kFloat:
        return Atom::Float(attribute.f());
      case kInt:
        return Atom::Scalar(attribute.i());
      case kString:
        return holds_data && attribute.name().ends_with("_string")
                   ? strings_->Add({attribute.s()}, {})
                   : Atom::String(attribute.s());
      case kTensor:
        return ReadTensor(attribute.t(), "", external_, narrow_tensors_, *strings_);
      case kFloats:
        return list(DType::kFloat32, attribute.floats(), Atom::Float);
      case kInts:
        return list(DType::kInt64, attribute.ints(), Atom::Scalar);
      case kStrings: {
        const std::vector<std::string> texts(attribute.strings().begin(),
                                             attribute.strings().end());
        if (holds_data) return strings_->Add(texts, {std::ssize(texts)}, attribute.name());
        Atoms fields;
        for (const std::string& text : texts) fields.push_back(Atom::String(text));
        return Atom::Tuple(std::move(fields));
      }
      default:
        return {};
    }
  }

  Attributes Read(google::protobuf::RepeatedPtrField<file::Attribute>& stored, const char* kind,
                  const std::string& owner, bool holds_data = false) {
    Attributes attributes;
    for (file::Attribute& entry : stored) {
      problems_.Attempt(kind, owner, [&] {
        Attribute attribute = {.reference = entry.ref_attr_name()};
        if (attribute.reference.empty())
          attribute.value =
              ReadValue(entry, holds_data || entry.name().starts_with("value_string"));
        if (entry.has_tp()) attribute.type = ReadOutline(entry.tp());
        if (entry.type() == kGraph && entry.has_g())
          attribute.graph = std::make_shared<Graph>(Read(*entry.mutable_g()));
        if (!attributes.emplace(entry.name(), std::move(attribute)).second)
          Fail("the attribute ", entry.name(), " is given twice");
      });
    }
    return attributes;
  }

  std::vector<Node> Read(google::protobuf::RepeatedPtrField<file::Node>& stored) {
    std::vector<Node> nodes;
    for (file::Node& node : stored) nodes.push_back(Read(node));
    return InOrderOfUse(std::move(nodes));
  }

  Node Read(file::Node& stored) {
    const std::string& name =
        stored.name().empty() && stored.output_size() > 0 ? stored.output(0) : stored.name();
    return {.name = name,
            .type = TypeName(stored.domain(), stored.op_type(), stored.overload()),
            .inputs = {stored.input().begin(), stored.input().end()},
            .outputs = {stored.output().begin(), stored.output().end()},
            .attributes =
                Read(*stored.mutable_attribute(), "node", name, stored.domain() == "ai.onnx.ml")};
  }

  std::map<std::string, Value> replacements_;
  std::set<std::string> initializer_names_;
  NarrowTensors narrow_tensors_;
  std::shared_ptr<Strings> strings_ = std::make_shared<Strings>();
  const ExternalData& external_;
  Problems& problems_;
};

file::Model Parse(std::string_view bytes) {
  RequireReadableSize(std::ssize(bytes));
  file::Model stored;
  if (!stored.ParseFromArray(bytes.data(), static_cast<int>(bytes.size())) || !stored.has_graph()) {
    Fail("not a valid ONNX model: the file is truncated, corrupt or of another kind");
  }
  return stored;
}

using TensorVisitor = absl::FunctionRef<void(const file::Tensor&)>;

// These visit every tensor that ReadModel reads.
void ForEachTensor(const file::Graph& graph, TensorVisitor visit);

void ForEachTensor(const google::protobuf::RepeatedPtrField<file::Attribute>& attributes,
                   TensorVisitor visit) {
  for (const file::Attribute& attribute : attributes) {
    if (attribute.has_t()) visit(attribute.t());
    if (attribute.has_g()) ForEachTensor(attribute.g(), visit);
  }
}

void ForEachTensor(const file::Graph& graph, TensorVisitor visit) {
  for (const file::Tensor& weight : graph.initializer()) visit(weight);
  for (const file::Node& node : graph.node()) ForEachTensor(node.attribute(), visit);
}

void ForEachTensor(const file::Model& model, TensorVisitor visit) {
  ForEachTensor(model.graph(), visit);
  for (const file::Function& function : model.functions()) {
    ForEachTensor(function.attribute_proto(), visit);
    for (const file::Node& node : function.node()) ForEachTensor(node.attribute(), visit);
  }
}

}  // namespace

Model ReadModel(std::string_view bytes, const ExternalData& external,
                const std::vector<Weight>& replacements, Problems& problems) {
  file::Model stored = Parse(bytes);
  const std::optional<int64_t> opset = DefaultOpset(stored.opset_import());
  // Operator sets come after the graph, so a file that was cut short can lack only them.
  if (stored.opset_import().empty() && stored.functions().empty()) {
    Fail("the ONNX model names no operator set; is the file truncated?");
  }
  GraphReader reader(external, replacements, problems);
  Model model = {.opset = opset.value_or(1), .graph = reader.Read(*stored.mutable_graph())};
  const std::set<std::string> names(model.graph.inputs.begin(), model.graph.inputs.end());
  std::map<std::string, Expr> labels;
  std::map<std::string, Atom> defaults;
  if (stored.ir_version() >= kFirstVersionWithDefaults) {
    for (const Atom& weight : model.graph.weights) {
      if (!reader.narrow_tensors().contains(weight) &&
          !reader.strings()->constants().contains(weight))
        defaults.emplace(weight.text(), weight);
    }
  }
  for (const file::ValueInfo& input : stored.graph().input()) {
    if (const auto weight = defaults.extract(input.name())) {
      model.optional_inputs.push_back(ReadOptionalInput(input, weight.mapped()));
    } else if (names.contains(input.name())) {
      problems.Attempt("input", input.name(), [&] { ReadInput(input, labels, model); });
    }
  }
  for (file::Function& function : *stored.mutable_functions()) {
    model.functions.emplace(TypeName(function.domain(), function.name(), function.overload()),
                            reader.Read(function, model.opset));
  }
  for (const file::ValueInfo& output : stored.graph().output())
    model.output_labels.push_back(ReadLabels(output));
  for (const file::Entry& entry : stored.metadata_props())
    model.metadata[entry.key()] = entry.value();
  model.about = {{"producer_name", stored.producer_name()},
                 {"graph_name", stored.graph().name()},
                 {"domain", stored.domain()},
                 {"description", stored.doc_string()},
                 {"graph_description", stored.graph().doc_string()}};
  if (stored.has_model_version()) model.about["version"] = absl::StrCat(stored.model_version());
  model.strings = reader.strings();
  model.narrow_tensors = reader.narrow_tensors();
  model.initializer_names = reader.initializer_names();
  for (const auto& [name, tensor] : replacements) {
    if (!model.initializer_names.contains(name))
      Fail("the model has no initializer named \"", name, "\"");
  }
  return model;
}

std::set<std::string> ExternalFiles(std::string_view bytes, const ExternalData& external) {
  std::set<std::string> paths;
  ForEachTensor(Parse(bytes), [&](const file::Tensor& tensor) {
    if (tensor.data_location() == kExternalLocation)
      paths.insert(external.PathOf(EntriesOf(tensor)));
  });
  return paths;
}

}  // namespace limber::compiler::onnx
