// Writes a program as an IR module. Operator calls follow the operator table; only the operators
// that Python has syntax for are known here by name.

#include "compiler/ir/graph/printer.h"

#include <cmath>
#include <map>
#include <memory>
#include <set>
#include <utility>
#include <vector>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "compiler/ir/arith/python_text.h"
#include "compiler/ir/arith/traverse.h"
#include "compiler/ir/graph/operator.h"
#include "compiler/ir/graph/purity.h"
#include "compiler/ir/graph/traverse.h"
#include "compiler/ir/graph/type_printer.h"
#include "compiler/ir/loop/printer.h"
#include "limber/value.h"
#include "vm/base/elements.h"

namespace limber::compiler {
namespace {

using Texts = std::vector<std::string>;

// A constant with more elements goes to the table.
constexpr int64_t kLargestInlineConstant = 16;
// It ends a node's first line until the lines are counted. No quoted text holds it.
constexpr char kNodeMark = '\1';

std::string Join(const Texts& texts) { return absl::StrJoin(texts, ", "); }

std::string PythonFloat(DType dtype, double value) {
  const std::string text = RealText(dtype, value);
  return std::isfinite(value) ? text : absl::StrCat("float(", Quote(text), ")");
}

// The elements from `next` on, as lists nested from `axis` in.
std::string ElementsText(const Value& tensor, int axis, int64_t& next) {
  const DType dtype = tensor.dtype();
  if (axis == tensor.rank()) {
    return IsFloat(dtype) ? PythonFloat(dtype, LoadReal(dtype, tensor.data(), next++))
                          : IntegerText(dtype, LoadInteger(dtype, tensor.data(), next++));
  }
  Texts items(tensor.shape()[axis]);
  for (std::string& item : items) item = ElementsText(tensor, axis + 1, next);
  return absl::StrCat("[", Join(items), "]");
}

// Whether assigning `atom` makes a binding. Strings, dtypes and the like are only given a name.
bool HoldsValue(const Atom& atom) {
  bool found = false;
  VisitLeaves(atom, [&](const Atom& leaf) {
    found |= leaf.IsVariable() || leaf.IsConstant() || leaf.Is(Atom::Kind::kShape);
  });
  return found;
}

// What all the functions of one module share.
class Globals {
 public:
  Globals(const Program& program, bool marks_nodes) : marks_nodes_(marks_nodes) {
    for (const Function& function : program.functions) NameOf(function.name);
    for (const PrimFunc& kernel : program.kernels) NameOf(kernel.name);
  }

  std::string NameOf(const std::string& global) {
    return names_.Of(&keys_.try_emplace(global).first->second, global);
  }

  std::string ConstantText(const Atom& constant) {
    const Value& tensor = constant.tensor();
    if (tensor.element_count() > 0 && tensor.element_count() <= kLargestInlineConstant) {
      int64_t next = 0;
      return absl::StrCat("R.const(", ElementsText(tensor, 0, next), ", ",
                          Quote(Name(tensor.dtype())), ")");
    }
    const auto [entry, is_new] = positions_.try_emplace(constant, table_.size());
    if (is_new) table_.push_back(constant);
    return absl::StrCat(R"(metadata["relax.expr.Constant"][)", entry->second, "]");
  }

  // The end of a binding's first line.
  std::string Comment(const Location& location) {
    if (!marks_nodes_ || location.operands == nullptr ||
        !seen_.insert(location.operands.get()).second)
      return "";
    marked_.push_back(location.operands);
    return absl::StrCat("  # ", Quote(location.node), std::string(1, kNodeMark));
  }
  const auto& marked() const { return marked_; }

  std::string TableText(ConstantData data) const {
    if (table_.empty()) return "";
    std::string text = "metadata = {\"relax.expr.Constant\": [\n";
    for (const Atom& constant : table_) {
      const Value& tensor = constant.tensor();
      absl::StrAppend(&text, "    R.const(shape=", ShapeText(tensor.shape()),
                      ", dtype=", Quote(Name(tensor.dtype())), ", base64=");
      const absl::string_view bytes(static_cast<const char*>(tensor.data()), tensor.byte_size());
      if (data == ConstantData::kIncluded) {
        absl::StrAppend(&text, "\"", absl::Base64Escape(bytes), "\"),\n");
      } else {
        text += "...),\n";
      }
    }
    return text + "]}\n\n";
  }

