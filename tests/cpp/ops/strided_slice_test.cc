#include "support/indices.h"

namespace kestrel::test {
namespace {

struct Slice {
  kestrel_status operator()(kestrel_tensor x, kestrel_tensor* out) const {
    return kestrel_strided_slice(x, begin.data(), std::ssize(begin), end.data(), std::ssize(end),
                                 step.data(), std::ssize(step), begin_mask, end_mask, ellipsis,
                                 new_axis, shrink, out);
  }
  [[nodiscard]] Array of(const Array& x) const { return Owned::from(*this, Owned(x)).read(); }

  Sizes begin{};
  Sizes end{};
  Sizes step{};
  int begin_mask = 0;
  int end_mask = 0;
  int ellipsis = 0;
  int new_axis = 0;
  int shrink = 0;
};

// The indices that entry `i` takes of an axis, found by walking along it.
Sizes walk(const Slice& slice, int i, int length) {
  const int sign = slice.step[i] > 0 ? 1 : -1;
  const auto wrapped = [&](int64_t bound) { return bound < 0 ? bound + length : bound; };
  Sizes taken;
  int64_t passed = 0;
  for (int at = sign > 0 ? 0 : length - 1; at >= 0 && at < length; at += sign) {
    const bool begun =
        (slice.begin_mask >> i & 1) != 0 || sign * (at - wrapped(slice.begin[i])) >= 0;
    const bool ended = (slice.end_mask >> i & 1) == 0 && sign * (at - wrapped(slice.end[i])) >= 0;
    if (begun && !ended && passed++ % slice.step[i] == 0) taken.push_back(at);
  }
  return taken;
}

TEST(StridedSlice, TakesWhatAWalkAlongEachAxisFinds) {
  Random random;
  for (int round = 0; round < 500; ++round) {
    Slice slice{.begin_mask = random.between(0, 7), .end_mask = random.between(0, 7)};
    const auto bound = [&] {
      return random.one_in(8) ? random.pick({INT32_MIN, INT32_MAX}) : random.between(-8, 8);
    };
    Sizes shape(random.between(0, 3));
    Sizes counts;
    std::vector<Sizes> taken;
    for (int& length : shape) {
      length = random.between(0, 6);
      slice.begin.push_back(bound());
      slice.end.push_back(bound());
      slice.step.push_back(random.pick({1, 1, 2, 3, -1, -1, -2, INT32_MIN, INT32_MAX}));
      taken.push_back(walk(slice, std::ssize(taken), length));
      counts.push_back(std::ssize(taken.back()));
    }
    Array expected(counts, 0);
    for (int i = 0; i < expected.count(); ++i) {
      Sizes at = coordinates_of(i, counts);
      for (size_t axis = 0; axis < at.size(); ++axis) at[axis] = taken[axis][at[axis]];
      expected[i] = index_of(at, shape);
    }
    ASSERT_TRUE(matches(slice.of(numbered(shape)), expected)) << "round " << round;
  }
}

TEST(StridedSlice, MasksAddDropAndSkipAxes) {
  // x[-1, newaxis, ..., 1:]
  const Slice slice{.begin = {-1, 9, 9, 1},
                    .end = {},
                    .step = {1, 0, 0, 1},
                    .begin_mask = 0b0001,
                    .end_mask = 0b1000,
                    .ellipsis = 0b0100,
                    .new_axis = 0b0110,
                    .shrink = 0b0011};
  Array expected({1, 2, 1, 2}, 0);
  expected.values = {7, 8, 10, 11};
  EXPECT_TRUE(matches(slice.of(numbered({2, 2, 1, 3})), expected));
  EXPECT_TRUE(matches(Slice{}.of(numbered({2, 3})), numbered({2, 3})));
}

TEST(StridedSlice, RefusesWhatHasNoMeaning) {
  const Owned x(numbered({2, 3}));
  kestrel_tensor out = 0;
  const auto status = [&](const Slice& slice) { return slice(x, &out); };
  EXPECT_TRUE(refused(status({{0}, {1}, {0}}), "non-zero"));
  EXPECT_TRUE(refused(status({{0}, {}, {1}}), "end has 0 entries"));
  EXPECT_TRUE(refused(status({{0, 0, 0}, {1, 1, 1}, {1, 1, 1}}), "more axes"));
  EXPECT_TRUE(refused(status({.step = {1, 1}, .ellipsis = 3}), "Multiple ellipses"));
  EXPECT_TRUE(refused(status({.begin = {2}, .step = {1}, .shrink = 1}), "outside axis 0"));
  EXPECT_TRUE(refused(status({.begin = {INT32_MIN}, .step = {1}, .shrink = 1}), "outside axis 0"));
  EXPECT_TRUE(
      refused(status({.step = Sizes(15, 1), .new_axis = -1}), "16 axes", KESTREL_LIMIT_EXCEEDED));
  EXPECT_TRUE(refused(status({.step = Sizes(33, 1), .new_axis = -1}), "32 entries",
                      KESTREL_LIMIT_EXCEEDED));
  EXPECT_EQ(out, 0);
}

}  // namespace
}  // namespace kestrel::test
