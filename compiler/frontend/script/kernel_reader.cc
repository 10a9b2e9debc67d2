// The signature and the statements of a prim function.

#include "compiler/frontend/script/kernel_reader.h"

#include <algorithm>
#include <optional>
#include <set>
#include <string_view>
#include <utility>

#include "compiler/frontend/script/blocks.h"
#include "compiler/frontend/script/terms/vocabulary.h"
#include "compiler/ir/arith/analyzer.h"
#include "compiler/ir/arith/printer.h"
#include "compiler/ir/arith/python_text.h"
#include "compiler/ir/loop/traverse.h"

namespace limber::compiler::script {
namespace {

using Kind = Statement::Kind;

constexpr int kMaxLoopDepth = 100;

// What these say is either worked out by the compiler, or meant for another one.
constexpr std::string_view kHints[] = {"T.reads",       "T.writes", "T.block_attr",
                                       "T.sblock_attr", "T.assume", "T.attr"};
// The schedule decides how each loop runs, so all of these mean a serial loop.
constexpr std::string_view kRanges[] = {"range",    "T.serial",     "T.parallel",
                                        "T.unroll", "T.vectorized", "T.thread_binding"};
constexpr std::string_view kAllocations[] = {"T.alloc_buffer", "T.sblock_alloc_buffer"};

template <typename Paths>
bool IsAmong(const Paths& paths, std::string_view path) {
  return std::ranges::find(paths, path) != std::end(paths);
}

bool HoldsLoad(const Term& term) {
  if (const Expr* expr = term.As<Expr>()) return Contains(*expr, ExprKind::kLoad);
  const Dictionary* dictionary = term.As<Dictionary>();
  const Sequence* items =
      dictionary != nullptr ? &dictionary->keys_and_values : term.As<Sequence>();
  return items != nullptr && std::ranges::any_of(*items->items, HoldsLoad);
}

// T.thread_binding takes it last, or by keyword.
std::string TakeThreadAxis(Arguments& arguments) {
  if (arguments.callee != "T.thread_binding") return "";
  for (const auto& [name, value] : arguments.keywords) {
    if (name == "thread") return ToText(value);
  }
  if (arguments.positional.size() < 2) Fail("T.thread_binding needs a range and a thread");
  std::string axis = ToText(arguments.positional.back());
  arguments.positional.pop_back();
  return axis;
}

class KernelReader {
 public:
  KernelReader(const Statement& definition, const Evaluator& outer)
      : definition_(definition), evaluator_(&outer) {}

  PrimFunc Read() {
    kernel_.name = definition_.target.text;
    kernel_.location = definition_.target.location();
    ReadSignature();
    ReadStatements(definition_.body, kernel_.body);
    for (size_t i = 0; i < parameters_.size(); ++i) {
      const Node& name = definition_.parameters[i].name;
      const std::optional<KernelParameter>& parameter = parameters_[i];
      if (!parameter)
        FailAt(name.location(), "the handle '", name.text, "' needs a T.match_buffer");
      kernel_.parameters.push_back(*parameter);
    }
    return std::move(kernel_);
  }

 private:
  // Scalars come first, since any buffer's shape may use them.
  void ReadSignature() {
    evaluator_.DeclareTypeParameters(definition_);
    evaluator_.set_in_signature(true);
    parameters_.resize(definition_.parameters.size());
    std::set<std::string> names;
    for (const bool reads_buffers : {false, true}) {
      for (size_t i = 0; i < parameters_.size(); ++i) {
        const Node& name = definition_.parameters[i].name;
        const std::optional<Node>& annotation = definition_.parameters[i].annotation;
        if (!annotation)
          FailAt(name.location(), "parameter '", name.text, "' needs a type annotation");
        if (annotation->Is(Node::Kind::kAttribute) == reads_buffers) continue;
        if (!names.insert(name.text).second)
          FailAt(name.location(), "two parameters are called '", name.text, "'");
        evaluator_.Define(name.text, ReadParameter(i, name.text, *annotation));
      }
    }
    evaluator_.set_in_signature(false);
  }

  Term ReadParameter(size_t position, const std::string& name, const Node& annotation) {
    if (evaluator_.PathOf(annotation) == "T.handle") return {Handle{position}};
    const Term type = evaluator_.Evaluate(annotation);
    if (const Buffer* layout = type.As<Buffer>()) {
      const Buffer buffer = MakeBuffer(name, (*layout)->dtype, (*layout)->shape);
      parameters_[position] = buffer;
      return {buffer};
    }
    const std::optional<Declaration> scalar = ScalarAnnotation(type);
    if (!scalar) {
      FailAt(annotation.location(),
             "a kernel's parameter is a T.Buffer, a T.handle or a scalar like T.int64, not ",
             Describe(type));
    }
    const Expr variable = scalar->Named(name);
    parameters_[position] = variable;
    return {variable};
  }

