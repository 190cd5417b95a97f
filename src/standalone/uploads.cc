// What only the shim does with new tensors.
#include <wasm_simd128.h>

#include "graph/engine.h"

namespace {

// The shim keeps no pointer from kestrel_create.
[[gnu::constructor]] void allow_rearranging() { kestrel::engine().rearranges_uploads = true; }

}  // namespace

// JavaScript would take ten times as long. It runs on into the buffer's slack.
extern "C" __attribute__((export_name("bytes_to_bools"))) void bytes_to_bools(uint8_t* bytes,
                                                                              size_t count) {
  const v128_t one = wasm_u8x16_splat(1);
  for (size_t i = 0; i < count; i += 16) {
    wasm_v128_store(bytes + i, wasm_u8x16_min(wasm_v128_load(bytes + i), one));
  }
}
