#include "kernels/conv/winograd/convolve.h"

#include <atomic>

#include "kernels/conv/direct.h"
#include "kernels/conv/winograd/filter.h"
#include "kernels/conv/winograd/screen.h"
#include "kernels/conv/winograd/tile.h"
#include "kernels/gemm/tiles.h"
#include "runtime/pace.h"
#include "runtime/parallel.h"

namespace kestrel::winograd {
namespace {

// Tiles go through in chunks. A long one makes fewer passes over the weights, and a short one stays
// in the second-level cache.
constexpr int kChunkFloats = 96 << 10;
constexpr int kShortestChunk = 24;

// A streamed filter is transformed for each chunk, a group of columns at a time.
constexpr int kStreamedChunkFloats = 1 << 20;
constexpr int kGroupColumns = 16;

class WinogradConvolution final : public Kernel {
 public:
  KESTREL_COLD WinogradConvolution(const Convolution& convolution, const Tiling& tiling)
      : tiling_(tiling),
        layout_(tiling),
        product_(layout_.is_streamed ? gemm::Panels(tiling.channels, kGroupColumns)
                                     : layout_.point_panels),
        last_product_({tiling.channels, kGroupColumns + tiling.columns() % kGroupColumns}),
        direct_(direct_driver(convolution, scratch)),
        screen_(tiling, scratch),
        epilogue_(convolution.epilogue, tiling.out_channels, scratch),
        points_(tiling.line() * tiling.line()),
        tiles_(tiling.batch * tiling.tiles_down() * tiling.tiles_across()),
        point_cycles_(layout_.point_panels.floats() / gemm::kProductsPerCycle) {
    layout_.is_streamed ? reserve_for_streaming() : reserve_for_kept_filter();
    zeros_ = scratch.reserve<float>(tiling.channels);
    has_overflown_ = scratch.reserve<std::atomic<bool>>(1);
    packed_inputs = {{1, filter_packing(tiling), layout_.is_streamed}};
    table_bytes = 2 * product_.table_bytes() + direct_.table_bytes();
  }

  void run(const Operands& operands) const override {
    const Epilogue epilogue = epilogue_.bind(operands);
    const auto* const packed = static_cast<const float*>(
        layout_.is_streamed ? operands.inputs.back() : operands.inputs[1]);
    const auto run_direct = [&](const uint8_t* marks) {
      float* const fresh = slots_.in(operands);
      if (layout_.is_streamed) gemm::pack(layout_.direct_panels, 0, operands.in<float>(1), fresh);
      direct_.run(operands, operands.in<float>(0),
                  layout_.is_streamed ? fresh : packed + layout_.direct, epilogue,
                  operands.out<float>(), marks);
    };
    const auto& bound = *reinterpret_cast<const ErrorBound*>(packed);
    if (!bound.usable) return run_direct(nullptr);
    std::atomic<bool>& has_overflown = *has_overflown_.in(operands);
    pace::run_whole([&] { has_overflown = false; });
    const int marked = screen_.run(operands, bound, packed + layout_.channel_scales);
    // Computing the marked pixels twice would cost more than the others save.
    if (marked > tiling_.out_pixels() / 2) return run_direct(nullptr);
    run_tiles(operands, epilogue);
    if (marked > 0 || has_overflown) run_direct(screen_.marks(operands));
  }

 private:
  // Each point has a slot for a chunk's rows.
  [[nodiscard]] int slot_for(int columns) const { return point_stride(chunk_ * columns); }
  [[nodiscard]] int spare_slots() const { return layout_.is_streamed ? 0 : shared_ ? points_ : 1; }

  KESTREL_COLD void reserve_for_kept_filter() {
    const int widest = std::max(tiling_.channels, tiling_.columns());
    const int threads = threads_for(points_ * point_cycles_ * tiles_);
    shared_ = threads > 1 && tiles_ < threads * kShortestChunk / 2;
    int chunks = ceil_div(tiles_, std::max(kShortestChunk, kChunkFloats / points_ / widest));
    if (!shared_) chunks = round_up(chunks, threads);
    chunk_ = round_up(ceil_div(tiles_, chunks), gemm::kTileRows);
    // One thread writes each product over the inputs of the point before.
    slot_ = slot_for(widest);
    slots_ = scratch.reserve<float>(int64_t{slot_} * (points_ + spare_slots()),
                                    shared_ ? 1 : thread_count());
  }

  // The slots are also where the filter is packed for the direct kernel.
  KESTREL_COLD void reserve_for_streaming() {
    shared_ = true;
    const int longest =
        std::max(2 * kShortestChunk, kStreamedChunkFloats / points_ / tiling_.channels);
    chunk_ = ceil_div(tiles_, ceil_div(tiles_, std::min(longest, 8 * kShortestChunk)));
    slot_ = slot_for(tiling_.channels);
    slots_ =
        scratch.reserve<float>(std::max(int64_t{slot_} * points_, layout_.direct_panels.floats()));
    const gemm::Panels& widest = last_product_.panels();
    group_filter_ = scratch.reserve<float>(point_stride(widest) * points_, thread_count());
    group_sums_ = scratch.reserve<float>(slot_for(widest.columns()) * points_, thread_count());
  }

