// Decodes an ONNX file. Nothing in it is trusted: each size is checked against the data that is
// really there before anything is allocated.

#include "compiler/frontend/onnx/file/model.h"

#include <algorithm>
#include <limits>
#include <set>
#include <span>
#include <utility>

#include "absl/functional/function_ref.h"
#include "compiler/frontend/onnx/file/onnx.pb.h"
#include "compiler/frontend/onnx/file/order.h"
#include "compiler/ops/common/tensor.h"
#include "limber/value.h"

namespace limber::compiler::onnx {
namespace {

namespace file = onnx_file;

constexpr std::pair<int, DType> kDTypeCodes[] = {
    {1, DType::kFloat32},   {2, DType::kUInt8},    {3, DType::kInt8},    {4, DType::kUInt16},
    {5, DType::kInt16},     {6, DType::kInt32},    {7, DType::kInt64},   {9, DType::kBool},
    {10, DType::kFloat16},  {11, DType::kFloat64}, {12, DType::kUInt32}, {13, DType::kUInt64},
    {16, DType::kBFloat16},
};
constexpr int kStringCode = 8;
constexpr int kExternalLocation = 1;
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

// Describes a tensor that has no memory yet.
Value Stated(DType dtype, const std::vector<int64_t>& shape) {
  absl::StatusOr<Value> stated = Value::BorrowTensor(dtype, shape, &shape);
  if (!stated.ok()) Fail("malformed tensor: ", stated.status().message());
  return *std::move(stated);
}

// Fills a tensor from `count` items of `item_size` bytes. An item may be wider than its element:
// the format is little-endian, so the element is its first bytes.
Atom FromItems(DType dtype, const std::vector<int64_t>& shape, const std::string& name,
               const void* items, size_t count, size_t item_size) {
  if (const int64_t needed = Stated(dtype, shape).element_count(); needed != count) {
    Fail("malformed tensor: the shape ", ShapeText(shape), " needs ", needed,
         " elements, but the file holds ", count);
  }
  Atom constant = NewConstant(dtype, shape, name);
  auto* data = static_cast<char*>(constant.tensor().data());
  const auto* source = static_cast<const char*>(items);
  const size_t size = ByteSize(dtype);
  if (size == item_size) {
    std::copy_n(source, count * size, data);
  } else {
    for (size_t i = 0; i < count; ++i) std::copy_n(source + i * item_size, size, data + i * size);
  }
  return constant;
}

ExternalEntries EntriesOf(const file::Tensor& tensor) {
  ExternalEntries entries;
  for (const file::Entry& entry : tensor.external_data()) entries[entry.key()] = entry.value();
  return entries;
}

Atom ReadElements(const file::Tensor& tensor, DType dtype, const std::vector<int64_t>& shape,
                  const std::string& name, const ExternalData& external) {
  if (tensor.data_location() == kExternalLocation) {
    const int64_t bytes = Stated(dtype, shape).byte_size();
    const auto [input, offset] = external.Find(EntriesOf(tensor), bytes);
    Atom constant = NewConstant(dtype, shape, name);
    const absl::Status status = input.Read(constant.tensor().data(), bytes, offset);
    if (!status.ok()) Fail(status.message());
    return constant;
  }
  if (const std::string& raw = tensor.raw_data(); !raw.empty()) {
    const size_t size = ByteSize(dtype);
    if (raw.size() % size != 0) Fail("malformed tensor: its data ends within an element");
    return FromItems(dtype, shape, name, raw.data(), raw.size() / size, size);
  }
  const auto from = [&](const auto& field) {
    return FromItems(dtype, shape, name, field.data(), field.size(), sizeof(*field.data()));
  };
  switch (dtype) {
    case DType::kFloat32:
      return from(tensor.float_data());
    case DType::kFloat64:
      return from(tensor.double_data());
    case DType::kInt64:
      return from(tensor.int64_data());
    case DType::kUInt32:
    case DType::kUInt64:
      return from(tensor.uint64_data());
    default:
      return from(tensor.int32_data());
  }
}

Atom ReadNarrowBytes(const file::Tensor& tensor, const NarrowTensor& narrow,
                     const std::string& name, const ExternalData& external) {
  const int in_byte = 8 / narrow.type->bits;
  const int64_t count = Stated(DType::kUInt8, narrow.shape).element_count();
  Atom bytes = ReadElements(tensor, DType::kUInt8,
                            {count / in_byte + (count % in_byte > 0 ? 1 : 0)}, name, external);
  if (IsSigned(narrow.type->dtype)) {
    const uint8_t signs = narrow.type->bits == 4 ? 0x88 : 0xaa;
    for (uint8_t& byte :
         std::span(static_cast<uint8_t*>(bytes.tensor().data()), bytes.tensor().element_count()))
      byte ^= signs;
  }
  return bytes;
}

Atom ReadTensor(const file::Tensor& tensor, const std::string& name, const ExternalData& external,
                NarrowTensors& narrow_tensors) {
  const std::vector<int64_t> shape(tensor.dims().begin(), tensor.dims().end());
  if (const NarrowTensor narrow = {FindNarrowType(tensor.data_type()), shape};
      narrow.type != nullptr) {
    return narrow_tensors.emplace(ReadNarrowBytes(tensor, narrow, name, external), narrow)
        .first->first;
  }
  Atom constant = ReadElements(tensor, DTypeFromCode(tensor.data_type()), shape, name, external);
  if (const Value& value = constant.tensor(); value.dtype() == DType::kBool) {
    for (char& byte : std::span(static_cast<char*>(value.data()), value.element_count())) {
      byte = static_cast<char>(byte != 0);
    }
  }
  return constant;
}

Atom ReadValue(const file::Attribute& attribute, const ExternalData& external,
               NarrowTensors& narrow_tensors) {
  switch (attribute.type()) {
    case kFloat:
      return Atom::Float(attribute.f());
    case kInt:
      return Atom::Scalar(attribute.i());
    case kString:
      return Atom::String(attribute.s());
    case kTensor:
      return ReadTensor(attribute.t(), "", external, narrow_tensors);
    case kFloats: {
      Atoms fields;
      for (const float value : attribute.floats()) fields.push_back(Atom::Float(value));
      return Atom::Tuple(std::move(fields));
    }
    case kInts:
      return Atom::Integers({attribute.ints().begin(), attribute.ints().end()});
    case kStrings: {
      Atoms fields;
      for (const std::string& text : attribute.strings()) fields.push_back(Atom::String(text));
      return Atom::Tuple(std::move(fields));
    }
    default:
      return {};
  }
}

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
      return ReadTensor(stored, stored.name(), external_, narrow_tensors_);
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

