#include "kernels/tile_width.h"

#include <cmath>

#include "kernels/gemm/trial.h"
#include "support/convolutions.h"
#include "support/threaded.h"

namespace kestrel::test {
namespace {

TEST(TileWidths, GiveTheSameBits) {
  Random random;
  for (int i = 0; i < 150; ++i) {
    const int size = random.pick({1, 2, 3, 3, 5, 7});
    const Windowed w{{1, random.between(4, 20), random.between(4, 26), random.between(2, 50)},
                     same_window(size, random.pick({1, 1, 2}))};
    const bool depthwise = i % 3 == 0;
    Convolved op(random, w, depthwise ? Connection::kDepthwise : Connection::kDense,
                 depthwise ? 1 : random.between(1, 50));
    for (Array* array : {&op.x, &op.filter, &op.dy}) {
      for (double& value : array->values) value = random.between(-9999, 9999) / 997.0;
    }
    const auto run = [&](bool wide) {
      const Tiles tiles(wide);
      return std::array{op.result().read(), op.input_gradient().read()};
    };
    const auto narrow = run(false);
    const auto wide = run(true);
    ASSERT_TRUE(matches(wide[0], narrow[0])) << op;
    ASSERT_TRUE(matches(wide[1], narrow[1])) << op;
  }
}

// A machine on which a sample takes a set time with each kind of tile.
class Trials : public testing::Test {
 protected:
  void TearDown() override { kestrel_tiles_use(KESTREL_TILES_AUTO); }

  void read_after(double milliseconds, bool multiplies = true) {
    now += milliseconds;
    gemm::has_multiplied = multiplies;
    trials.run_if_due([&] { return std::floor(now / tick) * tick; },
                      [&] {
                        now += uses_wide_tiles() ? wide_ms : narrow_ms;
                        ++samples;
                      });
  }

  gemm::TileTrials trials;
  double now = 0;
  double tick = 0.005;
  double narrow_ms = 0.01;
  double wide_ms = 0.006;
  int samples = 0;
};

TEST_F(Trials, DoNotDelayTheFirstResults) {
  read_after(1000, false);
  read_after(1000);
  read_after(1);
  EXPECT_EQ(samples, 0);
}

TEST_F(Trials, ChooseTheFasterTileEvenOnACoarseClock) {
  tick = 1;
  for (int i = 0; i < 3; ++i) read_after(1000);
  EXPECT_TRUE(uses_wide_tiles());
}

TEST_F(Trials, AreNotFooledByCodeThatIsOptimisedLate) {
  narrow_ms = 0.1;
  for (int i = 0; i < 3; ++i) read_after(1000);
  EXPECT_TRUE(uses_wide_tiles());
  narrow_ms = 0.004;
  read_after(1000);
  EXPECT_FALSE(uses_wide_tiles());
  // Nor by a busy moment.
  narrow_ms = 0.1;
  read_after(1000);
  EXPECT_FALSE(uses_wide_tiles());
}

TEST_F(Trials, EndAndStayNarrowIfTheClockStands) {
  narrow_ms = wide_ms = 0;
  for (int i = 0; i <= gemm::TileTrials::kMostTrials; ++i) read_after(1e6);
  EXPECT_FALSE(uses_wide_tiles());
  samples = 0;
  read_after(1e9);
  EXPECT_EQ(samples, 0);
}

TEST_F(Trials, GiveWayToAForcedChoice) {
  trials.force(false);
  for (int i = 0; i < 3; ++i) read_after(1000);
  EXPECT_FALSE(uses_wide_tiles());
  EXPECT_EQ(samples, 0);
}

}  // namespace
}  // namespace kestrel::test
