// Decodes the FlatBuffer of vm/format/module.fbs. It checks what is needed to build the values
// safely, and leaves the bytecode to vm/format/verifier.h.
#include "vm/base/errors.h"
#include "vm/format/module_file.h"
#include "vm/format/module_generated.h"
#include "vm/values/owning.h"

namespace limber::vm {
namespace {

// One Read overload per type. After a fault it carries on with a harmless value.
class Reader {
 public:
  explicit Reader(std::string_view data) : data_(data) {}

  absl::StatusOr<Executable> Finish(const stored::Executable* in);

 private:
  template <typename T>
  auto ReadAll(const flatbuffers::Vector<T>* items) {
    std::vector<decltype(Read(items->Get(0)))> out;
    if (items == nullptr || !IsAligned(*items)) return out;
    out.reserve(items->size());
    for (const auto& item : *items) out.push_back(Read(item));
    return out;
  }

  // FlatBuffers' verifier holds a vector to 4 bytes, even if its elements need 8.
  template <typename T>
  bool IsAligned(const flatbuffers::Vector<T>& items) {
    const bool aligned =
        items.size() == 0 || std::bit_cast<uintptr_t>(items.Data()) % alignof(T) == 0;
    if (!aligned) status_.Update(Invalid("a vector is misaligned"));
    return aligned;
  }

  template <typename Enum>
  Enum ReadEnum(const char* what, uint8_t number, Enum last) {
    if (number <= static_cast<uint8_t>(last)) return static_cast<Enum>(number);
    status_.Update(Invalid("%s %d is unknown", what, number));
    return {};
  }

  std::optional<DType> ReadDType(flatbuffers::Optional<uint8_t> number) {
    if (!number) return std::nullopt;
    return ReadEnum("dtype", *number, static_cast<DType>(kDTypeCount - 1));
  }

  static int64_t Read(int64_t number) { return number; }

  static std::string Read(const flatbuffers::String* text) { return text->str(); }

  static std::string Read(const flatbuffers::Vector<uint8_t>* bytes) {
    return {reinterpret_cast<const char*>(bytes->data()), bytes->size()};
  }

  static Operand Read(const stored::Operand* in) {
    return {OperandKind{in->kind()}, in->value(), OperandKind{in->offset_kind()}, in->offset(),
            in->layout()};
  }

  static Location Read(const stored::Location* in) {
    return {Read(in->source()), in->line(), in->column(), Read(in->operation()),
            flatbuffers::GetString(in->layer())};
  }

  static Dimension Read(const stored::Dimension* in) {
    return {in->size(), Read(in->text()), flatbuffers::GetString(in->label())};
  }

  static HeapSlot Read(const stored::HeapSlot* in) {
    return {Read(in->expression()), Read(in->bound_by()), in->is_real()};
  }

  static CodeUnit Read(const stored::CodeUnit* in) {
    return {Read(in->object()), Read(in->bitcode())};
  }

  static Check Read(const stored::Check* in) {
    Check check = {Read(in->message()), std::nullopt, in->node()};
    if (in->location() != nullptr) check.location = Read(in->location());
    return check;
  }

  Instruction Read(const stored::Instruction* in) {
    return {Opcode{in->opcode()},    in->destination(),    in->target(),
            ReadAll(in->operands()), Read(in->location()), in->node()};
  }

  ValueType Read(const stored::ValueType* in) {
    ValueType type = {ReadEnum("type", in->kind(), ValueType::Kind::kOptional),
                      ReadDType(in->dtype()), std::nullopt, ReadAll(in->items())};
    if (in->dimensions() != nullptr) type.dimensions = ReadAll(in->dimensions());
    if (in->keys() != nullptr) type.keys = ReadAll(in->keys());
    type.has_integer_keys = in->has_integer_keys();
    if (type.kind >= ValueType::Kind::kSequence && type.items.size() != 1)
      status_.Update(Invalid("a sequence or an optional holds %d types", type.items.size()));
    return type;
  }

  static std::map<std::string, std::string> Read(
      const flatbuffers::Vector<flatbuffers::Offset<stored::Entry>>* in) {
    std::map<std::string, std::string> entries;
    for (size_t i = 0; in != nullptr && i < in->size(); ++i)
      entries.emplace(Read(in->Get(i)->key()), Read(in->Get(i)->value()));
    return entries;
  }

  Parameter Read(const stored::Parameter* in) { return {Read(in->name()), Read(in->type())}; }

  Layout Read(const stored::Layout* in) {
    return {*ReadDType(in->dtype()), ReadAll(in->dimensions())};
  }

  static Variable Read(const stored::Variable* in) {
    return {Read(in->name()), Read(in->location()), Read(in->place()), in->scope_begin(),
            in->scope_end(),  in->expires(),        in->absorbed_by()};
  }

  static WeightName Read(const stored::WeightName* in) {
    return {Read(in->name()), in->constant()};
  }

