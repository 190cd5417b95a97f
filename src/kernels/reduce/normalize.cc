#include "kernels/elementwise/math.h"
#include "kernels/reduce/reduce.h"
#include "runtime/parallel.h"

namespace kestrel {
namespace {

using namespace simd;

// Short rows go through each pass together, so that the exponentials fill whole vectors.
constexpr int kBatchElements = 1024;

// Writes x - max x.
KESTREL_INLINE void subtract_maximum(const float* x, int columns, float* out) {
  const int last = (columns - 1) & -4;
  const F32 tail = load(x + last);
  F32 top = select(math::first_lanes(columns - last), tail, splat(-math::kInfinity));
  for (int i = 0; i < last; i += 4) top = max(top, load(x + i));
  top = math::across(top, [](F32 a, F32 b) { return max(a, b); });
  for (int i = 0; i < last; i += 4) store(out + i, load(x + i) - top);
  store_lanes(out + last, tail - top, columns - last);
}

// What follows may belong to another thread.
KESTREL_INLINE F32 load_lanes(const float* from, int count) {
  if (count == 4) return load(from);
  return F32{from[0], count > 1 ? from[1] : 0, count > 2 ? from[2] : 0, 0};
}

KESTREL_INLINE void divide_by_sum(float* row, int columns) {
  const int last = (columns - 1) & -4;
  const F32 tail = load_lanes(row + last, columns - last);
  F32 sum = tail;
  // Partial sums keep a long row's rounding error small.
  for (int first = 0; first < last; first += 512) {
    F32 part{};
    for (int i = first; i < std::min(first + 512, last); i += 4) part += load(row + i);
    sum += part;
  }
  const F32 factor = 1.0F / math::across(sum, [](F32 a, F32 b) { return a + b; });
  for (int i = 0; i < last; i += 4) store(row + i, load(row + i) * factor);
  store_lanes(row + last, tail * factor, columns - last);
}

void exponentiate(float* x, int count) {
  const int last = (count - 1) & -4;
  for (int i = 0; i < last; i += 4) store(x + i, math::exp_of_negative(load(x + i)));
  store_lanes(x + last, math::exp_of_negative(load_lanes(x + last, count - last)), count - last);
}

}  // namespace

void softmax_rows(int rows, int columns, const float* x, float* out) {
  const int batch = std::max(1, kBatchElements / columns);
  parallel_for(rows, 20 + int64_t{4} * columns, [=](int begin, int end, int) {
    for (int first = begin; first < end; first += batch) {
      const int stop = std::min(first + batch, end) * columns;
      for (int at = first * columns; at < stop; at += columns)
        subtract_maximum(x + at, columns, out + at);
      exponentiate(out + first * columns, stop - first * columns);
      for (int at = first * columns; at < stop; at += columns) divide_by_sum(out + at, columns);
    }
  });
}

void sum_neighbours(int rows, int columns, int radius, const float* x, float* out) {
  radius = std::min(radius, columns);
  parallel_in_pieces(
      rows, ceil_div(columns, 4), int64_t{8} * radius + 16, [=](int row, Range part) {
        const int at = row * columns;
        for (int column = 4 * part.begin; column < 4 * part.end; column += 4) {
          const I32 centres = I32{0, 1, 2, 3} + column;
          const int stop = std::min(column + 4 + radius, columns);
          F32 sum{};
          for (int i = std::max(column - radius, 0); i < stop; ++i) {
            sum += math::only(__builtin_elementwise_abs(centres - i) <= radius, splat(x[at + i]));
          }
          store_lanes(out + at + column, sum, std::min(4, columns - column));
        }
      });
}

}  // namespace kestrel
