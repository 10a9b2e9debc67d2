// The arena's memory never moves or overlaps, and its size follows recent calls.
#include "vm/run/arena.h"

#include <algorithm>
#include <random>
#include <span>

#include "gtest/gtest.h"

namespace limber::vm {
namespace {

void Call(Arena& arena, const std::vector<int64_t>& sizes) {
  for (int64_t bytes : sizes) ASSERT_NE(arena.Allocate(bytes), nullptr);
  arena.Rewind(0);
  arena.EndCall();
}

TEST(ArenaTest, LiveBlocksKeepTheirContents) {
  struct Block {
    std::span<char> bytes;
    int64_t position;
    char mark;
  };
  MemoryBudget budget(1 << 30);
  Arena arena(budget);
  std::mt19937 random(3);
  std::vector<Block> stack;
  for (int turn = 0; turn < 2000; ++turn) {
    if (stack.empty() || random() % 2 == 0) {
      const int64_t position = arena.position();
      const size_t size = random() % (size_t{1} << random() % 18);
      char* data = arena.Allocate(static_cast<int64_t>(size));
      ASSERT_EQ(std::bit_cast<uintptr_t>(data) % kAlignment, 0);
      ASSERT_TRUE(arena.Holds(data, position));
      ASSERT_FALSE(arena.Holds(data, position + 1));
      stack.push_back({{data, size}, position, static_cast<char>(turn)});
      std::ranges::fill(stack.back().bytes, stack.back().mark);
    } else {
      ASSERT_EQ(std::ranges::count(stack.back().bytes, stack.back().mark),
                stack.back().bytes.size());
      arena.Rewind(stack.back().position);
      stack.pop_back();
      if (stack.empty()) arena.EndCall();
    }
  }
}

TEST(ArenaTest, ARepeatedCallIsContiguous) {
  MemoryBudget budget(1 << 30);
  Arena arena(budget);
  Call(arena, {64, 1 << 20, 8 << 20});
  EXPECT_LE(arena.capacity(), 2 * (9 << 20));
  char* first = arena.Allocate(64);
  EXPECT_EQ(arena.Allocate(1 << 20), first + 64);
  EXPECT_EQ(arena.Allocate(8 << 20), first + 64 + (1 << 20));
}

TEST(ArenaTest, ShrinksOnlyWhenEveryRecentCallIsSmall) {
  MemoryBudget budget(1 << 30);
  Arena arena(budget);
  for (int i = 0; i < 4 * Arena::kRecentCalls; ++i) {
    Call(arena, {i % 50 == 0 ? 64 << 20 : 100});
    ASSERT_GT(arena.capacity(), 64 << 20);
  }
  for (int i = 0; i < 2 * Arena::kRecentCalls; ++i) Call(arena, {100});
  EXPECT_LE(arena.capacity(), 1 << 20);
  EXPECT_EQ(budget.used(), arena.capacity());
}

TEST(ArenaTest, KeepsToItsBudget) {
  MemoryBudget budget(512 << 10);
  {
    Arena arena(budget);
    EXPECT_EQ(arena.Allocate(INT64_MAX), nullptr);
    EXPECT_EQ(arena.Allocate(513 << 10), nullptr);
    EXPECT_NE(arena.Allocate(500 << 10), nullptr);
  }
  EXPECT_EQ(budget.used(), 0);
}

}  // namespace
}  // namespace limber::vm
