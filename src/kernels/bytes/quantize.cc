#include "kernels/bytes/quantize.h"

#include <cmath>

#include "kernels/elementwise/math.h"
#include "runtime/pace.h"
#include "runtime/parallel.h"

namespace kestrel::bytes {
namespace {

using namespace simd;

// `floats_at(i)` gives four, from element i on.
template <class Floats>
KESTREL_INLINE void round_run(const Rounding& rounding, Range run, uint8_t* to,
                              const Floats& floats_at) {
#pragma clang loop unroll(disable)
  for (int i = run.begin; i < run.end; i += 16) {
    store_bytes(to + i,
                rounding.join(rounding.half(floats_at(i), floats_at(i + 4)),
                              rounding.half(floats_at(i + 8), floats_at(i + 12))),
                run.end - i);
  }
}

// Of some floats and 0.
struct Extent {
  void include(const float* x, int count);
  // The scale and the zero point.
  [[nodiscard]] std::pair<float, int32_t> fit() const;

  float least;
  float most;
  bool has_nan;
};

void Extent::include(const float* x, int count) {
  std::array<F32, 2> low{splat(least)};
  std::array<F32, 2> high{splat(most)};
  I32 nans{};
  const auto take = [&](int i, F32 value) {
    low[i] = min(low[i], value);
    high[i] = max(high[i], value);
    nans |= math::is_nan(value);
  };
#pragma clang loop unroll(disable)
  for (; count >= 8; count -= 8, pin(x += 8)) unroll<2>([&](int i) { take(i, load(x + 4 * i)); });
  unroll<2>([&](int i) { take(i, math::only(math::first_lanes(count - 4 * i), load(x + 4 * i))); });
  least = math::across(min(low[0], low[1]), [](F32 a, F32 b) { return min(a, b); })[0];
  most = math::across(max(high[0], high[1]), [](F32 a, F32 b) { return max(a, b); })[0];
  has_nan |= any(nans);
}

std::pair<float, int32_t> Extent::fit() const {
  const float scale = has_nan ? NAN : most == least ? 1 : (most - least) / 255;
  const float zero = std::nearbyint(-least / scale);
  return {scale, zero > 0 ? static_cast<int>(std::min(zero, 255.0F)) : 0};
}

}  // namespace

KESTREL_COLD KernelPtr prepare_fit(int count) {
  Scratch scratch;
  const auto extent = scratch.reserve<Extent>(1);
  const auto find = [=](const Operands& io) {
    clear_bytes(extent.in(io), sizeof(Extent));
    serial_for(count, 1, [&](Range part) {
      extent.in(io)->include(io.in<float>(0) + part.begin, part.size());
    });
    pace::run_whole(
        [&] { std::tie(*io.out<float>(0), *io.out<int32_t>(1)) = extent.in(io)->fit(); });
  };
  return make_kernel(find, scratch);
}

KernelPtr prepare_quantization(DType dtype, int count) {
  return make_kernel([=](const Operands& io) {
    constexpr int kRun = 2048;
    parallel_for(ceil_div(count, kRun), kRun, [&](int begin, int end, int) {
      const float* const x = io.in<float>(0);
      const F32 scale = splat(*io.in<float>(1));
      round_run({dtype, *io.in<int32_t>(2), Clamp::whole(dtype)},
                {begin * kRun, std::min(end * kRun, count)}, io.out<uint8_t>(),
                [&](int i) { return load(x + i) / scale; });
    });
  });
}

KernelPtr prepare_requantization(DType dtype, Clamp clamp, int rows, int columns) {
  return make_kernel([=](const Operands& io) {
    parallel_for(rows, columns + 16, [&](int begin, int end, int) {
      const Rounding rounding(dtype, *io.in<int32_t>(3), clamp);
      for (int row = begin; row < end; ++row) {
        round_run(rounding, {0, columns}, io.out<uint8_t>() + row * columns, [&](int i) {
          const U32 sums = load(io.in<uint32_t>(0) + row * columns + i);
          return __builtin_convertvector(as<I32>(sums + load(io.in<uint32_t>(1) + i)), F32) *
                 load(io.in<float>(2) + i);
        });
      }
    });
  });
}

}  // namespace kestrel::bytes
