// Weights of 8 bits, packed for a tile.
#pragma once

#include "kernels/bytes/tiles.h"
#include "kernels/kernel.h"

namespace kestrel::bytes {

// The first words of packed weights.
enum HeadWord : uint8_t { kHasZeroPoints, kHasLeastWeight };

// Where the other parts lie, in int32 words. Unsigned weights and their zero points are held less
// 128.
struct Layout {
  // Fails if no tensor could hold them.
  Layout(const Tile& tile, int depth, int columns);

  [[nodiscard]] const Tile& tile_for(const uint32_t* packed) const {
    return tile.substitute != nullptr && packed[kHasLeastWeight] != 0 ? *tile.substitute : tile;
  }

  const Tile& tile;
  int depth;
  int columns;
  int padded_depth;
  int padded_columns;
  int column_sums;
  int zero_points;
  int weights;
  int words;
};

struct Source {
  // The last axis is the columns, and the others make up the depth.
  Shape shape;
  Dims strides;
  bool is_signed;
  bool has_one_zero_point;
};

// The inputs are the bytes and the int32 zero points.
KernelPtr prepare_packing(const Layout& layout, const Source& source);

}  // namespace kestrel::bytes
