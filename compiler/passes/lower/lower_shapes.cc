// Moves each function's symbols to its shape heap.
//
// Builtins check kinds, and store or compare plain dimensions. Everything derived from symbols is
// left to `shape_func`, which runs once at the start of each region: after the parameters are
// matched, at the top of a branch, and after a cast that binds symbols.
//
// A `match_cast` stays behind its checks, as the definition of its symbols. It costs nothing.

#include <algorithm>
#include <iterator>
#include <memory>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_join.h"
#include "compiler/analysis/lowered_forms.h"
#include "compiler/ir/arith/printer.h"
#include "compiler/ir/graph/source_node.h"
#include "compiler/ir/graph/traverse.h"
#include "compiler/ops/language/kernel_call.h"
#include "compiler/passes/lower/shape_heap.h"
#include "compiler/passes/passes.h"
#include "vm/format/builtin_names.h"
#include "vm/format/bytecode.h"

namespace limber::compiler {
namespace {

using vm::MakeCode;
using vm::MatchCode;

bool IsLiteral(const Expr& expr) { return expr.Is(ExprKind::kInteger) || expr.Is(ExprKind::kReal); }

// The (code, number) pairs that a builtin takes for a value's dimensions.
struct Codes {
  Atoms atoms;
  bool uses_heap = false;

  void Add(auto code, int64_t number, bool is_slot) {
    atoms.push_back(Atom::Scalar(static_cast<int64_t>(code)));
    atoms.push_back(Atom::Scalar(number));
    uses_heap |= is_slot;
  }
};

// A dimension that can't be compared until its pattern has bound all of its symbols.
struct Comparison {
  Expr found;
  Expr wanted;
  std::string subject;
  std::shared_ptr<const SourceNode> whole = nullptr;  // The value that it is a dimension of.
};

// The state of matching values against types that may bind symbols.
struct Matching {
  bool starts_region = false;
  Exprs sizes_from_scalars;
  std::vector<Comparison> comparisons;
};

class ShapeLowerer {
 public:
  ShapeLowerer(Program& program, Function& function)
      : program_(program), function_(function), uses_(CountUses(function.body)) {}

  void Run() {
    location_ = function_.location;
    Lower(function_.body);
    if (!has_heap_) return;
    Atoms slots;
    for (const ShapeHeap::Slot& slot : heap_.slots()) {
      Atoms fields = {Atom::String(ToString(slot.value)), Atom::String(slot.bound_by)};
      if (IsFloat(slot.value->dtype)) fields.push_back(Atom::OfDType(DType::kFloat64));
      slots.push_back(Atom::Tuple(std::move(fields)));
    }
    std::vector<Binding>& bindings = function_.body.bindings;
    bindings.insert(bindings.begin(),
                    {BindBuiltin(heap_variable_, builtin_name::kAllocShapeHeap,
                                 {Atom::Scalar(slots.size())}, function_.location),
                     Statement("vm.describe_heap", {Atom::Tuple(slots)}, function_.location)});
  }

 private:
  // A block that is being lowered. The current region's bindings wait until its work is known.
  struct Scope {
    std::vector<Binding> finished;
    std::vector<Binding> region;
    ShapeWork work;
    ExprMap<Atom> slot_variables;
  };

  Atom Emit(Binding binding) { return scope_->region.emplace_back(std::move(binding)).variable; }

  Atom CallBuiltin(const std::string& name, Atoms arguments, Type type = Type::Tuple({}),
                   const std::string& hint = "_") {
    return Emit(
        BindBuiltin(Atom::Variable(hint, std::move(type)), name, std::move(arguments), location_));
  }

  Atom HeapIf(bool is_used) {
    has_heap_ |= is_used;
    return is_used ? heap_variable_ : Atom();
  }

  void FinishRegion() {
    if (const ShapeWork work = std::exchange(scope_->work, {}); !work.empty()) {
      const Location& location =
          (work.checks.empty() ? work.values[0].second : work.checks[0].second);
      const Atom kernel = program_.AddKernel(MakeShapeFunction(heap_, work));
      scope_->finished.push_back(
          Statement("vm.call_kernel", {kernel, Atom::Tuple({HeapIf(true)})}, location));
    }
    std::ranges::move(scope_->region, std::back_inserter(scope_->finished));
    scope_->region.clear();
  }