  void ReadStatements(const Statements& statements, Body& body) {
    for (const Statement& statement : statements) {
      Locating(statement.location, [&] { ReadStatement(statement, body); });
    }
  }

  Body ReadScope(const Statements& statements) {
    Body body;
    evaluator_.OpenScope();
    ReadStatements(statements, body);
    CloseScope();
    return body;
  }

  void CloseScope() { evaluator_.CloseScope("is local to a loop or a block that has ended"); }

  Expr ReadCondition(const Node& node) {
    return ToCondition(evaluator_, evaluator_.Evaluate(node));
  }

  void ReadStatement(const Statement& statement, Body& body) {
    switch (statement.kind) {
      case Kind::kExpression:
        ReadDirective(statement, body);
        return;
      case Kind::kAssign:
        ReadAssignment(statement, body);
        return;
      case Kind::kAssert: {
        const Expr condition = ReadCondition(statement.value);
        const std::string message = statement.annotation
                                        ? ToText(evaluator_.Evaluate(*statement.annotation))
                                        : "assertion failed: " + ToString(condition);
        body.push_back({Assert{condition, 0, 0, EscapeMessage(message)}, statement.location});
        return;
      }
      case Kind::kIf:
        body.push_back({If{ReadCondition(statement.value), ReadScope(statement.body),
                           ReadScope(statement.else_body)},
                        statement.location});
        return;
      case Kind::kFor:
      case Kind::kWith:
        Append(body, ReadNest(statement));
        return;
      case Kind::kReturn:
        Fail("a kernel returns nothing; it writes its results to buffers");
      case Kind::kFunction:
      case Kind::kClass:
        Fail("nothing can be defined inside a T.prim_func");
    }
  }

  void ReadDirective(const Statement& statement, Body& body) {
    const std::string path = evaluator_.PathOf(statement.value);
    if (IsAmong(kHints, path)) return;
    if (path == "T.call_packed" || path == "T.call_extern") {
      Fail("a kernel cannot call TVM's libraries, as those for sorting do");
    }
    const Arguments arguments = evaluator_.EvaluateArguments(statement.value);
    if (path == "T.func_attr") {
      for (const auto& [key, value] : ToEntries(arguments.Only("attrs"))) ReadAttribute(key, value);
    } else if (path == "T.check") {
      const Terms terms = arguments.Bind({"condition", "first", "second", "message"}, 4);
      body.push_back({Assert{ToCondition(evaluator_, terms[0]), evaluator_.ToIndex(terms[1]),
                             evaluator_.ToIndex(terms[2]), ToText(terms[3])},
                      statement.location});
    } else if (path == "T.evaluate") {
      evaluator_.ToScalar(arguments.Only("value"));
    } else {
      Fail("this gives ", Describe(evaluator_.Evaluate(statement.value)),
           ", which is dropped; store it in a buffer");
    }
  }

  void ReadAttribute(const std::string& key, const Term& value) {
    if (key == "tirx.is_host_func" || key == "tir.is_host_func")
      kernel_.is_host_func = ToBool(value);
    if (key == "limber.is_scheduled") Fail("a scheduled kernel can be printed but not read back");
    if (key != "target") return;
    if (value.As<Dictionary>() == nullptr) {
      kernel_.target = ToText(value);
      return;
    }
    for (const auto& [field, setting] : ToEntries(value)) {
      if (field == "kind") kernel_.target = ToText(setting);
    }
  }

  void ReadAssignment(const Statement& statement, Body& body) {
    const Node& target = statement.target;
    const std::string path = evaluator_.PathOf(statement.value);
    if (target.Is(Node::Kind::kSubscript)) {
      const Term element = evaluator_.Evaluate(target);
      const Expr* load = element.As<Expr>();
      if (load == nullptr || !load->Is(ExprKind::kLoad))
        Fail("only a buffer's element can be stored to");
      const Expr value = Convert(evaluator_, evaluator_.Evaluate(statement.value), (*load)->dtype);
      body.push_back({Store{*load, value}, statement.location});
    } else if (target.Is(Node::Kind::kName) && path == "T.match_buffer") {
      MatchBuffer(target.text, evaluator_.EvaluateArguments(statement.value));
    } else if (target.Is(Node::Kind::kName) && IsAmong(kAllocations, path)) {
      const Buffer buffer =
          ToBuffer(evaluator_, target.text, evaluator_.EvaluateArguments(statement.value));
      body.push_back({Allocate{buffer}, statement.location});
      evaluator_.Define(target.text, {buffer});
    } else {
      evaluator_.Unpack(
          target, evaluator_.Evaluate(statement.value),
          [&](const Node& name, const Term& term) { Assign(statement, name.text, term, body); });
    }
  }

