// Pooling and dilation, with their gradients.
#include <cmath>
#include <optional>

#include "support/threaded.h"
#include "support/windows.h"

namespace kestrel::test {
namespace {

constexpr int kCases = 150;

// Channel counts on both sides of each tile's width.
Windowed random_case(Random& random, int axes) {
  const int channels = random.pick({1, 1, 2, 3, 4, 5, 7, 8, 13, 24, 32, 35, 64, 131});
  return random_windowed(random, axes, channels, channels < 8 ? 150 : 16);
}

// Floats with NaN and infinities among them, or integers that no float holds.
Array random_input(Random& random, const Sizes& shape, kestrel_dtype dtype) {
  if (dtype == KESTREL_INT32) return random.array(shape, INT32_MIN, INT32_MIN + 40, dtype);
  Array array = random.array(shape, -40, -1);
  for (double& value : array.values) {
    if (random.one_in(10)) value = random.one_in(2) ? NAN : -INFINITY;
  }
  return array;
}

// The maximum of each window, and where in x and in the filter it first occurs.
struct Maxima {
  Maxima(const Windowed& w, const Array& x, const std::optional<Array>& filter = std::nullopt)
      : values(w.output(w.channels()), x.dtype == KESTREL_INT32 ? double{INT32_MIN} : -INFINITY,
               x.dtype),
        in_x(values.shape, -1, KESTREL_INT32),
        in_filter(in_x) {
    const int channels = w.channels();
    w.for_each_tap([&](int out_pixel, int in_pixel, int tap) {
      for (int c = 0; c < channels; ++c) {
        const int out = out_pixel * channels + c;
        const double value =
            x[in_pixel * channels + c] + (filter ? (*filter)[tap * channels + c] : 0);
        if (value > values[out] || (value == values[out] && in_x[out] < 0)) {
          values[out] = value;
          in_x[out] = in_pixel * channels + c;
          in_filter[out] = tap * channels + c;
        }
      }
    });
  }

