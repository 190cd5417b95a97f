// The kernels of bytes that multiply by no weights, against their definitions.
#include <algorithm>
#include <cmath>

#include "support/bytes.h"
#include "support/threaded.h"
#include "support/windows.h"

namespace kestrel::test {
namespace {

Array quantized(const Array& x, double scale, int zero, kestrel_dtype dtype) {
  return read_bytes(Owned::from(kestrel_quantize, Owned(x), Owned(Array({}, scale)),
                                Owned(Array({}, zero, KESTREL_INT32)), dtype));
}

TEST(Quantize, RoundsToEvenAndSaturates) {
  Array x({8}, 0);
  x.values = {5, -7, 235.2, -276.8, 1e30, -INFINITY, NAN, 7e7};
  Array expected({8}, 0, KESTREL_INT32);
  expected.values = {13, 7, 127, -127, 127, -128, -128, 127};
  EXPECT_TRUE(matches(quantized(x, 2, 11, KESTREL_INT8), expected));
  expected.values = {13, 7, 129, 0, 255, 0, 0, 255};
  EXPECT_TRUE(matches(quantized(x, 2, 11, KESTREL_UINT8), expected));
}

THREADED_SUITE(BytePasses);

TEST_P(BytePasses, QuantizeAndLookUpOfAnyLength) {
  for (const int count : {1, 7, 8, 15, 16, 33, 2049, 300'001}) {
    const Bytes x(random, {count});
    const auto zero = static_cast<int>(x.zero_points[0]);
    Array reals({count}, 0);
    for (int i = 0; i < count; ++i) reals[i] = 3 * x.centred[i] + random.between(-1, 1);
    EXPECT_TRUE(matches(quantized(reals, 3, zero, x.dtype), x.stored));
    const Bytes table(random, {256});
    Array entries = x.stored;
    for (double& entry : entries.values) entry = table.stored[static_cast<int>(entry) & 255];
    EXPECT_TRUE(
        matches(read_bytes(Owned::from(kestrel_look_up, x.upload(), table.upload())), entries));
  }
}

TEST_P(BytePasses, Requantize) {
  for (int columns = 1; columns < 40; ++columns) {
    const Array sums =
        random.array({columns % 13 == 0 ? 9000 : 3, columns}, -1e8, 1e8, KESTREL_INT32);
    const Requantization op(random, sums);
    ASSERT_TRUE(matches(read_bytes(op.of(Owned(sums))), op.expected));
  }
}

// With scales that are powers of 2 nothing is lost before the end, where a sum's tie goes up.
TEST_P(BytePasses, AddSubAndMulBroadcast) {
  for (int round = 0; round < 30; ++round) {
    const int op = random.pick({KESTREL_BINARY_ADD, KESTREL_BINARY_SUB, KESTREL_BINARY_MUL});
    const Bytes a(random, {round == 0 ? 9000 : 3, random.between(1, 40)});
    const int least = least_of(a.dtype);
    const Array b = random.array(random.one_in(2) ? a.stored.shape : Sizes{a.stored.shape[1]},
                                 least, least + 255);
    const double scale = op == KESTREL_BINARY_MUL ? 8 : 1;
    Array expected = a.stored;
    for (int i = 0; i < expected.count(); ++i) {
      const double x = a.centred[i] / 2;
      const double y = (b[i % b.count()] - (least + 90)) / 4;
      const double whole = op == KESTREL_BINARY_MUL
                               ? std::nearbyint(x * y / scale)
                               : std::floor((op == KESTREL_BINARY_ADD ? x + y : x - y) + 0.5);
      expected[i] = std::clamp<double>(whole + least + 131, least + 20, least + 250);
    }
    const Owned y = Owned::from(kestrel_quantized_binary, op, a.upload(), 0.5,
                                static_cast<int>(a.zero_points[0]), as_bytes(Owned(b), a.dtype),
                                0.25, least + 90, scale, least + 131, least + 20, least + 250);
    ASSERT_TRUE(matches(read_bytes(y), expected)) << "op " << op;
  }
}

TEST_P(BytePasses, MaxPool) {
  for (int round = 0; round < 100; ++round) {
    const Windowed w = random_windowed(random, 2, random.between(1, 40));
    const int channels = w.channels();
    const Bytes x(random, w.input);
    Array expected(w.output(channels), least_of(x.dtype), KESTREL_INT32);
    w.for_each_tap([&](int out, int in, int /*tap*/) {
      for (int c = 0; c < channels; ++c) {
        double& most = expected[out * channels + c];
        most = std::max(most, x.stored[in * channels + c]);
      }
    });
    const Owned y = Owned::from(kestrel_max_pool, as_bytes(w.upload(x.stored), x.dtype), &w.window);
    ASSERT_TRUE(matches(w.read(Owned::from(kestrel_cast, y, KESTREL_INT32)), expected)) << w;
  }
}

// Each of the two weights is within 2^-12, and the bytes are up to 255 apart.
TEST_P(BytePasses, ResizeIsTheFloatOneRounded) {
  for (int round = 0; round < 60; ++round) {
    const Bytes x(random, {2, random.between(1, 9), random.between(1, 9), random.between(1, 20)});
    const int mode = round % 3;
    const Sizes size{random.between(1, 30), random.between(1, 30)};
    const auto resized = [&](const Owned& images) {
      return Owned::from(kestrel_resize, images, size[0], size[1], KESTREL_INTERPOLATION_BILINEAR,
                         mode == 1, mode == 2);
    };
    const Array reals = resized(Owned::from(kestrel_cast, x.upload(), KESTREL_FLOAT32)).read();
    const Array bytes = read_bytes(resized(x.upload()));
    ASSERT_EQ(bytes.shape, reals.shape);
    for (int i = 0; i < bytes.count(); ++i) ASSERT_NEAR(bytes[i], reals[i], 0.5 + 255.0 / 2048);
  }
}

}  // namespace
}  // namespace kestrel::test
