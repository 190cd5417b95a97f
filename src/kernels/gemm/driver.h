// Spreads a product over caches and threads.
#pragma once

#include "kernels/gemm/tiles.h"

namespace kestrel::gemm {

// Rows of the result whose sums all have the same terms, such as the pixels of a convolution that
// lose the same taps to the padding.
struct Block {
  int left_offset = 0;  // of the first term of the first row
  int right_row = 0;    // of the first term
  int first_pixel = 0;
  RowLoops rows;
  TermLoops terms;
  int segments = 0;  // that the driver keeps for it
};

class Driver {
 public:
  Driver(std::vector<Block> blocks, const Panels& panels, Scratch& scratch);

  [[nodiscard]] const Panels& panels() const { return panels_; }
  [[nodiscard]] int64_t table_bytes() const;

  // Of `operands` it uses only the scratch. If `marks` is given, it has a byte for each row of
  // the result, and rows whose byte is 0 are left as they are.
  void run(const Operands& operands, const float* left, const float* packed,
           const Epilogue& epilogue, float* out, const uint8_t* marks = nullptr) const;

 private:
  void divide_work();

  std::vector<Block> blocks_;
  Panels panels_;
  // Those of all blocks in turn. If that would be huge, each thread lists a block's in scratch.
  std::vector<Segment> segments_;
  ScratchArray<Segment> listed_segments_;
  int64_t cycles_ = 0;
  int groups_ = 1;
  int bands_ = 1;
  int bands_per_share_ = 1;
};

}  // namespace kestrel::gemm
