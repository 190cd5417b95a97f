// Times a product of bytes on each tile that this CPU can run. The arguments are its rows, depth
// and columns. It prints each tile's name and its best multiply-adds a nanosecond.
#include <emscripten/emscripten.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <cstdlib>
#include <vector>

#include "kernels/bytes/tiles.h"
#include "kestrel.h"

namespace {

void check(kestrel_status status) {
  if (status == KESTREL_OK) return;
  std::fprintf(stderr, "%s\n", kestrel_last_error());
  std::exit(1);
}

// An integer multiplication takes as long whatever the numbers.
kestrel_tensor zeros(kestrel_dtype dtype, int rows, int columns) {
  const std::array shape{rows, columns};
  kestrel_tensor x = 0;
  check(kestrel_fill(dtype, shape.data(), 2, 0, &x));
  check(kestrel_compute(x));
  return x;
}

}  // namespace

int main(int count, char** arguments) {
  if (count != 4) return 1;
  const auto size = [&](int i) { return static_cast<int>(std::strtol(arguments[i], nullptr, 10)); };
  const std::array shape{size(2), size(3)};
  const kestrel_tensor x = zeros(KESTREL_UINT8, size(1), size(2));
  const kestrel_tensor weights = zeros(KESTREL_INT8, size(2), size(3));
  const kestrel_tensor zero = zeros(KESTREL_INT32, 1, 1);
  const kestrel_tensor zero_points = zeros(KESTREL_INT32, 1, size(3));
  const auto tiles = kestrel::bytes::usable_tiles();
  std::vector<double> best(tiles.size());
  for (int round = 0; round < 20; ++round) {
    for (size_t i = 0; i < tiles.size(); ++i) {
      kestrel::bytes::chosen_tile() = tiles[i];
      check(kestrel_drop_caches());
      for (const double end = emscripten_get_now() + 20; emscripten_get_now() < end;) {
        kestrel_tensor y = 0;
        const double start = emscripten_get_now();
        check(kestrel_integer_matmul(x, zero, weights, zero_points, &y));
        check(kestrel_compute(y));
        const double milliseconds = emscripten_get_now() - start;
        best[i] = std::max(best[i], 1e-6 * size(1) * shape[0] * shape[1] / milliseconds);
        check(kestrel_release(y));
      }
    }
  }
  for (size_t i = 0; i < tiles.size(); ++i) std::printf("%s\t%.1f\n", tiles[i]->name, best[i]);
}
