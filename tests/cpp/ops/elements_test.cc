#include <algorithm>

#include "support/indices.h"

namespace kestrel::test {
namespace {

double combined(kestrel_reduce_op op, double a, double b) {
  if (op == KESTREL_REDUCE_SUM) return a + b;
  if (op == KESTREL_REDUCE_PROD) return a * b;
  return op == KESTREL_REDUCE_MIN ? std::min(a, b) : std::max(a, b);
}

TEST(Elements, AreGatheredAndScatteredAlongOneAxis) {
  Random random;
  for (int round = 0; round < 300; ++round) {
    Sizes shape(random.between(1, 4));
    for (int& size : shape) size = random.between(1, 5);
    const int axis = random.between(0, static_cast<int>(shape.size()) - 1);
    Sizes picked = shape;
    for (int& size : picked) size = random.between(1, size);
    picked[axis] = random.between(0, 7);
    const kestrel_dtype dtype = random.pick({KESTREL_FLOAT32, KESTREL_INT32});
    const Array x = random.array(shape, -4, 4, dtype);
    const Array indices = random.array(picked, 0, shape[axis] - 1, KESTREL_INT32);
    const Array updates = random.array(picked, -4, 4, dtype);
    const bool combine = !random.one_in(3);
    const kestrel_reduce_op op = random.between(0, KESTREL_REDUCE_MAX);

    Array gathered = updates;
    Array scattered = x;
    for (int i = 0; i < indices.count(); ++i) {
      Sizes at = coordinates_of(i, picked);
      at[axis] = static_cast<int>(indices[i]);
      gathered[i] = x[index_of(at, shape)];
      double& target = scattered[index_of(at, shape)];
      target = combine ? combined(op, target, updates[i]) : updates[i];
    }
    ASSERT_TRUE(matches(Owned::from(kestrel_gather_elements, Owned(x), Owned(indices), axis).read(),
                        gathered));
    const Owned y = Owned::from(kestrel_scatter_elements, Owned(x), Owned(indices), Owned(updates),
                                axis, combine, op);
    ASSERT_TRUE(matches(y.read(), scattered));
  }
}

TEST(Elements, OutsideTheTensorAreRefused) {
  kestrel_tensor out = 0;
  const Owned x(Array({2, 3}, 1));
  EXPECT_TRUE(
      refused(kestrel_gather_elements(x, Owned(Array({2, 1}, 3, KESTREL_INT32)), 1, &out), "3"));
  EXPECT_TRUE(refused(kestrel_gather_elements(x, Owned(Array({3, 1}, 0, KESTREL_INT32)), 1, &out),
                      "longer than x"));
}

}  // namespace
}  // namespace kestrel::test
