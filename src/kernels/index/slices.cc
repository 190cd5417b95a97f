#include "kernels/index/slices.h"

#include "kernels/simd.h"
#include "runtime/parallel.h"

namespace kestrel {
namespace {

using namespace simd;

template <class T>
void gather_as(AxisView axis, const T* x, const int32_t* indices, int batches, int count, T* out) {
  const int rows_per_batch = axis.outer / batches;
  parallel_for(axis.outer * count, 3 + axis.inner / 3, [=](int begin, int end, int) {
    const int inner = axis.inner;
    T* to = out + begin * inner;
    for (int row = begin / count; row * count < end; ++row) {
      const T* from = x + row * axis.size * inner;
      const int32_t* list = indices + row / rows_per_batch * count;
      const int32_t* const stop = list + std::min(count, end - row * count);
      list += std::max(0, begin - row * count);
      if (inner == 1) {
        while (list != stop) *to++ = from[*list++];
      }
      for (; list != stop; to += inner) copy_row(to, from + *list++ * inner, inner);
    }
  });
}

template <class T>
void put_as(std::span<const int32_t> indices, int size, const T* updates, T* out) {
  for (const int index : indices) {
    copy_row(out + index * size, std::exchange(updates, updates + size), size);
  }
}

}  // namespace

Extent extent_of(std::span<const int32_t> indices) {
  I32 lowest = splat(INT32_MAX);
  I32 highest = splat(INT32_MIN);
  const auto include = [&](I32 four) {
    lowest = min(lowest, four);
    highest = max(highest, four);
  };
  size_t i = 0;
  for (; i + 16 <= indices.size(); i += 16) {
    const int32_t* from = &indices[i];
    pin(from);
    unroll<4>([&](int j) { include(load(from + 4 * j)); });
  }
  for (; i < indices.size(); ++i) include(splat(indices[i]));
  return {__builtin_reduce_min(lowest), __builtin_reduce_max(highest)};
}

int number_slices(const Shape& shape, const int32_t* indices, int count, int32_t* numbers) {
  for (int row = 0; row < count; ++row) {
    int number = 0;
    for (const int size : shape) {
      const int index = *indices++;
      if (index < 0 || index >= size) return row;
      number = number * size + index;
    }
    if (numbers != nullptr) numbers[row] = number;
  }
  return count;
}

void gather_slices(AxisView axis, const void* x, const int32_t* indices, int batches, int count,
                   void* out) {
  if (axis.inner % 4 == 0) {
    axis.inner /= 4;
    gather_as(axis, static_cast<const uint32_t*>(x), indices, batches, count,
              static_cast<uint32_t*>(out));
  } else {
    gather_as(axis, static_cast<const uint8_t*>(x), indices, batches, count,
              static_cast<uint8_t*>(out));
  }
}

void put_slices(std::span<const int32_t> indices, int slice_bytes, const void* updates, void* out) {
  if (slice_bytes % 4 == 0) {
    put_as(indices, slice_bytes / 4, static_cast<const uint32_t*>(updates),
           static_cast<uint32_t*>(out));
  } else {
    put_as(indices, slice_bytes, static_cast<const uint8_t*>(updates), static_cast<uint8_t*>(out));
  }
}

}  // namespace kestrel
