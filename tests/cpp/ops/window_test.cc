// What the windowed ops refuse.
#include <functional>

#include "support/windows.h"

namespace kestrel::test {
namespace {

using Call = std::function<kestrel_status(const kestrel_window*)>;

class WindowArguments : public testing::Test {
 protected:
  // Whatever a test calls must fail, and so leave `out` alone.
  void TearDown() override { EXPECT_EQ(out, 0); }

  // These are valid for a 3x3 window with SAME padding.
  std::vector<Call> gradients() {
    return {
        [&](auto w) { return kestrel_conv2d_backprop_input(dy, filter, shape.data(), 4, w, &out); },
        [&](auto w) {
          return kestrel_conv2d_backprop_filter(x, dy, filter_shape.data(), 4, w, &out);
        },
        [&](auto w) {
          return kestrel_depthwise_conv2d_backprop_input(dy, thin, shape.data(), 4, w, &out);
        },
        [&](auto w) {
          return kestrel_depthwise_conv2d_backprop_filter(x, dy, thin_shape.data(), 4, w, &out);
        },
        [&](auto w) { return kestrel_dilation2d_backprop_input(x, element, dy, w, &out); },
        [&](auto w) { return kestrel_dilation2d_backprop_filter(x, element, dy, w, &out); },
        [&](auto w) { return kestrel_max_pool_backprop(x, dy, w, &out); },
        [&](auto w) { return kestrel_avg_pool_backprop(dy, shape.data(), 4, w, &out); },
    };
  }
  std::vector<Call> all_ops() {
    std::vector<Call> calls = gradients();
    calls.insert(calls.end(),
                 {
                     [&](auto w) { return kestrel_conv2d(x, filter, w, &out); },
                     [&](auto w) { return kestrel_depthwise_conv2d(x, thin, w, &out); },
                     [&](auto w) { return kestrel_dilation2d(x, element, w, &out); },
                     [&](auto w) { return kestrel_max_pool(x, w, &out); },
                     [&](auto w) { return kestrel_avg_pool(x, w, &out); },
                     [&](auto w) { return kestrel_max_pool_argmax(x, w, true, &out); },
                 });
    return calls;
  }

  void expect_all_refuse(const kestrel_window& window, const char* words,
                         kestrel_status status = KESTREL_INVALID_ARGUMENT) {
    for (const Call& call : all_ops()) EXPECT_TRUE(refused(call(&window), words, status)) << words;
  }

  const kestrel_window same = same_window(3);
  Sizes shape{1, 4, 4, 2};
  Sizes filter_shape{3, 3, 2, 2};
  Sizes thin_shape{3, 3, 2, 1};
  Owned x{Array(shape, 1)};
  Owned dy{Array(shape, 1)};
  Owned filter{Array(filter_shape, 1)};
  Owned thin{Array(thin_shape, 1)};
  Owned element{Array({3, 3, 2}, 1)};
  kestrel_tensor out = 0;
};

TEST_F(WindowArguments, TheUndamagedOnesAreAccepted) {
  for (const Call& call : all_ops()) {
    ASSERT_EQ(call(&same), KESTREL_OK) << kestrel_last_error();
    kestrel_release(std::exchange(out, 0));
  }
}

TEST_F(WindowArguments, ImpossibleGeometries) {
  expect_all_refuse(same_window(3, 0), "a stride is 0");
  expect_all_refuse(same_window(3, INT32_MIN), "a stride is");
  expect_all_refuse(same_window(3, 1, -1), "a dilation is -1");
  expect_all_refuse(padded_window(3, 1, -1), "must not be negative");
  expect_all_refuse(same_window(3, 1, INT32_MAX), "limit", KESTREL_LIMIT_EXCEEDED);
  expect_all_refuse(padded_window(3, 1, INT32_MAX), "limit", KESTREL_LIMIT_EXCEEDED);
  kestrel_window window = padded_window(3, 1, 0);
  window.dilation[1] = 5;
  expect_all_refuse(window, "does not fit");
  window = same_window(0);
  EXPECT_TRUE(refused(kestrel_max_pool(x, &window, &out), "size is 0"));
}

TEST_F(WindowArguments, UnknownCodesAndNoWindow) {
  for (const auto field :
       {&kestrel_window::padding, &kestrel_window::rounding, &kestrel_window::layout}) {
    kestrel_window window = same;
    window.*field = 9;
    expect_all_refuse(window, "9 is not");
  }
  for (const Call& call : all_ops()) EXPECT_TRUE(refused(call(nullptr), "null pointer"));
}

TEST_F(WindowArguments, AnInputOfAnotherRank) {
  x = Owned(Array({4, 4, 2}, 1));
  dy = Owned(Array({4, 4, 2}, 1));
  for (const Call& call : all_ops()) EXPECT_TRUE(refused(call(&same), "rank"));
}

TEST_F(WindowArguments, AGradientOfAnotherShapeOrDtype) {
  dy = Owned(Array({1, 4, 3, 2}, 1));
  for (const Call& call : gradients()) EXPECT_TRUE(refused(call(&same), "dy is [1,4,3,2]"));
  dy = Owned(Array(shape, 1, KESTREL_INT32));
  for (const Call& call : gradients()) EXPECT_TRUE(refused(call(&same), "dy is int32"));
}

TEST_F(WindowArguments, AFilterForOtherChannels) {
  x = Owned(Array({1, 4, 4, 5}, 1));
  EXPECT_TRUE(refused(kestrel_conv2d(x, filter, &same, &out), "5 channels"));
  EXPECT_TRUE(refused(kestrel_depthwise_conv2d(x, thin, &same, &out), "5 channels"));
  EXPECT_TRUE(refused(kestrel_dilation2d(x, element, &same, &out), "5 channels"));
  EXPECT_TRUE(refused(kestrel_conv2d_backprop_filter(x, dy, filter_shape.data(), 4, &same, &out),
                      "5 channels"));
}

TEST_F(WindowArguments, ADilationFilterOfAnotherDtype) {
  element = Owned(Array({3, 3, 2}, 1, KESTREL_INT32));
  EXPECT_TRUE(
      refused(kestrel_dilation2d(x, element, &same, &out), "filter is int32 but x is float32"));
}

TEST_F(WindowArguments, ShapesAboveTheLimit) {
  filter_shape = {1 << 15, 1 << 15, 2, 2};
  shape = {1, 1 << 15, 1 << 15, 2};
  EXPECT_TRUE(refused(kestrel_conv2d_backprop_filter(x, dy, filter_shape.data(), 4, &same, &out),
                      "limit", KESTREL_LIMIT_EXCEEDED));
  EXPECT_TRUE(refused(kestrel_avg_pool_backprop(dy, shape.data(), 4, &same, &out), "limit",
                      KESTREL_LIMIT_EXCEEDED));
  const kestrel_window padded = padded_window(1, 1, 1 << 20);
  EXPECT_TRUE(refused(kestrel_max_pool(x, &padded, &out), "limit", KESTREL_LIMIT_EXCEEDED));
}

}  // namespace
}  // namespace kestrel::test
