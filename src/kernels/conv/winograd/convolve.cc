#include "kernels/conv/winograd/convolve.h"

#include <atomic>

#include "kernels/conv/direct.h"
#include "kernels/conv/winograd/filter.h"
#include "kernels/conv/winograd/transforms.h"
#include "kernels/gemm/tiles.h"
#include "runtime/parallel.h"

namespace kestrel::winograd {
namespace {

using namespace simd;

// Tiles go through in chunks. A long one makes fewer passes over the weights, and a short one stays
// in the second-level cache.
constexpr int kChunkFloats = 96 << 10;
constexpr int kShortestChunk = 24;

// The first window of a tile.
struct Corner {
  int image;
  int y;
  int x;
};

// Writes a tile's channels at each point, `point_step` floats apart.
template <int Points>
void transform_input(const Plan& plan, const float* in, Corner corner, const float* zeros,
                     float* to, int point_step) {
  const Track& height = plan.height;
  const Track& width = plan.width;
  const int channels = plan.channels;
  std::array<std::array<const float*, Points>, Points> columns;
  for (int row = 0; row < Points; ++row) {
    const int y = corner.y - height.pad + row;
    for (int column = 0; column < Points; ++column) {
      const int x = corner.x - width.pad + column;
      const bool inside = y >= 0 && y < height.in && x >= 0 && x < width.in;
      columns[column][row] =
          inside ? in + ((corner.image * height.in + y) * width.in + x) * channels : zeros;
    }
  }
  const InputTransform<Points> transform;
  std::array<Line<Points>, Points> rows;
  for (int next = 0; next < channels; next += 4) {
    const int channel = std::min(next, channels - 4);
#pragma clang loop unroll(disable)
    for (int column = 0; column < Points; ++column) {
      Line<Points> line;
      unroll<Points>([&](int i) { line[i] = load(columns[column][i] + channel); });
      line = transform(line);
      F32* slot = &rows[0][column];
      pin(slot);
      unroll<Points>([&](int i) { slot[i * Points] = line[i]; });
    }
    float* out = to + channel;
#pragma clang loop unroll(disable)
    for (const Line<Points>& row : rows) {
      const Line<Points> line = transform(row);
      unroll<Points>([&](int i) {
        store(out, line[i]);
        pin(out += point_step);
      });
    }
  }
}

// Where the outputs of one phase of a tile go.
struct Targets {
  Range rows;  // those that lie inside the result
  Range columns;
  int pixel;  // of the first of them
  int row_step;
  int column_step;
};

Targets targets_of(const Plan& plan, Corner corner, int phase_y, int phase_x) {
  const int step = plan.phases;
  const int y = corner.y * step + phase_y - plan.height.skipped;
  const int x = corner.x * step + phase_x - plan.width.skipped;
  const auto inside = [&](int start, int count) {
    const bool whole = start + (plan.side - 1) * step < count;
    return Range{start < 0 ? 1 : 0, whole ? plan.side : ceil_div(count - start, step)};
  };
  const int first_row = corner.image * plan.height.out + (y < 0 ? y + step : y);
  return {inside(y, plan.height.out), inside(x, plan.width.out),
          first_row * plan.width.out + (x < 0 ? x + step : x), step * plan.width.out, step};
}

// Returns whether all sums are finite.
template <int Points, int Side>
bool transform_output(const float* from, int point_step, int channels, const Targets& targets,
                      const Epilogue& epilogue, float* out) {
  // A column outside the result is finished like the nearest inside it, and is not stored.
  std::array<int, Side> offsets;
  const auto [first, end] = targets.columns;
  unroll<Side>(
      [&](int i) { offsets[i] = (std::clamp(i, first, end - 1) - first) * targets.column_step; });
  const OutputTransform<Points, Side> transform;
  std::array<Line<Points>, Side> rows;
  F32 total{};
  for (int next = 0; next < channels; next += 4) {
    const int channel = std::min(next, channels - 4);
#pragma clang loop unroll(disable)
    for (int column = 0; column < Points; ++column) {
      Line<Points> line;
      const float* in = from + column * point_step + channel;
      unroll<Points>([&](int i) {
        if (i > 0) pin(in += Points * point_step);
        line[i] = load(in);
      });
      const Line<Side> reduced = transform(line);
      F32* slot = &rows[0][column];
      pin(slot);
      unroll<Side>([&](int i) { slot[i * Points] = reduced[i]; });
    }
#pragma clang loop unroll(disable)
    for (int row = targets.rows.begin, pixel = targets.pixel; row < targets.rows.end;
         ++row, pixel += targets.row_step) {
      const Line<Side> line = transform(rows[row]);
      std::array<std::array<F32, 1>, Side> sums;
      F32 row_total = line[0];
      unroll<Side>([&](int i) {
        if (i > 0) row_total += line[i];
        sums[i][0] = line[i];
      });
      total += row_total;
      const auto pixel_of = [&](int i) { return pixel + offsets[i]; };
      epilogue.finish(sums, channel, pixel_of);
      unroll<Side>([&](int i) {
        if (i == 0 ? first == 0 : i < end)
          store(out + pixel_of(i) * channels + channel, sums[i][0]);
      });
    }
  }
  return !any(total * 0.0F != 0.0F);
}

auto output_kernel(const Plan& plan) {
  if (plan.line() == 4) return plan.side == 2 ? transform_output<4, 2> : transform_output<4, 3>;
  return plan.side == 2   ? transform_output<6, 2>
         : plan.side == 4 ? transform_output<6, 4>
                          : transform_output<6, 5>;
}

class WinogradConvolution final : public Kernel {
 public:
  WinogradConvolution(const Convolution& convolution, const Plan& plan)
      : plan_(plan),
        layout_(plan),
        product_(layout_.point_panels),
        direct_(direct_driver(convolution, scratch)),
        epilogue_(convolution.epilogue, plan.out_channels, scratch),
        points_(plan.line() * plan.line()),
        tiles_(plan.batch * plan.tiles_down() * plan.tiles_across()),
        point_cycles_(layout_.point_panels.floats() / gemm::kProductsPerCycle) {
    const int widest = std::max(plan.channels, plan.columns());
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
    zeros_ = scratch.reserve<float>(plan.channels);
    packed_inputs = {{1, filter_packing(plan)}};
    table_bytes = product_.table_bytes() + direct_.table_bytes();
  }

