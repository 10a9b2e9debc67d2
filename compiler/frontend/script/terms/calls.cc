// Decides what a call of one of the language's names is. Operators come from the operator table,
// and the builder matches their arguments, so none is known here by name.

#include <algorithm>
#include <string_view>
#include <utility>

#include "compiler/frontend/script/terms/vocabulary.h"
#include "compiler/ir/graph/operator.h"

namespace limber::compiler::script {
namespace {

Term MakeTuple(Evaluator&, const Arguments& arguments) {
  if (!arguments.keywords.empty()) Fail("R.tuple takes its fields by position");
  return {MakeSequence(arguments.positional)};
}

Term MakeString(Evaluator&, const Arguments& arguments) {
  return {Atom::String(ToText(arguments.Only("value")))};
}

Term MakeScalar(Evaluator& evaluator, const Arguments& arguments) {
  const Term value = arguments.Only("value");
  if (!value.IsScalar()) Fail("R.prim_value takes a scalar, but is given ", Describe(value));
  return {evaluator.ToAtom(value)};
}

struct Literal {
  std::string_view name;
  Term (*make)(Evaluator&, const Arguments&);
};

constexpr Literal kLiterals[] = {
    {"R.tuple", MakeTuple},
    {"R.str", MakeString},
    {"R.ExternFunc", MakeString},
    {"R.prim_value", MakeScalar},
    {"R.const",
     [](Evaluator&, const Arguments& arguments) { return Term{MakeConstant(arguments)}; }},
    {"R.shape",
     [](Evaluator& evaluator, const Arguments& arguments) {
       return Term{Atom::Shape(evaluator.ToShape(arguments.Only("value")))};
     }},
    {"R.dtype",
     [](Evaluator&, const Arguments& arguments) {
       return Term{Atom::OfDType(ToDType(arguments.Only("value")))};
     }},
    {"tvm.ir.load_json",
     [](Evaluator&, const Arguments& arguments) {
       return LoadMetadata(ToText(arguments.Only("json_str")));
     }},
    {"R.device", [](Evaluator&, const Arguments&) { return Term(); }},
    {"R.null_value", [](Evaluator&, const Arguments&) { return Term(); }},
    {"I.meta_var", [](Evaluator&, const Arguments& arguments) { return arguments.Only("value"); }},
    {"T.meta_var", [](Evaluator&, const Arguments& arguments) { return arguments.Only("value"); }},
    {"T.target",
     [](Evaluator&, const Arguments& arguments) {
       return arguments.Bind({"target", "host"}, 1)[0];
     }},
};

// These are read as statements, by the function's or the kernel's reader.
constexpr std::string_view kStatementNames[] = {"R.dataflow",
                                                "R.output",
                                                "R.func_attr",
                                                "T.func_attr",
                                                "T.match_buffer",
                                                "T.alloc_buffer",
                                                "T.sblock_alloc_buffer",
                                                "T.sblock",
                                                "T.block",
                                                "T.init",
                                                "T.where",
                                                "T.axis.spatial",
                                                "T.axis.reduce",
                                                "T.axis.remap",
                                                "T.grid",
                                                "T.serial",
                                                "T.check",
                                                "range"};

Atom CallOperator(Evaluator& evaluator, const Operator& op, Arguments arguments,
                  const std::string& name) {
  const auto has_kind = [&](Parameter::Kind kind) {
    return std::ranges::find(op.parameters, kind, &Parameter::kind);
  };
  // TVM sometimes prints the type of a result that follows from the other arguments.
  if (has_kind(Parameter::Kind::kType) == op.parameters.end())
    arguments.Ignore({"ty_args", "sinfo_args"});
  Terms& terms = arguments.positional;
  const auto rest = has_kind(Parameter::Kind::kRest);
  const auto names_rest = [&](const auto& keyword) { return keyword.first == rest->name; };
  if (rest != op.parameters.end() && rest - op.parameters.begin() <= std::ssize(terms) &&
      std::ranges::none_of(arguments.keywords, names_rest)) {
    const auto first = terms.begin() + (rest - op.parameters.begin());
    const Term gathered = {MakeSequence(Terms(first, terms.end()))};
    terms.erase(first, terms.end());
    terms.push_back(gathered);
  }
  Atoms atoms;
  for (const Term& term : terms) atoms.push_back(evaluator.ToAtom(term));
  Builder::Keywords keywords;
  for (const auto& [keyword, term] : arguments.keywords)
    keywords.emplace_back(keyword, evaluator.ToAtom(term));
  return evaluator.Emit(op.name, std::move(atoms), name, keywords);
}

[[noreturn]] void FailUnknown(const std::string& path) {
  if (std::ranges::find(kStatementNames, path) != std::end(kStatementNames))
    Fail(path, " cannot be used here");
  if (path == "R.emit_te" || path == "R.call_te") {
    Fail(path, " runs Python; print the module with .script(show_meta=True) and use that text");
  }
  std::vector<std::string> names = IntrinsicNames();
  for (std::string& name : TypeNames()) names.push_back(std::move(name));
  for (const Literal& literal : kLiterals) names.emplace_back(literal.name);
  for (const std::string_view name : kStatementNames) names.emplace_back(name);
  for (const Operator& op : AllOperators()) names.push_back("R." + op.name);
  std::erase_if(names, [&](const std::string& name) { return name[0] != path[0]; });
  Fail("there is no ", path, Suggestion(path, names));
}

}  // namespace

Term CallPath(Evaluator& evaluator, Arguments arguments, const std::string& name) {
  const std::string_view path = arguments.callee;
  if (const Operator* op = path.starts_with("R.") ? FindOperator(path.substr(2)) : nullptr) {
    return {CallOperator(evaluator, *op, std::move(arguments), name)};
  }
  for (const Literal& literal : kLiterals) {
    if (literal.name == path) return literal.make(evaluator, arguments);
  }
  if (std::optional<Term> type = CallTypeConstructor(evaluator, arguments)) return *std::move(type);
  if (std::optional<Term> scalar = CallIntrinsic(evaluator, arguments)) return *std::move(scalar);
  FailUnknown(arguments.callee);
}

}  // namespace limber::compiler::script
