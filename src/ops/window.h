// Checks a kestrel_window and turns it into a Geometry. Ops work on channels-last tensors; other
// layouts are transposed lazily on the way in and out, which cancels between neighbouring ops.
#pragma once

#include "graph/record/value.h"
#include "kernels/window/geometry.h"
#include "kestrel.h"

namespace kestrel {

class Window {
 public:
  // For tensors of `rank` 4 or 5.
  Window(const kestrel_window* window, int rank);

  // These check the rank.
  [[nodiscard]] Shape channels_last(const Shape& shape, const char* name) const;
  [[nodiscard]] Tensor channels_last(const Tensor& x, const char* name) const;
  // Puts a channels-last result into the caller's layout.
  [[nodiscard]] Tensor restore_layout(const Tensor& result) const;

  // `input` is channels-last, and `size` begins with the window's size on each spatial axis, as
  // the shape of a filter does.
  [[nodiscard]] Geometry over(const Shape& input, const Dims& size) const;
  // With the size that the window itself states.
  [[nodiscard]] Geometry over(const Shape& input) const;

  // The channels-last shape of the forward op's result.
  [[nodiscard]] Shape output_shape(const Geometry& geometry, int channels) const;
  // `dy` as channels-last. Fails unless it has the shape of the forward op's result.
  [[nodiscard]] Tensor gradient(const Tensor& dy, const Geometry& geometry, int channels) const;

 private:
  [[nodiscard]] Axis axis(int index, int in, int size) const;
  [[nodiscard]] Dims to_channels_last() const;

  kestrel_window window_;
  int rank_;
};

// For a convolution of `input`, which is channels-last.
void require_filter(const Shape& filter, const Shape& input);

}  // namespace kestrel
