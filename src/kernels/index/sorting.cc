#include "kernels/index/sorting.h"

#include <algorithm>
#include <bit>
#include <functional>

#include "kernels/index/keys.h"
#include "kernels/simd.h"
#include "runtime/buffer.h"
#include "runtime/parallel.h"
#include "runtime/shape.h"

namespace kestrel {
namespace {

// Each bit of the result depends on every bit of `x`. The constants are those of SplitMix64.
uint64_t scatter_bits(uint64_t x) {
  x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9;
  x = (x ^ (x >> 27)) * 0x94d049bb133111eb;
  return x ^ (x >> 31);
}

// For each of N targets, the number of leading elements for which `test(element, target)` holds.
// No branch can be missed, and the searches take turns so that their loads overlap.
template <size_t N, class T, class Test>
std::array<int, N> count_passing(const T* row, int size, std::array<T, N> targets, Test test) {
  std::array<int, N> firsts{};
  const auto halve = [&](int probe, int length) __attribute__((always_inline)) {
    simd::unroll<N>([&](int i) {
      int passed = test(row[firsts[i] + probe], targets[i]) ? 1 : 0;
      simd::pin(passed);
      firsts[i] += -passed & length;
    });
  };
  for (; size > 1; size -= size / 2) halve(size / 2 - 1, size / 2);
  if (size == 1) halve(0, 1);
  return firsts;
}

template <class T>
void search_as(int rows, int columns, int count, bool right, const T* sorted, const T* values,
               int32_t* out) {
  const int groups = ceil_div(count, 4);
  const auto search = [=](int begin, int end, int) {
    for (int i = begin; i < end; ++i) {
      const T* row = sorted + i / groups * columns;
      const int first = i / groups * count + i % groups * 4;
      const auto targets = simd::as<std::array<T, 4>>(simd::load(values + first));
      const auto found = right ? count_passing(row, columns, targets, std::less_equal<>())
                               : count_passing(row, columns, targets, std::less<>());
      simd::store_lanes(out + first, simd::as<simd::I32>(found),
                        std::min(4, count - i % groups * 4));
    }
  };
  parallel_for(rows * groups, 16 * std::bit_width<unsigned>(columns), search);
}

}  // namespace

void search_rows(DType dtype, int rows, int columns, int count, bool right, const void* sorted,
                 const void* values, int32_t* out) {
  const auto as = [&]<class T>(T) {
    search_as(rows, columns, count, right, static_cast<const T*>(sorted),
              static_cast<const T*>(values), out);
  };
  dtype == DType::kFloat32 ? as(float{}) : as(int32_t{});
}

std::vector<int32_t> number_rows(DType dtype, int rows, int columns, const void* x,
                                 int32_t* numbers) {
  const auto key = [&](int row, int column) { return key_at(dtype, x, row * columns + column); };
  const auto equal = [&](int row, int other) {
    int column = 0;
    while (column < columns && key(row, column) == key(other, column)) ++column;
    return column == columns;
  };
  // A hash table of row numbers plus one, at most half full.
  const unsigned mask = std::bit_ceil(2U * rows) - 1;
  const Buffer table = Buffer::zeros<int32_t>(int64_t{mask} + 1);
  int32_t* slots = table.as<int32_t>();
  std::vector<int32_t> firsts;
  for (int row = 0; row < rows; ++row) {
    uint64_t hash = 0;
    for (int column = 0; column < columns; ++column) hash = scatter_bits(hash + key(row, column));
    unsigned slot = hash & mask;
    while (slots[slot] != 0 && !equal(row, firsts[slots[slot] - 1])) slot = (slot + 1) & mask;
    if (slots[slot] == 0) {
      firsts.push_back(row);
      slots[slot] = static_cast<int32_t>(firsts.size());
    }
    numbers[row] = slots[slot] - 1;
  }
  return firsts;
}

KESTREL_COLD KernelPtr prepare_draws(int rows, int columns, int count, uint64_t seed) {
  Scratch scratch;
  const auto running_sums = scratch.reserve<double>(columns);
  const auto draw = [=](const Operands& io) {
    double* const sums = running_sums.in(io);
    for_each_in_order(rows, int64_t{4} * columns + int64_t{60} * count, [&](int row) {
      serial_for(columns, 4, [&](Range part) {
        const float* weights = io.in<float>(0) + row * columns;
        double total = part.begin > 0 ? sums[part.begin - 1] : 0;
        for (int i = part.begin; i < part.end; ++i) sums[i] = total += weights[i];
      });
      serial_for(count, 60, [&](Range part) {
        const uint64_t start = scatter_bits(seed);
        for (int i = row * count + part.begin; i < row * count + part.end; ++i) {
          const uint64_t bits = scatter_bits(start + (i + uint64_t{1}) * 0x9e3779b97f4a7c15);
          const double target = (bits >> 11) * 0x1p-53 * sums[columns - 1];
          io.out<int32_t>()[i] =
              count_passing(sums, columns - 1, std::array{target}, std::less_equal<>())[0];
        }
      });
    });
  };
  return make_kernel(draw, scratch);
}

}  // namespace kestrel
