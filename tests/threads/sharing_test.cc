// Threads share one module while others load and drop theirs. It runs under ThreadSanitizer, with
// the runtime alone, on model.py as compiled into the file that LIMBER_MODULE names.
#include <cstdlib>
#include <latch>
#include <mutex>
#include <thread>
#include <vector>

#include "gtest/gtest.h"
#include "limber/elements.h"
#include "limber/virtual_machine.h"

namespace limber {
namespace {

Module Load() {
  const char* path = std::getenv("LIMBER_MODULE");
  return Module::Load(path != nullptr ? path : "LIMBER_MODULE is not set").value();
}

// Results pass from thread to thread, so each is used and freed far from where it was made.
class Exchange {
 public:
  void CallAndSwap(VirtualMachine& machine, const EntryPoint& main, int64_t rows, float value) {
    const std::vector<float> data(rows * 4, value);
    const Value x = Value::BorrowTensor(DType::kFloat32, {rows, 4}, data.data()).value();
    Value result = machine.Call(main, {x}, {.deadline = DeadlineAfter(600)}).value();
    EXPECT_EQ(RealAt(result.items()[0], rows - 1), 10 * value);
    {
      const std::scoped_lock lock(mutex_);
      std::swap(result, latest_);
    }
    if (result.is(Value::Kind::kNone)) return;
    EXPECT_EQ(RealAt(machine.Invoke(result.items()[2], {x}).value(), 3), 4 * value);
  }

 private:
  std::mutex mutex_;
  Value latest_;
};

TEST(Threads, EightShareAModuleWhileOthersLoadAndDrop) {
  constexpr int kSharers = 8;
  constexpr int kLoaders = 2;
  const Module shared = Load();
  Exchange exchange;
  std::latch start(kSharers + kLoaders);
  std::vector<std::jthread> threads;
  threads.reserve(kSharers + kLoaders);
  for (int index = 0; index < kSharers + kLoaders; ++index) {
    threads.emplace_back([&, index] {
      VirtualMachine machine({.threads = 3});
      start.arrive_and_wait();
      for (int round = 0; round < 100; ++round) {
        const EntryPoint main = (index < kSharers ? shared : Load()).Find("main").value();
        exchange.CallAndSwap(machine, main, round % 20 == index ? 20'000 : round + 1,
                             static_cast<float>(index));
      }
    });
  }
}

TEST(Threads, ACallHasACacheToItselfOrFails) {
  const Module module = Load();
  const EntryPoint refill = module.Find("refill").value();
  const auto borrow = [](const std::vector<float>& rows) {
    return Value::BorrowTensor(DType::kFloat32, {std::ssize(rows)}, rows.data()).value();
  };
  const Value cache =
      VirtualMachine().Call(module.Find("new_cache").value(), {borrow({1})}).value();
  std::vector<std::jthread> threads;
  for (int rows = 1; rows <= 4; ++rows) {
    threads.emplace_back([&, rows] {
      VirtualMachine machine;
      const std::vector<float> own(rows, static_cast<float>(rows));
      for (int successes = 0; successes < 500;) {
        const absl::StatusOr<Value> view = machine.Call(refill, {cache, borrow(own)});
        if (!view.ok()) {
          ASSERT_NE(view.status().message().find("in use by another call"), std::string::npos);
          continue;
        }
        ++successes;
        ASSERT_EQ(view->element_count(), 2 * rows);
        for (int i = 0; i < 2 * rows; ++i) ASSERT_EQ(RealAt(*view, i), rows);
      }
    });
  }
}

}  // namespace
}  // namespace limber
