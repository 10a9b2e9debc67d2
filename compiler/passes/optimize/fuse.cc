// fuse: gathers operators into groups, each of which becomes one kernel.
//
// A block is walked backwards. An operator joins the group that holds all its consumers if that
// wastes no work, and otherwise starts a group. There is no table of which pairs fuse: a group
// evaluates its members' index expressions, so it knows at which indices, and inside which loops,
// each operand would be computed. Softmax and the norms, however they are spelt, become row
// kernels because their reductions turn out to depend on the outer loops only.

#include <algorithm>
#include <deque>
#include <utility>

#include "compiler/ir/graph/effects.h"
#include "compiler/ir/graph/traverse.h"
#include "compiler/ops/nn/convolution.h"
#include "compiler/passes/common/encoding.h"
#include "compiler/passes/common/kernel_from_operators.h"
#include "compiler/passes/passes.h"

namespace limber::compiler {
namespace {

constexpr size_t kMaxMembers = 64;
// An operator is computed again for each distinct index at which it is read.
constexpr size_t kMaxRecomputation = 4;
// Bounds the size of a kernel's expression when it is written out as a tree.
constexpr int kMaxPaths = 32;

// One way in which a group reads a tensor.
struct Read {
  Exprs index;
  Exprs loops;  // The variables of the loops around the read, outermost first.
  int paths = 1;
  bool is_guarded = false;
  bool is_contracted = false;
};

struct Trial {
  Expr element = 0;  // With a load for each read of an operand.
  std::vector<std::pair<Atom, Exprs>> operands;
};

bool Divides(const Expr& expr) {
  return Contains(expr, ExprKind::kFloorDivide) || Contains(expr, ExprKind::kFloorModulo);
}

// What inlining `binding` at `index` would give.
Trial Try(const Binding& binding, const Exprs& index, const Analyzer& analyzer) {
  Trial trial;
  const ElementReader read = [&](const Atom& operand, const Exprs& at) {
    trial.operands.emplace_back(operand, analyzer.Simplify(at));
    return Load(MakeBuffer("", operand.dtype(), operand.shape()), trial.operands.back().second);
  };
  trial.element = binding.op->element({binding.arguments, binding.variable.type(), index, read});
  return trial;
}

// The outer loops that `read` depends on, if it depends on no others. Then the value is computed
// outside the rest, so only once.
std::optional<Exprs> OwnLoops(const Read& read) {
  const auto is_used = [&](const Expr& loop) {
    return std::ranges::any_of(read.index, [&](const Expr& i) { return Contains(i, loop); });
  };
  const auto end = std::ranges::find_if_not(read.loops, is_used);
  if (std::any_of(end, read.loops.end(), is_used)) return std::nullopt;
  return Exprs(read.loops.begin(), end);
}

// The index along the last axis that has more than one position, or else 0.
Expr Innermost(const Exprs& index) {
  const auto found = std::find_if(index.rbegin(), index.rend(),
                                  [](const Expr& position) { return !position.IsLiteral(0); });
  return found == index.rend() ? 0 : *found;
}

class Group {
 public:
  Group(const Binding& root, int epoch, const AtomSet& decoded) : epoch_(epoch), decoded_(decoded) {
    const Traversal traversal = TraverseShape(root.variable.shape());
    Read read{.index = traversal.index};
    for (const Axis& axis : traversal.axes) {
      read.loops.push_back(axis.variable);
      extents_.emplace(axis.variable, axis.extent);
    }
    axis_count_ = traversal.axes.size();
    analyzer_ = WithinLoops(traversal.axes);
    reads_[root.variable] = {read};
    Add(root);
  }

  int epoch() const { return epoch_; }
  // A reduction and a product's epilogue never share a kernel, which the product could not then
  // join.
  bool Conflicts(const Binding& binding, const AtomSet& epilogues) const {
    if (has_reduction_) return epilogues.contains(binding.variable);
    const auto is_epilogue = [&](const Binding* member) {
      return epilogues.contains(member->variable);
    };
    return binding.op->pattern == Pattern::kReduction && std::ranges::any_of(members_, is_epilogue);
  }
  // Last first.
  const std::vector<const Binding*>& members() const { return members_; }

