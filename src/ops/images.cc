#include <cmath>

#include "graph/record.h"
#include "graph/views.h"
#include "kernels/image/resample.h"
#include "kernels/image/warp.h"
#include "ops/abi.h"
#include "ops/indexing.h"

using namespace kestrel;

namespace {

Tensor images_arg(const Tensor& images, const char* name) {
  require_rank(images.shape, name, 4);
  return images;
}

ImageSize size_of_images(const Tensor& images) { return {images.shape[1], images.shape[2]}; }

bool is_bilinear(kestrel_interpolation code) {
  return code_arg(code, KESTREL_INTERPOLATION_BILINEAR, "interpolation") ==
         KESTREL_INTERPOLATION_BILINEAR;
}

// A result with pixels needs a source with pixels.
void require_pixels(ImageSize from, ImageSize to) {
  if ((from.height == 0 || from.width == 0) && to.height > 0 && to.width > 0) {
    fail("images of %d by %d have no pixel to sample.", from.height, from.width);
  }
}

struct Resizing {
  Resizing(ImageSize from, ImageSize to, kestrel_interpolation interpolation, bool align_corners,
           bool half_pixel_centers)
      : from(from),
        to(to),
        bilinear(is_bilinear(interpolation)),
        align_corners(align_corners),
        half_pixel_centers(half_pixel_centers) {
    if (align_corners && half_pixel_centers)
      fail("corners cannot be aligned if pixel centres are at halves. Choose one.");
    require_pixels(from, to);
  }

  [[nodiscard]] Grid grid(const Tensor& images) const {
    Grid grid{images.shape[0], from,     to,
              images.shape[3], bilinear, std::vector<Tap>(to.height + to.width)};
    place(from.height, to.height, grid.taps.data());
    place(from.width, to.width, grid.taps.data() + to.height);
    return grid;
  }

  void place(int size, int count, Tap* taps) const {
    const double scale =
        align_corners && count > 1 ? (size - 1.0) / (count - 1) : 1.0 * size / count;
    const double centre = half_pixel_centers ? 0.5 : 0;
    for (int i = 0; i < count; ++i) {
      const double position = (i + centre) * scale;
      taps[i] = Tap::at(bilinear        ? position - centre
                        : align_corners ? position
                                        : std::floor(position),
                        size, bilinear);
    }
  }

  ImageSize from;
  ImageSize to;
  bool bilinear;
  bool align_corners;
  bool half_pixel_centers;
};

// The taps from `first` to `last`, where 0 and 1 are the outermost pixels.
Tap* place_crop(double first, double last, int size, int count, bool bilinear, Tap* taps) {
  const int edge = size - 1;
  const double step = count > 1 ? (last - first) * edge / (count - 1) : 0;
  const double start = count > 1 ? first * edge : (first + last) / 2 * edge;
  // Rounding must not push the end of a box that touches the edge out of the image.
  const double slack = 1e-12 * edge;
  for (int i = 0; i < count; ++i) {
    const double position = start + i * step;
    if (position >= -slack && position <= edge + slack) taps[i] = Tap::at(position, size, bilinear);
  }
  return taps + count;
}

// Brings a coordinate into [0, size - 1], unless the border is constant.
double fold(double position, int size, kestrel_border border) {
  const double edge = size - 1;
  if (border == KESTREL_BORDER_CONSTANT || (position >= 0 && position <= edge)) return position;
  if (border == KESTREL_BORDER_REFLECT) {
    position -= 2.0 * size * std::floor(position / (2.0 * size));
    if (position >= size) position = 2.0 * size - 1 - position;
  } else if (border == KESTREL_BORDER_WRAP && size > 1) {
    // TensorFlow counts the turns by the distance between the outermost pixels.
    position -= size * (std::trunc(position / edge) - (position < 0 ? 1 : 0));
  }
  return std::clamp(position, 0.0, edge);
}

}  // namespace

kestrel_status kestrel_resize(kestrel_tensor images, int32_t height, int32_t width,
                              kestrel_interpolation interpolation, bool align_corners,
                              bool half_pixel_centers, kestrel_tensor* out) {
  return produce(__func__, out, [&] {
    Tensor x = images_arg(
        is_bilinear(interpolation) ? float_arg(images, "images") : numeric_arg(images, "images"),
        "images");
    const Resizing resizing(size_of_images(x), {height, width}, interpolation, align_corners,
                            half_pixel_centers);
    const Shape shape{x.shape[0], height, width, x.shape[3]};
    if (shape == x.shape) return x;
    return defer(x.dtype(), shape, {x}, [resizing](Inputs in, void* result) {
      resample(resizing.grid(in[0]), in[0].data<float>(), static_cast<float*>(result));
    });
  });
}

