// fold-constants: evaluates the bindings whose operands are all constant, and keeps one copy of
// equal constants.
//
// A decoding that would take much more memory than its codes is *deferred*: it stays in the
// program, to be fused into its readers. A later binding that is folded is evaluated through it.
//
// It edits functions in place, unlike other passes, so that a weight is freed as soon as its last
// use has been folded. Only the branches of an `if` keep their operands until it ends, since they
// often do the same work on the same weights.

#include <xxhash.h>

#include <algorithm>
#include <cstring>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

#include "compiler/evaluate/constant_evaluator.h"
#include "compiler/ir/graph/effects.h"
#include "compiler/ir/graph/traverse.h"
#include "compiler/ops/language/kernel_call.h"
#include "compiler/passes/common/cleanup.h"
#include "compiler/passes/common/encoding.h"
#include "compiler/passes/common/kernel_from_operators.h"
#include "compiler/passes/passes.h"
#include "compiler/passes/prepare/checked_kernel.h"
#include "limber/value.h"
#include "vm/base/elements.h"

namespace limber::compiler {
namespace {

// A larger result is folded only if it has less than twice the elements of its operands.
constexpr double kSmallElementCount = 1024;
// A decoding is deferred if it has this many times the bytes of its codes.
constexpr double kLeastGrowth = 1.5;
// Of a chain when it is written out as a tree.
constexpr int kMostOperators = 32;

bool IsStatic(const Type& type) {
  bool is_static = true;
  VisitDimensions(type, [&](const Expr& size) {
    is_static &= size->operands.empty() && !size.Is(ExprKind::kVariable);
  });
  return is_static;
}

double ElementCount(const Type& type, bool in_bytes = false) {
  double count = !type.IsTensor() ? 0 : in_bytes && type.dtype ? ByteSize(*type.dtype) : 1;
  for (const Type& field : type.fields) count += ElementCount(field, in_bytes);
  if (!type.IsTensor() || !type.dimensions) return count;
  for (const Expr& size : *type.dimensions) count *= static_cast<double>(size->integer);
  return count;
}

bool WouldSwell(const Binding& binding) {
  // Their growth is what a faster product asks for.
  if (binding.Is("packed.pack") || binding.Is("winograd.transform")) return false;
  double inputs = 0;
  VisitUses(binding, [&](const Atom& leaf) { inputs += ElementCount(leaf.type()); });
  const double outputs = ElementCount(binding.variable.type());
  return outputs > kSmallElementCount && outputs >= 2 * inputs;
}

// Bindings that compute a value from constants alone, in order. All but the last are deferred.
struct Chain {
  std::vector<Binding> bindings;
  Atom key;  // Equal for chains that do the same work.
  int operators = 1;

