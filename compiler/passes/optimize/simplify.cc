// simplify: algebra on tensor operators, common subexpressions and dead code.
//
// No rule changes where a result is NaN or infinite, so `x * 0`, `x - x` and the like stay.

#include <algorithm>
#include <cmath>
#include <numeric>
#include <string_view>
#include <utility>
#include <vector>

#include "compiler/ir/graph/effects.h"
#include "compiler/ir/graph/traverse.h"
#include "compiler/ops/common/support.h"
#include "compiler/passes/common/cleanup.h"
#include "compiler/passes/passes.h"
#include "limber/value.h"
#include "vm/base/elements.h"

namespace limber::compiler {
namespace {

class Simplifier {
 public:
  Simplifier(const Program& program, const Function& function)
      : pinned_(OverwrittenVariables(program, function)) {
    VisitBindings(function.body, [&](const Binding& binding) {
      if (!binding.Is("fused")) return;
      for (const Binding& member : binding.blocks[0].bindings) pinned_.insert(member.variable);
    });
  }

  // Emits whatever is needed, and returns the atom that stands for the binding's variable.
  Atom Simplify(Builder& builder, const Binding& binding);

  // The binding of `operand`, if its arguments may be read again here.
  const Binding* Producer(const Builder& builder, const Atom& operand) const {
    const Binding* producer = operand.IsVariable() ? builder.FindBinding(operand) : nullptr;
    return producer != nullptr && !IsPinned(*producer) ? producer : nullptr;
  }

 private:
  bool IsPinned(const Binding& binding) const {
    if (pinned_.empty()) return false;
    bool found = pinned_.contains(binding.variable);
    VisitUses(binding, [&](const Atom& leaf) { found |= pinned_.contains(leaf); });
    return found;
  }

  // Tensors that may be overwritten, and the members of fused groups, stay as they are written.
  AtomSet pinned_;
  AtomMap<Atom> computed_;  // From an operator's name and arguments to the latest such variable.
};

// A binding at which a rule is tried. `x` is its first argument.
struct Site {
  Simplifier& simplifier;
  Builder& builder;
  const Binding& binding;
  const Atom& x;

  const Binding* ProducerOfX() const { return simplifier.Producer(builder, x); }

  bool HasTypeOfX() const { return Implies(x.type(), binding.variable.type(), Analyzer()); }

