#include "graph/run/policy.h"

#include <gtest/gtest.h>

namespace kestrel::test {
namespace {

constexpr int64_t kMiB = 1 << 20;

TEST(Policy, LetsAnOpWaitThrough639Others) {
  Meter meter;
  const Progress recorded = meter.count_op(1);
  for (int i = 0; i < 639; ++i) meter.count_op(1);
  EXPECT_FALSE(policy::is_overdue(meter.now, recorded));
  const Progress latest = meter.count_op(1);
  EXPECT_TRUE(policy::is_overdue(meter.now, recorded));
  EXPECT_FALSE(policy::is_overdue(meter.now, latest));
}

TEST(Policy, LargeOpsWaitLongerAndAwaitedOnesLongerStill) {
  Meter meter;
  const Progress recorded = meter.count_op(4096);
  for (int ops = 1; ops <= 16384; ++ops) {
    meter.count_op(4096);
    ASSERT_EQ(policy::is_overdue(meter.now, recorded), ops >= 4096);
    ASSERT_EQ(policy::is_overdue_though_awaited(meter.now, recorded), ops >= 16384);
  }
}

TEST(Policy, LetsAnOpWaitThroughSevenReads) {
  EXPECT_FALSE(policy::is_overdue({.ops = 1, .reads = 7}, {}));
  EXPECT_TRUE(policy::is_overdue({.ops = 1, .reads = 8}, {}));
}

TEST(Policy, CountsOnlyDataThatIsNewerThanTheOp) {
  const Progress recorded{.data_bytes = 500 * kMiB};
  EXPECT_FALSE(policy::is_overdue({.data_bytes = 504 * kMiB}, recorded));
  EXPECT_TRUE(policy::is_overdue({.data_bytes = 504 * kMiB + 1}, recorded));
}

TEST(Policy, MeasuresWhatIsRetainedFromItsLowestPoint) {
  Meter meter{.retained = 54 * kMiB, .least_retained = 50 * kMiB};
  EXPECT_FALSE(policy::retains_too_much(meter));
  meter.retained = 10 * kMiB;
  meter.note_extremes();
  meter.retained = 15 * kMiB;
  EXPECT_TRUE(policy::retains_too_much(meter));
}

TEST(Policy, GivesAPlanRoomUpToTwiceTheEagerPeak) {
  Meter meter{.live = 100 * kMiB, .stored = 30 * kMiB};
  meter.note_extremes();
  meter.live = 10 * kMiB;
  meter.note_extremes();
  EXPECT_EQ(policy::room(meter), (200 + 32 - 30) * kMiB);
}

}  // namespace
}  // namespace kestrel::test
