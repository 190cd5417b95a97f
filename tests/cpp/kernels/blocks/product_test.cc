// Products with weights in blocks, against sums in double precision.
#include <cmath>

#include "graph/run/engine.h"
#include "kernels/gemm/panels.h"
#include "support/bytes.h"
#include "support/recorder.h"
#include "support/threaded.h"

namespace kestrel::test {
namespace {

struct Weights {
  Weights(Random& random, int given_depth, int given_columns)
      : depth(given_depth),
        columns(given_columns),
        bits(random.pick({4, 4, 8})),
        block(random.pick({16, 32, 32, 48, 64, 128, 256})),
        blocks((depth + block - 1) / block),
        dtype(bits == 8 && random.one_in(2) ? KESTREL_INT8 : KESTREL_UINT8),
        has_zeros(random.one_in(2)),
        levels(some_levels(random, blocks * block)),
        zeros(some_levels(random, blocks)),
        scales(random.array({columns, blocks}, -999, 999)) {
    for (double& scale : scales.values) scale = static_cast<float>(scale / 7777);
    if (!has_zeros) zeros = Array(zeros.shape, least_of(dtype) + (1 << (bits - 1)));
  }

  Array some_levels(Random& random, int count) const {
    return random.array({columns, count}, least_of(dtype), least_of(dtype) + (1 << bits) - 1);
  }

  [[nodiscard]] Owned upload(const Array& rows) const {
    const int count = rows.shape[1];
    const int bytes = (count * bits + 31) / 32 * 4;
    Array packed({columns, bytes}, 0);
    for (int i = 0; i < rows.count(); ++i) {
      packed[i / count * bytes + i % count * bits / 8] += rows[i] * (1 << i % count * bits % 8);
    }
    return as_bytes(Owned(packed), dtype);
  }

  [[nodiscard]] Array times(const Array& x) const {
    const Owned points = upload(zeros);
    return Owned::from(kestrel_block_matmul, Owned(x), upload(levels), Owned(scales),
                       has_zeros ? kestrel_tensor{points} : 0, bits, block)
        .read();
  }

  [[nodiscard]] Array expected(const Array& x) const {
    Array y({x.shape[0], columns}, 0);
    for (int i = 0; i < y.count(); ++i) {
      const int column = i % columns;
      for (int k = 0; k < depth; ++k) {
        const int place = column * blocks + k / block;
        y[i] += x[i / columns * depth + k] * (levels[column * blocks * block + k] - zeros[place]) *
                scales[place];
      }
    }
    return y;
  }

