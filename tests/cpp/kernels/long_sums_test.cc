// Every op that sums is accurate over a million terms. Equal terms round the same way each time,
// which is the worst case.
#include <numeric>

#include "support/convolutions.h"

namespace kestrel::test {
namespace {

constexpr int kTerms = 1'000'000;
constexpr double kTerm = 0.1F;

testing::AssertionResult is_everywhere(const Owned& result, double expected) {
  const Array actual = result.read();
  return matches(actual, Array(actual.shape, expected), 1e-5);
}

Owned terms(const Sizes& shape) { return Owned(Array(shape, kTerm)); }
Owned ones(const Sizes& shape) { return Owned(Array(shape, 1)); }
Owned zero_indices(const Sizes& shape) { return Owned(Array(shape, 0, KESTREL_INT32)); }

kestrel_window whole(int height, int width) {
  kestrel_window window = padded_window(height, 1, 0);
  window.size[1] = width;
  return window;
}

TEST(LongSums, InReductions) {
  const int axis = 0;
  for (const int columns : {1, 5}) {
    const Owned x = terms({kTerms, columns});
    EXPECT_TRUE(is_everywhere(Owned::from(kestrel_reduce, KESTREL_REDUCE_SUM, x, &axis, 1, false),
                              kTerm * kTerms));
    EXPECT_TRUE(
        is_everywhere(Owned::from(kestrel_reduce, KESTREL_REDUCE_MEAN, x, &axis, 1, false), kTerm));
  }
}

TEST(LongSums, InMatrixProducts) {
  for (const auto& [rows, columns] : {std::pair{1, 1}, {1, 9}, {7, 2}, {4, 4}}) {
    EXPECT_TRUE(is_everywhere(
        Owned::from(kestrel_matmul, terms({rows, kTerms}), ones({kTerms, columns}), false, false),
        kTerm * kTerms));
    EXPECT_TRUE(is_everywhere(
        Owned::from(kestrel_matmul, terms({kTerms, rows}), ones({columns, kTerms}), true, true),
        kTerm * kTerms));
  }
}

TEST(LongSums, InPoolingAndConvolution) {
  for (const auto& [height, width] : {std::pair{1000, 1000}, {1, kTerms}, {kTerms, 1}}) {
    for (const int channels : {1, 4}) {
      SCOPED_TRACE(testing::PrintToString(Sizes{height, width, channels}));
      const Owned x = terms({1, height, width, channels});
      const kestrel_window window = whole(height, width);
      EXPECT_TRUE(is_everywhere(Owned::from(kestrel_avg_pool, x, &window), kTerm));
      EXPECT_TRUE(
          is_everywhere(Owned::from(kestrel_conv2d, x, ones({height, width, channels, 2}), &window),
                        kTerm * kTerms * channels));
    }
  }
}

TEST(LongSums, InFilterGradients) {
  const kestrel_window window = whole(1, 1);
  for (const auto& [height, width] : {std::pair{1000, 1000}, {1, kTerms}, {kTerms, 1}}) {
    const Owned x = terms({1, height, width, 2});
    const Owned dy = ones({1, height, width, 2});
    const Sizes dense{1, 1, 2, 2};
    const Sizes depthwise{1, 1, 2, 1};
    for (const Owned& gradient :
         {Owned::from(kestrel_conv2d_backprop_filter, x, dy, dense.data(), 4, &window),
          Owned::from(kestrel_depthwise_conv2d_backprop_filter, x, dy, depthwise.data(), 4,
                      &window),
          Owned::from(kestrel_dilation2d_backprop_filter, dy, ones({1, 1, 2}), x, &window)}) {
      EXPECT_TRUE(is_everywhere(gradient, kTerm * kTerms));
    }
  }
}

TEST(LongSums, InSegmentsBinsAndScatters) {
  for (const int columns : {1, 5}) {
    const Owned x = terms({kTerms, columns});
    EXPECT_TRUE(is_everywhere(Owned::from(kestrel_segment_sum, x, zero_indices({kTerms}), 1),
                              kTerm * kTerms));
    EXPECT_TRUE(is_everywhere(Owned::from(kestrel_scatter_nd, Owned(Array({1, columns}, 0)),
                                          zero_indices({kTerms, 1}), x, true),
                              kTerm * kTerms));
  }
  EXPECT_TRUE(is_everywhere(
      Owned::from(kestrel_bincount, zero_indices({kTerms}), terms({kTerms}), 1), kTerm * kTerms));
}

// Each pair of neighbours multiplies to 1, but every other element alone overflows.
TEST(LongProducts, OverflowOnlyWhereMultiplyingInOrderWould) {
  const Sizes axes{0, 2};
  for (const Sizes& shape : {Sizes{1, 1, 4096}, {4096, 1, 1}, {64, 3, 64}, {2, 5, 6000}}) {
    Array x(shape, 0);
    for (int i = 0; i < x.count(); ++i) x[i] = i % 2 == 0 ? 0x1p100 : 0x1p-100;
    EXPECT_TRUE(is_everywhere(
        Owned::from(kestrel_reduce, KESTREL_REDUCE_PROD, Owned(x), axes.data(), 2, false), 1));
  }
  Array range({100}, 0);
  std::iota(range.values.begin(), range.values.end(), 0);
  EXPECT_TRUE(is_everywhere(
      Owned::from(kestrel_reduce, KESTREL_REDUCE_PROD, Owned(range), axes.data(), 1, false), 0));
}

}  // namespace
}  // namespace kestrel::test
