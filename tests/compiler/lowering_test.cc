// The rules of the calling operators, and the output of lower-builtins and lower-shapes.

#include <string>
#include <vector>

#include "compiler/ir/arith/printer.h"
#include "compiler/ir/loop/printer.h"
#include "compiler/ir/loop/traverse.h"
#include "compiler/passes/passes.h"
#include "gmock/gmock.h"
#include "tests/compiler/lowering_support.h"

namespace limber::compiler::lowering_support {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::SizeIs;

std::string ErrorOfCall(const std::string& call) {
  return ErrorOf([&] {
    After({}, R"(
    @R.function
    def main(x: R.Tensor((4,), "float32"), ids: R.Tensor((4,), "int32")):
        cls = Module
        own = R.builtin.alloc_tensor((4,), "float32")
        y = )" + call +
                  "\n        return y\n");
  });
}

TEST(KernelCall, RefusesWhatCannotFitTheKernel) {
  const std::string four = R"(out_ty=R.Tensor((4,), "float32")))";
  EXPECT_EQ(ErrorOfCall("R.call_tir(cls.twice, (x,), " + four), "no error");
  EXPECT_THAT(ErrorOfCall("R.call_tir(cls.plus, (x,), " + four), HasSubstr("takes 3 arguments"));
  EXPECT_THAT(ErrorOfCall("R.call_tir(cls.twice, (ids,), " + four), HasSubstr("int32"));
  EXPECT_THAT(ErrorOfCall("R.call_tir(cls.twice, (R.shape([4]),), " + four), HasSubstr("R.Shape"));
  EXPECT_THAT(ErrorOfCall(R"(R.call_tir(cls.twice, (x,), out_ty=R.Tensor((5,), "float32")))"),
              HasSubstr("dimension 0 of parameter B of twice: 5, but 4"));
  EXPECT_THAT(ErrorOfCall(R"(R.call_tir(cls.twice, (x,), out_ty=R.Tensor((2, 2), "float32")))"),
              HasSubstr("parameter B of twice"));
}

TEST(KernelCall, TakesAWrittenTensorOnlyOnce) {
  EXPECT_EQ(ErrorOfCall("cls.twice(x, own)"), "no error");
  EXPECT_THAT(ErrorOfCall("cls.twice(own, own)"), HasSubstr("only once"));
  EXPECT_THAT(ErrorOfCall("R.call_tir(cls.twice, (x, own), out_ty=R.Tuple())"),
              HasSubstr("writes its input B"));
}

TEST(FunctionCall, GivesItsResultTheCallersDimensionsOrForgetsThem) {
  const Program program = After({}, R"(
    @R.function(private=True)
    def doubled(x: R.Tensor(("k",), "float32")) -> R.Tensor(("k * 2",), "float32"):
        return R.concat((x, x))

    @R.function
    def main(x: R.Tensor(("n",), "float32"), y: R.Tensor(ndim=1, dtype="float32")):
        cls = Module
        return (cls.doubled(x), cls.doubled(y))
)");
  const std::vector<const Binding*> calls = Find(program, "call");
  ASSERT_THAT(calls, SizeIs(2));
  EXPECT_EQ(ToString(calls[0]->variable.shape()), "(n * 2,)");
  EXPECT_EQ(calls[1]->variable.type(), Type::TensorOfRank(DType::kFloat32, 1));
}

// The shape that the one reshape in `body` is given once it is a builtin.
Atom ReshapeTarget(const std::string& body) {
  const Program program = After({BindShapes, LowerBuiltins}, R"(
    @R.function
    def main(x: R.Tensor(("n", 6), "float32"), sizes: R.Tensor((2,), "int64")):
        n = T.int64()
)" + body);
  EXPECT_THAT(Find(program, "reshape"), IsEmpty());
  return Find(program, "vm.builtin.reshape").at(0)->arguments[1].fields().at(1);
}

TEST(LowerBuiltins, ReshapesToALiteralABoundVariableOrATensorsValues) {
  EXPECT_EQ(ToString(ReshapeTarget("        return R.reshape(x, (-1, 2))\n").shape()),
            "(n * 3, 2)");
  EXPECT_EQ(ToString(ReshapeTarget("        target = R.shape([3, n * 2])\n"
                                   "        return R.reshape(x, target)\n")
                         .shape()),
            "(3, n * 2)");

  const Atom target = ReshapeTarget("        return R.reshape(x, R.tensor_to_shape(sizes))\n");
  ASSERT_TRUE(target.IsVariable());
  const Exprs& symbols = target.shape();
  EXPECT_TRUE(symbols[0]->is_size && symbols[1]->is_size);
  EXPECT_NE(symbols[0]->text, symbols[1]->text);
}

