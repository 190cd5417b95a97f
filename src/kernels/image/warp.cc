#include "kernels/image/warp.h"

#include <algorithm>
#include <cmath>
#include <span>

#include "kernels/simd.h"
#include "runtime/parallel.h"

namespace kestrel {
namespace {

using namespace simd;

constexpr int kRun = 64;

struct SourceImage {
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

void sample(const SourceImage source, bool bilinear, std::span<const Point> points, float* out) {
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

// Says where the pixels of a resulting row are sampled, from `column` on.
using Locate = FunctionRef<void(int image, int row, int column, std::span<Point> points)>;

void warp(const Sampling& sampling, Locate locate, const float* images, const float* fill_pixel,
          float* out) {
  const auto [count, from, to, channels, bilinear] = sampling;
  parallel_for(count * to.height, int64_t{to.width} * (30 + channels),
               [&](int begin, int end, int) {
                 std::array<Point, kRun> run;
                 for (int row = begin; row < end; ++row) {
                   const int image = row / to.height;
                   const SourceImage source{images + image * from.height * from.width * channels,
                                            fill_pixel, from.height, from.width, channels};
                   for (int column = 0; column < to.width; column += kRun) {
                     const std::span points(run.data(), std::min(kRun, to.width - column));
                     locate(image, row % to.height, column, points);
                     sample(source, bilinear, points, out + (row * to.width + column) * channels);
                   }
                 }
               });
}

// Brings a coordinate into [0, size - 1], unless the border is constant.
double fold(double position, int size, Border border) {
  const double edge = size - 1;
  if (border == Border::kConstant || (position >= 0 && position <= edge)) return position;
  if (border == Border::kReflect) {
    position -= 2.0 * size * std::floor(position / (2.0 * size));
    if (position >= size) position = 2.0 * size - 1 - position;
  } else if (border == Border::kWrap && size > 1) {
    // TensorFlow counts the turns by the distance between the outermost pixels.
    position -= size * (std::trunc(position / edge) - (position < 0 ? 1 : 0));
  }
  return std::clamp(position, 0.0, edge);
}

}  // namespace

void project_images(const Sampling& sampling, Border border, const float* transforms, bool shared,
                    const float* images, const float* fill_pixel, float* out) {
  const ImageSize from = sampling.from;
  const auto locate = [&](int image, int row, int column, std::span<Point> points) {
    std::array<double, 8> t;
    std::copy_n(transforms + (shared ? 0 : 8 * image), 8, t.begin());
    for (Point& point : points) {
      const double k = t[6] * column + t[7] * row + 1;
      point = k == 0 ? Point{NAN, NAN}
                     : Point{fold((t[0] * column + t[1] * row + t[2]) / k, from.width, border),
                             fold((t[3] * column + t[4] * row + t[5]) / k, from.height, border)};
      ++column;
    }
  };
  warp(sampling, locate, images, fill_pixel, out);
}

void rotate_images(const Sampling& sampling, double radians, Point centre, const float* images,
                   const float* fill_pixel, float* out) {
  const double sine = std::sin(radians);
  const double cosine = std::cos(radians);
  const auto locate = [&](int /*image*/, int row, int column, std::span<Point> points) {
    const double down = row - centre.y;
    for (Point& point : points) {
      const double across = column++ - centre.x;
      point = {across * cosine - down * sine + centre.x, across * sine + down * cosine + centre.y};
    }
  };
  warp(sampling, locate, images, fill_pixel, out);
}

}  // namespace kestrel
