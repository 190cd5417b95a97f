#include "kernels/generate.h"

#include <cmath>
#include <cstring>

#include "kernels/copy.h"
#include "kernels/simd.h"

namespace kestrel {

void write_range(DType dtype, double start, double step, int count, void* out) {
  const bool wraps =
      dtype == DType::kInt32 && !(std::abs(start) + std::abs(step) * (count + 3.0) < 0x1p31);
  simd::F64x4 index{0, 1, 2, 3};
  for (int i = 0; i < count; i += 4, index += 4) {
    const simd::F64x4 values = start + index * step;
    int32_t* to = static_cast<int32_t*>(out) + i;
    if (dtype == DType::kFloat32) {
      simd::store(to, simd::as<simd::I32>(__builtin_convertvector(values, simd::F32)));
    } else if (wraps) {
      for (int lane = 0; lane < 4; ++lane)
        to[lane] = static_cast<int32_t>(to_element(values[lane], dtype));
    } else {
      simd::store(to, __builtin_convertvector(values, simd::I32));
    }
  }
}

void write_one_hot(std::span<const int32_t> indices, int depth, int element_size, Element hot,
                   Element cold, void* out) {
  const int count = static_cast<int>(indices.size()) * depth;
  if (cold == 0) {
    std::memset(out, 0, count * element_size);
  } else {
    copy_strided(element_size, {count}, &cold, {0}, out, {1});
  }
  auto* row = static_cast<uint8_t*>(out);
  for (const int index : indices) {
    if (index >= 0 && index < depth) {
      simd::copy_row(row + index * element_size, reinterpret_cast<const uint8_t*>(&hot),
                     element_size);
    }
    row += depth * element_size;
  }
}

}  // namespace kestrel
