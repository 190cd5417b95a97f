#include <algorithm>
#include <cmath>
#include <numeric>

#include "support/threaded.h"

namespace kestrel::test {
namespace {

Array reference(const Array& x, int k) {
  const int columns = x.shape[1];
  Array indices({x.shape[0], k}, 0, KESTREL_INT32);
  for (int row = 0; row < x.shape[0]; ++row) {
    Sizes order(columns);
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, [&](int i, int j) {
      const double a = x[row * columns + i];
      const double b = x[row * columns + j];
      return std::isnan(a) ? !std::isnan(b) : a > b;
    });
    std::copy_n(order.begin(), k, &indices[row * k]);
  }
  return indices;
}

THREADED_SUITE(TopK);

TEST_P(TopK, MatchesAStableSortOnAnyOrderOfTheData) {
  for (int i = 0; i < 240; ++i) {
    const int columns = i < 3 ? 70'001 + 70'000 * i : random.between(1, i % 20 == 0 ? 12000 : 700);
    const int k = i < 3              ? 68'000
                  : random.one_in(2) ? random.between(1, columns)
                                     : std::min(columns, 1 + i % 9);
    const kestrel_dtype dtype = random.pick({KESTREL_FLOAT32, KESTREL_INT32});
    const int reach = random.pick({0, 2, 1000, 1 << 23});
    Array x = random.array({3, columns}, -reach, reach, dtype);
    const int period = random.pick({16, 32, columns});
    for (int at = 0; at < columns; ++at) x[at] = at % period;
    const auto extremes = dtype == KESTREL_INT32 ? std::vector<double>{INT32_MIN, INT32_MAX}
                                                 : std::vector<double>{NAN, -NAN, -INFINITY, -0.0};
    const double extreme = extremes[i % extremes.size()];
    const int odds = random.pick({1, 2, 50});
    for (int at = 2 * columns; at < 3 * columns; ++at)
      x[at] = random.one_in(odds) ? extreme : x[at];
    const Owned indices = Owned::from([&](kestrel_tensor* out) {
      kestrel_tensor values = 0;
      const kestrel_status status = kestrel_top_k(Owned(x), k, &values, out);
      kestrel_release(values);
      return status;
    });
    ASSERT_TRUE(matches(indices.read(), reference(x, k))) << k << " of " << columns;
  }
}

TEST_P(TopK, MergesTheChunksOfALongRowInOrder) {
  const Array x = random.array({1, (2 << 20) + 77}, -5000, 5000);
  const Array order = reference(x, 1'500'000);
  for (const int k : {3, 5000, 1'500'000}) {
    kestrel_tensor values = 0;
    Array expected({1, k}, 0, KESTREL_INT32);
    std::copy_n(order.values.begin(), k, expected.values.begin());
    EXPECT_TRUE(matches(Owned::from(kestrel_top_k, Owned(x), k, &values).read(), expected)) << k;
    kestrel_release(values);
  }
}

}  // namespace
}  // namespace kestrel::test