  Array values;
  Array in_x;
  Array in_filter;
};

Array route_gradient(const Array& winners, const Array& dy, const Sizes& shape) {
  Array sums(shape, 0);
  for (int i = 0; i < dy.count(); ++i) {
    if (winners[i] >= 0) sums[static_cast<int>(winners[i])] += dy[i];
  }
  return sums;
}

// Calls visit(index in the result, index in x, taps of the window inside the input).
void for_each_term(const Windowed& w, const std::function<void(int, int, double)>& visit) {
  Array counts(w.output(1), 0);
  w.for_each_tap([&](int out_pixel, int, int) { ++counts[out_pixel]; });
  const int channels = w.channels();
  w.for_each_tap([&](int out_pixel, int in_pixel, int) {
    for (int c = 0; c < channels; ++c) {
      visit(out_pixel * channels + c, in_pixel * channels + c, counts[out_pixel]);
    }
  });
}

Array means(const Windowed& w, const Array& x) {
  Array result(w.output(w.channels()), 0, x.dtype);
  Array counts(result.shape, 1);
  for_each_term(w, [&](int out, int in, double count) {
    result[out] += x[in];
    counts[out] = count;
  });
  for (int i = 0; i < result.count(); ++i) {
    const double mean = result[i] / counts[i];
    result[i] = x.dtype == KESTREL_INT32 ? std::trunc(mean) : static_cast<float>(mean);
  }
  return result;
}

Array pooled(decltype(&kestrel_max_pool) op, const Windowed& w, const Array& x) {
  return w.read(Owned::from(op, w.upload(x), &w.window));
}

THREADED_SUITE(Pooling);

TEST_P(Pooling, MaximaAndTheirGradientsSkipPaddingAndNaN) {
  for (int i = 0; i < 2 * kCases; ++i) {
    const Windowed w = random_case(random, i % 3 == 0 ? 3 : 2);
    const Array x = random_input(random, w.input, i % 2 == 0 ? KESTREL_FLOAT32 : KESTREL_INT32);
    const Maxima maxima(w, x);
    ASSERT_TRUE(matches(pooled(kestrel_max_pool, w, x), maxima.values)) << w;
    const Array dy = random.array(maxima.values.shape);
    const Owned dx = Owned::from(kestrel_max_pool_backprop, w.upload(x), w.upload(dy), &w.window);
    ASSERT_TRUE(matches(w.read(dx), route_gradient(maxima.in_x, dy, x.shape))) << w;
  }
}

TEST_P(Pooling, ArgmaxIndexesTheImageOrTheBatch) {
  for (int i = 0; i < kCases / 2; ++i) {
    Windowed w = random_case(random, 2);
    w.window.layout = KESTREL_CHANNELS_LAST;
    const Array x = random_input(random, w.input, i % 2 == 0 ? KESTREL_FLOAT32 : KESTREL_INT32);
    Array expected = Maxima(w, x).in_x;
    const auto argmax = [&](bool include_batch) {
      return Owned::from(kestrel_max_pool_argmax, Owned(x), &w.window, include_batch).read();
    };
    ASSERT_TRUE(matches(argmax(true), expected)) << w;
    for (double& index : expected.values) {
      if (index >= 0) index = std::fmod(index, x.count() / x.shape[0]);
    }
    ASSERT_TRUE(matches(argmax(false), expected)) << w;
  }
}

TEST_P(Pooling, MeansAndTheirGradientsDoNotCountPadding) {
  for (int i = 0; i < kCases; ++i) {
    const Windowed w = random_case(random, i % 3 == 0 ? 3 : 2);
    const Array x = i % 4 == 0 ? random.array(w.input, INT32_MIN, INT32_MAX, KESTREL_INT32)
                               : random.array(w.input, -99, 99);
    ASSERT_TRUE(matches(pooled(kestrel_avg_pool, w, x), means(w, x))) << w;

    const Array dy = random.array(w.output(w.channels()));
    Array expected(x.shape, 0);
    for_each_term(w, [&](int out, int in, double count) { expected[in] += dy[out] / count; });
    const Owned dx = Owned::from(kestrel_avg_pool_backprop, w.upload(dy),
                                 w.input_in_layout().data(), w.axes() + 2, &w.window);
    ASSERT_TRUE(matches(w.read(dx), expected, 1e-6)) << w;
  }
}

TEST_P(Pooling, GlobalAndLargeWindowsMatchTheReference) {
  for (const Windowed& w :
       {Windowed{{1, 7, 7, 1283}, padded_window(7, 1, 0)},
        Windowed{{1, 90, 90, 19}, padded_window(90, 90, 0)},
        Windowed{{5, 40, 40, 16}, padded_window(40, 1, 0)},
        Windowed{{1, 20, 20, 36}, same_window(13)}, Windowed{{2, 57, 57, 64}, same_window(3, 2)}}) {
    const Array x = random.array(w.input, -9999, 999);
    EXPECT_TRUE(matches(pooled(kestrel_avg_pool, w, x), means(w, x), 1e-5)) << w;
    EXPECT_TRUE(matches(pooled(kestrel_max_pool, w, x), Maxima(w, x).values)) << w;
  }
}

// Its rows take so long that they are cut into parts, some of which lie in the padding.
Windowed with_long_rows(Random& random) {
  const int channels = random.pick({1, 3, 12});
  const int rows = random.between(1, 4);
  Windowed w{{1, rows, 36'000 / channels + random.between(0, 9), channels}, padded_window(1, 1, 0)};
  w.window.size[0] = std::max(1, rows - 1);
  w.window.size[1] = random.between(90, 140);
  w.window.stride[1] = random.pick({1, 1, 2});
  w.window.dilation[1] = random.pick({1, 1, 3});
  w.window.pad_before[1] = random.pick({0, 50, w.input[2]});
  w.window.pad_after[1] = random.pick({0, 50, w.input[2]});
  return w;
}

TEST_P(Pooling, LongRowsMatchTheReference) {
  for (int i = 0; i < 3; ++i) {
    const Windowed w = with_long_rows(random);
    const Array x = random.array(w.input, -9999, 999);
    EXPECT_TRUE(matches(pooled(kestrel_avg_pool, w, x), means(w, x), 1e-5)) << w;
    EXPECT_TRUE(matches(pooled(kestrel_max_pool, w, x), Maxima(w, x).values)) << w;
    const Array filter = random.array(w.filter({w.channels()}), 0, 999);
    const Owned dilated = Owned::from(kestrel_dilation2d, Owned(x), Owned(filter), &w.window);
    EXPECT_TRUE(matches(dilated.read(), Maxima(w, x, filter).values)) << w;
  }
}

TEST_P(Pooling, AWindowFarLargerThanTheInputCostsOnlyTheInput) {
  for (const Sizes& shape : {Sizes{1, 5, 5, 3}, Sizes{1, 5, 5, 5, 3}}) {
    const Array x = random.array(shape);
    const Windowed huge{shape, same_window(1'000'000'001)};
    const Windowed enough{shape, same_window(9)};
    EXPECT_TRUE(matches(pooled(kestrel_max_pool, huge, x), Maxima(enough, x).values));
    EXPECT_TRUE(matches(pooled(kestrel_avg_pool, huge, x), means(enough, x)));
  }
}

TEST_P(Pooling, APendingPadActsAsItsValue) {
  const Array x = random.array({2, 6, 7, 5}, -9, -1);
  const Sizes pads{0, 0, 1, 4, 2, 0, 0, 0};
  const Windowed w{{2, 11, 9, 5}, same_window(3, 2)};
  for (const double value : {-double{INFINITY}, 0.0}) {
    const auto pad = [&] { return Owned::from(kestrel_pad, Owned(x), pads.data(), 8, value); };
    const Array padded = pad().read();
    EXPECT_TRUE(
        matches(Owned::from(kestrel_max_pool, pad(), &w.window).read(), Maxima(w, padded).values));
    EXPECT_TRUE(matches(Owned::from(kestrel_avg_pool, pad(), &w.window).read(), means(w, padded)));
  }
}

THREADED_SUITE(Dilation);

TEST_P(Dilation, MatchesTheReferenceWithBothGradients) {
  for (int i = 0; i < 2 * kCases; ++i) {
    const Windowed w = random_case(random, 2);
    const kestrel_dtype dtype = i % 2 == 0 ? KESTREL_FLOAT32 : KESTREL_INT32;
    const Array x = random_input(random, w.input, dtype);
    const Array filter = random.array(w.filter({w.channels()}), 0, 9, dtype);
    const Maxima maxima(w, x, filter);
    const Owned input = w.upload(x);
    const Owned weights(filter);
    ASSERT_TRUE(
        matches(w.read(Owned::from(kestrel_dilation2d, input, weights, &w.window)), maxima.values))
        << w;

    const Array dy = random.array(maxima.values.shape);
    const auto gradient = [&](auto op) {
      return Owned::from(op, input, weights, w.upload(dy), &w.window);
    };
    ASSERT_TRUE(matches(w.read(gradient(kestrel_dilation2d_backprop_input)),
                        route_gradient(maxima.in_x, dy, x.shape)))
        << w;
    ASSERT_TRUE(matches(gradient(kestrel_dilation2d_backprop_filter).read(),
                        route_gradient(maxima.in_filter, dy, filter.shape)))
        << w;
  }
}

TEST_P(Dilation, Int32SumsWrap) {
  const kestrel_window window = same_window(1);
  const Owned x(Array({1, 1, 1, 1}, INT32_MAX, KESTREL_INT32));
  const Owned filter(Array({1, 1, 1}, 2, KESTREL_INT32));
  EXPECT_EQ(Owned::from(kestrel_dilation2d, x, filter, &window).read()[0], INT32_MIN + 1);
}

}  // namespace
}  // namespace kestrel::test
