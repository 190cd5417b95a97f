#include "support/bytes.h"

#include <algorithm>
#include <cmath>

#include "kernels/bytes/tiles.h"

namespace kestrel::test {
namespace {

kestrel_dtype some_dtype(Random& random) { return random.pick({KESTREL_INT8, KESTREL_UINT8}); }

}  // namespace

void on_each_byte_tile(const std::function<void()>& test) {
  // A kept plan would go on with its own tile.
  const auto choose = [](const bytes::Tile* tile) {
    bytes::chosen_tile() = tile;
    kestrel_drop_caches();
  };
  for (const bytes::Tile* tile : bytes::usable_tiles()) {
    SCOPED_TRACE(tile->name);
    choose(tile);
    test();
  }
  choose(bytes::usable_tiles().front());
}

Owned as_bytes(const Owned& array, kestrel_dtype dtype) {
  Owned bytes = Owned::from(kestrel_cast, array, dtype);
  require_ok(kestrel_compute(bytes));
  return bytes;
}

Array read_bytes(const Owned& bytes) {
  return Owned::from(kestrel_cast, bytes, KESTREL_INT32).read();
}

Bytes::Bytes(Random& random, const Sizes& shape, bool by_column)
    : dtype(some_dtype(random)),
      stored(random.array(shape, least_of(dtype), least_of(dtype) + 255, KESTREL_INT32)),
      zero_points(random.one_in(2)
                      ? Array({}, least_of(dtype) + 128, KESTREL_INT32)
                      : random.array({by_column && random.one_in(2) ? shape.back() : 1},
                                     least_of(dtype), least_of(dtype) + 255, KESTREL_INT32)),
      centred(stored) {
  for (int i = 0; i < centred.count(); ++i) centred[i] -= zero_points[i % zero_points.count()];
}

Requantization::Requantization(Random& random, const Array& sums)
    : dtype(some_dtype(random)),
      bias(random.array({random.one_in(4) ? 1 : sums.shape.back()}, -999, 999, KESTREL_INT32)),
      factors(random.array({random.one_in(4) ? 1 : sums.shape.back()}, 50, 300)),
      zero(least_of(dtype) + random.between(0, 255)),
      low(least_of(dtype) + random.pick({0, 0, 31})),
      high(least_of(dtype) + random.pick({255, 255, 201})),
      expected(sums) {
  double largest = 1000;
  for (const double sum : sums.values) largest = std::max(largest, std::abs(sum));
  for (double& factor : factors.values) factor = static_cast<float>(factor / largest);
  for (int i = 0; i < sums.count(); ++i) {
    const float real = static_cast<float>(sums[i] + bias[i % bias.count()]) *
                       static_cast<float>(factors[i % factors.count()]);
    expected[i] = std::clamp(static_cast<int>(std::nearbyint(real)) + zero, low, high);
  }
}

Owned Requantization::of(kestrel_tensor sums) const {
  return Owned::from(kestrel_requantize, sums, Owned(bias), Owned(factors),
                     Owned(Array({}, zero, KESTREL_INT32)), dtype, low, high);
}

}  // namespace kestrel::test
