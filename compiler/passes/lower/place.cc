// place: moves each value to the side that uses it, the host or the device.
//
// A value knows where it lies, so functions take and return values on either side, and
// vm.builtin.on_host and on_device copy only what is not there yet. They are left out where this
// pass can tell that it is. What is written after it has been moved is copied back.

#include <algorithm>
#include <optional>
#include <utility>

#include "compiler/analysis/lowered_forms.h"
#include "compiler/ir/graph/traverse.h"
#include "compiler/ir/loop/traverse.h"
#include "compiler/ops/language/builtin_calls.h"
#include "compiler/ops/language/kernel_call.h"
#include "compiler/passes/lower/host_work.h"
#include "compiler/passes/passes.h"
#include "limber/value.h"
#include "vm/format/builtin_names.h"

namespace limber::compiler {
namespace {

enum Side : uint8_t { kOnHost, kOnDevice };
constexpr const char* kMoves[] = {builtin_name::kOnHost, builtin_name::kOnDevice};

std::string NameOn(const Atom& value, Side side) {
  return absl::StrCat(value.IsVariable() ? value.text() : "weight",
                      side == kOnHost ? "_on_host" : "_on_device");
}

// Any other builtin reads its tensors on the host. These do not read their first argument there.
constexpr std::string_view kTakeFirstAnywhere[] = {builtin_name::kAllocTensor,
                                                   builtin_name::kCheckFuncInfo,
                                                   builtin_name::kCheckPrimValueInfo,
                                                   builtin_name::kCheckShapeInfo,
                                                   builtin_name::kCheckTensorInfo,
                                                   builtin_name::kCheckTupleInfo,
                                                   builtin_name::kClear,
                                                   builtin_name::kCopy,
                                                   builtin_name::kEnsureWritable,
                                                   builtin_name::kEnsureZeroOffset,
                                                   builtin_name::kMatchShape,
                                                   builtin_name::kOnDevice,
                                                   builtin_name::kOnHost,
                                                   builtin_name::kReshape,
                                                   builtin_name::kShapeOf,
                                                   builtin_name::kToDevice,
                                                   builtin_name::kTupleGetitem,
                                                   builtin_name::kTupleResetItem,
                                                   builtin_name::kCreateView};
constexpr std::string_view kTakeAllAnywhere[] = {
    builtin_name::kCopyBack,      builtin_name::kCountGiven,  builtin_name::kGivenOr,
    builtin_name::kInvokeClosure, builtin_name::kMakeClosure, builtin_name::kMakeTuple};

// How many of a builtin's first arguments may lie on either side.
ptrdiff_t CountAnywhere(std::string_view name) {
  return std::ranges::count(kTakeAllAnywhere, name) > 0
             ? PTRDIFF_MAX
             : std::ranges::count(kTakeFirstAnywhere, name);
}

bool MayHoldTensors(const Type& type) {
  return type.IsTensor() || type.Is(Type::Kind::kAny) ||
         (type.Is(Type::Kind::kTuple) && std::ranges::any_of(type.fields, MayHoldTensors));
}

class Placer {
 public:
  explicit Placer(const Program& program) : program_(program) {}

  void Run(Block& block) {
    std::vector<Binding> placed;
    std::vector<Binding>* const outer = std::exchange(placed_, &placed);
    const size_t outer_moves = trail_.size();
    for (Binding& binding : block.bindings) Place(std::move(binding));
    for (; trail_.size() > outer_moves; trail_.pop_back()) {
      moved_[trail_.back().first].erase(trail_.back().second);
    }
    block.bindings = std::move(placed);
    placed_ = outer;
  }

 private:
  struct Moved {
    Atom value;
    int writes;  // How many there had been. After another, it may be stale.
  };

