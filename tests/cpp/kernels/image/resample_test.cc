#include <algorithm>
#include <cmath>

#include "support/threaded.h"

namespace kestrel::test {
namespace {

THREADED_SUITE(Resample);

// Resizes axis 1 or 2, with pixel centres at halves.
Array stretched(const Array& x, int axis, int count, bool bilinear) {
  const int size = x.shape[axis];
  const int inner = x.shape[3] * (axis == 1 ? x.shape[2] : 1);
  Sizes shape = x.shape;
  shape[axis] = count;
  Array y(shape, 0);
  for (int i = 0; i < y.count(); ++i) {
    const auto at = [&](double index) {
      return x[(i / inner / count * size + static_cast<int>(index)) * inner + i % inner];
    };
    const double centre = (i / inner % count + 0.5) * (1.0 * size / count);
    const double position = std::clamp(centre - 0.5, 0.0, size - 1.0);
    y[i] = bilinear
               ? std::lerp(at(position), at(std::ceil(position)), position - std::floor(position))
               : at(centre);
  }
  return y;
}

TEST_P(Resample, ResizingMatchesPlainLoops) {
  for (int round = 0; round < 40; ++round) {
    const Array x =
        random.array({random.between(1, 3), random.between(1, 40), random.between(1, 40),
                      random.pick({1, 2, 3, 4, 6, 9, 13, 24, 32})});
    const int height = random.between(1, 90);
    const int width = random.between(1, 90);
    const bool bilinear = round % 2 == 0;
    const kestrel_interpolation mode =
        bilinear ? KESTREL_INTERPOLATION_BILINEAR : KESTREL_INTERPOLATION_NEAREST;
    ASSERT_TRUE(
        matches(Owned::from(kestrel_resize, Owned(x), height, width, mode, false, true).read(),
                stretched(stretched(x, 2, width, bilinear), 1, height, bilinear), 1e-5));
  }
}

TEST_P(Resample, AScalingTransformIsAResize) {
  const Owned x(random.array({2, 30, 41, 5}));
  Array halve({1, 8}, 0);
  halve[0] = halve[4] = 0.5;
  const Owned warped = Owned::from(kestrel_transform, x, Owned(halve), 60, 82,
                                   KESTREL_INTERPOLATION_BILINEAR, KESTREL_BORDER_NEAREST, 0.0F);
  const Owned resized =
      Owned::from(kestrel_resize, x, 60, 82, KESTREL_INTERPOLATION_BILINEAR, false, false);
  EXPECT_TRUE(matches(warped.read(), resized.read()));
}

}  // namespace
}  // namespace kestrel::test
