// What Emscripten's JavaScript would supply. The shipped binary imports only a clock and a reader.
#include <stddef.h>

// NOLINTBEGIN(bugprone-reserved-identifier): the toolchain chooses these names.

void __wasm_call_ctors(void);
void __wasm_init_tls(void* block);

// The main thread calls this once. Workers do not, and so have no thread-local storage: they must
// not throw or set errno.
__attribute__((export_name("_initialize"))) void _initialize(void) {
  // Instantiation fills the block but does not relocate its addresses, and no catch would match.
  __wasm_init_tls(__builtin_wasm_tls_base());
  __wasm_call_ctors();
}

_Noreturn void _abort_js(void) { __builtin_trap(); }

_Noreturn void __assert_fail(const char* test, const char* file, int line, const char* function) {
  (void)test, (void)file, (void)line, (void)function;
  __builtin_trap();
}

// NOLINTEND(bugprone-reserved-identifier)

enum { kPageBytes = 65536, kMaxSparePages = 256 };

static int grow(size_t pages) { return __builtin_wasm_memory_grow(0, pages) != (size_t)-1; }

int emscripten_resize_heap(size_t bytes) {
  const size_t pages = __builtin_wasm_memory_size(0);
  const size_t needed = (bytes - 1) / kPageBytes + 1 - pages;
  // Each growth interrupts every thread, so take an eighth more while there is room for it.
  const size_t spare = pages / 8 < kMaxSparePages ? pages / 8 : kMaxSparePages;
  return (needed < spare && grow(spare)) || grow(needed);
}
