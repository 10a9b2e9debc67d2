// The memory plan's own output, and the check that guards it.

#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "compiler/analysis/lifetimes.h"
#include "compiler/ir/arith/printer.h"
#include "compiler/passes/passes.h"
#include "gmock/gmock.h"
#include "tests/compiler/lowering_support.h"

namespace limber::compiler::lowering_support {
namespace {

using ::testing::_;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

// "frame 64", for each storage.
std::vector<std::string> Storages(const Program& program) {
  std::vector<std::string> storages;
  for (const Binding* storage : Find(program, "memory.alloc_storage")) {
    storages.push_back(absl::StrCat(storage->arguments[2].text(), " ",
                                    ToString(storage->arguments[0].shape()[0])));
  }
  return storages;
}

// "a 0", for each tensor.
std::vector<std::string> Offsets(const Program& program) {
  std::vector<std::string> offsets;
  for (const Binding* tensor : Find(program, "memory.alloc_tensor")) {
    offsets.push_back(
        absl::StrCat(tensor->variable.text(), " ", ToString(tensor->arguments[1].scalar())));
  }
  return offsets;
}

TEST(PlanMemory, GivesABoolTensorOneBytePerElement) {
  const Program program = After({Decompose, Legalize, PlanForCpu}, R"(
    @R.function
    def main(x: R.Tensor((2, 3), "float32")):
        mask = R.astype(x, "bool")
        return R.astype(mask, "int32")
)");
  EXPECT_THAT(Storages(program), ElementsAre("frame 6", "global 24"));
}

TEST(PlanMemory, ReusesBinsAcrossDTypesAndAlignsAllButTheLast) {
  const Program program = After({Decompose, Legalize, PlanForCpu}, R"(
    @R.function
    def main(x: R.Tensor((5,), "float32")):
        a = R.astype(x, "int8")
        b = R.astype(a, "int16")
        c = R.astype(b, "float64")
        d = R.astype(c, "int32")
        return d
)");
  EXPECT_THAT(Offsets(program), ElementsAre("a 0", "b 64", "c 0", "d 0"));
  EXPECT_THAT(Storages(program), ElementsAre("frame 74", "global 20"));
}

TEST(PlanMemory, GrowsABinToTheLargerOfTwoUnrelatedSizes) {
  const Program program = After({PlanForCpu}, R"(
    @R.function
    def main(x: R.Tensor(("n",), "float32"), y: R.Tensor(("m",), "float32")):
        n, m = T.int64(), T.int64()
        cls = Module
        a = R.call_tir(cls.twice, (x,), out_ty=R.Tensor((n,), "float32"))
        b = R.call_tir(cls.twice, (a,), out_ty=R.Tensor((n,), "float32"))
        c = R.call_tir(cls.twice, (y,), out_ty=R.Tensor((m,), "float32"))
        d = R.call_tir(cls.twice, (c,), out_ty=R.Tensor((m,), "float32"))
        return (b, d)
)");
  EXPECT_THAT(Storages(program),
              ElementsAre("frame max(n * 4, m * 4)", "global n * 4", "global m * 4"));
}

// `a` is reached again, by `route`, after `b` and `c` are made.
std::vector<std::string> OffsetsWhenUsedThrough(const std::string& route) {
  return Offsets(After({PlanForCpu}, R"(
    @R.function
    def main(x: R.Tensor((4,), "float32"), flag: R.Tensor((), "bool")):
        cls = Module
        a = R.call_tir(cls.twice, (x,), out_ty=R.Tensor((4,), "float32"))
        late = )" + route + R"(
        b = R.call_tir(cls.twice, (x,), out_ty=R.Tensor((4,), "float32"))
        c = R.call_tir(cls.twice, (b,), out_ty=R.Tensor((4,), "float32"))
        if flag:
            d = R.call_tir(cls.plus, (c, late), out_ty=R.Tensor((4,), "float32"))
        else:
            d = x
        return d
)"));
}

TEST(PlanMemory, FollowsEveryKindOfAliasIntoABranch) {
  for (const char* route : {"a", "R.reshape(a, (4,))", "R.tuple(x, R.tuple(a, x))[1][0]",
                            R"(R.match_cast(a, R.Tensor((4,), "float32")))"}) {
    EXPECT_THAT(OffsetsWhenUsedThrough(route), ElementsAre("a 0", "b 64", "c 128", _)) << route;
  }
  EXPECT_THAT(OffsetsWhenUsedThrough("R.tuple(a, x)[1]"), ElementsAre("a 0", "b 0", "c 64", _));
}

TEST(PlanMemory, GivesWhatEscapesStorageOfItsOwn) {
  const auto storages = [](const std::string& use) {
    return Storages(After({PlanForCpu}, R"(
    @R.function(private=True)
    def other(x: R.Tensor((4,), "float32")) -> R.Tensor((4,), "float32"):
        return x

    @R.function(pure=False)
    def main(x: R.Tensor((4,), "float32")):
        cls = Module
        a = R.call_tir(cls.twice, (x,), out_ty=R.Tensor((4,), "float32"))
        return )" + use + "\n"));
  };
  for (const char* use : {"a", "(x, (a,))", "R.reshape(a, (2, 2))", "cls.other(a)",
                          "R.make_closure(cls.other, (a,))", R"(R.call_packed("keep", (x, a)))"}) {
    EXPECT_THAT(storages(use), ElementsAre("global 16")) << use;
  }
  EXPECT_THAT(storages("R.shape_of(a)"), ElementsAre("frame 16"));
}

TEST(PlanMemory, StartsARegionAtEachBranchAndEachNewSymbol) {
  const Program program = After({PlanForCpu}, R"(
    @R.function
    def main(x: R.Tensor((4,), "float32"), y: R.Tensor, flag: R.Tensor((), "bool")):
        k = T.int64()
        cls = Module
        a = R.call_tir(cls.twice, (x,), out_ty=R.Tensor((4,), "float32"))
        z = R.match_cast(y, R.Tensor((k,), "float32"))
        b = R.call_tir(cls.twice, (z,), out_ty=R.Tensor((k,), "float32"))
        if flag:
            c = R.call_tir(cls.twice, (a,), out_ty=R.Tensor((4,), "float32"))
            out = R.call_tir(cls.twice, (c,), out_ty=R.Tensor((4,), "float32"))
        else:
            out = x
        return out
)");
  EXPECT_THAT(Storages(program), ElementsAre("frame 16", "frame k * 4", "frame 16", "global 16"));
}

TEST(PlanMemory, PlansThousandsOfLiveSymbolicTensors) {
  constexpr int kCount = 2000;
  std::string makes;
  std::string uses;
  for (int i = 0; i < kCount; ++i) {
    absl::StrAppend(&makes, "        t", i, " = R.builtin.alloc_tensor((n + ", i,
                    ",), \"int8\")\n");
    absl::StrAppend(&uses, "        s", i, " = R.shape_of(t", i, ")\n");
  }
  Program program = ParseScript(ModuleWith(R"(
    @R.function
    def main(x: R.Tensor(("n",), "float32")):
        n = T.int64()
)" + makes + uses + "        return x\n"));
  PlanForCpu(program);
  EXPECT_EQ(Storages(program).size(), (kCount + 31) / 32);
}

// The check's verdict on a plan written by hand, in which `a` and `b` are live together.
std::string Verdict(const std::string& size, const std::string& offset, const std::string& result) {
  const Program program = ParseScript(ModuleWith(R"(
    @R.function
    def main(x: R.Tensor(("n",), "float32")):
        n = T.int64()
        cls = Module
        pool = R.memory.alloc_storage(R.shape([)" +
                                                 size + R"(]), 0, "frame", "uint8")
        a = R.memory.alloc_tensor(pool, 0, R.shape([n]), "float32")
        cls.twice(x, a)
        b = R.memory.alloc_tensor(pool, )" + offset +
                                                 R"(, R.shape([n]), "float32")
        cls.twice(a, b)
        return )" + result + "\n"));
  return ErrorOf([&] { CheckMemoryPlan(program); });
}

TEST(CheckMemoryPlan, AcceptsOnlyWhatItCanProve) {
  EXPECT_EQ(Verdict("n * 8", "n * 4", "x"), "no error");
  EXPECT_THAT(Verdict("n * 8", "0", "x"), HasSubstr("b overlaps a"));
  EXPECT_THAT(Verdict("n * 8", "n * 2", "x"), HasSubstr("a starts at byte 0 and may not end"));
  EXPECT_THAT(Verdict("n * 8", "64", "x"), HasSubstr("a starts at byte 0 and may not end"));
  EXPECT_THAT(Verdict("n * 7", "n * 4", "x"), HasSubstr("b starts at byte n * 4"));
  EXPECT_THAT(Verdict("n * 8", "-64", "x"), HasSubstr("b may start before its storage"));
  EXPECT_THAT(Verdict("n * 8", "n * 4", "b"), HasSubstr("b may outlive its frame"));
}

}  // namespace
}  // namespace limber::compiler::lowering_support
