// The micro-kernels of products with blocks. Each gives the same bits: a group's sum is an exact
// integer, and the groups are added in order.
#pragma once

#include "kernels/blocks/left.h"
#include "kernels/blocks/product.h"

namespace kestrel::blocks {

inline constexpr int kTileRows = 4;

// Some panels of 8 columns, which take turns with a word each.
struct Strip {
  const uint32_t* levels;
  const float* scales;
  const uint32_t* zero_points;  // null if each is the middle level
  int panels;
  uint32_t flip;  // makes a word's levels or zero points unsigned, by xor
};

// Reads the levels as they are, for one row, or with digits for one or two of a tile. Their sums
// are times minus the middle level, or times -1 if there are zero points.
void multiply_rows(const BlockProduct& product, const LeftForm& form, const LeftRow& first,
                   int rows, Strip strip, float* out, int out_stride);

// For `rows` from `first` on, in tiles of kTileRows. It widens two panels at a time into `wide`,
// which has room for them as int16.
void multiply_tiles(const BlockProduct& product, const LeftForm& form, const LeftRow& first,
                    int rows, Strip strip, uint32_t* wide, float* out, int out_stride);

// Adds the products that those two leave out, from the row `x` of floats.
void add_outliers(const BlockProduct& product, const float* x, const int32_t* outliers, Strip strip,
                  float* out);

}  // namespace kestrel::blocks
