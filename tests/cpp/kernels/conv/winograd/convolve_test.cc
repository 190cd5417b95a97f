// Winograd's method is taken for filters like trained ones, and its error stays in each window.
#include <cmath>
#include <map>
#include <numbers>

#include "kernels/conv/winograd/tiling.h"
#include "ops/window.h"
#include "support/convolutions.h"
#include "support/epilogues.h"
#include "support/threaded.h"

namespace kestrel::test {
namespace {

// As a share of the magnitudes of an output's own terms. Two results then differ by under 1e-4.
constexpr double kTolerance = 5e-5;

constexpr int kBands = -1;

// The side of the tile, or kBands, or 0 if the convolution is direct.
int tile_of(const Windowed& w, int depth, bool transposed) {
  const Geometry geometry = Window(&w.window, 4).over(Dims(std::span(w.input)));
  const auto tiling =
      (transposed ? winograd::tile_transposed : winograd::tile_forward)(geometry, depth);
  if (!transposed && winograd::prefers_bands(geometry, depth, tiling)) return kBands;
  return tiling ? tiling->side : 0;
}

double uniform(Random& random) { return random.between(1, 1 << 20) / double{1 << 20}; }

double normal(Random& random) {
  return std::sqrt(-2 * std::log(uniform(random))) *
         std::cos(2 * std::numbers::pi * uniform(random));
}

// A convolution or its transposition, with normally distributed operands.
struct Trained {
  Trained(Random& random, const Windowed& w, int depth, bool is_transposed)
      : op(random, w, Connection::kDense, depth), transposed(is_transposed) {
    EXPECT_NE(tile_of(w, depth, transposed), 0) << op;
    for (double& value : input().values) value = static_cast<float>(normal(random));
    for (double& value : op.filter.values) value = static_cast<float>(normal(random) / 10);
  }

  Array& input() { return transposed ? op.dy : op.x; }
  [[nodiscard]] Owned run() const { return transposed ? op.input_gradient() : op.result(); }
  [[nodiscard]] Array expected() const {
    return transposed ? op.expected_input_gradient() : op.expected_result();
  }

  // Sets each element of the input to change(y, x, channel, value).
  template <class Change>
  void change_input(const Change& change) {
    Array& array = input();
    const int channels = array.shape[3];
    for (int i = 0; i < array.count(); ++i) {
      const int pixel = i / channels;
      array[i] = static_cast<float>(change(pixel / array.shape[2] % array.shape[1],
                                           pixel % array.shape[2], i % channels, array[i]));
    }
  }

  [[nodiscard]] testing::AssertionResult is_within_bound() const {
    Trained absolute = *this;
    for (double& value : absolute.input().values) value = std::abs(value);
    for (double& value : absolute.op.filter.values) value = std::abs(value);
    const Array magnitudes = absolute.expected();
    const Array want = expected();
    const Array got = run().read();
    for (int i = 0; i < want.count(); ++i) {
      const bool is_right = std::isfinite(want[i])
                                ? std::abs(got[i] - want[i]) <= kTolerance * magnitudes[i]
                                : got[i] == want[i] || (std::isnan(got[i]) && std::isnan(want[i]));
      if (is_right) continue;
      return testing::AssertionFailure() << "element " << i << " is " << got[i] << " and should be "
                                         << want[i] << ", from terms of " << magnitudes[i] << op;
    }
    return testing::AssertionSuccess();
  }

  // Direct sums round in another way.
  [[nodiscard]] bool takes_winograd() const {
    require_ok(kestrel_winograd_use(false));
    const Owned direct = run();
    require_ok(kestrel_winograd_use(true));
    return !matches(run().read(), direct.read());
  }

