// What is proved about a kernel's writes, and so what clear-unwritten leaves alone.

#include "compiler/analysis/coverage.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <string>

#include "absl/strings/str_replace.h"
#include "tests/compiler/pass_testing.h"

namespace limber::compiler {
namespace {

using ::testing::HasSubstr;
using ::testing::Not;

// What `body` does to `out`. Each | starts a line.
Coverage CoverageOf(const std::string& body) {
  const Program program = ParseScript(
      R"(@T.prim_func
def kernel[n, m](x: T.Buffer((n, m), "int64"), out: T.Buffer((n, m), "int64"), k: T.int64):
  )" + absl::StrReplaceAll(body, {{"|", "\n  "}}));
  const PrimFunc& kernel = program.kernels[0];
  return FindCoverage(kernel.body, std::get<Buffer>(kernel.parameters[1]));
}

TEST(Coverage, ProvesTheUsualWaysToFillABuffer) {
  for (const char* body : {
           "for i, j in T.grid(n, m): out[i, j] = x[i, j]",
           "for j, i in T.grid(m, n): out[n - 1 - i, j] = 1",
           "for f in range(n * m): out[f // m, f % m] = 1",
           "for i, j in T.grid(n, m):| row = i| out[row, j] = 0| for r in range(k): out[i, j] += r",
           "for i, j in T.grid(n, m):| if x[i, j] > 0: out[i, j] = 1| else: out[i, j] = 2",
           "for i, a, b in T.grid(n, (m + 7) // 8, 8):| if a * 8 + b < m: out[i, a * 8 + b] = 1",
           "for i in range(n):| out[i, 0] = 1| for j in range(1, m): out[i, j] = 2",
           "for i, j in T.grid(n, m): out[i, j] = 0|for i in range(n): out[i, x[i, 0]] += 1",
           "if 0 < n and 0 < m:| for i, j in T.grid(n, m): out[i, j] = 1",
       }) {
    EXPECT_EQ(CoverageOf(body), Coverage::kFills) << body;
  }
}

TEST(Coverage, SeesEachWayToMissAnElement) {
  for (const char* body : {
           "for i, j in T.grid(n, m - 1): out[i, j] = 1",
           "for i, j in T.grid(n, m // 2): out[i, 2 * j] = 1",
           "for i, a, b in T.grid(n, m // 8, 8): out[i, a * 8 + b] = 1",
           "for i in range(n):| for j in range(i): out[i, j] = 1",
           "for i in range(n): out[i, i] = 1",
           "for i, j in T.grid(n, m): out[i, x[i, j]] = 1",
           "for i, j in T.grid(n, m):| place = x[i, j]| out[i, place] = 1",
           "for i, j in T.grid(n, m):| if x[i, j] > 0: out[i, j] = 1",
           "for i, j in T.grid(n, m):| if j < k: out[i, j] = 1",
           "for i, j in T.grid(n, m):| if j * 6364136223846793005 + 1 > 0: out[i, j] = 1",
           "for i, j in T.grid(n, m):| power = j * j * j * j * j| if power >= 0: out[i, j] = 1",
           "for i, j in T.grid(n, m): out[i, j * 4611686018427387904 // 4611686018427387904] = 1",
           "for i, j in T.grid(n, m * m * m * m * m + m):| if j < m: out[i, j] = 1",
           "for r, i, j in T.grid(k, n, m): out[i, j] = r",
           "for i in range(n):| for j in range(x[i, 0]): out[i, j] = 1",
       }) {
    EXPECT_EQ(CoverageOf(body), Coverage::kReadsOwnWrites) << body;
  }
}

TEST(Coverage, SeesEachWayToReadFirst) {
  for (const char* body : {
           "for i, j in T.grid(n, m): out[i, j] += x[i, j]",
           "for i, j in T.grid(n, m):| out[i, j] = 1| out[i, j] += out[i, m - 1]",
           "for i, j in T.grid(n, m):| before = out[i, j]| out[i, j] = 1",
           "for i, j in T.grid(n, m):| if out[i, j] > 0: out[i, j] = 1| else: out[i, j] = 2",
           "for i, j in T.grid(n, m): out[i, j] = T.sum(out[i, r] for r in range(m))",
           "for i, j in T.grid(n, m):| out[i, j] = 1| out[i, j] = out[i, x[i, j]]",
       }) {
    EXPECT_EQ(CoverageOf(body), Coverage::kUnknown) << body;
  }
}

// `main` after the pass, where `fill` writes its last operand and `peek` reads it.
std::string Cleared(const std::string& body) {
  return Print(After({ClearUnwritten}, R"(
  @T.prim_func
  def fill(out: T.Buffer((4,), "int64")):
    for i in range(4): out[i] = i
  @T.prim_func
  def peek(x: T.Buffer((4,), "int64")):
    assert x[0] == 0, "stale"
  @R.function(pure=False)
  def main(c: R.Prim("bool")):
    )" + absl::StrReplaceAll(body, {{"|", "\n    "},
                                    {"TENSOR", R"(R.builtin.alloc_tensor((4,), "int64"))"},
                                    {"STORAGE", R"(R.vm.alloc_storage((8,), 0, "int64"))"}})));
}

TEST(ClearUnwritten, LeavesAllocationsThatAreFilledFirst) {
  for (const char* body : {
           "t = TENSOR|Module.fill(t)|Module.peek(t)|return t",
           R"(s = STORAGE|t = R.vm.alloc_tensor(s, 32, (4,), "int64")|Module.fill(t)|return t)",
       }) {
    EXPECT_THAT(Cleared(body), Not(HasSubstr("vm.builtin.clear"))) << body;
  }
}

TEST(ClearUnwritten, ClearsAnyOtherAllocation) {
  for (const char* body : {
           "t = TENSOR|return t",
           "t = TENSOR|Module.peek(t)|Module.fill(t)|return t",
           "t = TENSOR|if c:|  Module.fill(t)|  r = c|else:|  r = c|return t",
           R"(s = STORAGE|t = R.vm.alloc_tensor(s, 0, (4,), "int64")|Module.fill(t)|return s)",
           R"(s = STORAGE|t = R.vm.alloc_tensor(s, 0, (4,), "int64")|Module.fill(t)|)"
           R"(return R.vm.alloc_tensor(s, 0, (8,), "int64"))",
           R"(return R.call_packed("vm.builtin.alloc_storage", R.shape([8]), 0, R.dtype("int8"), )"
           R"(R.str("global"), ty_args=R.Any))",
           R"(return R.call_dps_packed("theirs", (), out_ty=R.Tensor((4,), "int64")))",
       }) {
    EXPECT_THAT(Cleared(body), HasSubstr("vm.builtin.clear")) << body;
  }
}

}  // namespace
}  // namespace limber::compiler
