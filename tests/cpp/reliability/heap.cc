#include "reliability/heap.h"

#include <malloc.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <cstring>
#include <new>

namespace kestrel::test {
namespace {

std::atomic<HeapRules*> active = nullptr;
thread_local bool is_caller = false;
thread_local int blocks = 0;
thread_local int64_t bytes = 0;
thread_local int64_t most_bytes = 0;

bool grant(HeapRules& rules, size_t size) {
  if (!is_caller) rules.used_by_worker = true;
  if (size > rules.largest_block) {
    rules.refused_size = true;
    return false;
  }
  if (--rules.quota < 0 || (rules.ran_out && rules.stays_full)) return false;
  if (rules.grants < 0) return true;
  if (--rules.grants >= 0) return true;
  rules.ran_out = true;
  return false;
}

void* try_allocate(size_t size, std::align_val_t alignment = std::align_val_t{8}) {
  HeapRules* rules = active;
  if (rules != nullptr && !grant(*rules, size)) return nullptr;
  void* block = nullptr;
  if (posix_memalign(&block, static_cast<size_t>(alignment), size) != 0) return nullptr;
  if (rules != nullptr) std::memset(block, rules->junk, size);
  ++blocks;
  bytes += malloc_usable_size(block);
  most_bytes = std::max(most_bytes, bytes);
  return block;
}

void* or_throw(void* block) {
  if (block == nullptr) throw std::bad_alloc();
  return block;
}

void release(void* block) {
  if (block == nullptr) return;
  --blocks;
  bytes -= malloc_usable_size(block);
  std::free(block);
}

}  // namespace

RuledHeap::RuledHeap(HeapRules& rules) {
  is_caller = true;
  active = &rules;
}

RuledHeap::~RuledHeap() { active = nullptr; }

int live_blocks() { return blocks; }

PeakGauge::PeakGauge() : start_(most_bytes = bytes) {}

int64_t PeakGauge::peak_bytes() const { return most_bytes - start_; }

}  // namespace kestrel::test

using namespace kestrel::test;
using std::align_val_t;
using std::nothrow_t;

// Recording where each block was allocated goes through a JavaScript stack trace, which would take
// nearly all of the time. A report still shows where the bad access is. Without an abort, the other
// threads would keep the process alive after it.
extern "C" const char* __asan_default_options() {  // NOLINT(bugprone-reserved-identifier)
  return "malloc_context_size=0:quarantine_size_mb=64:abort_on_error=1";
}

// AddressSanitizer defines every form, so none can be left to call another.
void* operator new(size_t size) { return or_throw(try_allocate(size)); }
void* operator new[](size_t size) { return or_throw(try_allocate(size)); }
void* operator new(size_t size, align_val_t to) { return or_throw(try_allocate(size, to)); }
void* operator new[](size_t size, align_val_t to) { return or_throw(try_allocate(size, to)); }
void* operator new(size_t size, const nothrow_t&) noexcept { return try_allocate(size); }
void* operator new[](size_t size, const nothrow_t&) noexcept { return try_allocate(size); }
void operator delete(void* block) noexcept { release(block); }
void operator delete[](void* block) noexcept { release(block); }
void operator delete(void* block, size_t) noexcept { release(block); }
void operator delete[](void* block, size_t) noexcept { release(block); }
void operator delete(void* block, align_val_t) noexcept { release(block); }
void operator delete[](void* block, align_val_t) noexcept { release(block); }
void operator delete(void* block, size_t, align_val_t) noexcept { release(block); }
void operator delete[](void* block, size_t, align_val_t) noexcept { release(block); }