kestrel_status kestrel_resize_backprop(kestrel_tensor dy, int32_t height, int32_t width,
                                       kestrel_interpolation interpolation, bool align_corners,
                                       bool half_pixel_centers, kestrel_tensor* out) {
  return produce(__func__, out, [&] {
    const Tensor x = images_arg(float_arg(dy, "dy"), "dy");
    const Resizing resizing({height, width}, size_of_images(x), interpolation, align_corners,
                            half_pixel_centers);
    return defer(x.dtype(), {x.shape[0], height, width, x.shape[3]}, {x},
                 [resizing](Inputs in, void* result) {
                   resample_backprop(resizing.grid(in[0]), in[0].data<float>(),
                                     static_cast<float*>(result));
                 });
  });
}

kestrel_status kestrel_crop_and_resize(kestrel_tensor images, kestrel_tensor boxes,
                                       kestrel_tensor image_indices, int32_t height, int32_t width,
                                       kestrel_interpolation interpolation, float fill_value,
                                       kestrel_tensor* out) {
  return produce(__func__, out, [&] {
    const Tensor x = images_arg(float_arg(images, "images"), "images");
    const Tensor& corners = float_arg(boxes, "boxes");
    const Tensor& sources = tensor_arg(image_indices, "image_indices", {DType::kInt32});
    require_rank(sources.shape, "image_indices", 1);
    require_shape(corners, "boxes", {sources.count(), 4});
    require_pixels(size_of_images(x), {height, width});
    require_indices(sources, 0, x.shape[0] - 1);
    const auto crop = [height, width, fill_value, bilinear = is_bilinear(interpolation)](
                          Inputs in, void* result) {
      const int count = in[2].count();
      Grid grid{count,
                size_of_images(in[0]),
                {height, width},
                in[0].shape[3],
                bilinear,
                std::vector<Tap>(count * (height + width)),
                in[2].data<int32_t>(),
                fill_value};
      Tap* taps = grid.taps.data();
      for (int i = 0; i < count; ++i) {
        const float* box = in[1].data<float>() + 4 * i;
        taps = place_crop(box[0], box[2], grid.from.height, height, bilinear, taps);
        taps = place_crop(box[1], box[3], grid.from.width, width, bilinear, taps);
      }
      resample(grid, in[0].data<float>(), static_cast<float*>(result));
    };
    return defer(DType::kFloat32, {sources.count(), height, width, x.shape[3]},
                 {x, corners, sources}, crop);
  });
}

kestrel_status kestrel_transform(kestrel_tensor images, kestrel_tensor transforms, int32_t height,
                                 int32_t width, kestrel_interpolation interpolation,
                                 kestrel_border border, float fill_value, kestrel_tensor* out) {
  return produce(__func__, out, [&] {
    const Tensor x = images_arg(float_arg(images, "images"), "images");
    const Tensor& matrices = float_arg(transforms, "transforms");
    require_shape(matrices, "transforms", {matrices.count() == 8 ? 1 : x.shape[0], 8});
    code_arg(border, KESTREL_BORDER_NEAREST, "border");
    require_pixels(size_of_images(x), {height, width});
    const auto project = [height, width, border, bilinear = is_bilinear(interpolation)](
                             Inputs in, void* result) {
      const ImageSize from = size_of_images(in[0]);
      const auto locate = [&](int image, int row, int column, std::span<Point> points) {
        std::array<double, 8> t;
        std::copy_n(in[1].data<float>() + (in[1].count() == 8 ? 0 : 8 * image), 8, t.begin());
        for (Point& point : points) {
          const double k = t[6] * column + t[7] * row + 1;
          point = k == 0
                      ? Point{NAN, NAN}
                      : Point{fold((t[0] * column + t[1] * row + t[2]) / k, from.width, border),
                              fold((t[3] * column + t[4] * row + t[5]) / k, from.height, border)};
          ++column;
        }
      };
      warp(in[0].shape, {height, width}, bilinear, locate, in[0].data<float>(), in[2].data<float>(),
           static_cast<float*>(result));
    };
    return defer(DType::kFloat32, {x.shape[0], height, width, x.shape[3]},
                 {x, matrices, fill(DType::kFloat32, {x.shape[3]}, fill_value)}, project);
  });
}

kestrel_status kestrel_rotate(kestrel_tensor images, double radians, double center_x,
                              double center_y, kestrel_tensor fill_pixel, kestrel_tensor* out) {
  return produce(__func__, out, [&] {
    const Tensor x = images_arg(float_arg(images, "images"), "images");
    const Tensor& outside = float_arg(fill_pixel, "fill_pixel");
    require_shape(outside, "fill_pixel", {x.shape[3]});
    const auto turn = [center_x, center_y, sine = std::sin(radians), cosine = std::cos(radians)](
                          Inputs in, void* result) {
      const auto locate = [&](int /*image*/, int row, int column, std::span<Point> points) {
        const double down = row - center_y;
        for (Point& point : points) {
          const double across = column++ - center_x;
          point = {across * cosine - down * sine + center_x,
                   across * sine + down * cosine + center_y};
        }
      };
      warp(in[0].shape, size_of_images(in[0]), false, locate, in[0].data<float>(),
           in[1].data<float>(), static_cast<float*>(result));
    };
    return defer(DType::kFloat32, x.shape, {x, outside}, turn);
  });
}
