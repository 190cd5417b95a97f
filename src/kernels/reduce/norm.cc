#include "kernels/reduce/norm.h"

#include "kernels/elementwise/tail.h"
#include "kernels/simd.h"
#include "runtime/parallel.h"

namespace kestrel {
namespace {

using namespace simd;

struct Row {
  float centre;
  float factor;
  bool divides;
  const float* gains;
  const float* shifts;
};

// The last vector overlaps the one before it.
void normalize(const Row row, const float* x, int columns, float* out) {
#pragma clang loop unroll(disable)
  for (int next = 0; next < columns; next += 4) {
    const int i = std::min(next, columns - 4);
    F32 y = load(x + i) - row.centre;
    if (row.divides) {
      pin(y /= row.factor);
    } else {
      y *= row.factor;
    }
    if (row.gains != nullptr) y *= load(row.gains + i);
    if (row.shifts != nullptr) y += load(row.shifts + i);
    store(out + i, y);
  }
}

}  // namespace

KESTREL_COLD KernelPtr prepare_norm(const Norm& norm, int rows, int columns) {
  return make_kernel([norm, rows, columns, tail = Tail(norm.of_sum, 0)](const Operands& io) {
    const int first_gain = norm.has_centres ? 2 : 1;
    const float* const gains = norm.has_gains ? io.in<float>(first_gain) : nullptr;
    const float* const shifts = norm.has_shifts ? io.in<float>(first_gain + 1) : nullptr;
    const auto centre_of = [&](int row) { return norm.has_centres ? io.in<float>(1)[row] : 0.0F; };
    parallel_for(rows, 40 + 2 * columns, [&](int begin, int end, int) {
      for (int first = begin; first < end; first += kLoopUnit) {
        const int count = std::min(kLoopUnit, end - first);
        const float* const x = io.in<float>(0) + first * columns;
        std::array<float, kLoopUnit> factors{};
        for (int i = 0; i < count; ++i) {
          factors[i] = sum_of_squares(x + i * columns, columns, centre_of(first + i));
        }
        tail.apply(factors.data(), kLoopUnit);
        for (int i = 0; i < count; ++i) {
          normalize({centre_of(first + i), factors[i], norm.divides, gains, shifts},
                    x + i * columns, columns, io.out<float>() + (first + i) * columns);
        }
      }
    });
  });
}

}  // namespace kestrel
