// Takes one tile to its points, and back.
#pragma once

#include "kernels/conv/winograd/tiling.h"
#include "kernels/epilogue.h"

namespace kestrel::winograd {

// Writes a tile's channels at each point, `point_stride` floats apart. `zeros` has as many.
void read_tile(const Tiling& tiling, Corner corner, const float* in, const float* zeros, float* to,
               int point_stride);

// Writes at least 4 `channels` of a tile's pixels from their columns at each point, of which `from`
// is the first. Returns whether all sums are finite.
bool write_tile(const Tiling& tiling, Corner corner, Range channels, const float* from,
                int point_stride, const Epilogue& epilogue, float* out);

}  // namespace kestrel::winograd
