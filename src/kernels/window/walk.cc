#include "kernels/window/walk.h"

#include "runtime/parallel.h"

namespace kestrel {

// A stride that is never taken is 0, since it need not fit an int.
TapLoop taps_inside(const Axis& axis, int output, int pitch) {
  const Range taps = axis.taps(output);
  if (taps.size() == 0) return {.count = 0};
  return {.count = taps.size(),
          .stride = taps.size() > 1 ? axis.dilation * pitch : 0,
          .offset = axis.position(output, taps.begin) * pitch,
          .first = taps.begin};
}

RowWindows::RowWindows(const Geometry& g, int row) {
  const int row_pitch = g.width.in * g.channels;
  const int plane_pitch = g.height.in * row_pitch;
  const int plane = row / g.height.out;
  depth = taps_inside(g.depth, plane % g.depth.out, plane_pitch);
  height = taps_inside(g.height, row % g.height.out, row_pitch);
  offset = plane / g.depth.out * g.depth.in * plane_pitch + depth.offset + height.offset;
}

std::vector<Span> spans_of_row(const Geometry& geometry) {
  const Axis& axis = geometry.width;
  std::vector<Span> spans;
  for (int output = 0; output < axis.out; output = spans.back().outputs.end) {
    const TapLoop taps = taps_inside(axis, output, geometry.channels);
    const Range outputs = axis.run_from(output);
    const bool moves = taps.count > 0 && outputs.size() > 1;
    spans.push_back({outputs, taps, moves ? axis.stride * geometry.channels : 0});
  }
  return spans;
}

const Span* WindowWalk::span_at(int output) const {
  if (output == 0) return spans_.data();
  return &*std::ranges::upper_bound(spans_, output, {},
                                    [](const Span& s) { return s.outputs.end; });
}

void WindowWalk::for_each(Share share, FunctionRef<void(const PixelWindow&)> body) const {
  const Geometry& g = geometry_;
  const int width = g.width.out;
  const int pixels = share == Share::kRows ? width : g.depth.out * g.height.out * width;
  const int64_t taps = int64_t{most_taps(g.depth)} * most_taps(g.height) * most_taps(g.width);
  const int64_t cycles = 2 * taps * ceil_div(g.channels, 4) + 20;
  parallel_in_pieces(g.out_pixels() / pixels, pixels, cycles, [&](int item, Range part) {
    for (int pixel = item * pixels + part.begin, left = part.size(); left > 0;) {
      const RowWindows windows(g, pixel / width);
      const Range outputs{pixel % width, std::min(width, pixel % width + left)};
      PixelWindow window{pixel * g.channels, 0, windows.depth, windows.height, {}};
      for_each_span(outputs, [&](const Span& span) {
        window.width = span.taps;
        for (int i = 0; i < span.outputs.size(); ++i, window.output += g.channels) {
          window.input = windows.offset + span.taps.offset + i * span.stride;
          body(window);
        }
      });
      pixel += outputs.size();
      left -= outputs.size();
    }
  });
}

}  // namespace kestrel
