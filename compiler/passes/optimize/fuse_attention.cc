// fuse-attention: softmax(f(queries keys)) values becomes one group, for any elementwise f. Its
// schedule never stores the scores.
//
// A mask is as large as the scores, and all layers share it. So each group gets its own copy of the
// operators that make the mask, back to operands that grow with only one of the two lengths.

#include <algorithm>
#include <limits>
#include <string_view>
#include <utility>

#include "compiler/analysis/find_nests.h"
#include "compiler/analysis/flatten.h"
#include "compiler/ir/graph/effects.h"
#include "compiler/ir/graph/traverse.h"
#include "compiler/passes/common/cleanup.h"
#include "compiler/passes/common/kernel_from_operators.h"
#include "compiler/passes/passes.h"
#include "compiler/schedule/cpu/attention.h"
#include "limber/value.h"
#include "vm/base/elements.h"

namespace limber::compiler {
namespace {

constexpr size_t kMostMembers = 64;
constexpr int kLongestChain = 12;

std::optional<double> NumberIn(const Atom& atom) {
  if (!atom.IsConstant() || atom.tensor().element_count() != 1) return std::nullopt;
  return LoadReal(atom.dtype(), atom.tensor().data(), 0);
}

struct Softmax {
  Atom scores;
  const char* zero_rows = "none";  // As for softmax_matmul.
};

class Matcher {
 public:
  Matcher(const Builder& builder, const AtomSet& overwritten)
      : builder_(builder), overwritten_(overwritten) {}

  // The binding of `value`, if its arguments may be read again here.
  const Binding* Producer(const Atom& value) const {
    const Binding* binding = value.IsVariable() ? builder_.FindBinding(value) : nullptr;
    if (binding == nullptr || !HasIndexExpression(*binding)) return nullptr;
    bool is_overwritten = overwritten_.contains(value);
    VisitUses(*binding, [&](const Atom& leaf) { is_overwritten |= overwritten_.contains(leaf); });
    return is_overwritten ? nullptr : binding;
  }

  std::optional<Softmax> FindSoftmax(Atom weights) const {
    Softmax found;
    const Type type = weights.type();
    if (const Atoms guard = Operands(weights, "where");
        NumberIn(guard[1]) == 0 && Operands(guard[0], "isnan")[0] == guard[2]) {
      found.zero_rows = "nan";
      weights = guard[2];
    }
    Atoms quotient = Operands(weights, "divide");
    if (const Atoms product = Operands(weights, "multiply");
        NumberIn(Operands(product[1], "divide")[0]) == 1) {
      quotient = {product[0], Operands(product[1], "divide")[1]};
    }
    const Atoms difference = Operands(Operands(quotient[0], "exp")[0], "subtract");
    Atom total = quotient[1];
    Atom greatest = difference[1];
    if (NumberIn(Operands(total, "maximum")[1]) == 1 &&
        found.zero_rows == std::string_view("none") &&
        NumberIn(Operands(greatest, "maximum")[1]) == std::numeric_limits<float>::lowest()) {
      found.zero_rows = "masked";
      total = Operands(total, "maximum")[0];
      greatest = Operands(greatest, "maximum")[0];
    }
    found.scores = difference[0];
    const bool matches = IsOverRows(total, "sum", quotient[0]) &&
                         IsOverRows(greatest, "max", found.scores) && found.scores.type() == type;
    return matches ? std::optional(found) : std::nullopt;
  }

 private:
  // All None unless `value` comes from that operator.
  Atoms Operands(const Atom& value, std::string_view name) const {
    const Binding* binding = Producer(value);
    return binding != nullptr && binding->Is(name) ? binding->arguments : Atoms(3);
  }

  bool IsOverRows(const Atom& value, std::string_view reduction, const Atom& x) const {
    const Atoms operands = Operands(value, reduction);
    if (x.IsNone() || operands[0] != x || operands[1].IsNone() || !operands[2].boolean())
      return false;
    const std::vector<int64_t> axes = operands[1].integers();
    return axes.size() == 1 && (axes[0] == -1 || axes[0] == x.rank() - 1);
  }

  const Builder& builder_;
  const AtomSet& overwritten_;
};

// Copies of bindings, each after those that it uses.
class AttentionGroup {
 public:
  AttentionGroup(Builder& builder, const Matcher& matcher) : builder_(builder), matcher_(matcher) {}

  bool is_attention() const { return products_ == 1 && members_.size() <= kMostMembers; }
  std::vector<Binding> TakeMembers() { return std::move(members_); }

  // What is made at each pair of a query and a key.
  Atom CopyScores(const Atom& value, const Exprs& scores, int chain = 0) {
    const Binding* binding = matcher_.Producer(value);
    if (binding == nullptr || chain > kLongestChain || !SpansBoth(value, scores)) return value;
    if (const auto found = copies_.find(value); found != copies_.end()) return found->second;
    if (binding->Is("matmul") && value.shape() == scores && value.dtype() == DType::kFloat32 &&
        binding->arguments[0].rank() > 1 && binding->arguments[1].rank() > 1 && products_++ == 0) {
      return copies_[value] =
                 Copy(*binding, [&](const Atom& operand) { return CopyOperand(operand); });
    }
    const Pattern pattern = binding->op->pattern;
    const bool is_cheap = pattern == Pattern::kElementwise || pattern == Pattern::kView ||
                          binding->Is("broadcast_to");
    if (!is_cheap || ChecksData(*binding)) return value;
    return copies_[value] = Copy(*binding, [&](const Atom& operand) {
             return CopyScores(operand, scores, chain + 1);
           });
  }

