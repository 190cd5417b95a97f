// The dense product, for a band of rows at a time.
#pragma once

#include "kernels/bytes/finish.h"
#include "kernels/bytes/left.h"
#include "kernels/bytes/weights.h"

namespace kestrel::bytes {

class Bands {
 public:
  // What all bands of one run share.
  struct Run {
    Finish finish;
    const uint32_t* packed;
    LeftForm form;
    const uint32_t* zero_points;  // of the packed weights; null if all are 0
    bool has_row_terms;           // whether those are all the same, and the result is bytes
  };

  // Asks `kernel` for its scratch and its packed weights.
  Bands(const ByteProduct& product, Kernel& kernel, int weights_input);

  [[nodiscard]] Run bind(const Operands& operands) const;

  // For at most kBlockRows `pixels`, and whole units of `columns`. Where a row of `left` is shorter
  // than the padded depth, what follows it meets weights of 0.
  void multiply(const Operands& operands, const Run& run, const uint8_t* left, int left_stride,
                Range pixels, Range columns, int thread) const;
  // The same for a filter of 1x1, from the first of those pixels as it is stored.
  void multiply_stored(const Operands& operands, const Run& run, const uint8_t* data, Range pixels,
                       Range columns, int thread) const;

  Layout layout;
  ByteProduct::DTypes dtypes;

 private:
  int weights_input_;
  Finisher finisher_;
  ScratchArray<uint32_t> zero_points_;
  ScratchArray<int16_t> left_;
  ScratchArray<int32_t> sums_;
};

}  // namespace kestrel::bytes
