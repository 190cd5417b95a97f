#include <cmath>

#include "support/convolutions.h"
#include "support/epilogues.h"
#include "support/threaded.h"

namespace kestrel::test {
namespace {

testing::AssertionResult has_right_filter_gradient(const Convolved& op) {
  return matches(op.filter_gradient().read(), op.expected_filter_gradient()) << " for " << op;
}

THREADED_SUITE(ConvolutionGradient);

TEST_P(ConvolutionGradient, OfDenseFilters) {
  for (int i = 0; i < 200; ++i) {
    const Windowed w = random_windowed(random, i % 4 == 0 ? 3 : 2, random.between(0, 14));
    ASSERT_TRUE(has_right_filter_gradient({random, w, Connection::kDense, random.between(0, 19)}));
  }
}

TEST_P(ConvolutionGradient, OfFiltersOverManyChunksAndOfLargeFilters) {
  EXPECT_TRUE(has_right_filter_gradient(
      {random, {{9, 23, 21, 3}, same_window(3)}, Connection::kDense, 10}));
  EXPECT_TRUE(
      has_right_filter_gradient({random, {{3, 5, 6, 97}, same_window(3)}, Connection::kDense, 91}));
  EXPECT_TRUE(has_right_filter_gradient(
      {random, {{2, 150, 1201, 2}, same_window(3, 2)}, Connection::kDense, 3}));
  EXPECT_TRUE(has_right_filter_gradient(
      {random, {{5, 30, 30, 42}, same_window(5, 2)}, Connection::kDepthwise, 1}));
}

TEST_P(ConvolutionGradient, OfDepthwiseInputsAndFilters) {
  for (int i = 0; i < 300; ++i) {
    Windowed w = random_windowed(random, 2, random.between(0, 21));
    if (i % 2 == 0) w.window = same_window(random.pick({3, 5, 7}), 1, random.pick({1, 1, 2}));
    const Convolved op(random, w, Connection::kDepthwise, random.pick({0, 1, 1, 1, 1, 1, 2, 3, 5}));
    ASSERT_TRUE(has_right_filter_gradient(op));
    Array expected = op.expected_input_gradient();
    Owned dx = op.input_gradient();
    if (i % 4 == 0) dx = follow_with_epilogue(random, std::move(dx), expected);
    ASSERT_TRUE(matches(w.read(dx), expected)) << op;
  }
}

TEST_P(ConvolutionGradient, OfDepthwiseInputsWhoseRowsAreCutIntoParts) {
  for (const int stride : {1, 3}) {
    Windowed w{{1, 2, 5003 * stride, 13}, same_window(41, stride, 4 - stride)};
    w.window.size[0] = w.window.stride[0] = 1;
    const Convolved op(random, w, Connection::kDepthwise, 1);
    EXPECT_TRUE(matches(op.input_gradient().read(), op.expected_input_gradient())) << op;
  }
}

TEST_P(ConvolutionGradient, NaNReachesOnlyTheWeightsThatItMeets) {
  for (const Connection connection : {Connection::kDense, Connection::kDepthwise}) {
    Convolved op(random, {{2, 5, 6, 5}, same_window(3)}, connection, 1);
    op.dy[0] = INFINITY;
    op.x[op.x.count() - 1] = NAN;
    EXPECT_TRUE(has_right_filter_gradient(op));
    EXPECT_TRUE(matches(op.input_gradient().read(), op.expected_input_gradient()));
  }
}

}  // namespace
}  // namespace kestrel::test
