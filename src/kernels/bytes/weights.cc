#include "kernels/bytes/weights.h"

#include <cstring>

#include "kernels/nest.h"
#include "runtime/pace.h"
#include "runtime/parallel.h"

namespace kestrel::bytes {
namespace {

constexpr int kHeadWords = 16;

int64_t padded(int64_t count, int unit) { return (count + unit - 1) / unit * unit; }

// Packs one column, and returns the sum of its weights. `terms` has the offset of each.
uint32_t pack_column(const Layout& layout, const Tile& tile, int column, const uint8_t* from,
                     const int* terms, int flip, int8_t* to) {
  const int lane = column % tile.width;
  const int frame = tile.is_framed ? kFrameBytes : 0;
  const int longest = tile.is_framed ? kLongestFloatSum : layout.padded_depth;
  const int cycle = tile.run * tile.turns - 1;
  uint32_t total = 0;
  for (int first = 0; first < layout.depth; first += longest) {
    const int depth = std::min(longest, layout.padded_depth - first);
    int8_t* const panel = to + (column - lane) * (depth + frame);
    int8_t* const start = panel + (tile.is_framed ? 4 * tile.width : 0) + lane * tile.run;
    uint32_t sum = 0;
#pragma clang loop unroll(disable) vectorize(disable)
    for (int k = 0, end = std::min(depth, layout.depth - first); k < end; ++k) {
      const auto weight = static_cast<int8_t>(from[terms[first + k]] ^ flip);
      const int place = (k & ~cycle) + ((k - lane * tile.run) & cycle);
      start[(place & -tile.run) * tile.width + (place & (tile.run - 1))] = weight;
      sum += weight;
    }
    if (tile.is_framed) {
      reinterpret_cast<uint32_t*>(panel)[lane] = -sum;
      reinterpret_cast<float*>(panel + (4 + depth) * tile.width)[lane] = 1;
    }
    total += sum;
    to += layout.padded_columns * (depth + frame);
  }
  return total;
}

}  // namespace

Layout::Layout(const Tile& tile, int depth, int columns)
    : tile(tile),
      depth(depth),
      columns(columns),
      padded_depth(checked_size(padded(depth, tile.depth_unit))),
      padded_columns(checked_size(padded(columns, kColumnUnit))),
      column_sums(kHeadWords) {
  const int64_t parts = tile.is_framed ? ceil_div(padded_depth, kLongestFloatSum) : 0;
  const int64_t head = kHeadWords + int64_t{2} * padded_columns;
  words = checked_size(head + (padded_depth + parts * kFrameBytes) * padded_columns / 4);
  zero_points = column_sums + padded_columns;
  weights = zero_points + padded_columns;
}

KESTREL_COLD KernelPtr prepare_packing(const Layout& layout, const Source& source) {
  Nest<1> nest;
  for (int axis = 0; axis + 1 < source.shape.size(); ++axis) {
    nest.add(source.shape[axis], {source.strides[axis]});
  }
  Scratch scratch;
  const auto offsets = scratch.reserve<int>(layout.depth);
  const auto pack = [=](const Operands& io) {
    int* const terms = offsets.in(io);
    auto* const words = io.out<uint32_t>();
    const int flip = source.is_signed ? 0 : 128;
    clear_bytes(words, int64_t{4} * layout.words);
    pace::run_whole([&] {
      for (int k = 0; k < layout.depth; ++k) terms[k] = nest.offsets(k)[0];
      for (int column = 0; column < layout.columns; ++column) {
        const uint32_t zero = io.in<uint32_t>(1)[source.has_one_zero_point ? 0 : column] - flip;
        words[kHasZeroPoints] |= words[layout.zero_points + column] = zero;
      }
    });
    if (layout.tile.substitute != nullptr) {
      serial_for(layout.depth * layout.columns, 1, [&](Range part) {
        const void* least = std::memchr(io.in<uint8_t>(0) + part.begin, 128 ^ flip, part.size());
        words[kHasLeastWeight] |= least != nullptr ? 1 : 0;
      });
    }
    const Tile& tile = layout.tile_for(words);
    parallel_for(layout.columns, int64_t{4} * layout.depth, [&](int begin, int end, int) {
      for (int column = begin; column < end; ++column) {
        words[layout.column_sums + column] =
            pack_column(layout, tile, column, io.in<uint8_t>(0) + column * source.strides.back(),
                        terms, flip, reinterpret_cast<int8_t*>(words + layout.weights));
      }
    });
  };
  return make_kernel(pack, scratch);
}

}  // namespace kestrel::bytes
