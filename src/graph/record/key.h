// A list of words that stands for some ops, so that they can be compared and hashed.
#pragma once

#include <cstdint>
#include <memory>
#include <span>

#include "runtime/shape.h"

namespace kestrel {

// Each bit of the result depends on every bit of both.
uint64_t mix(uint64_t hash, uint64_t more);
uint64_t hash_of(std::span<const std::byte> bytes);

class Key {
 public:
  [[gnu::always_inline]] void add(uint32_t word) {
    if (size_ == capacity_) grow();
    words_[size_++] = word;
  }
  void add(const Dims& dims);
  void reserve(int count);
  void clear() { size_ = 0; }

  [[nodiscard]] std::span<const uint32_t> words() const { return {words_.get(), size_}; }
  [[nodiscard]] int64_t bytes() const { return int64_t{4} * capacity_; }
  // Quick, and only good enough for finding candidates.
  [[nodiscard]] uint32_t checksum() const;

  friend bool operator==(const Key& a, const Key& b);

 private:
  void grow();

  std::unique_ptr<uint32_t[]> words_;
  size_t size_ = 0;
  size_t capacity_ = 0;
};

}  // namespace kestrel