  void MatchBuffer(const std::string& name, Arguments arguments) {
    const Handle* handle =
        arguments.positional.empty() ? nullptr : arguments.positional[0].As<Handle>();
    if (handle == nullptr) Fail("T.match_buffer takes a T.handle parameter first");
    std::optional<KernelParameter>& parameter = parameters_[handle->position];
    if (parameter) Fail("this handle has been matched already");
    arguments.positional.erase(arguments.positional.begin());
    const Buffer buffer = ToBuffer(evaluator_, name, std::move(arguments));
    parameter = buffer;
    evaluator_.Define(name, {buffer});
  }

  // A value that memory has no part in is only given a name, so that indices stay transparent.
  void Assign(const Statement& statement, const std::string& name, const Term& term, Body& body) {
    if (const Declaration* declaration = term.As<Declaration>()) {
      // A declared integer is a size, and sizes are int64 whatever the script says.
      evaluator_.Declare(name, declaration->dtype == DType::kInt32
                                   ? Declaration{DType::kInt64, true}
                                   : *declaration);
      return;
    }
    std::optional<Declaration> declared;
    if (statement.annotation) {
      declared = ScalarAnnotation(evaluator_.Evaluate(*statement.annotation));
      if (!declared) Fail("a local is annotated with a scalar type, like T.float32");
    } else if (evaluator_.DefinesInOuterScope(name)) {
      Fail("'", name,
           "' belongs to an outer scope, and variables never change; accumulate in a buffer");
    } else if (const Expr* expr = term.As<Expr>(); expr != nullptr && NeedsGuard(*expr)) {
      declared = Declaration{(*expr)->dtype, false};
    }
    if (!declared) {
      if (HoldsLoad(term)) Fail("a tuple cannot keep values from memory; give each its own name");
      evaluator_.Define(name, term);
      return;
    }
    const Expr variable = declared->Named(name);
    body.push_back({Let{variable, Convert(evaluator_, term, declared->dtype)}, statement.location});
    evaluator_.Define(name, {variable});
  }

  // Loops that each hold only the next, and the block that the innermost may hold.
  Body ReadNest(const Statement& outermost) {
    const int outer_depth = loop_depth_;
    evaluator_.OpenScope();
    std::vector<Loop> loops;
    const Statement* statement = &outermost;
    for (; statement->Is(Kind::kFor); statement = statement->body.data()) {
      Locating(statement->location, [&] { ReadLoops(*statement, loops); });
      const Statements& inner = statement->body;
      if (inner.size() != 1 || (!inner[0].Is(Kind::kFor) && !inner[0].Is(Kind::kWith))) break;
    }
    Body body = statement->Is(Kind::kWith) ? Nest(loops, ReadBlock(*statement))
                                           : Nest(loops, ReadScope(statement->body));
    CloseScope();
    loop_depth_ = outer_depth;
    return body;
  }

  void ReadLoops(const Statement& statement, std::vector<Loop>& loops) {
    Arguments arguments = evaluator_.EvaluateArguments(statement.value);
    const Node& target = statement.target;
    const std::vector<Node> names =
        target.Is(Node::Kind::kSequence) ? target.children : std::vector{target};
    const bool is_grid = arguments.callee == "T.grid";
    if (!is_grid && !IsAmong(kRanges, arguments.callee))
      Fail("a loop runs over range(...) or T.grid(...)");
    const size_t count = is_grid ? arguments.positional.size() : 1;
    if (names.size() != count)
      Fail("this makes ", count, " loops, but names ", names.size(), " counters");
    const std::string thread_axis = TakeThreadAxis(arguments);
    arguments.Ignore({"annotations", "thread"});
    for (size_t i = 0; i < count; ++i) {
      if (++loop_depth_ > kMaxLoopDepth)
        Fail("loops are nested more than ", kMaxLoopDepth, " deep");
      const Terms range = is_grid ? Terms{arguments.positional[i], {}, {}}
                                  : arguments.Bind({"start", "stop", "step"}, 1);
      loops.push_back(ReadRange(names[i], range));
      loops.back().thread_axis = thread_axis;
    }
  }

