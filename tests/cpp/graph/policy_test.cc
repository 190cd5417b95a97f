#include "graph/policy.h"

#include <gtest/gtest.h>

namespace kestrel::test {
namespace {

constexpr int64_t kMiB = 1 << 20;

TEST(DeferralPolicy, LetsAnOpWaitThrough767Others) {
  DeferralPolicy policy;
  const Progress recorded = policy.count_op(1);
  for (int i = 0; i < 767; ++i) policy.count_op(1);
  EXPECT_FALSE(policy.is_overdue(recorded));
  const Progress latest = policy.count_op(1);
  EXPECT_TRUE(policy.is_overdue(recorded));
  EXPECT_FALSE(policy.is_overdue(latest));
}

TEST(DeferralPolicy, LargeOpsWaitLongerAndAwaitedOnesLongerStill) {
  DeferralPolicy policy;
  const Progress recorded = policy.count_op(4096);
  for (int ops = 1; ops <= 16384; ++ops) {
    policy.count_op(4096);
    ASSERT_EQ(policy.is_overdue(recorded), ops >= 4096);
    ASSERT_EQ(policy.is_overdue_though_awaited(recorded), ops >= 16384);
  }
}

TEST(DeferralPolicy, LetsAnOpWaitThroughSevenReads) {
  DeferralPolicy policy;
  const Progress recorded = policy.count_op(1);
  for (int i = 0; i < 7; ++i) policy.count_read();
  EXPECT_FALSE(policy.is_overdue(recorded));
  policy.count_read();
  EXPECT_TRUE(policy.is_overdue(recorded));
}

TEST(DeferralPolicy, CountsOnlyDataThatIsNewerThanTheOp) {
  DeferralPolicy policy;
  policy.count_data(500 * kMiB);
  const Progress recorded = policy.count_op(1);
  policy.count_data(4 * kMiB);
  EXPECT_FALSE(policy.is_overdue(recorded));
  policy.count_data(1);
  EXPECT_TRUE(policy.is_overdue(recorded));
}

TEST(DeferralPolicy, MeasuresWhatIsRetainedFromItsLowestPoint) {
  DeferralPolicy policy;
  EXPECT_FALSE(policy.retains_too_much({.retained = 4 * kMiB}));
  EXPECT_TRUE(policy.retains_too_much({.retained = 50 * kMiB}));
  policy.accept_retained({.retained = 50 * kMiB});
  EXPECT_FALSE(policy.retains_too_much({.retained = 54 * kMiB}));
  policy.observe({.retained = 10 * kMiB});
  EXPECT_TRUE(policy.retains_too_much({.retained = 15 * kMiB}));
}

TEST(DeferralPolicy, GivesAPlanRoomUpToTwiceTheEagerPeak) {
  DeferralPolicy policy;
  policy.observe({.live = 100 * kMiB});
  const ByteTotals now{.live = 10 * kMiB, .stored = 30 * kMiB};
  policy.observe(now);
  EXPECT_EQ(policy.room(now), (200 + 32 - 30) * kMiB);
  policy.forget_peak(now);
  EXPECT_EQ(policy.room(now), (20 + 32 - 30) * kMiB);
}

}  // namespace
}  // namespace kestrel::test
