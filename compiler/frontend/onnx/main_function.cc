// Some things are true of nearly every call, and make a model fast: sizes that share a label agree,
// initializers keep their defaults, and no Reshape copies a size because its input is empty. The
// standard promises none of them. So where a model would gain from one, `main` holds its graph
// twice:
//
//   if (all of them hold) { the usual path } else { the general path }

#include "compiler/frontend/onnx/main_function.h"

#include <algorithm>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <variant>

#include "compiler/frontend/onnx/boundary.h"
#include "compiler/frontend/onnx/graphs.h"
#include "compiler/ir/graph/describe.h"
#include "compiler/ir/graph/traverse.h"
#include "vm/format/builtin_names.h"

namespace limber::compiler::onnx {
namespace {

Atom WithShape(const Atom& input, Exprs shape) {
  return Atom::Variable(input.text(), Type::Tensor(input.dtype(), std::move(shape)));
}

Expr OwnSymbol(const Atom& input, size_t axis) {
  return Symbol(absl::StrCat(input.text(), "_dim", axis));
}

// An input with its fixed labels as literals, and a symbol of its own for each untied one.
Atom Specialize(const Atom& input, const DimensionRanges& ranges, const ExprMap<Expr>& values) {
  Exprs shape;
  for (const Expr& size : input.shape()) {
    const DimensionRange* range = ranges.Find(size);
    shape.push_back(range != nullptr && range->is_untied ? OwnSymbol(input, shape.size())
                                                         : Substitute(size, values));
  }
  return WithShape(input, std::move(shape));
}

// `type` with only the shapes that the sizes of `inputs` determine.
Type InTermsOf(const Atoms& inputs, const Type& type) {
  const Exprs symbols = SignatureSymbols(inputs);
  const ExprSet known(symbols.begin(), symbols.end());
  return EraseUndefined(type, [&](const Expr& symbol) { return known.contains(symbol); });
}

// What a general path leaves open, besides all that nodes would like to assume.
struct Freedom {
  ExprSet labels = {};    // Those whose sizes may differ.
  AtomSet defaults = {};  // Those of the optional inputs that may be overridden.
};
using Opening = std::variant<Expr, Atom>;  // One label, or one optional input.

// Each attempt imports the whole graph.
constexpr int kMostAttempts = 64;

class MainBuilder {
 public:
  MainBuilder(Model model, const DimensionRanges::Ranges& ranges, const Program& program,
              const Problems& problems)
      : model_(std::move(model)), ranges_(ranges), builder_(program), problems_(problems) {
    const ExprMap<Expr> values = ranges_.FixedValues(SignatureSymbols(model_.inputs));
    if (problems.empty()) ranges_.CheckNames();
    ExprSet labels;
    for (Atom& input : model_.inputs) {
      if (!input.type().dimensions) {
        parameters_.push_back(input);
        continue;
      }
      input = Specialize(input, ranges_, values);
      Exprs shape = input.shape();
      for (size_t axis = 0; axis < shape.size(); ++axis) {
        if (!shape[axis].Is(ExprKind::kVariable) || labels.insert(shape[axis]).second) continue;
        shape[axis] = ties_.emplace_back(Tie{shape[axis], OwnSymbol(input, axis)}).size;
      }
      parameters_.push_back(WithShape(input, std::move(shape)));
    }
    for (const Atom& input : model_.optional_inputs)
      overrides_.emplace(input.text(), Atom::Variable(input.text(), Type()));
  }

  MainFunction Build() {
    Block body = BuildBody();
    Type result_type = InTermsOf(parameters_, body.result.type());
    Signature signature = {
        .name = "main",
        .parameters = DescribeParameters(model_.inputs),
        .result = DescribeType(InTermsOf(model_.inputs, usual_result_.value_or(result_type))),
        .result_names = model_.graph.outputs,
        .optional_parameters = DescribeParameters(Overridable()),
        .about = model_.about,
        .metadata = model_.metadata};
    AddDeclarations(signature);
    signature.initializer_names.assign(model_.initializer_names.begin(),
                                       model_.initializer_names.end());
    for (const Atom& input : Overridable()) body.parameters.push_back(overrides_.at(input.text()));
    return {{.name = "main", .body = std::move(body), .result_type = std::move(result_type)},
            std::move(signature)};
  }

