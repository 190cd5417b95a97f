#include "kernels/conv/direct.h"

#include <numeric>
#include <vector>

#include "kernels/gemm/driver.h"
#include "kernels/gemm/matmul.h"

namespace kestrel {
namespace {

// Evenly spaced results along one axis that all have the same taps.
struct Span {
  int first_result;
  int results;
  int first_tap;
  int taps;
  int source;  // where the first tap of the first result reads
};

// One axis of a convolution, forward or transposed.
struct Sweep {
  int source_size;
  int result_size;
  int filter_size;
  int result_step;        // between the results of a span
  int source_per_result;  // between what they read
  int tap_step;           // between the taps of a span
  int source_per_tap;
  std::vector<Span> spans{};

  void add(int result, int first_tap, int taps, int source) {
    if (taps == 0) first_tap = source = 0;
    if (!spans.empty()) {
      Span& last = spans.back();
      if (last.first_tap == first_tap && last.taps == taps &&
          last.first_result + last.results * result_step == result) {
        ++last.results;
        return;
      }
    }
    spans.push_back({result, 1, first_tap, taps, source});
  }
};

Sweep forward(const Axis& axis) {
  Sweep sweep{axis.in, axis.out, axis.size, 1, axis.stride, 1, axis.dilation};
  for (int output = 0; output < axis.out; ++output) {
    const Range taps = axis.taps(output);
    sweep.add(output, taps.begin, taps.size(), axis.position(output, taps.begin));
    // All outputs between those that touch the two pads are alike.
    if (taps.size() == axis.size) {
      const int last = axis.outputs(axis.size - 1).end - 1;
      sweep.spans.back().results += last - std::exchange(output, last);
    }
  }
  return sweep;
}

// The inputs that are a stride apart form a phase, and are reached by the same taps.
Sweep backward(const Axis& axis) {
  const int common = std::gcd(axis.stride, axis.dilation);
  const int tap_step = axis.stride / common;
  const int fall = axis.dilation / common;
  Sweep sweep{axis.out, axis.in, axis.size, axis.stride, 1, tap_step, -fall};
  for (int phase = 0; phase < std::min(axis.stride, axis.in); ++phase) {
    const auto distance = [&](int tap) { return phase + axis.pad - tap * axis.dilation; };
    int tap = 0;
    while (tap < axis.size && distance(tap) % axis.stride != 0) ++tap;
    const int taps = ceil_div(axis.size - tap, tap_step);
    int output = taps > 0 ? distance(tap) / axis.stride : 0;
    for (int input = phase; input < axis.in; input += axis.stride, ++output) {
      // Tap number i of the phase comes from `output - i * fall`, which must exist.
      const int begin = std::max(0, ceil_div(output - axis.out + 1, fall));
      const int end = std::min(taps, ceil_div(output + 1, fall));
      if (begin < end) {
        sweep.add(input, tap + begin * tap_step, end - begin, output - begin * fall);
      } else {
        sweep.add(input, 0, 0, 0);
      }
    }
  }
  return sweep;
}

gemm::Block block_of(const std::array<Sweep, 3>& sweeps, const std::array<const Span*, 3>& spans,
                     int batch, int channels) {
  // How far one step along the current axis moves in the source, the result and the filter.
  int source = channels;
  int pixel = 1;
  int filter = channels;
  for (const Sweep& sweep : sweeps) {
    source *= sweep.source_size;
    pixel *= sweep.result_size;
    filter *= sweep.filter_size;
  }
  const bool empty = std::ranges::any_of(spans, [](const Span* span) { return span->taps == 0; });
  gemm::Block block;
  block.rows.add(batch, {source, pixel});
  for (int axis = 0; axis < 3; ++axis) {
    const Sweep& sweep = sweeps[axis];
    const Span& span = *spans[axis];
    source /= sweep.source_size;
    pixel /= sweep.result_size;
    filter /= sweep.filter_size;
    block.left_offset += span.source * source;
    block.first_pixel += span.first_result * pixel;
    block.right_row += span.first_tap * filter;
    // A step that is never taken may be too large to multiply.
    if (span.results > 1) {
      block.rows.add(span.results,
                     {empty ? 0 : sweep.source_per_result * source, sweep.result_step * pixel});
    }
    if (span.taps > 1 && !empty) {
      block.terms.add(span.taps, {sweep.source_per_tap * source, sweep.tap_step * filter});
    }
  }
  block.terms.add(empty ? 0 : channels, {1, 1});
  return block;
}

void run(const Convolution& convolution, Sweep (*sweep)(const Axis&), int source_channels,
         const gemm::PackedMatrix& filter) {
  const Geometry& geometry = convolution.geometry;
  const std::array sweeps{sweep(geometry.depth), sweep(geometry.height), sweep(geometry.width)};
  std::vector<gemm::Block> blocks;
  blocks.reserve(sweeps[0].spans.size() * sweeps[1].spans.size() * sweeps[2].spans.size());
  for (const Span& z : sweeps[0].spans) {
    for (const Span& y : sweeps[1].spans) {
      for (const Span& x : sweeps[2].spans) {
        blocks.push_back(block_of(sweeps, {&z, &y, &x}, geometry.batch, source_channels));
      }
    }
  }
  gemm::multiply(convolution.in, blocks, filter, convolution.epilogue, convolution.out);
}

}  // namespace

void convolve_direct(const Convolution& convolution) {
  const Geometry& geometry = convolution.geometry;
  run(convolution, forward, geometry.channels,
      packed_weights(convolution.filter, geometry.taps() * geometry.channels,
                     convolution.out_channels, 0));
}

void convolve_transposed_direct(const Convolution& convolution) {
  const Geometry& geometry = convolution.geometry;
  run(convolution, backward, convolution.out_channels,
      packed_weights(convolution.filter, geometry.taps() * convolution.out_channels,
                     geometry.channels, geometry.taps()));
}

}  // namespace kestrel