  bool ShouldWait() const {
    const Binding& last = bindings.back();
    const Type& type = last.variable.type();
    const bool resizes = last.Is("strided_slice") || (last.Is("nn.pad") && !WouldSwell(last));
    if (!(IsDecoding(last) || resizes) || ElementCount(type) <= kSmallElementCount ||
        operators > kMostOperators)
      return false;
    // Several parts of a widened tensor would together be as large as the whole.
    if (resizes || last.op->pattern == Pattern::kView) return bindings.size() > 1;
    if (std::ranges::any_of(bindings, UnpackedBits)) return true;
    AtomSet seen;
    double bytes = 0;
    for (const Binding& binding : bindings) {
      VisitUses(binding, [&](const Atom& leaf) {
        if (leaf.IsConstant() && seen.insert(leaf).second) bytes += ElementCount(leaf.type(), true);
      });
    }
    return last.Is("packed.columns") || ElementCount(type, true) >= kLeastGrowth * bytes;
  }
};

std::vector<int64_t> Sizes(const Exprs& shape) {
  std::vector<int64_t> sizes;
  for (const Expr& size : shape) sizes.push_back(size.AsInteger().value_or(-1));
  return sizes;
}

std::optional<Atom> NewConstant(DType dtype, const Exprs& shape, const std::string& name) {
  absl::StatusOr<Value> tensor = Value::NewTensor(dtype, Sizes(shape));
  if (!tensor.ok()) return std::nullopt;
  return Atom::Constant(*std::move(tensor), name);
}

std::optional<Atom> ShapeFromTensor(const Value& tensor) {
  Exprs values;
  if (tensor.element_count() > kMaxRank) return std::nullopt;
  for (int64_t i = 0; i < tensor.element_count(); ++i) {
    const int64_t value = LoadInteger(tensor.dtype(), tensor.data(), i);
    if (value < 0) return std::nullopt;
    values.emplace_back(value);
  }
  return Atom::Shape(std::move(values));
}

// "w.permute_dims", so that a debugger can say which weight a constant came from.
std::string FoldedName(const Chain& chain) {
  constexpr size_t kLongestName = 200;
  const Binding& binding = chain.bindings.back();
  const Atoms& arguments = chain.bindings.front().arguments;
  const Atom& first = arguments.empty() ? binding.variable : arguments[0];
  if (!first.IsConstant() || first.text().empty() || first.text().size() > kLongestName)
    return binding.variable.text();
  return first.text() + "." + binding.op->name.substr(binding.op->name.rfind('.') + 1);
}

std::optional<Atom> FoldOperators(const Chain& chain, ConstantEvaluator& evaluator) {
  // Without its names, the kernel has the same text for every weight of one shape.
  std::vector<Binding> anonymous = chain.bindings;
  const Atom& variable = chain.bindings.back().variable;
  anonymous.back().variable = Atom::Variable("result", variable.type());
  for (Binding& binding : anonymous) {
    for (Atom& argument : binding.arguments) {
      argument = MapLeaves(argument, [](const Atom& leaf) {
        return leaf.IsConstant() ? Atom::Constant(leaf.tensor()) : leaf;
      });
    }
  }
  KernelCall call =
      anonymous.size() == 1 ? KernelFromOperator(anonymous[0]) : KernelFromOperators(anonymous);
  std::optional<Atom> result = NewConstant(variable.dtype(), variable.shape(), FoldedName(chain));
  if (!result) return std::nullopt;
  call.inputs.push_back(*result);
  return evaluator.Run(call.kernel, call.inputs) ? result : std::nullopt;
}

// Takes a constant for each tensor of `type` from `next`.
Atom Assemble(const Type& type, Atoms::const_iterator& next) {
  if (type.IsTensor()) return *next++;
  Atoms fields;
  for (const Type& field : type.fields) fields.push_back(Assemble(field, next));
  return Atom::Tuple(std::move(fields));
}

std::optional<Atom> FoldCallTir(const Program& program, const Binding& binding,
                                ConstantEvaluator& evaluator) {
  const PrimFunc& written = *program.FindKernel(binding.arguments[0].text());
  if (written.is_scheduled) return std::nullopt;
  Atoms operands = CallTirOperands(binding.arguments);
  Builder builder(program);
  ExprMap<Expr> values;
  builder.BuildBlock({}, [&] {
    values = MatchKernelCall(builder, written, operands);
    return Atom();
  });
  // This pass may run before check-kernels, and must be as safe as the program would be.
  const CheckedKernel checked = CheckKernel(written);
  for (size_t i = 0; i < checked.temporaries.size(); ++i) {
    Type type = Type::Tensor(checked.temporaries[i]->dtype, checked.temporaries[i]->shape);
    type = MapDimensions(type, [&](const Expr& size) { return Substitute(size, values); });
    operands.insert(operands.begin() + static_cast<int64_t>(checked.first_temporary + i),
                    Atom::OfType(type));
  }
  for (const Expr& symbol : checked.symbols) operands.push_back(Atom::Scalar(values.at(symbol)));

  Atoms outputs;
  for (Atom& operand : operands) {
    if (!operand.Is(Atom::Kind::kType)) continue;
    const std::optional<Atom> output =
        NewConstant(operand.dtype(), operand.shape(), binding.variable.text());
    if (!output) return std::nullopt;
    // What the kernel doesn't write must not make one compilation differ from the next.
    std::memset(output->tensor().data(), 0, output->tensor().byte_size());
    outputs.push_back(operand = *output);
  }
  if (!evaluator.Run(checked.kernel, operands)) return std::nullopt;
  auto next = outputs.cbegin();
  return Assemble(binding.variable.type(), next);
}

class Folder {
 public:
  Folder(const Program& program, const Function& function, ConstantEvaluator& evaluator)
      : program_(program),
        evaluator_(evaluator),
        overwritten_(OverwrittenVariables(program, function)) {
    VisitUses(function.body, [&](const Atom& leaf) {
      if (leaf.IsVariable()) ++uses_left_[leaf];
    });
  }

