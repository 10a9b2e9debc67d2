// The statements of a Relax function, and the rules on scope and purity that leave no trace in the
// IR.

#include "compiler/frontend/script/function_reader.h"

#include <algorithm>
#include <utility>

#include "compiler/frontend/script/terms/vocabulary.h"
#include "compiler/ir/arith/traverse.h"
#include "compiler/ir/graph/purity.h"

namespace limber::compiler::script {
namespace {

using Kind = Statement::Kind;

bool Mentions(const Statements& syntax, const std::string& name) {
  bool found = false;
  VisitNodes(syntax,
             [&](const Node& node) { found |= node.Is(Node::Kind::kName) && node.text == name; });
  return found;
}

// Meets the symbols of a value's type. Those of a callable are its own.
void VisitSymbols(const Type& type, absl::FunctionRef<void(const Expr&)> visit) {
  if (type.Is(Type::Kind::kCallable)) return;
  for (const Type& field : type.fields) VisitSymbols(field, visit);
  for (const Expr& dimension : type.dimensions.value_or(Exprs())) {
    for (const Expr& symbol : FreeVariables(dimension)) visit(symbol);
  }
}

// Whether assigning `term` emits a binding. Anything else is only given a name.
bool IsValue(const Term& term) {
  if (term.As<Sequence>() != nullptr) return std::ranges::any_of(ToItems(term), IsValue);
  return term.Is(Atom::Kind::kVariable) || term.Is(Atom::Kind::kConstant) ||
         term.Is(Atom::Kind::kShape) || term.Is(Atom::Kind::kScalar);
}

// A tuple of constants as Python's own, so that indexing it gives the constant itself.
Term Spread(const Atom& value) {
  if (!value.Is(Atom::Kind::kTuple)) return {value};
  Terms items;
  for (const Atom& field : value.fields()) items.push_back(Spread(field));
  return {MakeSequence(std::move(items))};
}

Exprs NewSymbols(Builder& builder, const std::string& owner, int count) {
  Exprs symbols;
  for (int i = 0; i < count; ++i)
    symbols.push_back(builder.NewSymbol(absl::StrCat(owner, "_dim", i)));
  return symbols;
}

// Whether a caller could apply no operator to some part of such a result. Only then does a declared
// type give way to the body's, which later passes may sharpen.
bool IsVague(const Type& type) {
  if (type.Is(Type::Kind::kAny) || (type.IsTensor() && !type.dtype)) return true;
  if (type.IsTensor() || type.Is(Type::Kind::kShape)) return type.rank < 0;
  if (type.Is(Type::Kind::kCallable) && type.fields.empty()) return true;
  return std::ranges::any_of(type.fields, IsVague);
}

// The name that a branch ends by binding.
const std::string& ResultName(std::span<const Statement> branch, const Location& location) {
  if (branch.empty()) FailAt(location, "each branch must end by binding a name");
  const Statement& last = branch.back();
  if (last.Is(Kind::kIf)) return ResultName(last.body, last.location);
  if (last.Is(Kind::kReturn)) {
    FailAt(last.location,
           "a branch cannot return; bind a name in both, and return it after the if");
  }
  if ((!last.Is(Kind::kAssign) && !last.Is(Kind::kFunction)) ||
      !last.target.Is(Node::Kind::kName)) {
    FailAt(last.location, "each branch must end by binding a name");
  }
  return last.target.text;
}

}  // namespace

FunctionReader::FunctionReader(const Statement& definition, const Evaluator& outer,
                               Builder& builder)
    : definition_(definition), builder_(builder), evaluator_(&outer) {
  function_.name = definition.target.text;
  function_.location = definition.target.location();
  Locating(definition.location, [&] { ReadDecorator(); });
  ReadSignature();
}

void FunctionReader::ReadDecorator() {
  Arguments arguments = evaluator_.EvaluateArguments(definition_.decorators[0]);
  arguments.Ignore({"check_well_formed"});
  const Terms options = arguments.Bind({"pure", "private"}, 0);
  function_.is_pure = IsNone(options[0]) || ToBool(options[0]);
  function_.is_private = !IsNone(options[1]) && ToBool(options[1]);
}

Type FunctionReader::ReadType(const Node& annotation) {
  return Locating(annotation.location(),
                  [&] { return ToType(evaluator_, evaluator_.Evaluate(annotation)); });
}

// A declaration at the top level of the body also serves the signature.
void FunctionReader::DeclareAhead(const std::set<std::string>& mentioned) {
  const auto declare = [&](const Node& target, const Node& value) {
    if (!target.Is(Node::Kind::kName) || !mentioned.contains(target.text) ||
        evaluator_.PathOf(value) != "T.int64" || value.children.size() != 1)
      return;
    const Term term = evaluator_.Evaluate(value);
    if (term.As<Declaration>() != nullptr && evaluator_.Find(target.text) == nullptr) {
      evaluator_.Declare(target.text, *term.As<Declaration>());
    }
  };
  for (const Statement& statement : definition_.body) {
    if (!statement.Is(Kind::kAssign)) continue;
    const Node& target = statement.target;
    const Node& value = statement.value;
    declare(target, value);
    if (!target.Is(Node::Kind::kSequence) || !value.Is(Node::Kind::kSequence)) continue;
    for (size_t i = 0; i < std::min(target.children.size(), value.children.size()); ++i) {
      declare(target[i], value[i]);
    }
  }
}

void FunctionReader::ReadSignature() {
  evaluator_.DeclareTypeParameters(definition_);
  evaluator_.set_in_signature(true);
  std::set<std::string> mentioned;
  const auto note_names = [&](const std::optional<Node>& annotation) {
    if (!annotation) return;
    VisitNodes(*annotation, [&](const Node& node) {
      if (node.Is(Node::Kind::kName)) mentioned.insert(node.text);
    });
  };
  for (const Annotated& parameter : definition_.parameters) note_names(parameter.annotation);
  note_names(definition_.annotation);
  DeclareAhead(mentioned);

  for (const auto& [name, annotation] : definition_.parameters) {
    if (!annotation) FailAt(name.location(), "parameter '", name.text, "' needs a type annotation");
    Type type = ReadType(*annotation);
    // An integer that later annotations use gets a symbol for its value.
    if (type == Type::Scalar(DType::kInt64) && mentioned.contains(name.text)) {
      type = Type::ScalarWithValue(Variable(name.text, DType::kInt64));
      evaluator_.Define(name.text, {Atom::Scalar(type.dimensions->front())});
    }
    if (type.Is(Type::Kind::kShape) && type.rank >= 0 && mentioned.contains(name.text) &&
        evaluator_.Find(name.text) == nullptr) {
      if (!type.dimensions) type = Type::Shape(NewSymbols(builder_, name.text, type.rank));
      evaluator_.Define(name.text, {Atom::Shape(*type.dimensions)});
    }
    function_.body.parameters.push_back(builder_.NewVariable(name.text, std::move(type)));
  }
  if (definition_.annotation) function_.result_type = ReadType(*definition_.annotation);
  evaluator_.set_in_signature(false);
}

Atoms FunctionReader::Specialize(DimensionRanges& ranges, Weights* weights) {
  Atoms& parameters = function_.body.parameters;
  const Exprs symbols = function_.is_private ? Exprs() : SignatureSymbols(parameters);
  ExprMap<Expr> values = ranges.FixedValues(symbols);
  VisitAttributes([&](const std::string& key, const Term& value) {
    if (key != "num_input" || weights == nullptr) return;
    const Atoms bound(parameters.begin() + ReadInputCount(value), parameters.end());
    weights_ = weights->Bind(bound, definition_.body, values);
    parameters.resize(parameters.size() - bound.size());
  });
  ranges_ = &ranges;
  for (const Expr& symbol : symbols) {
    const DimensionRange* range = ranges.Find(symbol);
    if (range != nullptr && range->is_untied) {
      Fail("only an ONNX label can be untied; in a script, give the dimensions that share '",
           symbol->text, "' names of their own");
    }
    ranged_symbols_.emplace_back(symbol, Substitute(symbol, values));
  }
  for (const auto& [symbol, value] : values) evaluator_.Fix(symbol->text, value);
  for (Atom& parameter : parameters) {
    parameter = Atom::Variable(parameter.text(), WithValues(parameter.type(), values));
  }
  function_.result_type = WithValues(function_.result_type, values);
  return weights_;
}

void FunctionReader::CheckSignature() {
  const auto check = [&](const Type& type, const Location& location) {
    VisitSymbols(type, [&](const Expr& symbol) {
      if (builder_.IsDefined(symbol)) return;
      FailAt(location, "nothing gives '", symbol->text,
             "' a value: it must be a whole dimension of some parameter");
    });
  };
  for (size_t i = 0; i < function_.body.parameters.size(); ++i) {
    check(function_.body.parameters[i].type(), definition_.parameters[i].name.location());
  }
  if (definition_.annotation) check(function_.result_type, definition_.annotation->location());
}

Function FunctionReader::ReadBody() {
  const Atoms parameters = function_.body.parameters;
  builder_.set_location(function_.location);
  function_.body = builder_.BuildBlock(parameters, [&] {
    CheckSignature();
    Locating(function_.location, [&] {
      for (const auto& [symbol, value] : ranged_symbols_)
        ranges_->RequireRange(builder_, symbol, value);
    });
    ReadAttributes();
    DefineParameters();
    evaluator_.EmitThrough(&builder_, [this](const Binding& binding) {
      CheckEffects(binding);
      is_lowered_ |= binding.op->is_lowered;
    });
    ReadStatements(definition_.body);
    if (!result_) FailAt(function_.location, function_.name, " must end with a return");
    return *result_;
  });
  function_.body.result_location = return_location_;
  retyping_.Apply(function_.body);
  if (!result_type_is_fixed_) {
    ExprSet symbols;
    for (const Atom& parameter : parameters) {
      VisitSymbols(parameter.type(), [&](const Expr& symbol) { symbols.insert(symbol); });
    }
    const Type inferred = EraseUndefined(function_.body.result.type(), [&](const Expr& symbol) {
      return symbols.contains(symbol) || builder_.IsDefined(symbol);
    });
    if (IsVague(function_.result_type) && Implies(inferred, function_.result_type, Analyzer())) {
      function_.result_type = inferred;
    }
  }
  return std::move(function_);
}

void FunctionReader::DefineParameters() {
  Atoms values = function_.body.parameters;
  values.insert(values.end(), weights_.begin(), weights_.end());
  std::set<std::string> names;
  for (size_t i = 0; i < definition_.parameters.size(); ++i) {
    const Node& name = definition_.parameters[i].name;
    if (!names.insert(name.text).second)
      FailAt(name.location(), "two parameters are called '", name.text, "'");
    evaluator_.Define(name.text, Spread(values[i]));
    builder_.set_location(function_.location);
    builder_.Name(name.text, values[i]);
  }
}

// They hold for the whole function, wherever in its body they stand.
void FunctionReader::VisitAttributes(
    absl::FunctionRef<void(const std::string&, const Term&)> visit) {
  std::set<std::string> keys;
  for (const Statement& statement : definition_.body) {
    if (!statement.Is(Kind::kExpression) || evaluator_.PathOf(statement.value) != "R.func_attr")
      continue;
    builder_.set_location(statement.location);
    Locating(statement.location, [&] {
      const Term attributes = evaluator_.EvaluateArguments(statement.value).Only("attrs");
      for (const auto& [key, value] : ToEntries(attributes)) {
        if (!keys.insert(key).second) Fail("the attribute '", key, "' is given twice");
        visit(key, value);
      }
    });
  }
}

void FunctionReader::ReadAttributes() {
  VisitAttributes([this](const std::string& key, const Term& value) { ReadAttribute(key, value); });
}

int FunctionReader::ReadInputCount(const Term& value) const {
  const int64_t count = ToInteger(value);
  if (count < 0 || count > std::ssize(definition_.parameters)) {
    Fail("num_input is ", count, ", but there are ", definition_.parameters.size(), " parameters");
  }
  return static_cast<int>(count);
}

// Other attributes are for other compilers' passes.
void FunctionReader::ReadAttribute(const std::string& key, const Term& value) {
  if (key == "num_input") {
    function_.input_count = ReadInputCount(value);
  } else if (key == "relax.force_pure") {
    is_forced_pure_ = ToBool(value);
    if (is_forced_pure_ && !function_.is_pure) Fail("relax.force_pure contradicts pure=False");
  } else if (key == "global_symbol") {
    if (function_.is_private) Fail("a private function cannot have a global_symbol");
    if (ToText(value) != function_.name)
      Fail("global_symbol must be the function's name, ", function_.name);
  } else if (key == "tir_var_upper_bound" || key == "tir_var_lower_bound") {
    for (const auto& [name, bound] : ToEntries(value)) {
      ReadBound(name, ToInteger(bound), key == "tir_var_upper_bound");
    }
  } else if (key == "tir_non_negative_var") {
    for (const Term& name : ToItems(value)) ReadBound(ToText(name), 0, /*is_upper=*/false);
  }
}

// Front ends give every function of a model the same bounds, so a name may be absent from this one.
void FunctionReader::ReadBound(const std::string& name, int64_t bound, bool is_upper) {
  const Term* term = evaluator_.Find(name);
  if (term == nullptr || !term->IsScalar()) return;
  const Expr symbol = evaluator_.ToIndex(*term);
  if (symbol.AsInteger() || builder_.IsDefined(symbol)) {
    RequireBound(builder_, name, symbol, bound, is_upper);
  }
}

void FunctionReader::CheckEffects(const Binding& binding) const {
  const std::string callee =
      binding.Is("call") ? binding.arguments[0].text() : "R." + binding.op->name;
  if (in_dataflow_ && !IsDataflow(builder_.program(), binding)) {
    Fail(callee, " has side effects, so it cannot be called in a dataflow block");
  }
  if (function_.is_pure && !is_forced_pure_ && IsImpure(builder_.program(), binding)) {
    Fail(callee, " has side effects, so ", function_.name,
         " must be marked @R.function(pure=False)");
  }
}

void FunctionReader::ReadStatements(std::span<const Statement> statements) {
  for (const Statement& statement : statements) {
    if (result_) FailAt(statement.location, "nothing can follow the return");
    if (outputs_) FailAt(statement.location, "nothing can follow R.output in its block");
    evaluator_.set_location(statement.location);
    Locating(statement.location, [&] { ReadStatement(statement); });
    NoteNames(statement);
  }
}

void FunctionReader::NoteNames(const Statement& statement) {
  const auto note = [&](const std::string& name) {
    const Term* term = evaluator_.Find(name);
    if (term == nullptr || !term->Is(Atom::Kind::kVariable)) return;
    builder_.set_location(statement.location);
    builder_.Name(name, *term->As<Atom>());
  };
  if (statement.Is(Kind::kIf)) note(ResultName(statement.body, statement.location));
  if (!statement.Is(Kind::kAssign) && !statement.Is(Kind::kFunction)) return;
  VisitNodes(statement.target, [&](const Node& node) {
    if (node.Is(Node::Kind::kName)) note(node.text);
  });
}

void FunctionReader::ReadStatement(const Statement& statement) {
  const std::string path = evaluator_.PathOf(statement.value);
  switch (statement.kind) {
    case Kind::kExpression:
      if (path == "R.output" && in_dataflow_) {
        ReadOutputs(statement.value);
      } else if (path != "R.func_attr" || in_dataflow_ || in_branch_) {
        ReadExpressionStatement(statement.value);
      }
      return;
    case Kind::kAssign:
      ReadAssignment(statement);
      return;
    case Kind::kReturn:
      ReadReturn(statement);
      return;
    case Kind::kIf: {
      const std::string& name = ResultName(statement.body, statement.location);
      evaluator_.Define(name, {ReadIf(statement, name)});
      return;
    }
    case Kind::kWith:
      if (path != "R.dataflow" && path != "R.fused")
        Fail("in a Relax function, 'with' takes R.dataflow()");
      path == "R.fused" ? ReadFused(statement) : ReadDataflow(statement);
      return;
    case Kind::kFunction:
      ReadLocalFunction(statement);
      return;
    case Kind::kFor:
      Fail("a Relax function has no loops; write this one as recursion, or in a T.prim_func");
    case Kind::kAssert:
      Fail("a Relax function asserts with R.assert_op");
    case Kind::kClass:
      Fail("a class cannot be defined inside a function");
  }
}

void FunctionReader::ReadExpressionStatement(const Node& expression) {
  const Term term = evaluator_.Evaluate(expression, "_");
  if (IsNone(term)) return;
  if (term.Is(Atom::Kind::kVariable)) {
    const Atom& variable = *term.As<Atom>();
    const Binding* binding = builder_.FindBinding(variable);
    const bool is_for_effect = binding != nullptr && IsImpure(builder_.program(), *binding);
    if (variable.type() == Type::Tuple({}) || (is_for_effect && variable.type() == Type())) return;
  }
  Fail("this gives ", Describe(term), ", which is dropped; bind it to a name");
}

void FunctionReader::ReadOutputs(const Node& call) {
  std::set<std::string> names;
  for (size_t i = 1; i < call.children.size(); ++i) {
    if (!call[i].Is(Node::Kind::kName) || !evaluator_.innermost_scope().contains(call[i].text)) {
      FailAt(call[i].location(),
             "R.output takes the names of variables bound in its dataflow block");
    }
    names.insert(call[i].text);
  }
  outputs_ = std::move(names);
}

// On its own, a number is a constant tensor.
Atom FunctionReader::ToValue(const Term& term) {
  return term.IsNumber() ? MakeConstant({"R.const", {term}}) : evaluator_.ToAtom(term);
}

void FunctionReader::Assign(const std::string& name, const Term& term) {
  if (const Declaration* declaration = term.As<Declaration>()) {
    evaluator_.Declare(name, *declaration);
  } else if (term.IsNumber() || IsValue(term)) {
    evaluator_.Define(name, {evaluator_.Emit("alias", {ToValue(term)}, name)});
  } else {
    evaluator_.Define(name, term);
  }
}

void FunctionReader::ReadAssignment(const Statement& statement) {
  const Node& target = statement.target;
  if (!target.Is(Node::Kind::kName)) {
    if (statement.annotation) Fail("only a single name can be annotated");
    evaluator_.Unpack(target, evaluator_.Evaluate(statement.value),
                      [this](const Node& name, const Term& part) { Assign(name.text, part); });
    return;
  }
  const Term term = evaluator_.Evaluate(statement.value, target.text);
  const bool is_bound = term.Is(Atom::Kind::kVariable) && !statement.value.Is(Node::Kind::kName);
  if (is_bound || evaluator_.PathOf(statement.value).ends_with(".meta_var")) {
    evaluator_.Define(target.text, term);
  } else {
    Assign(target.text, term);
  }
  if (!statement.annotation) return;
  const Atom value = evaluator_.ToAtom(evaluator_.Evaluate(target));
  if (const Atom cast = Annotate(statement, value, target.text); cast != value) {
    evaluator_.Define(target.text, {cast});
  }
}

Atom FunctionReader::Annotate(const Statement& assignment, const Atom& value,
                              const std::string& name) {
  if (!assignment.annotation) return value;
  const Type type = ReadType(*assignment.annotation);
  if (evaluator_.PathOf(assignment.value) == "R.match_cast" && type != value.type()) {
    Fail("the annotation ", ToString(type), " differs from the type of its match_cast, ",
         ToString(value.type()));
  }
  builder_.set_location(assignment.location);
  const Binding* binding = builder_.FindBinding(value);
  if (binding != nullptr && binding->location.line >= assignment.location.line) {
    retyping_.Note(value, type, builder_.analyzer());
  }
  return Conform(value, type, name, "the annotation");
}

Atom FunctionReader::Conform(const Atom& value, const Type& type, const std::string& name,
                             const char* what) {
  if (value.Is(Atom::Kind::kType)) Fail("a type is not a value");
  if (Implies(value.type(), type, builder_.analyzer())) return value;
  if (Contradicts(value.type(), type, builder_.analyzer())) {
    Fail(what, " is ", ToString(type), ", but the value is ", ToString(value.type()));
  }
  // Such text is only ever printed again, and the checks that proved its types are in shape_func.
  if (is_lowered_) return value;
  return builder_.MatchCast(value, type, name);
}

void FunctionReader::ReadReturn(const Statement& statement) {
  if (in_branch_) Fail("a branch cannot return; bind a name in both, and return it after the if");
  const Atom value = evaluator_.ToAtom(evaluator_.Evaluate(statement.value));
  builder_.set_location(statement.location);
  VisitSymbols(value.Is(Atom::Kind::kVariable) ? Type() : value.type(), [&](const Expr& symbol) {
    if (!builder_.IsDefined(symbol)) Fail("the symbol ", symbol->text, " has no value here");
  });
  return_location_ = statement.location;
  result_ = Conform(value, function_.result_type, "result", "the declared result");
}

void FunctionReader::ReadDataflow(const Statement& statement) {
  if (in_dataflow_) Fail("dataflow blocks cannot be nested");
  in_dataflow_ = true;
  evaluator_.OpenScope();
  ReadStatements(statement.body);
  const std::set<std::string> outputs =
      std::exchange(outputs_, {}).value_or(std::set<std::string>());
  // Symbols belong to the function, wherever they are declared.
  for (auto& [name, term] :
       evaluator_.CloseScope("is local to its dataflow block; name it in R.output")) {
    if (outputs.contains(name) || !IsValue(term)) evaluator_.Define(name, std::move(term));
  }
  in_dataflow_ = false;
}

void FunctionReader::ReadFused(const Statement& statement) {
  const Statements& body = statement.body;
  if (body.size() < 2 || evaluator_.PathOf(body.back().value) != "R.output") {
    Fail("a fused block ends by binding its result and naming it in R.output");
  }
  const std::span bindings(body.data(), body.size() - 1);
  const std::string& name = ResultName(bindings, statement.location);
  const bool was_in_dataflow = std::exchange(in_dataflow_, true);
  Block block = ReadBranch(bindings, name + ".fused");
  in_dataflow_ = was_in_dataflow;
  const Atom variable = builder_.NewVariable(name, block.result.type());
  builder_.Emit({variable, FindOperator("fused"), {}, {std::move(block)}, statement.location});
  evaluator_.Define(name, {variable});
}

Atom FunctionReader::ReadIf(const Statement& statement, const std::string& name) {
  const Location& location = statement.location;
  if (in_dataflow_) FailAt(location, "a dataflow block cannot contain an if");
  if (statement.else_body.empty())
    FailAt(location, "an if needs an else, as both must give a value");
  const std::string& bound = ResultName(statement.body, location);
  if (const std::string& other = ResultName(statement.else_body, location); other != bound) {
    FailAt(statement.else_body.back().location,
           "both branches must end by binding the same name, but one binds '", bound,
           "' and the other '", other, "'");
  }
  const Atom condition = evaluator_.ToAtom(evaluator_.Evaluate(statement.value));
  Block then_block = ReadBranch(statement.body, bound + ".then");
  Block else_block = ReadBranch(statement.else_body, bound + ".else");
  builder_.set_location(location);
  return Locating(location, [&] {
    return builder_.If(condition, std::move(then_block), std::move(else_block), name);
  });
}

// The script's name for the result is kept for the variable outside, so the one inside gets `name`.
Block FunctionReader::ReadBranch(std::span<const Statement> statements, const std::string& name) {
  const bool was_in_branch = std::exchange(in_branch_, true);
  evaluator_.OpenScope();
  Block block = builder_.BuildBlock({}, [&] {
    const Statement& last = statements.back();
    ReadStatements(statements.first(statements.size() - 1));
    if (last.Is(Kind::kIf)) return ReadIf(last, name);
    return Locating(last.location, [&] {
      if (last.Is(Kind::kAssign))
        return Annotate(last, ToValue(evaluator_.Evaluate(last.value, name)), name);
      ReadLocalFunction(last);
      return evaluator_.ToAtom(evaluator_.Evaluate(last.target));
    });
  });
  const Location& end = statements.back().location;
  block.result_location = end;
  block.names.push_back({ResultName(statements, end), end, block.result});
  evaluator_.CloseScope("is local to its branch; only the name that both end by binding comes out");
  in_branch_ = was_in_branch;
  return block;
}

void FunctionReader::ReadLocalFunction(const Statement& definition) {
  const std::string& name = definition.target.text;
  const std::string decorator =
      definition.decorators.size() == 1 ? evaluator_.PathOf(definition.decorators[0]) : "";
  if (decorator == "T.prim_func")
    Fail("a T.prim_func cannot be defined inside a function; move it to the module");
  if (decorator != "R.function") Fail("a local function needs the decorator @R.function");
  if (evaluator_.innermost_scope().contains(name))
    Fail("'", name, "' is already defined in this scope");

  FunctionReader reader(definition, evaluator_, builder_);
  Atom variable;
  const auto define = [&](const Function& function) {
    variable = builder_.NewVariable(name, function.type());
    evaluator_.Define(name, {variable});
  };
  if (Mentions(definition.body, name)) {
    reader.FixResultType();
    define(reader.function());
  }
  Function function = reader.ReadBody();
  if (variable.IsNone()) define(function);
  builder_.Emit(
      {variable, FindOperator("function"), {}, {std::move(function.body)}, function.location});
}

}  // namespace limber::compiler::script
