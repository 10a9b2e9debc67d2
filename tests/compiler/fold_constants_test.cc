// fold-constants, on its own output.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <vector>

#include "limber/value.h"
#include "tests/compiler/pass_testing.h"
#include "vm/base/elements.h"

namespace limber::compiler {
namespace {

using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::IsEmpty;

std::vector<double> ElementsOf(const Atom& constant) {
  std::vector<double> elements;
  if (!constant.IsConstant()) return elements;
  const Value& tensor = constant.tensor();
  for (int64_t i = 0; i < tensor.element_count(); ++i) {
    elements.push_back(LoadReal(tensor.dtype(), tensor.data(), i));
  }
  return elements;
}

Program FoldSteps(const std::string& scalar) {
  return After({FoldConstants}, R"(
    @T.prim_func
    def steps(out: T.Buffer((2,), "int64"), first: T.int64):
        for i in range(2):
            out[i] = first + i

    @R.function
    def main(x: R.Tensor(("n",), "int8")):
        n = T.int64()
        return R.call_tir(Module.steps, (), out_ty=R.Tensor((2,), "int64"),
                          tir_vars=R.shape([)" +
                                    scalar + "]))\n");
}

TEST(FoldConstants, LeavesACallTirThatHasASymbolicArgument) {
  const Program program = FoldSteps("n + 1");
  EXPECT_THAT(OperatorsOf(program), ElementsAre("call_tir"));
  EXPECT_EQ(program.kernels.size(), 1);
}

TEST(FoldConstants, RunsACallTirOnLiteralsAndDropsItsKernel) {
  const Program program = FoldSteps("7");
  EXPECT_THAT(ElementsOf(MainOf(program).result), ElementsAre(7, 8));
  EXPECT_THAT(program.kernels.items(), IsEmpty());
}

TEST(FoldConstants, FollowsChainsThroughViewsAndTuples) {
  const Program program = After({FoldConstants}, R"(
    @R.function
    def main():
        w = R.const([1, 2, 3, 4, 5, 6], "int32")
        pair = (R.reshape(w, (2, 3)), w)
        return R.negative(R.permute_dims(pair[0]))
)");
  EXPECT_THAT(ElementsOf(MainOf(program).result), ElementsAre(-1, -4, -2, -5, -3, -6));
}

TEST(FoldConstants, SharesAViewsMemoryAndKeepsEqualConstantsOnce) {
  const Program program = After({FoldConstants}, R"(
    @R.function
    def main():
        w = R.const([1, 2], "int32")
        same = R.negative(R.const([-1, -2], "int32"))
        return (w, R.reshape(w, (2, 1)), same, R.const([1, 2], "uint32"))
)");
  const Atoms& results = MainOf(program).result.fields();
  ASSERT_EQ(results.size(), 4);
  EXPECT_EQ(results[0].tensor().data(), results[1].tensor().data());
  EXPECT_EQ(results[1].rank(), 2);
  EXPECT_TRUE(results[0] == results[2]);
  EXPECT_EQ(results[3].dtype(), DType::kUInt32);
}

TEST(FoldConstants, MakesNoLargeResultFromLittle) {
  const Program program = After({FoldConstants}, R"(
    @R.function
    def main():
        one = R.const(1, "float32")
        return (R.broadcast_to(one, (1024,)), R.broadcast_to(one, (1025,)))
)");
  EXPECT_THAT(OperatorsOf(program), ElementsAre("broadcast_to"));
  EXPECT_EQ(ElementsOf(MainOf(program).result.fields()[0]).size(), 1024);
}

TEST(FoldConstants, CompilesLargeWork) {
  Program program = After({}, R"(
    @R.function
    def main():
        return R.permute_dims(R.const(0, "int32"))
)");
  constexpr int64_t kRows = 300;
  constexpr int64_t kColumns = 500;
  const Value weight = Value::NewTensor(DType::kInt32, {kRows, kColumns}).value();
  for (int64_t i = 0; i < kRows * kColumns; ++i) StoreInteger(DType::kInt32, weight.data(), i, i);
  Builder builder(program);
  program.functions[0].result_type = Type();
  program.functions[0].body = builder.BuildBlock(
      {}, [&] { return builder.Call("permute_dims", {Atom::Constant(weight)}); });
  FoldConstants(program);
  const std::vector<double> elements = ElementsOf(MainOf(program).result);
  ASSERT_EQ(elements.size(), kRows * kColumns);
  for (int64_t i = 0; i < kRows * kColumns; ++i) {
    ASSERT_EQ(elements[i], (i % kRows * kColumns) + (i / kRows));
  }
}

TEST(FoldConstants, LeavesWhatFailsOrRunsTooLong) {
  const Program program = After({FoldConstants}, R"(
    @T.prim_func
    def scatter(at: T.Buffer((1,), "int64"), out: T.Buffer((4,), "int64")):
        for i in range(1000000):
            out[at[0]] = i

    @T.prim_func
    def spin(out: T.Buffer((1,), "int64")):
        for i, j in T.grid(1000000000, 1000000000):
            out[0] = i * j

    @R.function
    def main():
        far = R.const([1000000000], "int64")
        a = R.call_tir(Module.scatter, (far,), out_ty=R.Tensor((4,), "int64"))
        b = R.call_tir(Module.spin, (), out_ty=R.Tensor((1,), "int64"))
        return (a, b, R.floor_divide(far, R.const(0, "int64")))
)");
  EXPECT_THAT(OperatorsOf(program), ElementsAre("call_tir", "call_tir", "floor_divide"));
}

TEST(FoldConstants, GivesAKernelItsSymbolsAndTemporaries) {
  const Program program = After({FoldConstants}, R"(
    @T.prim_func
    def reverse(a: T.handle, b: T.handle):
        n = T.int64()
        A = T.match_buffer(a, (n,), "int32")
        B = T.match_buffer(b, (n,), "int32")
        held = T.alloc_buffer((n + 1,), "int32")
        for i in range(n):
            held[n - i] = A[i]
        for i in range(n):
            B[i] = held[i + 1]

    @R.function
    def main():
        return R.call_tir(Module.reverse, (R.const([1, 2, 3], "int32"),),
                          out_ty=R.Tensor((3,), "int32"))
)");
  EXPECT_THAT(ElementsOf(MainOf(program).result), ElementsAre(3, 2, 1));
}

TEST(FoldConstants, FindsStaticShapes) {
  const Program program = After({FoldConstants}, R"(
    @R.function
    def main(x: R.Tensor((4, 5), "float32")):
        return (R.shape_of(x), R.tensor_to_shape(R.const([2, 3], "int64")),
                R.tensor_to_shape(R.const([-2], "int64")))
)");
  const Atoms& results = MainOf(program).result.fields();
  EXPECT_TRUE(results[0] == Atom::Shape({4, 5}));
  EXPECT_TRUE(results[1] == Atom::Shape({2, 3}));
  EXPECT_THAT(OperatorsOf(program), ElementsAre("tensor_to_shape"));
}

TEST(FoldConstants, MakesNoConstantOfWhatACallMayOverwrite) {
  const Program program = After({FoldConstants}, R"(
    @R.function(pure=False)
    def main():
        scratch = R.negative(R.const([1, 2], "int32"))
        done = R.call_packed("fill", R.reshape(scratch, (2, 1)), ty_args=R.Tuple())
        return scratch
)");
  EXPECT_THAT(OperatorsOf(program), Contains("negative"));
}

}  // namespace
}  // namespace limber::compiler
