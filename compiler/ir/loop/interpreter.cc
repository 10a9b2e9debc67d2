// Runs loop IR directly. `Resolver` turns variables and buffers into numbers once, and each call
// then walks the result with a `Machine` of its own.

#include "compiler/ir/loop/interpreter.h"

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <iterator>
#include <memory>
#include <unordered_map>
#include <utility>
#include <vector>

#include "compiler/ir/loop/long_sum.h"
#include "compiler/ir/loop/scalar.h"

namespace limber::compiler {
namespace {

// A variable is the number of its node. Node 0 stands for all memory, which every store changes.
constexpr int kMemory = 0;
constexpr int kIterationsBetweenPolls = 1024;

struct Node {
  ExprKind kind = ExprKind::kVariable;
  ExprKind combiner = ExprKind::kAdd;
  DType dtype = DType::kInt64;
  DType operand_dtype = DType::kInt64;
  Word literal = 0;  // Or a reduction's identity.
  int buffer = 0;
  std::vector<int> operands;
  std::vector<int64_t> checks;  // For a load, one for each axis.
  // A shared node or a reduction keeps its value until one of `inputs`, the variables that it
  // depends on, changes. So a DAG costs its size, even through branches and reductions.
  bool is_remembered = false;
  std::vector<int> inputs;
};

struct Step {
  enum class Kind : uint8_t { kStore, kLet, kFor, kIf, kAllocate, kAssert };

  Kind kind;
  std::vector<int> operands;
  std::vector<Step> body = {};
  std::vector<Step> else_body = {};
  int buffer = 0;
  int64_t check = 0;
};

struct BufferPlan {
  int element_bytes;
  std::vector<int> shape;
};

struct Plan {
  struct Parameter {
    bool is_buffer;
    int number;
  };

  std::vector<Node> nodes = {Node()};
  std::vector<BufferPlan> buffers;
  std::vector<Parameter> parameters;
  std::vector<Step> body;
};

class Resolver {
 public:
  Resolver(Plan& plan, CheckTable& checks) : plan_(plan), checks_(checks) {}

  int Resolve(const Expr& expr) {
    if (const auto found = nodes_.find(expr.get()); found != nodes_.end()) {
      plan_.nodes[found->second].is_remembered = true;
      return found->second;
    }
    if (expr->lanes != 1) FailAt(location_, "the interpreter runs no vector code");
    Node node{.kind = expr->kind, .combiner = expr->combiner, .dtype = expr->dtype};
    for (const Expr& operand : expr->operands) {
      node.operands.push_back(Resolve(operand));
      node.operand_dtype = operand->dtype;
      std::vector<int> inputs;
      std::ranges::set_union(node.inputs, plan_.nodes[node.operands.back()].inputs,
                             std::back_inserter(inputs));
      node.inputs = std::move(inputs);
    }
    Complete(expr, node);
    plan_.nodes.push_back(std::move(node));
    return nodes_[expr.get()] = static_cast<int>(plan_.nodes.size()) - 1;
  }

  int Resolve(const Buffer& buffer) {
    if (const auto found = buffers_.find(buffer); found != buffers_.end()) return found->second;
    BufferPlan resolved{ByteSize(buffer->dtype), Resolve(buffer->shape)};
    plan_.buffers.push_back(std::move(resolved));
    return buffers_[buffer] = static_cast<int>(plan_.buffers.size()) - 1;
  }

  std::vector<Step> Resolve(const Body& body) {
    std::vector<Step> steps;
    for (const Stmt& stmt : body) {
      location_ = stmt.location;
      steps.push_back(std::visit([&](const auto& node) { return StepOf(node); }, stmt.node));
    }
    return steps;
  }

 private:
  std::vector<int> Resolve(const Exprs& exprs) {
    std::vector<int> numbers;
    for (const Expr& expr : exprs) numbers.push_back(Resolve(expr));
    return numbers;
  }

