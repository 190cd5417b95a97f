#include "kernels/window/geometry.h"

#include <gtest/gtest.h>

#include "reliability/dice.h"

namespace kestrel::test {
namespace {

std::vector<Range> runs_of(const Axis& axis) {
  std::vector<Range> runs{axis.run_from(0)};
  while (runs.back().size() > 0 && runs.back().end < axis.out) {
    runs.push_back(axis.run_from(runs.back().end));
  }
  return runs;
}

TEST(Axis, ItsRunsAreFewAndTheOutputsOfEachHaveTheSameTaps) {
  Dice dice(1);
  for (int trial = 0; trial < 3000; ++trial) {
    const Axis axis{dice.between(1, 12), dice.between(1, 60), dice.between(1, 6),
                    dice.between(1, 5),  dice.between(1, 14), dice.between(0, 40)};
    const std::vector<Range> runs = runs_of(axis);
    ASSERT_EQ(runs.back().end, axis.out) << trial;
    ASSERT_LE(std::ssize(runs), 2 * axis.size + 1) << trial;
    for (const auto [begin, end] : runs) {
      for (int i = 0; i < (end - begin) * axis.size; ++i) {
        const auto is_inside = [&](int output) {
          const int position = axis.position(output, i % axis.size);
          return position >= 0 && position < axis.in;
        };
        ASSERT_EQ(is_inside(begin + i / axis.size), is_inside(begin)) << trial;
      }
    }
  }
}

// A plan's tables are built before its result is allocated, which may then be refused.
TEST(Axis, PaddingIsOneRunHoweverLongItIs) {
  constexpr int kPad = 1 << 27;
  const std::vector<Range> runs =
      runs_of({.in = 5, .out = 2 * kPad + 3, .size = 3, .stride = 1, .dilation = 1, .pad = kPad});
  ASSERT_EQ(runs.size(), 7);
  EXPECT_EQ(runs.front().size(), kPad - 2);
  EXPECT_EQ(runs.back().size(), kPad - 2);
}

}  // namespace
}  // namespace kestrel::test
