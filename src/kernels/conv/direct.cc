#include "kernels/conv/direct.h"

#include <numeric>
#include <vector>

namespace kestrel {
namespace {

// Evenly spaced results along one axis that all have the same taps.
struct TapRun {
  int first_result;
  int results;
  int first_tap;
  int taps;
  int source;  // where the first tap of the first result reads
};

// One axis of a convolution, forward or transposed.
struct AxisRuns {
  int source_size;
  int result_size;
  int filter_size;
  int result_stride;      // between the results of a run
  int source_per_result;  // between what they read
  int tap_stride;         // between the taps of a run
  int source_per_tap;
  std::vector<TapRun> runs{};

  // Neighbouring runs without taps are joined.
  void add(TapRun run) {
    if (run.taps == 0 && !runs.empty()) {
      TapRun& last = runs.back();
      if (last.taps == 0 && last.first_result + last.results * result_stride == run.first_result) {
        last.results += run.results;
        return;
      }
    }
    runs.push_back(run);
  }
};

AxisRuns forward(const Axis& axis) {
  AxisRuns along{axis.in, axis.out, axis.size, 1, axis.stride, 1, axis.dilation};
  for (int output = 0, count = 0; output < axis.out; output += count) {
    count = axis.run_from(output).size();
    const Range taps = axis.taps(output);
    along.add({output, count, taps.begin, taps.size(),
               taps.size() > 0 ? axis.position(output, taps.begin) : 0});
  }
  return along;
}

// The inputs that are a stride apart form a phase, and are reached by the same taps.
AxisRuns backward(const Axis& axis) {
  const int common = std::gcd(axis.stride, axis.dilation);
  const int tap_stride = axis.stride / common;
  const int fall = axis.dilation / common;
  AxisRuns along{axis.out, axis.in, axis.size, axis.stride, 1, tap_stride, -fall};
  for (int phase = 0; phase < std::min(axis.stride, axis.in); ++phase) {
    const auto distance = [&](int tap) { return phase + axis.pad - tap * axis.dilation; };
    int tap = 0;
    while (tap < axis.size && distance(tap) % axis.stride != 0) ++tap;
    const int taps = ceil_div(axis.size - tap, tap_stride);
    const int inputs = ceil_div(axis.in - phase, axis.stride);
    if (taps == 0) {
      along.add({phase, inputs, 0, 0, 0});
      continue;
    }
    // With its taps in reverse, a phase is a window that slides over the outputs.
    const int last_tap = tap + (taps - 1) * tap_stride;
    const Axis sliding{axis.out, inputs, taps, 1, fall, -distance(last_tap) / axis.stride};
    for (const TapRun& run : forward(sliding).runs) {
      const int input = phase + run.first_result * axis.stride;
      const int last = run.first_tap + run.taps - 1;
      along.add(run.taps == 0 ? TapRun{input, run.results, 0, 0, 0}
                              : TapRun{input, run.results, last_tap - last * tap_stride, run.taps,
                                       run.source + (run.taps - 1) * fall});
    }
  }
  return along;
}

gemm::Block block_of(const std::array<AxisRuns, 3>& axes, const std::array<const TapRun*, 3>& runs,
                     int batch, int channels) {
  // How far one place along the current axis moves in the source, the result and the filter.
  int source = channels;
  int pixel = 1;
  int filter = channels;
  for (const AxisRuns& along : axes) {
    source *= along.source_size;
    pixel *= along.result_size;
    filter *= along.filter_size;
  }
  const bool empty = std::ranges::any_of(runs, [](const TapRun* run) { return run->taps == 0; });
  gemm::Block block;
  block.rows.add(batch, {source, pixel});
  for (int axis = 0; axis < 3; ++axis) {
    const AxisRuns& along = axes[axis];
    const TapRun& run = *runs[axis];
    source /= along.source_size;
    pixel /= along.result_size;
    filter /= along.filter_size;
    block.left_offset += run.source * source;
    block.first_pixel += run.first_result * pixel;
    block.right_row += run.first_tap * filter;
    // A stride that is never taken may be too large to multiply.
    if (run.results > 1) {
      block.rows.add(run.results,
                     {empty ? 0 : along.source_per_result * source, along.result_stride * pixel});
    }
    if (run.taps > 1 && !empty) {
      block.terms.add(run.taps, {along.source_per_tap * source, along.tap_stride * filter});
    }
  }
  block.terms.add(empty ? 0 : channels, {1, 1});
  return block;
}

class DirectConvolution final : public Kernel {
 public:
  explicit DirectConvolution(const Convolution& convolution)
      : driver_(direct_driver(convolution, scratch)),
        epilogue_(convolution.epilogue, convolution.result_channels(), scratch) {
    const bool transposed = convolution.kind == ConvolutionKind::kTransposed;
    packed_inputs = {
        {1, gemm::packing(driver_.panels(), transposed ? convolution.geometry.taps() : 0)}};
    table_bytes = driver_.table_bytes();
  }

  void run(const Operands& operands) const override {
    driver_.run(operands, operands.in<float>(0), operands.in<float>(1), epilogue_.bind(operands),
                operands.out<float>());
  }

 private:
  gemm::Driver driver_;
  EpilogueBinder epilogue_;
};

}  // namespace

gemm::Driver direct_driver(const Convolution& convolution, Scratch& scratch) {
  const Geometry& geometry = convolution.geometry;
  const bool transposed = convolution.kind == ConvolutionKind::kTransposed;
  const int source_channels = transposed ? convolution.out_channels : geometry.channels;
  const auto runs_of = transposed ? backward : forward;
  const std::array axes{runs_of(geometry.depth), runs_of(geometry.height), runs_of(geometry.width)};
  std::vector<gemm::Block> blocks;
  blocks.reserve(axes[0].runs.size() * axes[1].runs.size() * axes[2].runs.size());
  for (const TapRun& z : axes[0].runs) {
    for (const TapRun& y : axes[1].runs) {
      for (const TapRun& x : axes[2].runs) {
        blocks.push_back(block_of(axes, {&z, &y, &x}, geometry.batch, source_channels));
      }
    }
  }
  const gemm::Panels panels(geometry.taps() * source_channels, convolution.result_channels());
  return {std::move(blocks), panels, scratch};
}

KESTREL_COLD KernelPtr prepare_direct(const Convolution& convolution) {
  return named("direct", std::make_unique<DirectConvolution>(convolution));
}

}  // namespace kestrel
