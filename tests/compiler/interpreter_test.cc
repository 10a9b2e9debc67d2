// The loop IR interpreter, against values worked out by hand.

#include "compiler/ir/loop/interpreter.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cmath>
#include <cstdint>
#include <limits>
#include <thread>
#include <vector>

#include "compiler/ir/arith/printer.h"

namespace limber::compiler {
namespace {

using enum DType;
using enum ExprKind;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

constexpr int64_t kLowest = std::numeric_limits<int64_t>::min();
constexpr int64_t kHighest = std::numeric_limits<int64_t>::max();
constexpr double kNaN = std::numeric_limits<double>::quiet_NaN();

// The constructors can't fold a reduction, so the interpreter has to do the work.
Expr Opaque(const Expr& value) { return Reduce(kMax, Symbol("once"), 1, value); }

Expr On(ExprKind kind, DType dtype, int64_t a, int64_t b) {
  return Apply(kind, {Opaque(Integer(dtype, a)), Integer(dtype, b)});
}

TEST(Evaluate, FollowsTheStatedSemantics) {
  const std::pair<Expr, Expr> cases[] = {
      {On(kAdd, kInt8, 127, 1), Integer(kInt8, -128)},
      {On(kMultiply, kUInt8, 16, 17), Integer(kUInt8, 16)},
      {On(kDivide, kInt32, -7, 2), Integer(kInt32, -3)},
      {On(kRemainder, kInt32, -7, 2), Integer(kInt32, -1)},
      {On(kFloorDivide, kInt64, 7, -2), -4},
      {On(kFloorModulo, kInt64, 7, -2), -1},
      {On(kFloorDivide, kInt64, kLowest, -1), kLowest},
      {On(kRemainder, kInt64, kLowest, -1), 0},
      {On(kDivide, kUInt64, -1, 2), Integer(kUInt64, kHighest)},
      {On(kLess, kUInt64, 1, -1), Boolean(true)},
      {On(kPower, kInt8, 3, 5), Integer(kInt8, -13)},
      {On(kPower, kInt32, 2, -1), Integer(kInt32, 0)},
      {On(kPower, kInt32, -1, -3), Integer(kInt32, -1)},
      {On(kShiftLeft, kInt16, 1, 16), Integer(kInt16, 0)},
      {On(kShiftRight, kInt16, -5, -1), Integer(kInt16, -1)},
      {On(kShiftRight, kUInt64, -1, 64), Integer(kUInt64, 0)},
      {On(kAdd, kFloat16, 2048, 1), Real(kFloat16, 2048)},
      {On(kFloorModulo, kFloat32, -7, 4), Real(kFloat32, 1)},
      {Not(Opaque(Boolean(true))), Boolean(false)},
      {Apply(kRound, {Real(kFloat32, 2.5)}), Real(kFloat32, 2)},
      {Cast(kInt8, Opaque(Real(kFloat32, 300))), Integer(kInt8, 127)},
      {Cast(kUInt32, Opaque(Real(kFloat64, -1))), Integer(kUInt32, 0)},
      {Cast(kInt64, Opaque(Real(kFloat32, kNaN))), 0},
      {Cast(kBool, Opaque(Real(kFloat32, 0.25))), Boolean(true)},
      {Cast(kBool, Opaque(256)), Boolean(true)},
      {Cast(kFloat32, Opaque((int64_t{1} << 60) + (int64_t{1} << 36) + 1)),
       Real(kFloat32, 0x1.000002p60)},
      {Reinterpret(kInt32, Real(kFloat32, -2)), Integer(kInt32, 0xc0000000)},
      {IfThenElse(Opaque(Boolean(true)), 3, On(kDivide, kInt64, 1, 0)), 3},
      {CheckedIndex(-3, -3, 3, "a row"), -3},
      {Reduce(kMultiply, Symbol("i"), 0, 7), 1},
  };
  for (const auto& [expr, wanted] : cases) EXPECT_TRUE(Evaluate(expr) == wanted) << ToString(expr);
}

TEST(Evaluate, PropagatesNaN) {
  const Expr nan = Real(kFloat32, kNaN);
  const Expr one = Real(kFloat32, 1);
  for (const Expr& expr : {Min(nan, one), Min(one, nan), Max(nan, one), Max(one, nan)}) {
    EXPECT_TRUE(std::isnan(Evaluate(expr).value_or(one)->real)) << ToString(expr);
  }
}

TEST(Evaluate, GivesNothingForAnErrorOrAnOpenExpression) {
  for (const Expr& expr :
       {On(kFloorModulo, kUInt8, 1, 0), On(kSizeAdd, kInt64, kHighest, 1),
        On(kSizeMultiply, kInt64, int64_t{1} << 32, int64_t{1} << 31), CheckedIndex(3, 0, 3, "x"),
        Select(Opaque(Boolean(true)), 3, On(kDivide, kInt64, 1, 0)), Symbol("n") + 1}) {
    EXPECT_FALSE(Evaluate(expr).has_value()) << ToString(expr);
  }
}

TEST(Evaluate, MeetsASharedNodeOnceEvenThroughBranchesAndReductions) {
  const Expr i = Symbol("i");
  Expr value = i;
  for (int level = 0; level < 100; ++level) {
    value = IfThenElse(Less(value, 0), value - 1, value + value - value + 1);
  }
  EXPECT_TRUE(Evaluate(Reduce(kAdd, i, 3, value)) == Expr(303));
}

// out[i] = out[i - 1] + in[i + shift].
PrimFunc ShiftedScan() {
  const Expr n = Symbol("n");
  const Expr i = Symbol("i");
  const Expr shift = Variable("shift", kInt64);
  const Buffer in = MakeBuffer("in", kInt32, {n});
  const Buffer out = MakeBuffer("out", kInt32, {n});
  const Buffer total = MakeBuffer("total", kInt32, {});
  const Expr sum = Load(total, {});
  const Body step = {{Store{sum, sum + Load(in, {i + shift})}}, {Store{Load(out, {i}), sum}}};
  return {"scan",
          {in, out, shift, n},
          {{Allocate{total}}, {Store{sum, Integer(kInt32, 0)}}, {For{i, n, step}}}};
}

int32_t RunScan(const vm::HostKernel& kernel, std::vector<int32_t> in, std::vector<int32_t>& out,
                int64_t shift, vm::KernelContext& context) {
  out.resize(in.size());
  vm::Slot slots[] = {{.address = kernel.state.get()},
                      {.address = in.data()},
                      {.address = out.data()},
                      {.integer = shift},
                      {.integer = std::ssize(in)}};
  return kernel.function(slots, &context);
}

TEST(Interpreter, RunsOnManyThreadsAtOnce) {
  CheckTable checks;
  const vm::HostKernel kernel = InterpretedKernel(ShiftedScan(), checks);
  std::vector<std::jthread> threads;
  for (int32_t step = 1; step <= 3; ++step) {
    threads.emplace_back([&kernel, step] {
      vm::KernelContext context = vm::SerialContext();
      std::vector<int32_t> out;
      EXPECT_EQ(RunScan(kernel, std::vector(20000, step), out, 0, context), vm::kKernelOk);
      EXPECT_EQ(out[0], step);
      EXPECT_EQ(out.back(), 20000 * step);
    });
  }
}

TEST(Interpreter, ReportsAnAccessOutOfRange) {
  CheckTable checks;
  const vm::HostKernel kernel = InterpretedKernel(ShiftedScan(), checks);
  vm::KernelContext context = vm::SerialContext();
  std::vector<int32_t> out;
  ASSERT_EQ(RunScan(kernel, {1, 2, 3}, out, -7, context), vm::kCheckFailed);
  EXPECT_THAT(context.failed_values, ElementsAre(-7, 3));
  EXPECT_THAT(checks.entries()[context.failed_check].message, HasSubstr("axis 0 of in"));
}

}  // namespace
}  // namespace limber::compiler
