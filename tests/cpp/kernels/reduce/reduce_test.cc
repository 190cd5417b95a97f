// The kernels along an axis, on sizes that cross their chunks, strips and threads.
#include <algorithm>
#include <cmath>
#include <complex>
#include <numbers>

#include "support/threaded.h"

namespace kestrel::test {
namespace {

THREADED_SUITE(AlongAxis);

// [outer, size, inner], with one of the three long.
Array sample(Random& random) {
  Sizes shape{random.between(1, 3), random.between(1, 70), random.pick({1, 1, 2, 7, 21})};
  const int axis = random.between(0, 2);
  shape[axis] = random.between(250, axis == 1 ? 4500 : 600);
  return random.array(shape, -500, 500, random.pick({KESTREL_FLOAT32, KESTREL_INT32}));
}

// Calls visit(line, place, element) for the elements of each line along the middle axis, in order.
template <class Visit>
void walk(const Array& x, const Visit& visit) {
  const int size = x.shape[1];
  const int inner = x.shape[2];
  for (int i = 0; i < x.count(); ++i)
    visit(i / (size * inner) * inner + i % inner, i / inner % size, i);
}

TEST_P(AlongAxis, SumsMaximaAndScansMatchPlainLoops) {
  const int axis = 1;
  for (int round = 0; round < 30; ++round) {
    const Array x = sample(random);
    const Sizes shape{x.shape[0], x.shape[2]};
    Array sums(shape, 0, x.dtype);
    Array maxima(shape, -1000, x.dtype);
    Array places(shape, 0, KESTREL_INT32);
    Array before = x;
    walk(x, [&](int line, int place, int i) {
      before[i] = std::exchange(sums[line], sums[line] + x[i]);
      if (x[i] > maxima[line]) places[line] = place;
      maxima[line] = std::max(maxima[line], x[i]);
    });
    const Owned input(x);
    const auto reduce = [&](kestrel_reduce_op op) {
      return Owned::from(kestrel_reduce, op, input, &axis, 1, false).read();
    };
    ASSERT_TRUE(matches(reduce(KESTREL_REDUCE_SUM), sums));
    ASSERT_TRUE(matches(reduce(KESTREL_REDUCE_MAX), maxima));
    ASSERT_TRUE(matches(Owned::from(kestrel_argmax, input, axis).read(), places));
    ASSERT_TRUE(matches(
        Owned::from(kestrel_scan, KESTREL_REDUCE_SUM, input, axis, true, false).read(), before));
  }
}

TEST_P(AlongAxis, SoftmaxMatchesAPlainLoop) {
  for (const int columns : {1, 2, 3, 4, 21, 1000, 2051, (1 << 21) + 5}) {
    const Array x = random.array({std::max(20000 / columns, 1), columns, 1}, -20, 20);
    Array sums({x.shape[0]}, 0);
    walk(x, [&](int line, int, int i) { sums[line] += std::exp(x[i]); });
    Array expected({x.shape[0], columns}, 0);
    Array logits = expected;
    logits.values = x.values;
    walk(x, [&](int line, int, int i) { expected[i] = std::exp(x[i]) / sums[line]; });
    ASSERT_TRUE(matches(Owned::from(kestrel_softmax, Owned(logits)).read(), expected, 2e-6));
  }
}

TEST_P(AlongAxis, GatherMatchesAPlainLoop) {
  for (int round = 0; round < 20; ++round) {
    const Array x = sample(random);
    const Array indices = random.array({x.shape[0], 50}, 0, x.shape[1] - 1, KESTREL_INT32);
    const int inner = x.shape[2];
    Array expected({x.shape[0], 50, inner}, 0, x.dtype);
    walk(expected, [&](int line, int, int i) {
      const int index = static_cast<int>(indices[i / inner]);
      expected[i] = x[(line / inner * x.shape[1] + index) * inner + i % inner];
    });
    ASSERT_TRUE(
        matches(Owned::from(kestrel_gather, Owned(x), Owned(indices), 1, 1).read(), expected));
  }
}

TEST_P(AlongAxis, FftFindsAShiftedImpulseAtAnyLength) {
  for (const int length : {1, 2, 3, 17, 512, 1000, 4096, 10007, 40'001, 1 << 17}) {
    const int rows = length > 20'000 ? 2 : 9;
    Array x({rows, length}, 0);
    Array real = x;
    Array imaginary = x;
    for (int row = 0; row < rows; ++row) {
      const int shift = random.between(0, length - 1);
      x[row * length + shift] = 1;
      for (int i = 0; i < length; ++i) {
        const auto wave = std::polar(1.0, -2 * std::numbers::pi * i * shift / length);
        real[row * length + i] = wave.real();
        // Offset, so that the tolerance has a scale even where the wave is real.
        imaginary[row * length + i] = wave.imag() + 1;
      }
    }
    const Owned spectrum =
        Owned::from(kestrel_fft, Owned::from(kestrel_cast, Owned(x), KESTREL_COMPLEX64), false);
    const auto part = [](kestrel_unary_op op, const Owned& z) {
      return Owned::from(kestrel_unary, op, z).read();
    };
    Array raised = part(KESTREL_UNARY_IMAG, spectrum);
    for (double& value : raised.values) value += 1;
    ASSERT_TRUE(matches(part(KESTREL_UNARY_REAL, spectrum), real, 1e-5));
    ASSERT_TRUE(matches(raised, imaginary, 1e-5));
    ASSERT_TRUE(
        matches(part(KESTREL_UNARY_REAL, Owned::from(kestrel_fft, spectrum, true)), x, 1e-5));
  }
}

}  // namespace
}  // namespace kestrel::test