  bool Accepts(const Binding& binding) const {
    const auto reads = reads_.find(binding.variable);
    return reads != reads_.end() && members_.size() < kMaxMembers &&
           reads->second.size() <= kMaxRecomputation &&
           std::ranges::all_of(
               reads->second,
               [&](const Read& read) { return Accepts(binding, read, reads->second.size()); });
  }

  void Add(const Binding& binding) {
    const Pattern pattern = binding.op->pattern;
    members_.push_back(&binding);
    has_reduction_ |= pattern == Pattern::kReduction;
    has_contraction_ |= pattern == Pattern::kContraction;
    for (Read read : std::vector(reads_.at(binding.variable))) {
      const Trial trial = Try(binding, read.index, analyzer_);
      read.loops = OwnLoops(read).value_or(read.loops);
      Visit(trial.element, [&](const Expr& node) {
        if (!node.Is(ExprKind::kReduce)) return;
        read.loops.push_back(node[0]);
        extents_.emplace(node[0], node[1]);
      });
      read.is_guarded |= Contains(trial.element, ExprKind::kIfThenElse);
      read.is_contracted |= pattern == Pattern::kContraction;
      for (const auto& [operand, index] : trial.operands) {
        read.index = index;
        Record(operand, read);
      }
    }
  }

 private:
  void Record(const Atom& operand, const Read& read) {
    std::vector<Read>& reads = reads_[operand];
    const auto same = std::ranges::find_if(reads, [&](const Read& other) {
      return other.index == read.index && other.is_guarded == read.is_guarded &&
             other.is_contracted == read.is_contracted && OwnLoops(other) == OwnLoops(read);
    });
    if (same == reads.end()) return reads.push_back(read);
    same->paths += read.paths;
  }

  // Whether the loops meet every element of `tensor`.
  bool Covers(const Read& read, const Atom& tensor) const {
    ExprSet seen;
    const auto spans = [&](const Expr& index, const Expr& size) {
      const auto extent = extents_.find(index);
      if (extent == extents_.end()) return index.IsLiteral(0) && size.IsLiteral(1);
      return seen.insert(index).second && analyzer_.CanProveEqual(extent->second, size);
    };
    return !read.is_guarded && std::ranges::equal(read.index, tensor.shape(), spans);
  }

  bool Accepts(const Binding& binding, const Read& read, size_t read_count) const {
    if (read.paths > kMaxPaths) return false;
    const Trial trial = Try(binding, read.index, analyzer_);
    const bool covers = Covers(read, binding.variable);
    const std::optional<Exprs> loops = OwnLoops(read);
    const bool is_decoded = decoded_.contains(binding.variable);
    if (is_decoded && read.is_contracted)
      return binding.op->pattern != Pattern::kView || !Divides(trial.element);
    // Errors must survive: a member may ignore a checked index, and a skipped element can't fail.
    // An index that comes from data may also name one element any number of times.
    const auto is_from_data = [](const Expr& index) {
      return Contains(index, ExprKind::kLoad) || !DataChecks(index).empty();
    };
    if (std::ranges::any_of(read.index, is_from_data))
      return is_decoded && KeepsChecks(read, trial);
    if (ChecksData(binding) && (!covers || loops != read.loops || read.is_contracted)) return false;
    // The contraction schedule wants plain strides.
    if (read.is_contracted) {
      return trial.element.Is(ExprKind::kLoad) && trial.operands.size() == 1 &&
             !Divides(trial.element);
    }
    const bool is_once_per_row =
        covers && loops && read_count == 1 && (loops->empty() || IsAxis(loops->back()));
    switch (binding.op->pattern) {
      case Pattern::kView:
        return !Divides(trial.element);
      case Pattern::kMovement:
        // A window would gather each transposed element once for every tap.
        return covers || !IsUnderReduction(read) || !Transposes(binding, read, trial);
      case Pattern::kElementwise:
        return loops.has_value() && Overlaps(read) <= kMaxRecomputation;
      case Pattern::kGuarded:
        return loops.has_value();
      case Pattern::kReduction:
        // With its result transposed, it would be vectorised across its operands' rows.
        return is_once_per_row && !has_contraction_ &&
               (loops->empty() || Innermost(read.index) == loops->back());
      case Pattern::kContraction:
        return is_once_per_row && loops->size() == axis_count_ && !has_contraction_ &&
               !has_reduction_;
      case Pattern::kOpaque:
        break;
    }
    return false;
  }

