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
  serial_for(static_cast<int>(indices.size()), 4 + size / 2, [=](Range slices) {
    for (int i = slices.begin; i < slices.end; ++i) {
      copy_row(out + indices[i] * size, updates + i * size, size);
    }
  });
}

}  // namespace

void number_slices(const Shape& shape, const int32_t* indices, int count, int32_t* numbers) {
  parallel_for(count, 2 + 2 * shape.size(), [&](int begin, int end, int) {
    const int32_t* index = indices + begin * shape.size();
    for (int row = begin; row < end; ++row) {
      int number = 0;
#pragma clang loop unroll(disable)
      for (const int size : shape) number = number * size + *index++;
      numbers[row] = number;
    }
  });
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
