#include "runtime/workers.h"

#include "support/threaded.h"

namespace kestrel::test {
namespace {

THREADED_SUITE(Pool);

TEST_P(Pool, RunsEachTaskOnceOnNoMoreThreadsThanTheJobAsksFor) {
  for (int job = 0; job < 3000; ++job) {
    const int threads = 1 + job % GetParam();
    std::vector<std::atomic<int>> runs(1 + job % 37);
    std::atomic<bool> has_stranger = false;
    workers::run(static_cast<int>(runs.size()), threads, [&](int task, int seat) {
      for (int i = 0; i < 200; ++i) ++runs[task];
      if (seat >= threads) has_stranger = true;
    });
    ASSERT_FALSE(has_stranger);
    for (const std::atomic<int>& count : runs) ASSERT_EQ(count, 200);
  }
}

TEST(Workers, AreNotAwaitedIfTheyNeverCome) {
  require_ok(kestrel_threads_use(8));
  int sum = 0;
  workers::run(100, 8, [&](int task, int) { sum += task; });
  kestrel_threads_stop();
  EXPECT_EQ(sum, 4950);
}

}  // namespace
}  // namespace kestrel::test