  void RequireBound(const Expr& expr) const {
    for (const Expr& symbol : FreeVariables(expr)) {
      if (!heap_.IsFilled(symbol)) {
        Fail("nothing binds ", symbol->text, ": it must be a whole dimension of some value");
      }
    }
  }

  // The slot that holds `value`, which the current region computes if no earlier one has.
  int64_t SlotOf(const Expr& value) {
    if (heap_.IsFilled(value)) return heap_.IndexOf(value);
    RequireBound(value);
    scope_->work.values.emplace_back(value, location_);
    return heap_.Fill(value);
  }

  void AddCheck(Assert check) {
    for (const Expr& part : {check.condition, check.first, check.second}) RequireBound(part);
    scope_->work.checks.emplace_back(std::move(check), location_);
  }

  // Operands.

  Atom MakeValue(const Atom& leaf) {
    const bool is_shape = leaf.Is(Atom::Kind::kShape);
    if (!is_shape && !leaf.Is(Atom::Kind::kScalar)) return leaf;
    const Exprs values = is_shape ? leaf.shape() : Exprs{leaf.scalar()};
    if (std::ranges::all_of(values, IsLiteral)) return leaf;
    Codes codes = {{HeapIf(true)}};
    if (is_shape) codes.atoms.push_back(Atom::Scalar(values.size()));
    for (const Expr& value : values) {
      if (IsLiteral(value)) {
        codes.Add(MakeCode::kImmediate, value->integer, false);
      } else {
        codes.Add(MakeCode::kSlot, SlotOf(value), true);
      }
    }
    if (!is_shape && !IsInteger(leaf.dtype())) codes.atoms.push_back(Atom::OfDType(leaf.dtype()));
    return CallBuiltin(is_shape ? builtin_name::kMakeShape : builtin_name::kMakePrimValue,
                       std::move(codes.atoms), leaf.type(), is_shape ? "shape" : "scalar");
  }

  Atom MakeValues(const Atom& atom) {
    return MapLeaves(atom, [&](const Atom& leaf) { return MakeValue(leaf); });
  }

  Atom KernelOperand(const Atom& leaf) {
    if (!leaf.Is(Atom::Kind::kScalar) || IsLiteral(leaf.scalar())) return leaf;
    const auto [entry, is_new] = scope_->slot_variables.try_emplace(leaf.scalar());
    if (is_new) {
      entry->second = Emit(Bind(Atom::Variable("slot", Type::Scalar(DType::kInt64)), "vm.heap_slot",
                                {Atom::Scalar(SlotOf(leaf.scalar()))}, location_));
    }
    return entry->second;
  }

  // Matching.

  // Returns what the dimension is known to be once the builtin has run.
  Expr MatchDimension(const Expr& wanted, const std::string& subject, Matching& matching,
                      Codes& codes) {
    if (const std::optional<int64_t> literal = wanted.AsInteger()) {
      codes.Add(MatchCode::kEqualsImmediate, *literal, false);
    } else if (!IsFloat(wanted->dtype) && (heap_.IsFilled(wanted) || !matching.starts_region)) {
      codes.Add(MatchCode::kEqualsSlot, SlotOf(wanted), true);
    } else if (wanted.Is(ExprKind::kVariable) && !heap_.IsFilled(wanted)) {
      codes.Add(MatchCode::kStore, heap_.Fill(wanted, subject), true);
    } else {
      matching.starts_region =
          true;  // Floats get here too, to be rounded before they are compared.
      const Expr found = Variable(absl::StrCat("given_size_", heap_.slots().size()), wanted->dtype);
      codes.Add(MatchCode::kStore, heap_.Fill(found, subject), true);
      matching.comparisons.push_back({found, wanted, subject});
      return found;
    }
    return wanted;
  }

  void MatchShape(const Atom& value, const Type& known, const Exprs& wanted,
                  const std::string& subject, Matching& matching) {
    Codes codes;
    bool compares = false;
    Exprs found = wanted;
    const size_t earlier = matching.comparisons.size();
    for (size_t axis = 0; axis < wanted.size(); ++axis) {
      if (known.dimensions && known.dimensions->size() == wanted.size() &&
          (*known.dimensions)[axis] == wanted[axis]) {
        codes.Add(MatchCode::kIgnore, 0, false);
        continue;
      }
      compares = true;
      found[axis] = MatchDimension(wanted[axis], absl::StrCat("dimension ", axis, " of ", subject),
                                   matching, codes);
    }
    if (!compares) return;
    for (Comparison& comparison : std::span(matching.comparisons).subspan(earlier))
      comparison.whole =
          std::make_shared<SourceNode>(SourceNode{{{"its shape", Type::Shape(found)}}});
    Atoms arguments = {value, HeapIf(codes.uses_heap), Atom::Scalar(wanted.size())};
    arguments.insert(arguments.end(), codes.atoms.begin(), codes.atoms.end());
    arguments.push_back(Atom::String(subject));
    CallBuiltin(builtin_name::kMatchShape, std::move(arguments));
  }

