// update-in-place: a kernel whose output starts as a copy of an input, as a scatter's does, writes
// to that input instead, if nothing will read it again.
//
// A kernel's result belongs to the function that made it. A parameter belongs to the function only
// if a tail call has left it the one reference, as in a loop, which a builtin finds out at run
// time.

#include <algorithm>
#include <map>
#include <optional>
#include <ranges>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/strip.h"
#include "compiler/analysis/find_nests.h"
#include "compiler/analysis/flatten.h"
#include "compiler/analysis/lowered_forms.h"
#include "compiler/ir/graph/traverse.h"
#include "compiler/ir/loop/traverse.h"
#include "compiler/passes/common/cleanup.h"
#include "compiler/passes/passes.h"
#include "limber/value.h"
#include "vm/format/builtin_names.h"

namespace limber::compiler {
namespace {

bool Accesses(const Stmt& stmt, const Buffer& buffer) {
  bool found = false;
  VisitExprs({stmt}, [&](const Expr& expr) {
    Visit(expr, [&](const Expr& node) { found |= node->buffer == buffer; });
  });
  return found;
}

struct InitialCopy {
  size_t statement;
  size_t input;  // Among the parameters.
};

// The first statement to touch `output`, if it copies all of an input that has no other use.
std::optional<InitialCopy> FindInitialCopy(const PrimFunc& kernel, const Buffer& output) {
  const auto first =
      std::ranges::find_if(kernel.body, [&](const Stmt& stmt) { return Accesses(stmt, output); });
  if (kernel.is_scheduled || kernel.body.size() < 2 || first == kernel.body.end())
    return std::nullopt;
  const std::vector<FoundNest> nests = FindNests({*first});
  if (nests.size() != 1) return std::nullopt;
  const Nest& copy = nests[0].nest;
  const Buffer& input = copy.value->buffer;
  const auto reads_input = [&](const Stmt& stmt) { return Accesses(stmt, input); };
  if (input == nullptr || input == output || input->shape != output->shape ||
      copy.value->operands != copy.target->operands ||
      TotalExtent(copy.axes) != Simplify(Product(output->shape)) ||
      std::ranges::count_if(kernel.body, reads_input) > 1) {
    return std::nullopt;
  }
  return InitialCopy{
      static_cast<size_t>(first - kernel.body.begin()),
      static_cast<size_t>(std::ranges::find(kernel.parameters, KernelParameter(input)) -
                          kernel.parameters.begin())};
}

class Updater {
 public:
  explicit Updater(Program& program) : program_(program) {}

  void Run(Function& function, bool is_called) {
    if (is_called)
      parameters_.insert(function.body.parameters.begin(), function.body.parameters.end());
    FindOwners(function.body);
    Atoms live;
    Update(function.body, live);
    HideOverwritten(function.body);
  }

 private:
  static bool Renames(const Binding& binding) {
    return binding.Is("alias") || binding.Is("match_cast") || IsView(binding);
  }

  // The first name for the memory of `value`.
  Atom Root(const Atom& value) const { return roots_.contains(value) ? roots_.at(value) : value; }

  // Goes forwards. After any use but a kernel's, other values may hold the same memory.
  void FindOwners(const Block& block) {
    const auto share = [&](const Atom& leaf) { shared_.insert(Root(leaf)); };
    for (const Binding& binding : block.bindings) {
      if (Renames(binding) && binding.arguments[0].IsVariable()) {
        roots_.emplace(binding.variable, Root(binding.arguments[0]));
      } else if (binding.Is("call_tir")) {
        Atoms& owned = owned_[binding.variable];
        for (const Atom& operand : binding.arguments[1].fields()) {
          const Atom root = Root(operand);
          const bool is_own =
              owned_.contains(root) || (parameters_.contains(root) && root == operand);
          if (is_own && !shared_.contains(root)) owned.push_back(operand);
        }
      } else if (binding.Is("if")) {
        for (const Block& branch : binding.blocks) FindOwners(branch);
      } else if (!binding.Is("shape_of")) {
        VisitUses(binding, share);
      }
    }
    VisitLeaves(block.result, share);
  }

