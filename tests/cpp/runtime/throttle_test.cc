#include "runtime/throttle.h"

#include <gtest/gtest.h>

#include <algorithm>

namespace kestrel::test {
namespace {

// Runs jobs of 0.1 ms. With more threads than cores, every tenth waits for a time slice.
struct Machine {
  int threads;
  int cores;
  Throttle throttle{};
  double now = 5000;
  int jobs = 0;

  int in_use() { return std::min(threads, throttle.limit(now)); }

  // Returns the share of the time that was lost.
  double run_for(double milliseconds) {
    double lost = 0;
    for (const double end = now + milliseconds; now < end;) {
      const int used = in_use();
      const double stall = used > cores && ++jobs % 10 == 0 ? 3 : 0;
      now += 0.1 + stall;
      lost += stall;
      if (used > 1) throttle.record(used, now, 0.1, stall);
    }
    return lost / milliseconds;
  }
};

TEST(Throttle, LosesLittleTimeToThreadsThatHaveNoCore) {
  for (const int cores : {1, 2, 3, 16}) {
    Machine machine{64, cores};
    machine.run_for(2000);
    EXPECT_LT(machine.run_for(10'000), 0.02) << cores;
    EXPECT_GT(2 * machine.in_use(), cores);
  }
}

TEST(Throttle, UsesEveryThreadAgainOnceTheCoresAreFree) {
  Machine machine{8, 1};
  machine.run_for(5000);
  machine.cores = 8;
  machine.run_for(3500);
  EXPECT_EQ(machine.in_use(), 8);
}

TEST(Throttle, IgnoresRareStallsHoweverLong) {
  Machine machine{4, 4};
  for (int i = 0; i < 50; ++i) {
    machine.throttle.record(4, machine.now, 0.1, 500);
    ASSERT_EQ(machine.in_use(), 4);
    machine.run_for(50);
  }
}

}  // namespace
}  // namespace kestrel::test
