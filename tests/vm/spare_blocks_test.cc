// A dropped result's memory serves the next call, and no more is held than the last call took.
#include "vm/base/spare_blocks.h"

#include <vector>

#include "gtest/gtest.h"
#include "vm/run/arena.h"

namespace limber::vm {
namespace {

constexpr int64_t kLarge = (1 << 20) + 1;

class SpareBlocksTest : public testing::Test {
 protected:
  Allocation Call(int64_t bytes) {
    const Allocation result = Allocate(bytes, &budget_);
    arena_.EndCall();
    return result;
  }
  int64_t held() { return budget_.spares().held(); }

  MemoryBudget budget_{1 << 30};
  Arena arena_{budget_};
};

TEST_F(SpareBlocksTest, AResultThatHasGrownALittleReusesTheBlock) {
  const Allocation first = Call(kLarge);
  first.owner->Release();
  EXPECT_GE(held(), kLarge);
  const Allocation second = Call(kLarge + 4096);
  EXPECT_EQ(second.data, first.data);
  EXPECT_EQ(held(), 0);
  second.owner->Release();
}

TEST_F(SpareBlocksTest, ResultsOfManyCallsAreNotAllKept) {
  std::vector<Allocation> results(10);
  for (Allocation& result : results) result = Call(kLarge);
  for (const Allocation& result : results) result.owner->Release();
  EXPECT_EQ(held(), SpareBlocks::CapacityFor(kLarge));
}

TEST_F(SpareBlocksTest, ACallThatHasNoUseForABlockFreesIt) {
  for (const int64_t next : {int64_t{64}, 4 * kLarge}) {
    Call(kLarge).owner->Release();
    const Allocation result = Call(next);
    EXPECT_EQ(held(), 0);
    result.owner->Release();
  }
}

}  // namespace
}  // namespace limber::vm
