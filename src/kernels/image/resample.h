// Resampling on a grid whose rows and columns are chosen apart: resizing and cropping.
#pragma once

#include <cstdint>
#include <vector>

namespace kestrel {

// Where one row or column of the result lies: `weight` of the way from `low` to `high`.
struct Tap {
  static constexpr int kOutside = -1;

  int low = kOutside;
  int high = kOutside;
  float weight = 0;

  // For a position within half a pixel of [0, size - 1].
  static Tap at(double position, int size, bool bilinear);
};

struct ImageSize {
  int height;
  int width;
};

struct Grid {
  int count;  // of resulting images
  ImageSize from;
  ImageSize to;
  int channels;
  bool bilinear;  // if not, elements are copied bit for bit
  // The taps of the rows and then of the columns: for each resulting image if `sources` is given,
  // and otherwise once for all.
  std::vector<Tap> taps;
  const int32_t* sources = nullptr;  // the image that each result is taken from
  float fill_value = 0;
};

// `images` is a whole Buffer.
void resample(const Grid& grid, const float* images, float* out);

// Spreads `dy` back along the taps, none of which is outside.
void resample_backprop(const Grid& grid, const float* dy, float* out);

}  // namespace kestrel