  // The same result by another operator, whose checks have all been made already.
  Atom Becomes(std::string_view name, Atoms arguments) const {
    return Define(binding.variable, name, std::move(arguments));
  }
  Atom BecomesViewOf(const Atom& source) const {
    const Exprs& shape = binding.variable.shape();
    const Atom allows_zero = Atom::Bool(std::ranges::count(shape, Expr(0)) > 0);
    return Becomes("reshape", {source, Atom::Shape(shape), allows_zero});
  }
  // A step on the way, of the same shape as the result.
  Atom Step(DType dtype, std::string_view name, Atoms arguments) const {
    const Atom step =
        builder.NewVariable(std::string(name), Type::Tensor(dtype, binding.variable.shape()));
    return Define(step, name, std::move(arguments));
  }
  Atom Define(const Atom& variable, std::string_view name, Atoms arguments) const {
    return simplifier.Simplify(
        builder, {variable, FindOperator(name), std::move(arguments), {}, binding.location});
  }
};

using Rewritten = std::optional<Atom>;

// The value of the second argument, if it is one constant number that leaves x's type as it is.
std::optional<double> ConstantOperand(const Site& site) {
  const Atom& operand = site.binding.arguments[1];
  if (!operand.IsConstant() || operand.tensor().element_count() != 1 || !site.HasTypeOfX()) {
    return std::nullopt;
  }
  return LoadReal(operand.dtype(), operand.tensor().data(), 0);
}

std::vector<int64_t> Permutation(const Binding& permute) {
  const int rank = permute.variable.rank();
  std::vector<int64_t> axes(rank);
  std::iota(axes.rbegin(), axes.rend(), 0);
  if (!permute.arguments[1].IsNone()) axes = permute.arguments[1].integers();
  for (int64_t& axis : axes) axis += axis < 0 ? rank : 0;
  return axes;
}

// f(x) = x, where f only changes the type and here does not.
Rewritten SameType(const Site& site) {
  return site.HasTypeOfX() ? Rewritten(site.x) : std::nullopt;
}

// x[begin:end:stride] = x, if it keeps every element and goes forwards.
Rewritten WholeSlice(const Site& site) {
  const Atom& strides = site.binding.arguments[4];
  const auto is_forward = [](const Expr& stride) { return stride.AsInteger() > 0; };
  if (!strides.IsNone() && !std::ranges::all_of(strides.scalars(), is_forward)) return std::nullopt;
  return SameType(site);
}

// pad(x, (0, 0, ...)) = x.
Rewritten NoPadding(const Site& site) {
  const Exprs widths = site.binding.arguments[1].scalars();
  const auto is_zero = [](const Expr& width) { return width.IsLiteral(0); };
  return std::ranges::all_of(widths, is_zero) ? SameType(site) : std::nullopt;
}

// view(view(x)) = reshape(x).
Rewritten ViewOfView(const Site& site) {
  const Binding* inner = site.ProducerOfX();
  if (inner == nullptr || inner->op->pattern != Pattern::kView) return std::nullopt;
  return site.BecomesViewOf(inner->arguments[0]);
}

// permute(x, (0, 1, ...)) = x.
Rewritten IdentityPermutation(const Site& site) {
  return std::ranges::is_sorted(Permutation(site.binding)) ? Rewritten(site.x) : std::nullopt;
}

// permute(permute(x, p), q) = permute(x, p[q]).
Rewritten PermutationOfPermutation(const Site& site) {
  const Binding* inner = site.ProducerOfX();
  if (inner == nullptr || !inner->Is("permute_dims")) return std::nullopt;
  const std::vector<int64_t> first = Permutation(*inner);
  std::vector<int64_t> axes = Permutation(site.binding);
  for (int64_t& axis : axes) axis = first[axis];
  return site.Becomes("permute_dims", {inner->arguments[0], Atom::Integers(axes)});
}

// A permutation that exchanges two neighbouring runs of axes transposes a batch of matrices, whose
// elements are whatever lies inside both.
struct Transposition {
  Exprs sizes;  // Of the batch, the rows and the columns.

