#include "kernels/image/grid.h"

#include <algorithm>
#include <cmath>

namespace kestrel {
namespace {

// For a position within half a pixel of [0, size - 1].
Tap tap_at(double position, int size, bool bilinear) {
  position = std::clamp(position, 0.0, size - 1.0);
  const int low = static_cast<int>(bilinear ? position : position + 0.5);
  if (!bilinear) return {low, low};
  return {low, static_cast<int>(std::ceil(position)), static_cast<float>(position - low)};
}

void resize_axis(const Resizing& resizing, int size, int count, Tap* taps) {
  const bool bilinear = resizing.sampling.bilinear;
  const bool aligned = resizing.align_corners;
  const double scale = aligned && count > 1 ? (size - 1.0) / (count - 1) : 1.0 * size / count;
  const double centre = resizing.half_pixel_centers ? 0.5 : 0;
  for (int i = 0; i < count; ++i) {
    const double position = (i + centre) * scale;
    const double nearest = aligned ? position : std::floor(position);
    taps[i] = tap_at(bilinear ? position - centre : nearest, size, bilinear);
  }
}

void crop_axis(double first, double last, int size, int count, bool bilinear, Tap* taps) {
  const int edge = size - 1;
  const double spacing = count > 1 ? (last - first) * edge / (count - 1) : 0;
  const double start = count > 1 ? first * edge : (first + last) / 2 * edge;
  // Rounding must not push the end of a box that touches the edge out of the image.
  const double slack = 1e-12 * edge;
  for (int i = 0; i < count; ++i) {
    const double position = start + i * spacing;
    const bool inside = position >= -slack && position <= edge + slack;
    taps[i] = inside ? tap_at(position, size, bilinear) : Tap{};
  }
}

}  // namespace

void place_resized(const Resizing& resizing, Tap* taps) {
  const Sampling& s = resizing.sampling;
  resize_axis(resizing, s.from.height, s.to.height, taps);
  resize_axis(resizing, s.from.width, s.to.width, taps + s.to.height);
}

void place_cropped(const Sampling& s, const float* box, Tap* taps) {
  crop_axis(box[0], box[2], s.from.height, s.to.height, s.bilinear, taps);
  crop_axis(box[1], box[3], s.from.width, s.to.width, s.bilinear, taps + s.to.height);
}

}  // namespace kestrel
