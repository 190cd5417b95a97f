// Takes a band of narrowed rows through a tile and the epilogue, on the calling thread.
#pragma once

#include "kernels/bytes/left.h"
#include "kernels/bytes/weights.h"
#include "kernels/epilogue.h"

namespace kestrel::bytes {

inline constexpr int kBandScratchWords = 2 * kBlockRows * kBlockColumns;

// What all bands of one run share.
struct Run {
  const Layout& layout;
  const uint32_t* packed;
  LeftForm form;
  const Epilogue& epilogue;
  bool is_float;
  void* out;
};

// For at most kBlockRows `pixels`, and whole units of `columns`. Where a row of `left` is shorter
// than the padded depth, what follows it meets weights of 0.
void multiply_band(const Run& run, const uint8_t* left, int left_stride, Range pixels,
                   Range columns, int32_t* scratch);

}  // namespace kestrel::bytes
