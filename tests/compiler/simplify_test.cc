// simplify, on its own output.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cmath>
#include <string>

#include "compiler/ir/loop/interpreter.h"
#include "compiler/ir/loop/scalar.h"
#include "compiler/ops/common/support.h"
#include "tests/compiler/pass_testing.h"

namespace limber::compiler {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;

Program Simplified(const std::string& result) {
  return After({Decompose, SimplifyProgram}, R"(
    @R.function
    def main(x: R.Tensor(("n", 2, 2), "float16"), k: R.Tensor((3,), "int32")):
        n = T.int64()
        return )" + result + "\n");
}

TEST(Simplify, DropsWhatChangesNothing) {
  for (const char* result : {
           R"(R.astype(x, "float16"))",
           "R.reshape(x, (n, 2, 2))",
           "R.reshape(R.flatten(R.expand_dims(x, 1)), R.shape_of(x))",
           "R.permute_dims(x, [0, -2, 2])",
           "R.permute_dims(R.permute_dims(x, [1, 2, 0]), [2, 0, 1])",
           "R.permute_dims(R.reshape(R.permute_dims(R.reshape(x, (n, 4))), (2, 2, n)), [2, 0, 1])",
           "R.nn.pad(x, (0, 0, 0, 0, 0, 0))",
           "R.broadcast_to(x, (n, 2, 2))",
           "R.strided_slice(x, [1], [0], [9])",
           R"(R.power(x, R.const(1, "float16")))",
       }) {
    const Program program = Simplified(result);
    EXPECT_THAT(OperatorsOf(program), IsEmpty()) << result;
    EXPECT_TRUE(MainOf(program).result == MainOf(program).parameters[0]) << result;
  }
}

TEST(Simplify, KeepsWhatOnlyLooksIdle) {
  const std::pair<const char*, const char*> cases[] = {
      {"R.permute_dims(x, [0, 2, 1])", "permute_dims"},
      {"R.strided_slice(x, [1], [1], [-3], [-1])", "strided_slice"},
      {"R.nn.pad(x, (0, 0, 0, 0, 1, -1))", "nn.pad"},
      {"R.subtract(x, x)", "subtract"},
      {R"(R.multiply(x, R.const(0, "float16")))", "multiply"},
      {R"(R.power(x, R.const(0.5, "float16")))", "power"},
      {R"(R.power(x, R.const([[[[2]]]], "float16")))", "power"},
      {R"(R.divide(x, R.const(3, "float16")))", "divide"},
      {R"(R.divide(x, R.const(0, "float16")))", "divide"},
      {R"(R.divide(x, R.const(9.5367431640625e-07, "float16")))", "divide"},  // 1 / 2^20.
      {R"(R.divide(k, R.const(2, "int32")))", "divide"},
  };
  for (const auto& [result, kept] : cases) {
    EXPECT_THAT(OperatorsOf(Simplified(result)), ElementsAre(kept)) << result;
  }
}

TEST(Simplify, MergesPermutations) {
  const Program program = Simplified("R.permute_dims(R.permute_dims(x, [1, 0, 2]), [0, 2, 1])");
  ASSERT_THAT(OperatorsOf(program), ElementsAre("permute_dims"));
  EXPECT_THAT(MainOf(program).bindings[0].arguments[1].integers(), ElementsAre(1, 2, 0));
}

TEST(Simplify, KeepsTranspositionsOfOtherMatrices) {
  EXPECT_THAT(
      OperatorsOf(Simplified("R.permute_dims(R.reshape(R.permute_dims(x, [1, 2, 0]), (n, 4)))")),
      ElementsAre("permute_dims", "reshape", "permute_dims"));
}

TEST(Simplify, MultipliesWhereItCan) {
  EXPECT_THAT(OperatorsOf(Simplified(R"(R.power(x, R.const(3, "float16")))")),
              ElementsAre("astype", "multiply", "multiply", "astype"));
  const Program program = Simplified(R"(R.divide(x, R.const(-8, "float16")))");
  ASSERT_THAT(OperatorsOf(program), ElementsAre("multiply"));
  EXPECT_THAT(Print(program), ::testing::HasSubstr("-0.125"));
}

// This is what makes it right to expand those powers.
TEST(Simplify, ProductsOverflowJustWherePowersDo) {
  for (const DType dtype : {DType::kFloat16, DType::kBFloat16, DType::kFloat32, DType::kFloat64}) {
    const auto overflows = [](const Expr& expr) {
      return std::isinf(Evaluate(expr).value()->real);
    };
    const double largest = RealOfWord(dtype, WordOfReal(dtype, INFINITY) - 1);
    for (const int exponent : {2, 3, 4}) {
      const Word edge = WordOfReal(dtype, static_cast<double>(std::pow(largest, 1.0L / exponent)));
      for (Word word = edge - 4; word <= edge + 4; ++word) {
        const Expr x = LiteralOfWord(dtype, word);
        const bool is_cube = dtype == DType::kFloat32 && exponent == 3;
        const Expr y = Cast(is_cube ? DType::kFloat64 : Widened(dtype), x);
        const Expr product =
            Cast(dtype, exponent == 2 ? y * y : (y * y) * (exponent == 3 ? y : y * y));
        EXPECT_EQ(overflows(product), overflows(Apply(ExprKind::kPower, {x, exponent})))
            << Name(dtype) << " " << exponent;
      }
    }
  }
}

TEST(Simplify, SharesWorkOnlyWithinScope) {
  const Program program = After({SimplifyProgram}, R"(
    @R.function
    def main(c: R.Tensor((), "bool"), x: R.Tensor((4,), "float32")):
        before = R.exp(x)
        if c:
            y = R.add(R.exp(x), R.negative(x))
        else:
            y = R.negative(x)
        return (before, y, R.negative(x), R.negative(x))
)");
  EXPECT_THAT(OperatorsOf(program),
              ElementsAre("exp", "if", "negative", "add", "negative", "negative"));
}

TEST(Simplify, KeepsChecksAndCallsOnObjects) {
  const Program program = After({SimplifyProgram}, R"(
    @R.function(private=True)
    def make(x: R.Tensor(("n",), "float32")) -> R.Any:
        return R.call_pure_packed("cache.make", x, ty_args=R.Any)

    @R.function
    def main(x: R.Tensor(("n",), "float32")):
        n = T.int64()
        implied = R.match_cast(x, R.Tensor((n,), "float32"))
        four = R.match_cast(x, R.Tensor((4,), "float32"))
        square = R.reshape(x, (3, 3))
        first = Module.make(x)
        second = Module.make(x)
        filled = R.call_pure_packed("cache.fill", first, ty_args=R.Tensor((2,), "float32"))
        idle = R.call_pure_packed("double", x, ty_args=R.Tensor((n,), "float32"))
        return implied
)");
  EXPECT_THAT(OperatorsOf(program),
              ElementsAre("match_cast", "check", "call", "call", "call_pure_packed"));
}

TEST(Simplify, ReadsAgainWhatAKernelOverwrites) {
  const Program program = After({SimplifyProgram}, R"(
    @T.prim_func
    def fill(out: T.Buffer((1,), "int64"), value: T.int64):
        out[0] = value

    @R.function(pure=False)
    def main():
        cell = R.builtin.alloc_tensor(R.shape([1]), "int64", 0)
        Module.fill(cell, 1)
        first = R.negative(cell)
        Module.fill(cell, 2)
        return (first, R.negative(cell))
)");
  EXPECT_THAT(OperatorsOf(program),
              ElementsAre("builtin.alloc_tensor", "call", "negative", "call", "negative"));
}

TEST(Simplify, DropsWhatNoPublicFunctionReaches) {
  const Program program = After({SimplifyProgram}, R"(
    @T.prim_func
    def one(out: T.Buffer((1,), "int64")):
        out[0] = 1

    @R.function(private=True)
    def helper() -> R.Tensor((1,), "int64"):
        return R.call_tir(Module.one, (), out_ty=R.Tensor((1,), "int64"))

    @R.function
    def main(x: R.Tensor((1,), "int64")):
        unused = Module.helper()
        return x
)");
  EXPECT_EQ(program.functions.size(), 1);
  EXPECT_THAT(program.kernels.items(), IsEmpty());
}

}  // namespace
}  // namespace limber::compiler
