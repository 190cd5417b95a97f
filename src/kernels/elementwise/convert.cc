// The elementwise ops whose operands and result differ in dtype: cast and select.
#include "kernels/elementwise/loop.h"
#include "kernels/elementwise/math.h"

namespace kestrel {
namespace {

using namespace simd;

// Four bools, each in a lane.
KESTREL_INLINE I32 load_bools(const void* from, int first) {
  const v128_t bytes = wasm_v128_load32_zero(static_cast<const uint8_t*>(from) + first);
  return wasm_u32x4_extend_low_u16x8(wasm_u16x8_extend_low_u8x16(bytes));
}

constexpr auto kNonZero = [](auto x) { return x != 0; };

F32 to_float(I32 x) { return __builtin_convertvector(x, F32); }

I32 to_int(F32 x) {
  // The instruction saturates. Taking away a multiple of 2^32 is exact, and makes it wrap.
  if (any(math::abs(x) >= 0x1p31F)) {
    x -= __builtin_wasm_nearest_f32x4(x * 0x1p-32F) * 0x1p32F;
    x = select(x == 0x1p31F, -x, x);
  }
  return wasm_i32x4_trunc_sat_f32x4(as<v128_t>(x));
}

template <class T>
void widen_loop(const void* a, const void* /*b*/, const void* /*c*/, void* out, int count) {
  for (int i = 0; i < count; i += 4) {
    store(static_cast<T*>(out) + i, __builtin_convertvector(load_bools(a, i), Vector<T>));
  }
}

template <class T>
void select_loop(const void* condition, const void* a, const void* b, void* out, int count) {
  const auto* flags = static_cast<const uint8_t*>(condition);
  for (int i = 0; i < count; i += 16 / sizeof(T)) {
    Vector<T> flag;
    if constexpr (sizeof(T) == 1) flag = load(flags + i);
    if constexpr (sizeof(T) == 4) flag = load_bools(flags, i);
    if constexpr (sizeof(T) == 8) flag = Vector<T>{flags[i], flags[i + 1]};
    store(static_cast<T*>(out) + i,
          flag == 0 ? load(static_cast<const T*>(b) + i) : load(static_cast<const T*>(a) + i));
  }
}

}  // namespace

const ElementOp& cast_op(DType from, DType to) {
  static constexpr std::array<std::array<ElementOp, 3>, 3> kTable{{
      {{{}, on_float32<to_int, 4>(DType::kInt32), testing<float, kNonZero>()}},
      {{{map_loop<int32_t, to_float, 4>, DType::kFloat32}, {}, testing<int32_t, kNonZero>()}},
      {{{widen_loop<float>, DType::kFloat32, 2}, {widen_loop<int32_t>, DType::kInt32, 2}, {}}},
  }};
  return kTable[static_cast<int>(from)][static_cast<int>(to)];
}

ElementOp select_op(DType dtype) {
  if (dtype == DType::kBool) return {select_loop<uint8_t>, dtype};
  if (dtype == DType::kComplex64) return {select_loop<uint64_t>, dtype, 8};
  return {select_loop<int32_t>, dtype, 3};
}

}  // namespace kestrel
