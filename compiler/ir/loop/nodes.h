// The loop IR: prim functions, made of loops and stores over scalar expressions.
//
// A schedule turns loop IR into loop IR. Vector lanes, flat indices, parallel loops, and the
// statements from `Invoke` on appear only in its output, which prints but is neither parsed nor
// interpreted.

#ifndef LIMBER_COMPILER_IR_LOOP_NODES_H_
#define LIMBER_COMPILER_IR_LOOP_NODES_H_

#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "compiler/ir/arith/expr.h"
#include "compiler/ir/error.h"

namespace limber::compiler {

struct Stmt;
// Runs in order. What a `Let` or an `Allocate` defines lives to the end of its body.
using Body = std::vector<Stmt>;

struct Store {
  Expr target;  // A kLoad node, so that whatever rewrites accesses meets stores too.
  Expr value;
};

struct Let {
  Expr variable;
  Expr value;
};

// Counts an int64 `variable` from 0 to below `extent`.
struct For {
  Expr variable;
  Expr extent;
  Body body;
  // Set when iterations may run on any threads: the work of one, in the kernel ABI's units.
  std::optional<Expr> parallel_cost = std::nullopt;
  // From T.thread_binding, such as "threadIdx.x". A wish, which changes no meaning.
  std::string thread_axis = {};
};

// Under a vector condition, `then_body` loads, stores and checks only in the lanes that are true.
struct If {
  Expr condition;
  Body then_body;
  Body else_body;
};

// Uninitialised memory on the stack. Code generation needs a small constant size; anything else
// has become a parameter by then.
struct Allocate {
  Buffer buffer;
  bool is_shared = false;  // By a group of threads. Only directly in the body of a Launch.
};

// Fails the kernel unless `condition` holds. In `message`, {0} and {1} stand for the two int64
// values, and a literal brace is doubled.
struct Assert {
  Expr condition;
  Expr first;
  Expr second;
  std::string message;
};

// Calls a helper. The argument for a buffer parameter is a kLoad node, and passes its address.
struct Invoke {
  std::string helper;
  Exprs arguments;
};

// A hint to fetch the element that a kLoad node names, which may be out of range.
struct Prefetch {
  Expr element;
};

// Runs `body` on the module's device, once for each thread of each group, in any order. The host
// does not wait for it. Outside these, a kernel for a device touches no memory.
struct Launch {
  Expr group;  // A variable, like the next.
  Expr thread;
  Expr groups;
  int threads;
  Expr given;  // A condition that is known to hold.
  Body body;
};

// Waits for every thread of the group, each of which must get here.
struct Barrier {};

struct Stmt {
  std::variant<Store, Let, For, If, Allocate, Assert, Invoke, Prefetch, Launch, Barrier> node;
  Location location = {};

  template <typename Node>
  const Node* As() const {
    return std::get_if<Node>(&node);
  }
};

// A buffer, or a scalar variable.
using KernelParameter = std::variant<Buffer, Expr>;

// As written by hand, a prim function may use symbols that only its buffers' shapes define.
// `check-kernels` makes those scalar parameters, so from then on the parameters are the slots of
// the kernel ABI, one to one.
struct PrimFunc {
  std::string name;
  std::vector<KernelParameter> parameters;
  Body body;
  bool is_host_func = false;  // Stays on the host whatever the target. Excludes `target`.
  std::string target = {};
  bool is_scheduled = false;
  bool is_helper = false;  // Reached by `Invoke` only, and cannot fail.
  Location location = {};
  // For tools, and never printed: the parameters that are only scratch memory, and the body that a
  // schedule replaced.
  std::vector<Buffer> temporaries = {};
  std::shared_ptr<const Body> unscheduled = nullptr;
};

// `text` as part of an Assert's message, in which it will stand for itself.
std::string EscapeMessage(const std::string& text);

}  // namespace limber::compiler

#endif  // LIMBER_COMPILER_IR_LOOP_NODES_H_
