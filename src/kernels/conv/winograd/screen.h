// Marks the pixels of the result for which the error bound does not hold on this input, so that
// they are computed directly.
#pragma once

#include <atomic>

#include "kernels/conv/winograd/error_bound.h"
#include "kernels/conv/winograd/tiling.h"
#include "kernels/kernel.h"

namespace kestrel::winograd {

// Writes sum(z) and sum(z * z) for each of `count` pixels, which have at least 4 channels.
void measure_pixels(const float* in, int count, int channels, const float* channel_scales,
                    float* sums, float* squares);

class Screen {
 public:
  Screen(const Tiling& tiling, Scratch& scratch);

  // Sets all the marks for the kernel's input 0, and returns how many pixels are marked.
  int run(const Operands& operands, const ErrorBound& bound, const float* channel_scales) const;

  void mark_tile(const Operands& operands, Corner corner) const;

  // A byte for each pixel of the result.
  [[nodiscard]] const uint8_t* marks(const Operands& operands) const { return marks_.in(operands); }

 private:
  void measure_row(const Operands& operands, const float* channel_scales, int row) const;
  template <int Line, int Side>
  int screen_tiles(const Operands& operands, const ErrorBound& bound, int tile_row) const;
  int mark_window(const Operands& operands, int image, int y, int x) const;

  Tiling tiling_;
  // Two planes hold sum(z) and sum(z * z) for each pixel that a tile covers, padding included.
  int rows_;  // for each image
  int pitch_;
  ScratchArray<float> sums_;
  ScratchArray<float> squares_;
  ScratchArray<uint8_t> marks_;
  ScratchArray<std::atomic<int>> marked_;
};

}  // namespace kestrel::winograd