  // Marks the tiles whose sums overflow.
  void run_tiles(const Operands& operands, const Epilogue& epilogue) const {
    simd::fill_row(zeros_.in(operands), 0.0F, tiling_.channels);
    const auto run_chunks = [&](int begin, int end, int thread) {
      for (int first = begin * chunk_; first < end * chunk_; first += chunk_) {
        run_chunk(operands, epilogue, {first, std::min(first + chunk_, tiles_)}, thread);
      }
    };
    const int chunks = ceil_div(tiles_, chunk_);
    shared_ ? run_chunks(0, chunks, 0)
            : parallel_for(chunks, points_ * point_cycles_ * chunk_, run_chunks);
  }

  void run_chunk(const Operands& operands, const Epilogue& epilogue, Range tiles,
                 int thread) const {
    const int count = tiles.size();
    const int channels = tiling_.channels;
    const int columns = tiling_.columns();
    const auto stage = [&](int items, int64_t cycles, FunctionRef<void(int, int)> item) {
      const auto each = [&](int begin, int end, int worker) {
        for (int i = begin; i < end; ++i) item(i, worker);
      };
      shared_ ? parallel_for(items, cycles, each) : each(0, items, thread);
    };
    float* const products = slots_.in(operands, thread);
    float* const inputs = products + spare_slots() * slot_;

    stage(count, points_ * channels, [&](int i, int) {
      read_tile(tiling_, corner_of(tiles.begin + i), operands.in<float>(0), zeros_.in(operands),
                inputs + i * channels, slot_);
    });
    if (layout_.is_streamed) {
      const int groups = columns / kGroupColumns;
      return stage(groups, points_ * (count + 6) * point_cycles_ / groups, [&](int i, int worker) {
        run_group(operands, epilogue, tiles, i * kGroupColumns, worker);
      });
    }
    stage(points_, count * point_cycles_, [&](int point, int) {
      product_.run(inputs + point * slot_, count,
                   operands.in<float>(1) + layout_.points + point * point_stride(product_.panels()),
                   {}, products + point * slot_);
    });
    stage(count, points_ * columns, [&](int i, int) {
      write(operands, epilogue, tiles.begin + i, {0, tiling_.out_channels}, products + i * columns,
            slot_);
    });
  }

  // The last group also takes the columns that would not fill another.
  void run_group(const Operands& operands, const Epilogue& epilogue, Range tiles, int column,
                 int thread) const {
    const bool is_last = column + 2 * kGroupColumns > tiling_.columns();
    const gemm::DenseProduct& product = is_last ? last_product_ : product_;
    const int width = product.panels().columns();
    const int slot = slot_for(width);
    float* const filter = group_filter_.in(operands, thread);
    float* const sums = group_sums_.in(operands, thread);
    transform_filter(tiling_, operands.in<float>(1) + column, product.panels(), filter);
    for (int point = 0; point < points_; ++point) {
      product.run(slots_.in(operands) + point * slot_, tiles.size(),
                  filter + point * point_stride(product.panels()), {}, sums + point * slot);
    }
    for (int i = 0; i < tiles.size(); ++i) {
      write(operands, epilogue, tiles.begin + i, {column, column + width}, sums + i * width, slot);
    }
  }

  void write(const Operands& operands, const Epilogue& epilogue, int tile, Range channels,
             const float* sums, int slot) const {
    const Corner corner = corner_of(tile);
    if (write_tile(tiling_, corner, channels, sums, slot, epilogue, operands.out<float>())) return;
    screen_.mark_tile(operands, corner);
    *has_overflown_.in(operands) = true;
  }

  [[nodiscard]] Corner corner_of(int tile) const {
    const int across = tiling_.tiles_across();
    const int down = tiling_.tiles_down();
    return {tile / across / down, tile / across % down * tiling_.side,
            tile % across * tiling_.side};
  }

  Tiling tiling_;
  FilterLayout layout_;
  gemm::DenseProduct product_;
  gemm::DenseProduct last_product_;
  gemm::Driver direct_;
  Screen screen_;
  EpilogueBinder epilogue_;
  int points_;
  int tiles_;
  int64_t point_cycles_;
  // With too few tiles to go round, the threads share each stage of a chunk instead.
  bool shared_ = false;
  int chunk_ = 0;
  int slot_ = 0;
  ScratchArray<float> slots_;
  ScratchArray<float> group_filter_;
  ScratchArray<float> group_sums_;
  ScratchArray<float> zeros_;
  ScratchArray<std::atomic<bool>> has_overflown_;
};

}  // namespace

KESTREL_COLD KernelPtr prepare(const Convolution& convolution, const Tiling& tiling) {
  return named("Winograd", std::make_unique<WinogradConvolution>(convolution, tiling));
}

}  // namespace kestrel::winograd
