#include "kernels/generate.h"

#include <cmath>

#include "kernels/copy.h"
#include "kernels/simd.h"
#include "runtime/parallel.h"

namespace kestrel {
namespace {

void put(Element element, int size, void* out, int at) {
  with_element_size(size, [&]<class T>(T) { static_cast<T*>(out)[at] = static_cast<T>(element); });
}

}  // namespace

void write_range(DType dtype, double start, double increment, int count, void* out) {
  using namespace simd;
  const bool fits_int32 =
      dtype == DType::kInt32 && std::abs(start) + std::abs(increment) * (count + 3.0) < 0x1p31;
  const bool has_vectors = dtype == DType::kFloat32 || fits_int32;
  parallel_for(ceil_div(count, 4), has_vectors ? 6 : 80, [=](int begin, int end, int) {
    F64x4 index = F64x4{0, 1, 2, 3} + 4.0 * begin;
    for (int i = 4 * begin; i < 4 * end; i += 4, index += 4) {
      const F64x4 values = start + index * increment;
      if (has_vectors) {
        store(static_cast<int32_t*>(out) + i, fits_int32
                                                  ? __builtin_convertvector(values, I32)
                                                  : as<I32>(__builtin_convertvector(values, F32)));
        continue;
      }
#pragma clang loop unroll(disable)
      for (int lane = 0; lane < 4; ++lane) {
        put(to_element(values[lane], dtype), size_of(dtype), out, i + lane);
      }
    }
  });
}

void write_one_hot(std::span<const int32_t> indices, int depth, int element_size, Element hot,
                   Element cold, void* out) {
  const int rows = static_cast<int>(indices.size());
  if (cold == 0) {
    clear_bytes(out, int64_t{rows} * depth * element_size);
  } else {
    copy_strided(element_size, {rows * depth}, &cold, {0}, out, {1});
  }
  parallel_for(rows, 4, [&](int begin, int end, int) {
    for (int row = begin; row < end; ++row) {
      const int index = indices[row];
      if (index >= 0 && index < depth) put(hot, element_size, out, row * depth + index);
    }
  });
}

}  // namespace kestrel
