// Runs the outer loops of hand-written kernels, scans and sorts on many threads. Iterations are
// independent if, in each buffer that they write, where an access lands tells whose it is.

#include <algorithm>
#include <map>
#include <set>

#include "compiler/analysis/find_nests.h"
#include "compiler/analysis/flatten.h"
#include "compiler/ir/loop/traverse.h"
#include "compiler/schedule/gpu/schedules.h"
#include "limber/value.h"

namespace limber::compiler {
namespace {

// Inlining deepens expressions.
constexpr size_t kMostLocals = 100;

// The accesses of some code, with its locals inlined and their checks left out.
class Accesses {
 public:
  explicit Accesses(const Body& body) {
    VisitStmts(body, [&](const Stmt& stmt) {
      if (const auto* let = stmt.As<Let>()) {
        const bool inlines = locals_.size() < kMostLocals && !Contains(let->value, ExprKind::kLoad);
        locals_.emplace(let->variable, inlines ? Plain(let->value) : Opaque(let->variable));
      } else if (const auto* loop = stmt.As<For>()) {
        loops_.push_back({loop->variable, Plain(loop->extent)});
      } else if (const auto* store = stmt.As<Store>()) {
        if (!private_.contains(store->target->buffer)) written_.try_emplace(store->target->buffer);
      } else if (const auto* allocate = stmt.As<Allocate>()) {
        private_.insert(allocate->buffer);
      }
    });
    VisitExprs(body, [&](const Expr& expr) {
      Visit(expr, [&](const Expr& node) {
        if (!written_.contains(node->buffer)) return;
        Exprs indices = Plain(node)->operands;
        indices.push_back(Simplify(FlattenIndex(indices, node->buffer->shape)));
        written_[node->buffer].push_back(std::move(indices));
      });
    });
  }

  // The loops whose counters every written buffer's accesses tell.
  bool Determine(const Axis& axis) const {
    return axis.extent.IsLiteral(1) || std::ranges::all_of(written_, [&](const auto& buffer) {
             const std::vector<Exprs>& all = buffer.second;
             for (size_t i = 0; i < all[0].size(); ++i) {
               const auto agrees = [&](const Exprs& indices) { return indices[i] == all[0][i]; };
               if (std::ranges::all_of(all, agrees) && Tells(all[0][i], axis)) return true;
             }
             return false;
           });
  }

 private:
  // Stands for a value of which nothing is known.
  static Expr Opaque(const Expr& variable) { return Load(MakeBuffer("", variable->dtype, {}), {}); }

  Expr Plain(const Expr& expr) const {
    return Rewrite(Substitute(expr, locals_), [](const Expr& node) {
      return node.Is(ExprKind::kCheckedIndex) ? node[0] : node;
    });
  }

  bool Tells(const Expr& index, const Axis& axis) const {
    if (Contains(index, ExprKind::kLoad)) return false;
    Axes digits = loops_;
    std::erase_if(digits, [&](const Axis& loop) { return !Contains(index, loop.variable); });
    // The digits' ranges must be the same in every iteration.
    for (const Axis& digit : digits) {
      const auto varies = [&](const Axis& loop) { return Contains(digit.extent, loop.variable); };
      if (Contains(digit.extent, ExprKind::kLoad) || std::ranges::any_of(loops_, varies)) {
        return false;
      }
    }
    // The longest stride first, and else the outermost loop.
    std::ranges::sort(digits, {}, [&](const Axis& digit) {
      const Expr stride = StrideAlong(index, digit.variable).value_or(digit.variable);
      return std::pair(~stride.AsInteger().value_or(std::numeric_limits<int64_t>::max()),
                       digit.variable->integer);
    });
    return DeterminedAxes(index, digits).contains(axis.variable);
  }

  ExprMap<Expr> locals_;
  Axes loops_;
  std::set<Buffer> private_;
  std::map<Buffer, std::vector<Exprs>> written_;  // Each access's indices, and then its flat one.
};

// From `outermost` inward, while each loop holds only the next, and all are independent.
std::vector<const For*> IndependentLoops(const For& outermost) {
  const Accesses accesses({{outermost}});
  std::vector<const For*> loops;
  for (const For* loop = &outermost; loop != nullptr;
       loop = loop->body.size() == 1 ? loop->body[0].As<For>() : nullptr) {
    const auto is_used = [&](const For* outer) { return Contains(loop->extent, outer->variable); };
    if (Contains(loop->extent, ExprKind::kLoad) || std::ranges::any_of(loops, is_used) ||
        !DataChecks(loop->extent).empty() || !accesses.Determine({loop->variable, loop->extent})) {
      break;
    }
    loops.push_back(loop);
  }
  return loops;
}

}  // namespace

std::optional<Stmt> LaunchLoops(const For& outermost, const vm::Target& target) {
  std::vector<const For*> loops = IndependentLoops(outermost);
  if (loops.empty()) return std::nullopt;
  const bool is_bound = !outermost.thread_axis.empty();
  while (is_bound && loops.back()->thread_axis.empty()) loops.pop_back();
  Axes all;
  Axes of_groups;
  Axes of_threads;
  for (const For* loop : loops) {
    all.push_back({loop->variable, loop->extent});
    (loop->thread_axis.starts_with("threadIdx") ? of_threads : of_groups).push_back(all.back());
  }
  const Expr runs = IsNonEmpty(all);
  const Body& body = loops.back()->body;
  if (!is_bound) return Stmt{If{runs, {LaunchThreads(all, runs, body)}}};
  // Not every OpenCL device has groups of more than 256. Threads then take several turns.
  const int64_t most = target.device() == kCuda ? 1024 : 256;
  const int64_t wanted = TotalExtent(of_threads).AsInteger().value_or(most);
  const Axis thread = {Symbol("thread"), std::clamp<int64_t>(wanted, 1, most)};
  return Stmt{
      If{runs, {LaunchGroups(of_groups, thread, runs, ShareOut(of_threads, thread, body))}}};
}

}  // namespace limber::compiler
