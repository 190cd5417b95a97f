// Planes that become the channels of an image.
#include "support/threaded.h"

namespace kestrel::test {
namespace {

THREADED_SUITE(Planes);

Array joined_along_last_axis(const std::vector<Array>& parts) {
  Array whole(parts[0].shape, 0);
  whole.shape.back() = 0;
  whole.values.clear();
  for (const Array& part : parts) whole.shape.back() += part.shape.back();
  for (int pixel = 0; pixel < whole.shape[0] * whole.shape[1]; ++pixel) {
    for (const Array& part : parts) {
      const int channels = part.shape.back();
      for (int i = 0; i < channels; ++i) whole.values.push_back(part[pixel * channels + i]);
    }
  }
  return whole;
}

TEST_P(Planes, JoinWhetherTheyAreDenseTransposedOrOfOtherDepths) {
  const Sizes swap{1, 0, 2};
  for (int round = 0; round < 150; ++round) {
    const int height = random.between(1, round % 10 == 0 ? 200 : 9);
    const int width = random.between(1, round % 10 == 0 ? 90 : 9);
    std::vector<Array> parts;
    std::vector<Owned> tensors;
    for (int i = random.pick({2, 2, 3, 3, 4, 5, 7, 8, 32, 33}); i > 0; --i) {
      const int depth = round % 5 == 1 ? random.between(0, 2) : 1;
      const Array& part = parts.emplace_back(random.array({height, width, depth}, -999, 999));
      tensors.push_back(
          round % 5 == 2 && random.one_in(2)
              ? Owned::from(kestrel_transpose, Owned(transposed(part, swap)), swap.data(), 3)
              : Owned(part));
    }
    const std::vector<kestrel_tensor> handles(tensors.begin(), tensors.end());
    const Owned y = Owned::from(kestrel_concat, handles.data(), std::ssize(handles), 2);
    ASSERT_TRUE(matches(y.read(), joined_along_last_axis(parts))) << "round " << round;
  }
}

TEST_P(Planes, MoveToTheLastAxis) {
  const Sizes order{0, 2, 3, 1};
  for (int round = 0; round < 100; ++round) {
    const int longest = round % 10 == 0 ? 200 : 9;
    const Array x = random.array({random.between(1, 3), random.between(2, 5),
                                  random.between(1, longest), random.between(1, longest)},
                                 -999, 999);
    const Owned y = Owned::from(kestrel_transpose, Owned(x), order.data(), 4);
    ASSERT_TRUE(matches(y.read(), transposed(x, order))) << "round " << round;
  }
}

}  // namespace
}  // namespace kestrel::test
