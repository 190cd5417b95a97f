#include "kernels/elementwise/math.h"
#include "kernels/reduce/reduce.h"
#include "runtime/parallel.h"

namespace kestrel {
namespace {

using namespace simd;

// The first maximum that each lane has seen.
template <class T>
struct Leaders {
  static constexpr T kLowest = std::is_same_v<T, float> ? T(-math::kInfinity) : T(INT32_MIN);

  Vector<T> values = splat(kLowest);
  I32 indices{};

  KESTREL_INLINE void offer(Vector<T> candidates, I32 at) {
    // Later indices are larger, so a maximum stands in for a blend.
    indices = max(indices, at & (candidates > values));
    values = max(values, candidates);
  }
};

// `flip` is XORed into each element. It reverses their order if the minimum is wanted.
template <class T>
void find_as(AxisView axis, U32 flip, const T* x, int32_t* out) {
  const auto read = [flip](const T* from) { return as<Vector<T>>(as<U32>(load(from)) ^ flip); };
  const auto along_rows = [&](int begin, int end, int) {
    const int size = axis.size;
    for (int row = begin; row < end; ++row) {
      const T* from = x + row * size;
      Leaders<T> leaders;
      I32 at{0, 1, 2, 3};
      int i = 0;
      for (; i + 4 <= size; i += 4, at += 4) leaders.offer(read(from + i), at);
      leaders.offer(at < size ? read(from + i) : leaders.values, at);
      const auto best = math::across(leaders.values, [](auto a, auto b) { return max(a, b); });
      const I32 winners = leaders.values == best ? leaders.indices : splat(INT32_MAX);
      out[row] = math::across(winners, [](I32 a, I32 b) { return min(a, b); })[0];
    }
  };
  if (axis.inner == 1) return parallel_for(axis.outer, 12 + axis.size / 2, along_rows);

  const int strips = ceil_div(axis.inner, 4);
  parallel_for(axis.outer * strips, int64_t{3} * axis.size, [&](int begin, int end, int) {
    const auto [outer, size, inner] = axis;
    for (int task = begin; task < end; ++task) {
      const int column = task % strips * 4;
      const T* from = x + task / strips * size * inner + column;
      Leaders<T> leaders;
      for (int i = 0; i < size; ++i) leaders.offer(read(from + i * inner), splat(i));
      store_lanes(out + task / strips * inner + column, leaders.indices,
                  std::min(4, inner - column));
    }
  });
}

}  // namespace

void find_extreme(DType dtype, AxisView axis, bool minimum, const void* x, int32_t* out) {
  if (dtype == DType::kFloat32) {
    find_as(axis, splat(minimum ? math::kSignBit : 0U), static_cast<const float*>(x), out);
  } else {
    find_as(axis, splat(minimum ? ~0U : 0U), static_cast<const int32_t*>(x), out);
  }
}

}  // namespace kestrel
