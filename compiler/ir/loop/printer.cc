// Writes a prim function the way a person would, with one line for each statement.

#include "compiler/ir/loop/printer.h"

#include <algorithm>
#include <variant>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "compiler/ir/arith/python_text.h"
#include "compiler/ir/arith/traverse.h"

namespace limber::compiler {
namespace {

class KernelPrinter {
 public:
  KernelPrinter(const PrimFunc& kernel, const std::string& name, int depth, Names names = {})
      : depth_(depth), names_(std::move(names)) {
    Line("@T.prim_func");
    Line("def ", name, Signature(kernel), ":");
    ++depth_;
    WriteAttributes(kernel);
    --depth_;
    WriteBody(kernel.body);
  }

  const std::string& text() const { return text_; }

 private:
  template <typename... Pieces>
  void Line(const Pieces&... pieces) {
    absl::StrAppend(&text_, std::string(size_t{4} * depth_, ' '), pieces..., "\n");
  }

  std::string Text(const Expr& expr) { return ScriptText(expr, names_); }
  std::string List(const Exprs& exprs) { return absl::StrJoin(ScriptTexts(exprs, names_), ", "); }
  std::string NameOf(const Buffer& buffer) { return names_.Of(buffer.get(), buffer->name); }

  std::string Layout(const Buffer& buffer) {
    return absl::StrCat("(", TupleText(ScriptTexts(buffer->shape, names_)), ", ",
                        Quote(Name(buffer->dtype)), ")");
  }

  // The variables that only buffers' shapes define become type parameters.
  std::string TypeParameters(const PrimFunc& kernel) {
    std::vector<std::string> texts;
    for (const KernelParameter& parameter : kernel.parameters) {
      const Buffer* buffer = std::get_if<Buffer>(&parameter);
      if (buffer == nullptr) continue;
      for (const Expr& dimension : (*buffer)->shape) {
        for (const Expr& symbol : FreeVariables(dimension)) {
          if (names_.Has(symbol.get())) continue;
          texts.push_back(names_.Of(symbol));
          if (!symbol->is_size) texts.back() += ": " + AnnotationText(symbol);
        }
      }
    }
    return texts.empty() ? "" : absl::StrCat("[", absl::StrJoin(texts, ", "), "]");
  }

  std::string Signature(const PrimFunc& kernel) {
    std::vector<std::string> texts;
    for (const KernelParameter& parameter : kernel.parameters) {
      const Buffer* buffer = std::get_if<Buffer>(&parameter);
      texts.push_back(buffer != nullptr ? NameOf(*buffer) : names_.Of(std::get<Expr>(parameter)));
    }
    const std::string type_parameters = TypeParameters(kernel);
    for (size_t i = 0; i < texts.size(); ++i) {
      const Buffer* buffer = std::get_if<Buffer>(&kernel.parameters[i]);
      texts[i] += buffer != nullptr ? ": T.Buffer" + Layout(*buffer)
                                    : ": " + AnnotationText(std::get<Expr>(kernel.parameters[i]));
    }
    return absl::StrCat(type_parameters, "(", absl::StrJoin(texts, ", "), ")");
  }

  void WriteAttributes(const PrimFunc& kernel) {
    std::vector<std::string> entries;
    if (kernel.is_host_func) entries.emplace_back(R"("tirx.is_host_func": True)");
    if (!kernel.target.empty()) entries.push_back(R"("target": )" + Quote(kernel.target));
    if (kernel.is_scheduled) entries.emplace_back(R"("limber.is_scheduled": True)");
    if (kernel.is_helper) entries.emplace_back(R"("limber.is_helper": True)");
    if (!entries.empty()) Line("T.func_attr({", absl::StrJoin(entries, ", "), "})");
  }

  void WriteBody(const Body& body) {
    const size_t mark = names_.Mark();
    ++depth_;
    if (body.empty()) Line("pass");
    for (const Stmt& stmt : body) {
      std::visit([this](const auto& node) { Write(node); }, stmt.node);
    }
    --depth_;
    names_.Release(mark);
  }

  void Write(const Store& store) { Line(Text(store.target), " = ", Text(store.value)); }

  void Write(const Let& let) {
    const std::string name = names_.Of(let.variable);
    Line(name, ": ", AnnotationText(let.variable), " = ", Text(let.value));
  }

  // The serial loop that is the whole body of `loop`, if its extent uses none of `variables`.
  static const For* NextInGrid(const For& loop, const Exprs& variables) {
    const For* inner = loop.body.size() == 1 ? loop.body[0].As<For>() : nullptr;
    if (inner == nullptr || loop.parallel_cost || inner->parallel_cost) return nullptr;
    if (!loop.thread_axis.empty() || !inner->thread_axis.empty()) return nullptr;
    const auto is_used = [&](const Expr& variable) { return Contains(inner->extent, variable); };
    return std::ranges::any_of(variables, is_used) ? nullptr : inner;
  }

  void Write(const For& outermost) {
    const For* innermost = &outermost;
    Exprs variables;
    Exprs extents;
    for (const For* loop = &outermost; loop != nullptr; loop = NextInGrid(*loop, variables)) {
      variables.push_back(loop->variable);
      extents.push_back(loop->extent);
      innermost = loop;
    }
    std::string range = absl::StrCat(extents.size() > 1 ? "T.grid(" : "range(", List(extents), ")");
    if (outermost.parallel_cost) {
      range = absl::StrCat("T.parallel(", List(extents), ", cost=", Text(*outermost.parallel_cost),
                           ")");
    } else if (!outermost.thread_axis.empty()) {
      range = absl::StrCat("T.thread_binding(", List(extents),
                           ", thread=", Quote(outermost.thread_axis), ")");
    }
    const size_t mark = names_.Mark();
    Line("for ", List(variables), " in ", range, ":");
    WriteBody(innermost->body);
    names_.Release(mark);
  }

  void Write(const If& branch) {
    Line("if ", Text(branch.condition), ":");
    WriteBody(branch.then_body);
    if (branch.else_body.empty()) return;
    Line("else:");
    WriteBody(branch.else_body);
  }

  void Write(const Allocate& allocate) {
    const std::string name = NameOf(allocate.buffer);
    Line(name, allocate.is_shared ? " = T.alloc_shared" : " = T.alloc_buffer",
         Layout(allocate.buffer));
  }

  void Write(const Assert& check) {
    Line("T.check(", List({check.condition, check.first, check.second}), ", ", Quote(check.message),
         ")");
  }

  void Write(const Invoke& invoke) {
    Line("cls.", invoke.helper, "(", List(invoke.arguments), ")");
  }
  void Write(const Prefetch& prefetch) { Line("T.prefetch(", Text(prefetch.element), ")"); }

  void Write(const Launch& launch) {
    const std::string sizes = List({launch.groups, launch.threads});
    const size_t mark = names_.Mark();
    Line("for ", List({launch.group, launch.thread}), " in T.launch(", sizes, "):");
    WriteBody(launch.body);
    names_.Release(mark);
  }
  void Write(const Barrier&) { Line("T.barrier()"); }

  int depth_;
  Names names_;
  std::string text_;
};

}  // namespace

std::string Print(const PrimFunc& kernel) {
  return KernelPrinter(kernel, Names().Of(&kernel, kernel.name), 0).text();
}

std::string PrintWithoutNames(const PrimFunc& kernel) {
  return KernelPrinter(kernel, Names().Of(&kernel, kernel.name), 0, Names("v")).text();
}

std::string PrintAsMember(const PrimFunc& kernel, const std::string& name) {
  return KernelPrinter(kernel, name, 1).text();
}

}  // namespace limber::compiler
