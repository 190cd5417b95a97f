#include <cmath>

#include "support/epilogues.h"
#include "support/threaded.h"

namespace kestrel::test {
namespace {

// Both have rank 4, and their first two axes broadcast.
Array reference(const Array& a, const Array& b) {
  const int rows = a.shape[2];
  const int depth = a.shape[3];
  const int columns = b.shape[3];
  const auto broadcast = [&](int axis) {
    return a.shape[axis] == 1 ? b.shape[axis] : a.shape[axis];
  };
  Array out({broadcast(0), broadcast(1), rows, columns}, 0, a.dtype);
  for (int i = 0; i < out.count(); ++i) {
    const int matrix = i / columns / rows;
    const auto index = [&](const Sizes& shape) {
      return matrix / out.shape[1] % shape[0] * shape[1] + matrix % out.shape[1] % shape[1];
    };
    const int left = (index(a.shape) * rows + i / columns % rows) * depth;
    const int right = index(b.shape) * depth * columns + i % columns;
    if (a.dtype == KESTREL_FLOAT32) {
      for (int k = 0; k < depth; ++k) out[i] += a[left + k] * b[right + k * columns];
      continue;
    }
    const auto bits = [](double value) {
      return static_cast<uint32_t>(static_cast<int32_t>(value));
    };
    uint32_t sum = 0;
    for (int k = 0; k < depth; ++k) sum += bits(a[left + k]) * bits(b[right + k * columns]);
    out[i] = static_cast<int32_t>(sum);
  }
  return out;
}

// With each side stored transposed at random, and floats with and without an epilogue.
testing::AssertionResult is_right(Random& random, const Array& a, const Array& b) {
  const bool flip_a = random.one_in(2);
  const bool flip_b = random.one_in(2);
  const Owned left(flip_a ? transposed(a, {0, 1, 3, 2}) : a);
  const Owned right(flip_b ? transposed(b, {0, 1, 3, 2}) : b);
  const auto run = [&] { return Owned::from(kestrel_matmul, left, right, flip_a, flip_b); };
  Array expected = reference(a, b);
  auto verdict = matches(run().read(), expected);
  if (verdict && a.dtype == KESTREL_FLOAT32) {
    const Owned finished = follow_with_epilogue(random, run(), expected);
    verdict = matches(finished.read(), expected) << " after an epilogue,";
  }
  return verdict << " for " << testing::PrintToString(a.shape) << testing::PrintToString(b.shape)
                 << ", transposed " << flip_a << flip_b;
}

THREADED_SUITE(Matmul);

TEST_P(Matmul, EveryTileRemainder) {
  for (int rows = 0; rows <= 14; ++rows) {
    for (int columns = 0; columns <= 26; ++columns) {
      const int depth = random.between(0, 13);
      const Array a = random.array({1, 1, rows, depth});
      ASSERT_TRUE(is_right(random, a, random.array({1, 1, depth, columns})));
    }
  }
}

TEST_P(Matmul, BatchesBroadcastOnEitherSideAndInt32Wraps) {
  for (int i = 0; i < 200; ++i) {
    const Sizes batch{random.between(1, 3), random.between(0, 5)};
    const auto operand = [&](int rows, int columns) {
      const Sizes shape{random.one_in(3) ? 1 : batch[0], random.one_in(3) ? 1 : batch[1], rows,
                        columns};
      return i % 3 == 0 ? random.array(shape, INT32_MIN, INT32_MAX, KESTREL_INT32)
                        : random.array(shape);
    };
    const int depth = random.between(1, 40);
    const Array a = operand(random.between(1, 30), depth);
    ASSERT_TRUE(is_right(random, a, operand(depth, random.between(1, 30))));
  }
}

TEST_P(Matmul, LargeEnoughToBeCutForCachesAndThreads) {
  struct Case {
    int batch, rows, depth, columns;
  };
  for (const auto [batch, rows, depth, columns] :
       {Case{1, 1, 700, 301}, Case{1, 7, 530, 203}, Case{1, 601, 35, 22}, Case{1, 130, 300, 190},
        Case{1, 900, 77, 3}, Case{1, 5, 20001, 9}, Case{2, 250, 230, 220}, Case{9, 40, 33, 47}}) {
    const Array a = random.array({1, batch, rows, depth});
    EXPECT_TRUE(is_right(random, a, random.array({1, batch, depth, columns})));
  }
}

TEST_P(Matmul, ARowGivesTheSameBitsAloneAndAtEveryPosition) {
  for (int i = 0; i < 60; ++i) {
    const int depth = random.pick({3, 40, 256, 515, 9000});
    const int rows = random.between(2, depth > 600 ? 14 : 40);
    const int columns = random.pick({1, 2, 3, 4, 7, 8, 21, 100});
    Array row = random.array({1, depth}, -999, 999);
    Array weights = random.array({depth, columns}, -999, 999);
    for (double& value : row.values) value /= 997;
    const Owned right(weights);
    const Array alone = Owned::from(kestrel_matmul, Owned(row), right, false, false).read();
    const auto repeated = [&](const Array& one) {
      Array all({rows, one.count()}, 0);
      for (int j = 0; j < all.count(); ++j) all[j] = one[j % one.count()];
      return all;
    };
    ASSERT_TRUE(
        matches(Owned::from(kestrel_matmul, Owned(repeated(row)), right, false, false).read(),
                repeated(alone)))
        << rows << " x " << depth << " x " << columns;
  }
}

TEST_P(Matmul, AMatrixGivesTheSameBitsAloneAndInABatch) {
  for (int i = 0; i < 150; ++i) {
    const int depth = random.pick({1, 3, 4, 7, 64, 257, 8300});
    const int rows = random.pick({1, 1, 2, 5});
    const int columns = random.pick({1, 2, 3, 4, 7, 8, 17, 35});
    const bool flips = random.one_in(2);
    Array a = random.array({2, rows, depth}, -999, 999);
    for (double& value : a.values) value /= 997;
    const Array b = random.array({2, flips ? columns : depth, flips ? depth : columns}, -999, 999);
    const auto first = [](Array x) {
      x.shape[0] = 1;
      x.values.resize(x.count() / 2);
      return x;
    };
    const auto multiply = [&](const Array& left, const Array& right) {
      return Owned::from(kestrel_matmul, Owned(left), Owned(right), false, flips).read();
    };
    ASSERT_TRUE(matches(first(multiply(a, b)), multiply(first(a), first(b))))
        << rows << " x " << depth << " x " << columns << ", transposed " << flips;
  }
}

TEST_P(Matmul, NaNAndInfinityStayInTheirRowOrColumn) {
  for (int i = 0; i < 100; ++i) {
    const int depth = random.between(1, 11);
    Array a = random.array({1, 1, random.between(1, 9), depth});
    Array b = random.array({1, 1, depth, random.between(1, 13)});
    a[random.between(0, a.count() - 1)] = NAN;
    b[random.between(0, b.count() - 1)] = INFINITY;
    ASSERT_TRUE(is_right(random, a, b));
  }
}

}  // namespace
}  // namespace kestrel::test
