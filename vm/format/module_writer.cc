// Encodes an Executable as the FlatBuffer of vm/format/module.fbs.
#include "vm/format/module_file.h"
#include "vm/format/module_generated.h"

namespace limber::vm {
namespace {

using flatbuffers::Offset;

stored::Operand Pack(const Operand& operand) {
  return {static_cast<uint8_t>(operand.kind), static_cast<uint8_t>(operand.offset_kind),
          operand.layout, operand.value, operand.offset};
}

flatbuffers::Optional<uint8_t> Pack(std::optional<DType> dtype) {
  if (!dtype) return flatbuffers::nullopt;
  return static_cast<uint8_t>(*dtype);
}

// One Write overload per type.
class Writer {
 public:
  explicit Writer(const Executable& executable) : tensors_(executable) {}

  std::string Finish(const Executable& executable);

 private:
  template <typename T>
  auto WriteAll(const std::vector<T>& items) {
    std::vector<decltype(Write(items[0]))> offsets;
    offsets.reserve(items.size());
    for (const T& item : items) offsets.push_back(Write(item));
    return builder_.CreateVector(offsets);
  }

  Offset<flatbuffers::Vector<const stored::Operand*>> Write(const std::vector<Operand>& operands) {
    std::vector<stored::Operand> packed;
    packed.reserve(operands.size());
    for (const Operand& operand : operands) packed.push_back(Pack(operand));
    return builder_.CreateVectorOfStructs(packed);
  }

  template <typename Bytes>
  Offset<flatbuffers::Vector<uint8_t>> WriteBytes(const Bytes& bytes) {
    return builder_.CreateVector(reinterpret_cast<const uint8_t*>(bytes.data()), bytes.size());
  }

  Offset<flatbuffers::String> Write(const std::string& text) {
    return builder_.CreateSharedString(text);
  }

  Offset<stored::Location> Write(const Location& location) {
    return stored::CreateLocation(builder_, Write(location.source), location.line, location.column,
                                  Write(location.operation), Write(location.layer));
  }

  Offset<stored::Instruction> Write(const Instruction& instruction) {
    return stored::CreateInstruction(builder_, static_cast<uint8_t>(instruction.opcode),
                                     instruction.destination, instruction.target,
                                     Write(instruction.operands), Write(instruction.location),
                                     instruction.node);
  }

  Offset<stored::Dimension> Write(const Dimension& dimension) {
    return stored::CreateDimension(builder_, dimension.size, Write(dimension.text),
                                   Write(dimension.label));
  }

  Offset<stored::ValueType> Write(const ValueType& type) {
    return stored::CreateValueType(builder_, static_cast<uint8_t>(type.kind), Pack(type.dtype),
                                   type.dimensions ? WriteAll(*type.dimensions) : 0,
                                   WriteAll(type.items), WriteAll(type.keys),
                                   type.has_integer_keys);
  }

  auto Write(const std::map<std::string, std::string>& entries) {
    std::vector<Offset<stored::Entry>> offsets;
    for (const auto& [key, value] : entries)
      offsets.push_back(stored::CreateEntry(builder_, Write(key), Write(value)));
    return builder_.CreateVector(offsets);
  }

  Offset<stored::Parameter> Write(const Parameter& parameter) {
    return stored::CreateParameter(builder_, Write(parameter.name), Write(parameter.type));
  }

  Offset<stored::HeapSlot> Write(const HeapSlot& slot) {
    return stored::CreateHeapSlot(builder_, Write(slot.expression), Write(slot.bound_by),
                                  slot.is_real);
  }

  Offset<stored::Variable> Write(const Variable& variable) {
    const stored::Operand place = Pack(variable.place);
    return stored::CreateVariable(builder_, Write(variable.name), Write(variable.location), &place,
                                  variable.scope_begin, variable.scope_end, variable.expires,
                                  variable.absorbed_by);
  }

  Offset<stored::Layout> Write(const Layout& layout) {
    return stored::CreateLayout(builder_, static_cast<uint8_t>(layout.dtype),
                                Write(layout.dimensions));
  }

