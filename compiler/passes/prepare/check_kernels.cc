// check-kernels: checks hand-written kernels' accesses, and turns their implicit symbols and large
// temporaries into parameters, which each call site then supplies.

#include <algorithm>
#include <string>
#include <unordered_map>
#include <utility>

#include "compiler/ir/arith/printer.h"
#include "compiler/ir/graph/traverse.h"
#include "compiler/ir/loop/traverse.h"
#include "compiler/ops/language/kernel_call.h"
#include "compiler/passes/passes.h"
#include "compiler/passes/prepare/check_accesses.h"
#include "compiler/passes/prepare/checked_kernel.h"
#include "compiler/passes/prepare/hoist_checks.h"

namespace limber::compiler {
namespace {

constexpr int64_t kLargestStackTemporary = 4 << 10;
constexpr int64_t kStackBytesPerKernel = 64 << 10;

class TemporaryHoister {
 public:
  explicit TemporaryHoister(CheckedKernel& checked)
      : checked_(checked), parameters_(checked.symbols.begin(), checked.symbols.end()) {
    for (const KernelParameter& parameter : checked.kernel.parameters) {
      if (const Expr* scalar = std::get_if<Expr>(&parameter)) parameters_.insert(*scalar);
    }
  }

  // With `takes_all`, none that is directly in `body` stays on the stack.
  Body Hoist(const Body& body, bool takes_all = false) {
    Body kept;
    for (const Stmt& stmt : body) {
      const auto* allocate = stmt.As<Allocate>();
      if (allocate == nullptr || (!takes_all && TakeStack(*allocate->buffer))) {
        kept.push_back(MapChildren(
            stmt, [](const Expr& expr) { return expr; },
            [&](const Body& nested) { return Hoist(nested); }));
      } else {
        RequireKnownToCaller(*allocate->buffer, stmt.location);
        checked_.temporaries.push_back(allocate->buffer);
      }
    }
    return kept;
  }

 private:
  bool TakeStack(const BufferNode& buffer) {
    int64_t bytes = ByteSize(buffer.dtype);
    for (const Expr& dimension : buffer.shape) {
      const int64_t size = dimension.AsInteger().value_or(-1);
      if (size < 0 || __builtin_mul_overflow(bytes, size, &bytes)) return false;
    }
    if (bytes > std::min(kLargestStackTemporary, stack_left_)) return false;
    stack_left_ -= bytes;
    return true;
  }

  void RequireKnownToCaller(const BufferNode& buffer, const Location& location) const {
    const auto is_parameter = [&](const Expr& variable) { return parameters_.contains(variable); };
    for (const Expr& size : buffer.shape) {
      if (Contains(size, ExprKind::kLoad) ||
          !std::ranges::all_of(FreeVariables(size), is_parameter)) {
        FailAt(location, "the temporary ", buffer.name, " has the size ", ToString(size),
               ", but may depend only on the kernel's scalar parameters and buffer shapes");
      }
    }
  }

