#include "graph/plan/arena.h"

#include "support/arrays.h"

namespace kestrel::test {
namespace {

constexpr int64_t kMiB = 1 << 20;

TEST(Arena, GivesOutTheSmallestHoleThatFits) {
  std::vector<Lifetime> all{{0, 0, 50}, {0, 1, 1}, {0, 0, 20}, {0, 1, 1}, {1, 1, 15}, {1, 1, 15}};
  EXPECT_EQ(lay_out_arena(all), 72);
  EXPECT_EQ(all[4].offset, 51);
  EXPECT_EQ(all[5].offset, 0);
}

TEST(Arena, GrowsFromAHoleAtItsEnd) {
  std::vector<Lifetime> all{{0, 1, 10}, {0, 0, 20}, {1, 1, 25}};
  EXPECT_EQ(lay_out_arena(all), 35);
  EXPECT_EQ(all[2].offset, 10);
}

TEST(Arena, LeavesNoLargeGapsInAChainThatGrows) {
  std::vector<Lifetime> all(5);
  for (int step = 0; step < 5; ++step) all[step] = {step, step + 1, (10 + step) * kMiB};
  EXPECT_EQ(lay_out_arena(all), (13 + 14) * kMiB);
}

TEST(Arena, SharesMemoryOnlyBetweenThoseThatAreNeverLiveTogetherAndJoinsItAgain) {
  Random random;
  for (int trial = 0; trial < 400; ++trial) {
    const int64_t unit = trial % 2 == 0 ? 1 : kMiB;
    std::vector<Lifetime> all(random.between(1, 60));
    int step = 0;
    for (Lifetime& one : all) {
      step += random.between(0, 1);
      one = {step, step + random.pick({0, 1, 1, 2, 9}), random.between(1, 50) * unit};
    }
    const int64_t bytes = lay_out_arena(all);
    for (const Lifetime& a : all) {
      ASSERT_TRUE(a.offset >= 0 && a.offset + a.bytes <= bytes) << trial;
      for (const Lifetime& b : all) {
        const bool meet = &a != &b && a.first_step <= b.last_step && b.first_step <= a.last_step;
        ASSERT_FALSE(meet && a.offset <= b.offset && b.offset < a.offset + a.bytes) << trial;
      }
    }
    if (unit > 1) continue;
    all.push_back({step + 10, step + 10, bytes});
    ASSERT_EQ(lay_out_arena(all), bytes) << trial;
  }
}

}  // namespace
}  // namespace kestrel::test
