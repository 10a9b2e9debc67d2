// Cuts a kernel into launches. What reads no memory, such as the checks on sizes, stays on the
// host.

#include "compiler/analysis/find_nests.h"
#include "compiler/analysis/flatten.h"
#include "compiler/ir/loop/traverse.h"
#include "compiler/schedule/gpu/schedules.h"

namespace limber::compiler {
namespace {

bool TouchesMemory(const Body& body) {
  bool found = false;
  VisitExprs(body, [&](const Expr& expr) { found = found || Contains(expr, ExprKind::kLoad); });
  return found;
}

std::optional<Body> LaunchNests(const Body& body) {
  const std::vector<FoundNest> found = FindNests(body);
  if (found.empty()) return std::nullopt;
  Body result;
  for (const auto& [written, runs, location] : found) {
    const Nest nest = Flatten(written);
    std::optional<Body> tiled = LaunchContraction(nest, runs);
    if (!tiled) tiled = LaunchAttention(nest, runs);
    Append(result, Located(location, Guarded(runs, tiled ? *tiled : Body{LaunchNest(nest, runs)})));
  }
  return result;
}

// One statement on many threads, if that is provably safe. An author's own binding comes first.
std::optional<Body> LaunchStatement(const Stmt& stmt, const vm::Target& target) {
  const For* loop = stmt.As<For>();
  std::optional<Body> nests = LaunchNests({stmt});
  if (loop != nullptr && (!nests || HasThreadBinding({stmt}))) {
    if (std::optional<Stmt> launch = LaunchLoops(*loop, target)) return Body{*launch};
  }
  const If* branch = stmt.As<If>();
  if (nests || branch == nullptr || Contains(branch->condition, ExprKind::kLoad)) return nests;
  return Body{{If{branch->condition, ScheduleForDevice(branch->then_body, target),
                  ScheduleForDevice(branch->else_body, target)},
               stmt.location}};
}

}  // namespace

Body ScheduleForDevice(const Body& body, const vm::Target& target) {
  if (!HasThreadBinding(body)) {
    if (std::optional<Body> whole = LaunchNests(body)) return *whole;
  }
  Body result;
  for (auto stmt = body.begin(); stmt != body.end(); ++stmt) {
    const bool touches = TouchesMemory({*stmt});
    if (stmt->As<Allocate>() != nullptr || (touches && stmt->As<Let>() != nullptr)) {
      // What it defines lives in one thread, which must therefore do all the rest.
      result.push_back(LaunchSerially({stmt, body.end()}));
      break;
    }
    if (!touches) {
      result.push_back(*stmt);
    } else {
      const std::optional<Body> parallel = LaunchStatement(*stmt, target);
      Append(result, parallel ? *parallel : Body{LaunchSerially({*stmt})});
    }
  }
  return result;
}

}  // namespace limber::compiler
