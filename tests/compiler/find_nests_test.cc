// Which hand-written kernels get which schedule, and where their checks end up.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "compiler/ir/loop/printer.h"
#include "tests/compiler/pass_testing.h"

namespace limber::compiler {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::Not;

std::string Scheduled(const std::string& body) {
  Program program = After({CheckKernels}, R"(
  @T.prim_func
  def kernel[n, m](a: T.Buffer((n, n)), flat: T.Buffer((m,)), b: T.Buffer((n, n)),
                   c: T.Buffer((n, n)), pairs: T.Buffer((n * 2,))):
    )" + body + "\n");
  Schedule(program, vm::FindTarget("x86-64-v3").value());
  return Print(program.kernels.at(0));
}

auto IsTuned() { return AllOf(HasSubstr("T.Ramp"), HasSubstr("T.parallel")); }
auto IsAsWritten() { return Not(HasSubstr("is_scheduled")); }

TEST(FindNests, AProductInAnyLoopOrderIsAContraction) {
  for (const char* order : {"i, j, k", "i, k, j", "k, j, i"}) {
    EXPECT_THAT(
        Scheduled(absl::StrCat("for ", order, " in T.grid(n, n, n): c[i, j] += a[i, k] * b[k, j]")),
        HasSubstr("product"));
  }
}

TEST(FindNests, IndependentStoresAreTuned) {
  EXPECT_THAT(Scheduled("for i, j in T.grid(n, n):\n      b[i, j] = a[j, i]\n"
                        "      c[i, j] = b[i, j] + 1.0"),
              IsTuned());
  EXPECT_THAT(Scheduled("for i, j in T.grid(n, 2): pairs[i * 2 + j] = a[i, i]"), IsTuned());
}

TEST(FindNests, DependencesKeepLoopsSerial) {
  EXPECT_THAT(Scheduled("for i, j in T.grid(n, n): b[i, j] = b[j, i]"), IsAsWritten());
  EXPECT_THAT(Scheduled("for i, j in T.grid(n, 2): pairs[i + j] = a[i, i]"), IsAsWritten());
  EXPECT_THAT(Scheduled("for i, j in T.grid(n, n): b[i, i] = a[i, j] - b[i, i]"), IsAsWritten());
  EXPECT_THAT(Scheduled("for i, j in T.grid(n, n):\n      b[i, j] = a[i, j]\n"
                        "      c[i, j] = b[j, i]"),
              IsAsWritten());
}

TEST(HoistChecks, ALinearIndexIsCheckedBeforeItsLoops) {
  const std::string text = Scheduled("for i, j in T.grid(n, n): b[i, j] = flat[i * n + j]");
  EXPECT_THAT(text, AllOf(HasSubstr("checked_index"), IsTuned()));
  EXPECT_LT(text.rfind("checked_index"), text.find(" for "));
}

TEST(HoistChecks, AGuardedIndexIsCheckedWhereItIsUsed) {
  const std::string text =
      Scheduled("for i, j in T.grid(n, n): b[i, j] = flat[j] if a[i, j] > 0.0 else 0.0");
  EXPECT_THAT(text, HasSubstr("checked_index"));
  EXPECT_GT(text.find("checked_index"), text.find(" for "));
}

}  // namespace
}  // namespace limber::compiler