  void Complete(const Expr& expr, Node& node) {
    if (expr.Is(ExprKind::kInteger) || expr.Is(ExprKind::kReal)) {
      node.literal = WordOfLiteral(expr);
    } else if (expr.Is(ExprKind::kVariable)) {
      node.inputs = {static_cast<int>(plan_.nodes.size())};
    } else if (expr.Is(ExprKind::kLoad)) {
      CompleteLoad(expr->buffer, node);
    } else if (expr.Is(ExprKind::kReduce)) {
      node.literal = WordOfLiteral(Identity(expr->combiner, expr->dtype));
      node.is_remembered = true;
      const std::vector<int>& of_extent = plan_.nodes[node.operands[1]].inputs;
      if (!std::ranges::binary_search(of_extent, node.operands[0])) {
        std::erase(node.inputs, node.operands[0]);
      }
    } else if (expr.Is(ExprKind::kCheckedIndex) || CanFail(expr->kind, expr->dtype)) {
      node.checks = {checks_.Add(expr, location_)};
    }
  }

  void CompleteLoad(const Buffer& buffer, Node& node) {
    if (node.operands.size() != buffer->shape.size()) {
      FailAt(location_, "the interpreter needs one index for each axis of ", buffer->name);
    }
    node.buffer = Resolve(buffer);
    if (node.inputs.empty() || node.inputs[0] != kMemory) {
      node.inputs.insert(node.inputs.begin(), kMemory);
    }
    for (size_t axis = 0; axis < buffer->shape.size(); ++axis) {
      node.checks.push_back(
          checks_.Add(absl::StrCat("index {0} is out of range for axis ", axis, " of ",
                                   EscapeMessage(buffer->name), ", of size {1}"),
                      location_));
    }
  }

  Step StepOf(const Store& store) {
    return {Step::Kind::kStore, Resolve(Exprs{store.target, store.value})};
  }
  Step StepOf(const Let& let) {
    return {Step::Kind::kLet, Resolve(Exprs{let.variable, let.value})};
  }
  Step StepOf(const For& loop) {
    return {Step::Kind::kFor, Resolve(Exprs{loop.variable, loop.extent}), Resolve(loop.body)};
  }
  Step StepOf(const If& branch) {
    return {Step::Kind::kIf,
            {Resolve(branch.condition)},
            Resolve(branch.then_body),
            Resolve(branch.else_body)};
  }
  Step StepOf(const Allocate& allocate) {
    const std::string message = "no memory for the temporary " + allocate.buffer->name;
    return {.kind = Step::Kind::kAllocate,
            .buffer = Resolve(allocate.buffer),
            .check = checks_.Add(EscapeMessage(message), location_)};
  }
  Step StepOf(const Assert& check) {
    return {.kind = Step::Kind::kAssert,
            .operands = Resolve(Exprs{check.condition, check.first, check.second}),
            .check = checks_.Add(check.message, location_)};
  }
  Step StepOf(const auto& /*scheduled*/) {
    FailAt(location_, "the interpreter runs no scheduled code");
  }

  Plan& plan_;
  CheckTable& checks_;
  Location location_;
  std::unordered_map<const ExprNode*, int> nodes_;
  std::unordered_map<Buffer, int> buffers_;
};

// Thrown inside a Machine, and caught before it reaches the kernel ABI.
struct Failure {
  int64_t check;
  int64_t first;
  int64_t second;
};

// Likewise, with the status that a poll gave.
struct Interruption {
  int32_t status;
};

class Machine {
 public:
  Machine(const Plan& plan, vm::KernelContext& context)
      : plan_(plan), context_(context), cells_(plan.nodes.size()), memories_(plan.buffers.size()) {}

  void Call(const vm::Slot* slots) {
    for (size_t i = 0; i < plan_.parameters.size(); ++i) {
      const auto [is_buffer, number] = plan_.parameters[i];
      if (is_buffer) continue;
      const DType dtype = plan_.nodes[number].dtype;
      Set(number, IsFloat(dtype) ? WordOfReal(dtype, slots[i].real)
                                 : Convert(DType::kInt64, dtype, slots[i].integer));
    }
    for (size_t i = 0; i < plan_.parameters.size(); ++i) {
      const auto [is_buffer, number] = plan_.parameters[i];
      if (is_buffer) Measure(number).data = static_cast<char*>(slots[i].address);
    }
    Run(plan_.body);
  }

