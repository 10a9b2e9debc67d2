// Gives each variable an operand, and each call one instruction. Casts, addresses and heap slots
// only name operands, so they emit nothing.

#include "compiler/codegen/bytecode/generate.h"

#include <map>
#include <optional>
#include <set>
#include <tuple>
#include <unordered_map>
#include <utility>
#include <variant>
#include <vector>

#include "compiler/analysis/lowered_forms.h"
#include "compiler/codegen/bytecode/describe_kernel.h"
#include "compiler/codegen/bytecode/mark_results.h"
#include "compiler/codegen/bytecode/release_registers.h"
#include "compiler/codegen/bytecode/variable_table.h"
#include "compiler/ir/arith/printer.h"
#include "compiler/ir/graph/describe.h"
#include "compiler/ir/graph/traverse.h"
#include "vm/format/builtin_names.h"

namespace limber::compiler {
namespace {

using vm::Opcode;
using vm::Operand;
using Operands = std::vector<Operand>;

bool MayOwnMemory(const Binding& binding) {
  const Type& type = binding.variable.type();
  if (type.Is(Type::Kind::kScalar) || type.Is(Type::Kind::kShape)) return false;
  if (!binding.Is("call_packed")) return true;
  const std::string& name = binding.arguments[0].text();
  const Atoms& passed = binding.arguments[1].fields();
  const bool is_in_frame = name == builtin_name::kAllocStorage && !passed.empty() &&
                           passed.back() == Atom::String(std::string(kFrameScope));
  return !is_in_frame && name != builtin_name::kAllocShapeHeap;
}

// The tables that all functions share.
class Tables {
 public:
  Tables(const Program& program, const std::string& source_name, NodeTable& nodes,
         vm::Executable& executable)
      : nodes_(nodes), executable_(executable) {
    for (const Function& function : program.functions) {
      functions_.emplace(function.name, functions_.size());
    }
    for (const PrimFunc& kernel : program.kernels) {
      if (kernel.is_helper) continue;
      kernels_.emplace(kernel.name, kernels_.size());
      executable.kernels.push_back(DescribeKernel(kernel));
      executable.kernels.back().location = RuntimeLocation(kernel.location, source_name);
    }
  }

  int FunctionIndex(const Atom& global) const {
    const auto found = functions_.find(global.text());
    if (found == functions_.end()) Fail(global.text(), " is not a Relax function");
    return found->second;
  }

  int KernelIndex(const Atom& global) const { return kernels_.at(global.text()); }
  const vm::Kernel& kernel(int index) const { return executable_.kernels[index]; }

  const std::vector<std::string>& builtins() const { return executable_.builtins; }

  int BuiltinIndex(const std::string& name) {
    const auto [entry, is_new] = builtins_.emplace(name, builtins_.size());
    if (is_new) executable_.builtins.push_back(name);
    return entry->second;
  }

  // A tensor is known by its address: fold-constants has merged those with equal contents.
  Operand Constant(const Value& value) {
    Key key = {value.kind(), value.dtype(), value.integer(), {}};
    if (value.is(Value::Kind::kString)) {
      key = {value.kind(), value.dtype(), 0, std::string(value.string())};
    } else if (value.is_tensor() || value.is(Value::Kind::kShape)) {
      std::get<std::string>(key) = ShapeText(value.shape());
    }
    const auto [entry, is_new] = constants_.emplace(std::move(key), constants_.size());
    if (is_new) executable_.constants.push_back(value);
    return Operand::Constant(entry->second);
  }

  Operand Weight(const Atom& tensor) {
    const Operand constant = Constant(tensor.tensor());
    if (!tensor.text().empty() && named_.insert(constant.value).second) {
      executable_.weights.push_back({tensor.text(), static_cast<int>(constant.value)});
    }
    return constant;
  }

  NodeTable& nodes() { return nodes_; }
  bool is_for_debugging() const { return executable_.is_for_debugging; }

 private:
  using Key = std::tuple<Value::Kind, DType, int64_t, std::string>;

  NodeTable& nodes_;
  vm::Executable& executable_;
  std::unordered_map<std::string, int> functions_;
  std::unordered_map<std::string, int> kernels_;
  std::unordered_map<std::string, int> builtins_;
  std::map<Key, int> constants_;
  std::set<int64_t> named_;
};

class FunctionGenerator {
 public:
  FunctionGenerator(Tables& tables, const Function& function, const std::string& source_name)
      : tables_(tables),
        function_(function),
        source_name_(source_name),
        uses_(CountUses(function.body)),
        location_(function.location),
        variables_(output_, source_name) {
    if (!tables.is_for_debugging()) return;
    for (const auto& [value, name] : SourceNames(function.body)) ++uses_[value];
  }

  vm::Function Generate() {
    output_.signature = {
        .name = function_.name,
        .parameters = DescribeParameters(function_.body.parameters),
        .result = DescribeType(function_.result_type),
        .rows = {function_.rows, RuntimeLocation(function_.rows_obstacle, source_name_)}};
    output_.is_public = !function_.is_private;
    output_.location = RuntimeLocation(function_.location, source_name_);
    for (const Atom& parameter : function_.body.parameters) {
      Define(parameter, Operand::Register(output_.register_count++));
    }
    GenerateReturning(function_.body);
    variables_.Finish();
    MarkResults(output_, tables_.builtins());
    if (!tables_.is_for_debugging()) ReleaseRegisters(output_, owners_);
    return std::move(output_);
  }

