#include <algorithm>
#include <cmath>

#include "support/indices.h"

namespace kestrel::test {
namespace {

// The weight of the element that lies `offset` after a position.
double weight_of(kestrel_resampling filter, double offset, double a) {
  const double d = std::abs(offset);
  switch (filter) {
    case KESTREL_RESAMPLING_FLOOR:
      return offset > -1 && offset <= 0 ? 1 : 0;
    case KESTREL_RESAMPLING_CEIL:
      return offset >= 0 && offset < 1 ? 1 : 0;
    case KESTREL_RESAMPLING_HALF_DOWN:
      return offset >= -0.5 && offset < 0.5 ? 1 : 0;
    case KESTREL_RESAMPLING_HALF_UP:
      return offset > -0.5 && offset <= 0.5 ? 1 : 0;
    case KESTREL_RESAMPLING_LINEAR:
      return std::max(1 - d, 0.0);
    default:
      if (d <= 1) return (a + 2) * d * d * d - (a + 3) * d * d + 1;
      return d < 2 ? a * d * d * d - 5 * a * d * d + 8 * a * d - 4 * a : 0;
  }
}

kestrel_resampling some_filter(Random& random) {
  return random.pick({KESTREL_RESAMPLING_FLOOR, KESTREL_RESAMPLING_CEIL,
                      KESTREL_RESAMPLING_HALF_DOWN, KESTREL_RESAMPLING_HALF_UP,
                      KESTREL_RESAMPLING_LINEAR, KESTREL_RESAMPLING_CUBIC});
}

TEST(Resampling, AnAxisIsTheWeightedMeanAroundEachPosition) {
  Random random;
  for (int round = 0; round < 300; ++round) {
    const Array x =
        random.array({random.between(1, 3), random.between(2, 9), random.between(1, 6)});
    const int axis = random.between(0, 2);
    const int length = x.shape[axis];
    const kestrel_resampling filter = some_filter(random);
    const bool mixes = filter >= KESTREL_RESAMPLING_LINEAR;
    const double start = random.between(-4, 4) / 8.0;
    const double step = random.between(1, 12) / 8.0;
    const double width = mixes ? random.between(2, 5) / 2.0 : 1;
    const bool drops = mixes && random.one_in(2);
    const bool fills = drops || random.one_in(2);
    Sizes shape = x.shape;
    shape[axis] = random.between(1, 9);

    Array expected(shape, 7);
    for (int i = 0; i < expected.count(); ++i) {
      Sizes at = coordinates_of(i, shape);
      const double position = start + at[axis] * step;
      if (fills && (position < 0 || position > length - 1)) continue;
      double sum = 0;
      double weights = 0;
      for (int tap = drops ? 0 : -20; tap < (drops ? length : 40); ++tap) {
        at[axis] = std::clamp(tap, 0, length - 1);
        const double weight = weight_of(filter, (tap - position) / width, -0.5);
        sum += weight * x[index_of(at, x.shape)];
        weights += weight;
      }
      expected[i] = sum / weights;
    }
    const Owned y = Owned::from(kestrel_resize_axis, Owned(x), axis, shape[axis], start, step,
                                filter, -0.5, width, drops, fills, 7);
    ASSERT_TRUE(matches(y.read(), expected, 1e-5)) << round;
  }
}

// The other borders are compared with onnxruntime in tests/js/formats.
TEST(Resampling, AGridSamplesAnImageAmongZeros) {
  Random random;
  for (int round = 0; round < 100; ++round) {
    const Array x =
        random.array({2, random.between(1, 6), random.between(1, 6), random.between(1, 5)});
    Array grid = random.array({2, 3, 4, 2}, -24, 24);
    for (double& value : grid.values) value /= 16;
    const kestrel_resampling filter = some_filter(random);
    const bool aligned = random.one_in(2);

    Array expected({2, 3, 4, x.shape[3]}, 0);
    for (int i = 0; i < expected.count(); ++i) {
      const Sizes to = coordinates_of(i, expected.shape);
      for (int j = 0; j < x.count(); ++j) {
        const Sizes from = coordinates_of(j, x.shape);
        double weight = from[0] == to[0] && from[3] == to[3] ? 1 : 0;
        for (int axis = 1; axis <= 2; ++axis) {
          const double share = (grid[i / x.shape[3] * 2 + 2 - axis] + 1) / 2;
          const double position =
              aligned ? share * (x.shape[axis] - 1) : share * x.shape[axis] - 0.5;
          weight *= weight_of(filter, from[axis] - position, -0.75);
        }
        expected[i] += weight * x[j];
      }
    }
    const Owned y = Owned::from(kestrel_grid_sample, Owned(x), Owned(grid), filter,
                                KESTREL_BORDER_CONSTANT, aligned);
    ASSERT_TRUE(matches(y.read(), expected, 1e-5)) << round;
  }
}

}  // namespace
}  // namespace kestrel::test