  int depth;
  int columns;
  int bits;
  int block;
  int blocks;
  kestrel_dtype dtype;
  bool has_zeros;
  Array levels;
  Array zeros;
  Array scales;
};

Array activations(Random& random, int rows, int depth) {
  Array x = random.array({rows, depth}, -99999, 99999);
  for (double& value : x.values) value = static_cast<float>(value / 31337);
  return x;
}

// 16 bits leave each term within 2^-16 of the largest.
constexpr double kTolerance = 6e-5;

THREADED_SUITE(BlockProducts);

TEST_P(BlockProducts, OnAnyShape) {
  on_each_byte_tile([&] {
    for (int i = 0; i < 40; ++i) {
      const Weights w(random, random.between(1, 300), random.between(5, 150));
      const Array x = activations(random, random.pick({1, 1, 2, 3, 4, 5, 7, 14}), w.depth);
      ASSERT_TRUE(matches(w.times(x), w.expected(x), kTolerance))
          << x.shape[0] << " x " << w.depth << " x " << w.columns << ", " << w.bits << " bits in "
          << w.block;
    }
  });
}

TEST_P(BlockProducts, InSeveralBandsWithTheBitsOfSingleRows) {
  for (int i = 0; i < 4; ++i) {
    const Weights w(random, 70, random.pick({3, 75}));
    Array x = activations(random, 523, w.depth);
    x[x.count() - 9] = 3e5;
    const Array all = w.times(x);
    ASSERT_TRUE(matches(all, w.expected(x), kTolerance));
    Array last({1, w.depth}, 0);
    last.values.assign(x.values.end() - w.depth, x.values.end());
    EXPECT_EQ(w.times(last).values, std::vector(all.values.end() - w.columns, all.values.end()));
  }
}

TEST(BlockMatmul, HugeValuesLeaveTheOthersTheirBits) {
  Random random;
  for (int i = 0; i < 60; ++i) {
    Weights w(random, 256, 21);
    Array x = activations(random, random.pick({1, 6}), w.depth);
    // They meet weights of 0, so the others make the whole result.
    for (const auto [place, value] : {std::pair{3, 0x1p100}, {4, -9e3}, {200, 600.0}}) {
      for (int row = 0; row < x.shape[0]; ++row) x[row * w.depth + place] = value;
      for (int column = 0; column < w.columns; ++column) {
        w.levels[column * w.blocks * w.block + place] =
            w.zeros[column * w.blocks + place / w.block];
      }
    }
    ASSERT_TRUE(matches(w.times(x), w.expected(x), kTolerance)) << "in blocks of " << w.block;
  }
}

TEST(BlockMatmul, NanAndInfinityReachTheirRowAlone) {
  Random random;
  for (const int rows : {3, 9}) {
    const Weights w(random, 100, 37);
    Array x = activations(random, rows, w.depth);
    x[40] = INFINITY;
    x[199] = NAN;
    EXPECT_TRUE(matches(w.times(x), w.expected(x), kTolerance));
  }
}

TEST(BlockMatmul, TheLargestSumsAndTheExtremeUnitsAreRight) {
  Random random;
  for (int i = 0; i < 30; ++i) {
    Weights w(random, 512, 8);
    w.has_zeros = true;
    w.levels = Array(w.levels.shape, least_of(w.dtype) + (i % 2 == 0 ? (1 << w.bits) - 1 : 0));
    w.zeros = Array(w.zeros.shape, least_of(w.dtype) + (i % 2 != 0 ? (1 << w.bits) - 1 : 0));
    const Array x({random.pick({1, 4}), w.depth}, std::ldexp(-1, random.pick({-100, 0, 100})));
    ASSERT_TRUE(matches(w.times(x), w.expected(x), kTolerance));
  }
}

TEST(BlockMatmul, ATableThatIsHeldPackedAloneCanBeGatheredAndRead) {
  Random random;
  for (const int columns : {304, 301}) {
    const Array levels = random.array({columns, 128}, 0, 255);
    const Owned table = as_bytes(Owned(levels), KESTREL_UINT8);
    Value& value = value_of(table);
    engine().compute(value);
    while (!engine().pack_some(value, gemm::row_packing(columns, 32), 0)) continue;
    const Owned scales(Array({columns, 1}, 1));
    const Owned x(activations(random, 2, 128));
    const auto product = [&](const Owned& right) {
      return Owned::from(kestrel_block_matmul, x, right, scales, 0, 8, 128).read();
    };
    const Owned plain = as_bytes(Owned(levels), KESTREL_UINT8);
    EXPECT_TRUE(matches(product(table), product(plain)));
    Array picks = random.array({40}, 0, columns - 1, KESTREL_INT32);
    picks[0] = columns - 1;
    const auto rows = [&](const Owned& from) {
      return read_bytes(Owned::from(kestrel_gather, from, Owned(picks), 0, 0));
    };
    EXPECT_TRUE(matches(rows(table), rows(plain)));
    EXPECT_FALSE(value.is_plain());
    EXPECT_EQ(read_bytes(table).values, levels.values);
  }
}

TEST(BlockMatmul, RefusesOperandsThatDoNotFit) {
  const Owned x(Array({2, 40}, 1));
  const Owned levels = as_bytes(Owned(Array({5, 32}, 1)), KESTREL_UINT8);
  const Owned scales(Array({5, 2}, 1));
  kestrel_tensor out = 0;
  EXPECT_TRUE(refused(kestrel_block_matmul(x, levels, scales, 0, 3, 32, &out), "bits is 3"));
  EXPECT_TRUE(refused(kestrel_block_matmul(x, levels, scales, 0, 4, 24, &out), "multiple of 16"));
  EXPECT_TRUE(refused(kestrel_block_matmul(x, levels, scales, 0, 8, 32, &out), "[5,64]"));
  EXPECT_TRUE(refused(kestrel_block_matmul(x, levels, scales, levels, 4, 32, &out), "[5,4]"));
}

}  // namespace
}  // namespace kestrel::test
