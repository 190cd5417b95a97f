#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

namespace kestrel {

// Uninitialised memory, aligned to a cache line. Only the calling thread may make one: allocate a
// kernel's scratch before its parallel part.
class Buffer {
 public:
  // Vector loops may read this far past the end of any buffer. They may write there too, if the
  // end of their output is the end of the buffer.
  static constexpr int kSlack = 128;

  // The room that a buffer of `bytes` takes within a larger one, so that the next is aligned too.
  static constexpr int64_t footprint(int64_t bytes) {
    return (bytes + kSlack + kAlignment - 1) / kAlignment * kAlignment;
  }

  Buffer() = default;
  // Throws std::bad_alloc, also for a size that no heap could hold.
  explicit Buffer(int64_t bytes);

  template <class T>
  static Buffer of(int64_t count) {
    return Buffer(count * static_cast<int64_t>(sizeof(T)));
  }
  template <class T>
  static Buffer zeros(int64_t count) {
    return zeroed(count * static_cast<int64_t>(sizeof(T)));
  }

  template <class T = void>
  [[nodiscard]] T* as() const {
    const auto address = reinterpret_cast<uintptr_t>(block_.get());
    return reinterpret_cast<T*>(block_.get() + (-address % kAlignment));
  }
  explicit operator bool() const { return block_ != nullptr; }

 private:
  static constexpr unsigned kAlignment = 64;
  static Buffer zeroed(int64_t bytes);

  std::unique_ptr<std::byte[]> block_;
};

}  // namespace kestrel
