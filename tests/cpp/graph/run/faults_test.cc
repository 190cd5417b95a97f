// Indices that are still pending when an op takes them.
#include <functional>

#include "support/recorder.h"

namespace kestrel::test {
namespace {

Owned negated(kestrel_tensor x) { return Owned::from(kestrel_unary, KESTREL_UNARY_NEG, x); }
Owned pending_indices(const Sizes& shape, int value) {
  return negated(Owned(Array(shape, -value, KESTREL_INT32)));
}

testing::AssertionResult read_fails(kestrel_tensor x, const char* words) {
  const void* data = nullptr;
  return refused(kestrel_read(x, &data), words);
}

TEST(PendingIndices, AreNotComputedByTheOpAndFailItsReaders) {
  const Owned table(Array({4}, 1));
  const Owned images(Array({4, 1, 1, 1}, 1));
  const Owned one(Array({1}, 1));
  const Owned box(Array({1, 4}, 0));
  using Use = std::function<Owned(kestrel_tensor)>;
  const std::vector<std::tuple<Use, int, const char*>> uses{
      {[&](auto i) { return Owned::from(kestrel_gather, table, i, 0, 0); }, 1 << 30,
       "gather: the index value 1073741824 is not in [0, 3]"},
      {[&](auto i) { return Owned::from(kestrel_gather_nd, table, i); }, -1,
       "gather_nd: the index value -1"},
      {[&](auto i) { return Owned::from(kestrel_gather_elements, table, i, 0); }, 4,
       "gather_elements"},
      {[&](auto i) { return Owned::from(kestrel_scatter_nd, table, i, Owned(Array({}, 1)), true); },
       4, "scatter_nd"},
      {[&](auto i) { return Owned::from(kestrel_scatter_elements, table, i, one, 0, true, 1); }, 4,
       "scatter_elements"},
      {[&](auto i) { return Owned::from(kestrel_segment_sum, one, i, 4); }, 4, "segment_sum"},
      {[&](auto i) { return Owned::from(kestrel_bincount, i, one, 4); }, -9,
       "non-negative, but holds -9"},
      {[&](auto i) { return Owned::from(kestrel_crop_and_resize, images, box, i, 1, 1, 0, 0); }, 4,
       "crop_and_resize"},
  };
  for (const auto& [use, stray, words] : uses) {
    const Owned valid = pending_indices({1}, 3);
    const Owned right = use(valid);
    EXPECT_FALSE(is_stored(valid));
    EXPECT_TRUE(matches(right.read(), use(Owned(Array({1}, 3, KESTREL_INT32))).read()));

    const Owned invalid = pending_indices({1}, stray);
    const Owned wrong = use(invalid);
    const Owned follower = negated(wrong);
    EXPECT_TRUE(read_fails(follower, words));
    EXPECT_TRUE(read_fails(wrong, words));
    EXPECT_TRUE(refused(kestrel_compute(negated(follower)), words));
    EXPECT_EQ(invalid.read()[0], stray);
    // They are stored now.
    EXPECT_THROW(use(invalid), std::runtime_error);
  }
}

TEST(PendingIndices, SpoilNothingElseInTheirPlan) {
  const Owned table = negated(Owned(Array({4}, 1)));
  const Owned wrong = Owned::from(kestrel_gather, table, pending_indices({2}, 4), 0, 0);
  const Owned right = Owned::from(kestrel_gather, table, pending_indices({2}, 1), 0, 0);
  const Owned both = Owned::from(kestrel_binary, KESTREL_BINARY_ADD, right, wrong);
  require_ok(kestrel_compute_all());
  EXPECT_TRUE(matches(right.read(), Array({2}, -1)));
  EXPECT_TRUE(matches(table.read(), Array({4}, -1)));
  EXPECT_TRUE(read_fails(both, "index value 4"));
  EXPECT_TRUE(read_fails(Owned::from(kestrel_add_n, Sizes(9, wrong).data(), 9), "index value 4"));
}

TEST(PendingIndices, HaveABoundForEachAxisAndNoneInAnEmptyOne) {
  const Owned matrix(Array({9, 2}, 1));
  EXPECT_TRUE(
      read_fails(Owned::from(kestrel_gather_nd, matrix, pending_indices({3, 2}, 5)), "[0, 1]"));
  kestrel_tensor out = 0;
  EXPECT_TRUE(refused(kestrel_gather(Owned(Array({0}, 0)), pending_indices({1}, 0), 0, 0, &out),
                      "empty axis"));
}

}  // namespace
}  // namespace kestrel::test
