// The inputs with which a fault was found.
#include <gtest/gtest.h>

#include <numeric>

#include "reliability/heap.h"
#include "support/arrays.h"

namespace kestrel::test {
namespace {

kestrel_window padded_by(int pad) {
  return {.size = {},
          .stride = {1, 1},
          .dilation = {1, 1},
          .pad_before = {pad, pad},
          .pad_after = {pad, pad},
          .padding = KESTREL_PADDING_EXPLICIT,
          .rounding = KESTREL_ROUNDING_FLOOR,
          .layout = KESTREL_CHANNELS_LAST};
}

// One pixel of ones, so that the result sums to the number of weights that reach it.
Owned convolve_pixel(int size, int pad) {
  const kestrel_window window = padded_by(pad);
  return Owned::from(kestrel_depthwise_conv2d, Owned(Array({1, 1, 1, 2}, 1)),
                     Owned(Array({size, size, 2, 2}, 1)), &window);
}

double sum_of(const Owned& x) {
  const Array array = x.read();
  return std::reduce(array.values.begin(), array.values.end());
}

TEST(Findings, XnnpackMayLackTheMemoryForItsPadding) {
  kestrel_status status = KESTREL_OUT_OF_MEMORY;
  for (int grants = 0; status == KESTREL_OUT_OF_MEMORY; ++grants) {
    const Owned y = convolve_pixel(3, 2);
    HeapRules rules{.grants = grants, .stays_full = true};
    status = (RuledHeap(rules), kestrel_compute(y));
    ASSERT_EQ(status, rules.ran_out ? KESTREL_OUT_OF_MEMORY : KESTREL_OK);
    EXPECT_EQ(sum_of(y), 3 * 3 * 4);
  }
}

// 512 x 512 results with 64 x 64 taps need 2^32 bytes of pointers.
TEST(Findings, XnnpacksTableOfPointersDoesNotWrap) {
  EXPECT_EQ(sum_of(convolve_pixel(64, 287)), 64 * 64 * 4);
}

}  // namespace
}  // namespace kestrel::test
