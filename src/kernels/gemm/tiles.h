// The micro-kernels of every matrix product and dense convolution. They run on the calling thread.
// Every form of tile adds the terms of a sum in the same order.
#pragma once

#include <span>
#include <vector>

#include "kernels/epilogue.h"
#include "kernels/gemm/panels.h"
#include "kernels/gemm/segments.h"
#include "kernels/window/geometry.h"

namespace kestrel::gemm {

// The rows of a tile, whose sums stay in registers: x86-64 has 16, and without FMA each product
// needs one more.
inline constexpr int kTileRows = simd::kFusedMultiplyAdd ? 6 : 4;

// What a cycle buys, for estimates.
inline constexpr int kProductsPerCycle = simd::kFusedMultiplyAdd ? 6 : 4;

// Weights of this size come from beyond the second-level cache. A row or two then take one panel at
// a time, since a single stream is what the CPU fetches ahead best.
inline constexpr int kBytesFromMemory = 1 << 20;

// Walks rows. Its strides are in elements of the left-hand side, and in rows of the result.
using RowLoops = Nest<2, 4>;

struct Pass {
  std::span<const Segment> segments;
  int first_right_row;
  PackedMatrix right;
  Range panels;
  Epilogue epilogue;
  float* out;
};

// Computes the given iterations of `loops`, whose first is row `first_pixel` of the result.
void multiply_rows(const Pass& pass, const float* left, int first_pixel, RowLoops loops,
                   Range iterations);

// The same, for only those rows of the result whose byte in `marks` is not 0.
void multiply_marked_rows(const Pass& pass, const float* left, int first_pixel, RowLoops loops,
                          Range iterations, const uint8_t* marks);

// out = epilogue(left * right), for a dense `left` of any number of rows.
class DenseProduct {
 public:
  explicit DenseProduct(const Panels& panels);

  [[nodiscard]] const Panels& panels() const { return panels_; }
  [[nodiscard]] int64_t table_bytes() const { return std::span(segments_).size_bytes(); }

  void run(const float* left, int rows, const float* packed, const Epilogue& epilogue,
           float* out) const {
    run(left, rows, packed, epilogue, out, panels_.depth());
  }
  // For rows that start `left_stride` apart. They may overlap.
  void run(const float* left, int rows, const float* packed, const Epilogue& epilogue, float* out,
           int left_stride) const;

 private:
  Panels panels_;
  std::vector<Segment> segments_;
};

}  // namespace kestrel::gemm