  // The members of a fused group are only given their operands.
  void Fold(Block& block, bool may_fold) {
    std::vector<Binding> kept;
    for (Binding& slot : block.bindings) {
      Binding binding = std::move(slot);
      for (Atom& argument : binding.arguments) argument = Use(argument);
      if (!binding.op->element && !RenamedAtom(binding)) {
        for (Atom& argument : binding.arguments) argument = Undeferred(argument);
      }
      const bool is_outermost_if = binding.Is("if") && !in_branches_;
      if (is_outermost_if) in_branches_.emplace();
      for (Block& nested : binding.blocks) Fold(nested, !binding.Is("fused"));
      if (is_outermost_if) in_branches_.reset();
      const std::optional<Atom> value =
          may_fold ? Locating(binding.location, [&] { return ValueOf(binding); }) : std::nullopt;
      if (!value) {
        kept.push_back(std::move(binding));
        continue;
      }
      if (uses_left_.contains(binding.variable)) values_.emplace(binding.variable, *value);
      if (value->IsVariable()) renamed_.emplace(binding.variable, *value);
    }
    // A name must not keep a folded weight alive.
    for (SourceName& name : block.names) {
      if (const auto found = renamed_.find(name.value); found != renamed_.end())
        name.value = found->second;
    }
    block.bindings = std::move(kept);
    block.result = Use(block.result);
  }

 private:
  Atom Use(const Atom& atom) {
    return MapLeaves(atom, [&](const Atom& leaf) {
      const auto found = values_.find(leaf);
      if (found == values_.end()) return leaf;
      Atom value = found->second;
      if (--uses_left_[leaf] == 0) values_.erase(found);
      return value;
    });
  }

  std::optional<Atom> ValueOf(const Binding& binding) {
    if (overwritten_.contains(binding.variable)) return std::nullopt;
    if (std::optional<Atom> renamed = RenamedAtom(binding)) return renamed;
    if (!binding.blocks.empty() || HasEffect(binding)) return std::nullopt;
    std::optional<Chain> chain = ChainOf(binding);
    if (!chain) return std::nullopt;
    if (HasIndexExpression(binding) && chain->ShouldWait()) {
      deferred_.emplace(binding.variable, *std::move(chain));
      return std::nullopt;
    }
    return binding.op->pattern != Pattern::kView && WouldSwell(binding) ? std::nullopt
                                                                        : EvaluateOnce(*chain);
  }

  // What cannot fuse a decoding gets its value, which would otherwise be computed in every call.
  Atom Undeferred(const Atom& atom) {
    return MapLeaves(atom, [&](const Atom& leaf) {
      const auto found = deferred_.find(leaf);
      if (found == deferred_.end()) return leaf;
      const auto [entry, is_new] = undeferred_.try_emplace(leaf, leaf);
      if (is_new) entry->second = EvaluateOnce(found->second).value_or(leaf);
      return entry->second;
    });
  }

  std::optional<Atom> EvaluateOnce(const Chain& chain) {
    if (!in_branches_) return Evaluate(chain);
    const auto [entry, is_new] = in_branches_->try_emplace(chain.key);
    if (is_new) entry->second = Evaluate(chain);
    return entry->second;
  }