  // What splits, repeats and scales the heads of queries, keys or values.
  Atom CopyOperand(const Atom& value, int chain = 0) {
    const Binding* binding = matcher_.Producer(value);
    if (binding == nullptr || chain > kLongestChain || ChecksData(*binding)) return value;
    const Pattern pattern = binding->op->pattern;
    const bool is_scaling =
        (binding->Is("multiply") || binding->Is("divide")) && NumberIn(binding->arguments[1]);
    if (pattern != Pattern::kView && pattern != Pattern::kMovement && !is_scaling) return value;
    return Copy(*binding, [&](const Atom& operand) { return CopyOperand(operand, chain + 1); });
  }

  Atom Add(Binding binding) {
    binding.variable = builder_.NewVariable(binding.variable.text(), binding.variable.type());
    return members_.emplace_back(std::move(binding)).variable;
  }

 private:
  static bool SpansBoth(const Atom& value, const Exprs& scores) {
    return value.rank() >= 2 && std::equal(scores.end() - 2, scores.end(), value.shape().end() - 2);
  }

  Atom Copy(Binding binding, absl::FunctionRef<Atom(const Atom&)> copy_operand) {
    for (Atom& argument : binding.arguments) argument = MapLeaves(argument, copy_operand);
    return Add(std::move(binding));
  }

  Builder& builder_;
  const Matcher& matcher_;
  std::vector<Binding> members_;
  AtomMap<Atom> copies_;
  int products_ = 0;
};

// Under any other schedule, the group would compute each score again for every column.
bool HasSchedule(const std::vector<Binding>& members) {
  const std::vector<FoundNest> nests = FindNests(KernelFromOperators(members).kernel.body);
  return nests.size() == 1 && IsAttention(Flatten(nests[0].nest));
}

class Fuser {
 public:
  Fuser(const Program& program, const Function& function)
      : pinned_(OverwrittenVariables(program, function)), uses_(CountUses(function.body)) {
    VisitBindings(function.body, [&](const Binding& binding) {
      if (!binding.Is("fused")) return;
      for (const Binding& member : binding.blocks[0].bindings) pinned_.insert(member.variable);
    });
  }

  std::optional<Atom> Rewrite(Builder& builder, const Binding& binding) {
    if (pinned_.contains(binding.variable)) return std::nullopt;
    if (binding.Is("matmul")) return FuseProduct(builder, binding);
    // Merging the heads is free in the group's last pass.
    if (!binding.Is("permute_dims") || !groups_.contains(binding.arguments[0]) ||
        uses_.at(binding.arguments[0]) > 1) {
      return std::nullopt;
    }
    std::vector<Binding> members = groups_.at(binding.arguments[0]);
    Binding last = binding;
    last.variable = builder.NewVariable(binding.variable.text(), binding.variable.type());
    last.arguments[0] = members.back().variable;
    members.push_back(std::move(last));
    return Emit(builder, binding, members);
  }

 private:
  std::optional<Atom> FuseProduct(Builder& builder, const Binding& binding) {
    const Atom& weights = binding.arguments[0];
    const Atom& values = binding.arguments[1];
    if (weights.dtype() != DType::kFloat32 || binding.variable.dtype() != DType::kFloat32 ||
        weights.rank() < 2 || values.rank() < 2 || pinned_.contains(values) ||
        !uses_.contains(weights) || uses_.at(weights) > 1) {
      return std::nullopt;
    }
    const Matcher matcher(builder, pinned_);
    const std::optional<Softmax> softmax = matcher.FindSoftmax(weights);
    if (!softmax) return std::nullopt;
    AttentionGroup group(builder, matcher);
    const Atom scores = group.CopyScores(softmax->scores, softmax->scores.shape());
    const Atoms arguments = {scores, group.CopyOperand(values), Atom::String(softmax->zero_rows)};
    group.Add({binding.variable, FindOperator("softmax_matmul"), arguments, {}, binding.location});
    if (!group.is_attention()) return std::nullopt;
    return Emit(builder, binding, group.TakeMembers());
  }

  std::optional<Atom> Emit(Builder& builder, const Binding& replaced,
                           const std::vector<Binding>& members) {
    if (!HasSchedule(members)) return std::nullopt;
    groups_.emplace(replaced.variable, members);
    Binding group{replaced.variable,
                  FindOperator("fused"),
                  {},
                  {{{}, members, members.back().variable}},
                  replaced.location};
    group.location.operation.clear();
    builder.Emit(std::move(group));
    return replaced.variable;
  }

  AtomSet pinned_;  // What may be overwritten, and the members of groups, stay as they are.
  const AtomMap<int> uses_;
  AtomMap<std::vector<Binding>> groups_;
};

}  // namespace

void FuseAttention(Program& program) {
  for (Function& function : program.functions) {
    Fuser fuser(program, function);
    function = RewriteFunction(program, function, [&](Builder& builder, const Binding& binding) {
      return fuser.Rewrite(builder, binding);
    });
    RemoveDeadBindings(function);
  }
}

}  // namespace limber::compiler