  Attributes Read(google::protobuf::RepeatedPtrField<file::Attribute>& stored, const char* kind,
                  const std::string& owner) {
    Attributes attributes;
    for (file::Attribute& entry : stored) {
      problems_.Attempt(kind, owner, [&] {
        Attribute attribute = {.reference = entry.ref_attr_name()};
        if (attribute.reference.empty())
          attribute.value = ReadValue(entry, external_, narrow_tensors_);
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
            .attributes = Read(*stored.mutable_attribute(), "node", name)};
  }

  std::map<std::string, Value> replacements_;
  std::set<std::string> initializer_names_;
  NarrowTensors narrow_tensors_;
  const ExternalData& external_;
  Problems& problems_;
};

// Some exporters write these for any size that they do not know.
bool IsLabel(const std::string& text) {
  return !text.empty() && text != "?" && text != "None" && text != "-1";
}

Atom ReadInput(const file::ValueInfo& input, std::map<std::string, Expr>& labels) {
  if (!input.type().has_tensor_type()) Fail("inputs other than dense tensors are not supported");
  const file::TensorType& type = input.type().tensor_type();
  if (!type.has_shape()) Fail("an input of unknown rank is not supported; give it a shape");
  if (type.shape().dim_size() > kMaxRank) Fail("ranks above ", kMaxRank, " are not supported");
  Exprs shape;
  for (const file::Dimension& dimension : type.shape().dim()) {
    const std::string& label = dimension.dim_param();
    if (IsLabel(label)) {
      shape.push_back(labels.try_emplace(label, Symbol(label)).first->second);
    } else if (dimension.has_dim_value() && dimension.dim_value() >= 0) {
      shape.emplace_back(dimension.dim_value());
    } else {
      shape.push_back(Symbol(absl::StrCat(input.name(), "_dim", shape.size())));
    }
  }
  return Atom::Variable(input.name(), Type::Tensor(DTypeFromCode(type.elem_type()), shape));
}

// It takes the dtype and the rank of its default, and the sizes that the input declares too.
Atom ReadOptionalInput(const file::ValueInfo& input, const Atom& weight) {
  const auto& declared = input.type().tensor_type().shape().dim();
  Exprs shape = weight.shape();
  for (int axis = 0; axis < weight.rank(); ++axis) {
    const bool is_fixed = axis < declared.size() && declared[axis].has_dim_value() &&
                          shape[axis].IsLiteral(declared[axis].dim_value());
    if (!is_fixed) shape[axis] = Symbol(absl::StrCat(input.name(), "_dim", axis));
  }
  return Atom::Variable(input.name(), Type::Tensor(weight.dtype(), std::move(shape)));
}

file::Model Parse(std::string_view bytes) {
  if (bytes.size() > std::numeric_limits<int>::max()) {
    Fail("an ONNX file cannot exceed 2 GiB; save its weights as external data");
  }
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

DType DTypeFromCode(int64_t code) {
  for (const auto& [known, dtype] : kDTypeCodes) {
    if (known == code) return dtype;
  }
  Fail("the element type ", code == kStringCode ? "string" : absl::StrCat("number ", code),
       FindNarrowType(code) != nullptr ? " is supported only in weights, casts and quantisation"
                                       : " is not supported");
}

Model ReadModel(std::string_view bytes, const ExternalData& external,
                const std::vector<Weight>& replacements, Problems& problems) {
  file::Model stored = Parse(bytes);
  const std::optional<int64_t> opset = DefaultOpset(stored.opset_import());
  // Operator sets come after the graph, so a file that was cut short can lack only them.
  if (!opset && stored.functions().empty()) {
    Fail("the ONNX model names no version of the default operator set; is the file truncated?");
  }
  GraphReader reader(external, replacements, problems);
  Model model = {.opset = opset.value_or(1), .graph = reader.Read(*stored.mutable_graph())};
  const std::set<std::string> names(model.graph.inputs.begin(), model.graph.inputs.end());
  std::map<std::string, Expr> labels;
  std::map<std::string, Atom> defaults;
  if (stored.ir_version() >= kFirstVersionWithDefaults) {
    for (const Atom& weight : model.graph.weights) {
      if (!reader.narrow_tensors().contains(weight)) defaults.emplace(weight.text(), weight);
    }
  }
  for (const file::ValueInfo& input : stored.graph().input()) {
    if (const auto weight = defaults.extract(input.name())) {
      model.optional_inputs.push_back(ReadOptionalInput(input, weight.mapped()));
    } else if (names.contains(input.name())) {
      problems.Attempt("input", input.name(),
                       [&] { model.inputs.push_back(ReadInput(input, labels)); });
    }
  }
  for (file::Function& function : *stored.mutable_functions()) {
    model.functions.emplace(TypeName(function.domain(), function.name(), function.overload()),
                            reader.Read(function, model.opset));
  }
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