 private:
  // A later use of a label, which has a symbol of its own among the parameters.
  struct Tie {
    Expr label;
    Expr size;
  };

  // Adds what the types of the function do not show.
  void AddDeclarations(Signature& signature) const {
    for (auto& [name, type] : signature.parameters) {
      const auto found = model_.unusual_inputs.find(name);
      if (found != model_.unusual_inputs.end() && !type.dimensions)
        type = DescribeOutline(found->second.outline);
    }
    for (size_t i = 0; i < unusual_outputs_.size(); ++i) {
      ValueType& type = unusual_outputs_.size() == 1 ? signature.result : signature.result.items[i];
      type = unusual_outputs_[i].value_or(type);
      const std::vector<std::string>& labels = model_.output_labels[i];
      if (!type.dimensions || type.dimensions->size() != labels.size()) continue;
      for (size_t axis = 0; axis < labels.size(); ++axis)
        (*type.dimensions)[axis].label = labels[axis];
    }
  }

  // `input`, bound to `value`.
  Atom Bind(const Atom& input, const Atom& value) {
    if (value.type() == input.type()) return value;
    const Atom bound = WithShape(input, input.shape());
    const Atoms arguments = {value, Atom::OfType(input.type())};
    builder_.Emit({bound, FindOperator("match_cast"), arguments, {}, builder_.location()});
    return bound;
  }

  Atom EmitPath(Path path, const Freedom& freedom = {}) {
    builder_.set_location({});
    Model model = model_;
    ExprMap<Expr> tied;
    for (const auto& [label, size] : ties_) {
      if (freedom.labels.contains(label)) {
        path.untied.insert(size);
      } else {
        tied.emplace(size, label);
      }
    }
    for (size_t i = 0; i < parameters_.size(); ++i) {
      const Atom& given = parameters_[i];
      model.inputs[i] = Bind(Atom::Variable(given.text(), WithValues(given.type(), tied)), given);
    }
    std::map<std::string, Atom> overridable;
    for (const Atom& input : freedom.defaults) overridable.emplace(input.text(), input);
    model.graph.weights.clear();
    for (const Atom& weight : model_.graph.weights) {
      if (const auto input = overridable.find(weight.text()); input != overridable.end()) {
        builder_.set_location({.node = weight.text(), .operation = "initializer"});
        const Atom value = CallBuiltin(builder_, builtin_name::kGivenOr,
                                       {overrides_.at(weight.text()), weight}, Type());
        model.inputs.push_back(Bind(input->second, value));
      } else {
        model.graph.weights.push_back(weight);
      }
    }
    Problems problems = problems_;
    Emitted emitted = EmitModel(model, path, builder_, problems);
    if (!path.is_general || unusual_outputs_.empty()) unusual_outputs_ = std::move(emitted.unusual);
    return emitted.result;
  }

  // A whole body, which checks the declared ranges and then does `work`.
  Block BuildChecked(absl::FunctionRef<Atom()> work) {
    return builder_.BuildBlock(parameters_, [&] {
      builder_.set_location({});
      for (const Expr& label : SignatureSymbols(model_.inputs))
        ranges_.RequireRange(builder_, label, label);
      for (const Tie& tie : ties_) ranges_.RequireRange(builder_, tie.label, tie.size);
      return work();
    });
  }

  std::optional<Block> TryPath(const Path& path, const Freedom& freedom = {}) {
    try {
      return BuildChecked([&] { return EmitPath(path, freedom); });
    } catch (const CompileError&) {
      return std::nullopt;
    }
  }

  // The likeliest to succeed come first.
  std::vector<Opening> AllOpenings() const {
    std::vector<Opening> openings;
    ExprSet labels;
    for (const Tie& tie : ties_) {
      if (labels.insert(tie.label).second) openings.emplace_back(tie.label);
    }
    for (const bool is_float : {true, false}) {
      for (const Atom& input : model_.optional_inputs) {
        if (IsFloat(input.dtype()) == is_float) openings.emplace_back(input);
      }
    }
    return openings;
  }