  Function Read(const stored::Function* in) {
    Signature signature = {Read(in->name()), ReadAll(in->parameters()), Read(in->result()),
                           ReadAll(in->result_names())};
    if (in->optional_parameters() != nullptr)
      signature.optional_parameters = ReadAll(in->optional_parameters());
    if (in->initializer_names() != nullptr)
      signature.initializer_names = ReadAll(in->initializer_names());
    signature.about = Read(in->about());
    signature.metadata = Read(in->metadata());
    signature.rows.kind = ReadEnum("kind of rows", in->rows(), Rows::Kind::kMixed);
    if (in->rows_obstacle() != nullptr) signature.rows.obstacle = Read(in->rows_obstacle());
    return {std::move(signature),        in->is_public(),
            in->register_count(),        ReadAll(in->heap()),
            ReadAll(in->instructions()), ReadAll(in->layouts()),
            ReadAll(in->variables()),    Read(in->location())};
  }

  Node Read(const stored::Node* in) {
    return {ReadAll(in->inputs()), ReadAll(in->outputs()), Read(in->attributes()),
            in->script_line(), ReadAll(in->callers())};
  }

  Kernel Read(const stored::Kernel* in) {
    Kernel kernel = {.name = Read(in->name()),
                     .is_host_func = in->is_host_func(),
                     .outputs = {in->outputs()->begin(), in->outputs()->end()},
                     .loops = Read(in->loops()),
                     .float_operations = Read(in->float_operations()),
                     .bytes_moved = Read(in->bytes_moved()),
                     .location = Read(in->location())};
    for (uint8_t slot : *in->slots()) {
      kernel.slots.push_back(ReadEnum("slot kind", slot, SlotKind::kReal));
    }
    return kernel;
  }

  DeviceEntry Read(const stored::DeviceEntry* in) {
    DeviceEntry entry = {Read(in->name()), in->threads()};
    for (const uint8_t slot : *in->slots()) {
      entry.slots.push_back(ReadEnum("slot kind", slot, SlotKind::kInteger));
    }
    return entry;
  }

  Target Read(const stored::Target* in) {
    return {Read(in->name()),   Read(in->cpu()),        ReadAll(in->features()),
            in->vector_bytes(), in->vector_registers(), in->l2_bytes()};
  }

  Value Read(const stored::Constant* in) {
    absl::StatusOr<Value> value = ReadConstant(in);
    status_.Update(value.status());
    return std::move(value).value_or(Value());
  }

  absl::StatusOr<Value> ReadConstant(const stored::Constant* in) {
    const DType dtype = ReadDType(in->dtype()).value_or(DType::kBool);
    const std::vector<int64_t> shape = ReadAll(in->shape());
    const int64_t payload = in->payload();
    switch (Value::Kind{in->kind()}) {
      case Value::Kind::kNone:
        return Value();
      case Value::Kind::kBool:
        return Value::Bool(payload != 0);
      case Value::Kind::kInt:
        return Value::Int(payload);
      case Value::Kind::kFloat:
        return Value::Float(std::bit_cast<double>(payload));
      case Value::Kind::kDType:
        return Value::OfDType(dtype);
      case Value::Kind::kShape:
        return Value::NewShape(shape);
      case Value::Kind::kString:
        return Value::String(Read(in->text()));
      case Value::Kind::kTensor:
        if (payload < 0 || payload > std::ssize(data_) || payload % kAlignment != 0 ||
            CheckedByteSize(dtype, shape) > std::ssize(data_) - payload) {
          return Invalid("a tensor lies outside the data section");
        }
        return Value::BorrowTensor(dtype, shape, data_.data() + payload);
      default:
        return Invalid("constant kind %d is unknown", in->kind());
    }
  }

  Executable Read(const stored::Executable* in);

  std::string_view data_;
  absl::Status status_;
};

Executable Reader::Read(const stored::Executable* in) {
  Executable executable = {
      ReadAll(in->functions()), ReadAll(in->constants()), ReadAll(in->builtins()),
      ReadAll(in->kernels()),   ReadAll(in->checks()),    Read(in->target()),
      ReadAll(in->code()),      ReadAll(in->weights()),   in->is_for_debugging()};
  if (const stored::DeviceCode* code = in->device_code()) {
    executable.device_code = {Read(code->text()), ReadAll(code->entries())};
  }
  if (in->nodes() != nullptr) executable.nodes = ReadAll(in->nodes());
  executable.script = flatbuffers::GetString(in->script());
  return executable;
}

absl::StatusOr<Executable> Reader::Finish(const stored::Executable* in) {
  Executable executable = Read(in);
  if (in->alternatives() != nullptr) executable.alternatives = ReadAll(in->alternatives());
  LIMBER_RETURN_IF_ERROR(status_);
  return executable;
}

}  // namespace

absl::StatusOr<Executable> DecodeMetadata(std::string_view metadata, std::string_view data) {
  if (metadata.size() >= FLATBUFFERS_MAX_BUFFER_SIZE) return Invalid("its metadata is too large");
  // A table takes at least four bytes, so only a buffer that shares tables reaches the last bound.
  flatbuffers::Verifier verifier(reinterpret_cast<const uint8_t*>(metadata.data()), metadata.size(),
                                 2 * kMaxNesting, metadata.size() / 4);
  if (!stored::VerifyExecutableBuffer(verifier)) return Invalid("its metadata is malformed");
  return Reader(data).Finish(stored::GetExecutable(metadata.data()));
}

}  // namespace limber::vm