 private:
  // Returns the instruction's index.
  size_t Emit(Opcode opcode, int target, Operands operands, int destination = vm::kNoRegister) {
    output_.instructions.push_back({opcode, destination, target, std::move(operands),
                                    RuntimeLocation(location_, source_name_),
                                    tables_.nodes().IndexOf(location_)});
    return output_.instructions.size() - 1;
  }

  void JumpHereFrom(size_t instruction) {
    output_.instructions[instruction].target = next_instruction();
  }

  int next_instruction() const { return static_cast<int>(output_.instructions.size()); }

  void Define(const Atom& variable, const Operand& place) { places_.emplace(variable, place); }

  // Describes the names of a block whose code starts at `begin` and is now complete.
  void DescribeNames(const Block& block, int begin, const Binding* tail = nullptr) {
    variables_.AddBlock(block, begin, tail, [&](const Atom& value) {
      if (const auto found = places_.find(value); found != places_.end()) return found->second;
      const bool is_kept = value.IsConstant() || value.Is(Atom::Kind::kGlobal);
      return is_kept && tables_.is_for_debugging() ? OperandOf(value) : Operand::None();
    });
  }

  // A new register for the value of `binding`, or none if nothing reads it.
  int Destination(const Binding& binding) {
    const Atom& variable = binding.variable;
    if (!uses_.contains(variable)) return vm::kNoRegister;
    if (MayOwnMemory(binding)) owners_.insert(output_.register_count);
    Define(variable, Operand::Register(output_.register_count));
    return output_.register_count++;
  }

  Operand ShapeOperand(const Exprs& values) {
    std::vector<int64_t> sizes;
    for (const Expr& value : values) sizes.push_back(Atom::Scalar(value).integer());
    const absl::StatusOr<Value> shape = Value::NewShape(sizes);
    if (!shape.ok()) Fail(shape.status().message());
    return tables_.Constant(*shape);
  }

  Operand OperandOf(const Atom& atom) {
    switch (atom.kind()) {
      case Atom::Kind::kNone:
        return Operand::None();
      case Atom::Kind::kVariable:
        return places_.at(atom);
      case Atom::Kind::kConstant:
        return tables_.Weight(atom);
      case Atom::Kind::kShape:
        return ShapeOperand(atom.shape());
      case Atom::Kind::kScalar:
        if (IsInteger(atom.dtype())) return Operand::Immediate(atom.integer());
        return tables_.Constant(IsFloat(atom.dtype()) ? Value::Float(atom.real())
                                                      : Value::Bool(atom.boolean()));
      case Atom::Kind::kString:
        return tables_.Constant(Value::String(atom.text()));
      case Atom::Kind::kDType:
        return tables_.Constant(Value::OfDType(atom.dtype()));
      case Atom::Kind::kGlobal:
        return Operand::Function(tables_.FunctionIndex(atom));
      case Atom::Kind::kTuple: {
        Operands items = OperandsOf(atom.fields());
        Emit(Opcode::kCallBuiltin, tables_.BuiltinIndex(builtin_name::kMakeTuple), std::move(items),
             output_.register_count);
        owners_.insert(output_.register_count);
        return Operand::Register(output_.register_count++);
      }
      case Atom::Kind::kType:
        break;
    }
    Fail("the type ", ToString(atom.type()), " is not a value");
  }

  Operands OperandsOf(const Atoms& atoms) {
    Operands operands;
    for (const Atom& atom : atoms) operands.push_back(OperandOf(atom));
    return operands;
  }

  void GenerateKernelCall(const Binding& call) {
    const int kernel = tables_.KernelIndex(call.arguments[0]);
    Operands operands;
    for (const Atom& atom : call.arguments[1].fields()) {
      const bool is_real = tables_.kernel(kernel).slots.at(operands.size()) == vm::SlotKind::kReal;
      const bool converts = is_real && atom.Is(Atom::Kind::kScalar);
      operands.push_back(OperandOf(converts ? Atom::Float(atom.real()) : atom));
    }
    Emit(Opcode::kCallKernel, kernel, std::move(operands));
    if (uses_.contains(call.variable)) Define(call.variable, OperandOf(Atom::Tuple({})));
  }

  // Only a view has an address as its base, and a view adds no offset.
  void DefineAddress(const Binding& address) {
    const Operand base = OperandOf(address.arguments[0]);
    const Operand offset = OperandOf(address.arguments[1]);
    Operand place = offset == Operand::Immediate(0) ? base : base.Plus(offset);
    place.layout = static_cast<int>(output_.layouts.size());
    Define(address.variable, place);
    vm::Layout& described = output_.layouts.emplace_back();
    described.dtype = address.variable.dtype();
    for (const Expr& size : address.variable.shape()) {
      const std::optional<int64_t> literal = size.AsInteger();
      described.dimensions.push_back(literal ? Operand::Immediate(*literal)
                                             : Operand::HeapSlot(slots_.at(ToString(size))));
    }
  }