  void MatchScalar(const Atom& value, const Expr& wanted, const std::string& subject,
                   Matching& matching) {
    if (wanted->is_size && !heap_.IsFilled(wanted)) matching.sizes_from_scalars.push_back(wanted);
    Codes codes;
    MatchDimension(wanted, subject, matching, codes);
    CallBuiltin(builtin_name::kMatchPrimValue, {value, HeapIf(codes.uses_heap), codes.atoms[0],
                                                codes.atoms[1], Atom::String(subject)});
  }

  // Checks all but dimensions and fields.
  void MatchKind(const Atom& value, const Type& known, const Type& wanted, const Atom& subject) {
    Type kind = wanted;
    kind.dimensions.reset();
    if (wanted.Is(Type::Kind::kTuple)) kind.fields.assign(wanted.fields.size(), Type());
    if (Implies(known, kind, Analyzer())) return;
    const Atom rank = Atom::Scalar(wanted.rank);
    const Atom dtype = wanted.dtype ? Atom::OfDType(*wanted.dtype) : Atom();
    if (wanted.IsTensor()) {
      CallBuiltin(builtin_name::kCheckTensorInfo, {value, rank, dtype, subject});
    } else if (wanted.Is(Type::Kind::kShape)) {
      CallBuiltin(builtin_name::kCheckShapeInfo, {value, rank, subject});
    } else if (wanted.Is(Type::Kind::kScalar)) {
      CallBuiltin(builtin_name::kCheckPrimValueInfo, {value, dtype, subject});
    } else if (wanted.Is(Type::Kind::kTuple)) {
      CallBuiltin(builtin_name::kCheckTupleInfo,
                  {value, Atom::Scalar(wanted.fields.size()), subject});
    } else {
      CallBuiltin(builtin_name::kCheckFuncInfo, {value, subject});
    }
  }

  void Match(const Atom& value, const Type& known, const Type& wanted, const std::string& subject,
             Matching& matching) {
    if (Implies(known, wanted, Analyzer())) return;
    MatchKind(value, known, wanted, Atom::String(subject));
    if (wanted.Is(Type::Kind::kTuple)) {
      const bool has_fields =
          known.Is(Type::Kind::kTuple) && known.fields.size() == wanted.fields.size();
      for (size_t i = 0; i < wanted.fields.size(); ++i) {
        const Type known_field = has_fields ? known.fields[i] : Type();
        if (Implies(known_field, wanted.fields[i], Analyzer())) continue;
        const Atom field = has_fields && value.Is(Atom::Kind::kTuple)
                               ? value.fields()[i]
                               : CallBuiltin(builtin_name::kTupleGetitem, {value, Atom::Scalar(i)},
                                             known_field, "field");
        Match(field, known_field, wanted.fields[i], absl::StrCat("item ", i, " of ", subject),
              matching);
      }
    } else if (wanted.dimensions && wanted.Is(Type::Kind::kScalar)) {
      MatchScalar(value, wanted.dimensions->front(), subject, matching);
    } else if (wanted.dimensions) {
      MatchShape(value, known, *wanted.dimensions, subject, matching);
    }
  }

  // "n is dimension 0 of parameter x of main".
  std::string Origins(const Expr& expr) const {
    return absl::StrJoin(FreeVariables(expr), ", ", [&](std::string* text, const Expr& symbol) {
      absl::StrAppend(text, symbol->text, " is ", heap_.slots()[heap_.IndexOf(symbol)].bound_by);
    });
  }

