// Positions are worked out in float32 and in onnxruntime's order, since which element is the
// nearest hangs on their last bit.
#include <algorithm>
#include <cmath>

#include "models/onnx/ops/ops.h"
#include "models/tensors/windows.h"

namespace kestrel::models::onnx {
namespace {

enum Mapping : uint8_t {
  kHalfPixel,
  kPytorch,
  kSymmetric,
  kCorners,
  kAsymmetric,
  kHalfForNearest,
  kCrop
};
constexpr std::string_view kMappings =
    "half_pixel pytorch_half_pixel half_pixel_symmetric align_corners asymmetric "
    "tf_half_pixel_for_nn tf_crop_and_resize";
// The last is that of the opsets before 11: down when it grows, and up when it shrinks.
enum Rounding : uint8_t { kHalfDown, kHalfUp, kFloor, kCeil, kOld };
enum Mode : uint8_t { kNearest, kLinear, kCubic };

struct Axis {
  int from;
  int to;
  float scale = 1;
  // The part that is kept, as fractions.
  float first = 0;
  float last = 1;
};

struct Resizing {
  int mode = kNearest;
  int mapping = kAsymmetric;
  int rounding = kOld;
  float cubic_a = 0;
  bool antialiases = false;
  bool drops_outside = false;
  float fill_value = 0;

  template <class T>
  [[nodiscard]] T position(const Axis& axis, T i) const {
    const T from = axis.from;
    const T to = axis.to;
    const T scale = axis.scale;
    const T half = 0.5;
    switch (mapping) {
        // clang-format off
      case kAsymmetric: return i / scale;
      case kHalfForNearest: return (i + half) / scale;
      case kCorners: return to == 1 ? 0 : i * (from - 1) / (to - 1);
      case kSymmetric: return static_cast<T>(from / 2 * (1 - to / (scale * from)) + (i + 0.5) / scale - 0.5);
      case kCrop: return to > 1 ? axis.first * (from - 1) + i * (axis.last - axis.first) * (from - 1) / (to - 1)
                                : half * (axis.first + axis.last) * (from - 1);
      default: return mapping == kPytorch && to == 1 ? 0 : (i + half) / scale - half;
        // clang-format on
    }
  }

  // The element that each one of the result takes, or the one after the last if it lies outside.
  [[nodiscard]] Ints nearest(const Axis& axis) const {
    Ints places = Ints::up_to(axis.to);
    for (int& place : places) {
      const float at = position(axis, static_cast<float>(place));
      // onnxruntime takes what is that near to a half for a tie.
      const bool is_tie = std::abs(at - std::floor(at) - 0.5F) <= 1e-6F;
      const bool is_up = rounding == kCeil || (rounding == kOld && axis.scale < 1) ||
                         (rounding == kHalfUp && is_tie);
      const bool is_down = rounding >= kFloor || is_tie;
      const float whole = is_up ? std::ceil(at) : is_down ? std::floor(at) : std::round(at);
      const bool is_outside =
          mapping == kCrop && (at < 0 || at > static_cast<float>(axis.from - 1));
      place = is_outside ? axis.from : std::clamp(saturated(whole), 0, std::max(axis.from - 1, 0));
    }
    return places;
  }

  // kestrel_resize is faster, where it does the same to a channels-last image.
  [[nodiscard]] bool is_like_tensorflow(const Axis& axis) const {
    if (axis.from == 0 || axis.to < 2 ||
        axis.scale != static_cast<float>(axis.to) / static_cast<float>(axis.from))
      return false;
    if (mode == kLinear)
      return mapping <= kPytorch || mapping == kCorners || mapping == kAsymmetric;
    if (mode != kNearest || axis.to % axis.from != 0) return false;
    Ints repeats = Ints::up_to(axis.to);
    for (int& place : repeats) place /= axis.to / axis.from;
    return nearest(axis) == repeats;
  }

  [[nodiscard]] Tensor along(In x, int number, const Axis& axis) const {
    if (mode == kNearest) {
      const Ints places = nearest(axis);
      const Ints pads =
          Ints::filled(2 * x.rank(), 0).with(2 * number + 1, mapping == kCrop ? 1 : 0);
      return gather(pad(x, pads, fill_value), tensor_of(places, kInt32), number);
    }
    const double start = position(axis, 0.0);
    Call c;
    return c.give(
        kestrel_resize_axis(c(x), number, axis.to, start, position(axis, 1.0) - start,
                            mode == kLinear ? KESTREL_RESAMPLING_LINEAR : KESTREL_RESAMPLING_CUBIC,
                            cubic_a, antialiases ? std::max(1.0 / axis.scale, 1.0) : 1,
                            drops_outside, mapping == kCrop, fill_value, c.out));
  }