  void Place(Binding binding) {
    location_ = binding.location;
    if (program_.is_for_debugging) ++writes_;  // A debugger may set any value.
    Atoms& arguments = binding.arguments;
    std::vector<std::pair<Atom, Atom>> written;
    if (binding.Is("call_tir") || DirectlyCalledKernel(program_, binding) != nullptr) {
      written = PlaceKernelCall(binding);
    } else if (IsBuiltinCall(binding)) {
      written = PlaceBuiltinCall(binding);
    } else if (binding.Is("if") || binding.Is("tensor_to_shape")) {
      arguments[0] = Move(arguments[0], kOnHost);
      for (Block& branch : binding.blocks) Run(branch);
    } else if (binding.Is("call") || binding.Is("invoke_closure")) {
      PlaceFunctionCall(binding);
    } else {
      Follow(binding);
    }
    location_ = binding.location;
    placed_->push_back(std::move(binding));
    for (const auto& [original, moved] : written) {
      if (original != moved)
        CallBuiltin(builtin_name::kCopyBack, {original, moved}, Type::Tuple({}), "_");
    }
  }

  // Notes what is known of a value that only allocates or renames.
  void Follow(const Binding& binding) {
    if (binding.Is("builtin.alloc_tensor")) {
      sides_[binding.variable] = binding.arguments[2].integer() == kHostIndex ? kOnHost : kOnDevice;
      return;
    }
    const bool is_view = IsView(binding) || binding.Is("alias") || binding.Is("match_cast");
    if (!is_view && !binding.Is("tuple_item")) return;
    const Atom& source = binding.arguments[0];
    if (const auto found = sides_.find(source); found != sides_.end()) {
      sides_[binding.variable] = Side{found->second};
    } else if (is_view && source.type().IsTensor() && binding.variable.type().IsTensor()) {
      views_.emplace(binding.variable, binding);
    }
  }

  // A callee is passed the device's copy where there is one, or else a loop would send its inputs
  // again in each step. A small value stays as it is, since a condition may want it.
  void PlaceFunctionCall(Binding& call) {
    const Atom& callee = call.arguments[0];
    const Function* function =
        callee.Is(Atom::Kind::kGlobal) ? program_.FindFunction(callee.text()) : nullptr;
    if (function == nullptr || ShowsWrites(*function)) {
      ++writes_;
      return;
    }
    call.arguments[1] = MapLeaves(call.arguments[1], [&](const Atom& leaf) {
      const bool is_large = leaf.IsVariable() && leaf.type().IsTensor() && leaf.type().dimensions &&
                            !IsSmall(leaf.shape());
      return is_large ? Earlier(leaf, kOnDevice).value_or(leaf) : leaf;
    });
  }

  // These two give the operands that may be written, before and after they are moved.
  std::vector<std::pair<Atom, Atom>> PlaceKernelCall(Binding& call) {
    const PrimFunc& kernel = *program_.FindKernel(call.arguments[0].text());
    const Side side = kernel.is_host_func ? kOnHost : kOnDevice;
    const bool is_direct = !call.Is("call_tir");
    const Atoms originals = call.arguments[1].fields();
    call.arguments[1] = MoveOperands(call.arguments[1], side, is_direct);
    if (!is_direct) sides_[call.variable] = side;
    std::vector<std::pair<Atom, Atom>> written;
    for (size_t i = 0; is_direct && i < originals.size(); ++i) {
      const Buffer* buffer = std::get_if<Buffer>(&kernel.parameters[i]);
      if (buffer == nullptr || !Writes(kernel.body, *buffer)) continue;
      written.emplace_back(originals[i], call.arguments[1].fields()[i]);
    }
    return written;
  }

  std::vector<std::pair<Atom, Atom>> PlaceBuiltinCall(Binding& call) {
    const std::string& name = call.arguments[0].text();
    const bool is_standard = builtin_name::IsStandard(name);
    const bool may_write = call.Is("call_inplace_packed") || name == builtin_name::kMatchShape ||
                           name == builtin_name::kMatchPrimValue ||
                           (!is_standard && !call.Is("call_pure_packed"));
    Atoms operands = call.arguments[1].fields();
    const auto first = operands.begin() + std::min(std::ssize(operands), CountAnywhere(name));
    const Atom originals = Atom::Tuple({first, operands.end()});
    const Atom moved = MoveOperands(originals, kOnHost, may_write);
    std::ranges::copy(moved.fields(), first);
    call.arguments[1] = Atom::Tuple(std::move(operands));
    if (name == builtin_name::kInvokeClosure || name == builtin_name::kCopyBack) ++writes_;
    if (!may_write) return {};
    return {{originals, moved}};
  }

