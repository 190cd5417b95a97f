// Lets the kept plans make way before the heap grows, as PlanCache::crowds_heap explains.
#include <emscripten/heap.h>

#include <cstdint>
#include <cstdlib>
#include <new>

#include "graph/run/engine.h"

// No header declares these. The first gives the bytes that dlmalloc has taken from the heap.
extern "C" size_t malloc_footprint();
extern "C" size_t malloc_set_footprint_limit(size_t bytes);

namespace {

// Refusing the growth itself would make dlmalloc ignore the free end of the heap ever after.
void* allocate_without_growing(size_t bytes) {
  malloc_set_footprint_limit(malloc_footprint() + emscripten_get_heap_size() -
                             *emscripten_get_sbrk_ptr());
  void* const block = std::malloc(bytes);
  malloc_set_footprint_limit(SIZE_MAX);
  return block;
}

}  // namespace

// NOLINTNEXTLINE(misc-new-delete-overloads): the standard one calls free.
void* operator new(size_t bytes) {
  if (kestrel::PlanCache& plans = kestrel::engine().plans; plans.crowds_heap()) {
    if (void* const block = allocate_without_growing(bytes)) return block;
    plans.clear();
  }
  if (void* const block = std::malloc(bytes)) return block;
  throw std::bad_alloc();
}
