// Which weight belongs to which parameter, and whether it fits.

#include "compiler/frontend/script/weights.h"

#include <algorithm>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "compiler/frontend/common/dimensions.h"

namespace limber::compiler::script {
namespace {

// TVM prints `layers.0.weight` as `layers_0_weight`.
std::string Spelling(std::string name) {
  std::ranges::replace_if(name, [](char letter) { return absl::ascii_ispunct(letter); }, '_');
  return name;
}

// TVM's passes call their variables lv, gv, lv1, gv2_1 and so on.
bool IsGenerated(const std::string& name) {
  return (name.starts_with("lv") || name.starts_with("gv")) &&
         name.find_first_not_of("0123456789_", 2) == std::string::npos;
}

// Meets each `name = tuple[index]`.
void VisitFields(const Statements& body, const std::string& tuple,
                 absl::FunctionRef<void(size_t index, const std::string& name)> visit) {
  for (const Statement& statement : body) {
    const Node& value = statement.value;
    if (statement.Is(Statement::Kind::kWith)) VisitFields(statement.body, tuple, visit);
    size_t index = 0;
    if (statement.Is(Statement::Kind::kAssign) && statement.target.Is(Node::Kind::kName) &&
        value.Is(Node::Kind::kSubscript) && value[0].Is(Node::Kind::kName) &&
        value[0].text == tuple && absl::SimpleAtoi(value[1].text, &index) &&
        !IsGenerated(statement.target.text)) {
      visit(index, statement.target.text);
    }
  }
}

Atom ToConstant(const Weight& weight) {
  const Value& tensor = weight.tensor;
  if (!tensor.is_tensor()) Fail("the weight ", weight.name, " is not a tensor");
  absl::StatusOr<Value> owned = tensor.Owned();
  if (!owned.ok()) Fail(weight.name, ": ", owned.status().message());
  return Atom::Constant(*std::move(owned), weight.name);
}

}  // namespace

Weights::Weights(const std::vector<Weight>& given) {
  for (const Weight& weight : given) {
    constants_.push_back(ToConstant(weight));
    const auto [entry, is_new] = by_spelling_.emplace(Spelling(weight.name), constants_.back());
    if (!is_new) {
      Fail("the weights ", entry->second.text(), " and ", weight.name, " are both spelt ",
           entry->first, " in a script; rename one");
    }
  }
}

Atom Weights::Find(const std::string& name) const {
  const auto found = by_spelling_.find(Spelling(name));
  return found != by_spelling_.end() ? found->second : Atom();
}

Atom Weights::Take(const Atom& constant, const std::string& name, const Type& wanted) {
  if (constant.IsNone()) {
    Report(absl::StrCat(name, " is missing; it must be ", ToString(wanted)));
  } else {
    taken_.insert(constant.text());
    matches_.push_back({constant, wanted});
  }
  return constant;
}

Atom Weights::BindByName(const std::string& name, const Type& wanted) {
  if (!wanted.Is(Type::Kind::kTuple)) return Take(Find(name), name, wanted);
  Atoms fields;
  for (const Type& field : wanted.fields) {
    fields.push_back(BindByName(absl::StrCat(name, ".", fields.size()), field));
  }
  return Atom::Tuple(std::move(fields));
}

void Weights::NoteFieldNames(const Function& function, const Statements& body) {
  for (const Atom& parameter : function.body.parameters) {
    const size_t count = parameter.type().fields.size();
    if (count == 0) continue;
    std::vector<std::string>& names = field_names_[{parameter.text(), count}];
    names.resize(count);
    VisitFields(body, parameter.text(), [&](size_t index, const std::string& name) {
      if (index < count && Find(names[index]).IsNone()) names[index] = name;
    });
  }
}

// A field goes as `tuple.3`, or by a variable that is bound to it. In a tuple of all the weights, a
// field with no such variable goes by position, and so do all if no name is a weight's.
Atom Weights::BindTuple(const Atom& parameter, const Statements& body, bool is_alone) {
  const std::vector<Type>& types = parameter.type().fields;
  std::vector<std::string> names = field_names_[{parameter.text(), types.size()}];
  VisitFields(body, parameter.text(), [&](size_t index, const std::string& name) {
    if (index < names.size() && !Find(name).IsNone()) names[index] = name;
  });
  const auto path = [&](size_t i) { return absl::StrCat(parameter.text(), ".", i); };
  Atoms fields;
  std::set<std::string> claimed;
  for (size_t i = 0; i < types.size(); ++i) {
    fields.push_back(Find(path(i)));
    if (fields[i].IsNone()) fields[i] = Find(names[i]);
    if (!fields[i].IsNone()) claimed.insert(fields[i].text());
  }
  const bool has_positions = is_alone && constants_.size() == types.size();
  for (size_t i = 0; i < types.size(); ++i) {
    if (types[i].Is(Type::Kind::kTuple)) {
      fields[i] = BindByName(path(i), types[i]);
      continue;
    }
    if (fields[i].IsNone() && has_positions && (names[i].empty() || claimed.empty()) &&
        !claimed.contains(constants_[i].text())) {
      fields[i] = constants_[i];
    }
    Take(fields[i], names[i].empty() ? path(i) : names[i], types[i]);
  }
  return Atom::Tuple(std::move(fields));
}

Atoms Weights::Bind(const Atoms& parameters, const Statements& body, ExprMap<Expr>& values) {
  is_wanted_ = true;
  Atoms bound;
  for (const Atom& parameter : parameters) {
    bound.push_back(parameter.type().Is(Type::Kind::kTuple)
                        ? BindTuple(parameter, body, parameters.size() == 1)
                        : BindByName(parameter.text(), parameter.type()));
  }
  CheckTypes(values);
  return bound;
}

void Weights::CheckTypes(ExprMap<Expr>& values) {
  for (const auto& [constant, wanted] : matches_) {
    if (!wanted.IsTensor() || !wanted.dimensions || wanted.rank != constant.rank()) continue;
    for (int axis = 0; axis < wanted.rank; ++axis) {
      const Expr& size = (*wanted.dimensions)[axis];
      if (size.Is(ExprKind::kVariable)) values.emplace(size, constant.shape()[axis]);
    }
  }
  for (const auto& [constant, wanted] : std::exchange(matches_, {})) {
    const Type exact = WithValues(wanted, values);
    if (Implies(constant.type(), exact, Analyzer())) continue;
    Report(absl::StrCat(constant.text(), " is ", ToString(constant.type()), ", but must be ",
                        ToString(wanted), exact == wanted ? "" : ", here " + ToString(exact)));
  }
}

// Functions share their weights, and so their problems.
void Weights::Report(const std::string& problem) {
  if (reported_.insert(problem).second) problems_.push_back(problem);
}

void Weights::Finish() {
  if (!is_wanted_) {
    Fail(
        R"(weights are given, but no function says where its own start: R.func_attr({"num_input": N}))");
  }
  for (const Atom& constant : constants_) {
    if (!taken_.contains(constant.text()))
      Report(constant.text() + " is not a weight of any function");
  }
  if (!problems_.empty()) Fail("the weights do not fit:\n  ", absl::StrJoin(problems_, "\n  "));
}

}  // namespace limber::compiler::script
