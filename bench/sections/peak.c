/* The core's peak: multiply-adds on registers, with enough independent chains to hide the latency.
 */
#include <wasm_simd128.h>

/* With the two factors, they fill the vector registers that V8 uses on x86-64. */
enum { kChains = 12, kLanes = 4 };

/* Does `steps` multiply-adds on every lane of every chain. */
__attribute__((export_name("spin"))) float spin(int steps, float factor) {
  const v128_t a = wasm_f32x4_splat(factor);
  const v128_t b = wasm_f32x4_splat(1.0F - factor);
  v128_t sums[kChains];
  for (int i = 0; i < kChains; ++i) sums[i] = wasm_f32x4_splat((float)i);
#pragma clang loop unroll(disable)
  for (int step = 0; step < steps; ++step) {
    for (int i = 0; i < kChains; ++i) sums[i] = wasm_f32x4_relaxed_madd(a, b, sums[i]);
  }
  for (int i = 1; i < kChains; ++i) sums[0] = wasm_f32x4_add(sums[0], sums[i]);
  return wasm_f32x4_extract_lane(sums[0], 0);
}

__attribute__((export_name("multiplyAddsPerStep"))) int multiply_adds_per_step(void) {
  return kChains * kLanes;
}
