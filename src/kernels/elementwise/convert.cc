// The elementwise ops whose operands and result differ in dtype: cast and select.
#include "kernels/elementwise/loop.h"
#include "kernels/elementwise/math.h"

namespace kestrel {
namespace {

using namespace simd;
using enum DType;

// Four integers of one or two bytes, each in a lane.
template <class T>
KESTREL_INLINE I32 load_narrow(const T* from) {
  if (std::is_same_v<T, int16_t>) return wasm_i32x4_load16x4(from);
  if (std::is_same_v<T, uint16_t>) return wasm_u32x4_load16x4(from);
  const v128_t bytes = wasm_v128_load32_zero(from);
  return std::is_signed_v<T> ? wasm_i32x4_extend_low_i16x8(wasm_i16x8_extend_low_i8x16(bytes))
                             : wasm_u32x4_extend_low_u16x8(wasm_u16x8_extend_low_u8x16(bytes));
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

// The exponent moves by integer arithmetic, and no float on the way is subnormal.
F32 from_float16(I32 half) {
  const I32 size = (half & 0x7fff) << 13;
  const I32 normal = size + (size >= 0x7c00 << 13 ? splat(224 << 23) : splat(112 << 23));
  const I32 small = as<I32>(as<F32>(size + (113 << 23)) - 0x1p-14F);
  return as<F32>(as<U32>(size < 0x400 << 13 ? small : normal) | as<U32>(half & 0x8000) << 16);
}

// Adding a power of two leaves just the bits that a float16 has, rounded to even.
I32 to_float16(F32 x) {
  const F32 size = min(math::abs(x), splat(65536.0F));
  const U32 exponent = as<U32>(max(size, splat(0x1p-14F))) & 0x7f800000;
  const U32 rounder = exponent + (13 << 23);
  const U32 finite = as<U32>(size + as<F32>(rounder)) - rounder + (exponent >> 13) - (113 << 10);
  return as<I32>((math::is_nan(x) ? splat(0x7e00U) : finite) | (as<U32>(x) >> 16 & 0x8000));
}

constexpr auto kSame = [](I32 x) { return x; };

template <class From, auto Function = kSame>
void widen_loop(const void* a, const void* /*b*/, const void* /*c*/, void* out, int count) {
#pragma clang loop unroll(disable)
  for (int i = 0; i < count; i += 4) {
    store(static_cast<int32_t*>(out) + i,
          as<I32>(Function(load_narrow(static_cast<const From*>(a) + i))));
  }
}

// Keeps the low bytes of each lane.
template <class To, class From = int32_t, auto Function = kSame>
void narrow_loop(const void* a, const void* /*b*/, const void* /*c*/, void* out, int count) {
#pragma clang loop unroll(disable)
  for (int i = 0; i < count; i += 8) {
    const From* from = static_cast<const From*>(a) + i;
    const v128_t halves = wasm_i16x8_shuffle(Function(load(from)), Function(load(from + 4)), 0, 2,
                                             4, 6, 8, 10, 12, 14);
    if (sizeof(To) == 2) {
      wasm_v128_store(static_cast<To*>(out) + i, halves);
    } else {
      const v128_t bytes = wasm_u8x16_narrow_i16x8(halves & wasm_i16x8_splat(0xff), halves);
      wasm_v128_store64_lane(static_cast<To*>(out) + i, bytes, 0);
    }
  }
}

// Token ids and masks go this way and back.
void int64_loop(const void* a, const void* /*b*/, const void* /*c*/, void* out, int count) {
#pragma clang loop unroll(disable)
  for (int i = 0; i < count; i += 2) {
    wasm_v128_store(static_cast<int64_t*>(out) + i,
                    wasm_i64x2_load32x2(static_cast<const int32_t*>(a) + i));
  }
}

void low_words_loop(const void* a, const void* /*b*/, const void* /*c*/, void* out, int count) {
#pragma clang loop unroll(disable)
  for (int i = 0; i < count; i += 4) {
    const int32_t* from = static_cast<const int32_t*>(a) + 2 * i;
    store(static_cast<int32_t*>(out) + i,
          __builtin_shufflevector(load(from), load(from + 4), 0, 2, 4, 6));
  }
}

template <class From, class To>
constexpr ElementLoop kPlain = plain_loop<From, [](From x) { return static_cast<To>(x); }>;
template <class To, DType kTo>
constexpr ElementLoop kFromFloat64 =
    plain_loop<double, [](double x) { return static_cast<To>(to_element(x, kTo)); }>;

struct Cast {
  DType from;
  ElementOp op;
};

// Any other cast is a chain of these.
constexpr auto kCasts = std::to_array<Cast>({
    {kFloat32, on_float32<to_int, 4>(kInt32)},
    {kFloat32, testing<float, kNonZero>()},
    {kFloat32, {narrow_loop<uint16_t, float, to_float16>, kFloat16, 8}},
    {kFloat32, {kPlain<float, double>, kFloat64, 4}},
    {kInt32, {map_loop<int32_t, to_float, 4>, kFloat32}},
    {kInt32, testing<int32_t, kNonZero>()},
    {kInt32, {narrow_loop<uint8_t>, kInt8, 2}},
    {kInt32, {narrow_loop<uint8_t>, kUint8, 2}},
    {kInt32, {narrow_loop<uint16_t>, kInt16, 2}},
    {kInt32, {narrow_loop<uint16_t>, kUint16, 2}},
    {kInt32, {map_loop<int32_t, kSame, 1>, kUint32}},
    {kInt32, {int64_loop, kInt64, 2}},
    {kInt32, {int64_loop, kUint64, 2}},
    {kInt32, {kPlain<int32_t, double>, kFloat64, 4}},
    {kBool, {widen_loop<uint8_t, to_float>, kFloat32, 2}},
    {kBool, {widen_loop<uint8_t>, kInt32, 2}},
    {kInt8, {widen_loop<int8_t>, kInt32, 2}},
    {kUint8, {widen_loop<uint8_t>, kInt32, 2}},
    {kInt16, {widen_loop<int16_t>, kInt32, 2}},
    {kUint16, {widen_loop<uint16_t>, kInt32, 2}},
    {kUint32, {kPlain<uint32_t, int64_t>, kInt64, 4}},
    {kFloat16, {widen_loop<uint16_t, from_float16>, kFloat32, 6}},
    {kInt64, {low_words_loop, kInt32, 2}},
    {kInt64, {kPlain<uint64_t, bool>, kBool, 4}},
    {kInt64, {kPlain<uint64_t, uint64_t>, kUint64, 4}},
    {kInt64, {kPlain<int64_t, float>, kFloat32, 4}},
    {kInt64, {kPlain<int64_t, double>, kFloat64, 4}},
    {kUint64, {low_words_loop, kInt32, 2}},
    {kUint64, {kPlain<uint64_t, bool>, kBool, 4}},
    {kUint64, {kPlain<uint64_t, uint64_t>, kInt64, 4}},
    {kUint64, {kPlain<uint64_t, float>, kFloat32, 8}},
    {kUint64, {kPlain<uint64_t, double>, kFloat64, 8}},
    {kFloat64, {kPlain<double, float>, kFloat32, 4}},
    {kFloat64, {kPlain<double, bool>, kBool, 4}},
    {kFloat64, {kFromFloat64<uint32_t, kInt32>, kInt32, 40}},
    {kFloat64, {kFromFloat64<uint64_t, kInt64>, kInt64, 40}},
    {kFloat64, {kFromFloat64<uint64_t, kInt64>, kUint64, 40}},
    {kFloat64, {kFromFloat64<uint16_t, kFloat16>, kFloat16, 60}},
});

template <class T>
void select_loop(const void* condition, const void* a, const void* b, void* out, int count) {
  const auto* flags = static_cast<const uint8_t*>(condition);
#pragma clang loop unroll(disable)
  for (int i = 0; i < count; i += 16 / sizeof(T)) {
    Vector<T> flag;
    if constexpr (sizeof(T) == 1) flag = load(flags + i);
    if constexpr (sizeof(T) == 2) flag = as<Vector<T>>(wasm_u16x8_load8x8(flags + i));
    if constexpr (sizeof(T) == 4) flag = as<Vector<T>>(load_narrow(flags + i));
    if constexpr (sizeof(T) == 8) flag = Vector<T>{flags[i], flags[i + 1]};
    store(static_cast<T*>(out) + i,
          flag == 0 ? load(static_cast<const T*>(b) + i) : load(static_cast<const T*>(a) + i));
  }
}

}  // namespace

ElementOp cast_op(DType from, DType to) {
#pragma clang loop unroll(disable)
  for (const Cast& cast : kCasts) {
    if (cast.from == from && cast.op.result == to) return cast.op;
  }
  return {};
}

ElementOp select_op(DType dtype) {
  ElementOp op{nullptr, dtype, static_cast<uint8_t>(size_of(dtype))};
  with_element_size(size_of(dtype), [&]<class T>(T) { op.loop = select_loop<T>; });
  return op;
}

}  // namespace kestrel
