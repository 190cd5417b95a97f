#include "kernels/bytes/elements.h"

#include <cmath>

#include "runtime/parallel.h"

// XNNPACK's header for its micro-kernels is private, and is not valid under our warnings.
struct XnnpackSum {
  std::array<uint8_t, 2> zero_points;
  int32_t bias;
  std::array<int32_t, 2> multipliers;
  int32_t shift;
  int16_t zero_point;
  uint8_t low;
  uint8_t high;
};
struct XnnpackProduct {
  std::array<uint8_t, 2> zero_points;
  float scale;
  int16_t zero_point;
  uint8_t low;
  uint8_t high;
};
using XnnpackPair = void(size_t count, const void* a, const void* b, void* out, const void* form);
// NOLINTBEGIN(bugprone-reserved-identifier): the names are XNNPACK's.
extern "C" XnnpackPair xnn_qs8_vadd_minmax_ukernel__wasmsimd_u16,
    xnn_qu8_vadd_minmax_ukernel__wasmsimd_u16,
    xnn_qs8_vmul_minmax_fp32_ukernel__wasmsimd_mul32_ld64_u8,
    xnn_qu8_vmul_minmax_fp32_ukernel__wasmsimd_mul32_ld64_u8;
extern "C" void xnn_x8_lut_ukernel__scalar_u4(size_t count, const void* x, void* out,
                                              const void* table);
// NOLINTEND(bugprone-reserved-identifier)

namespace kestrel {
namespace {

void in_runs(int count, FunctionRef<void(int first, int length)> body) {
  constexpr int kRun = 4096;
  parallel_for(ceil_div(count, kRun), kRun, [&](int begin, int end, int) {
    body(begin * kRun, std::min(count - begin * kRun, (end - begin) * kRun));
  });
}

template <class Form>
KESTREL_COLD KernelPtr prepare(XnnpackPair* loop, const BytePair& pair, Form form, int count) {
  form.zero_points = {static_cast<uint8_t>(pair.zero_points[0]),
                      static_cast<uint8_t>(pair.zero_points[1])};
  form.zero_point = static_cast<int16_t>(pair.zero_points[2]);
  form.low = static_cast<uint8_t>(pair.clamp.low);
  form.high = static_cast<uint8_t>(pair.clamp.high);
  return make_kernel([=](const Operands& io) {
    in_runs(count, [&](int first, int length) {
      loop(length, io.in<uint8_t>(0) + first, io.in<uint8_t>(1) + first, io.out<uint8_t>() + first,
           &form);
    });
  });
}

}  // namespace

KESTREL_COLD KernelPtr prepare_byte_pair(const BytePair& pair, DType dtype, int count) {
  const bool is_signed = dtype == DType::kInt8;
  if (pair.multiplies) {
    XnnpackProduct form{};
    form.scale = pair.ratios[0];
    return prepare(is_signed ? xnn_qs8_vmul_minmax_fp32_ukernel__wasmsimd_mul32_ld64_u8
                             : xnn_qu8_vmul_minmax_fp32_ukernel__wasmsimd_mul32_ld64_u8,
                   pair, form, count);
  }
  // The sum is in fixed point, where the larger ratio has 21 bits.
  XnnpackSum form{};
  form.shift = 20 - std::ilogb(std::max(std::abs(pair.ratios[0]), std::abs(pair.ratios[1])));
  form.bias = 1 << (form.shift - 1);
  for (int i = 0; i < 2; ++i) {
    form.multipliers[i] = static_cast<int32_t>(std::rint(std::ldexp(pair.ratios[i], form.shift)));
    form.bias -= form.multipliers[i] * pair.zero_points[i];
  }
  return prepare(is_signed ? xnn_qs8_vadd_minmax_ukernel__wasmsimd_u16
                           : xnn_qu8_vadd_minmax_ukernel__wasmsimd_u16,
                 pair, form, count);
}

KESTREL_COLD KernelPtr prepare_lookup(int count) {
  return make_kernel([count](const Operands& io) {
    in_runs(count, [&](int first, int length) {
      xnn_x8_lut_ukernel__scalar_u4(length, io.in<uint8_t>(0) + first, io.out<uint8_t>() + first,
                                    io.in(1));
    });
  });
}

}  // namespace kestrel