  static bool KeepsChecks(const Read& read, const Trial& trial) {
    const auto is_kept = [&](const Expr& check) { return Contains(trial.element, check); };
    return std::ranges::all_of(read.index, [&](const Expr& index) {
      return std::ranges::all_of(DataChecks(index), is_kept);
    });
  }

  // How many sliding windows meet each element.
  double Overlaps(const Read& read) const {
    double overlaps = 1;
    for (const Expr& index : read.index) {
      double taps = 1;
      double stride = 0;
      for (const Expr& loop : read.loops) {
        if (!Contains(index, loop)) continue;
        if (IsAxis(loop))
          stride =
              static_cast<double>(StrideAlong(index, loop).value_or(0).AsInteger().value_or(0));
        else
          taps *= static_cast<double>(extents_.at(loop).AsInteger().value_or(1));
      }
      if (stride > 0) overlaps *= std::max(taps / stride, 1.0);
    }
    return overlaps;
  }

  bool IsUnderReduction(const Read& read) const {
    return !read.loops.empty() && !IsAxis(read.loops.back());
  }

  static bool Transposes(const Binding& binding, const Read& read, const Trial& trial) {
    return binding.Is("permute_dims") &&
           Innermost(trial.operands[0].second) != Innermost(read.index);
  }

  bool IsAxis(const Expr& variable) const {
    const Exprs& axes = reads_.at(members_.front()->variable).front().loops;
    return std::ranges::find(axes, variable) != axes.end();
  }

