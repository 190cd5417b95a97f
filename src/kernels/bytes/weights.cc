#include "kernels/bytes/weights.h"

#include <cstring>

#include "runtime/parallel.h"

namespace kestrel::bytes {
namespace {

int64_t padded(int64_t count, int unit) { return (count + unit - 1) / unit * unit; }

// The key is the number of the tile, the depth, the columns and what makes a weight signed.
Layout layout_of(const Dims& key) { return {*usable_tiles()[key[0]], key[1], key[2]}; }

// Calls `move(weight, packed)` for the weights of some columns, and gives `finish` each column's
// panel, depth and sum of what that returned, for each part of the depth.
template <class Plain, class Packed, class Move, class Finish>
void walk_columns(const Layout& layout, const Tile& tile, Range columns, Plain* plain, Packed* to,
                  const Move& move, const Finish& finish) {
  const int frame = tile.is_framed ? kFrameBytes : 0;
  const int longest = tile.is_framed ? kLongestFloatSum : layout.padded_depth;
  const int cycle = tile.run * tile.turns - 1;
  for (int first = 0; first < layout.depth; first += longest) {
    const int depth = std::min(longest, layout.padded_depth - first);
    for (int column = columns.begin; column < columns.end; ++column) {
      const int lane = column % tile.width;
      Packed* const panel = to + (column - lane) * (depth + frame);
      Packed* const start = panel + (tile.is_framed ? 4 * tile.width : 0) + lane * tile.run;
      uint32_t sum = 0;
#pragma clang loop unroll(disable) vectorize(disable)
      for (int k = 0, end = std::min(depth, layout.depth - first); k < end; ++k) {
        const int place = (k & ~cycle) + ((k - lane * tile.run) & cycle);
        sum += move(plain[(first + k) * layout.columns + column],
                    start[(place & -tile.run) * tile.width + (place & (tile.run - 1))]);
      }
      finish(column, panel, depth, sum);
    }
    to += layout.padded_columns * (depth + frame);
  }
}

void pack(const Dims& key, const Operands& io) {
  const Layout layout = layout_of(key);
  auto* const words = io.out<uint32_t>();
  const int flip = key[3];
  clear_bytes(words, int64_t{4} * layout.words);
  if (layout.tile.substitute != nullptr) {
    serial_for(layout.depth * layout.columns, 1, [&](Range part) {
      const void* least = std::memchr(io.in<uint8_t>(0) + part.begin, 128 ^ flip, part.size());
      words[0] |= least != nullptr ? 1 : 0;
    });
  }
  const Tile& tile = layout.tile_for(words);
  const auto move = [flip](uint8_t weight, int8_t& packed) {
    return packed = static_cast<int8_t>(weight ^ flip);
  };
  const auto finish = [&](int column, int8_t* panel, int depth, uint32_t sum) {
    words[Layout::kColumnSums + column] += sum;
    if (!tile.is_framed) return;
    reinterpret_cast<uint32_t*>(panel)[column % tile.width] = -sum;
    reinterpret_cast<float*>(panel + (4 + depth) * tile.width)[column % tile.width] = 1;
  };
  parallel_for(layout.columns, int64_t{4} * layout.depth, [&](int begin, int end, int) {
    walk_columns(layout, tile, {begin, end}, io.in<uint8_t>(0),
                 reinterpret_cast<int8_t*>(words + layout.weights), move, finish);
  });
}

KESTREL_COLD void unpack(const Dims& key, const void* packed, void* plain) {
  const Layout layout = layout_of(key);
  const auto* const words = static_cast<const uint32_t*>(packed);
  walk_columns(
      layout, layout.tile_for(words), {0, layout.columns}, static_cast<uint8_t*>(plain),
      reinterpret_cast<const uint8_t*>(words + layout.weights),
      [&](uint8_t& weight, uint8_t stored) { return weight = stored ^ key[3]; }, [](auto...) {});
}

}  // namespace

Layout::Layout(const Tile& tile, int depth, int columns)
    : tile(tile),
      depth(depth),
      columns(columns),
      padded_depth(checked_size(padded(depth, tile.depth_unit))),
      padded_columns(checked_size(padded(columns, kColumnUnit))),
      weights(kColumnSums + padded_columns) {
  const int64_t parts = tile.is_framed ? ceil_div(padded_depth, kLongestFloatSum) : 0;
  words =
      checked_size(4 * int64_t{weights} + (padded_depth + parts * kFrameBytes) * padded_columns) /
      4;
}

KESTREL_COLD Packing packing(DType dtype, int depth, int columns) {
  const std::span tiles = usable_tiles();
  const auto tile = static_cast<int>(std::ranges::find(tiles, chosen_tile()) - tiles.begin());
  const Dims key{tile, depth, columns, dtype == DType::kInt8 ? 0 : 128};
  return {.pack = pack, .key = key, .bytes = int64_t{4} * layout_of(key).words, .unpack = unpack};
}

}  // namespace kestrel::bytes