  // Nothing unless every operand is constant or deferred. A symbolic shape or scalar is no
  // constant, even where no tensor is in sight.
  std::optional<Chain> ChainOf(const Binding& binding) const {
    bool is_constant = IsStatic(binding.variable.type());
    VisitUses(binding, [&](const Atom& leaf) {
      is_constant = is_constant &&
                    (leaf.IsVariable() ? deferred_.contains(leaf) && HasIndexExpression(binding)
                                       : leaf.Is(Atom::Kind::kGlobal) || IsStatic(leaf.type()));
    });
    if (!is_constant) return std::nullopt;
    Chain chain;
    AtomSet seen;
    const Atom operands = MapLeaves(Atom::Tuple(binding.arguments), [&](const Atom& leaf) {
      if (!leaf.IsVariable()) return leaf;
      for (const Binding& earlier : deferred_.at(leaf).bindings) {
        if (seen.insert(earlier.variable).second) chain.bindings.push_back(earlier);
      }
      chain.operators += deferred_.at(leaf).operators;
      return deferred_.at(leaf).key;
    });
    chain.bindings.push_back(binding);
    chain.key = Atom::Tuple({Atom::String(binding.op->name), operands});
    return chain;
  }

  std::optional<Atom> Evaluate(const Chain& chain) {
    const Binding& binding = chain.bindings.back();
    const Atom& variable = binding.variable;
    if (chain.bindings.size() > 1) return FoldOperators(chain, evaluator_);
    if (binding.Is("tensor_to_shape")) return ShapeFromTensor(binding.arguments[0].tensor());
    if (binding.op->pattern == Pattern::kView) {
      return Atom::Constant(binding.arguments[0].tensor().Reshaped(Sizes(variable.shape())),
                            variable.text());
    }
    if (binding.Is("call_tir")) return FoldCallTir(program_, binding, evaluator_);
    if (!binding.op->body && !HasIndexExpression(binding)) return std::nullopt;
    return FoldOperators(chain, evaluator_);
  }

  const Program& program_;
  ConstantEvaluator& evaluator_;
  const AtomSet overwritten_;
  AtomMap<int> uses_left_;
  AtomMap<Atom> values_;
  AtomMap<Atom> renamed_;
  AtomMap<Chain> deferred_;
  AtomMap<Atom> undeferred_;
  std::optional<AtomMap<std::optional<Atom>>> in_branches_;  // By a chain's key.
};

class ConstantPool {
 public:
  void Share(Block& block) {
    const auto share = [&](const Atom& leaf) { return leaf.IsConstant() ? First(leaf) : leaf; };
    for (Binding& binding : block.bindings) {
      for (Atom& argument : binding.arguments) argument = MapLeaves(argument, share);
      for (Block& nested : binding.blocks) Share(nested);
    }
    block.result = MapLeaves(block.result, share);
  }

 private:
  // The first constant that was met with the same type and bytes.
  Atom First(const Atom& constant) {
    if (const auto found = first_.find(constant); found != first_.end()) return found->second;
    const Value& tensor = constant.tensor();
    Atoms& alike = by_bytes_[{static_cast<const char*>(tensor.data()),
                              static_cast<size_t>(tensor.byte_size())}];
    const auto found = std::ranges::find(alike, constant.type(), &Atom::type);
    return first_[constant] = found != alike.end() ? *found : alike.emplace_back(constant);
  }

  struct HashBytes {
    size_t operator()(std::string_view bytes) const {
      return XXH3_64bits(bytes.data(), bytes.size());
    }
  };

  AtomMap<Atom> first_;
  std::unordered_map<std::string_view, Atoms, HashBytes> by_bytes_;
};

}  // namespace

void FoldConstants(Program& program) {
  ConstantEvaluator evaluator;
  ConstantPool pool;
  for (Function& function : program.functions) {
    RemoveDeadBindings(function);
    Folder(program, function, evaluator).Fold(function.body, /*may_fold=*/true);
    RemoveDeadBindings(function);
  }
  for (Function& function : program.functions) pool.Share(function.body);
  RemoveUnreachableGlobals(program);
}

}  // namespace limber::compiler
