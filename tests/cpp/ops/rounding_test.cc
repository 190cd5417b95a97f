#include "support/windows.h"

namespace kestrel::test {
namespace {

kestrel_status infer(const Sizes& input, const Sizes& output, kestrel_window* window) {
  return kestrel_infer_rounding(input.data(), std::ssize(input), output.data(), std::ssize(output),
                                window);
}

TEST(InferRounding, FindsOneThatGivesTheForwardOpsShape) {
  Random random;
  for (int round = 0; round < 300; ++round) {
    const Windowed forward = random_windowed(random, random.between(2, 3), 2);
    const Sizes output = Windowed{forward.output(5), forward.window}.input_in_layout();
    Windowed backward = forward;
    backward.window.rounding = random.between(0, KESTREL_ROUNDING_CEIL);
    require_ok(infer(forward.input_in_layout(), output, &backward.window));
    ASSERT_EQ(backward.output(5), forward.output(5)) << forward;
    ASSERT_LE(backward.window.rounding, forward.window.rounding) << forward;
  }
}

TEST(InferRounding, LeavesTheWindowIfNoneDoes) {
  kestrel_window window = padded_window(2, 3, 0);
  window.rounding = KESTREL_ROUNDING_NEAREST;
  require_ok(infer({1, 6, 6, 1}, {1, 2, 3, 1}, &window));
  EXPECT_EQ(window.rounding, KESTREL_ROUNDING_NEAREST);
}

TEST(InferRounding, RefusesWhatNoOpWouldTake) {
  kestrel_window window = padded_window(2, 0, 0);
  EXPECT_TRUE(refused(infer({1, 6, 1}, {1, 2, 1}, &window), "rank 4 or 5"));
  EXPECT_TRUE(refused(infer({1, 6, 6, 1}, {1, 2, 1}, &window), "output_shape"));
  EXPECT_TRUE(refused(infer({1, 6, 6, 1}, {1, 2, 2, 1}, &window), "a stride is 0"));
  EXPECT_TRUE(refused(infer({1, 6, 6, 1}, {1, 2, 2, 1}, nullptr), "null pointer"));
}

}  // namespace
}  // namespace kestrel::test
