#include "kernels/simd.h"
#include "kernels/window/convolution_gradients.h"
#include "runtime/parallel.h"

namespace kestrel {
namespace {

using namespace simd;

// Adds what a row of outputs gives a row of the input, through one row of the filter.
[[gnu::noinline]] void add_row(const Axis& width, int channels, const float* dy,
                               const float* filter, float* dx) {
  for (int tap = 0; tap < width.size; ++tap, filter += channels) {
    const Range outputs = width.outputs(tap);
    if (outputs.size() == 0) continue;
    const int stride = outputs.size() > 1 ? width.stride * channels : 0;
    const float* const first_from = dy + outputs.begin * channels;
    float* const first_to = dx + width.position(outputs.begin, tap) * channels;
    const auto add = [&](int channel, int lanes) __attribute__((always_inline)) {
      const F32 weights = load(filter + channel);
      const float* from = first_from + channel;
      float* to = first_to + channel;
#pragma clang loop unroll(disable)
      for (int count = outputs.size(); count > 0; --count, from += channels, to += stride) {
        store_lanes(to, madd(load(from), weights, load(to)), lanes);
      }
    };
    int channel = 0;
    for (; channel + 4 <= channels; channel += 4) add(channel, 4);
    if (channel < channels) add(channel, channels - channel);
  }
}

void add_rows(const Geometry& g, const float* dy, const float* filter, float* dx) {
  const Axis& height = g.height;
  const int length = g.width.in * g.channels;
  const int out_length = g.width.out * g.channels;
  const int64_t cycles = length / 4 + int64_t{out_length} * g.taps() / height.stride / 2;
  RowParts(g.batch * height.in, g.width.in, cycles).for_each([&](int row, Range part, int) {
    // To this part of the row, what comes before it is padding.
    Axis width = g.width;
    width.in = part.size();
    width.pad += part.begin;
    float* const to = dx + row * length + part.begin * g.channels;
    fill_row(to, 0.0F, part.size() * g.channels);
    for (int tap = 0; tap < height.size; ++tap) {
      const int distance = row % height.in - height.position(0, tap);
      const int output = distance / height.stride;
      if (distance < 0 || output * height.stride != distance || output >= height.out) continue;
      add_row(width, g.channels, dy + (row / height.in * height.out + output) * out_length,
              filter + tap * g.width.size * g.channels, to);
    }
  });
}

}  // namespace

KESTREL_COLD KernelPtr prepare_depthwise_input_gradient(const Geometry& geometry) {
  return make_kernel([geometry](const Operands& operands) {
    add_rows(geometry, operands.in<float>(0), operands.in<float>(1), operands.out<float>());
  });
}

}  // namespace kestrel
