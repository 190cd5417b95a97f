// Ops that sample an image at points.
#include <algorithm>
#include <cmath>

#include "models/onnx/ops/ops.h"

namespace kestrel::models::onnx {
namespace {

struct Sampler {
  kestrel_resampling resampling = KESTREL_RESAMPLING_LINEAR;
  kestrel_border border = KESTREL_BORDER_NEAREST;
  bool aligns_corners = false;

  // Of channels-last images.
  Tensor operator()(In x, In grid) const {
    Call c;
    return c.give(kestrel_grid_sample(c(x), c(grid), resampling, border, aligns_corners, c.out));
  }

  // The place along an axis of `size` for coordinates from -1 to 1.
  [[nodiscard]] Tensor place_of(In coordinate, int size) const {
    Tensor at =
        aligns_corners ? (coordinate + 1) * ((size - 1) / 2.0) : ((coordinate + 1) * size - 1) / 2;
    const double edge = aligns_corners ? 0 : -0.5;
    const double span = aligns_corners ? size - 1 : size;
    if (border == KESTREL_BORDER_REFLECT && span > 0)
      at = span - abs(modulo(at - edge, 2 * span) - span) + edge;
    return border == KESTREL_BORDER_CONSTANT ? at : clamp(at, 0, size - 1);
  }

  // A volume, as a sum over the corners of each point's cell.
  [[nodiscard]] Tensor in_volume(In x, In grid) const {
    if (resampling == KESTREL_RESAMPLING_CUBIC) fail("a volume cannot be sampled by a cubic.");
    const bool is_linear = resampling == KESTREL_RESAMPLING_LINEAR;
    const Tensor voxels = reshape(x, {x.size(0), x.shape().part(1, 4).product(), x.size(4)});
    Tensors places;
    for (int axis = 0; axis < 3; ++axis)
      places.push_back(place_of(pick(grid, -1, 2 - axis), x.size(1 + axis)));
    Tensor total;
    for (int corner = 0; corner < (is_linear ? 8 : 1); ++corner) {
      Tensor weight = scalar(1);
      Tensor index = scalar(0, kInt32);
      for (int axis = 0; axis < 3; ++axis) {
        In at = places[axis];
        const Tensor whole =
            is_linear ? unary(KESTREL_UNARY_FLOOR, at) + (corner >> axis & 1) : round(at);
        const Tensor within = clamp(whole, 0, x.size(1 + axis) - 1);
        weight =
            select(equal(whole, within), is_linear ? weight * (1 - abs(at - whole)) : weight, 0);
        index = index * x.size(1 + axis) + cast(within, kInt32);
      }
      total = plus(gather(voxels, index, 1, 1) * unsqueeze(weight, {-1}), total);
    }
    return total;
  }
};

Work define_grid_sample(Node& n) {
  constexpr std::array kResamplings{KESTREL_RESAMPLING_LINEAR, KESTREL_RESAMPLING_CUBIC,
                                    KESTREL_RESAMPLING_HALF_EVEN};
  constexpr std::array kBorders{KESTREL_BORDER_CONSTANT, KESTREL_BORDER_NEAREST,
                                KESTREL_BORDER_REFLECT};
  const Sampler sampler{kResamplings[n.choice("mode", "linear cubic nearest bilinear bicubic") % 3],
                        kBorders[n.choice("padding_mode", "zeros border reflection")],
                        n.flag("align_corners")};
  return [sampler](In input, In grid) {
    return in_float(input, [&](In images) {
      const Tensor x = channels_last(images);
      return channels_first(x.rank() == 5 ? sampler.in_volume(x, as_float(grid))
                                          : sampler(x, as_float(grid)));
    });
  };
}

struct RoiAlign {
  static constexpr int kMostSamples = 1 << 14;