 private:
  const bool marks_nodes_;
  std::set<const SourceNode*> seen_;
  std::vector<std::shared_ptr<const SourceNode>> marked_;
  Names names_;
  std::map<std::string, char> keys_;  // An address for each name, by which `names_` knows it.
  AtomMap<size_t> positions_;
  Atoms table_;
};

class FunctionPrinter {
 public:
  FunctionPrinter(const Program& program, Globals& globals, const Function& function)
      : program_(program), globals_(globals), uses_(CountUses(function.body)) {
    const std::string signature = Signature(function.body, function.result_type);
    const size_t signature_symbols = symbols_.size();
    // The declarations come first, but are known only once the body is written.
    depth_ = 2;
    WriteFunctionBody(function.body, function.is_pure, function.input_count);
    const std::string body = std::exchange(text_, "");
    depth_ = 1;
    WriteDecorator(function.is_pure, function.is_private);
    Line("def ", globals.NameOf(function.name), TypeParameters(signature_symbols), signature);
    depth_ = 2;
    for (size_t i = signature_symbols; i < symbols_.size(); ++i) WriteDeclaration(symbols_[i]);
    if (uses_globals_) Line("cls = Module");
    text_ += body;
  }

  const std::string& text() const { return text_; }

 private:
  template <typename... Pieces>
  void Line(const Pieces&... pieces) {
    absl::StrAppend(&text_, std::string(size_t{4} * depth_, ' '), pieces...,
                    std::exchange(comment_, ""), "\n");
  }

  std::string NameOf(const Atom& variable) {
    // A variable's text lives in its node, so its address tells variables apart.
    return names_.Of(&variable.text(), variable.text());
  }

  std::string Text(const Expr& expr) {
    for (const Expr& symbol : FreeVariables(expr)) {
      if (!names_.Has(symbol.get())) symbols_.push_back(symbol);
    }
    return ScriptText(expr, names_);
  }

  std::string Text(const Type& type) {
    return TypeText(type, [this](const Expr& dimension) { return Text(dimension); });
  }

  template <typename Item>
  Texts EachText(const std::vector<Item>& items) {
    Texts texts;
    for (const Item& item : items) texts.push_back(Text(item));
    return texts;
  }

  std::string Text(const Atom& atom) {
    switch (atom.kind()) {
      case Atom::Kind::kVariable:
        return NameOf(atom);
      case Atom::Kind::kConstant:
        return globals_.ConstantText(atom);
      case Atom::Kind::kShape:
        return absl::StrCat("R.shape([", Join(EachText(atom.shape())), "])");
      case Atom::Kind::kScalar:
        if (atom.scalar().Is(ExprKind::kReal) && atom.dtype() == DType::kFloat64) {
          return PythonFloat(DType::kFloat64, atom.real());
        }
        return Text(atom.scalar());
      case Atom::Kind::kString:
        return Quote(atom.text());
      case Atom::Kind::kDType:
        return absl::StrCat("R.dtype(", Quote(Name(atom.dtype())), ")");
      case Atom::Kind::kType:
        return Text(atom.type());
      case Atom::Kind::kTuple:
        return TupleText(EachText(atom.fields()));
      case Atom::Kind::kGlobal:
        uses_globals_ = true;
        return "cls." + globals_.NameOf(atom.text());
      case Atom::Kind::kNone:
        break;
    }
    return "None";
  }

  // An atom on its own. Written bare, a scalar would be a constant tensor or a mere name.
  std::string ValueText(const Atom& atom) {
    return atom.Is(Atom::Kind::kScalar) ? absl::StrCat("R.prim_value(", Text(atom), ")")
                                        : Text(atom);
  }

