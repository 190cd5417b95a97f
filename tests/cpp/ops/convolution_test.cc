#include "support/convolutions.h"

namespace kestrel::test {
namespace {

TEST(GroupedConvolution, IsADenseOneWithZerosBetweenTheGroups) {
  Random random;
  for (int round = 0; round < 100; ++round) {
    const int groups = random.between(1, 4);
    const int inner = random.pick({1, 1, 2, 5});
    const int outer = random.pick({1, 2, 9});
    const int depth = groups * outer;
    const Windowed w = random_windowed(random, random.pick({2, 2, 3}), groups * inner, 8);
    Convolved dense(random, w, Connection::kDense, depth);
    Array filter(w.filter({inner, depth}), 0);
    for (int i = 0; i < dense.filter.count(); ++i) {
      const int channel = i / depth % w.channels();
      const int tap = i / depth / w.channels();
      if (channel / inner != i % depth / outer) dense.filter[i] = 0;
      filter[(tap * inner + channel % inner) * depth + i % depth] += dense.filter[i];
    }
    const Owned y =
        Owned::from(kestrel_grouped_conv, w.upload(dense.x), Owned(filter), groups, &w.window);
    ASSERT_TRUE(matches(w.read(y), dense.expected_result())) << dense;
    const Owned dx =
        Owned::from(kestrel_grouped_conv_backprop_input, w.upload(dense.dy), Owned(filter), groups,
                    w.input_in_layout().data(), w.axes() + 2, &w.window);
    ASSERT_TRUE(matches(w.read(dx), dense.expected_input_gradient())) << dense;
  }
}

TEST(GroupedConvolution, RefusesChannelsThatDoNotPart) {
  const kestrel_window window = same_window(1);
  kestrel_tensor out = 0;
  const Owned x(Array({1, 2, 2, 6}, 1));
  const Owned filter(Array({1, 1, 2, 4}, 1));
  EXPECT_TRUE(
      refused(kestrel_grouped_conv(x, filter, 3, &window, &out), "do not part into 3 groups"));
  EXPECT_TRUE(refused(kestrel_grouped_conv(x, filter, 0, &window, &out), "groups"));
}

}  // namespace
}  // namespace kestrel::test
