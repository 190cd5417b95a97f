#include "kernels/bytes/bottleneck.h"

#include <optional>

#include "kernels/bytes/band.h"
#include "kernels/bytes/depthwise.h"
#include "runtime/parallel.h"

namespace kestrel {
namespace {

using namespace bytes;

constexpr int kInputsOfLayer = kResultZero + 1;

// Each thread has a row for the depthwise result, and a ring of expanded rows that it keeps from
// one task to the next.
class BottleneckKernel final : public Kernel {
 public:
  KESTREL_COLD BottleneckKernel(std::span<const ByteProduct> layers, int middle)
      : depthwise_(layers[middle], scratch, 1 + middle * kInputsOfLayer) {
    const Geometry& g = depthwise_.geometry;
    if (middle > 0) expand_.emplace(layers[0], *this, 1);
    if (middle + 1 < std::ssize(layers))
      project_.emplace(layers.back(), *this, 1 + (middle + 1) * kInputsOfLayer);
    slot_ = round_up(std::max(g.width.in, g.width.out) * g.channels, 64);
    slots_ = scratch.reserve<uint8_t>(int64_t{slot_} * (g.height.size + 1), thread_count());
    held_rows_ = scratch.reserve<int>(g.height.size, thread_count());
  }

  void run(const Operands& operands) const override {
    Runs runs{{}, depthwise_.bind(operands), {}};
    const Geometry& g = depthwise_.geometry;
    int64_t cycles = depthwise_.cycles_per_pixel();
    if (expand_) {
      runs.expand.emplace(expand_->bind(operands));
      cycles += int64_t{expand_->layout.words} / 4 * g.height.stride * g.width.stride;
    }
    if (project_) {
      runs.project.emplace(project_->bind(operands));
      cycles += project_->layout.words / 4;
    }
    for (int i = 0; i < thread_count(); ++i)
      std::fill_n(held_rows_.in(operands, i), g.height.size, -1);
    parallel_for(g.batch * g.height.out, cycles * g.width.out, [&](int begin, int end, int thread) {
      for (int row = begin; row < end; ++row) run_row(operands, runs, row, thread);
    });
  }

 private:
  struct Runs {
    std::optional<Bands::Run> expand;
    Depthwise::Run depthwise;
    std::optional<Bands::Run> project;
  };

  void run_row(const Operands& operands, const Runs& runs, int row, int thread) const {
    const auto& [batch, channels, depth, height, width] = depthwise_.geometry;
    const auto multiply = [&](const Bands& bands, Bands::Run run, const uint8_t* in, int pixels,
                              uint8_t* out) {
      run.finish.out = out;
      for (int x = 0; x < pixels; x += kBlockRows) {
        bands.multiply_stored(operands, run, in + x * bands.layout.depth,
                              {x, std::min(x + kBlockRows, pixels)},
                              {0, bands.layout.padded_columns}, thread);
      }
    };
    uint8_t* const slots = slots_.in(operands, thread);
    const auto input_row = [&, top = row / height.out * height.in](int y) -> const uint8_t* {
      const uint8_t* const in = operands.in<uint8_t>(0) +
                                (top + y) * width.in * (expand_ ? expand_->layout.depth : channels);
      if (!expand_ || !runs.expand) return in;
      const int place = y % height.size;
      uint8_t* const expanded = slots + (place + 1) * slot_;
      if (std::exchange(held_rows_.in(operands, thread)[place], top + y) != top + y)
        multiply(*expand_, *runs.expand, in, width.in, expanded);
      return expanded;
    };
    uint8_t* const result = operands.out<uint8_t>() +
                            row * width.out * (project_ ? project_->layout.columns : channels);
    Depthwise::Run run = runs.depthwise;
    run.finish.out = project_ ? slots : result;
    depthwise_.run_row(operands, run, input_row, row % height.out, {0, width.out}, 0, thread);
    if (project_ && runs.project) multiply(*project_, *runs.project, slots, width.out, result);
  }

  Depthwise depthwise_;
  std::optional<Bands> expand_;
  std::optional<Bands> project_;
  int slot_ = 0;  // the bytes from one row to the next
  ScratchArray<uint8_t> slots_;
  ScratchArray<int> held_rows_;
};

}  // namespace

KESTREL_COLD KernelPtr prepare_byte_bottleneck(const ByteBottleneck& bottleneck) {
  const int middle = bottleneck.layers[0].is_depthwise ? 0 : 1;
  return named("bytes, row by row", std::make_unique<BottleneckKernel>(bottleneck.layers, middle));
}

}  // namespace kestrel
