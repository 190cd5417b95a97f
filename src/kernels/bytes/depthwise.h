// Depthwise convolution of bytes by dot products. The taps of a channel that lie above each other
// are first brought together in one 32-bit word, which then serves every window that covers them.
// The taps of a filter of one row are taken along that row.
#pragma once

#include "kernels/bytes/finish.h"
#include "runtime/function_ref.h"

namespace kestrel::bytes {

class Depthwise {
 public:
  // What all rows of one run share.
  struct Run {
    Finish finish;
    // 4 if a word holds bytes, and 2 if it holds them widened.
    int terms;
    // Whether the filter is followed by a second, which makes up for the weights' zero points.
    bool is_twofold;
  };
  using RowAt = FunctionRef<const uint8_t*(int y)>;

  Depthwise(const ByteProduct& product, Scratch& scratch, int weights_input);

  [[nodiscard]] Run bind(const Operands& operands) const;
  [[nodiscard]] int64_t cycles_per_pixel() const;

  // Some pixels of output row `y`, which starts at `first_pixel` of the result.
  void run_row(const Operands& operands, const Run& run, RowAt row_at, int y, Range pixels,
               int first_pixel, int thread) const;

  Geometry geometry;

 private:
  // How the filter is cut into words.
  struct Words {
    int rows;
    int columns;
    int dilation;  // of those columns
    // Whether a band gathers every input column that it spans, or else those of each window.
    bool slides;
  };

  [[nodiscard]] Words words_of(int terms) const;
  template <class Kind>
  void pack(const Operands& operands, const Run& run) const;
  template <class Kind>
  void run_band(const Operands& operands, const Run& run, RowAt row_at, int y, Range pixels,
                int first_pixel, int thread) const;

  ByteProduct::DTypes dtypes_;
  int weights_input_;
  int padded_channels_;
  int stride_;          // of a gathered pixel
  int zero_count_ = 0;  // of `zeros_`
  Finisher finisher_;
  ScratchArray<uint32_t> filter_;
  ScratchArray<uint8_t> zeros_;  // a stretch of zero points
  ScratchArray<uint32_t> gathered_;
  ScratchArray<int32_t> sums_;
};

}  // namespace kestrel::bytes
