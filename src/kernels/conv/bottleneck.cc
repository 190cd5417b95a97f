#include "kernels/conv/bottleneck.h"

#include "kernels/conv/depthwise.h"
#include "kernels/gemm/matmul.h"
#include "kernels/gemm/tiles.h"
#include "runtime/parallel.h"

namespace kestrel {
namespace {

constexpr int kTallest = SlidingDepthwise::kTallestFilter;

// A 1x1 layer on rows of `width` pixels.
class RowProduct {
 public:
  RowProduct(const Layer& layer, int width)
      : filter_(packed_weights(layer.filter, layer.in_channels, layer.out_channels, 0)),
        epilogue_(layer.epilogue),
        width_(width) {}

  [[nodiscard]] int64_t cycles() const {
    return filter_.panels.floats() * width_ / gemm::kProductsPerCycle;
  }

  // `row` counts through the whole batch.
  void run(const float* in, int row, float* out) const {
    gemm::multiply_dense(in, width_, filter_, epilogue_.from_pixel(row * width_), out);
  }

 private:
  gemm::PackedMatrix filter_;
  const Epilogue& epilogue_;
  int width_;
};

}  // namespace

bool suits_bottleneck(const Geometry& geometry, int out_channels, int outer_channels) {
  // Each row passes over all weights, and fills few tiles if it is short.
  return SlidingDepthwise::suits(geometry, out_channels) && geometry.height.dilation == 1 &&
         geometry.width.out >= 2 * gemm::kTileRows && geometry.height.out >= 4 * thread_count() &&
         int64_t{out_channels} * outer_channels <= 48 << 10;
}

void convolve_bottleneck(const Geometry& geometry, const std::optional<Layer>& expand,
                         const Layer& depthwise, const std::optional<Layer>& project,
                         const float* in, float* out) {
  const Axis& height = geometry.height;
  const int in_width = geometry.width.in;
  const int out_width = geometry.width.out;
  const SlidingDepthwise slide(geometry, depthwise.filter);
  std::optional<RowProduct> before;
  std::optional<RowProduct> after;
  if (expand) before.emplace(*expand, in_width);
  if (project) after.emplace(*project, out_width);
  const int in_row = in_width * (expand ? expand->in_channels : geometry.channels);
  const int out_row = out_width * (project ? project->out_channels : geometry.channels);

  // Each thread has a ring of expanded rows, which it keeps from one task to the next, and a row
  // for the depthwise result.
  struct Ring {
    alignas(64) std::array<int, kTallest> rows;
  };
  const int slot = round_up(std::max(in_width, out_width) * geometry.channels, 32) + 16;
  const int ring_size = expand ? height.size : 0;
  const int64_t scratch_step = int64_t{slot} * (ring_size + 1);
  const Buffer scratch = Buffer::of<float>(scratch_step * thread_count());
  const Buffer rings = Buffer::of<Ring>(thread_count());
  for (int i = 0; i < thread_count(); ++i) rings.as<Ring>()[i].rows.fill(-1);

  const int64_t cycles = slide.cycles_per_row() + (after ? after->cycles() : 0) +
                         (before ? before->cycles() * std::min(height.stride, height.size) : 0);
  parallel_for(geometry.batch * height.out, cycles, [&](int begin, int end, int thread) {
    float* const slots = scratch.as<float>() + thread * scratch_step;
    auto& held = rings.as<Ring>()[thread].rows;
    const auto input_row = [&](int row) -> const float* {
      if (!before) return in + row * in_row;
      const int place = row % ring_size;
      float* const expanded = slots + (place + 1) * slot;
      if (std::exchange(held[place], row) != row) before->run(in + row * in_row, row, expanded);
      return expanded;
    };
    for (int row = begin; row < end; ++row) {
      const int y = row % height.out;
      const Range taps = height.taps(y);
      SlidingDepthwise::Rows rows;
      for (int i = 0; i < taps.size(); ++i) {
        rows[i] = input_row(row / height.out * height.in + height.position(y, taps.begin + i));
      }
      float* const result = out + row * out_row;
      slide.run_row(rows, y, depthwise.epilogue.from_pixel(row * out_width),
                    after ? slots : result);
      if (after) after->run(slots, row, result);
    }
  });
}

}  // namespace kestrel
