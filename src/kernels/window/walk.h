// The part of each window that lies inside the input. Kernels visit only that, so their work is
// bounded by the tensors and not by the window's size.
#pragma once

#include <vector>

#include "kernels/kernel.h"
#include "kernels/window/geometry.h"
#include "runtime/function_ref.h"

namespace kestrel {

// The taps along one axis, as a loop over the input. Distances count elements.
struct TapLoop {
  int count = 1;
  int stride = 0;
  int offset = 0;  // of the first
  int first = 0;   // its number in the window
};

// For an axis whose positions are `pitch` elements apart.
TapLoop taps_inside(const Axis& axis, int output, int pitch);

// The most taps that any window has inside the input.
inline int most_taps(const Axis& axis) { return std::min(axis.size, axis.in); }

// The windows of one row of outputs. Rows are numbered through the whole batch.
struct RowWindows {
  RowWindows(const Geometry& geometry, int row);

  TapLoop depth;
  TapLoop height;
  int offset;  // of the first input row that they touch
};

inline int out_rows(const Geometry& g) { return g.batch * g.depth.out * g.height.out; }

// Neighbours in a row of outputs whose windows have the same taps inside the input.
struct Span {
  Range outputs;
  TapLoop taps;  // of the first output
  int stride;    // from one output's taps to the next one's
};

std::vector<Span> spans_of_row(const Geometry& geometry);

// The window of one output pixel.
struct PixelWindow {
  int output;  // the offset of the pixel
  int input;   // the offset of its first tap
  TapLoop depth;
  TapLoop height;
  TapLoop width;

  [[nodiscard]] int count() const { return depth.count * height.count * width.count; }

  // Calls body(offset in the input) for each tap, from the last to the first.
  template <class Body>
  [[gnu::always_inline]] void for_each_tap(const Body& body) const {
#pragma nounroll
    for (int i = depth.count - 1; i >= 0; --i) {
#pragma nounroll
      for (int j = height.count - 1; j >= 0; --j) {
        const int row = input + i * depth.stride + j * height.stride;
#pragma nounroll
        for (int k = width.count - 1; k >= 0; --k) body(row + k * width.stride);
      }
    }
  }
};

// What one thread takes whole. Windows of different images share no input.
enum class Share : uint8_t { kRows, kImages };

// Visits every window, in parallel. The forward op's result is not empty.
class WindowWalk {
 public:
  explicit WindowWalk(const Geometry& geometry)
      : geometry_(geometry), spans_(spans_of_row(geometry)) {}

  [[nodiscard]] const Geometry& geometry() const { return geometry_; }
  [[nodiscard]] std::span<const Span> spans() const { return spans_; }

  // Calls body(span) for the spans of some outputs of a row, which are cut to those.
  template <class Body>
  [[gnu::always_inline]] void for_each_span(Range outputs, const Body& body) const {
    for (const Span* next = span_at(outputs.begin); outputs.size() > 0; ++next) {
      Span span = *next;
      span.taps.offset += (outputs.begin - span.outputs.begin) * span.stride;
      span.outputs = {outputs.begin, std::min(outputs.end, span.outputs.end)};
      outputs.begin = span.outputs.end;
      body(span);
    }
  }

  void for_each(Share share, FunctionRef<void(const PixelWindow&)> body) const;

 private:
  [[nodiscard]] const Span* span_at(int output) const;

  Geometry geometry_;
  std::vector<Span> spans_;
};

// The kernel that calls `body(walk, operands)`.
template <class Body>
KernelPtr make_window_kernel(const Geometry& geometry, Body body, Scratch scratch = {}) {
  WindowWalk walk(geometry);
  const auto table_bytes = static_cast<int64_t>(walk.spans().size_bytes());
  KernelPtr kernel =
      make_kernel([body, walk = std::move(walk)](const Operands& io) { body(walk, io); }, scratch);
  kernel->table_bytes = table_bytes;
  return kernel;
}

}  // namespace kestrel