  Loop ReadRange(const Node& name, const Terms& range) {
    const Expr counter = Symbol(name.text);
    if (IsNone(range[1]) && IsNone(range[2])) {
      const Expr extent = evaluator_.ToIndex(range[0]);
      evaluator_.Define(name.text, {counter});
      return {counter, extent, name.location()};
    }
    const Expr start = evaluator_.ToIndex(range[0]);
    const Expr stop = evaluator_.ToIndex(range[1]);
    const int64_t step = IsNone(range[2]) ? 1 : ToInteger(range[2]);
    if (step == 0) Fail("a loop's step cannot be 0");
    if (Contains(start, ExprKind::kLoad)) {
      Fail(
          "a loop cannot start at a value in memory, which its body might change; name the value "
          "first");
    }
    const Expr extent =
        step > 0 ? CeilDivide(stop - start, step) : CeilDivide(start - stop, -Expr(step));
    const Expr value = Simplify(start + counter * step);
    starts_.emplace(value, start);
    evaluator_.Define(name.text, {value});
    return {counter, Simplify(extent), name.location()};
  }

  KernelBlock ReadBlock(const Statement& with) {
    const std::string opener = evaluator_.PathOf(with.value);
    if (opener == "T.attr") return {.body = ReadScope(with.body)};
    if (opener != "T.sblock" && opener != "T.block") {
      FailAt(with.location, opener == "T.init" ? "T.init belongs directly in a block"
                                               : "in a kernel, 'with' takes T.sblock(name)");
    }
    KernelBlock block;
    for (const Statement& statement : with.body) {
      const std::string path = evaluator_.PathOf(statement.value);
      Locating(statement.location, [&] {
        if (statement.Is(Kind::kAssign) && path.starts_with("T.axis.")) {
          ReadAxes(statement, block);
        } else if (statement.Is(Kind::kExpression) && path == "T.where") {
          block.predicates.push_back(ToCondition(
              evaluator_, evaluator_.EvaluateArguments(statement.value).Only("predicate")));
        } else if (statement.Is(Kind::kWith) && path == "T.init") {
          if (!block.init.empty()) Fail("a block has only one T.init");
          Append(block.before_init, std::exchange(block.body, {}));
          block.init = ReadScope(statement.body);
        } else {
          ReadStatement(statement, block.body);
        }
      });
    }
    return block;
  }

  void ReadAxes(const Statement& statement, KernelBlock& block) {
    Arguments arguments = evaluator_.EvaluateArguments(statement.value);
    arguments.Ignore({"dtype"});
    const std::string& path = arguments.callee;
    const Terms terms = arguments.Bind({path == "T.axis.remap" ? "kinds" : "dom", "binding"}, 2);
    Terms axes;
    const auto add = [&](bool is_reduced, const Term& binding, const Expr& start) {
      const Expr axis = evaluator_.ToIndex(binding);
      axes.push_back({axis});
      is_reduced ? block.reduce_axes.push_back(Simplify(axis - start))
                 : block.spatial_axes.push_back(axis);
    };
    if (path == "T.axis.remap") {
      const std::string& kinds = ToText(terms[0]);
      const Terms& bindings = ToItems(terms[1]);
      if (kinds.size() != bindings.size() || kinds.find_first_not_of("SR") != std::string::npos) {
        Fail("T.axis.remap takes one letter, S or R, for each of its ", bindings.size(), " loops");
      }
      for (size_t i = 0; i < kinds.size(); ++i)
        add(kinds[i] == 'R', bindings[i], StartOf(evaluator_.ToIndex(bindings[i])));
    } else if (path == "T.axis.reduce" || path == "T.axis.R") {
      const bool has_start = terms[0].As<Sequence>() != nullptr && !ToItems(terms[0]).empty();
      add(true, terms[1], has_start ? evaluator_.ToIndex(ToItems(terms[0])[0]) : 0);
    } else if (path == "T.axis.spatial" || path == "T.axis.S" || path == "T.axis.opaque" ||
               path == "T.axis.scan") {
      add(false, terms[1], 0);
    } else {
      Fail("there is no ", path, "; an axis is T.axis.spatial, T.axis.reduce or T.axis.remap");
    }
    const bool is_one_name = statement.target.Is(Node::Kind::kName) && axes.size() == 1;
    evaluator_.Unpack(
        statement.target, is_one_name ? axes[0] : Term{MakeSequence(axes)},
        [&](const Node& name, const Term& axis) { evaluator_.Define(name.text, axis); });
  }

  // The first value that a loop's name takes.
  Expr StartOf(const Expr& value) const {
    const auto found = starts_.find(value);
    return found != starts_.end() ? found->second : 0;
  }

  const Statement& definition_;
  Evaluator evaluator_;
  PrimFunc kernel_;
  std::vector<std::optional<KernelParameter>> parameters_;  // A handle's is empty until matched.
  ExprMap<Expr> starts_;
  int loop_depth_ = 0;
};

}  // namespace

PrimFunc ReadKernel(const Statement& definition, const Evaluator& outer) {
  return KernelReader(definition, outer).Read();
}

}  // namespace limber::compiler::script
