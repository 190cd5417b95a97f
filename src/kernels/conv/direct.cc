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

  void add(int result, int first_tap, int taps, int source) {
    if (taps == 0) first_tap = source = 0;
    if (!runs.empty()) {
      TapRun& last = runs.back();
      if (last.first_tap == first_tap && last.taps == taps &&
          last.first_result + last.results * result_stride == result) {
        ++last.results;
        return;
      }
    }
    runs.push_back({result, 1, first_tap, taps, source});
  }
};

AxisRuns forward(const Axis& axis) {
  AxisRuns along{axis.in, axis.out, axis.size, 1, axis.stride, 1, axis.dilation};
  for (int output = 0; output < axis.out; ++output) {
    const Range taps = axis.taps(output);
    along.add(output, taps.begin, taps.size(), axis.position(output, taps.begin));
    // All outputs between those that touch the two pads are alike.
    if (taps.size() == axis.size) {
      const int last = axis.outputs(axis.size - 1).end - 1;
      along.runs.back().results += last - std::exchange(output, last);
    }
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
    int output = taps > 0 ? distance(tap) / axis.stride : 0;
    for (int input = phase; input < axis.in; input += axis.stride, ++output) {
      // Tap number i of the phase comes from `output - i * fall`, which must exist.
      const int begin = std::max(0, ceil_div(output - axis.out + 1, fall));
      const int end = std::min(taps, ceil_div(output + 1, fall));
      if (begin < end) {
        along.add(input, tap + begin * tap_stride, end - begin, output - begin * fall);
      } else {
        along.add(input, 0, 0, 0);
      }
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
