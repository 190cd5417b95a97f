// What only the shim does with new tensors.
#include <wasm_simd128.h>

#include <cstddef>

#include "ops/settings.h"

namespace {

// The shim keeps no pointer from kestrel_create.
[[gnu::constructor]] void allow_packing_in_place() {
  kestrel::settings.packs_uploads_in_place = true;
}

}  // namespace

// JavaScript would take ten times as long. Most arrays are bools already, and are only read.
// It runs on into the buffer's slack.
extern "C" __attribute__((export_name("bytes_to_bools"))) void bytes_to_bools(uint8_t* bytes,
                                                                              size_t count) {
  const v128_t one = wasm_u8x16_splat(1);
  v128_t highest = one;
  for (const uint8_t* at = bytes; at < bytes + count; at += 64) {
    highest |= wasm_v128_load(at) | wasm_v128_load(at + 16) | wasm_v128_load(at + 32) |
               wasm_v128_load(at + 48);
  }
  if (!wasm_v128_any_true(highest ^ one)) return;
  for (size_t i = 0; i < count; i += 16) {
    wasm_v128_store(bytes + i, wasm_u8x16_min(wasm_v128_load(bytes + i), one));
  }
}