  Offset<stored::WeightName> Write(const WeightName& weight) {
    return stored::CreateWeightName(builder_, Write(weight.name), weight.constant);
  }

  Offset<stored::Function> Write(const Function& function) {
    const Signature& signature = function.signature;
    return stored::CreateFunction(
        builder_, Write(signature.name), WriteAll(signature.parameters), Write(signature.result),
        WriteAll(signature.result_names), function.is_public, function.register_count,
        WriteAll(function.heap), WriteAll(function.instructions), WriteAll(function.layouts),
        WriteAll(function.variables), Write(function.location),
        WriteAll(signature.optional_parameters), WriteAll(signature.initializer_names),
        Write(signature.about), Write(signature.metadata),
        static_cast<uint8_t>(signature.rows.kind), Write(signature.rows.obstacle));
  }

  Offset<stored::Node> Write(const Node& node) {
    return stored::CreateNode(builder_, WriteAll(node.inputs), WriteAll(node.outputs),
                              Write(node.attributes), node.script_line, WriteAll(node.callers));
  }

  Offset<stored::Constant> Write(const Value& value) {
    int64_t payload = value.integer();
    std::string text;
    if (value.is_tensor()) {
      payload = tensors_.OffsetOf(value);
    } else if (value.is(Value::Kind::kString)) {
      payload = 0;
      text = value.string();
    }
    return stored::CreateConstant(
        builder_, static_cast<uint8_t>(value.kind()), static_cast<uint8_t>(value.dtype()), payload,
        builder_.CreateVector(value.shape().data(), value.shape().size()), Write(text));
  }

  Offset<stored::Kernel> Write(const Kernel& kernel) {
    return stored::CreateKernel(builder_, Write(kernel.name), WriteBytes(kernel.slots),
                                kernel.is_host_func, builder_.CreateVector(kernel.outputs),
                                Write(kernel.loops), Write(kernel.float_operations),
                                Write(kernel.bytes_moved), Write(kernel.location));
  }

  Offset<stored::Check> Write(const Check& check) {
    return stored::CreateCheck(builder_, Write(check.message),
                               check.location ? Write(*check.location) : 0, check.node);
  }

  Offset<stored::Target> Write(const Target& target) {
    return stored::CreateTarget(builder_, Write(target.name), Write(target.cpu),
                                WriteAll(target.features), target.vector_bytes,
                                target.vector_registers, target.l2_bytes);
  }

  Offset<stored::CodeUnit> Write(const CodeUnit& unit) {
    return stored::CreateCodeUnit(builder_, WriteBytes(unit.object), WriteBytes(unit.bitcode));
  }

  Offset<stored::DeviceEntry> Write(const DeviceEntry& entry) {
    return stored::CreateDeviceEntry(builder_, Write(entry.name), entry.threads,
                                     WriteBytes(entry.slots));
  }

  Offset<stored::DeviceCode> Write(const DeviceCode& code) {
    return stored::CreateDeviceCode(builder_, Write(code.text), WriteAll(code.entries));
  }

  Offset<stored::Executable> Write(const Executable& executable);

  flatbuffers::FlatBufferBuilder builder_;
  const TensorLayout tensors_;
};

Offset<stored::Executable> Writer::Write(const Executable& executable) {
  return stored::CreateExecutable(
      builder_, WriteAll(executable.functions), WriteAll(executable.constants),
      WriteAll(executable.builtins), WriteAll(executable.kernels), WriteAll(executable.checks),
      Write(executable.target), WriteAll(executable.code), WriteAll(executable.weights),
      executable.is_for_debugging, Write(executable.device_code), WriteAll(executable.nodes),
      Write(executable.script), WriteAll(executable.alternatives));
}

std::string Writer::Finish(const Executable& executable) {
  builder_.Finish(Write(executable));
  return {reinterpret_cast<const char*>(builder_.GetBufferPointer()), builder_.GetSize()};
}

}  // namespace

std::string EncodeMetadata(const Executable& executable) {
  return Writer(executable).Finish(executable);
}

}  // namespace limber::vm