  Convolved op;
  bool transposed;
};

// Calls `check` on each window size, in each direction, and on bands of each height.
template <class Check>
void for_each_form(Random& random, const Check& check) {
  for (const auto& [size, stride, transposed] :
       {std::tuple{3, 1, false}, {5, 1, false}, {3, 1, true}, {4, 2, true}}) {
    const int side = 22 * stride;
    const Windowed w{{1, side, side + 1, 33}, same_window(size, stride)};
    ASSERT_GT(tile_of(w, 50, transposed), size == 5 ? 2 : 0);
    check(Trained(random, w, 50, transposed));
  }
  for (const auto& [height, width] : {std::pair{3, 13}, {5, 4}}) {
    Windowed w{{1, 36, 41, 13}, same_window(height)};
    w.window.size[1] = width;
    ASSERT_EQ(tile_of(w, 22, false), kBands);
    check(Trained(random, w, 22, false));
  }
}

// Runs each pair of a window size and a tile, on shapes with random remainders.
void run_each_tile(Random& random, int stride, bool transposed) {
  const int pairs = transposed ? 5 : 6;
  constexpr int kRunsPerPair = 3;
  std::map<std::pair<int, int>, int> runs;
  for (int i = 0, total = 0; total < pairs * kRunsPerPair; ++i) {
    ASSERT_LT(i, 300'000) << "Some tile is no longer reached: " << testing::PrintToString(runs);
    const int window_size = random.pick({2, 3, 5});
    const int size = window_size * stride;
    const int widest = (window_size == 2 ? 24 : 15) * stride;
    Windowed w{{random.between(1, 2), random.between(size, widest), random.between(size, widest),
                random.between(transposed ? 4 : 8, 80 / stride)},
               padded_window(size, stride, random.between(0, size))};
    w.window.pad_before[1] = random.between(0, size);
    w.window.rounding = random.pick({KESTREL_ROUNDING_FLOOR, KESTREL_ROUNDING_CEIL});
    const int depth = random.between(transposed ? 8 : 4, 80);
    const int tile = tile_of(w, depth, transposed);
    if (tile <= 0 || runs[{window_size, tile}] == kRunsPerPair) continue;
    const Trained trained(random, w, depth, transposed);
    ASSERT_TRUE(trained.is_within_bound());
    Array expected = trained.run().read();
    const Owned finished = follow_with_epilogue(random, trained.run(), expected);
    ASSERT_TRUE(matches(finished.read(), expected, 1e-6))
        << "after an epilogue, for " << trained.op;
    if (!trained.takes_winograd()) continue;
    ++runs[{window_size, tile}];
    ++total;
  }
}

THREADED_SUITE(Winograd);

TEST_P(Winograd, EachTileWithEveryRemainder) { run_each_tile(random, 1, false); }

TEST_P(Winograd, EachTransposedTileAndStride) {
  for (const int stride : {1, 2, 3, 4}) run_each_tile(random, stride, true);
}

TEST_P(Winograd, BandsWithEveryRemainderStrideAndPad) {
  for (int i = 0, runs = 0; runs < 24; ++i) {
    ASSERT_LT(i, 10'000);
    const int height = random.pick({3, 5});
    Windowed w{{random.between(1, 2), random.between(5, 20), random.between(20, 200),
                random.between(4, 19)},
               padded_window(height, 1, random.between(0, height))};
    w.window.size[1] = random.between(1, 12);
    w.window.stride[1] = random.between(1, 3);
    w.window.pad_before[1] = random.between(0, 14);
    w.window.pad_after[1] = random.pick({0, 1, 5, 200});
    const int depth = random.between(4, 27);
    if (tile_of(w, depth, false) != kBands) continue;
    const Trained trained(random, w, depth, false);
    ASSERT_TRUE(trained.is_within_bound());
    Array expected = trained.run().read();
    const Owned finished = follow_with_epilogue(random, trained.run(), expected);
    ASSERT_TRUE(matches(finished.read(), expected, 1e-6))
        << "after an epilogue, for " << trained.op;
    if (trained.takes_winograd()) ++runs;
  }
}

TEST_P(Winograd, SeveralChunks) {
  for (const bool transposed : {false, true}) {
    const Windowed w{{2, 45, 47, 32}, transposed ? same_window(4, 2) : same_window(3)};
    const Trained trained(random, w, 24, transposed);
    EXPECT_TRUE(trained.takes_winograd());
    EXPECT_TRUE(trained.is_within_bound());
  }
}

TEST_P(Winograd, OneFilterIsPackedForEachDirection) {
  const Convolved op = Trained(random, {{1, 16, 16, 32}, same_window(3)}, 32, false).op;
  const Owned filter(op.filter);
  const Owned y = Owned::from(kestrel_conv2d, Owned(op.x), filter, &op.w.window);
  const Owned dx = Owned::from(kestrel_conv2d_backprop_input, Owned(op.dy), filter,
                               op.w.input.data(), 4, &op.w.window);
  EXPECT_TRUE(matches(y.read(), op.expected_result(), 2e-5));
  EXPECT_TRUE(matches(dx.read(), op.expected_input_gradient(), 2e-5));
}

TEST_P(Winograd, SpreadsNoMarkerNaNOrInfinity) {
  for (const double marker : {-9999.0, -1e9, 1e30, 1e38, double{NAN}, -double{INFINITY}}) {
    for_each_form(random, [&](Trained trained) {
      trained.input()[random.between(0, trained.input().count() - 1)] = static_cast<float>(marker);
      EXPECT_TRUE(trained.takes_winograd());
      EXPECT_TRUE(trained.is_within_bound()) << " with " << marker;
    });
  }
}

TEST(WinogradError, WindowsOfZerosGiveZero) {
  Random random;
  for (const int margin : {3, 6, 7, 16}) {
    for_each_form(random, [&](Trained trained) {
      trained.change_input(
          [&](int y, int x, int, double value) { return x < margin || y < 2 ? 0 : 255 * value; });
      EXPECT_TRUE(trained.is_within_bound());
    });
  }
}

TEST(WinogradError, SmallIntegersSumExactly) {
  Random random;
  for (const int integer_columns : {1, 1000}) {
    Trained trained(random, {{1, 24, 24, 32}, same_window(3)}, 32, false);
    trained.op.x = random.array(trained.op.x.shape);
    for (int i = 0; i < trained.op.filter.count(); ++i) {
      if (i % 32 < integer_columns) trained.op.filter[i] = random.between(-4, 4);
    }
    const Array want = trained.expected();
    const Array got = trained.run().read();
    for (int i = 0; i < want.count(); ++i) {
      if (i % 32 < integer_columns) ASSERT_EQ(got[i], want[i]);
    }
  }
}

TEST(WinogradError, AValueUnderAZeroWeightDoesNotCount) {
  Random random;
  for (const int one_in : {2, 10, 1000}) {
    for (const double marker : {1e2, 1e4, 1e9}) {
      for_each_form(random, [&](Trained trained) {
        for (double& weight : trained.op.filter.values) weight = random.one_in(one_in) ? 0 : weight;
        trained.change_input(
            [&](int, int, int, double value) { return random.one_in(300) ? marker : value; });
        EXPECT_TRUE(trained.is_within_bound());
      });
    }
  }
}

TEST(WinogradError, HoldsOnInputsOfUnevenMagnitude) {
  Random random;
  using Change = std::function<double(int y, int x, int channel, double value)>;
  for (const Change& change : std::initializer_list<Change>{
           [](int, int, int, double value) { return std::max(value, 0.0); },
           [](int, int, int, double value) { return value > 2.5 ? value : 0; },
           [](int, int, int, double value) { return std::exp(4 * value); },
           [](int, int, int, double value) { return value * 1e-25; },
           [](int, int, int, double value) { return 1000 + value; },
           [](int, int x, int, double value) { return value * std::pow(3, x); },
           [](int y, int x, int, double value) { return y % 6 + x % 6 == 0 ? 300 * value : value; },
           [](int, int, int channel, double value) {
             return channel == 5 ? 1e6 * value : value;
           }}) {
    for_each_form(random, [&](Trained trained) {
      trained.change_input(change);
      EXPECT_TRUE(trained.is_within_bound());
    });
  }
}

TEST_P(Winograd, ALargeFilterIsTransformedAtEachRun) {
  Trained trained(random, {{1, 19, 20, 171}, same_window(3)}, 173, false);
  ASSERT_EQ(tile_of(trained.op.w, 173, false), 4);
  EXPECT_TRUE(trained.takes_winograd());
  Array expected = trained.expected();
  const Owned finished = follow_with_epilogue(random, trained.run(), expected);
  EXPECT_TRUE(matches(finished.read(), expected, kTolerance));
  // These outputs are computed again, with a filter that is packed for the occasion.
  trained.input()[0] = INFINITY;
  EXPECT_TRUE(trained.is_within_bound());
}

}  // namespace
}  // namespace kestrel::test
