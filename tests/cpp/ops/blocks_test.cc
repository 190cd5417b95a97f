#include "support/indices.h"

namespace kestrel::test {
namespace {

struct Blocks {
  kestrel_status operator()(decltype(&kestrel_space_to_batch) op, kestrel_tensor x,
                            kestrel_tensor* out) const {
    return op(x, sizes.data(), std::ssize(sizes), margins.data(), std::ssize(margins), out);
  }

  Sizes sizes;
  Sizes margins;
};

Array space_to_batch(const Array& x, const Blocks& blocks) {
  Sizes shape = x.shape;
  for (size_t i = 0; i < blocks.sizes.size(); ++i) {
    shape[0] *= blocks.sizes[i];
    shape[i + 1] += blocks.margins[2 * i] + blocks.margins[2 * i + 1];
    shape[i + 1] /= blocks.sizes[i];
  }
  Array result(shape, 0);
  for (int index = 0; index < x.count(); ++index) {
    Sizes at = coordinates_of(index, x.shape);
    Sizes within;
    for (size_t i = 0; i < blocks.sizes.size(); ++i) {
      const int padded = at[i + 1] + blocks.margins[2 * i];
      within.push_back(padded % blocks.sizes[i]);
      at[i + 1] = padded / blocks.sizes[i];
    }
    at[0] += index_of(within, blocks.sizes) * x.shape[0];
    result[index_of(at, shape)] = x[index];
  }
  return result;
}

TEST(Blocks, SpaceToBatchFollowsItsDefinitionAndBatchToSpaceUndoesIt) {
  Random random;
  for (int round = 0; round < 200; ++round) {
    Sizes shape(random.between(1, 5));
    for (int& size : shape) size = random.one_in(20) ? 0 : random.between(1, 4);
    Blocks blocks;
    for (int axis = 1; axis < std::ssize(shape) && !random.one_in(5); ++axis) {
      const int block = blocks.sizes.emplace_back(random.between(1, 3));
      const int before = blocks.margins.emplace_back(random.between(0, 2));
      blocks.margins.push_back(block - (shape[axis] + before) % block);
    }
    const Array x = random.array(shape, 1, 999);
    const Array batched = space_to_batch(x, blocks);
    ASSERT_TRUE(matches(Owned::from(blocks, &kestrel_space_to_batch, Owned(x)).read(), batched));
    ASSERT_TRUE(matches(Owned::from(blocks, &kestrel_batch_to_space, Owned(batched)).read(), x));
  }
}

// Channels are last.
Array depth_to_space(const Array& x, int block, bool channel_major) {
  const int depth = x.shape[3] / (block * block);
  Array result({x.shape[0], x.shape[1] * block, x.shape[2] * block, depth}, 0);
  for (int i = 0; i < result.count(); ++i) {
    const Sizes at = coordinates_of(i, result.shape);
    const int place = at[1] % block * block + at[2] % block;
    const int channel = channel_major ? at[3] * block * block + place : place * depth + at[3];
    result[i] = x[index_of({at[0], at[1] / block, at[2] / block, channel}, x.shape)];
  }
  return result;
}

TEST(Blocks, DepthToSpaceFollowsItsDefinitionInEachLayoutAndOrder) {
  for (const int block : {1, 2, 3}) {
    for (const bool channel_major : {false, true}) {
      for (const kestrel_layout layout : {KESTREL_CHANNELS_LAST, KESTREL_CHANNELS_FIRST}) {
        const Sizes order = layout == KESTREL_CHANNELS_LAST ? Sizes{0, 1, 2, 3} : Sizes{0, 3, 1, 2};
        const Array x = numbered({2, 3, 4, 5 * block * block});
        const Owned y = Owned::from(kestrel_depth_to_space, Owned(transposed(x, order)), block,
                                    layout, channel_major);
        EXPECT_TRUE(matches(y.read(), transposed(depth_to_space(x, block, channel_major), order)));
      }
    }
  }
}

TEST(Blocks, ThoseThatDoNotFitAreRefused) {
  const Owned x(numbered({2, 3, 4, 6}));
  kestrel_tensor out = 0;
  for (const auto op : {kestrel_space_to_batch, kestrel_batch_to_space}) {
    EXPECT_TRUE(refused(Blocks{{0}, {0, 0}}(op, x, &out), "at least 1"));
    EXPECT_TRUE(refused(Blocks{{1}, {0}}(op, x, &out), "needs two"));
    EXPECT_TRUE(refused(Blocks{{1}, {0, -1}}(op, x, &out), "negative"));
    EXPECT_TRUE(refused(Blocks{{5}, {0, 0}}(op, x, &out), "divisible"));
    EXPECT_TRUE(refused(Blocks{Sizes(4, 1), Sizes(8, 0)}(op, x, &out), "more axes"));
  }
  EXPECT_TRUE(
      refused(Blocks{{2}, {INT32_MAX, INT32_MAX}}(kestrel_batch_to_space, x, &out), "crops"));
  EXPECT_TRUE(refused(kestrel_depth_to_space(x, 2, 0, false, &out), "divisible by 4"));
  EXPECT_TRUE(refused(kestrel_depth_to_space(x, 65536, 0, false, &out), "by 4294967296"));
  EXPECT_TRUE(refused(kestrel_depth_to_space(x, 0, 0, false, &out), "at least 1"));
  EXPECT_TRUE(refused(kestrel_depth_to_space(x, 1, 2, false, &out), "layout"));
  EXPECT_EQ(out, 0);
}

TEST(Blocks, ThoseAboveALimitAreRefusedEvenWithoutElements) {
  const Owned empty(Array({0, 0, 0, 0}, 0));
  const Owned deep(Array(Sizes(9, 1), 0));
  kestrel_tensor out = 0;
  const auto above = [](kestrel_status status) {
    return refused(status, "limit", KESTREL_LIMIT_EXCEEDED);
  };
  for (const auto op : {kestrel_space_to_batch, kestrel_batch_to_space}) {
    EXPECT_TRUE(above(Blocks{{65536, 65536}, Sizes(4, 0)}(op, empty, &out)));
    EXPECT_TRUE(above(Blocks{Sizes(8, 1), Sizes(16, 0)}(op, deep, &out)));
  }
  EXPECT_TRUE(above(kestrel_depth_to_space(empty, 65536, 0, false, &out)));
  EXPECT_EQ(out, 0);
}

}  // namespace
}  // namespace kestrel::test