  Tensor operator()(In input, std::vector<Axis> axes) const {
    const auto is_kept = [&](const Axis& axis) {
      return axis.scale == 1 && (mapping != kCrop || (axis.first == 0 && axis.last == 1));
    };
    // onnxruntime copies an input that keeps its shape, whatever the scales are.
    if (std::ranges::all_of(axes, [](const Axis& axis) { return axis.from == axis.to; }))
      return input;
    const bool is_first = input.rank() == 4 && is_kept(axes[1]);
    if (is_first) std::rotate(axes.begin() + 1, axes.begin() + 2, axes.end());
    Tensor x = is_first ? channels_last(input) : input;
    if (mode != kNearest) x = as_float(x);
    if (x.rank() == 4 && x.dtype() == kFloat32 && !antialiases && is_kept(axes[0]) &&
        is_kept(axes[3]) && is_like_tensorflow(axes[1]) && is_like_tensorflow(axes[2])) {
      x = resize_images(x, axes[1].to, axes[2].to, mode == kLinear,
                        mode == kLinear && mapping == kCorners,
                        mode == kNearest || mapping <= kPytorch);
    } else {
      for (int number = x.rank() - 1; number >= 0; --number) {
        if (!is_kept(axes[number])) x = along(x, number, axes[number]);
      }
    }
    // onnxruntime rounds integers only where it antialiases.
    if (antialiases && is_integer(input.dtype())) x = round(x);
    return saturating_cast(is_first ? channels_first(x) : x, input.dtype());
  }
};

std::vector<Axis> unchanged_axes(In x) {
  std::vector<Axis> axes;
  for (const int size : x.shape()) axes.push_back({size, size});
  return axes;
}

void scale_by(Axis& axis, double scale) {
  if (!(scale > 0)) fail("a scale is %g, but must be above 0.", scale);
  axis.scale = static_cast<float>(scale);
  axis.to = saturated(axis.scale * static_cast<float>(axis.from));
}

// Upsample, and Resize in opset 10.
Work define_old(Node& n) {
  if (n.has("height_scale")) {
    const std::array<double, 4> scales{1, 1, n.real("height_scale", 1), n.real("width_scale", 1)};
    n.inputs.push_back(n.constant(tensor_of(scales)));
  }
  if (n.has("scales")) n.inputs.push_back(n.constant(tensor_of(n.reals("scales"))));
  return
      [how = Resizing{std::min(n.choice("mode", "nearest linear bilinear"), 1)}](In x, In given) {
        const std::vector<double> scales = reals_of(given);
        if (std::ssize(scales) != x.rank())
          fail("it has %zu scales for %d axes.", scales.size(), x.rank());
        std::vector<Axis> axes = unchanged_axes(x);
        for (int i = 0; i < x.rank(); ++i) scale_by(axes[i], scales[i]);
        return how(x, axes);
      };
}

Work define_resize(Node& n) {
  if (n.opset < 11) return define_old(n);
  const Resizing how{n.choice("mode", "nearest linear cubic"),
                     n.choice("coordinate_transformation_mode", kMappings),
                     n.choice("nearest_mode", "round_prefer_floor round_prefer_ceil floor ceil"),
                     n.real("cubic_coeff_a", -0.75F),
                     n.flag("antialias"),
                     n.flag("exclude_outside"),
                     n.real("extrapolation_value", 0)};
  return [how, named = n.ints("axes"),
          policy = n.choice("keep_aspect_ratio_policy", "stretch not_larger not_smaller")](
             In x, In region, In scales, In sizes) {
    const Ints picked = named.empty() ? Ints::up_to(x.rank()) : named;
    const bool has_sizes = sizes && sizes.count() > 0;
    const std::vector<double> given = reals_of(has_sizes ? sizes : scales);
    const bool crops = how.mapping == kCrop && region && region.count() == 2 * picked.size();
    const std::vector<double> corners = crops ? reals_of(region) : std::vector<double>();
    if (std::ssize(given) != picked.size())
      fail("it needs a scale or a size for each of %d axes.", picked.size());
    std::vector<Axis> axes = unchanged_axes(x);
    float common = policy == 1 ? INFINITY : 0;
    for (int i = 0; i < picked.size(); ++i) {
      Axis& axis = axes[axis_of(picked[i], x.rank())];
      if (crops)
        axis = {axis.from, axis.to, 1, static_cast<float>(corners[i]),
                static_cast<float>(corners[i + picked.size()])};
      if (!has_sizes) scale_by(axis, given[i]);
      if (!has_sizes || axis.from == 0) continue;
      axis.to = saturated(given[i]);
      axis.scale = static_cast<float>(axis.to) / static_cast<float>(axis.from);
      common = policy == 1 ? std::min(common, axis.scale) : std::max(common, axis.scale);
    }
    for (const int number : has_sizes&& policy != 0 ? picked : Ints()) {
      Axis& axis = axes[axis_of(number, x.rank())];
      axis.scale = common;
      axis.to = saturated(std::round(common * static_cast<float>(axis.from)));
    }
    return how(x, axes);
  };
}

constexpr Op kOps[] = {
    {"Upsample", 1, define_old},
    {"Resize", 1, define_resize},
};

}  // namespace

const Ops kResizeOps = kOps;

}  // namespace kestrel::models::onnx