TEST(LowerBuiltins, MakesNoObjectForWhatOnlyKernelsUse) {
  const Program program = After({PlanForCpu, LowerBuiltins}, R"(
    @R.function
    def main(x: R.Tensor((2, 2), "float32")):
        cls = Module
        flat = R.reshape(x, (4,))
        a = R.call_tir(cls.twice, (flat,), out_ty=R.Tensor((4,), "float32"))
        b = R.call_tir(cls.twice, (R.tuple(x, a)[1],), out_ty=R.Tensor((4,), "float32"))
        return b
)");
  EXPECT_THAT(Find(program, "vm.address"), SizeIs(2));
  EXPECT_THAT(Find(program, "vm.builtin.alloc_tensor"), SizeIs(1));
  EXPECT_THAT(Find(program, "vm.builtin.reshape"), IsEmpty());
  EXPECT_THAT(Find(program, "vm.builtin.tuple_getitem"), IsEmpty());
}

std::vector<std::string> Messages(const PrimFunc& kernel) {
  std::vector<std::string> messages;
  for (const Stmt& stmt : kernel.body) {
    if (const auto* check = stmt.As<Assert>()) messages.push_back(check->message);
  }
  return messages;
}

int CountOf(ExprKind kind, const PrimFunc& kernel) {
  int count = 0;
  VisitExprs(kernel.body, [&](const Expr& whole) {
    Visit(whole, [&](const Expr& node) { count += node.Is(kind); });
  });
  return count;
}

std::vector<const PrimFunc*> ShapeFunctions(const Program& program) {
  std::vector<const PrimFunc*> found;
  for (const PrimFunc& kernel : program.kernels) {
    if (kernel.name.starts_with("shape_func")) found.push_back(&kernel);
  }
  return found;
}

TEST(LowerShapes, CompilesDerivedDimensionsAndChecksIntoAHostFunction) {
  Program program = After({LowerShapes}, R"(
    @R.function
    def main(table: R.Tensor(("rows * cols",), "float32"), grid: R.Shape(["rows", "cols"])):
        rows, cols = T.int64(), T.int64()
        R.check(rows <= 9, rows, 9, "too many rows")
        R.check(cols <= 7, cols, 7, "too many columns")
        return R.shape([rows * cols + 3])
)");
  ASSERT_THAT(ShapeFunctions(program), SizeIs(1));
  const PrimFunc& kernel = *ShapeFunctions(program)[0];
  EXPECT_TRUE(kernel.is_host_func);
  EXPECT_THAT(Print(kernel), HasSubstr("is_host_func"));
  EXPECT_THAT(Messages(kernel),
              ElementsAre(AllOf(HasSubstr("dimension 0 of parameter table of main is {0}"),
                                HasSubstr("rows * cols = {1}"),
                                HasSubstr("cols is dimension 1 of parameter grid")),
                          "too many rows", "too many columns"));
  EXPECT_EQ(CountOf(ExprKind::kSizeMultiply, kernel), 1);
  EXPECT_EQ(CountOf(ExprKind::kSizeAdd, kernel), 1);
  EXPECT_EQ(CountOf(ExprKind::kMultiply, kernel) + CountOf(ExprKind::kAdd, kernel), 0);
  EXPECT_THAT(Find(program, "check"), IsEmpty());

  program.kernels.back().target = "opencl";
  EXPECT_THAT(ErrorOf([&] { Verify(program); }), HasSubstr("is_host_func"));
}

TEST(LowerShapes, MakesOnlyWhatIsNeeded) {
  const auto lowered = [](const std::string& size) {
    return After({LowerShapes}, R"(
    @R.function
    def main(x: R.Tensor(()" + size +
                                    R"(,), "float32")):
        implied = R.match_cast(x, R.Tensor(ndim=1, dtype="float32"))
        return R.exp(x)
)");
  };
  EXPECT_THAT(Find(lowered("4"), "vm.builtin.alloc_shape_heap"), IsEmpty());
  const Program symbolic = lowered("\"n\"");
  EXPECT_THAT(Find(symbolic, "vm.builtin.alloc_shape_heap"), SizeIs(1));
  EXPECT_THAT(Find(symbolic, "vm.builtin.check_tensor_info"), SizeIs(1));
  EXPECT_THAT(Find(symbolic, "exp"), SizeIs(1));
  EXPECT_THAT(ShapeFunctions(symbolic), IsEmpty());
}

TEST(LowerShapes, ForgetsWhatABranchComputed) {
  const Program program = After({LowerShapes}, R"(
    @R.function
    def main(flag: R.Tensor((), "bool"), x: R.Tensor(("n",), "float32")):
        n = T.int64()
        if flag:
            first = R.shape([n * 5])
        else:
            first = R.shape([n])
        return (first, R.shape([n * 5]))
)");
  ASSERT_THAT(ShapeFunctions(program), SizeIs(2));
  for (const PrimFunc* kernel : ShapeFunctions(program)) {
    EXPECT_EQ(CountOf(ExprKind::kSizeMultiply, *kernel), 1);
  }
}

}  // namespace
}  // namespace limber::compiler::lowering_support
