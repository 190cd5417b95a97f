// Which convolutions take Winograd's method, and how they are laid out for it. It needs down to a
// quarter of the multiplications, for up to ten times the packed weights.
#pragma once

#include <optional>

#include "kernels/window/geometry.h"

namespace kestrel::winograd {

// Windows at stride 1 along one axis. Each gives one output for every phase of the tiling.
struct Track {
  int in;
  int out;
  int pad;      // before the input; it may be negative
  int skipped;  // the first window's outputs that lie before the result
  int windows;
};

// A transposed convolution is an ordinary one with smaller windows, which has a set of output
// channels for each position within a stride.
struct Tiling {
  bool transposed;
  int batch;
  int channels;
  int out_channels;
  int filter_size;
  int phases;  // along each axis
  Track height;
  Track width;
  int side = 0;       // the windows along each axis of a tile
  double cycles = 0;  // as estimated

  [[nodiscard]] int window_size() const { return filter_size / phases; }
  // The inputs along each axis of a tile: 4, 6 or 8.
  [[nodiscard]] int line() const { return side + window_size() - 1; }
  [[nodiscard]] int columns() const { return phases * phases * out_channels; }
  [[nodiscard]] int out_pixels() const { return batch * height.out * width.out; }
  [[nodiscard]] int tiles_down() const { return ceil_div(height.windows, side); }
  [[nodiscard]] int tiles_across() const { return ceil_div(width.windows, side); }
};

// A filter whose transform would be larger is transformed at each run.
inline constexpr int64_t kMostKeptFloats = 1 << 20;

// The first window of a tile.
struct Corner {
  int image;
  int y;
  int x;
};

// These take the sizes of the forward op. There is no tiling if direct convolution is faster.
std::optional<Tiling> tile_forward(const Geometry& geometry, int out_channels);
std::optional<Tiling> tile_transposed(const Geometry& geometry, int out_channels);

// The rows of input under a band, for the method along the height alone.
inline constexpr int kBandRows = 8;

// Whether that is faster than direct convolution, and than `tiling` if there is one.
bool prefers_bands(const Geometry& geometry, int out_channels, const std::optional<Tiling>& tiling);

}  // namespace kestrel::winograd