  int epoch_;
  const AtomSet& decoded_;
  size_t axis_count_ = 0;
  bool has_reduction_ = false;
  bool has_contraction_ = false;
  Analyzer analyzer_;
  ExprMap<Expr> extents_;
  AtomMap<std::vector<Read>> reads_;
  std::vector<const Binding*> members_;
};

// The operators that could be a contraction's epilogue. There they are nearly free, whereas a row
// kernel would compute them again in each of its passes.
AtomSet FindEpilogues(const Block& block) {
  AtomSet must_be_stored;
  for (const Binding& binding : block.bindings) {
    if (binding.op->pattern == Pattern::kElementwise) continue;
    VisitUses(binding, [&](const Atom& operand) { must_be_stored.insert(operand); });
  }
  AtomSet found;
  for (const Binding& binding : block.bindings) {
    const auto continues = [&](const Atom& operand) {
      return found.contains(operand) && !must_be_stored.contains(operand) &&
             operand.type().dimensions == binding.variable.type().dimensions;
    };
    if (binding.op->pattern == Pattern::kContraction ||
        (binding.op->pattern == Pattern::kElementwise &&
         std::ranges::any_of(binding.arguments, continues))) {
      found.insert(binding.variable);
    }
  }
  return found;
}

// Weights that are decoded from narrower constants. Where a product or a lookup reads them,
// decoding each element on the way is cheaper than storing them all.
AtomSet FindDecodedWeights(const Block& block) {
  AtomSet found;
  for (const Binding& binding : block.bindings) {
    bool is_decoded = IsDecoding(binding);
    VisitUses(binding, [&](const Atom& leaf) {
      is_decoded = is_decoded && (!leaf.IsVariable() || found.contains(leaf));
    });
    if (is_decoded) found.insert(binding.variable);
  }
  return found;
}

// Whether a binding may write memory, so that no operator can be moved past it.
bool IsBarrier(const Binding& binding) {
  return !binding.Is("check") && !binding.Is("match_cast") && HasEffect(binding);
}

std::deque<Group> FormGroups(const Block& block, const AtomSet& decoded) {
  const AtomSet epilogues = FindEpilogues(block);
  std::deque<Group> groups;
  AtomMap<Group*> consumers;  // Null if there are several, or any outside a group.
  VisitLeaves(block.result, [&](const Atom& result) { consumers[result] = nullptr; });
  int epoch = 0;
  for (size_t i = block.bindings.size(); i-- > 0;) {
    const Binding& binding = block.bindings[i];
    Group* group = consumers[binding.variable];
    if (!HasIndexExpression(binding) || binding.op->pattern == Pattern::kOpaque) {
      group = nullptr;
      if (IsBarrier(binding)) ++epoch;
    } else if (group != nullptr && group->epoch() == epoch &&
               !group->Conflicts(binding, epilogues) && group->Accepts(binding)) {
      group->Add(binding);
    } else {
      const bool is_view = binding.op->pattern == Pattern::kView;
      group = is_view ? nullptr : &groups.emplace_back(binding, epoch, decoded);
    }
    VisitUses(binding, [&](const Atom& operand) {
      Group*& consumer = consumers.try_emplace(operand, group).first->second;
      if (consumer != group) consumer = nullptr;
    });
  }
  return groups;
}

// A view of a stored tensor is free outside the group, and leaves the kernel simpler indices.
std::vector<Binding> WithoutLeadingViews(const Group& group) {
  std::vector<Binding> members;
  AtomSet inside;
  for (size_t i = group.members().size(); i-- > 0;) {
    const Binding& member = *group.members()[i];
    if (member.op->pattern == Pattern::kView && !inside.contains(member.arguments[0])) continue;
    inside.insert(member.variable);
    members.push_back(member);
  }
  return members;
}

bool IsProduct(const Binding& binding) {
  return binding.op->pattern == Pattern::kContraction || AsConvolution(binding);
}

// The member at whose line a group stands. A run-time error is reported there, and a profile
// charges the group's time to it.
const Binding& Foremost(const std::vector<Binding>& members) {
  auto found = std::ranges::find_if(members, ChecksData);
  if (found == members.end()) found = std::ranges::find_if(members, IsProduct);
  return found == members.end() ? members.back() : *found;
}

void FuseBlock(Block& block) {
  for (Binding& binding : block.bindings) {
    if (binding.Is("fused")) continue;
    for (Block& inner : binding.blocks) FuseBlock(inner);
  }
  AtomMap<Binding> fused;
  AtomMap<Atom> absorbed;  // With the variable of its group.
  const AtomSet decoded = FindDecodedWeights(block);
  for (const Group& group : FormGroups(block, decoded)) {
    std::vector<Binding> members = WithoutLeadingViews(group);
    if (members.size() < 2) continue;
    // The group takes over its root's variable, and the root gets a copy.
    const Atom variable = members.back().variable;
    for (const Binding& member : members) absorbed.emplace(member.variable, variable);
    members.back().variable = Atom::Variable(variable.text(), variable.type());
    Binding binding{variable, FindOperator("fused"), {}, {}, Foremost(members).location};
    binding.location.operation.clear();
    binding.blocks.push_back({{}, members, members.back().variable});
    fused.emplace(variable, std::move(binding));
  }
  std::vector<Binding> bindings;
  for (Binding& binding : block.bindings) {
    if (const auto found = fused.find(binding.variable); found != fused.end()) {
      bindings.push_back(std::move(found->second));
    } else if (!absorbed.contains(binding.variable)) {
      bindings.push_back(std::move(binding));
    }
  }
  block.bindings = std::move(bindings);
  for (SourceName& name : block.names) {
    const auto found = absorbed.find(name.value);
    if (found == absorbed.end() || found->second == name.value) continue;
    name.value = found->second;
    name.is_absorbed = true;
  }
}

}  // namespace

void Fuse(Program& program) {
  for (Function& function : program.functions) FuseBlock(function.body);
}

}  // namespace limber::compiler
