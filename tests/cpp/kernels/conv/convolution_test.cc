// Each kind of convolution, on the shapes that choose each of its kernels.
#include <cmath>

#include "kernels/conv/bottleneck.h"
#include "kernels/conv/long_depthwise.h"
#include "ops/window.h"
#include "support/convolutions.h"
#include "support/epilogues.h"
#include "support/threaded.h"

namespace kestrel::test {
namespace {

// Compares the bare result, and the result with a random epilogue. Small integers sum exactly.
testing::AssertionResult is_right(Random& random, const Convolved& op, bool transposed = false) {
  const auto run = [&] { return transposed ? op.input_gradient() : op.result(); };
  Array expected = transposed ? op.expected_input_gradient() : op.expected_result();
  auto verdict = matches(op.w.read(run()), expected);
  if (!verdict || op.w.window.layout != KESTREL_CHANNELS_LAST) return verdict << " for " << op;
  const Owned finished = follow_with_epilogue(random, run(), expected);
  return matches(finished.read(), expected) << " after an epilogue, for " << op;
}

THREADED_SUITE(Convolutions);

TEST_P(Convolutions, DenseOnAnyGeometry) {
  for (int i = 0; i < 300; ++i) {
    const Windowed w = random_windowed(random, i % 4 == 0 ? 3 : 2, random.between(0, 13));
    ASSERT_TRUE(is_right(random, {random, w, Connection::kDense, random.between(0, 21)}));
  }
}

TEST_P(Convolutions, TransposedOnAnyGeometry) {
  for (int i = 0; i < 300; ++i) {
    const Windowed w = random_windowed(random, i % 4 == 0 ? 3 : 2, random.between(0, 21));
    ASSERT_TRUE(is_right(random, {random, w, Connection::kDense, random.between(0, 13)}, true));
  }
}

TEST_P(Convolutions, DenseWithManyPixelsOrManyWeights) {
  for (const auto& [w, depth] : {std::pair{Windowed{{1, 65, 63, 3}, same_window(3, 2)}, 32},
                                 {{{2, 19, 17, 48}, same_window(1)}, 44},
                                 {{{1, 5, 5, 131}, same_window(3, 2)}, 150},
                                 {{{1, 16, 15, 24}, same_window(4, 2)}, 37}}) {
    const Convolved op(random, w, Connection::kDense, depth);
    EXPECT_TRUE(is_right(random, op));
    EXPECT_TRUE(is_right(random, op, true));
  }
}

TEST_P(Convolutions, DepthwiseOnAnyGeometryAndMultiplier) {
  for (int i = 0; i < 300; ++i) {
    const Windowed w = random_windowed(random, 2, random.between(0, 21));
    ASSERT_TRUE(
        is_right(random, {random, w, Connection::kDepthwise, random.pick({0, 1, 1, 1, 2, 3})}));
  }
}

TEST_P(Convolutions, DepthwiseWithEveryTileLength) {
  for (const kestrel_window& window :
       {same_window(3), same_window(3, 2), same_window(5), same_window(5, 2), same_window(7),
        same_window(3, 1, 2), same_window(5, 1, 3), padded_window(3, 2, 1),
        padded_window(5, 2, 2)}) {
    for (int width = 1; width <= 35; ++width) {
      const Windowed w{{random.between(1, 2), random.between(1, 8), width, random.between(4, 18)},
                       window};
      ASSERT_TRUE(is_right(random, {random, w, Connection::kDepthwise, 1}));
    }
  }
}

TEST_P(Convolutions, DepthwiseAlongARowWithAnyPadsAtItsEnds) {
  for (int i = 0; i < 400; ++i) {
    Windowed w{{1, random.between(3, 6), random.between(7, 22), random.between(4, 13)},
               padded_window(3, random.between(1, 2), 0)};
    w.window.size[0] = random.between(2, 3);
    for (const int axis : {0, 1}) {
      w.window.pad_before[axis] = random.between(0, 1);
      w.window.pad_after[axis] = random.between(0, 1);
    }
    Convolved op(random, w, Connection::kDepthwise, 1);
    if (random.one_in(4)) op.x[random.between(0, op.x.count() - 1)] = NAN;
    ASSERT_TRUE(is_right(random, op));
  }
}

TEST_P(Convolutions, DepthwiseWithLongFilters) {
  for (int runs = 0; runs < 120;) {
    const int size = random.pick({4, 6, 9, 10, 15, 31, 65});
    Windowed w{{random.between(1, 2), random.pick({1, 1, 6}), random.between(6, 300),
                random.between(4, 39)},
               padded_window(1, 1, 0)};
    w.window.size[0] = random.between(1, std::min(3, w.input[1]));
    w.window.stride[0] = random.between(1, 2);
    w.window.pad_before[0] = random.between(0, 3);
    w.window.size[1] = size;
    w.window.dilation[1] = random.pick({1, 1, 2, 5});
    w.window.pad_before[1] = random.between(0, size * w.window.dilation[1]);
    w.window.pad_after[1] = size * w.window.dilation[1] - w.window.pad_before[1];
    const Geometry geometry = Window(&w.window, 4).over(Dims(std::span(w.input)));
    if (!suits_long_depthwise(geometry, w.channels())) continue;
    Convolved op(random, w, Connection::kDepthwise, 1);
    if (random.one_in(4)) op.x[random.between(0, op.x.count() - 1)] = NAN;
    ASSERT_TRUE(is_right(random, op));
    ++runs;
  }
}

TEST_P(Convolutions, DepthwiseWithALongFilterDownAColumn) {
  Windowed w{{2, 150, 1, 21}, same_window(31)};
  w.window.size[1] = 1;
  EXPECT_TRUE(is_right(random, {random, w, Connection::kDepthwise, 1}));
}

TEST_P(Convolutions, ResultsOfOneToThreeChannels) {
  for (int i = 0; i < 120; ++i) {
    const bool transposed = i % 3 == 0;
    const int thin = random.between(1, 3);
    const int other = random.between(1, i % 4 == 0 ? 300 : 40);
    const Windowed w{{1, random.between(1, 7), random.between(1, 30), transposed ? thin : other},
                     same_window(random.between(1, 4), random.between(1, 2))};
    ASSERT_TRUE(
        is_right(random, {random, w, Connection::kDense, transposed ? other : thin}, transposed));
  }
}

TEST_P(Convolutions, TransposedIntoFewChannelsWithWindowsThatDoNotOverlap) {
  for (int i = 0; i < 80; ++i) {
    Windowed w{{random.between(1, 2), random.between(2, 5),
                random.between(6, i % 4 == 0 ? 400 : 20), random.between(1, 3)},
               same_window(1)};
    for (const int axis : {0, 1}) {
      w.input[axis + 1] *= w.window.size[axis] = w.window.stride[axis] = random.between(2, 4);
    }
    Convolved op(random, w, Connection::kDense, random.between(1, i % 4 == 1 ? 300 : 20));
    if (random.one_in(4)) op.dy[random.between(0, op.dy.count() - 1)] = NAN;
    ASSERT_TRUE(is_right(random, op, true));
  }
}

// A layer whose input is still pending, with a random epilogue.
Owned add_layer(Random& random, const Owned& input, Array& expected, const kestrel_window& window,
                Connection connection, int depth) {
  Convolved op(random, {expected.shape, window}, connection, depth);
  op.x = expected;
  op.filter = random.array(op.filter.shape, -1, 1);
  expected = op.expected_result();
  const auto convolve = op.depthwise ? kestrel_depthwise_conv2d : kestrel_conv2d;
  return follow_with_epilogue(random, Owned::from(convolve, input, Owned(op.filter), &window),
                              expected);
}

TEST_P(Convolutions, DepthwiseRowByRowWithThePointwiseLayersAroundIt) {
  for (int i = 0; i < 12; ++i) {
    const int stride = i % 4 == 3 ? 2 : 1;
    const int wide = random.pick({40, 42, 48});
    const bool expands = i % 3 != 0;
    const bool projects = i % 3 != 1;
    Array expected = random.array(
        {2, stride * random.between(17, 19), stride * random.between(25, 30), expands ? 6 : wide});
    Owned y(expected);
    if (expands) y = add_layer(random, y, expected, same_window(1), Connection::kDense, wide);
    y = add_layer(random, y, expected, same_window(random.pick({3, 5}), stride),
                  Connection::kDepthwise, 1);
    ASSERT_TRUE(is_worth_banding(4 * expected.count()));
    if (projects)
      y = add_layer(random, y, expected, same_window(1), Connection::kDense, random.between(1, 13));
    ASSERT_TRUE(matches(y.read(), expected, 1e-6)) << "case " << i;
  }
}

TEST_P(Convolutions, NaNInTheInputReachesOnlyItsOwnWindows) {
  for (int i = 0; i < 100; ++i) {
    Windowed w = random_windowed(random, 2, random.between(1, 9));
    if (i % 3 == 0) w.window = same_window(3);
    Convolved op(random, w, i % 2 == 0 ? Connection::kDense : Connection::kDepthwise,
                 random.between(1, 5));
    for (double& value : op.x.values) value = random.one_in(200) ? NAN : value;
    ASSERT_TRUE(is_right(random, op));
  }
}

TEST_P(Convolutions, APendingZeroPadBecomesPadding) {
  const Sizes pads{0, 0, 1, 4, 2, 0, 0, 0};
  for (const auto connection : {Connection::kDense, Connection::kDepthwise}) {
    for (const double value : {0, 1}) {
      Convolved op(random, {{2, 11, 9, 6}, padded_window(3, 2, 0)}, connection, 1);
      const Owned inner(random.array({2, 6, 7, 6}));
      const auto pad = [&] { return Owned::from(kestrel_pad, inner, pads.data(), 8, value); };
      op.x = pad().read();
      const Owned y = Owned::from(op.depthwise ? kestrel_depthwise_conv2d : kestrel_conv2d, pad(),
                                  Owned(op.filter), &op.w.window);
      EXPECT_TRUE(matches(y.read(), op.expected_result()));
    }
  }
}

TEST_P(Convolutions, OneBufferOfWeightsServesEachShapeAndKind) {
  const Array weights = random.array({3 * 3 * 8 * 8});
  const Owned buffer(weights);
  for (int i = 0; i < 60; ++i) {
    const bool depthwise = random.one_in(2);
    const int size = random.pick({1, 3});
    const int channels = random.pick({4, 8, 16, 64});
    const Windowed w{{1, random.between(3, 9), 7, channels},
                     same_window(size, random.between(1, 2))};
    Convolved op(random, w, depthwise ? Connection::kDepthwise : Connection::kDense,
                 weights.count() / (size * size * channels));
    op.filter.values = weights.values;
    const Owned filter = Owned::from(kestrel_reshape, buffer, op.filter.shape.data(), 4);
    const Owned y = Owned::from(depthwise ? kestrel_depthwise_conv2d : kestrel_conv2d, Owned(op.x),
                                filter, &w.window);
    ASSERT_TRUE(matches(y.read(), op.expected_result())) << op;
    if (depthwise) continue;
    const Owned dx = Owned::from(kestrel_conv2d_backprop_input, Owned(op.dy), filter,
                                 w.input.data(), 4, &w.window);
    ASSERT_TRUE(matches(dx.read(), op.expected_input_gradient())) << op;
  }
}

}  // namespace
}  // namespace kestrel::test
