// Products of bytes, on every tile that this CPU can run.
#include <cmath>

#include "kernels/bytes/tiles.h"
#include "support/bytes.h"
#include "support/convolutions.h"
#include "support/epilogues.h"
#include "support/threaded.h"

namespace kestrel::test {
namespace {

void on_each_tile(const std::function<void()>& test) {
  for (const bytes::Tile* tile : bytes::usable_tiles()) {
    SCOPED_TRACE(tile->name);
    bytes::chosen_tile() = tile;
    test();
  }
  bytes::chosen_tile() = bytes::usable_tiles().front();
}

// Compares the sums, and the floats after a random epilogue.
testing::AssertionResult is_right(Random& random, const Windowed& w, int columns) {
  Convolved op(random, w, Connection::kDense, columns);
  const int zero = random.between(-128, 127);
  op.x = random.array(op.x.shape, -128 - zero, 127 - zero, random.pick({0, 1}));
  const ByteWeights weights(random, op.filter.shape);
  op.filter = weights.centred;
  const Owned packed = weights.pack(random);
  const auto run = [&] {
    return Owned::from(kestrel_byte_conv2d, w.upload(op.x), Owned(Array({}, zero, KESTREL_INT32)),
                       packed, op.filter.shape.data(), 4, &w.window);
  };
  Array expected = op.expected_result();
  expected.dtype = KESTREL_INT32;
  auto verdict = matches(w.read(run()), expected);
  if (!verdict || w.window.layout != KESTREL_CHANNELS_LAST) return verdict << " for " << op;
  expected.dtype = KESTREL_FLOAT32;
  const Owned finished =
      follow_with_epilogue(random, Owned::from(kestrel_cast, run(), KESTREL_FLOAT32), expected);
  return matches(finished.read(), expected, 1e-6) << " after an epilogue, for " << op;
}

THREADED_SUITE(ByteProducts);

TEST_P(ByteProducts, OnAnyGeometry) {
  on_each_tile([&] {
    for (int i = 0; i < 80; ++i) {
      const Windowed w = random_windowed(random, 2, random.between(0, 19), 14);
      ASSERT_TRUE(is_right(random, w, random.between(0, 37)));
    }
  });
}

TEST_P(ByteProducts, WithEveryTileRemainderAndWithSeveralBlocks) {
  on_each_tile([&] {
    for (int rows = 1; rows <= 26; ++rows) {
      const Windowed w{{1, 1, rows, random.between(1, 40)}, same_window(1)};
      ASSERT_TRUE(is_right(random, w, random.between(1, 75)));
    }
    EXPECT_TRUE(is_right(random, {{1, 1, 13, 2100}, same_window(1)}, 130));
    EXPECT_TRUE(is_right(random, {{1, 5, 9, 20}, same_window(3)}, 531));
  });
}

Array sums_of(const Array& x, int zero, const Owned& packed, int columns) {
  return Owned::from(kestrel_byte_matmul, Owned(x), Owned(Array({}, zero, KESTREL_INT32)), packed,
                     columns)
      .read();
}

Owned pack_constant(int depth, int columns, int weight) {
  const Sizes shape{depth, columns};
  const Sizes order{0, 1};
  return Owned::from(kestrel_pack_bytes, Owned(words_of(Array(shape, weight))), true, shape.data(),
                     2, order.data(), 2, Owned(Array({}, 0, KESTREL_INT32)));
}

TEST(ByteMatmul, IsExactAtTheExtremesAndBeyondAFloat) {
  constexpr int kDepth = 9001;
  on_each_tile([] {
    for (const int weight : {-128, 127}) {
      for (const auto [x, zero] : {std::pair{255, -128}, {-255, 127}, {-128, 0}, {127, 0}}) {
        EXPECT_TRUE(
            matches(sums_of(Array({5, kDepth}, x), zero, pack_constant(kDepth, 9, weight), 9),
                    Array({5, 9}, kDepth * x * weight, KESTREL_INT32)));
      }
    }
  });
}

TEST(ByteMatmul, RoundsAndClampsItsInput) {
  on_each_tile([] {
    Array x({8, 1}, 0);
    x.values = {2.5, -3.5, 117.6, -138.4, 1e30, -INFINITY, NAN, 70000};
    Array expected({8, 1}, 0, KESTREL_INT32);
    expected.values = {2, -4, 117, -138, 117, -138, -138, 117};
    EXPECT_TRUE(matches(sums_of(x, 10, pack_constant(1, 1, 1), 1), expected));
  });
}

TEST(ByteMatmul, RefusesWeightsOfAnotherShape) {
  const Owned zero(Array({}, 0, KESTREL_INT32));
  kestrel_tensor out = 0;
  EXPECT_TRUE(
      refused(kestrel_byte_matmul(Owned(Array({2, 64}, 1)), zero, pack_constant(16, 8, 1), 8, &out),
              "not what kestrel_pack_bytes makes"));
  const Sizes shape{3, 3};
  const Sizes order{0, 1};
  EXPECT_TRUE(refused(kestrel_pack_bytes(zero, true, shape.data(), 2, order.data(), 2, zero, &out),
                      "1 words do not hold the bytes of [3,3]"));
}

}  // namespace
}  // namespace kestrel::test