  void run(const Operands& operands) const override {
    const Epilogue epilogue = epilogue_.bind(operands);
    fill_row(zeros_.in(operands), 0.0F, plan_.channels);
    std::atomic<bool> finite = true;
    const auto run_chunks = [&](int begin, int end, int thread) {
      for (int first = begin * chunk_; first < end * chunk_ && finite; first += chunk_) {
        if (!run_chunk(operands, epilogue, first, thread)) finite = false;
      }
    };
    const int chunks = ceil_div(tiles_, chunk_);
    shared_ ? run_chunks(0, chunks, 0)
            : parallel_for(chunks, points_ * point_cycles_ * chunk_, run_chunks);
    if (finite) return;
    direct_.run(operands, operands.in<float>(0), operands.in<float>(1) + layout_.direct, epilogue,
                operands.out<float>());
  }

 private:
  [[nodiscard]] int spare_slots() const { return shared_ ? points_ : 1; }

  // Returns whether all sums are finite.
  bool run_chunk(const Operands& operands, const Epilogue& epilogue, int first, int thread) const {
    const int count = std::min(chunk_, tiles_ - first);
    const int channels = plan_.channels;
    const int columns = plan_.columns();
    const int across = plan_.tiles_across();
    const int down = plan_.tiles_down();
    const auto corner_of = [&](int tile) {
      return Corner{tile / across / down, tile / across % down * plan_.side,
                    tile % across * plan_.side};
    };
    const auto stage = [&](int items, int64_t cycles, FunctionRef<void(int)> item) {
      const auto each = [&](int begin, int end, int) {
        for (int i = begin; i < end; ++i) item(i);
      };
      shared_ ? parallel_for(items, cycles, each) : each(0, items, 0);
    };
    float* const products = slots_.in(operands, thread);
    float* const inputs = products + spare_slots() * slot_;

    const auto read = plan_.line() == 4 ? transform_input<4> : transform_input<6>;
    stage(count, points_ * channels, [&](int i) {
      read(plan_, operands.in<float>(0), corner_of(first + i), zeros_.in(operands),
           inputs + i * channels, slot_);
    });
    stage(points_, count * point_cycles_, [&](int point) {
      product_.run(inputs + point * slot_, count,
                   operands.in<float>(1) + point * layout_.point_panels.floats(), {},
                   products + point * slot_);
    });
    const auto write = output_kernel(plan_);
    std::atomic<bool> finite = true;
    stage(count, points_ * columns, [&](int i) {
      const Corner corner = corner_of(first + i);
      const float* from = products + i * columns;
      for (int y = 0; y < plan_.phases; ++y) {
        for (int x = 0; x < plan_.phases; ++x, from += plan_.out_channels) {
          const Targets targets = targets_of(plan_, corner, y, x);
          if (targets.rows.size() <= 0 || targets.columns.size() <= 0) continue;
          if (!write(from, slot_, plan_.out_channels, targets, epilogue, operands.out<float>())) {
            finite = false;
          }
        }
      }
    });
    return finite;
  }

  Plan plan_;
  FilterLayout layout_;
  gemm::DenseProduct product_;
  gemm::Driver direct_;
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
};

}  // namespace

KernelPtr prepare(const Convolution& convolution, const Plan& plan) {
  return std::make_unique<WinogradConvolution>(convolution, plan);
}

}  // namespace kestrel::winograd