  // Goes backwards, and adds to `newly_live` what the block reads that later code does not.
  void Update(Block& block, Atoms& newly_live) {
    const auto use = [&](const Atom& leaf) {
      if (live_.insert(Root(leaf)).second) newly_live.push_back(Root(leaf));
    };
    VisitLeaves(block.result, use);
    std::vector<Binding> reversed;
    for (Binding& binding : std::views::reverse(block.bindings)) {
      Atoms in_branches;
      for (Block& branch : binding.blocks) {
        Update(branch, in_branches);
        for (const Atom& value : in_branches) live_.erase(value);
      }
      std::ranges::for_each(in_branches, use);
      const Atom arguments = Atom::Tuple(binding.arguments);
      reversed.push_back(std::move(binding));
      if (reversed.back().Is("call_tir")) UpdateCall(reversed);
      VisitLeaves(arguments, use);
    }
    block.bindings.assign(std::make_move_iterator(reversed.rbegin()),
                          std::make_move_iterator(reversed.rend()));
  }

  // A debugger would show the result under the operand's name.
  void HideOverwritten(Block& block) const {
    for (SourceName& name : block.names) {
      if (overwritten_.contains(Root(name.value))) name = {name.name, name.location, Atom(), true};
    }
    for (Binding& binding : block.bindings) {
      for (Block& inner : binding.blocks) HideOverwritten(inner);
    }
  }

  // The call is the last of `reversed`.
  void UpdateCall(std::vector<Binding>& reversed) {
    const Binding call = reversed.back();
    const Type& type = call.variable.type();
    const std::vector<Type> outputs = type.IsTensor() ? std::vector{type} : type.fields;
    Atoms operands = call.arguments[1].fields();
    const auto is_free = [&](const Atom& operand) {
      return std::ranges::count(owned_.at(call.variable), operand) > 0 &&
             !live_.contains(Root(operand)) &&
             std::ranges::count(operands, Root(operand),
                                [&](const Atom& other) { return Root(other); }) == 1;
    };
    if (!std::ranges::all_of(outputs, &Type::IsTensor) || std::ranges::none_of(operands, is_free))
      return;
    PrimFunc kernel = *program_.FindKernel(call.arguments[0].text());
    std::vector<int64_t> indices(outputs.size(), -1);
    for (size_t i = outputs.size(); i-- > 0;) {
      const auto output = kernel.parameters.begin() + static_cast<ptrdiff_t>(operands.size() + i);
      const std::optional<InitialCopy> copy = FindInitialCopy(kernel, std::get<Buffer>(*output));
      if (!copy || copy->input >= operands.size() || !is_free(operands[copy->input]) ||
          operands[copy->input].type() != outputs[i] ||
          std::ranges::count(indices, copy->input) > 0)
        continue;
      indices[i] = static_cast<int64_t>(copy->input);
      overwritten_.insert(Root(operands[copy->input]));
      kernel.body.erase(kernel.body.begin() + static_cast<ptrdiff_t>(copy->statement));
      kernel.parameters[copy->input] = *output;
      kernel.parameters.erase(output);
    }
    if (std::ranges::max(indices) < 0) return;
    const size_t position = reversed.size() - 1;
    for (const int64_t index : indices) {
      if (index < 0 || !parameters_.contains(operands[index])) continue;
      const Atom own = Atom::Variable(operands[index].text(), operands[index].type());
      reversed.push_back(BindBuiltin(own, builtin_name::kEnsureUnshared,
                                     {std::exchange(operands[index], own)}, call.location));
    }
    const auto [entry, is_new] = made_.try_emplace({kernel.name, indices});
    kernel.name = absl::StrCat(absl::StripSuffix(kernel.name, "_on_copy"), "_in_place");
    if (is_new) entry->second = program_.AddKernel(std::move(kernel));
    reversed[position] = Bind(call.variable, "vm.call_tir_owned",
                              {entry->second, Atom::Tuple(operands), Atom::Integers(indices),
                               call.arguments[2], call.arguments[3]},
                              call.location);
  }

  Program& program_;
  AtomSet parameters_;
  AtomMap<Atom> roots_;
  AtomSet shared_;
  AtomMap<Atoms> owned_;  // For each kernel's result, the operands that only this function holds.
  AtomSet live_;
  AtomSet overwritten_;
  std::map<std::pair<std::string, std::vector<int64_t>>, Atom> made_;
};

}  // namespace

void UpdateInPlace(Program& program, const vm::Target& target) {
  const auto has_steps = [](const PrimFunc& kernel) { return kernel.body.size() > 1; };
  if (target.device() != kHost || std::ranges::none_of(program.kernels, has_steps)) return;
  std::set<std::string> called;
  for (const Function& function : program.functions) {
    VisitUses(function.body, [&](const Atom& leaf) {
      if (leaf.Is(Atom::Kind::kGlobal)) called.insert(leaf.text());
    });
  }
  for (Function& function : program.functions)
    Updater(program).Run(function, called.contains(function.name));
  RemoveUnreachableGlobals(program);
}

}  // namespace limber::compiler
