// Elementwise work gets a thread for each element. A row with long reductions gets a group, whose
// threads each reduce a part, and then combine those through shared memory in a fixed order.

#include <algorithm>
#include <map>
#include <utility>

#include "compiler/analysis/flatten.h"
#include "compiler/ir/loop/traverse.h"
#include "compiler/schedule/gpu/schedules.h"

namespace limber::compiler {
namespace {

// A shorter reduction is left to one thread.
constexpr int64_t kShortestShared = 32;
constexpr int64_t kLongestForSmallGroup = 512;
constexpr int64_t kUnknownLength = kLongestForSmallGroup + 1;

// Reductions of one kind directly inside each other, as one.
struct Chain {
  explicit Chain(const Expr& reduction) : term(reduction) {
    for (; term.Is(ExprKind::kReduce) && term->combiner == reduction->combiner;
         term = Expr(term[2])) {
      axes.push_back({term[0], Simplify(Max(term[1], 0))});
    }
  }

  int64_t length() const { return TotalExtent(axes).AsInteger().value_or(kUnknownLength); }

  Axes axes;
  Expr term;
};

// The value of `stmt`, if that is a reduction which is worth a group.
std::optional<Chain> LongReduction(const Stmt& stmt) {
  const Let* let = stmt.As<Let>();
  if (let == nullptr || !let->value.Is(ExprKind::kReduce)) return std::nullopt;
  const Chain chain(let->value);
  return chain.length() >= kShortestShared ? std::optional(chain) : std::nullopt;
}

// Whether threads that take neighbouring elements would read neighbouring memory in `term`.
bool RunsAcross(const Expr& term, const Axis& element) {
  bool found = false;
  Visit(term, [&](const Expr& node) {
    found =
        found || (node.Is(ExprKind::kLoad) && StrideAlong(node[0], element.variable) == Expr(1));
  });
  return found;
}

class RowGroup {
 public:
  explicit RowGroup(int64_t longest)
      : side_(longest <= kLongestForSmallGroup ? 8 : 16),
        thread_{Symbol("thread"), side_ * side_} {}

  // Every thread runs the first `depth` levels, and they share out the rest.
  Stmt Build(const Axes& axes, const std::vector<Body>& levels, size_t depth, const Expr& given) {
    const auto split = axes.begin() + static_cast<ptrdiff_t>(depth);
    Body each;
    for (size_t i = 0; i < levels.size(); ++i) {
      for (const Stmt& stmt : levels[i]) {
        if (i > depth || stmt.As<Store>() != nullptr) {
          each.push_back(stmt);
        } else if (const std::optional<Chain> chain = LongReduction(stmt)) {
          ReduceTogether(*stmt.As<Let>(), *chain);
        } else {
          body_.push_back(stmt);
        }
      }
    }
    // What the threads have all read of the row's old elements, none may have overwritten yet.
    body_.push_back({Barrier{}});
    Append(body_, ShareOut({split, axes.end()}, thread_, std::move(each)));
    return LaunchGroups({axes.begin(), split}, thread_, given, std::move(body_));
  }

 private:
  void ReduceTogether(const Let& let, const Chain& chain) {
    const ExprKind combiner = let.value->combiner;
    // Reductions take turns in the same memory, of which a group has little.
    const auto [arrays, is_new] = shared_.try_emplace(let.value->dtype);
    auto& [parts, sums] = arrays->second;
    if (is_new) {
      parts = MakeBuffer("parts", let.value->dtype, {thread_.extent});
      sums = MakeBuffer("sums", let.value->dtype, {side_});
      Append(body_, {{Allocate{parts, true}}, {Allocate{sums, true}}});
    }
    const Expr& thread = thread_.variable;
    const Expr turn = Symbol("turn");
    const Expr i = Symbol("i");
    const Expr term =
        Substitute(chain.term, SplitPosition(turn * thread_.extent + thread, chain.axes));
    const Expr turns = CeilDivide(TotalExtent(chain.axes) - thread, thread_.extent);
    const Expr column = Reduce(combiner, i, side_, Load(parts, {i * side_ + thread}));
    Append(body_, {{Store{Load(parts, {thread}), Reduce(combiner, turn, turns, term)}},
                   {Barrier{}},
                   {If{Less(thread, side_), {{Store{Load(sums, {thread}), column}}}}},
                   {Barrier{}},
                   {Let{let.variable, Reduce(combiner, i, side_, Load(sums, {i}))}}});
  }

  const int64_t side_;  // The threads form a square.
  const Axis thread_;
  Body body_;
  std::map<DType, std::pair<Buffer, Buffer>> shared_;
};

}  // namespace

Stmt LaunchNest(const Nest& given_nest, const Expr& given) {
  const Nest nest = MergeAxes(given_nest);
  const std::vector<Body> levels = PlaceValues(nest);
  std::optional<size_t> depth;
  int64_t longest = 0;
  for (size_t i = 0; i < levels.size(); ++i) {
    for (const Stmt& stmt : levels[i]) {
      const std::optional<Chain> chain = LongReduction(stmt);
      const bool is_per_element = i > 0 && i == nest.axes.size();
      if (!chain || (is_per_element && RunsAcross(chain->term, nest.axes.back()))) continue;
      depth = i;
      longest = std::max(longest, chain->length());
    }
  }
  if (depth) return RowGroup(longest).Build(nest.axes, levels, *depth, given);
  Body body;
  for (const Body& level : levels) Append(body, level);
  return LaunchThreads(nest.axes, given, std::move(body));
}

}  // namespace limber::compiler
