#include <cmath>

#include "graph/record/record.h"
#include "graph/run/engine.h"
#include "kernels/image/pixels.h"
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

Resizing resizing_arg(const Tensor& batch, ImageSize from, ImageSize to,
                      kestrel_interpolation interpolation, bool align_corners,
                      bool half_pixel_centers) {
  const bool bilinear = is_bilinear(interpolation);
  if (align_corners && half_pixel_centers) {
    fail("corners cannot be aligned if pixel centres are at halves. Choose one.");
  }
  require_pixels(from, to);
  return {{batch.shape[0], from, to, batch.shape[3], bilinear}, align_corners, half_pixel_centers};
}

static_assert(static_cast<int>(Border::kConstant) == KESTREL_BORDER_CONSTANT &&
              static_cast<int>(Border::kReflect) == KESTREL_BORDER_REFLECT &&
              static_cast<int>(Border::kWrap) == KESTREL_BORDER_WRAP &&
              static_cast<int>(Border::kNearest) == KESTREL_BORDER_NEAREST);

template <class T>
Tensor packed_pixels(const Tensor& image, uint8_t alpha) {
  const std::span<const T> values = elements_of<T>(image);
  if (!is_drawable(values)) {
    const T stray = *std::ranges::find_if(values, [](T v) { return v < 0 || v > kWhite<T>; });
    fail("Tensor values for a %s Tensor must be in the range [0 - %d] but encountered %.10g.",
         name_of(image.dtype()), static_cast<int>(kWhite<T>), static_cast<double>(stray));
  }
  return record(DType::kInt32, image.shape.slice(0, 2), op::PackRgba{alpha}, {image});
}

}  // namespace

kestrel_status kestrel_resize(kestrel_tensor images, int32_t height, int32_t width,
                              kestrel_interpolation interpolation, bool align_corners,
                              bool half_pixel_centers, kestrel_tensor* out) {
  return produce(__func__, out, [&] {
    Tensor x = images_arg(
        is_bilinear(interpolation)
            ? tensor_arg(images, "images", {DType::kFloat32, DType::kInt8, DType::kUint8})
            : numeric_arg(images, "images"),
        "images");
    const Resizing resizing = resizing_arg(x, size_of_images(x), {height, width}, interpolation,
                                           align_corners, half_pixel_centers);
    const Shape shape{x.shape[0], height, width, x.shape[3]};
    if (shape == x.shape) return x;
    return record(x.dtype(), shape, op::Resize{resizing}, {x});
  });
}

kestrel_status kestrel_resize_backprop(kestrel_tensor dy, int32_t height, int32_t width,
                                       kestrel_interpolation interpolation, bool align_corners,
                                       bool half_pixel_centers, kestrel_tensor* out) {
  return produce(__func__, out, [&] {
    const Tensor x = images_arg(float_arg(dy, "dy"), "dy");
    const Resizing resizing = resizing_arg(x, {height, width}, size_of_images(x), interpolation,
                                           align_corners, half_pixel_centers);
    return record(x.dtype(), {x.shape[0], height, width, x.shape[3]}, op::ResizeGradient{resizing},
                  {x});
  });
}

kestrel_status kestrel_crop_and_resize(kestrel_tensor images, kestrel_tensor boxes,
                                       kestrel_tensor image_indices, int32_t height, int32_t width,
                                       kestrel_interpolation interpolation, float fill_value,
                                       kestrel_tensor* out) {
  return produce(__func__, out, [&] {
    const Tensor x = images_arg(float_arg(images, "images"), "images");
    const Tensor& corners = float_arg(boxes, "boxes");
    const Tensor& sources = integer_arg(image_indices, "image_indices");
    require_rank(sources.shape, "image_indices", 1);
    require_shape(corners, "boxes", {sources.count(), 4});
    require_pixels(size_of_images(x), {height, width});
    const Sampling sampling{sources.count(),
                            size_of_images(x),
                            {height, width},
                            x.shape[3],
                            is_bilinear(interpolation)};
    return record(DType::kFloat32, {sources.count(), height, width, x.shape[3]},
                  op::Crop{sampling, fill_value},
                  {x, corners, checked_indices(sources, x.shape[0], "crop_and_resize")});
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
    const Sampling sampling{
        x.shape[0], size_of_images(x), {height, width}, x.shape[3], is_bilinear(interpolation)};
    return record(DType::kFloat32, {x.shape[0], height, width, x.shape[3]},
                  op::Project{sampling, static_cast<Border>(border)},
                  {x, matrices, fill(DType::kFloat32, {x.shape[3]}, fill_value)});
  });
}

kestrel_status kestrel_rotate(kestrel_tensor images, double radians, double center_x,
                              double center_y, kestrel_tensor fill_pixel, kestrel_tensor* out) {
  return produce(__func__, out, [&] {
    const Tensor x = images_arg(float_arg(images, "images"), "images");
    const Tensor& outside = float_arg(fill_pixel, "fill_pixel");
    require_shape(outside, "fill_pixel", {x.shape[3]});
    const Sampling sampling{x.shape[0], size_of_images(x), size_of_images(x), x.shape[3], false};
    return record(DType::kFloat32, x.shape, op::Rotate{sampling, radians, {center_x, center_y}},
                  {x, outside});
  });
}

kestrel_status kestrel_pack_rgba(kestrel_tensor image, double alpha, kestrel_tensor* out) {
  return produce(__func__, out, [&] {
    const Tensor x = numeric_arg(image, "image");
    const int channels = x.rank() == 2 ? 1 : x.rank() == 3 ? x.shape[2] : 0;
    if (channels != 1 && channels != 3 && channels != 4) {
      fail("the image is %s, but must have two axes of pixels and 1, 3 or 4 channels.",
           text(x.shape).data());
    }
    if (std::isnan(alpha) || alpha < 0 || alpha > 1) {
      fail("alpha is %g, but must be from 0 to 1.", alpha);
    }
    const auto level = static_cast<uint8_t>(std::round(255 * alpha));
    return x.dtype() == DType::kFloat32 ? packed_pixels<float>(x, level)
                                        : packed_pixels<int32_t>(x, level);
  });
}
