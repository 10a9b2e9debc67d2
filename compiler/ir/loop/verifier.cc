// Verifies a prim function: scopes, the types of statements, and where it may be placed.

#include "compiler/ir/loop/verifier.h"

#include <unordered_set>
#include <vector>

namespace limber::compiler {
namespace {

std::string TypeText(const Expr& expr) {
  const std::string name(Name(expr->dtype));
  return expr->lanes == 1 ? name : absl::StrCat(name, "x", expr->lanes);
}

class Verifier {
 public:
  explicit Verifier(const PrimFunc& kernel) : kernel_(kernel), location_(kernel.location) {}

  void Run() {
    if (kernel_.is_host_func && !kernel_.target.empty()) {
      Reject("is_host_func keeps it on the host, so it cannot also have the target \"",
             kernel_.target, "\"");
    }
    for (const KernelParameter& parameter : kernel_.parameters) {
      if (const Expr* scalar = std::get_if<Expr>(&parameter)) Define(*scalar);
    }
    for (const KernelParameter& parameter : kernel_.parameters) {
      const Buffer* buffer = std::get_if<Buffer>(&parameter);
      if (buffer == nullptr) continue;
      for (const Expr& size : (*buffer)->shape) {
        if (size.Is(ExprKind::kVariable) && !known_.contains(size.get())) Define(size);
      }
    }
    for (const KernelParameter& parameter : kernel_.parameters) {
      if (const Buffer* buffer = std::get_if<Buffer>(&parameter)) Define(*buffer);
    }
    Check(kernel_.body);
  }

 private:
  template <typename... Pieces>
  [[noreturn]] void Reject(const Pieces&... pieces) const {
    FailAt(location_, "in the prim function ", kernel_.name, ", ", pieces...);
  }

  void Remember(const void* node) {
    if (known_.insert(node).second) trail_.push_back(node);
  }

  void Scoped(const auto& work) {
    const size_t size = trail_.size();
    work();
    for (; trail_.size() > size; trail_.pop_back()) known_.erase(trail_.back());
  }

  // Bodies side by side may define the same variable, as a loop and its remainder do.
  void Define(const Expr& variable) {
    if (!variable.Is(ExprKind::kVariable)) Reject("only a variable can be defined");
    if (known_.contains(variable.get())) Reject(variable->text, " is defined twice");
    Remember(variable.get());
  }

  void Define(const Buffer& buffer) {
    if (known_.contains(buffer.get())) Reject("the buffer ", buffer->name, " is defined twice");
    for (const Expr& size : buffer->shape) Expect(size, DType::kInt64, "a buffer's dimension");
    Remember(buffer.get());
  }

  void Use(const Expr& expr) {
    if (known_.contains(expr.get())) return;
    if (expr.Is(ExprKind::kVariable)) Reject(expr->text, " is used where it is not defined");
    if (expr.Is(ExprKind::kLoad)) UseBuffer(expr);
    if (expr.Is(ExprKind::kReduce)) {
      Use(expr[1]);
      Scoped([&] {
        Remember(expr[0].get());
        Use(expr[2]);
      });
    } else {
      for (const Expr& operand : expr->operands) Use(operand);
    }
    Remember(expr.get());
  }

  void UseBuffer(const Expr& load) const {
    const BufferNode& buffer = *load->buffer;
    if (!known_.contains(&buffer)) {
      Reject("the buffer ", buffer.name, " is used where it is not defined");
    }
    if (!kernel_.is_scheduled && load->operands.size() != buffer.shape.size()) {
      Reject(buffer.name, " has ", buffer.shape.size(), " axes but is given ",
             load->operands.size(), " indices");
    }
  }

  void Expect(const Expr& expr, DType dtype, const char* what) {
    Use(expr);
    if (expr->dtype != dtype) {
      Reject(what, " must be ", std::string(Name(dtype)), ", not ", TypeText(expr));
    }
  }

  void Check(const Body& body) {
    Scoped([&] {
      for (const Stmt& stmt : body) {
        location_ = stmt.location.known() ? stmt.location : kernel_.location;
        std::visit([&](const auto& node) { Check(node); }, stmt.node);
      }
    });
  }

  void Check(const Store& store) {
    if (!store.target.Is(ExprKind::kLoad)) Reject("only a buffer's element can be stored to");
    Use(store.target);
    Use(store.value);
    if (store.value->dtype != store.target->dtype || store.value->lanes > store.target->lanes) {
      Reject("a value of type ", TypeText(store.value), " is stored in ",
             store.target->buffer->name, ", which takes ", TypeText(store.target));
    }
  }

  void Check(const Let& let) {
    Expect(let.value, let.variable->dtype, "the value of a variable");
    if (let.value->lanes != let.variable->lanes) {
      Reject(let.variable->text, " is ", TypeText(let.variable), ", not ", TypeText(let.value));
    }
    Define(let.variable);
  }

  void Check(const For& loop) {
    Expect(loop.extent, DType::kInt64, "a loop's extent");
    if (loop.parallel_cost) Expect(*loop.parallel_cost, DType::kInt64, "a loop's cost");
    Scoped([&] {
      Define(loop.variable);
      Expect(loop.variable, DType::kInt64, "a loop's variable");
      Check(loop.body);
    });
  }

  void Check(const If& branch) {
    Expect(branch.condition, DType::kBool, "a condition");
    Check(branch.then_body);
    Check(branch.else_body);
  }

  void Check(const Allocate& allocate) { Define(allocate.buffer); }

  void Check(const Assert& check) {
    Expect(check.condition, DType::kBool, "a condition");
    Expect(check.first, DType::kInt64, "a value in a message");
    Expect(check.second, DType::kInt64, "a value in a message");
  }

  void Check(const Invoke& invoke) {
    if (!kernel_.is_scheduled) Reject("only a schedule may call a helper");
    for (const Expr& argument : invoke.arguments) Use(argument);
  }

  void Check(const Prefetch& prefetch) {
    if (!prefetch.element.Is(ExprKind::kLoad)) Reject("only a buffer's element can be prefetched");
    Use(prefetch.element);
  }

  void Check(const Launch& launch) {
    Expect(launch.groups, DType::kInt64, "a number of groups");
    Scoped([&] {
      Define(launch.group);
      Define(launch.thread);
      Check(launch.body);
    });
  }

  void Check(const Barrier&) {}

  const PrimFunc& kernel_;
  Location location_;
  // The variables and buffers in scope, and the expressions found to use nothing else.
  std::unordered_set<const void*> known_;
  std::vector<const void*> trail_;  // `known_`, in order.
};

}  // namespace

void Verify(const PrimFunc& kernel) { Verifier(kernel).Run(); }

}  // namespace limber::compiler
