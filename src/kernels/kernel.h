// A kernel is prepared once for its shapes and for thread_count(), and may then run any number of
// times, on any thread. Preparing may allocate and fail. Running does neither, and may pause: every
// kernel follows the rules of runtime/pace.h.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "runtime/buffer.h"
#include "runtime/fault.h"
#include "runtime/shape.h"

// For the parts of a kernel's file that only prepare it. They are built for size.
#define KESTREL_COLD [[clang::minsize]]

namespace kestrel {

// The memory of one run. Each part is aligned like a Buffer, and has its slack.
struct Operands {
  std::span<const void* const> inputs;
  std::span<void* const> results;
  std::byte* scratch;      // holds junk
  Fault* fault = nullptr;  // for a kernel that checks its inputs

  template <class T = void>
  [[nodiscard]] const T* in(int index) const {
    return static_cast<const T*>(inputs[index]);
  }
  template <class T = void>
  [[nodiscard]] T* out(int index = 0) const {
    return static_cast<T*>(results[index]);
  }
};

// An array within a kernel's scratch, of which each thread may have a copy.
template <class T>
struct ScratchArray {
  int64_t offset = 0;
  int64_t copy_bytes = 0;

  [[nodiscard]] T* in(const Operands& operands, int copy = 0) const {
    return reinterpret_cast<T*>(operands.scratch + offset + copy * copy_bytes);
  }
};

// Lays out a kernel's scratch.
struct Scratch {
  int64_t bytes = 0;

  // Each copy is aligned like a Buffer, and has its slack.
  template <class T>
  ScratchArray<T> reserve(int64_t count, int copies = 1) {
    const ScratchArray<T> array{bytes, Buffer::footprint(count * static_cast<int64_t>(sizeof(T)))};
    bytes += array.copy_bytes * copies;
    return array;
  }
};

// How to rearrange weights for a kernel. The result depends on nothing but the weights,
// `pack` and `key`, so it can be kept for as long as the weights live.
struct Packing {
  // Its one input is the weights.
  void (*pack)(const Dims& key, const Operands& operands);
  Dims key;
  int64_t bytes;
  int64_t scratch_bytes = 0;
  // Packs or unpacks the weights where they lie, if that can be done. It may pause like a kernel.
  // `scratch` has `rearranging_bytes`.
  void (*rearrange)(const Dims& key, float* weights, std::byte* scratch, bool unpacks) = nullptr;
  int64_t rearranging_bytes = 0;
  // For a form that is larger than the weights, and may yet be their only copy.
  void (*unpack)(const Dims& key, const void* packed, void* weights) = nullptr;

  friend bool operator==(const Packing& a, const Packing& b) {
    return a.pack == b.pack && a.key == b.key;
  }
};

struct PackedInput {
  int index;
  Packing packing;
  // Whether it follows the last input, after any earlier such. If not, it takes its input's place.
  bool is_appended = false;
};

class Kernel {
 public:
  virtual ~Kernel() = default;

  virtual void run(const Operands& operands) const = 0;

  // For the profile. Null if the op has only this kernel.
  const char* name = nullptr;
  Scratch scratch;
  // What the kernel itself holds, where that grows with the shapes.
  int64_t table_bytes = 0;
  std::vector<PackedInput> packed_inputs;
};

using KernelPtr = std::unique_ptr<Kernel>;

// The kernel that calls `body(operands)`.
template <class Body>
KernelPtr make_kernel(Body body, Scratch scratch = {}) {
  struct Closure final : Kernel {
    explicit Closure(Body&& body) : body(std::move(body)) {}
    void run(const Operands& operands) const override { body(operands); }
    Body body;
  };
  auto kernel = std::make_unique<Closure>(std::move(body));
  kernel->scratch = scratch;
  return kernel;
}

inline KernelPtr named(const char* name, KernelPtr kernel) {
  kernel->name = name;
  return kernel;
}

}  // namespace kestrel