  void FinishMatching(const Matching& matching) {
    if (!matching.starts_region) return;
    FinishRegion();
    for (const Expr& size : matching.sizes_from_scalars) {
      AddCheck({LessEqual(0, size), size, 0,
                EscapeMessage(Origins(size)) + ", and a size cannot be negative, but it is {0}"});
    }
    const absl::Cleanup restore = [this, own = location_.operands] { location_.operands = own; };
    for (const auto& [found, wanted, subject, whole] : matching.comparisons) {
      location_.operands = whole;
      RequireBound(wanted);
      if (IsFloat(wanted->dtype)) {
        AddCheck({Equal(found, wanted), 0, 0,
                  EscapeMessage(absl::StrCat(subject, " must equal ", ToString(wanted)))});
        continue;
      }
      AddCheck({Equal(found, wanted), found, wanted,
                absl::StrCat(EscapeMessage(subject), " is {0}, but must be ",
                             EscapeMessage(ToString(wanted)), " = {1} (",
                             EscapeMessage(Origins(wanted)), ")")});
    }
  }

  // Bindings.

  void LowerCast(Binding cast) {
    const Type& wanted = cast.variable.type();
    Matching matching = {
        .starts_region = std::ranges::any_of(
            PatternSymbols(wanted), [&](const Expr& symbol) { return !heap_.IsFilled(symbol); })};
    const Atom value = cast.arguments[0] = MakeValues(cast.arguments[0]);
    Match(value, value.type(), wanted, cast.variable.text(), matching);
    Emit(std::move(cast));
    FinishMatching(matching);
  }

  void LowerCheck(const Binding& check) {
    const Atoms& arguments = check.arguments;
    if (program_.is_for_debugging && !scope_->region.empty()) FinishRegion();
    AddCheck(
        {arguments[0].scalar(), arguments[1].scalar(), arguments[2].scalar(), arguments[3].text()});
    if (uses_.contains(check.variable)) {
      Emit(Bind(check.variable, "alias", {Atom::Tuple({})}, location_));
    }
  }

  bool TakesValues(const Binding& binding) const {
    return binding.Is("call_packed") || binding.Is("call_pure_packed") || binding.Is("alias") ||
           binding.Is("if") ||
           (binding.Is("call") && DirectlyCalledKernel(program_, binding) == nullptr);
  }

  void Lower(Binding binding) {
    if (binding.Is("match_cast")) return LowerCast(std::move(binding));
    if (binding.Is("check")) return LowerCheck(binding);
    if (binding.Is("vm.call_kernel") || binding.Is("vm.address")) {
      binding.arguments[1] =
          MapLeaves(binding.arguments[1], [&](const Atom& leaf) { return KernelOperand(leaf); });
    } else if (TakesValues(binding)) {
      for (Atom& argument : binding.arguments) argument = MakeValues(argument);
    }
    if (binding.Is("vm.address")) {
      // An address has no object to tell a debugger its shape.
      for (const Expr& size : binding.variable.shape()) {
        if (!IsLiteral(size)) SlotOf(size);
      }
    } else if (binding.Is("if")) {
      for (Block& branch : binding.blocks) heap_.InBranch([&] { Lower(branch); });
    }
    Emit(std::move(binding));
  }

  void MatchParameters(const Atoms& parameters) {
    Matching matching = {.starts_region = true};
    for (const Atom& parameter : parameters) {
      Match(parameter, Type(), parameter.type(),
            absl::StrCat("parameter ", parameter.text(), " of ", function_.name), matching);
    }
    FinishMatching(matching);
  }

  void Lower(Block& block) {
    Scope scope;
    Scope* const outer = std::exchange(scope_, &scope);
    Locating(location_, [&] { MatchParameters(block.parameters); });
    for (Binding& binding : block.bindings) {
      if (binding.location.known()) location_ = binding.location;
      Locating(location_, [&] { Lower(std::move(binding)); });
    }
    if (block.result_location.known()) location_ = block.result_location;
    block.result = Locating(location_, [&] { return MakeValues(block.result); });
    FinishRegion();
    block.bindings = std::move(scope.finished);
    scope_ = outer;
  }

  Program& program_;
  Function& function_;
  const AtomMap<int> uses_;
  const Atom heap_variable_ = Atom::Variable("shape_heap", Type::TensorOfRank(DType::kInt64, 1));
  bool has_heap_ = false;
  ShapeHeap heap_;
  Scope* scope_ = nullptr;
  Location location_;
};

}  // namespace

void LowerShapes(Program& program) {
  for (Function& function : program.functions) ShapeLowerer(program, function).Run();
}

}  // namespace limber::compiler
