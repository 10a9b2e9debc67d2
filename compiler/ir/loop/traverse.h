// The one traversal and the one rewriter of loop IR.

#ifndef LIMBER_COMPILER_IR_LOOP_TRAVERSE_H_
#define LIMBER_COMPILER_IR_LOOP_TRAVERSE_H_

#include <vector>

#include "absl/functional/function_ref.h"
#include "compiler/ir/loop/nodes.h"

namespace limber::compiler {

// Calls `visit` on each statement, before those nested in it.
void VisitStmts(const Body& body, absl::FunctionRef<void(const Stmt&)> visit);

// Calls `visit` on each whole expression that a statement evaluates, and on stores' targets.
void VisitExprs(const Body& body, absl::FunctionRef<void(const Expr&)> visit);

// One statement with its own expressions and its bodies replaced. Variables that it defines stay.
Stmt MapChildren(const Stmt& stmt, absl::FunctionRef<Expr(const Expr&)> map_expr,
                 absl::FunctionRef<Body(const Body&)> map_body);

// Replaces each expression that `VisitExprs` would meet.
Body MapExprs(const Body& body, absl::FunctionRef<Expr(const Expr&)> map);

bool Writes(const Body& body, const Buffer& buffer);

// Whether a loop directly in `body` comes from T.thread_binding.
bool HasThreadBinding(const Body& body);

// `body` with every statement at `location`.
Body Located(const Location& location, const Body& body);

void Append(Body& body, Body more);

}  // namespace limber::compiler

#endif  // LIMBER_COMPILER_IR_LOOP_TRAVERSE_H_