  CheckedKernel& checked_;
  ExprSet parameters_;
  int64_t stack_left_ = kStackBytesPerKernel;
};

// What one call must add.
struct Additions {
  std::vector<Type> temporaries;
  Atoms symbols;
};

Additions FindAdditions(Builder& builder, const PrimFunc& written, const CheckedKernel& checked,
                        const Atoms& operands) {
  ExprMap<Expr> values = MatchKernelCall(builder, written, operands);
  Additions additions;
  for (const Expr& symbol : checked.symbols) {
    additions.symbols.push_back(Atom::Scalar(values.at(symbol)));
  }
  for (const Buffer& temporary : checked.temporaries) {
    Exprs shape;
    for (const Expr& size : temporary->shape) {
      for (size_t i = 0; i < operands.size(); ++i) {
        const Expr* scalar = std::get_if<Expr>(&written.parameters[i]);
        if (scalar == nullptr || values.contains(*scalar) || !Contains(size, *scalar)) continue;
        values.emplace(*scalar, Cast((*scalar)->dtype, builder.WithSymbols(operands[i]).scalar()));
      }
      shape.push_back(Substitute(size, values));
    }
    RequireValidShape(builder, shape);
    additions.temporaries.push_back(Type::Tensor(temporary->dtype, std::move(shape)));
  }
  return additions;
}

Atom CompleteDirectCall(Builder& builder, const PrimFunc& written, const CheckedKernel& checked,
                        Binding call) {
  Atoms operands = call.arguments[1].fields();
  const Additions additions = FindAdditions(builder, written, checked, operands);
  for (size_t i = 0; i < additions.temporaries.size(); ++i) {
    const Type& type = additions.temporaries[i];
    const Atom shape = Atom::Shape(Atom::OfType(type).shape());
    operands.insert(
        operands.begin() + static_cast<int64_t>(checked.first_temporary + i),
        builder.Call("builtin.alloc_tensor", {shape, Atom::OfDType(checked.temporaries[i]->dtype)},
                     {}, checked.temporaries[i]->name));
  }
  operands.insert(operands.end(), additions.symbols.begin(), additions.symbols.end());
  call.arguments[1] = Atom::Tuple(std::move(operands));
  builder.Emit(call);
  return call.variable;
}

Atom CompleteCallTir(Builder& builder, const PrimFunc& written, const CheckedKernel& checked,
                     Binding call) {
  const Atoms operands = CallTirOperands(call.arguments);
  Additions additions = FindAdditions(builder, written, checked, operands);
  const auto scalar_count = static_cast<int64_t>(call.arguments[3].IsNone() ? 0
                                                 : call.arguments[3].Is(Atom::Kind::kTuple)
                                                     ? call.arguments[3].fields().size()
                                                     : call.arguments[3].shape().size());
  Atoms scalars(operands.end() - scalar_count, operands.end());
  scalars.insert(scalars.end(), additions.symbols.begin(), additions.symbols.end());
  if (!scalars.empty()) call.arguments[3] = Atom::Tuple(std::move(scalars));
  if (additions.temporaries.empty()) {
    builder.Emit(call);
    return call.variable;
  }
  if (operands.size() - scalar_count != checked.first_temporary) {
    Fail(written.name, " has temporaries, so its last buffer must be an output of call_tir");
  }
  additions.temporaries.insert(additions.temporaries.begin(), call.arguments[2].type());
  const Type outputs = Type::Tuple(std::move(additions.temporaries));
  const Atom result = call.variable;
  call.variable = builder.NewVariable(written.name + "_outputs", outputs);
  call.arguments[2] = Atom::OfType(outputs);
  builder.Emit(call);
  builder.Emit(
      {result, FindOperator("tuple_item"), {call.variable, Atom::Scalar(0)}, {}, call.location});
  return result;
}

}  // namespace

CheckedKernel CheckKernel(const PrimFunc& kernel) {
  CheckedKernel checked{.kernel = kernel};
  if (kernel.is_scheduled) return checked;
  checked.symbols = ImplicitSymbols(kernel);
  // The threads of a GPU share no stack.
  checked.kernel.body = TemporaryHoister(checked).Hoist(HoistChecks(CheckAccesses(kernel)),
                                                        HasThreadBinding(kernel.body));

  std::vector<KernelParameter>& parameters = checked.kernel.parameters;
  for (size_t i = 0; i < parameters.size(); ++i) {
    if (std::holds_alternative<Buffer>(parameters[i])) checked.first_temporary = i + 1;
  }
  parameters.insert(parameters.begin() + static_cast<int64_t>(checked.first_temporary),
                    checked.temporaries.begin(), checked.temporaries.end());
  parameters.insert(parameters.end(), checked.symbols.begin(), checked.symbols.end());
  checked.kernel.temporaries = checked.temporaries;
  return checked;
}

void CheckKernels(Program& program) {
  std::vector<CheckedKernel> checked;
  std::unordered_map<std::string, size_t> changed_signatures;
  for (const PrimFunc& kernel : program.kernels) {
    checked.push_back(Locating(kernel.location, [&] { return CheckKernel(kernel); }));
    if (checked.back().kernel.parameters.size() != kernel.parameters.size()) {
      changed_signatures.emplace(kernel.name, checked.size() - 1);
    }
  }
  if (!changed_signatures.empty()) {
    RewriteFunctions(program, [&](Builder& builder, const Binding& call) -> std::optional<Atom> {
      const bool is_direct = call.Is("call");
      if (!is_direct && !call.Is("call_tir")) return std::nullopt;
      const auto found = changed_signatures.find(call.arguments[0].text());
      if (!call.arguments[0].Is(Atom::Kind::kGlobal) || found == changed_signatures.end()) {
        return std::nullopt;
      }
      const auto complete = is_direct ? CompleteDirectCall : CompleteCallTir;
      return complete(builder, program.kernels[found->second], checked[found->second], call);
    });
  }
  for (size_t i = 0; i < checked.size(); ++i) program.kernels[i] = std::move(checked[i].kernel);
}

}  // namespace limber::compiler
