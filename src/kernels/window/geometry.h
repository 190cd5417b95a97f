// How a window moves over a channels-last tensor. One geometry serves every convolution, pooling
// and dilation, in two and three dimensions, with their gradients.
#pragma once

#include <algorithm>
#include <array>

#include "runtime/shape.h"

namespace kestrel {

// No position in a geometry is further than this from the input's start, so two of them can be
// added. A position times a stride in memory is safe only for positions inside the input.
inline constexpr int kMaxWindowReach = (1 << 30) - 1;

// `stride` is 1 if there is only one output, and `dilation` is 1 if there is only one tap.
struct Axis {
  int in = 1;
  int out = 1;
  int size = 1;
  int stride = 1;
  int dilation = 1;
  int pad = 0;  // before the input

  // Whether each output is the input in its place.
  [[nodiscard]] bool is_pointwise() const {
    return size == 1 && stride == 1 && pad == 0 && in == out;
  }

  // Where in the input a tap of an output's window falls.
  [[nodiscard]] int position(int output, int tap) const {
    return output * stride - pad + tap * dilation;
  }

  // Ceil rounding can leave the last window hanging over the input, so the trailing pad follows
  // from the output size. It is negative if the windows stop short of the input's end.
  [[nodiscard]] int trailing_pad() const { return position(out - 1, size - 1) + 1 - in; }

  // The taps of an output's window that fall inside the input. There may be none.
  [[nodiscard]] Range taps(int output) const { return inside(position(output, 0), dilation, size); }

  // The outputs for which a tap falls inside the input.
  [[nodiscard]] Range outputs(int tap) const { return inside(position(0, tap), stride, out); }

  // The inputs from the first that some outputs reach to the last. It may be empty.
  [[nodiscard]] Range inputs(Range outputs) const {
    return {std::clamp(position(outputs.begin, 0), 0, in),
            std::clamp(position(outputs.end - 1, size - 1) + 1, 0, in)};
  }

  // The outputs from this one on that have its taps: until the next tap enters the input or leaves
  // it. So an axis has at most two such runs for each tap, however long it or its padding is.
  [[nodiscard]] Range run_from(int output) const {
    int end = out;
    for (const int edge : {0, in}) {
      const int before = std::min(size, ceil_div(edge - position(output, 0), dilation));
      if (before > 0) end = std::min(end, ceil_div(edge - position(0, before - 1), stride));
    }
    return {output, end};
  }

 private:
  [[nodiscard]] Range inside(int start, int spacing, int count) const {
    const int begin = std::max(0, ceil_div(-start, spacing));
    const int end = std::min(count, ceil_div(in - start, spacing));
    return begin < end ? Range{begin, end} : Range{};
  }
};

// A two-dimensional window has the default `depth`.
struct Geometry {
  int batch = 1;
  int channels = 1;  // of the input
  Axis depth;
  Axis height;
  Axis width;

  [[nodiscard]] std::array<Axis, 3> axes() const { return {depth, height, width}; }
  // Kernels run along rows, so an image that is one pixel wide is better seen as one row.
  [[nodiscard]] Geometry with_long_rows() const {
    const bool is_column = width.in == 1 && width.is_pointwise();
    return is_column ? Geometry{batch, channels, depth, width, height} : *this;
  }
  [[nodiscard]] int in_pixels() const { return batch * depth.in * height.in * width.in; }
  [[nodiscard]] int out_pixels() const { return batch * depth.out * height.out * width.out; }
  // Only for a window that has a filter: that of a pooling may hold more taps than an int.
  [[nodiscard]] int taps() const { return depth.size * height.size * width.size; }
};

}  // namespace kestrel
