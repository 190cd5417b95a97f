#include "models/tensors/composites.h"

#include <algorithm>
#include <cfloat>
#include <cmath>
#include <numbers>

namespace kestrel::models {

Tensor prelu(In x, Term slope) {
  return is_float(x.dtype()) ? binary(KESTREL_BINARY_PRELU, x, slope) : select(x < 0, x * slope, x);
}

Tensor hard_sigmoid(In x, double slope, double offset) { return clamp(x * slope + offset, 0, 1); }

Tensor hard_swish(In x) { return x * hard_sigmoid(x, 1.0 / 6, 0.5); }

Tensor gelu(In x, bool by_tanh) {
  using std::numbers::sqrt2;
  const Tensor odd = by_tanh ? tanh((x + x * x * x * 0.044715) * (sqrt2 * std::numbers::inv_sqrtpi))
                             : unary(KESTREL_UNARY_ERF, x * (1 / sqrt2));
  return x * 0.5 * (odd + 1);
}

Tensor log_softmax(In x) {
  const Tensor shifted = x - reduce(KESTREL_REDUCE_MAX, x, {-1}, true);
  return shifted - log(sum(exp(shifted), {-1}));
}

Tensors standardize(In x, const Ints& axes, double epsilon, bool centres) {
  const Tensor centre = centres ? mean(x, axes) : Tensor();
  const Tensor centred = centres ? x - centre : x;
  const Tensor deviation = sqrt(mean(square(centred), axes) + epsilon);
  return {centred / deviation, centre, deviation};
}

Tensor range(In start, In increment, int count) {
  if (real_of(increment) == 0) fail("the increment of a range is 0.");
  count = std::max(count, 0);
  if (std::abs(real_of(start)) + std::abs(real_of(increment)) * count < 0x1p53) {
    return progression(start.dtype(), real_of(start), real_of(increment), count);
  }
  return progression(start.dtype(), 0, 1, count) * reshape(increment, {}) + reshape(start, {});
}

Tensor non_zero(In x) {
  const Tensor bools = cast(x, kBool);
  const std::span flags(static_cast<const uint8_t*>(bools.elements()), x.count());
  const int rank = x.rank();
  void* data = nullptr;
  Tensor rows =
      Tensor::create(kInt32, {static_cast<int>(std::ranges::count(flags, 1)), rank}, data);
  const int* const sizes = x.shape().begin();
  auto* row = static_cast<int32_t*>(data);
  for (int i = 0; i < std::ssize(flags); ++i) {
    if (flags[i] == 0) continue;
    for (int axis = rank - 1, rest = i; axis >= 0; rest /= sizes[axis--])
      row[axis] = rest % sizes[axis];
    row += rank;
  }
  return rows;
}

Tensors unique(In x, int axis) {
  Call c;
  return c.give_both(kestrel_unique(c.reads(x), axis_of(axis, x.rank()), c.out, c.second));
}

Tensors top_k(In x, int k) {
  Call c;
  return c.give_both(kestrel_top_k(c(x), k, c.out, c.second));
}

Tensors suppress(In boxes, In scores, int limit, double overlap, double least, double sigma) {
  Call c;
  return c.give_both(kestrel_non_max_suppression(c.reads(boxes), c.reads(scores), limit, overlap,
                                                 least, sigma, c.out, c.second));
}

// An overlap that rounds to the threshold in float32 is not above it.
Tensors suppress_above(In boxes, In scores, int limit, double overlap, double least) {
  const double from = overlap * (1 + 0x1p-24) + DBL_MIN;
  return suppress(from > 1 ? fill(kFloat32, boxes.shape(), 0) : boxes, scores, limit,
                  std::min(from, 1.0), least);
}

Tensor reverse_sequence(In x, In lengths, int batch_axis, int time_axis) {
  const Tensor times = counting(x.size(time_axis), time_axis, x.rank());
  const Tensor ends = along(cast(lengths, kInt32), batch_axis, x.rank());
  const Tensor sources = select(times < ends, ends - 1 - times, times);
  return gather_elements(x, broadcast_to(sources, x.shape()), time_axis);
}

Tensor space_to_depth(In x, int block) {
  const int rows = quotient(x.size(1), block);
  const int columns = quotient(x.size(2), block);
  if (x.rank() != 4 || rows * block != x.size(1) || columns * block != x.size(2)) {
    fail("blocks of %d do not fit %s.", block, x.shape().text().c_str());
  }
  const Tensor blocks = reshape(x, {x.size(0), rows, block, columns, block, x.size(3)});
  return reshape(transpose(blocks, {0, 1, 3, 2, 4, 5}),
                 {x.size(0), rows, columns, block * block * x.size(3)});
}

Tensor depth_to_space(In x, int block, bool is_channel_major) {
  Call c;
  return c.give(
      kestrel_depth_to_space(c(x), block, KESTREL_CHANNELS_LAST, is_channel_major, c.out));
}

Tensor fourier(In x, int length, bool inverse) {
  const Tensor fitted =
      slice_axis(pad_axis(x, -1, 0, std::max(length - x.size(-1), 0)), -1, 0, length);
  Call c;
  return c.give(kestrel_fft(c(cast(fitted, kComplex64)), inverse, c.out));
}

}  // namespace kestrel::models
