// check-kernels, on its own output.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <set>
#include <string>

#include "absl/strings/str_replace.h"
#include "compiler/ir/loop/traverse.h"
#include "tests/compiler/pass_testing.h"

namespace limber::compiler {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::ThrowsMessage;

Program CheckedAround(const std::string& body) {
  return After({CheckKernels, CheckKernels}, R"(
    @T.prim_func
    def kernel(a: T.handle, g: T.handle, k: T.int64, b: T.handle):
        n, m = T.int64(), T.int64()
        A = T.match_buffer(a, (n,), "int64")
        G = T.match_buffer(g, (n, m), "int64")
        B = T.match_buffer(b, (n,), "int64")
        )" + absl::StrReplaceAll(body, {{"\n", "\n        "}}) +
                                                 R"(

    @R.function
    def main(x: R.Tensor(("p",), "int64"), y: R.Tensor(("p", "q"), "int64")):
        p = T.int64()
        return R.call_tir(Module.kernel, (x, y, 3), out_ty=R.Tensor((p,), "int64"))
)");
}

// What each check that was added names.
std::set<std::string> ChecksIn(const std::string& body) {
  std::set<std::string> subjects;
  VisitExprs(CheckedAround(body).kernels[0].body, [&](const Expr& whole) {
    Visit(whole, [&](const Expr& expr) {
      if (expr.Is(ExprKind::kCheckedIndex)) subjects.insert(expr->text);
    });
  });
  return subjects;
}

TEST(CheckKernels, AddsNothingToProvedAccesses) {
  for (const char* body : {
           "for i, j in T.grid(n, m):\n  B[n - 1 - i] = G[i, j]",
           "for f in range(n * m):\n  B[f // m] = G[f // m, f % m]",
           "for i in range(n):\n  B[i] = T.if_then_else(i == 0, 0, A[i - 1])",
           "for i in range(n + 2):\n  if 1 <= i and i < n + 1:\n    B[i - 1] = 0",
           "for i in range(n):\n  if i >= 3:\n    B[i - 3] = 0\n  else:\n    B[i] = 1",
           "for i in range(n):\n  B[T.min(T.max(A[i], 0), n - 1)] = 0",
           "if 0 <= k and k < n:\n  B[k] = 0",
       }) {
    EXPECT_THAT(ChecksIn(body), IsEmpty()) << body;
  }
}

TEST(CheckKernels, ChecksWhatMayBeOutOfRange) {
  for (const char* body : {
           "B[0] = 0",
           "for i in range(n):\n  B[i + 1] = 0",
           "for i in range(m):\n  B[i] = 0",
           "for i in range(n):\n  B[A[i]] = 0",
           "if k < n:\n  B[k] = 0",
           "for i in range(n):\n  if i >= 3:\n    B[i] = 0\n  else:\n    B[i - 3] = 1",
           // These guards can wrap.
           "if 0 <= k and k + 1 < n:\n  B[k] = 0",
           "if 0 <= k and k * 4 < n:\n  B[k] = 0",
           "for i in range(n):\n  if k >= 0:\n    B[T.max(i - (k + k), 0)] = 0",
           // What this one tested is overwritten.
           "for i in range(n):\n  if 0 <= B[i] and B[i] < n:\n    B[i] = k\n    B[B[i]] = 0",
       }) {
    EXPECT_THAT(ChecksIn(body), ElementsAre("axis 0 of B")) << body;
  }
  EXPECT_THAT(ChecksIn("for i in range(n):\n  B[i] = G[i, i]"), ElementsAre("axis 1 of G"));
}

TEST(CheckKernels, PassesSymbolsAndLargeTemporaries) {
  const Program program = CheckedAround(
      "small = T.alloc_buffer((512,), \"int64\")\n"
      "large = T.alloc_buffer((513,), \"int64\")\n"
      "rows = T.alloc_buffer((m + 1,), \"int8\")\n"
      "small[0] = large[0] + T.Cast(\"int64\", rows[0])");
  std::vector<std::string> names;
  for (const KernelParameter& parameter : program.kernels[0].parameters) {
    const Buffer* buffer = std::get_if<Buffer>(&parameter);
    names.push_back(buffer != nullptr ? (*buffer)->name : std::get<Expr>(parameter)->text);
  }
  EXPECT_THAT(names, ElementsAre("A", "G", "k", "B", "large", "rows", "n", "m"));
  EXPECT_THAT(Print(program), HasSubstr("(q + 1,)"));
}

TEST(CheckKernels, RefusesATemporaryWhoseSizeTheCallerCannotKnow) {
  EXPECT_THAT([] { CheckedAround("for i in range(n):\n  t = T.alloc_buffer((i,), \"int8\")"); },
              ThrowsMessage<CompileError>(HasSubstr("the temporary t has the size i")));
}

}  // namespace
}  // namespace limber::compiler
