// Products of bytes, on every tile that this CPU can run.
#include "graph/run/engine.h"
#include "kernels/bytes/weights.h"
#include "support/bytes.h"
#include "support/convolutions.h"
#include "support/epilogues.h"
#include "support/recorder.h"
#include "support/threaded.h"

namespace kestrel::test {
namespace {

// Compares the sums, their bytes, and the floats after a random epilogue. `depth` is the columns,
// or those for each channel.
testing::AssertionResult is_right(Random& random, const Windowed& w, int depth,
                                  Connection connection = Connection::kDense) {
  Convolved op(random, w, connection, depth);
  const int groups = op.depthwise ? w.channels() : 1;
  const Bytes x(random, op.x.shape);
  const Bytes weights(random, w.filter({w.channels() / groups, depth * groups}), true);
  op.x.values = x.centred.values;
  op.filter.values = weights.centred.values;
  const auto run = [&] {
    return Owned::from(kestrel_integer_conv2d, as_bytes(w.upload(x.stored), x.dtype),
                       Owned(x.zero_points), weights.upload(), Owned(weights.zero_points), groups,
                       &w.window);
  };
  Array expected = op.expected_result();
  expected.dtype = KESTREL_INT32;
  auto verdict = matches(w.read(run()), expected);
  if (!verdict || w.window.layout != KESTREL_CHANNELS_LAST) return verdict << " for " << op;
  const Requantization requantization(random, expected);
  // The sums are released before the read, so that the two ops fuse.
  const Owned bytes = requantization.of(run());
  verdict = matches(read_bytes(bytes), requantization.expected);
  if (!verdict) return verdict << " as bytes, for " << op;
  expected.dtype = KESTREL_FLOAT32;
  const Owned finished =
      follow_with_epilogue(random, Owned::from(kestrel_cast, run(), KESTREL_FLOAT32), expected);
  return matches(finished.read(), expected, 1e-6) << " after an epilogue, for " << op;
}

THREADED_SUITE(ByteProducts);

TEST_P(ByteProducts, OnAnyGeometry) {
  on_each_byte_tile([&] {
    for (int i = 0; i < 80; ++i) {
      const Windowed w = random_windowed(random, 2, random.between(0, 19), 14);
      ASSERT_TRUE(is_right(random, w, random.between(0, 37)));
    }
  });
}

TEST_P(ByteProducts, WithEveryTileRemainderAndWithSeveralBlocks) {
  on_each_byte_tile([&] {
    for (int rows = 1; rows <= 26; ++rows) {
      const Windowed w{{1, 1, rows, random.between(1, 40)}, same_window(1)};
      ASSERT_TRUE(is_right(random, w, random.between(1, 75)));
    }
    EXPECT_TRUE(is_right(random, {{1, 1, 13, 2100}, same_window(1)}, 130));
    EXPECT_TRUE(is_right(random, {{1, 5, 9, 20}, same_window(3)}, 531));
  });
}

TEST_P(ByteProducts, DepthwiseOnAnyGeometry) {
  on_each_byte_tile([&] {
    for (int i = 0; i < 80; ++i) {
      const Windowed w = random_windowed(random, 2, random.between(2, 37), 30);
      ASSERT_TRUE(is_right(random, w, random.pick({1, 1, 1, 3}), Connection::kDepthwise));
    }
  });
}

TEST_P(ByteProducts, DepthwiseWithLongFiltersLongRowsAndManyChannels) {
  on_each_byte_tile([&] {
    for (int i = 0; i < 12; ++i) {
      kestrel_window window = same_window(1, random.between(1, 2), random.pick({1, 1, 2, 40}));
      const int axis = i % 2;
      window.size[axis] = random.between(2, 31);
      const Windowed w{{2, axis == 0 ? 250 : 1, axis == 0 ? 1 : 250, 9}, window};
      ASSERT_TRUE(is_right(random, w, 1, Connection::kDepthwise));
    }
    for (const int size : {3, 9})
      EXPECT_TRUE(
          is_right(random, {{1, 4, 15, 300}, same_window(size)}, 1, Connection::kDepthwise));
  });
}

Owned zero_of(int value) { return Owned(Array({}, value, KESTREL_INT32)); }

Owned filled(const Sizes& shape, int value) {
  return as_bytes(Owned(Array(shape, value)), KESTREL_INT8);
}

TEST(IntegerConv, KeepsItsGroupsApart) {
  Random random;
  const Bytes x(random, {1, 1, 5, 6});
  const Bytes weights(random, {1, 1, 2, 12}, true);
  Array expected({1, 1, 5, 12}, 0, KESTREL_INT32);
  for (int i = 0; i < expected.count(); ++i) {
    for (int k = 0; k < 2; ++k)
      expected[i] += x.centred[i / 12 * 6 + i % 12 / 4 * 2 + k] * weights.centred[k * 12 + i % 12];
  }
  const kestrel_window window = same_window(1);
  const Owned y = Owned::from(kestrel_integer_conv2d, x.upload(), Owned(x.zero_points),
                              weights.upload(), Owned(weights.zero_points), 3, &window);
  EXPECT_TRUE(matches(y.read(), expected));
}

TEST(IntegerMatmul, IsExactAtTheExtremesAndBeyondAFloat) {
  constexpr int kDepth = 9001;
  on_each_byte_tile([] {
    for (const int weight : {-128, 127}) {
      for (const auto [x, zero] : {std::pair{127, -128}, {-128, 127}, {-128, 0}, {127, 0}}) {
        const Owned y = Owned::from(kestrel_integer_matmul, filled({5, kDepth}, x), zero_of(zero),
                                    filled({kDepth, 9}, weight), zero_of(0));
        EXPECT_TRUE(matches(y.read(), Array({5, 9}, kDepth * (x - zero) * weight, KESTREL_INT32)));
      }
    }
  });
}

TEST(IntegerMatmul, WeightsThatAreHeldPackedAloneCanStillBeRead) {
  Random random;
  on_each_byte_tile([&] {
    const Bytes x(random, {3, 1100});
    const Bytes weights(random, {1100, 21});
    const auto product = [&](const Owned& right) {
      return Owned::from(kestrel_integer_matmul, x.upload(), zero_of(3), right, zero_of(5)).read();
    };
    const Owned packed = weights.upload();
    Value& value = value_of(packed);
    while (!engine().pack_some(value, bytes::packing(value.dtype(), 1100, 21), 0)) continue;
    EXPECT_TRUE(matches(product(packed), product(weights.upload())));
    EXPECT_FALSE(value.is_plain());
    EXPECT_TRUE(matches(read_bytes(packed), weights.stored));
  });
}

TEST(IntegerMatmul, RefusesOperandsThatDoNotFit) {
  const Owned x = filled({2, 16}, 1);
  const Owned zero = zero_of(0);
  kestrel_tensor out = 0;
  EXPECT_TRUE(refused(kestrel_integer_matmul(x, zero, filled({15, 8}, 1), zero, &out),
                      "[2,16] cannot be multiplied by [15,8]"));
  EXPECT_TRUE(refused(kestrel_integer_matmul(x, zero, filled({16, 8}, 1),
                                             Owned(Array({3}, 0, KESTREL_INT32)), &out),
                      "must have 1 or 8"));
}

}  // namespace
}  // namespace kestrel::test