  // Makes the general path leave `openings` open too, if the graph can be imported so.
  bool TryOpening(std::span<const Opening> openings) {
    Freedom wider = freedom_;
    for (const Opening& opening : openings) {
      if (const Expr* label = std::get_if<Expr>(&opening)) wider.labels.insert(*label);
      if (const Atom* input = std::get_if<Atom>(&opening)) wider.defaults.insert(*input);
    }
    std::optional<Block> general = TryPath({.is_general = true}, wider);
    if (!general) return false;
    general_ = std::move(general);
    freedom_ = std::move(wider);
    return true;
  }

  // A graph needs a size or an initializer to be known if that decides a rank. Halving finds those,
  // and leaves the others open.
  void OpenMost(std::span<const Opening> openings) {
    if (openings.empty() || ++attempts_ > kMostAttempts || TryOpening(openings)) return;
    if (openings.size() == 1) return;
    OpenMost(openings.first(openings.size() / 2));
    OpenMost(openings.subspan(openings.size() / 2));
  }

  Atoms Overridable() const {
    Atoms inputs = model_.optional_inputs;
    std::erase_if(inputs, [&](const Atom& input) { return !freedom_.defaults.contains(input); });
    return inputs;
  }

  Expr IsUsualCall() {
    Exprs conditions = assumptions_;
    for (const Tie& tie : ties_) conditions.push_back(Equal(tie.size, tie.label));
    Atoms overrides;
    for (const Atom& input : Overridable()) overrides.push_back(overrides_.at(input.text()));
    if (!overrides.empty()) {
      const Atom count =
          CallBuiltin(builder_, builtin_name::kCountGiven, overrides, Type::Scalar(DType::kInt64));
      conditions.push_back(Equal(builder_.WithSymbols(count).scalar(), 0));
    }
    // Joined in pairs, since a model may have more inputs than an expression may have levels.
    for (size_t i = 0; i + 1 < conditions.size(); i += 2)
      conditions.push_back(And(conditions[i], conditions[i + 1]));
    return conditions.back();
  }

  Block BuildChoice(Block usual, Block general) {
    usual_result_ = usual.result.type();
    usual.parameters.clear();
    general.parameters.clear();
    return builder_.BuildBlock(parameters_, [&] {
      builder_.set_location({});
      for (const Atom& parameter : parameters_) builder_.Name(parameter.text(), parameter);
      return builder_.If(Atom::Scalar(IsUsualCall()), std::move(usual), std::move(general));
    });
  }

  Block BuildBody() {
    std::optional<Block> usual = TryPath({.assumptions = &assumptions_});
    if (usual) {
      OpenMost(AllOpenings());
      if (general_ || (!assumptions_.empty() && TryOpening({})))
        return BuildChoice(*std::move(usual), *std::move(general_));
      if (assumptions_.empty()) return *std::move(usual);
    } else if (!ties_.empty() && TryOpening(AllOpenings())) {
      return *std::move(general_);  // No call can have its labels agree.
    }
    return BuildChecked([&] { return EmitPath({}); });  // This reports what is wrong, if anything.
  }

  Model model_;
  DimensionRanges ranges_;
  Builder builder_;
  const Problems& problems_;
  Atoms parameters_;
  std::vector<Tie> ties_;
  std::map<std::string, Atom> overrides_;  // The parameter for each optional input.
  Exprs assumptions_;                      // Of the usual path.
  std::optional<Block> general_;
  Freedom freedom_;  // Of that path.
  int attempts_ = 0;
  std::optional<Type> usual_result_;
  std::vector<std::optional<ValueType>> unusual_outputs_;
};

}  // namespace

MainFunction BuildMain(Model model, const DimensionRanges::Ranges& ranges, const Program& program,
                       const Problems& problems) {
  return MainBuilder(std::move(model), ranges, program, problems).Build();
}

}  // namespace limber::compiler::onnx
