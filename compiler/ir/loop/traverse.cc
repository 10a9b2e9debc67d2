// Traversal and rewriting of loop IR.

#include "compiler/ir/loop/traverse.h"

#include <algorithm>
#include <iterator>
#include <utility>

namespace limber::compiler {
namespace {

// The one list of what each statement holds. `Statement` is Stmt or const Stmt.
template <typename Statement, typename OnExpr, typename OnBody>
void ForEachChild(Statement& stmt, const OnExpr& on_expr, const OnBody& on_body) {
  if (auto* store = std::get_if<Store>(&stmt.node)) {
    on_expr(store->value);
    on_expr(store->target);
  } else if (auto* let = std::get_if<Let>(&stmt.node)) {
    on_expr(let->value);
  } else if (auto* loop = std::get_if<For>(&stmt.node)) {
    on_expr(loop->extent);
    if (loop->parallel_cost) on_expr(*loop->parallel_cost);
    on_body(loop->body);
  } else if (auto* branch = std::get_if<If>(&stmt.node)) {
    on_expr(branch->condition);
    on_body(branch->then_body);
    on_body(branch->else_body);
  } else if (auto* check = std::get_if<Assert>(&stmt.node)) {
    on_expr(check->condition);
    on_expr(check->first);
    on_expr(check->second);
  } else if (auto* call = std::get_if<Invoke>(&stmt.node)) {
    for (auto& argument : call->arguments) on_expr(argument);
  } else if (auto* prefetch = std::get_if<Prefetch>(&stmt.node)) {
    on_expr(prefetch->element);
  } else if (auto* launch = std::get_if<Launch>(&stmt.node)) {
    on_expr(launch->groups);
    on_body(launch->body);
  }
}

}  // namespace

void VisitStmts(const Body& body, absl::FunctionRef<void(const Stmt&)> visit) {
  for (const Stmt& stmt : body) {
    visit(stmt);
    ForEachChild(stmt, [](const Expr&) {}, [&](const Body& inner) { VisitStmts(inner, visit); });
  }
}

void VisitExprs(const Body& body, absl::FunctionRef<void(const Expr&)> visit) {
  for (const Stmt& stmt : body) {
    ForEachChild(stmt, visit, [&](const Body& inner) { VisitExprs(inner, visit); });
  }
}

Stmt MapChildren(const Stmt& stmt, absl::FunctionRef<Expr(const Expr&)> map_expr,
                 absl::FunctionRef<Body(const Body&)> map_body) {
  Stmt result = stmt;
  ForEachChild(
      result, [&](Expr& expr) { expr = map_expr(expr); },
      [&](Body& inner) { inner = map_body(inner); });
  return result;
}

Body MapExprs(const Body& body, absl::FunctionRef<Expr(const Expr&)> map) {
  Body result;
  for (const Stmt& stmt : body) {
    result.push_back(
        MapChildren(stmt, map, [&](const Body& inner) { return MapExprs(inner, map); }));
  }
  return result;
}

bool Writes(const Body& body, const Buffer& buffer) {
  bool found = false;
  VisitStmts(body, [&](const Stmt& stmt) {
    const auto* store = stmt.As<Store>();
    found = found || (store != nullptr && store->target->buffer == buffer);
  });
  return found;
}

bool HasThreadBinding(const Body& body) {
  return std::ranges::any_of(body, [](const Stmt& stmt) {
    return stmt.As<For>() != nullptr && !stmt.As<For>()->thread_axis.empty();
  });
}

Body Located(const Location& location, const Body& body) {
  Body result;
  for (const Stmt& stmt : body) {
    result.push_back(MapChildren(
        stmt, [](const Expr& expr) { return expr; },
        [&](const Body& inner) { return Located(location, inner); }));
    result.back().location = location;
  }
  return result;
}

void Append(Body& body, Body more) {
  body.insert(body.end(), std::make_move_iterator(more.begin()),
              std::make_move_iterator(more.end()));
}

}  // namespace limber::compiler
