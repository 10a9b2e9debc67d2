// Names, scopes, and the walk over an expression's syntax.

#include "compiler/frontend/script/terms/evaluator.h"

#include <algorithm>
#include <charconv>
#include <limits>
#include <optional>
#include <string_view>

#include "absl/strings/numbers.h"
#include "compiler/frontend/script/terms/vocabulary.h"

namespace limber::compiler::script {
namespace {

using Kind = Node::Kind;

constexpr std::string_view kRootPaths[] = {"R",   "T",   "I",   "tvm", "TypeVar", "range",
                                           "min", "max", "abs", "int", "float",   "..."};
constexpr std::pair<std::string_view, ExprKind> kReductions[] = {{"T.sum", ExprKind::kAdd},
                                                                 {"T.prod", ExprKind::kMultiply},
                                                                 {"T.amin", ExprKind::kMin},
                                                                 {"T.amax", ExprKind::kMax}};

bool IsRootPath(const std::string& name) {
  return std::ranges::find(kRootPaths, name) != std::end(kRootPaths);
}

// An integer too large for an int64 can only be a uint64.
Term ReadNumber(const std::string& text) {
  int base = 10;
  if (text.starts_with("0x")) base = 16;
  if (text.starts_with("0o")) base = 8;
  if (text.starts_with("0b")) base = 2;
  if (double real = 0; base == 10 && text.find_first_of(".e") != std::string::npos &&
                       absl::SimpleAtod(text, &real)) {
    return {real};
  }
  uint64_t bits = 0;
  const char* end = text.data() + text.size();
  const auto [stop, error] = std::from_chars(text.data() + (base == 10 ? 0 : 2), end, bits, base);
  if (error == std::errc::result_out_of_range) Fail("this integer does not fit in 64 bits");
  if (error != std::errc() || stop != end) Fail("'", text, "' is not a number");
  const auto value = static_cast<int64_t>(bits);
  return value >= 0 ? Term{value} : Term{Integer(DType::kUInt64, value)};
}

Term ShapeTerm(const Exprs& shape) {
  Terms dimensions;
  for (const Expr& dimension : shape) dimensions.push_back({dimension});
  return {MakeSequence(std::move(dimensions))};
}

// As in Python, a negative index counts from the end.
size_t Position(const Term& index, size_t count) {
  const int64_t given = ToInteger(index);
  const auto size = static_cast<int64_t>(count);
  if (given < -size || given >= size)
    Fail("index ", given, " is out of range for ", size, " items");
  return given < 0 ? given + size : given;
}

Atom WithoutAliases(const Builder& builder, Atom atom) {
  for (const Binding* binding = builder.FindBinding(atom);
       binding != nullptr && binding->Is("alias"); binding = builder.FindBinding(atom)) {
    atom = binding->arguments[0];
  }
  if (!atom.Is(Atom::Kind::kTuple)) return atom;
  Atoms fields;
  for (const Atom& field : atom.fields()) fields.push_back(WithoutAliases(builder, field));
  return Atom::Tuple(std::move(fields));
}

template <typename Map>
void AppendKeys(const Map& map, std::vector<std::string>& keys) {
  for (const auto& [key, value] : map) keys.push_back(key);
}

}  // namespace

Evaluator::Scope Evaluator::CloseScope(const char* why_ended) {
  Scope scope = std::move(scopes_.back());
  scopes_.pop_back();
  for (const auto& [name, term] : scope) ended_[name] = why_ended;
  return scope;
}

bool Evaluator::DefinesInOuterScope(const std::string& name) const {
  const auto defines = [&](const Scope& scope) { return scope.contains(name); };
  return !defines(scopes_.back()) && std::ranges::any_of(scopes_, defines);
}

const Term* Evaluator::Find(const std::string& name) const {
  for (size_t i = scopes_.size(); i-- > 0;) {
    if (const auto found = scopes_[i].find(name); found != scopes_[i].end()) return &found->second;
  }
  return outer_ != nullptr ? outer_->Find(name) : nullptr;
}

void Evaluator::Define(const std::string& name, Term term) {
  scopes_.back().insert_or_assign(name, std::move(term));
}

void Evaluator::Declare(const std::string& name, const Declaration& declaration) {
  if (Find(name) == nullptr) {
    Define(name, {declaration.Named(name)});
    return;
  }
  const Term known = EvaluateName(name);
  const Expr* variable = known.As<Expr>();
  for (const Evaluator* evaluator = this; evaluator != nullptr; evaluator = evaluator->outer_) {
    const auto fixed = evaluator->fixed_.find(name);
    if (variable != nullptr && fixed != evaluator->fixed_.end() && fixed->second == *variable)
      return;
  }
  if (variable == nullptr || !variable->Is(ExprKind::kVariable)) {
    Fail("cannot declare '", name, "', which is already ", Describe(known));
  }
  if ((*variable)->dtype != declaration.dtype) {
    Fail("'", name, "' is declared as ", std::string(Name(declaration.dtype)), ", but is already ",
         std::string(Name((*variable)->dtype)));
  }
}

void Evaluator::Fix(const std::string& name, const Expr& value) {
  fixed_.emplace(name, value);
  Define(name, {value});
}

void Evaluator::DeclareTypeParameters(const Statement& definition) {
  for (const auto& [name, annotation] : definition.type_parameters) {
    std::optional<Declaration> declaration = Declaration{DType::kInt64, true};
    if (annotation && PathOf(*annotation) != "int")
      declaration = ScalarAnnotation(Evaluate(*annotation));
    if (!declaration)
      FailAt(name.location(), "a type parameter stands for an integer, like `n: int`");
    Define(name.text, {declaration->Named(name.text)});
  }
}

void Evaluator::Unpack(const Node& target, const Term& term,
                       absl::FunctionRef<void(const Node&, const Term&)> assign) {
  if (target.Is(Kind::kName)) {
    Locating(target.location(), [&] { assign(target, term); });
    return;
  }
  if (!target.Is(Kind::kSequence)) FailAt(target.location(), "only a name can be assigned to here");
  const Atom* tuple = term.As<Atom>();
  if (tuple != nullptr && !tuple->type().Is(Type::Kind::kTuple)) tuple = nullptr;
  const size_t count = tuple != nullptr ? tuple->type().fields.size() : ToItems(term).size();
  if (count != target.children.size()) {
    FailAt(target.location(), "cannot unpack ", count, " values into ", target.children.size(),
           " names");
  }
  for (size_t i = 0; i < count; ++i) {
    if (tuple != nullptr && target[i].Is(Kind::kName)) {
      Define(target[i].text, {Emit("tuple_item", {*tuple, Atom::Scalar(i)}, target[i].text)});
    } else if (tuple != nullptr) {
      Unpack(target[i], {Emit("tuple_item", {*tuple, Atom::Scalar(i)})}, assign);
    } else {
      Unpack(target[i], ToItems(term)[i], assign);
    }
  }
}

std::string Evaluator::PathOf(const Node& node) const {
  if (node.Is(Kind::kCall)) return node[0].Is(Kind::kCall) ? "" : PathOf(node[0]);
  if (node.Is(Kind::kAttribute)) {
    // A dimension may well be called T, and `T.int64` is still the language's.
    if (node[0].Is(Kind::kName) &&
        (node[0].text == "T" || node[0].text == "R" || node[0].text == "I")) {
      return node[0].text + "." + node.text;
    }
    const std::string prefix = node[0].Is(Kind::kCall) ? "" : PathOf(node[0]);
    return prefix.empty() || prefix == "cls" ? "" : prefix + "." + node.text;
  }
  if (!node.Is(Kind::kName)) return "";
  const Term* term = Find(node.text);
  if (term == nullptr) return IsRootPath(node.text) ? node.text : "";
  return term->As<Path>() != nullptr ? term->As<Path>()->text : "";
}

Term Evaluator::Evaluate(const Node& node, const std::string& name) {
  Location outer = std::exchange(location_, node.location());
  ++open_expressions_;
  Term term = Locating(node.location(), [&] { return EvaluateUnlocated(node, name); });
  // A named part may load from memory, which the next statement could change.
  if (--open_expressions_ == 0) {
    for (const std::string& part : std::exchange(named_parts_, {})) scopes_.back().erase(part);
  }
  location_ = std::move(outer);
  return term;
}

Terms Evaluator::EvaluateChildren(const Node& node) {
  Terms terms;
  for (const Node& child : node.children) terms.push_back(Evaluate(child));
  return terms;
}

Term Evaluator::EvaluateUnlocated(const Node& node, const std::string& name) {
  switch (node.kind) {
    case Kind::kName:
      return EvaluateName(node.text);
    case Kind::kNumber:
      return ReadNumber(node.text);
    case Kind::kString:
      return {Atom::String(node.text)};
    case Kind::kAttribute:
      return EvaluateAttribute(node);
    case Kind::kCall:
      return EvaluateCall(node, name);
    case Kind::kSubscript:
      return EvaluateSubscript(node, name);
    case Kind::kSequence:
      return {MakeSequence(EvaluateChildren(node))};
    case Kind::kDictionary:
      return {Dictionary{MakeSequence(EvaluateChildren(node))}};
    case Kind::kUnary:
      // The lowest int64 is the one literal whose digits alone are out of range.
      if (node.text == "-" && node[0].Is(Kind::kNumber) && node[0].text == "9223372036854775808") {
        return {std::numeric_limits<int64_t>::min()};
      }
      return ApplyUnary(*this, node.text, Evaluate(node[0]), name);
    case Kind::kBinary: {
      const Terms operands = EvaluateChildren(node);
      return ApplyBinary(*this, node.text, operands[0], operands[1], name);
    }
    case Kind::kComparison:
      return EvaluateComparison(node, name);
    case Kind::kConditional: {
      Terms parts = EvaluateChildren(node);
      std::swap(parts[0], parts[1]);
      return CallPath(*this, {"T.if_then_else", std::move(parts)}, name);
    }
    case Kind::kNamed:
      Define(node.text, Evaluate(node[0]));
      named_parts_.push_back(node.text);
      return EvaluateName(node.text);
    case Kind::kSlice:
      Fail("slices are not supported; R.strided_slice takes part of a tensor");
    case Kind::kKeyword:
    case Kind::kGenerator:
      break;
  }
  Fail("only T.sum, T.prod, T.amin and T.amax take a generator");
}

Term Evaluator::EvaluateName(const std::string& name) {
  if (name == "True" || name == "False") return {name == "True"};
  if (name == "None") return {};
  if (const Term* term = Find(name)) {
    // Each function gets its own variable for one that is declared outside them all.
    const Declaration* declaration = term->As<Declaration>();
    return declaration != nullptr ? scopes_[0][name] = {declaration->Named(name)} : *term;
  }
  if (IsRootPath(name)) return {Path{name}};
  if (!ended_.contains(name) && members_->contains(name)) return {members_->at(name).global};
  FailUnknownName(name);
}

void Evaluator::FailUnknownName(const std::string& name) const {
  std::vector<std::string> names;
  for (const Evaluator* evaluator = this; evaluator != nullptr; evaluator = evaluator->outer_) {
    if (evaluator->ended_.contains(name)) Fail("'", name, "' ", evaluator->ended_.at(name));
    for (const Scope& scope : evaluator->scopes_) AppendKeys(scope, names);
  }
  if (name == "metadata") {
    Fail("the table of constants is missing; print the module with .script(show_meta=True)");
  }
  if (name == "cls") Fail("'cls' is not defined; start the function with `cls = Module`");
  const std::string suggestion = Suggestion(name, names);
  Fail("'", name, "' is not defined",
       !suggestion.empty() ? suggestion
                           : ". If it is a Python value from outside the module, print the module "
                             "with .script(show_meta=True) and use that text");
}

Term Evaluator::EvaluateAttribute(const Node& node) {
  if (std::string path = PathOf(node); !path.empty()) return {Path{std::move(path)}};
  const Term object = Evaluate(node[0]);
  if (object.IsPath("cls")) {
    if (members_->contains(node.text)) return {members_->at(node.text).global};
    std::vector<std::string> names;
    AppendKeys(*members_, names);
    Fail("the module has no function '", node.text, "'", Suggestion(node.text, names));
  }
  const Buffer* buffer = object.As<Buffer>();
  const Atom* atom = object.As<Atom>();
  if (buffer != nullptr || (atom != nullptr && atom->type().IsTensor())) {
    if (node.text == "shape")
      return ShapeTerm(buffer != nullptr ? (*buffer)->shape : atom->shape());
    if (node.text == "dtype")
      return {Atom::OfDType(buffer != nullptr ? (*buffer)->dtype : atom->dtype())};
  }
  Fail(Describe(object), " has no attribute '", node.text, "'");
}

Arguments Evaluator::EvaluateArguments(const Node& call) {
  Arguments arguments = {PathOf(call)};
  for (size_t i = 1; call.Is(Kind::kCall) && i < call.children.size(); ++i) {
    if (call[i].Is(Kind::kKeyword)) {
      arguments.keywords.emplace_back(call[i].text, Evaluate(call[i][0]));
    } else if (arguments.keywords.empty()) {
      arguments.positional.push_back(Evaluate(call[i]));
    } else {
      FailAt(call[i].location(), "a positional argument cannot follow a keyword");
    }
  }
  return arguments;
}

Term Evaluator::EvaluateCall(const Node& node, const std::string& name) {
  if (const std::string path = PathOf(node); !path.empty()) {
    if (node.children.size() == 2 && node[1].Is(Kind::kGenerator))
      return EvaluateReduction(path, node[1]);
    return CallPath(*this, EvaluateArguments(node), name);
  }
  const Term callee = Evaluate(node[0]);
  const Arguments arguments = EvaluateArguments(node);
  if (!callee.Is(Atom::Kind::kVariable) && !callee.Is(Atom::Kind::kGlobal)) {
    Fail(Describe(callee), " cannot be called");
  }
  if (!arguments.keywords.empty()) Fail("a function takes its arguments by position");
  Atoms passed = ToAtom({MakeSequence(arguments.positional)}).fields();
  if (callee.Is(Atom::Kind::kGlobal)) DropWeights(callee.As<Atom>()->text(), passed);
  return {Emit("call", {*callee.As<Atom>(), Atom::Tuple(std::move(passed))}, name)};
}

// A callee has its bound weights built in, so a call that passes any others cannot be honoured.
void Evaluator::DropWeights(const std::string& callee, Atoms& arguments) const {
  const Member& member = members_->at(callee);
  const Atoms& weights = member.weights;
  if (weights.empty() || builder_ == nullptr) return;
  const size_t input_count = member.global.type().fields.size() - 1;
  if (arguments.size() != input_count + weights.size()) {
    Fail(callee, " takes ", input_count + weights.size(), " arguments, but is given ",
         arguments.size());
  }
  for (size_t i = 0; i < weights.size(); ++i) {
    if (WithoutAliases(*builder_, arguments[input_count + i]) != weights[i]) {
      Fail("argument ", input_count + i, " of ", callee,
           " is a bound weight, so a caller must pass its own weight of the same name");
    }
  }
  arguments.resize(input_count);
}

Term Evaluator::EvaluateReduction(const std::string& path, const Node& generator) {
  const auto* reduction =
      std::ranges::find(kReductions, path, [](auto& entry) { return entry.first; });
  if (reduction == std::end(kReductions)) return Evaluate(generator);
  if (PathOf(generator[1]) != "range") Fail("a reduction runs over range(extent)");
  const Expr extent = ToIndex(EvaluateArguments(generator[1]).Only("stop"));
  const Expr variable = Symbol(generator.text);
  OpenScope();
  Define(generator.text, {variable});
  const Expr body = ToScalar(Evaluate(generator[0]));
  CloseScope("is local to its reduction");
  return {Reduce(reduction->second, variable, extent, body)};
}

Term Evaluator::EvaluateSubscript(const Node& node, const std::string& name) {
  const Term object = Evaluate(node[0]);
  Term index = Evaluate(node[1]);
  const auto indices = [&] {
    return index.As<Sequence>() != nullptr ? ToItems(index) : Terms{index};
  };
  if (object.IsPath("T.let")) return index;
  if (object.IsPath("T.Buffer")) return CallPath(*this, {"T.Buffer", indices()}, name);
  if (const Buffer* buffer = object.As<Buffer>()) {
    Exprs exprs;
    for (const Term& term : indices()) exprs.push_back(ToIndex(term));
    if (exprs.size() != (*buffer)->shape.size()) {
      Fail((*buffer)->name, " has ", (*buffer)->shape.size(), " dimensions, but is given ",
           exprs.size(), " indices");
    }
    return {Load(*buffer, std::move(exprs))};
  }
  if (object.As<Sequence>() != nullptr)
    return ToItems(object)[Position(index, ToItems(object).size())];
  if (object.As<Dictionary>() != nullptr) return LookUp(object, ToText(index));
  const Atom* atom = object.As<Atom>();
  if (atom == nullptr) Fail(Describe(object), " cannot be indexed");
  const Type& type = atom->type();
  if (type.Is(Type::Kind::kShape)) {
    const Exprs values = ToShape(object);
    return {values[Position(index, values.size())]};
  }
  const Expr position = type.Is(Type::Kind::kTuple) ? Expr(Position(index, type.fields.size()))
                                                    : Expr(ToInteger(index));
  return {Emit("tuple_item", {*atom, Atom::Scalar(position)}, name)};
}

Term Evaluator::EvaluateComparison(const Node& node, const std::string& name) {
  Term left = Evaluate(node[0]);
  Term all;
  for (size_t i = 1; i < node.children.size(); ++i) {
    Term right = Evaluate(node[i][0]);
    const Term link = ApplyBinary(*this, node[i].text, left, right, name);
    all = i == 1 ? link : ApplyBinary(*this, "and", all, link, name);
    left = std::move(right);
  }
  return all;
}

Expr Evaluator::ToScalar(const Term& term) {
  if (const bool* flag = term.As<bool>()) return Boolean(*flag);
  if (const int64_t* integer = term.As<int64_t>()) return *integer;
  if (const double* real = term.As<double>()) return Real(DType::kFloat32, *real);
  if (const Expr* expr = term.As<Expr>()) return *expr;
  if (!term.IsScalar()) Fail("expected a scalar, but got ", Describe(term));
  const Atom& atom = *term.As<Atom>();
  if (builder_ == nullptr) return atom.scalar();
  builder_->set_location(location_);
  return builder_->WithSymbols(atom).scalar();
}

Expr Evaluator::ToIndex(const Term& term) {
  const Expr expr = ToScalar(term);
  if (!IsInteger(expr->dtype)) Fail("expected an integer, but got ", Describe(term));
  return Cast(DType::kInt64, expr);
}

void Evaluator::DeclareNamesIn(const Node& node, bool is_size) {
  if (node.Is(Kind::kName)) {
    const Term* known = Find(node.text);
    if (known == nullptr || (!known->IsScalar() && known->As<Declaration>() == nullptr)) {
      Define(node.text, {Declaration{DType::kInt64, is_size}.Named(node.text)});
    }
  }
  for (size_t i = node.Is(Kind::kCall) ? 1 : 0; i < node.children.size(); ++i) {
    DeclareNamesIn(node[i], is_size);
  }
}

Expr Evaluator::ToSymbolic(const Term& term, bool is_size) {
  if (!term.Is(Atom::Kind::kString)) return is_size ? ToIndex(term) : ToScalar(term);
  const std::string& text = ToText(term);
  if (!in_signature_) {
    Fail("only a signature may quote a dimension; declare `n = T.int64()` and write ", text,
         " without quotes");
  }
  // Strings do not nest, and a place within one is no place in the script.
  in_signature_ = false;
  try {
    const Node node = ParseExpression(text);
    DeclareNamesIn(node, is_size);
    const Expr expr = ToSymbolic(Evaluate(node), is_size);
    in_signature_ = true;
    return expr;
  } catch (const CompileError& error) {
    Fail("in \"", text, "\": ", error.what());
  }
}

Exprs Evaluator::ToShape(const Term& term) {
  const Atom* atom = term.As<Atom>();
  if (atom != nullptr && atom->type().Is(Type::Kind::kShape) && !atom->Is(Atom::Kind::kType)) {
    return builder_ != nullptr ? builder_->WithSymbols(*atom).shape() : atom->shape();
  }
  if (term.IsScalar() || term.Is(Atom::Kind::kString)) return ToShape({MakeSequence({term})});
  Exprs shape;
  for (const Term& dimension : ToItems(term)) shape.push_back(ToSymbolic(dimension));
  return shape;
}

Atom Evaluator::ToAtom(const Term& term) {
  if (const Atom* atom = term.As<Atom>()) return *atom;
  if (const double* real = term.As<double>()) return Atom::Float(*real);
  if (term.IsScalar()) return Atom::Scalar(ToScalar(term));
  if (const Path* path = term.As<Path>()) {
    const std::optional<DType> dtype = DTypeOfPath(path->text);
    return dtype ? Atom::OfDType(*dtype) : Atom::OfType(ToType(*this, term));
  }
  if (term.As<Sequence>() == nullptr) Fail("expected a Relax value, but got ", Describe(term));
  Atoms fields;
  std::vector<const Type*> types;
  for (const Term& item : ToItems(term)) {
    fields.push_back(ToAtom(item));
    types.push_back(&fields.back().type());
  }
  CheckTupleSize(types);
  return Atom::Tuple(std::move(fields));
}

void Evaluator::EmitThrough(Builder* builder, std::function<void(const Binding&)> check) {
  builder_ = builder;
  check_ = std::move(check);
}

Atom Evaluator::Emit(const std::string& operator_name, Atoms arguments, const std::string& name,
                     const Builder::Keywords& keywords) {
  if (builder_ == nullptr)
    Fail("only the body of an R.function can apply operators or call functions");
  builder_->set_location(location_);
  Atom variable = builder_->Call(operator_name, std::move(arguments), keywords, name);
  if (const Binding* binding = builder_->FindBinding(variable)) check_(*binding);
  return variable;
}

}  // namespace limber::compiler::script