  Word Get(int number) {
    const Node& node = plan_.nodes[number];
    Cell& cell = cells_[number];
    if (node.kind == ExprKind::kVariable) return cell.value;
    if (!node.is_remembered) return Find(node);
    const auto is_newer = [&](int input) { return cells_[input].time > cell.time; };
    if (cell.time == 0 || std::ranges::any_of(node.inputs, is_newer)) Set(number, Find(node));
    return cell.value;
  }

 private:
  struct Cell {
    Word value = 0;
    int64_t time = 0;  // When it was last set.
  };

  struct Memory {
    char* data = nullptr;
    std::vector<int64_t> shape;
    std::unique_ptr<void, decltype(&std::free)> temporary{nullptr, std::free};
  };

  void Set(int number, Word value) { cells_[number] = {value, ++clock_}; }

  void StartIteration(int counter, int64_t value) {
    Set(counter, value);
    if (++iterations_ % kIterationsBetweenPolls != 0) return;
    const int32_t status = context_.poll(&context_);
    if (status != vm::kKernelOk) throw Interruption{status};
  }

  Memory& Measure(int buffer) {
    Memory& memory = memories_[buffer];
    memory.shape.clear();
    for (const int size : plan_.buffers[buffer].shape) memory.shape.push_back(Get(size));
    return memory;
  }

  char* Address(const Node& load) {
    const Memory& memory = memories_[load.buffer];
    uint64_t position = 0;  // Unsigned, as it may wrap before an empty axis fails its check.
    for (size_t axis = 0; axis < load.operands.size(); ++axis) {
      const int64_t index = Get(load.operands[axis]);
      const int64_t size = memory.shape[axis];
      if (index < 0 || index >= size) throw Failure{load.checks[axis], index, size};
      position = (position * size) + index;
    }
    return memory.data + (position * ByteSize(load.dtype));
  }

  Word Find(const Node& node) {
    const std::vector<int>& operands = node.operands;
    switch (node.kind) {
      case ExprKind::kInteger:
      case ExprKind::kReal:
        return node.literal;
      case ExprKind::kLoad: {
        uint64_t bits = 0;
        std::memcpy(&bits, Address(node), ByteSize(node.dtype));
        return Narrow(node.dtype, bits);
      }
      case ExprKind::kIfThenElse:
        return Get(operands[Get(operands[0]) != 0 ? 1 : 2]);
      case ExprKind::kReduce:
        return Reduction(node);
      default:
        const Word a = Get(operands[0]);
        const Word b = operands.size() > 1 ? Get(operands[1]) : 0;
        const Word c = operands.size() > 2 ? Get(operands[2]) : 0;
        return Combine(node, a, b, c);
    }
  }

  static Word Combine(const Node& node, Word a, Word b, Word c) {
    switch (node.kind) {
      case ExprKind::kCast:
        return Convert(node.operand_dtype, node.dtype, a);
      case ExprKind::kReinterpret:
        return Narrow(node.dtype, a);
      case ExprKind::kSelect:
        return a != 0 ? b : c;
      case ExprKind::kCheckedIndex:
        if (a < b || a >= c) throw Failure{node.checks[0], a, c};
        return a;
      default:
        const std::optional<Word> result = Compute(node.kind, node.operand_dtype, a, b, c);
        if (!result) throw Failure{node.checks[0], a, b};
        return *result;
    }
  }

  Word Reduction(const Node& node) {
    const int variable = node.operands[0];
    const Word shadowed = Get(variable);
    const bool is_sum = IsFloatSum(node.combiner, node.dtype);
    Word total = node.literal;
    long double earlier_blocks = 0;
    for (int64_t i = 0, extent = Get(node.operands[1]); i < extent; ++i) {
      StartIteration(variable, i);
      if (is_sum && i % kTermsInBlock == 0) {
        earlier_blocks += RealOfWord(node.dtype, std::exchange(total, node.literal));
      }
      // No combiner can fail.
      total = Compute(node.combiner, node.dtype, total, Get(node.operands[2]), 0).value_or(0);
    }
    Set(variable, shadowed);
    if (!is_sum) return total;
    const long double sum = earlier_blocks + RealOfWord(node.dtype, total);
    return WordOfReal(node.dtype, static_cast<double>(sum));
  }

