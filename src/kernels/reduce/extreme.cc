#include "kernels/elementwise/math.h"
#include "kernels/index/keys.h"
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

// `flip` is XORed into each element. It reverses their order if the minimum is wanted. A piece of
// an axis starts from the winners of the pieces before it.
template <class T>
void find_as(AxisView axis, U32 flip, const T* x, int32_t* out) {
  const auto read = [flip](const T* from) { return as<Vector<T>>(as<U32>(load(from)) ^ flip); };
  const auto along_row = [&](int row, Range part) __attribute__((always_inline)) {
    const T* from = x + row * axis.size;
    Leaders<T> leaders;
    if (part.begin > 0) leaders.offer(splat(read(from + out[row])[0]), splat(out[row]));
    I32 at = I32{0, 1, 2, 3} + part.begin;
    int i = part.begin;
    for (; i + 4 <= part.end; i += 4, at += 4) leaders.offer(read(from + i), at);
    leaders.offer(at < part.end ? read(from + i) : leaders.values, at);
    const auto best = math::across(leaders.values, [](auto a, auto b) { return max(a, b); });
    const I32 winners = leaders.values == best ? leaders.indices : splat(INT32_MAX);
    out[row] = math::across(winners, [](I32 a, I32 b) { return min(a, b); })[0];
  };
  if (axis.inner == 1) {
    // Short rows go in groups, to spread the cost of a call.
    const int group = ceil_div(256, axis.size);
    return parallel_in_pieces(
        ceil_div(axis.outer, group), axis.size, group, [&](int i, Range part) {
          for (int row = i * group; row < std::min(axis.outer, (i + 1) * group); ++row) {
            along_row(row, part);
          }
        });
  }

  const int strips = ceil_div(axis.inner, 4);
  parallel_in_pieces(axis.outer * strips, axis.size, 3, [&](int task, Range part) {
    const auto [outer, size, inner] = axis;
    const int column = task % strips * 4;
    const int lanes = std::min(4, inner - column);
    const T* from = x + task / strips * size * inner + column;
    int32_t* const to = out + task / strips * inner + column;
    Leaders<T> leaders;
#pragma clang loop unroll(disable)
    for (int lane = 0; part.begin > 0 && lane < lanes; ++lane) {
      const auto earlier = I32{0, 1, 2, 3} == lane ? read(from + to[lane] * inner) : leaders.values;
      leaders.offer(earlier, splat(to[lane]));
    }
    for (int i = part.begin; i < part.end; ++i) leaders.offer(read(from + i * inner), splat(i));
    store_lanes(to, leaders.indices, lanes);
  });
}

void find_plainly(DType dtype, AxisView axis, bool minimum, const uint64_t* x, int32_t* out) {
  // A NaN ranks with the elements that never win.
  const uint64_t worst = key_of(minimum ? highest_of(dtype) : lowest_of(dtype), dtype);
  const auto rank = [&](uint64_t bits) {
    const uint64_t key = key_of(bits, dtype);
    const uint64_t fair = dtype == DType::kFloat64 && key == UINT64_MAX ? worst : key;
    return minimum ? ~fair : fair;
  };
  parallel_in_pieces(axis.outer * axis.inner, axis.size, 20, [&](int i, Range part) {
    const uint64_t* from = x + i / axis.inner * axis.size * axis.inner + i % axis.inner;
    if (part.begin == 0) out[i] = 0;
    uint64_t best = rank(from[out[i] * axis.inner]);
    for (int at = part.begin; at < part.end; ++at) {
      const uint64_t next = rank(from[at * axis.inner]);
      if (next > best) out[i] = at;
      best = std::max(best, next);
    }
  });
}

}  // namespace

void find_extreme(DType dtype, AxisView axis, bool minimum, const void* x, int32_t* out) {
  if (dtype == DType::kFloat32) {
    find_as(axis, splat(minimum ? math::kSignBit : 0U), static_cast<const float*>(x), out);
  } else if (dtype == DType::kInt32) {
    find_as(axis, splat(minimum ? ~0U : 0U), static_cast<const int32_t*>(x), out);
  } else {
    find_plainly(dtype, axis, minimum, static_cast<const uint64_t*>(x), out);
  }
}

}  // namespace kestrel
