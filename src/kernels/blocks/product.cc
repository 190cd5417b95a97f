#include "kernels/blocks/product.h"

#include <numeric>

#include "kernels/blocks/tiles.h"
#include "kernels/bytes/tiles.h"
#include "kernels/gemm/panels.h"
#include "kernels/gemm/trial.h"
#include "kernels/simd.h"
#include "runtime/parallel.h"

namespace kestrel {
namespace {

using namespace blocks;

// With fewer rows, widening the levels once does not pay.
constexpr int kFewestRowsForTiles = 4;
// A band of rows stays in the second-level cache while the panels pass by.
constexpr int kBandBytes = 384 << 10;
constexpr int kStripPanels = 8;
constexpr int kProductsPerCycle = 10;

KESTREL_COLD LeftForm form_for(const BlockProduct& product) {
  const bool has_dot = bytes::chosen_tile()->has_dot();
  return {product.depth, product.blocks() * product.block, std::gcd(product.block, kLongestGroup),
          product.bits == 8 ? Order::kBytePairs
          : has_dot         ? Order::kDigits
                            : Order::kNibblePairs,
          product.has_zero_points ? -1 : -(1 << (product.bits - 1))};
}

int tile_rows_for(Order order, int rows) {
  if (order == Order::kDigits) return std::min(rows, 2);
  return rows < kFewestRowsForTiles ? 1 : kTileRows;
}

class BlockKernel final : public Kernel {
 public:
  KESTREL_COLD BlockKernel(const BlockProduct& product, int rows)
      : product_(product),
        rows_(rows),
        form_(form_for(product)),
        tile_rows_(tile_rows_for(form_.order, rows)) {
    const int64_t depth = form_.padded_depth;
    const int most = static_cast<int>(std::clamp<int64_t>(kBandBytes / (2 * depth), 32, 256));
    band_ = round_up(ceil_div(rows, ceil_div(rows, most)), tile_rows_);
    integers_ = scratch.reserve<int16_t>(band_ * depth);
    groups_ = scratch.reserve<Group>(band_ * depth / form_.group);
    outliers_ = scratch.reserve<int32_t>(band_ * (depth + 1));
    wide_ = scratch.reserve<uint32_t>(tile_rows_ == kTileRows ? 8 * depth : 0, thread_count());
    int64_t panel_words = 0;
    for (int input = 1; const int words : product.row_words()) {
      if (words > 0) packed_inputs.push_back({input++, gemm::row_packing(product.columns, words)});
      panel_words += int64_t{8} * words;
    }
    last_panel_ = scratch.reserve<uint32_t>(product.columns % 8 != 0 ? panel_words : 0);
    last_sums_ = scratch.reserve<float>(8 * band_);
  }

  void run(const Operands& operands) const override {
    if (tile_rows_ == kTileRows) gemm::has_multiplied.store(true, std::memory_order_relaxed);
    const int depth = product_.depth;
    const int strips = ceil_div(product_.columns / 8, kStripPanels);
    for (int first = 0; first < rows_; first += band_) {
      const int rows = std::min(band_, rows_ - first);
      const float* const x = operands.in<float>(0) + first * depth;
      float* const out = operands.out<float>() + first * product_.columns;
      // The last row fills its tile.
      parallel_for(round_up(rows, tile_rows_), int64_t{2} * depth, [&](int begin, int end, int) {
        for (int row = begin; row < end; ++row) {
          narrow_row(form_, x + std::min(row, rows - 1) * depth, left_row(operands, row));
        }
      });
      const int64_t cycles = int64_t{8} * kStripPanels * rows * depth / kProductsPerCycle;
      parallel_for(strips + (product_.columns % 8 != 0 ? 1 : 0), cycles,
                   [&](int begin, int end, int thread) {
                     for (int strip = begin; strip < end; ++strip) {
                       run_strip(operands, x, rows, strip < strips ? strip : -1, out, thread);
                     }
                   });
    }
  }

 private:
  [[nodiscard]] LeftRow left_row(const Operands& operands, int row) const {
    const int within = row % tile_rows_;
    const int before = (row - within) * form_.padded_depth;
    return {integers_.in(operands) + before + 8 * within,
            groups_.in(operands) + before / form_.group + within, tile_rows_,
            outliers_.in(operands) + row * (form_.padded_depth + 1)};
  }

  // Strip -1 is the columns that fill no panel. They lie as rows, and get one in scratch.
  [[gnu::noinline]] void run_strip(const Operands& operands, const float* x, int rows, int number,
                                   float* out, int thread) const {
    const int columns = product_.columns;
    const bool is_last = number < 0;
    const int column = is_last ? columns & -8 : 8 * kStripPanels * number;
    std::array<const uint32_t*, 3> parts{};
    uint32_t* copy = last_panel_.in(operands);
    for (int i = 0; const int words : product_.row_words()) {
      if (words == 0) break;
      const uint32_t* const from = operands.in<uint32_t>(1 + i) + column * words;
      parts[i++] = is_last ? copy : from;
#pragma clang loop unroll(disable) vectorize(disable)
      for (int at = 0; is_last && at < 8 * words; ++at) {
        *copy++ = column + at % 8 < columns ? from[at % 8 * words + at / 8] : 0;
      }
    }
    const Strip strip{parts[0], reinterpret_cast<const float*>(parts[1]), parts[2],
                      is_last ? 1 : std::min(kStripPanels, (columns - column) / 8),
                      product_.is_signed ? 0x80808080 : 0};
    float* const sums = is_last ? last_sums_.in(operands) : out + column;
    const int stride = is_last ? 8 : columns;
    if (tile_rows_ == kTileRows) {
      multiply_tiles(product_, form_, left_row(operands, 0), rows, strip,
                     wide_.in(operands, thread), sums, stride);
    }
    for (int row = 0; row < rows; ++row) {
      const LeftRow left = left_row(operands, row);
      float* const to = sums + row * stride;
      if (tile_rows_ < kTileRows && row % tile_rows_ == 0) {
        multiply_rows(product_, form_, left, std::min(tile_rows_, rows - row), strip, to, stride);
      }
      if (left.outliers[0] > 0)
        add_outliers(product_, x + row * product_.depth, left.outliers, strip, to);
      if (is_last) simd::copy_row(out + row * columns + column, to, columns - column);
    }
  }

  BlockProduct product_;
  int rows_;
  LeftForm form_;
  int tile_rows_;
  int band_ = 0;
  ScratchArray<int16_t> integers_;
  ScratchArray<Group> groups_;
  ScratchArray<int32_t> outliers_;
  ScratchArray<uint32_t> wide_;
  ScratchArray<uint32_t> last_panel_;
  ScratchArray<float> last_sums_;
};

}  // namespace

KESTREL_COLD KernelPtr prepare_block_product(const BlockProduct& product, int rows) {
  return std::make_unique<BlockKernel>(product, rows);
}

}  // namespace kestrel