  explicit RoiAlign(Node& n)
      : shift(n.choice("coordinate_transformation_mode", "half_pixel output_half_pixel") == 0 &&
                      n.opset >= 16
                  ? 0.5F
                  : 0),
        bins{n.integer("output_width", 1), n.integer("output_height", 1)},
        ratio(n.integer("sampling_ratio", 0)),
        scale(n.real("spatial_scale", 1)) {
    // The largest of a sample's weighted corners is not what any framework means by "max".
    n.choice("mode", "avg");
  }

  // The coordinates of a region's samples along x or y, and their weights.
  [[nodiscard]] Tensors samples(int axis, double from, double to, int size) const {
    const float first = static_cast<float>(from) * scale - shift;
    const float length =
        std::max(static_cast<float>(to) * scale - shift - first, shift != 0 ? -INFINITY : 1);
    const int each =
        ratio > 0 ? ratio
                  : std::max(saturated(std::ceil(length / static_cast<float>(bins[axis]))), 0);
    if (each > quotient(kMostSamples, bins[axis]))
      fail_limit("a region is above the limit of %d samples a side.", kMostSamples);
    const int count = each * bins[axis];
    const double spacing = static_cast<double>(length) / std::max(count, 1);
    const Tensor at = reshape(progression(kFloat32, first + spacing / 2, spacing, count),
                              axis == 0 ? Ints{count} : Ints{count, 1});
    return {(at * 2 + 1) / size - 1, as_float((-1 <= at) & (at <= size)) / std::max(each, 1)};
  }

  Tensor operator()(In input, In regions, In images) const {
    if (input.rank() != 4 || regions.count() != 4 * images.count())
      fail("X, rois and batch_indices do not fit each other.");
    const int channels = input.size(1);
    const Tensor x = channels_last(input);
    const std::vector<double> corners = reals_of(regions);
    Tensors pooled = fill(kFloat32, {0, bins[1], bins[0], channels}, 0);
    for (const double* box = corners.data(); const int image : ints_of(images)) {
      const Tensors across = samples(0, box[0], box[2], x.size(2));
      const Tensors down = samples(1, box[1], box[3], x.size(1));
      const Ints shape{1, down[0].count(), across[0].count()};
      const Tensor grid = stack({broadcast_to(across[0], shape), broadcast_to(down[0], shape)}, -1);
      const Tensor weighted =
          Sampler()(slice_axis(x, 0, image, 1), grid) * unsqueeze(across[1] * down[1], {-1});
      pooled.push_back(sum(reshape(weighted, {1, bins[1], shape[1] / bins[1], bins[0],
                                              shape[2] / bins[0], channels}),
                           {2, 4}, false));
      box += 4;
    }
    return channels_first(concat(pooled, 0));
  }

  float shift;
  std::array<int, 2> bins;
  int ratio;
  float scale;
};

Work define_affine_grid(Node& n) {
  return [aligns_corners = n.flag("align_corners")](In theta, In given) {
    const Ints shape = ints_of(given);
    const Ints sides = shape.part(2);
    Tensors lines;
    for (int axis = sides.size() - 1; axis >= 0; --axis) {
      const double spacing = 2.0 / std::max(aligns_corners ? sides[axis] - 1 : sides[axis], 1);
      const Tensor line =
          progression(theta.dtype(), aligns_corners ? -1 : spacing / 2 - 1, spacing, sides[axis]);
      lines.push_back(broadcast_to(along(line, axis, sides.size()), sides));
    }
    lines.push_back(fill(theta.dtype(), sides, 1));
    const Tensor points = reshape(stack(lines, -1), {-1, lines.size()});
    return reshape(matmul(points, theta, false, true), Ints{shape[0]} + sides + Ints{sides.size()});
  };
}

constexpr Op kOps[] = {
    {"GridSample", 2, define_grid_sample},
    {"RoiAlign", 3, [](Node& n) { return RoiAlign(n); }},
    {"AffineGrid", 2, define_affine_grid},
};

}  // namespace

const Ops kSamplingOps = kOps;

}  // namespace kestrel::models::onnx
