#include "kernels/rotary.h"

#include "kernels/nest.h"
#include "kernels/simd.h"
#include "runtime/parallel.h"

namespace kestrel {
namespace {

using namespace simd;

void turn(const Rotary& rotary, const float* x, const float* cos, const float* sin, float* out) {
  const int pairs = rotary.pairs;
  const int second = rotary.second_angles;
  const int step = rotary.is_interleaved ? 2 : 1;
  const int apart = rotary.is_interleaved ? 1 : pairs;
  int i = 0;
#pragma clang loop unroll(disable)
  for (; i + 4 <= pairs; i += 4) {
    const int next = step * i + (rotary.is_interleaved ? 4 : pairs);
    F32 a = load(x + step * i);
    F32 b = load(x + next);
    if (rotary.is_interleaved) {
      const F32 evens = __builtin_shufflevector(a, b, 0, 2, 4, 6);
      b = __builtin_shufflevector(a, b, 1, 3, 5, 7);
      a = evens;
    }
    const F32 c = a * load(cos + i) - b * load(sin + i);
    const F32 d = b * load(cos + second + i) + a * load(sin + second + i);
    store(out + step * i, rotary.is_interleaved ? __builtin_shufflevector(c, d, 0, 4, 1, 5) : c);
    store(out + next, rotary.is_interleaved ? __builtin_shufflevector(c, d, 2, 6, 3, 7) : d);
  }
#pragma clang loop unroll(disable) vectorize(disable)
  for (; i < pairs; ++i) {
    const float a = x[step * i];
    const float b = x[step * i + apart];
    out[step * i] = a * cos[i] - b * sin[i];
    out[step * i + apart] = b * cos[second + i] + a * sin[second + i];
  }
}

}  // namespace

KESTREL_COLD KernelPtr prepare_rotary(const Rotary& rotary, const Shape& shape) {
  Nest<1> rows;
  for (int axis = 0; axis + 1 < shape.size(); ++axis) {
    rows.add(shape[axis], {rotary.angles.strides[axis]});
  }
  return make_kernel([rotary, rows, width = shape.back()](const Operands& io) {
    parallel_for(rows.iterations(), 20 + width, [&](int begin, int end, int) {
      const int turned = 2 * rotary.pairs;
      for (int row = begin; row < end; ++row) {
        const float* const x = io.in<float>(0) + row * width;
        float* const out = io.out<float>() + row * width;
        const int first = rotary.angles.offset + rows.offsets(row)[0];
        turn(rotary, x, io.in<float>(1) + first, io.in<float>(2) + first, out);
        copy_row(out + turned, x + turned, width - turned);
      }
    });
  });
}

}  // namespace kestrel