  void DescribeHeap(const Atoms& slots) {
    for (const Atom& slot : slots) {
      const Atoms& fields = slot.fields();
      slots_.emplace(fields[0].text(), output_.heap.size());
      output_.heap.push_back({fields[0].text(), fields[1].text(), fields.size() > 2});
    }
  }

  void GenerateIf(const Binding& choice) {
    const size_t to_else = Emit(Opcode::kBranch, 0, {OperandOf(choice.arguments[0])});
    const int destination = Destination(choice);
    const auto generate_branch = [&](const Block& branch) {
      const int begin = next_instruction();
      for (const Binding& binding : branch.bindings) Generate(binding);
      MoveTo(branch.result_location);
      if (destination != vm::kNoRegister)
        Emit(Opcode::kMove, 0, {OperandOf(branch.result)}, destination);
      DescribeNames(branch, begin);
    };
    generate_branch(choice.blocks[0]);
    const size_t to_end = Emit(Opcode::kJump, 0, {});
    JumpHereFrom(to_else);
    generate_branch(choice.blocks[1]);
    JumpHereFrom(to_end);
  }

  void GenerateUnlocated(const Binding& binding) {
    const Atoms& arguments = binding.arguments;
    if (binding.Is("vm.call_kernel")) {
      GenerateKernelCall(binding);
    } else if (binding.Is("vm.address")) {
      DefineAddress(binding);
    } else if (binding.Is("vm.heap_slot")) {
      places_.emplace(binding.variable, Operand::HeapSlot(arguments[0].integer()));
    } else if (binding.Is("vm.describe_heap")) {
      DescribeHeap(arguments[0].fields());
    } else if (binding.Is("alias") || binding.Is("match_cast")) {
      Define(binding.variable, OperandOf(arguments[0]));
    } else if (binding.Is("call_packed") || binding.Is("call")) {
      const bool is_builtin = binding.Is("call_packed");
      Operands operands = OperandsOf(arguments[1].fields());
      Emit(is_builtin ? Opcode::kCallBuiltin : Opcode::kCallFunction,
           is_builtin ? tables_.BuiltinIndex(arguments[0].text())
                      : tables_.FunctionIndex(arguments[0]),
           std::move(operands), Destination(binding));
    } else if (binding.Is("if")) {
      GenerateIf(binding);
    } else {
      Fail("R.", binding.op->name, " was not lowered, so it has no bytecode");
    }
  }

  void MoveTo(const Location& location) {
    if (location.known()) location_ = location;
  }

  void Generate(const Binding& binding) {
    MoveTo(binding.location);
    const int first = next_instruction();
    Locating(location_, [&] { GenerateUnlocated(binding); });
    variables_.Follow(binding, first);
  }

  // Generates a block whose result is the function's, so that no path falls out of it.
  void GenerateReturning(const Block& block) {
    const int begin = next_instruction();
    const Binding* tail = TailBinding(block);
    if (tail != nullptr && !tail->Is("call") && !tail->Is("if")) tail = nullptr;
    for (const Binding& binding : block.bindings) {
      if (&binding != tail) Generate(binding);
    }
    if (tables_.is_for_debugging() && tail == nullptr && &block != &function_.body &&
        location_.line != block.result_location.line) {
      MoveTo(block.result_location);
      Emit(Opcode::kMove, 0, {Operand::None()});  // For a branch's last line to stop at.
    }
    MoveTo(tail != nullptr ? tail->location : function_.body.result_location);
    Locating(location_, [&] {
      if (tail == nullptr) {
        Emit(Opcode::kReturn, 0, {OperandOf(block.result)});
      } else if (tail->Is("call")) {
        Emit(Opcode::kTailCall, tables_.FunctionIndex(tail->arguments[0]),
             OperandsOf(tail->arguments[1].fields()));
      } else {
        const size_t to_else = Emit(Opcode::kBranch, 0, {OperandOf(tail->arguments[0])});
        GenerateReturning(tail->blocks[0]);
        JumpHereFrom(to_else);
        GenerateReturning(tail->blocks[1]);
      }
    });
    DescribeNames(block, begin, tail);
  }

  Tables& tables_;
  const Function& function_;
  const std::string& source_name_;
  AtomMap<int> uses_;
  Location location_;
  vm::Function output_;
  VariableTable variables_;
  AtomMap<Operand> places_;
  std::set<int> owners_;
  std::unordered_map<std::string, int64_t> slots_;  // By their expressions' text.
};

}  // namespace

vm::Executable GenerateBytecode(const Program& program, const std::string& source_name,
                                NodeTable& nodes) {
  vm::Executable executable = {.is_for_debugging = program.is_for_debugging};
  Tables tables(program, source_name, nodes, executable);
  for (const Function& function : program.functions) {
    executable.functions.push_back(FunctionGenerator(tables, function, source_name).Generate());
  }
  return executable;
}

}  // namespace limber::compiler