  // Operands that are written may share memory. Those are moved in one tuple, and so still do.
  Atom MoveOperands(const Atom& operands, Side side, bool may_write) {
    Atoms strangers;
    VisitLeaves(operands, [&](const Atom& leaf) {
      if (leaf.IsVariable() && MayLieElsewhere(leaf, side)) strangers.push_back(leaf);
    });
    AtomMap<Atom> together;
    if (may_write && strangers.size() > 1) {
      const Atom all = Atom::Tuple(strangers);
      const Atom moved = CallBuiltin(kMoves[side], {all}, all.type(), "moved");
      for (size_t i = 0; i < strangers.size(); ++i) {
        const Atom item = together[strangers[i]] =
            Atom::Variable(NameOn(strangers[i], side), strangers[i].type());
        placed_->push_back(Bind(item, "tuple_item", {moved, Atom::Scalar(i)}, location_));
      }
    }
    // The weights lie on both sides, and a kernel is given the right copy.
    Atom placed = MapLeaves(operands, [&](const Atom& leaf) {
      return together.contains(leaf) ? together.at(leaf)
             : leaf.IsConstant()     ? leaf
                                     : Move(leaf, side);
    });
    if (may_write) ++writes_;
    return placed;
  }

  bool MayLieElsewhere(const Atom& value, Side side) const {
    if (value.IsConstant()) return side == kOnDevice;
    const auto known = sides_.find(value);
    return value.IsVariable() && MayHoldTensors(value.type()) &&
           (known == sides_.end() || known->second != side);
  }

  // A copy that is still good.
  std::optional<Atom> Earlier(const Atom& value, Side side) const {
    const auto found = moved_[side].find(value);
    const bool is_good = found != moved_[side].end() && found->second.writes == writes_;
    return is_good ? std::optional(found->second.value) : std::nullopt;
  }

  Atom Move(const Atom& value, Side side) {
    if (!MayLieElsewhere(value, side)) return value;
    if (const std::optional<Atom> earlier = Earlier(value, side)) return *earlier;
    const std::string name = NameOn(value, side);
    Atom moved;
    if (const auto view = views_.find(value); view != views_.end()) {
      // Its source is moved instead, so that several views of that share one copy.
      Binding again = view->second;
      again.arguments[0] = Move(again.arguments[0], side);
      moved = again.variable = Atom::Variable(name, value.type());
      placed_->push_back(std::move(again));
    } else {
      moved = CallBuiltin(kMoves[side], {value}, value.type(), name);
    }
    moved_[side].insert_or_assign(value, Moved{moved, writes_});
    trail_.emplace_back(side, value);
    return moved;
  }

  Atom CallBuiltin(const std::string& builtin, Atoms arguments, Type type,
                   const std::string& name) {
    const Atom result = Atom::Variable(name, std::move(type));
    placed_->push_back(BindBuiltin(result, builtin, std::move(arguments), location_));
    return result;
  }

  const Program& program_;
  std::vector<Binding>* placed_ = nullptr;
  Location location_;
  AtomMap<Side> sides_;
  AtomMap<Binding> views_;
  AtomMap<Moved> moved_[2];
  std::vector<std::pair<Side, Atom>> trail_;
  int writes_ = 0;
};

}  // namespace

void Place(Program& program, const vm::Target& target) {
  if (target.device() == kHost) return;
  KeepWorkOnHost(program);
  for (Function& function : program.functions) Placer(program).Run(function.body);
}

}  // namespace limber::compiler
