// Weights of 8 bits, packed for a tile.
#pragma once

#include "kernels/bytes/tiles.h"
#include "kernels/kernel.h"

namespace kestrel::bytes {

// Where the parts of packed weights lie, in words. Unsigned weights are held less 128.
struct Layout {
  // The first word tells whether a weight is the least that there is.
  static constexpr int kColumnSums = 16;

  // Fails if no tensor could hold them.
  Layout(const Tile& tile, int depth, int columns);

  [[nodiscard]] const Tile& tile_for(const uint32_t* packed) const {
    return tile.substitute != nullptr && packed[0] != 0 ? *tile.substitute : tile;
  }

  const Tile& tile;
  int depth;
  int columns;
  int padded_depth;
  int padded_columns;
  int weights;
  int words;
};

// Of a matrix of int8 or uint8, for the tile that is chosen.
Packing packing(DType dtype, int depth, int columns);

}  // namespace kestrel::bytes