  // Arguments are positional up to the first that is optional or a type, like `out_ty=`.
  Texts ArgumentTexts(const Binding& binding) {
    Texts texts;
    bool by_keyword = false;
    for (size_t i = 0; i < binding.arguments.size(); ++i) {
      const Parameter& parameter = binding.op->parameters[i];
      const Atom& argument = binding.arguments[i];
      if (parameter.kind == Parameter::Kind::kRest) {
        for (const Atom& field : argument.fields()) texts.push_back(Text(field));
        by_keyword = true;
        continue;
      }
      by_keyword |= parameter.default_value.has_value() ||
                    (parameter.kind == Parameter::Kind::kType && !binding.Is("match_cast"));
      if (parameter.default_value == argument) continue;
      const bool is_dtype = parameter.kind == Parameter::Kind::kDType && !argument.IsNone();
      texts.push_back((by_keyword ? parameter.name + "=" : "") +
                      (is_dtype ? Quote(Name(argument.dtype())) : Text(argument)));
    }
    return texts;
  }

  std::string CallText(const Binding& binding, bool is_result) {
    const Atoms& arguments = binding.arguments;
    // At the end of a branch, `y = x` means that x is the result, with no binding.
    if (binding.Is("alias") && !is_result &&
        (arguments[0].Is(Atom::Kind::kScalar) || HoldsValue(arguments[0])))
      return ValueText(arguments[0]);
    if (binding.Is("tuple_item") && arguments[0].IsVariable()) {
      return absl::StrCat(Text(arguments[0]), "[", arguments[1].integer(), "]");
    }
    if (binding.Is("call")) {
      const std::string callee = Text(arguments[0]);
      return absl::StrCat(callee, "(", Join(EachText(arguments[1].fields())), ")");
    }
    return absl::StrCat("R.", binding.op->name, "(", Join(ArgumentTexts(binding)), ")");
  }

  // `is_result` says that `name` is that of the binding whose block this one ends.
  void WriteBinding(const Binding& binding, const std::string& name, bool is_result) {
    comment_ = globals_.Comment(binding.location);
    if (binding.Is("if")) {
      Line("if ", Text(binding.arguments[0]), ":");
      WriteBranch(binding.blocks[0], name);
      Line("else:");
      WriteBranch(binding.blocks[1], name);
    } else if (binding.Is("fused")) {
      Line("with R.fused():");
      WriteBranch(binding.blocks[0], name);
      Line("    R.output(", name, ")");
    } else if (binding.Is("function")) {
      const Type& type = binding.variable.type();
      WriteDecorator(type.is_pure, /*is_private=*/false);
      Line("def ", name, Signature(binding.blocks[0], type.fields.back()));
      ++depth_;
      WriteFunctionBody(binding.blocks[0], type.is_pure, std::nullopt);
      --depth_;
    } else {
      const std::string annotation = Annotation(binding);
      Line(name, annotation, " = ", CallText(binding, is_result));
    }
  }

  // Nothing where the call itself gives the type.
  std::string Annotation(const Binding& binding) {
    for (const Atom& argument : binding.arguments) {
      if (argument.Is(Atom::Kind::kType)) return "";
    }
    return ": " + Text(binding.variable.type());
  }

  void WriteBinding(const Binding& binding) {
    const Type& type = binding.variable.type();
    const bool is_unnamed_effect =
        type == Type() && binding.variable.text().starts_with('_') && IsImpure(program_, binding);
    const bool is_statement = (type == Type::Tuple({}) || is_unnamed_effect) &&
                              !uses_.contains(binding.variable) && binding.blocks.empty() &&
                              !binding.Is("alias");
    if (is_statement) {
      comment_ = globals_.Comment(binding.location);
      Line(CallText(binding, /*is_result=*/false));
    } else {
      WriteBinding(binding, NameOf(binding.variable), /*is_result=*/false);
    }
  }

