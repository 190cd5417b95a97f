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

class WinogradConvolution final : public Kernel {
 public:
  WinogradConvolution(const Convolution& convolution, const Tiling& tiling)
      : tiling_(tiling),
        layout_(tiling),
        product_(layout_.point_panels),
        direct_(direct_driver(convolution, scratch)),
        screen_(tiling, scratch),
        epilogue_(convolution.epilogue, tiling.out_channels, scratch),
        points_(tiling.line() * tiling.line()),
        tiles_(tiling.batch * tiling.tiles_down() * tiling.tiles_across()),
        point_cycles_(layout_.point_panels.floats() / gemm::kProductsPerCycle) {
    const int widest = std::max(tiling.channels, tiling.columns());
    const int threads = threads_for(points_ * point_cycles_ * tiles_);
    shared_ = threads > 1 && tiles_ < threads * kShortestChunk / 2;
    int chunks = ceil_div(tiles_, std::max(kShortestChunk, kChunkFloats / points_ / widest));
    if (!shared_) chunks = round_up(chunks, threads);
    chunk_ = round_up(ceil_div(tiles_, chunks), gemm::kTileRows);

    // Each point has a slot, an odd number of cache lines long so that the points do not evict each
    // other. One thread writes each product over the inputs of the point before.
    slot_ = round_up(chunk_ * widest, 32) + 16;
    slots_ = scratch.reserve<float>(int64_t{slot_} * (points_ + spare_slots()),
                                    shared_ ? 1 : thread_count());
    zeros_ = scratch.reserve<float>(tiling.channels);
    has_overflown_ = scratch.reserve<std::atomic<bool>>(1);
    packed_inputs = {{1, filter_packing(tiling)}};
    table_bytes = product_.table_bytes() + direct_.table_bytes();
  }

  void run(const Operands& operands) const override {
    const Epilogue epilogue = epilogue_.bind(operands);
    const float* const packed = operands.in<float>(1);
    const auto run_direct = [&](const uint8_t* marks) {
      direct_.run(operands, operands.in<float>(0), packed + layout_.direct, epilogue,
                  operands.out<float>(), marks);
    };
    const ErrorBound& bound = *operands.in<ErrorBound>(1);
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
  [[nodiscard]] int spare_slots() const { return shared_ ? points_ : 1; }

  // Marks the tiles whose sums overflow.
  void run_tiles(const Operands& operands, const Epilogue& epilogue) const {
    simd::fill_row(zeros_.in(operands), 0.0F, tiling_.channels);
    const auto run_chunks = [&](int begin, int end, int thread) {
      for (int first = begin * chunk_; first < end * chunk_; first += chunk_) {
        run_chunk(operands, epilogue, first, thread);
      }
    };
    const int chunks = ceil_div(tiles_, chunk_);
    shared_ ? run_chunks(0, chunks, 0)
            : parallel_for(chunks, points_ * point_cycles_ * chunk_, run_chunks);
  }

  void run_chunk(const Operands& operands, const Epilogue& epilogue, int first, int thread) const {
    const int count = std::min(chunk_, tiles_ - first);
    const int channels = tiling_.channels;
    const int columns = tiling_.columns();
    const int across = tiling_.tiles_across();
    const int down = tiling_.tiles_down();
    const auto corner_of = [&](int tile) {
      return Corner{tile / across / down, tile / across % down * tiling_.side,
                    tile % across * tiling_.side};
    };
    const auto stage = [&](int items, int64_t cycles, FunctionRef<void(int)> item) {
      const auto each = [&](int begin, int end, int) {
        for (int i = begin; i < end; ++i) item(i);
      };
      shared_ ? parallel_for(items, cycles, each) : each(0, items, 0);
    };
    float* const products = slots_.in(operands, thread);
    float* const inputs = products + spare_slots() * slot_;

    stage(count, points_ * channels, [&](int i) {
      read_tile(tiling_, corner_of(first + i), operands.in<float>(0), zeros_.in(operands),
                inputs + i * channels, slot_);
    });
    stage(points_, count * point_cycles_, [&](int point) {
      product_.run(inputs + point * slot_, count,
                   operands.in<float>(1) + layout_.points + point * layout_.point_panels.floats(),
                   {}, products + point * slot_);
    });
    stage(count, points_ * columns, [&](int i) {
      const Corner corner = corner_of(first + i);
      if (write_tile(tiling_, corner, products + i * columns, slot_, epilogue,
                     operands.out<float>()))
        return;
      screen_.mark_tile(operands, corner);
      *has_overflown_.in(operands) = true;
    });
  }

  Tiling tiling_;
  FilterLayout layout_;
  gemm::DenseProduct product_;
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
  ScratchArray<float> zeros_;
  ScratchArray<std::atomic<bool>> has_overflown_;
};

}  // namespace

KernelPtr prepare(const Convolution& convolution, const Tiling& tiling) {
  return resumable("Winograd", std::make_unique<WinogradConvolution>(convolution, tiling));
}

}  // namespace kestrel::winograd
