// Reads a script's top level: its aliases, its module, and the module's members.

#include "compiler/frontend/script/parser.h"

#include <deque>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "compiler/frontend/script/formula_reader.h"
#include "compiler/frontend/script/function_reader.h"
#include "compiler/frontend/script/kernel_reader.h"
#include "compiler/frontend/script/python/syntax.h"
#include "compiler/frontend/script/terms/evaluator.h"

namespace limber::compiler {
namespace script {
namespace {

using Kind = Statement::Kind;

class ModuleReader {
 public:
  explicit ModuleReader(const CompileOptions& options) : ranges_(options.dimensions) {
    if (options.weights) weights_.emplace(*options.weights);
  }

  Program Read(const Statements& statements) {
    ReadStatements(statements);
    if (kernels_.empty() && functions_.empty()) {
      FailAt({1, 1}, "the script defines no function; expected a class marked @I.ir_module");
    }
    std::vector<Function> formulas;
    for (const Statement* kernel : kernels_) {
      if (IsFormula(*kernel, evaluator_)) {
        Publish(formulas.emplace_back(ReadFormula(*kernel, evaluator_)));
      } else {
        members_[kernel->target.text] = {program_.AddKernel(ReadKernel(*kernel, evaluator_))};
      }
    }
    ReadSignatures();
    for (Function& formula : formulas) program_.functions.push_back(std::move(formula));
    for (size_t i = 0; i < pending_.size(); ++i) ReadCalleesFirst(i);
    return std::move(program_);
  }

 private:
  struct Pending {
    Pending(const Statement& definition, const Evaluator& outer, const Program& program)
        : builder(program), reader(definition, outer, builder) {}

    Builder builder;
    FunctionReader reader;
    bool is_reached = false;
    std::vector<size_t> callees;  // Those not yet followed.
  };

  void ReadStatements(const Statements& statements) {
    for (const Statement& statement : statements) {
      Locating(statement.location, [&] { ReadStatement(statement); });
    }
  }

  void ReadStatement(const Statement& statement) {
    const std::string path = evaluator_.PathOf(statement.value);
    if (statement.Is(Kind::kClass)) {
      ReadClass(statement);
    } else if (statement.Is(Kind::kFunction)) {
      NoteMember(statement);
    } else if (statement.Is(Kind::kAssign) && path == "TypeVar") {
      ReadTypeVariable(statement);
    } else if (statement.Is(Kind::kAssign)) {
      evaluator_.Unpack(
          statement.target, evaluator_.Evaluate(statement.value),
          [&](const Node& name, const Term& term) { evaluator_.Define(name.text, term); });
    } else if (path != "I.module_attrs" && path != "I.module_global_infos") {
      Fail("a script is not run, so outside functions it may only define names and its module");
    }
  }

  std::string DecoratorOf(const Statement& definition) const {
    return definition.decorators.size() == 1 ? evaluator_.PathOf(definition.decorators[0]) : "";
  }

  void ReadClass(const Statement& statement) {
    if (!DecoratorOf(statement).ends_with(".ir_module"))
      Fail("a class must be marked @I.ir_module");
    if (std::exchange(has_class_, true)) Fail("a script holds only one module");
    evaluator_.Define(statement.target.text, {Path{"cls"}});
    ReadStatements(statement.body);
  }

  void ReadTypeVariable(const Statement& statement) {
    const Term name = evaluator_.EvaluateArguments(statement.value).Only("name");
    if (!statement.target.Is(Node::Kind::kName) || statement.target.text != ToText(name)) {
      Fail("TypeVar(\"", ToText(name), "\") must be assigned to the name ", ToText(name));
    }
    evaluator_.Define(ToText(name), {Declaration{DType::kInt64, true}});
  }

  void NoteMember(const Statement& definition) {
    const std::string decorator = DecoratorOf(definition);
    const Node& name = definition.target;
    if (decorator.ends_with(".macro") || decorator == "T.inline") {
      Fail("macros run Python; print the module with .script(show_meta=True) and use that text");
    }
    if (decorator != "R.function" && decorator != "T.prim_func") {
      Fail(name.text, " must be marked @R.function or @T.prim_func");
    }
    if (!names_.insert(name.text).second)
      FailAt(name.location(), "the module already has a function '", name.text, "'");
    (decorator == "R.function" ? functions_ : kernels_).push_back(&definition);
  }

  void ReadSignatures() {
    for (const Statement* definition : functions_) {
      const Pending& pending = pending_.emplace_back(*definition, evaluator_, program_);
      if (weights_) weights_->NoteFieldNames(pending.reader.function(), definition->body);
    }
    for (Pending& pending : pending_) {
      const Function& function = pending.reader.function();
      members_[function.name].weights =
          pending.reader.Specialize(ranges_, weights_ ? &*weights_ : nullptr);
      positions_[function.name] = program_.functions.size();
      Publish(program_.functions.push_back(function));
    }
    ranges_.CheckNames();
    if (weights_) weights_->Finish();
  }

  void Publish(const Function& function) {
    members_[function.name].global = Atom::Global(function.name, function.type());
  }

  void Reach(size_t position, std::vector<size_t>& stack) {
    Pending& pending = pending_[position];
    // A body that is not yet read by now is part of a cycle, so its callers cannot wait for it.
    if (std::exchange(pending.is_reached, true)) {
      pending.reader.FixResultType();
      return;
    }
    VisitNodes(functions_[position]->body, [&](const Node& node) {
      const bool is_member = node.Is(Node::Kind::kAttribute) && evaluator_.PathOf(node).empty();
      const Node& callee =
          node.Is(Node::Kind::kCall) && node[0].Is(Node::Kind::kName) ? node[0] : node;
      const auto found =
          is_member || &callee != &node ? positions_.find(callee.text) : positions_.end();
      if (found != positions_.end()) pending.callees.push_back(found->second);
    });
    stack.push_back(position);
  }

  // A caller then sees the inferred type of a result that has no annotation. The stack is explicit,
  // as a chain of calls may be as long as the script.
  void ReadCalleesFirst(size_t root) {
    std::vector<size_t> stack;
    Reach(root, stack);
    while (!stack.empty()) {
      const size_t position = stack.back();
      Pending& pending = pending_[position];
      if (pending.callees.empty()) {
        Publish(program_.functions[position] = pending.reader.ReadBody());
        stack.pop_back();
      } else {
        const size_t callee = pending.callees.back();
        pending.callees.pop_back();
        Reach(callee, stack);
      }
    }
  }

  DimensionRanges ranges_;
  std::optional<Weights> weights_;
  Program program_;
  Members members_;
  Evaluator evaluator_{&members_};
  bool has_class_ = false;
  std::set<std::string> names_;
  std::vector<const Statement*> kernels_;
  std::vector<const Statement*> functions_;
  std::map<std::string, size_t> positions_;  // In `functions_`, `pending_` and the program alike.
  std::deque<Pending> pending_;
};

}  // namespace
}  // namespace script

Program ParseScript(std::string_view text, const CompileOptions& options) {
  return script::ModuleReader(options).Read(script::ParseStatements(text));
}

}  // namespace limber::compiler