  // A block that ends by binding its result to `name`.
  void WriteBranch(const Block& block, const std::string& name) {
    const bool ends_in_result = !block.bindings.empty() && !block.bindings.back().Is("function") &&
                                !block.bindings.back().Is("fused") &&
                                block.bindings.back().variable == block.result;
    ++depth_;
    for (const Binding& binding : block.bindings) {
      if (ends_in_result && &binding == &block.bindings.back()) {
        WriteBinding(binding, name, /*is_result=*/true);
      } else {
        WriteBinding(binding);
      }
    }
    if (!ends_in_result) Line(name, " = ", ValueText(block.result));
    --depth_;
  }

  bool HasImpureCall(const Block& block) const {
    for (const Binding& binding : block.bindings) {
      if (IsImpure(program_, binding)) return true;
      if (binding.Is("function")) continue;
      for (const Block& inner : binding.blocks) {
        if (HasImpureCall(inner)) return true;
      }
    }
    return false;
  }

  void WriteFunctionBody(const Block& body, bool is_pure, std::optional<int> input_count) {
    Texts attributes;
    if (input_count) attributes.push_back(absl::StrCat(R"("num_input": )", *input_count));
    if (is_pure && HasImpureCall(body)) attributes.emplace_back(R"("relax.force_pure": True)");
    if (!attributes.empty()) Line("R.func_attr({", Join(attributes), "})");
    for (const Binding& binding : body.bindings) WriteBinding(binding);
    Line("return ", ValueText(body.result));
  }

  void WriteDecorator(bool is_pure, bool is_private) {
    Texts options;
    if (!is_pure) options.emplace_back("pure=False");
    if (is_private) options.emplace_back("private=True");
    Line("@R.function", options.empty() ? "" : absl::StrCat("(", Join(options), ")"));
  }

  void WriteDeclaration(const Expr& symbol) {
    const bool may_be_negative = symbol->dtype == DType::kInt64 && !symbol->is_size;
    Line(names_.Of(symbol), " = T.", DTypeText(symbol),
         may_be_negative ? "(is_size_var=False)" : "()");
  }

  std::string Signature(const Block& body, const Type& result_type) {
    Texts texts;
    for (const Atom& parameter : body.parameters) texts.push_back(NameOf(parameter));
    for (size_t i = 0; i < texts.size(); ++i) texts[i] += ": " + Text(body.parameters[i].type());
    return absl::StrCat("(", Join(texts), ") -> ", Text(result_type), ":");
  }

  std::string TypeParameters(size_t count) {
    Texts texts;
    for (size_t i = 0; i < count; ++i) {
      texts.push_back(names_.Of(symbols_[i]));
      if (!symbols_[i]->is_size) texts.back() += ": " + AnnotationText(symbols_[i]);
    }
    return texts.empty() ? "" : absl::StrCat("[", Join(texts), "]");
  }

  const Program& program_;
  Globals& globals_;
  AtomMap<int> uses_;
  Names names_;
  Exprs symbols_;  // In order of first mention.
  bool uses_globals_ = false;
  int depth_ = 0;
  std::string comment_;  // For the next line.
  std::string text_;
};

std::string ModuleText(const Program& program, Globals& globals, ConstantData data) {
  Texts members;
  for (const PrimFunc& kernel : program.kernels) {
    members.push_back(PrintAsMember(kernel, globals.NameOf(kernel.name)));
  }
  for (const Function& function : program.functions) {
    members.push_back(FunctionPrinter(program, globals, function).text());
  }
  if (members.empty()) members.emplace_back("    pass\n");
  return absl::StrCat(globals.TableText(data), "@I.ir_module\nclass Module:\n",
                      absl::StrJoin(members, "\n"));
}

}  // namespace

std::string Print(const Program& program, ConstantData data) {
  Globals globals(program, /*marks_nodes=*/false);
  return ModuleText(program, globals, data);
}

Listing List(const Program& program) {
  Globals globals(program, /*marks_nodes=*/true);
  Listing listing = {ModuleText(program, globals, ConstantData::kOmitted)};
  int line = 1;
  for (const char letter : listing.text) {
    if (letter == kNodeMark) listing.lines.emplace(globals.marked().at(listing.lines.size()), line);
    if (letter == '\n') ++line;
  }
  std::erase(listing.text, kNodeMark);
  return listing;
}

}  // namespace limber::compiler
