// An InterruptScope ends a compilation within the step that is running, and a save before its
// file appears.
#include "limber/interrupt.h"

#include <chrono>
#include <iterator>
#include <string>
#include <thread>
#include <vector>

#include "tests/api/support.h"

namespace limber {
namespace {

using ::testing::ElementsAre;

constexpr auto kAborted = absl::StatusCode::kAborted;

// Its scope's next check fails, once it has been pressed.
class Button {
 public:
  void Press() {
    is_pressed_ = true;
    while (InterruptScope::Check().ok()) std::this_thread::sleep_for(std::chrono::milliseconds(5));
  }

 private:
  bool is_pressed_ = false;
  InterruptScope scope_{
      [this] { return is_pressed_ ? absl::AbortedError("stop") : absl::OkStatus(); }};
};

TEST(Interrupt, NoLaterStepOfACompilationStarts) {
  for (const std::string step : {"read", "fuse", "schedule", "generate-code"}) {
    Button button;
    std::string last;
    const auto progress = [&](std::string_view started, double) {
      last = started;
      if (started == step) button.Press();
    };
    EXPECT_THAT(CompileScript(kTriple, {.progress = progress}), FailsWith(kAborted, "stop"));
    EXPECT_EQ(last, step);
  }
  const std::vector<float> x = {2};
  EXPECT_THAT(Floats(VirtualMachine().Call(Main(kTriple), {Borrow(x)}).value()), ElementsAre(6));
}

TEST(Interrupt, ASaveLeavesTheOldFileAndNoDraft) {
  const Module module = CompileScript(kTriple).value();
  const Folder folder;
  const std::string path = folder.Write("model.lmb", "old");
  Button button;
  button.Press();
  EXPECT_EQ(module.Save(path).code(), kAborted);
  EXPECT_EQ(std::filesystem::file_size(path), 3);
  EXPECT_EQ(std::ranges::distance(std::filesystem::directory_iterator(folder / "")), 1);
}

TEST(Interrupt, AScopeHoldsOnlyForItsThreadAndUntilAnotherIsMade) {
  Button button;
  button.Press();
  std::thread([] { EXPECT_TRUE(InterruptScope::Check().ok()); }).join();
  {
    const Button inner;
    EXPECT_TRUE(InterruptScope::Check().ok());
  }
  EXPECT_EQ(InterruptScope::Check().code(), kAborted);
}

}  // namespace
}  // namespace limber