  static std::optional<Transposition> Of(const Binding& permute) {
    std::vector<int64_t> axes = Permutation(permute);
    int64_t begin = 0;
    int64_t end = std::ssize(axes);
    while (begin < end && axes[begin] == begin) ++begin;
    while (begin < end && axes[end - 1] == end - 1) --end;
    if (begin == end) return std::nullopt;
    const int64_t middle = axes[begin];
    std::rotate(axes.begin() + begin, axes.begin() + begin + end - middle, axes.begin() + end);
    if (!std::ranges::is_sorted(axes)) return std::nullopt;
    const auto first = permute.arguments[0].shape().begin();
    return Transposition{{Product({first, first + begin}), Product({first + begin, first + middle}),
                          Product({first + middle, first + end})}};
  }
};

// transpose(view(transpose(x))) = reshape(x), if both see the same matrices. That is how a sequence
// of patches becomes an image with its channels last, and back.
Rewritten TranspositionUndone(const Site& site) {
  const Binding* view = site.ProducerOfX();
  if (view == nullptr || view->op->pattern != Pattern::kView) return std::nullopt;
  const Binding* inner = site.simplifier.Producer(site.builder, view->arguments[0]);
  if (inner == nullptr || !inner->Is("permute_dims")) return std::nullopt;
  const std::optional<Transposition> first = Transposition::Of(*inner);
  std::optional<Transposition> second = Transposition::Of(site.binding);
  if (!first || !second) return std::nullopt;
  std::swap(second->sizes[1], second->sizes[2]);
  const auto are_equal = [&](const Expr& a, const Expr& b) {
    return site.builder.analyzer().CanProveEqual(a, b);
  };
  if (!std::ranges::equal(first->sizes, second->sizes, are_equal)) return std::nullopt;
  return site.BecomesViewOf(inner->arguments[0]);
}

// x ** n = narrow(wide(x) ** n), where SmallPower would round twice. In float32 itself, one x has a
// product that overflows and a cube that doesn't.
Rewritten WidePower(const Site& site) {
  const DType dtype = site.x.dtype();
  const std::optional<double> exponent = ConstantOperand(site);
  const DType wide = dtype == DType::kFloat32 && exponent == 3 ? DType::kFloat64 : Widened(dtype);
  if (wide == dtype || (exponent != 3 && exponent != 4)) return std::nullopt;
  const Atom x = site.Step(wide, "astype", {site.x, Atom::OfDType(wide)});
  const Atom square = site.Step(wide, "multiply", {x, x});
  const Atom power = site.Step(wide, "multiply", {square, exponent == 3 ? x : square});
  return site.Becomes("astype", {power, Atom::OfDType(dtype)});
}

// x ** 1 = x, x ** 2 = x * x, x ** 3 = (x * x) * x, and x ** 4 = (x * x) * (x * x).
Rewritten SmallPower(const Site& site) {
  const Atom& x = site.x;
  const std::optional<double> exponent = ConstantOperand(site);
  if (exponent == 1) return x;
  if (exponent == 2) return site.Becomes("multiply", {x, x});
  if (exponent != 3 && exponent != 4) return std::nullopt;
  const Atom square = site.Step(x.dtype(), "multiply", {x, x});
  return site.Becomes("multiply", {square, exponent == 3 ? x : square});
}

// x / c = x * (1 / c), if c is a power of two whose reciprocal the dtype holds.
Rewritten ExactReciprocal(const Site& site) {
  const std::optional<double> divisor = ConstantOperand(site);
  int exponent = 0;
  if (!divisor || !IsFloat(site.x.dtype()) || std::abs(std::frexp(*divisor, &exponent)) != 0.5) {
    return std::nullopt;
  }
  const Expr reciprocal = Real(site.x.dtype(), 1 / *divisor);
  if (reciprocal->real * *divisor != 1) return std::nullopt;
  return site.Becomes("multiply", {site.x, Atom::Constant(reciprocal)});
}

struct Rule {
  std::string_view operator_name;
  Rewritten (*rewrite)(const Site&);
};

constexpr std::string_view kAnyView;

// Tried in order.
constexpr Rule kRules[] = {
    {kAnyView, SameType},
    {kAnyView, ViewOfView},
    {"astype", SameType},
    {"broadcast_to", SameType},
    {"strided_slice", WholeSlice},
    {"nn.pad", NoPadding},
    {"permute_dims", IdentityPermutation},
    {"permute_dims", PermutationOfPermutation},
    {"permute_dims", TranspositionUndone},
    {"power", WidePower},
    {"power", SmallPower},
    {"divide", ExactReciprocal},
};

bool Matches(const Rule& rule, const Binding& binding) {
  return rule.operator_name == kAnyView ? binding.op->pattern == Pattern::kView
                                        : binding.Is(rule.operator_name);
}

Atom Simplifier::Simplify(Builder& builder, const Binding& binding) {
  if (const std::optional<Atom> renamed = RenamedAtom(binding)) return *renamed;
  if (binding.blocks.empty() && !HasEffect(binding) && !IsPinned(binding)) {
    for (const Rule& rule : kRules) {
      if (!Matches(rule, binding)) continue;
      const Site site{*this, builder, binding, binding.arguments[0]};
      if (const Rewritten rewritten = rule.rewrite(site)) return *rewritten;
    }
    Atoms key = binding.arguments;
    key.push_back(Atom::String(binding.op->name));
    Atom& earlier = computed_[Atom::Tuple(std::move(key))];
    const bool is_in_scope = earlier.IsVariable() && builder.FindBinding(earlier) != nullptr;
    if (is_in_scope && earlier.type() == binding.variable.type()) return earlier;
    earlier = binding.variable;
  }
  builder.Emit(binding);
  return binding.variable;
}

}  // namespace

void SimplifyProgram(Program& program) {
  for (Function& function : program.functions) {
    Simplifier simplifier(program, function);
    function = RewriteFunction(program, function, [&](Builder& builder, const Binding& binding) {
      return std::optional(simplifier.Simplify(builder, binding));
    });
    RemoveDeadBindings(function);
  }
  RemoveUnreachableGlobals(program);
}

}  // namespace limber::compiler
