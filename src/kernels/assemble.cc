// The copies that put a tensor together from several boxes.
#include "kernels/copy.h"
#include "runtime/parallel.h"

namespace kestrel {
namespace {

constexpr int kMostPlanes = 32;

// Joins parts that each give one element to every pixel, as in a stack along the last axis.
// Returns false, having done nothing, unless each is dense.
bool join_planes(std::span<const void* const> from, std::span<const JoinedPart> parts, int axis,
                 uint32_t* to, Shape shape) {
  constexpr int kBandElements = 4096;
  const int count = static_cast<int>(parts.size());
  if (count < 2 || count > kMostPlanes || count != shape[axis]) return false;
  shape[axis] = 1;
  const Dims strides = dense_strides(shape);
  if (strides[axis] != 1) return false;
  for (const JoinedPart& part : parts) {
    if (part.size != 1) return false;
    for (int i = 0; i < axis; ++i) {
      if (shape[i] > 1 && part.placement.strides[i] != strides[i]) return false;
    }
  }
  const int pixels = shape.product();
  const int band = kBandElements / count & -4;
  parallel_for(ceil_div(pixels, band), kBandElements / 2, [&](int begin, int end, int) {
    std::array<const uint32_t*, kMostPlanes> planes;
    for (int first = begin * band; first < end * band; first += band) {
#pragma clang loop vectorize(disable) unroll(disable)
      for (int i = 0; i < count; ++i) {
        planes[i] = static_cast<const uint32_t*>(from[i]) + parts[i].placement.offset + first;
      }
      interleave(std::span(planes).first(count), std::min(band, pixels - first),
                 to + first * count);
    }
  });
  return true;
}

}  // namespace

void copy_padded(int element_size, const Shape& shape, const void* from, const Dims& from_strides,
                 void* to, const Shape& to_shape, const Dims& before, Element value) {
  const Dims strides = dense_strides(to_shape);
  const Dims nowhere = Dims::filled(shape.size(), 0);
  // Each axis in turn fills the two slabs beside the box, within what the earlier axes left.
  Shape rest = to_shape;
  auto* corner = static_cast<std::byte*>(to);
  for (int axis = 0; axis < shape.size(); ++axis) {
    const auto fill_slab = [&](int start, int count) {
      rest[axis] = count;
      if (count == 0) return;
      copy_strided(element_size, rest, &value, nowhere,
                   corner + start * strides[axis] * element_size, strides);
    };
    const int end = before[axis] + shape[axis];
    fill_slab(0, before[axis]);
    fill_slab(end, to_shape[axis] - end);
    rest[axis] = shape[axis];
    if (shape[axis] == 0) return;
    corner += before[axis] * strides[axis] * element_size;
  }
  copy_strided(element_size, shape, from, from_strides, corner, strides);
}

void copy_mirrored(int element_size, const Shape& shape, const void* from, void* to,
                   const Shape& to_shape, const Dims& before, int skipped) {
  const Dims strides = dense_strides(to_shape);
  auto* corner = static_cast<std::byte*>(to);
  for (int axis = 0; axis < shape.size(); ++axis) {
    corner += before[axis] * strides[axis] * element_size;
  }
  copy_strided(element_size, shape, from, dense_strides(shape), corner, strides);
  // Outer axes mirror the margins of inner ones too.
  Shape box = shape;
  for (int axis = shape.size() - 1; axis >= 0; --axis) {
    const int size = shape[axis];
    const int stride = strides[axis] * element_size;
    Dims backwards = strides;
    backwards[axis] = -strides[axis];
    const auto mirror = [&](int source, int target, int count) {
      if (count == 0) return;
      box[axis] = count;
      copy_strided(element_size, box, corner + source * stride, backwards, corner + target * stride,
                   strides);
    };
    mirror(before[axis] - 1 + skipped, -before[axis], before[axis]);
    mirror(size - 1 - skipped, size, to_shape[axis] - before[axis] - size);
    box[axis] = to_shape[axis];
    corner -= before[axis] * stride;
  }
}

// Parts that interleave are copied band by band, so that each cache line of the result is fetched
// once and not once for each part.
void copy_joined(int element_size, std::span<const void* const> from,
                 std::span<const JoinedPart> parts, int axis, void* to, const Shape& to_shape) {
  constexpr int kBandElements = 16 << 10;
  constexpr int kLongBandCycles = 1'000'000;
  if (element_size == 4 && join_planes(from, parts, axis, static_cast<uint32_t*>(to), to_shape))
    return;
  const Dims strides = dense_strides(to_shape);
  int outer = 0;
  while (outer < axis && to_shape[outer] == 1) ++outer;
  const int band = outer < axis ? ceil_div(kBandElements, strides[outer]) : to_shape[outer];
  const auto join_bands = [&](int begin, int end, int) {
    for (int first = begin * band; first < end * band; first += band) {
      Shape box = to_shape;
      box[outer] = std::min(band, to_shape[outer] - first);
      int target = first * strides[outer];
      for (size_t i = 0; i < parts.size(); ++i) {
        const Placement& placement = parts[i].placement;
        const int source = placement.offset + first * placement.strides[outer];
        box[axis] = parts[i].size;
        copy_strided(
            element_size, box, static_cast<const std::byte*>(from[i]) + source * element_size,
            placement.strides, static_cast<std::byte*>(to) + target * element_size, strides);
        target += box[axis] * strides[axis];
      }
    }
  };
  const int bands = ceil_div(to_shape[outer], band);
  const int64_t cycles = int64_t{band} * strides[outer] / 2;
  // A long band is better shared, and paused, within its copies.
  cycles > kLongBandCycles ? join_bands(0, bands, 0) : parallel_for(bands, cycles, join_bands);
}

}  // namespace kestrel
