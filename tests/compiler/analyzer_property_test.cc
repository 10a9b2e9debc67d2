// Compares the analyzer with plain evaluation, on seeded random expressions and facts.

#include <gtest/gtest.h>

#include <cstdint>
#include <optional>
#include <random>
#include <string>

#include "compiler/ir/arith/analyzer.h"
#include "compiler/ir/arith/printer.h"
#include "compiler/ir/loop/interpreter.h"

namespace limber::compiler {
namespace {

using enum ExprKind;

// Two sizes, a variable of either sign, two nested loops, and some assumptions about them all.
class World {
 public:
  explicit World(int seed) : random_(seed) {
    for (const char* name : {"i", "j"}) {
      const Expr extent = Pick(0, 1) == 0 ? Number(1) : Number(2);
      const Expr counter = Symbol(name);
      analyzer_.BindLoop(counter, extent);
      loops_.emplace_back(counter, extent);
      variables_.push_back(counter);
      description_ += absl::StrCat(name, " < ", ToString(extent), "; ");
    }
    for (int64_t left = Pick(0, 2); left > 0; --left) {
      assumptions_.push_back(Condition(1));
      analyzer_.Assume(assumptions_.back());
      description_ += ToString(assumptions_.back()) + "; ";
    }
  }

  const Analyzer& analyzer() const { return analyzer_; }
  const std::string& description() const { return description_; }

  Expr Number(int depth) {
    constexpr ExprKind kKinds[] = {kAdd,         kAdd,         kSubtract,   kSubtract, kMultiply,
                                   kFloorDivide, kFloorModulo, kMin,        kMax,      kDivide,
                                   kRemainder,   kNegate,      kIfThenElse, kAbs};
    if (depth == 0 || Pick(0, 5) == 0) {
      return Pick(0, 2) == 0 ? Expr(Pick(-4, 6)) : variables_[Pick(0, std::ssize(variables_) - 1)];
    }
    const ExprKind kind = kKinds[Pick(0, std::ssize(kKinds) - 1)];
    const Expr a = Number(depth - 1);
    if (kind == kNegate || kind == kAbs) return Apply(kind, {a});
    const Expr b = Number(Pick(0, 1) == 0 ? 0 : depth - 1);
    return kind == kIfThenElse ? IfThenElse(Condition(depth - 1), a, b) : Apply(kind, {a, b});
  }

  Expr Condition(int depth) {
    constexpr ExprKind kKinds[] = {kLess, kLessEqual, kLess, kLessEqual, kEqual, kNotEqual};
    const int64_t choice = Pick(0, 8);
    if (choice < 6) return Apply(kKinds[choice], {Number(depth), Number(depth)});
    if (choice == 6) return Not(Condition(depth));
    return Apply(choice == 7 ? kAnd : kOr, {Condition(depth / 2), Condition(depth / 2)});
  }

  // Values for all variables, unless those that were drawn break a fact.
  std::optional<ExprMap<Expr>> Draw() {
    const int64_t limit = Pick(0, 3) == 0 ? 40 : 5;
    ExprMap<Expr> values = {{variables_[0], Pick(0, limit)},
                            {variables_[1], Pick(0, limit)},
                            {variables_[2], Pick(-limit, limit)}};
    for (const auto& [counter, extent] : loops_) {
      const std::optional<Expr> count = Evaluate(Substitute(extent, values));
      if (!count || (*count)->integer <= 0) return std::nullopt;
      const int64_t last = (*count)->integer - 1;
      values.emplace(counter, Pick(0, 2) == 0 ? last : Pick(0, last));
    }
    for (const Expr& assumption : assumptions_) {
      if (Evaluate(Substitute(assumption, values)) != Boolean(true)) return std::nullopt;
    }
    return values;
  }

  std::string Text(const ExprMap<Expr>& values) const {
    return "(n, m, x, i, j) = " + ToString([&] {
             Exprs numbers;
             for (const Expr& variable : variables_) numbers.push_back(values.at(variable));
             return numbers;
           }());
  }

 private:
  int64_t Pick(int64_t low, int64_t high) {
    return low + static_cast<int64_t>(random_() % static_cast<uint64_t>(high - low + 1));
  }

  std::mt19937_64 random_;
  Exprs variables_ = {Symbol("n"), Symbol("m"), Variable("x", DType::kInt64)};
  std::vector<std::pair<Expr, Expr>> loops_;
  Exprs assumptions_;
  Analyzer analyzer_;
  std::string description_;
};

std::vector<ExprMap<Expr>> DrawPoints(World& world) {
  std::vector<ExprMap<Expr>> points;
  for (int attempt = 0; attempt < 60 && points.size() < 12; ++attempt) {
    if (auto values = world.Draw()) points.push_back(*std::move(values));
  }
  return points;
}

constexpr int kWorlds = 300;
constexpr int kExprsPerWorld = 12;

TEST(AnalyzerProperty, SimplifyKeepsValues) {
  int changed = 0;
  for (int seed = 0; seed < kWorlds; ++seed) {
    World world(seed);
    const std::vector<ExprMap<Expr>> points = DrawPoints(world);
    for (int i = 0; i < kExprsPerWorld && !points.empty(); ++i) {
      const Expr expr = i % 4 == 0 ? world.Condition(2) : world.Number(3);
      const Expr simplified = world.analyzer().Simplify(expr);
      changed += static_cast<int>(simplified != expr);
      for (const ExprMap<Expr>& values : points) {
        const std::optional<Expr> wanted = Evaluate(Substitute(expr, values));
        if (!wanted) continue;
        ASSERT_TRUE(Evaluate(Substitute(simplified, values)) == wanted)
            << "seed " << seed << ": " << world.description() << ToString(expr) << " became "
            << ToString(simplified) << " at " << world.Text(values);
      }
    }
  }
  EXPECT_GT(changed, kWorlds * kExprsPerWorld / 4);
}

TEST(AnalyzerProperty, KeepsEveryAssumptionApartFromItsCopies) {
  Analyzer analyzer;
  Exprs conditions;
  for (int i = 0; i < 500; ++i) {
    conditions.push_back(Less(Symbol("a"), Symbol("b")));
    Analyzer(analyzer).Assume(conditions.back());
    ASSERT_FALSE(analyzer.CanProve(conditions.back()));
    analyzer.Assume(conditions.back());
  }
  for (const Expr& condition : conditions) EXPECT_TRUE(analyzer.CanProve(condition));
}

TEST(AnalyzerProperty, WhatIsProvedIsTrue) {
  int proved = 0;
  for (int seed = 0; seed < kWorlds; ++seed) {
    World world(seed + kWorlds);
    const std::vector<ExprMap<Expr>> points = DrawPoints(world);
    for (int i = 0; i < kExprsPerWorld && !points.empty(); ++i) {
      const Expr condition = world.Condition(2);
      for (const Expr& claim : {condition, Not(condition)}) {
        if (!world.analyzer().CanProve(claim)) continue;
        ++proved;
        for (const ExprMap<Expr>& values : points) {
          ASSERT_FALSE(Evaluate(Substitute(claim, values)) == Boolean(false))
              << "seed " << seed + kWorlds << ": " << world.description() << ToString(claim)
              << " is false at " << world.Text(values);
        }
      }
    }
  }
  EXPECT_GT(proved, kWorlds);
}

}  // namespace
}  // namespace limber::compiler
