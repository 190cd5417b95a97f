#include "kernels/image/warp.h"

#include <cmath>

#include "kernels/simd.h"
#include "runtime/parallel.h"

namespace kestrel {
namespace {

using namespace simd;

constexpr int kRun = 64;

struct Source {
  const float* image;
  const float* fill_pixel;
  int height;
  int width;
  int channels;

  [[nodiscard]] bool near(Point point) const {
    return point.x > -1 && point.x < width && point.y > -1 && point.y < height;
  }
  [[nodiscard]] const float* pixel(int x, int y) const {
    const bool inside = x >= 0 && x < width && y >= 0 && y < height;
    return inside ? image + (y * width + x) * channels : fill_pixel;
  }
};

int floor_of(double value) { return static_cast<int>(std::floor(value)); }

void sample(const Source source, bool bilinear, std::span<const Point> points, float* out) {
  const int channels = source.channels;
  for (const Point point : points) {
    float* to = std::exchange(out, out + channels);
    const bool near = source.near(point);
    if (!near || !bilinear) {
      copy_row(
          to,
          near ? source.pixel(floor_of(point.x + 0.5), floor_of(point.y + 0.5)) : source.fill_pixel,
          channels);
      continue;
    }
    const int x = floor_of(point.x);
    const int y = floor_of(point.y);
    const F32 right = splat(static_cast<float>(point.x - x));
    const F32 down = splat(static_cast<float>(point.y - y));
    const std::array corners{source.pixel(x, y), source.pixel(x + 1, y), source.pixel(x, y + 1),
                             source.pixel(x + 1, y + 1)};
    const auto mix = [](F32 low, F32 high, F32 weight) {
      return madd(high, weight, low * (1.0F - weight));
    };
    for (int i = 0; i < channels; i += 4) {
      const F32 top = mix(load(corners[0] + i), load(corners[1] + i), right);
      const F32 bottom = mix(load(corners[2] + i), load(corners[3] + i), right);
      store_lanes(to + i, mix(top, bottom, down), std::min(4, channels - i));
    }
  }
}

}  // namespace

void warp(const Shape& shape, ImageSize to, bool bilinear, Locate locate, const float* images,
          const float* fill_pixel, float* out) {
  const int channels = shape[3];
  parallel_for(shape[0] * to.height, int64_t{to.width} * (30 + channels),
               [&](int begin, int end, int) {
                 std::array<Point, kRun> run;
                 for (int row = begin; row < end; ++row) {
                   const int image = row / to.height;
                   const Source source{images + image * shape[1] * shape[2] * channels, fill_pixel,
                                       shape[1], shape[2], channels};
                   for (int column = 0; column < to.width; column += kRun) {
                     const std::span points(run.data(), std::min(kRun, to.width - column));
                     locate(image, row % to.height, column, points);
                     sample(source, bilinear, points, out + (row * to.width + column) * channels);
                   }
                 }
               });
}

}  // namespace kestrel
