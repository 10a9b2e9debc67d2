// Deadlines, cancellation and polling reach inside every kind of long kernel.

#include <chrono>
#include <string>
#include <thread>
#include <vector>

#include "absl/strings/substitute.h"
#include "limber/elements.h"
#include "limber/interrupt.h"
#include "tests/api/support.h"

namespace limber {
namespace {

using Code = absl::StatusCode;

constexpr int64_t kEndless = int64_t{1} << 50;

// A module whose one kernel has `body`, in which `n` is the caller's number.
std::string WithKernel(const char* body) {
  return absl::Substitute(R"(
@I.ir_module
class Module:
    @T.prim_func
    def kernel(x: T.Buffer((64,), "float32"), out: T.Buffer((64,), "float32"), n: T.int64):
$0

    @R.function
    def main(x: R.Tensor((64,), "float32"), sizes: R.Shape(["n"])):
        n = T.int64()
        return R.call_tir(Module.kernel, (x,), R.Tensor((64,), "float32"), tir_vars=R.shape([n]))
)",
                          body);
}

struct Case {
  std::string name;
  std::string script;
};

const Case kEndlessKernels[] = {
    {"SumOfEverything", R"(
@R.function
def main(x: R.Tensor((64,), "float32"), sizes: R.Shape(["n"])):
    n = T.int64()
    return R.sum(R.broadcast_to(x, (n, 64)))
)"},
    {"SerialLoop", WithKernel(R"(
        out[0] = x[0]
        for i in range(n):
            out[0] = out[0] * x[1] + x[2])")},
    {"ManyShortLoops", WithKernel(R"(
        out[0] = x[0]
        for i, j, k, l in T.grid(T.min(n, 9000), T.min(n, 9000), T.min(n, 9000), n % 1000):
            out[0] = out[0] * x[1] + x[2])")},
    {"LongTasks", WithKernel(R"(
        for i, j in T.grid(8, 8):
            out[j * 8 + i] = T.sum(T.sin(x[j] * T.float32(k + i)) for k in range(n)))")},
};

class EndlessKernel : public testing::TestWithParam<Case> {
 protected:
  // The call must fail, and leave its machine as good as before.
  void ExpectEnd(const CompileOptions& compile, int threads, const CallOptions& options,
                 Code code) const {
    const EntryPoint main = CompileScript(GetParam().script, compile).value().Find("main").value();
    VirtualMachine machine({.threads = threads});
    const auto call = [&](int64_t n, const CallOptions& limits) {
      return machine.Call(main, {Borrow(x_), Value::Shape({n})}, limits);
    };
    const double before = RealAt(call(3, {}).value(), 0);
    EXPECT_EQ(call(kEndless, options).status().code(), code);
    EXPECT_EQ(RealAt(call(3, {}).value(), 0), before);
  }

  const std::vector<float> x_ = std::vector<float>(64, 0.5);
};

// It fails only once, which must be enough.
absl::Status FailSecondPoll() {
  static int polls = 0;
  return ++polls % 2 == 0 ? absl::AbortedError("enough") : absl::OkStatus();
}

TEST_P(EndlessKernel, EndsWhenAPollFails) {
  for (const int threads : {1, 3}) ExpectEnd({}, threads, {.poll = FailSecondPoll}, Code::kAborted);
}

INSTANTIATE_TEST_SUITE_P(Interruption, EndlessKernel, testing::ValuesIn(kEndlessKernels),
                         [](const auto& info) { return info.param.name; });

TEST(Interruption, ReachesInsideTheReferenceInterpreter) {
  const std::vector<float> x(64, 0.5);
  for (const int kernel : {1, 3}) {  // A loop, and a reduction.
    const Module module =
        CompileScript(kEndlessKernels[kernel].script, {.reference = true}).value();
    Cancellation cancellation;
    const std::jthread canceller([&] {
      std::this_thread::sleep_for(std::chrono::milliseconds(20));
      cancellation.Cancel();
    });
    EXPECT_THAT(
        VirtualMachine().Call(module.Find("main").value(), {Borrow(x), Value::Shape({kEndless})},
                              {.cancellation = &cancellation}),
        FailsWith(Code::kCancelled, "cancelled"));
  }
}

// Each kernel is its function's last instruction, after which nothing looks at the deadline.
TEST(Interruption, ReachesInsideAScanAndASort) {
  const std::vector<float> x(1 << 24);
  for (const char* call :
       {"R.cumsum(x, dtype=\"bfloat16\")", "R.merge_sort(x)",
        "R.call_pure_packed(\"relax.run.unique\", x, True, False, False, False)"}) {
    const EntryPoint main = Main(absl::Substitute(R"(
@R.function
def main(x: R.Tensor(("n",), "float32")):
    return $0
)",
                                                  call));
    EXPECT_THAT(VirtualMachine().Call(main, {Borrow(x)}, {.deadline = DeadlineAfter(0.001)}),
                FailsWith(Code::kDeadlineExceeded, "deadline"));
  }
}

// Folding would take half a minute, and poll only before and after.
TEST(Interruption, ReachesInsideAKernelThatFoldsAConstant) {
  std::string step;
  int polls = 0;
  const InterruptScope scope([&] {
    return step == "fold-constants" && ++polls == 6 ? absl::AbortedError("stop") : absl::OkStatus();
  });
  const auto progress = [&](std::string_view started, double) { step = started; };
  EXPECT_THAT(CompileScript(R"(
@I.ir_module
class Module:
    @T.prim_func
    def spin(x: T.Buffer((), "float32"), out: T.Buffer((), "float32")):
        out[()] = x[()]
        for i in range(2000000000):
            out[()] = T.cos(out[()])

    @R.function
    def main():
        return R.call_tir(Module.spin, (R.const(1, "float32"),), R.Tensor((), "float32"))
)",
                            {.progress = progress}),
              FailsWith(Code::kAborted, "stop"));
}

}  // namespace
}  // namespace limber
