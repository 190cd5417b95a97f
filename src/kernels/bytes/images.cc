#include "kernels/bytes/images.h"

#include <cmath>

#include "kernels/bytes/rounding.h"
#include "runtime/parallel.h"

// Each pixel has four corners, and a weight across and one down.
using XnnpackBilinear = void(size_t pixels, size_t channels, const uint8_t* const* corners,
                             size_t offset, const int16_t* weights, uint8_t* out, size_t gap);
// NOLINTBEGIN(bugprone-reserved-identifier): the names are XNNPACK's.
extern "C" XnnpackBilinear xnn_s8_ibilinear_ukernel__wasmsimd_dot16x2_c8,
    xnn_u8_ibilinear_ukernel__wasmsimd_dot16x2_c8;
// NOLINTEND(bugprone-reserved-identifier)

namespace kestrel::bytes {
namespace {

using namespace simd;

struct Between {
  int before;
  int after;
  int16_t weight;
};

// Where the pixels of the result lie along one axis. Each step is rounded to float32, as LiteRT's
// is.
class Ruler {
 public:
  KESTREL_COLD Ruler(const Resizing& resizing, int from, int to) : last_(from - 1) {
    const int inset = resizing.align_corners && to > 1 ? 1 : 0;
    step_ = static_cast<float>(from - inset) / static_cast<float>(to - inset);
    start_ = resizing.half_pixel_centers ? 0.5F * step_ - 0.5F : 0;
  }

  Between operator()(int place) const {
    const float at =
        std::clamp(static_cast<float>(place) * step_ + start_, 0.0F, static_cast<float>(last_));
    const int before = std::min(static_cast<int>(at), last_);
    return {before, std::min(before + 1, last_),
            static_cast<int16_t>(std::rint((at - static_cast<float>(before)) * 2048))};
  }

 private:
  int last_;
  float step_;
  float start_;
};

}  // namespace

KernelPtr prepare_resize(const Resizing& resizing, DType dtype) {
  const Sampling& s = resizing.sampling;
  return make_kernel([s, down = Ruler(resizing, s.from.height, s.to.height),
                      across = Ruler(resizing, s.from.width, s.to.width),
                      loop = dtype == DType::kInt8 ? xnn_s8_ibilinear_ukernel__wasmsimd_dot16x2_c8
                                                   : xnn_u8_ibilinear_ukernel__wasmsimd_dot16x2_c8](
                         const Operands& io) {
    const auto run_row = [&](int row) {
      const Between y = down(row % s.to.height);
      const auto pixel = [&, top = row / s.to.height * s.from.height](int i, int j) {
        return io.in<uint8_t>(0) + ((top + i) * s.from.width + j) * s.channels;
      };
      for (int column = 0; column < s.to.width; ++column) {
        const Between x = across(column);
        const std::array corners{pixel(y.before, x.before), pixel(y.before, x.after),
                                 pixel(y.after, x.before), pixel(y.after, x.after)};
        const std::array weights{x.weight, y.weight};
        loop(1, s.channels, corners.data(), 0, weights.data(),
             io.out<uint8_t>() + (row * s.to.width + column) * s.channels, 0);
      }
    };
    parallel_for(s.count * s.to.height, int64_t{s.to.width} * (s.channels + 32),
                 [&](int begin, int end, int) {
                   for (int row = begin; row < end; ++row) run_row(row);
                 });
  });
}

KernelPtr prepare_max_pooling(const Geometry& g, DType dtype) {
  return make_kernel([g, dtype](const Operands& io) {
    const v128_t flip = wasm_u8x16_splat(unsigned_flip(dtype));
    const auto run_pixel = [&](int pixel) {
      const int x = pixel % g.width.out;
      const int y = pixel / g.width.out % g.height.out;
      const int top = pixel / g.width.out / g.height.out * g.height.in;
      const Range rows = g.height.taps(y);
      const Range columns = g.width.taps(x);
      for (int channel = 0; channel < g.channels; channel += 16) {
        v128_t most{};
        for (int i = rows.begin; i < rows.end; ++i) {
          const uint8_t* const row =
              io.in<uint8_t>(0) + (top + g.height.position(y, i)) * g.width.in * g.channels;
#pragma clang loop unroll(disable)
          for (int j = columns.begin; j < columns.end; ++j) {
            const uint8_t* const from = row + g.width.position(x, j) * g.channels + channel;
            most = wasm_u8x16_max(most, wasm_v128_load(from) ^ flip);
          }
        }
        store_bytes(io.out<uint8_t>() + pixel * g.channels + channel, most ^ flip,
                    g.channels - channel);
      }
    };
    const int64_t taps =
        int64_t{std::min(g.height.size, g.height.in)} * std::min(g.width.size, g.width.in);
    parallel_for(g.out_pixels(), taps * ceil_div(g.channels, 16) + 32,
                 [&](int begin, int end, int) {
                   for (int pixel = begin; pixel < end; ++pixel) run_pixel(pixel);
                 });
  });
}

}  // namespace kestrel::bytes
