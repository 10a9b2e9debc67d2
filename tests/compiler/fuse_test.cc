// Which operators fusion puts together, and the kernels that legalisation makes of them.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "absl/strings/str_join.h"
#include "compiler/ir/loop/traverse.h"
#include "tests/compiler/pass_testing.h"

namespace limber::compiler {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;

// Each kernel or view of main, as its operators joined by "+".
std::vector<std::string> Groups(const std::string& parameters, const std::string& body) {
  const Program program = After(
      {Decompose, Fuse}, "\n  @R.function\n  def main(" + parameters + "):\n    " + body + "\n");
  std::vector<std::string> groups;
  for (const Binding& binding : MainOf(program).bindings) {
    std::vector<std::string> names;
    for (const Block& block : binding.blocks) {
      for (const Binding& member : block.bindings) names.push_back(member.op->name);
    }
    if (binding.op->element) names.push_back(binding.op->name);
    if (!names.empty()) groups.push_back(absl::StrJoin(names, "+"));
  }
  return groups;
}

constexpr const char* kSquare = R"(x: R.Tensor(("n", "n"), "float32"))";

TEST(Fuse, AProductTakesItsEpilogueAndTransposesButNoArithmetic) {
  EXPECT_THAT(Groups(kSquare, "return R.tanh(R.matmul(R.exp(x), R.permute_dims(x)) + x)"),
              ElementsAre("exp", "permute_dims+matmul+add+tanh"));
}

TEST(Fuse, SoftmaxIsOneKernelOnlyAlongRows) {
  EXPECT_EQ(Groups(kSquare, "return R.nn.softmax(x + x, axis=1)").size(), 1);
  EXPECT_GT(Groups(kSquare, "return R.nn.softmax(x + x, axis=0)").size(), 1);
}

TEST(Fuse, WorkBetweenAProductAndARowKernelGoesToTheProduct) {
  EXPECT_EQ(Groups(kSquare, "return R.nn.softmax(R.matmul(x, x) + x)").front(), "matmul+add");
}

TEST(Fuse, NothingIsComputedAgainForEachRow) {
  EXPECT_THAT(
      Groups(std::string(kSquare) + R"(, y: R.Tensor(("n",), "float32"))", "return x + R.exp(y)"),
      ElementsAre("exp", "add"));
}

TEST(Fuse, AValueWithTwoConsumersIsStored) {
  EXPECT_THAT(Groups(kSquare, "y = R.exp(x)\n    return (R.tanh(y), R.negative(y))"),
              ElementsAre("exp", "tanh", "negative"));
}

TEST(Fuse, AnErrorIsNotSlicedAway) {
  EXPECT_THAT(Groups(R"(x: R.Tensor((8,), "int32"))",
                     "return R.strided_slice(R.floor_divide(x, x), [0], [0], [4])"),
              ElementsAre("floor_divide", "strided_slice"));
}

TEST(Fuse, AWindowIsKeptApartFromTranspositions) {
  const std::string image = R"(x: R.Tensor((1, "n", "n", "n"), "float32"))";
  const auto pooled = [&](const char* before, const char* after) {
    return Groups(image, absl::StrCat("return R.permute_dims(R.nn.max_pool2d(R.permute_dims(x, ",
                                      before, "), 3), ", after, ")"));
  };
  EXPECT_THAT(pooled("[0, 3, 1, 2]", "[0, 2, 3, 1]"),
              ElementsAre("permute_dims", "nn.max_pool2d", "permute_dims"));
  EXPECT_THAT(pooled("[0, 2, 1, 3]", "[0, 2, 1, 3]"),
              ElementsAre("permute_dims+nn.max_pool2d+permute_dims"));
}

TEST(Fuse, WhatDataPicksFromIsStored) {
  EXPECT_THAT(Groups(std::string(kSquare) + R"(, ids: R.Tensor(("m",), "int64"))",
                     R"(return R.tanh(R.take(R.exp(x), ids, 1, "clip")))"),
              ElementsAre("exp", "take+tanh"));
}

TEST(Legalize, EqualKernelsAreEmittedOnce) {
  const Program program = After({Legalize}, R"(
  @R.function
  def main(x: R.Tensor(("n",), "float32")):
    return R.exp(R.negative(R.exp(x)))
)");
  EXPECT_THAT(OperatorsOf(program), ElementsAre("call_tir", "call_tir", "call_tir"));
  EXPECT_EQ(program.kernels.size(), 2);
}

TEST(Legalize, ARowsReductionsStandOutsideItsLoop) {
  const Program program = After({Decompose, Fuse, Legalize}, R"(
  @R.function
  def main(x: R.Tensor(("n", "m"), "float32")):
    return R.nn.softmax(x)
)");
  int stores = 0;
  VisitStmts(program.kernels.at(0).body, [&](const Stmt& stmt) {
    if (const Store* store = stmt.As<Store>()) {
      ++stores;
      EXPECT_FALSE(Contains(store->value, ExprKind::kReduce));
    }
  });
  EXPECT_EQ(stores, 1);
}

Program ShapeToTensorOf(const std::string& type) {
  return After({Legalize},
               "\n  @R.function\n  def main(s: " + type + "):\n    return R.shape_to_tensor(s)\n");
}

std::vector<std::string> ScalarParameters(const PrimFunc& kernel) {
  std::vector<std::string> names;
  for (const KernelParameter& parameter : kernel.parameters) {
    if (const Expr* scalar = std::get_if<Expr>(&parameter)) names.push_back((*scalar)->text);
  }
  return names;
}

TEST(Legalize, ShapeToTensorOfKnownValuesIsAKernelOverTheSymbols) {
  EXPECT_THAT(ScalarParameters(ShapeToTensorOf("R.Shape([2, 3])").kernels.at(0)), IsEmpty());
  EXPECT_THAT(ScalarParameters(ShapeToTensorOf(R"(R.Shape(["n", "m"]))").kernels.at(0)),
              ElementsAre("n", "m"));
  const Program mixed = ShapeToTensorOf(R"(R.Shape([4, "n"]))");
  EXPECT_THAT(ScalarParameters(mixed.kernels.at(0)), ElementsAre("n"));
  EXPECT_THAT(OperatorsOf(mixed), ElementsAre("call_tir"));
}

TEST(Legalize, ShapeToTensorOfUnknownValuesCallsTheHost) {
  const Program program = ShapeToTensorOf("R.Shape(ndim=2)");
  EXPECT_THAT(program.kernels.items(), IsEmpty());
  EXPECT_EQ(MainOf(program).bindings.at(0).arguments.at(0).text(), "relax.run.shape_to_tensor");
}

}  // namespace
}  // namespace limber::compiler
