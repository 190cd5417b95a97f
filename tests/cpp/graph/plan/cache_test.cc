// When a plan is kept, when it serves again, and when it must not.
#include <cmath>

#include "graph/run/engine.h"
#include "reliability/heap.h"
#include "support/recorder.h"
#include "support/threaded.h"

namespace kestrel::test {
namespace {

class PlanCaching : public testing::Test {
 protected:
  PlanCaching() { kestrel_drop_caches(); }

  // Whether the program's read built a plan. Its result must be that of eager execution.
  static bool plans(const std::function<void(Recorder&)>& program) {
    Recorder deferred(false);
    program(deferred);
    const kestrel_tensor result = deferred.finish();
    const int64_t misses = engine().plans.misses();
    require_ok(kestrel_compute(result));
    const bool has_planned = engine().plans.misses() > misses;
    Recorder eager(true);
    program(eager);
    eager.finish();
    EXPECT_TRUE(matches(deferred.read_all()[0], eager.read_all()[0]));
    return has_planned;
  }
};

auto layer(int width, double ceiling, double weight = 1) {
  return [=](Recorder& r) {
    const auto padded = r.pad(r.input({1, 5, width, 4}), {0, 0, 1, 1, 1, 1, 0, 0});
    const kestrel_window window = same_window(1);
    const auto sums = r.op(kestrel_conv2d, padded, r.given(Array({1, 1, 4, 8}, weight)), &window);
    r.binary(KESTREL_BINARY_MINIMUM, sums, r.scalar(ceiling));
  };
}

TEST_F(PlanCaching, ServesTheThirdReadOfTheSameWork) {
  EXPECT_TRUE(plans(layer(6, 1)));
  EXPECT_TRUE(plans(layer(6, 1)));
  EXPECT_FALSE(plans(layer(6, 1)));
  EXPECT_FALSE(plans(layer(6, 1, -2)));
  EXPECT_TRUE(plans(layer(7, 1)));
}

TEST_F(PlanCaching, DoesNotServeWhereARuleSawOtherElements) {
  for (int i = 0; i < 2; ++i) plans(layer(6, 1));
  EXPECT_TRUE(plans(layer(6, 0.5)));
  EXPECT_TRUE(plans(layer(6, 1, INFINITY)));
  EXPECT_FALSE(plans(layer(6, 0.5)));
  EXPECT_FALSE(plans(layer(6, 1)));
}

TEST_F(PlanCaching, DoesNotServeMoreThreads) {
  for (int i = 0; i < 2; ++i) plans(layer(6, 1));
  const Workers workers(3);
  EXPECT_TRUE(plans(layer(6, 1)));
}

TEST_F(PlanCaching, DoesNotOverwriteAnInputThatIsNowHeld) {
  for (const bool is_held : {false, false, false, true}) {
    std::optional<Owned> x(Array({9}, 2));
    const Owned negated = Owned::from(kestrel_unary, KESTREL_UNARY_NEG, *x);
    if (!is_held) x.reset();
    EXPECT_TRUE(matches(negated.read(), Array({9}, -2)));
    if (is_held) EXPECT_TRUE(matches(x->read(), Array({9}, 2)));
  }
}

TEST_F(PlanCaching, KeepsFewPlansForAScalarThatKeepsChanging) {
  for (int i = 0; i < 10; ++i) plans(layer(6, i));
  const int64_t bytes = engine().plans.bytes();
  for (int i = 10; i < 50; ++i) plans(layer(6, i));
  EXPECT_LT(engine().plans.bytes(), bytes * 1.1);
}

// The table of a resize has an entry for each column.
void resize_twice(int width) {
  const Owned pixel(Array({1, 1, 2, 1}, 1));
  for (int i = 0; i < 2; ++i) {
    require_ok(kestrel_compute(Owned::from(kestrel_resize, pixel, 1, width, 0, false, false)));
  }
}

TEST_F(PlanCaching, IsBoundedInBytesAndInPlans) {
  const PeakGauge gauge;
  for (int width = 100'000; width < 100'060; ++width) resize_twice(width);
  EXPECT_GT(engine().plans.bytes(), PlanCache::kMostBytes * 3 / 4);
  EXPECT_LT(gauge.peak_bytes(), PlanCache::kMostBytes + (4 << 20));
  for (int width = 3; width < 3 + PlanCache::kMostPlans; ++width) resize_twice(width);
  EXPECT_LT(engine().plans.bytes(), 1 << 20);
}

TEST_F(PlanCaching, MakesWayBeforeMemoryRunsOut) {
  resize_twice(1000);
  EXPECT_GT(engine().plans.bytes(), 0);
  HeapRules rules{.grants = 0};
  kestrel_tensor x = 0;
  void* data = nullptr;
  EXPECT_EQ((RuledHeap(rules), kestrel_create(KESTREL_FLOAT32, nullptr, 0, &data, &x)), KESTREL_OK);
  EXPECT_TRUE(rules.ran_out);
  EXPECT_EQ(engine().plans.bytes(), 0);
  kestrel_release(x);
}

}  // namespace
}  // namespace kestrel::test