  void AllocateTemporary(const Step& step) {
    Memory& memory = Measure(step.buffer);
    int64_t bytes = plan_.buffers[step.buffer].element_bytes;
    for (const int64_t size : memory.shape) {
      if (size < 0 || __builtin_mul_overflow(bytes, size, &bytes)) throw Failure{step.check, 0, 0};
    }
    memory.temporary.reset(std::calloc(std::max<int64_t>(bytes, 1), 1));
    if (memory.temporary == nullptr) throw Failure{step.check, 0, 0};
    memory.data = static_cast<char*>(memory.temporary.get());
    Set(kMemory, 0);
  }

  void Run(const std::vector<Step>& steps) {
    for (const Step& step : steps) {
      const std::vector<int>& operands = step.operands;
      switch (step.kind) {
        case Step::Kind::kStore: {
          const Node& target = plan_.nodes[operands[0]];
          const Word value = Get(operands[1]);
          std::memcpy(Address(target), &value, ByteSize(target.dtype));
          Set(kMemory, 0);
          break;
        }
        case Step::Kind::kLet:
          Set(operands[0], Get(operands[1]));
          break;
        case Step::Kind::kFor:
          for (int64_t i = 0, extent = Get(operands[1]); i < extent; ++i) {
            StartIteration(operands[0], i);
            Run(step.body);
          }
          break;
        case Step::Kind::kIf:
          Run(Get(operands[0]) != 0 ? step.body : step.else_body);
          break;
        case Step::Kind::kAllocate:
          AllocateTemporary(step);
          break;
        case Step::Kind::kAssert:
          if (Get(operands[0]) == 0) throw Failure{step.check, Get(operands[1]), Get(operands[2])};
          break;
      }
    }
  }

  const Plan& plan_;
  vm::KernelContext& context_;
  std::vector<Cell> cells_;
  std::vector<Memory> memories_;
  int64_t clock_ = 0;
  int64_t iterations_ = 0;
};

int32_t Interpret(vm::Slot* slots, vm::KernelContext* context) {
  try {
    Machine(*static_cast<const Plan*>(slots[0].address), *context).Call(slots + 1);
    return vm::kKernelOk;
  } catch (const Failure& failure) {
    context->failed_check = failure.check;
    context->failed_values[0] = failure.first;
    context->failed_values[1] = failure.second;
    return vm::kCheckFailed;
  } catch (const Interruption& interruption) {
    return interruption.status;
  }
}

}  // namespace

vm::HostKernel InterpretedKernel(const PrimFunc& kernel, CheckTable& checks) {
  if (kernel.is_scheduled) {
    FailAt(kernel.location, "the interpreter cannot run ", kernel.name, ", which is scheduled");
  }
  auto plan = std::make_shared<Plan>();
  Resolver resolver(*plan, checks);
  for (const KernelParameter& parameter : kernel.parameters) {
    const int number = std::visit([&](const auto& it) { return resolver.Resolve(it); }, parameter);
    plan->parameters.push_back({std::holds_alternative<Buffer>(parameter), number});
  }
  plan->body = resolver.Resolve(kernel.body);
  return {Interpret, std::move(plan)};
}

std::optional<Expr> Evaluate(const Expr& closed) {
  Plan plan;
  CheckTable checks;
  const int root = Resolver(plan, checks).Resolve(closed);
  if (!plan.nodes[root].inputs.empty()) return std::nullopt;
  vm::KernelContext context = vm::SerialContext();
  try {
    return LiteralOfWord(closed->dtype, Machine(plan, context).Get(root));
  } catch (const Failure&) {
    return std::nullopt;
  }
}

}  // namespace limber::compiler
