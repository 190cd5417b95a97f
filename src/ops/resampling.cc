// Values between the elements of a tensor, by the filters that ONNX defines.
#include <cmath>

#include "graph/record/record.h"
#include "kernels/image/filters.h"
#include "ops/abi.h"
#include "ops/elementwise.h"
#include "ops/indexing.h"

using namespace kestrel;

namespace {

constexpr int kWidestFilter = 1024;
constexpr int64_t kMostWeights = 1 << 24;

static_assert(static_cast<int>(Resampling::kHalfEven) == KESTREL_RESAMPLING_HALF_EVEN &&
              static_cast<int>(Resampling::kCubic) == KESTREL_RESAMPLING_CUBIC);

Resampling resampling_arg(kestrel_resampling code) {
  return static_cast<Resampling>(code_arg(code, KESTREL_RESAMPLING_CUBIC, "resampling"));
}

// A step such as 1/49 is rounded, which must not tip a tie or a whole position the wrong way.
double snapped(double position) {
  const double half = std::nearbyint(2 * position) / 2;
  return std::abs(position - half) < 1e-11 * (1 + std::abs(position)) ? half : position;
}

}  // namespace

// A sum of gathers, one for each tap of the filter.
kestrel_status kestrel_resize_axis(kestrel_tensor x, int32_t axis, int32_t size, double start,
                                   double step, kestrel_resampling resampling, double cubic_a,
                                   double width, bool drop_outside, bool fills, double fill_value,
                                   kestrel_tensor* out) {
  return produce(__func__, out, [&] {
    const Filter filter{resampling_arg(resampling), cubic_a, width};
    const Tensor& input = filter.is_nearest() ? tensor_arg(x, "x") : float_arg(x, "x");
    Shape shape = input.shape;
    const int length = std::exchange(shape[axis_arg(axis, input.rank())], size);
    if (!std::isfinite(start + step * size + cubic_a))
      fail("start, step and cubic_a must be finite.");
    if (!(width >= 1)) fail("width is %g, but must be at least 1.", width);
    if (width > kWidestFilter) fail_limit("width is above the limit of %d.", kWidestFilter);
    if (checked_count(shape, input.dtype()) == 0) return allocate(input.dtype(), shape);
    if (length == 0) fail("axis %d of x is empty, so there is nothing to resize.", axis);
    const int taps = filter.taps();
    if (int64_t{taps} * size > kMostWeights) {
      fail_limit("%d elements of %d taps are above the limit of 2^24 weights.", size, taps);
    }

    Shape along = Dims::filled(input.rank() - axis, 1);
    along[0] = size;
    const Tensor is_inside = allocate(DType::kBool, along);
    std::vector<Tensor> indices;
    std::vector<Tensor> weights;
    for (int tap = 0; tap < taps; ++tap) {
      indices.push_back(allocate(DType::kInt32, {size}));
      weights.push_back(allocate(DType::kFloat32, along));
    }
    for (int i = 0; i < size; ++i) {
      const double position = snapped(start + i * step);
      is_inside.value->data<bool>()[i] = position >= 0 && position <= length - 1;
      const double first = filter.first_tap(position);
      const auto weight_of = [&](int tap) {
        const bool is_dropped = drop_outside && (first + tap < 0 || first + tap >= length);
        return is_dropped ? 0 : filter.weight(first + tap - position);
      };
      double sum = 0;
      for (int tap = 0; tap < taps; ++tap) sum += weight_of(tap);
      for (int tap = 0; tap < taps; ++tap) {
        indices[tap].value->data<int32_t>()[i] =
            static_cast<int32_t>(std::clamp(first + tap, 0.0, length - 1.0));
        weights[tap].value->data<float>()[i] =
            sum != 0 ? static_cast<float>(weight_of(tap) / sum) : 0;
      }
    }

    Tensor result = gather(input, indices[0], axis, 0);
    if (!filter.is_nearest()) result = binary(KESTREL_BINARY_MUL, result, weights[0]);
    for (int tap = 1; tap < taps; ++tap) {
      const Tensor term =
          binary(KESTREL_BINARY_MUL, gather(input, indices[tap], axis, 0), weights[tap]);
      result = binary(KESTREL_BINARY_ADD, result, term);
    }
    if (!fills) return result;
    return elementwise({ElementFunction::kSelect, input.dtype()},
                       {is_inside, result, fill(input.dtype(), {}, fill_value)});
  });
}

kestrel_status kestrel_grid_sample(kestrel_tensor images, kestrel_tensor grid,
                                   kestrel_resampling resampling, kestrel_border border,
                                   bool align_corners, kestrel_tensor* out) {
  return produce(__func__, out, [&] {
    const Tensor& x = float_arg(images, "images");
    const Tensor& points = float_arg(grid, "grid");
    const Filter filter{resampling_arg(resampling)};
    if (code_arg(border, KESTREL_BORDER_NEAREST, "border") == KESTREL_BORDER_WRAP) {
      fail("the border cannot wrap.");
    }
    require_rank(x.shape, "images", 4);
    require_rank(points.shape, "grid", 4);
    require_shape(points, "grid", {x.shape[0], points.shape[1], points.shape[2], 2});
    const Shape shape{x.shape[0], points.shape[1], points.shape[2], x.shape[3]};
    if (x.count() == 0) return fill(DType::kFloat32, shape, 0);
    const Sampling sampling{
        shape[0], {x.shape[1], x.shape[2]}, {shape[1], shape[2]}, shape[3], true};
    return record(DType::kFloat32, shape,
                  op::GridSample{sampling, filter, static_cast<Border>(border), align_corners},
                  {x, points});
  });
}
