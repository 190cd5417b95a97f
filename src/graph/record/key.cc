#include "graph/record/key.h"

#include <cstring>

#include "kernels/simd.h"

namespace kestrel {

// The constants are those of SplitMix64.
uint64_t mix(uint64_t hash, uint64_t more) {
  uint64_t x = hash * 0x9e3779b97f4a7c15 + more + 1;
  x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9;
  x = (x ^ (x >> 27)) * 0x94d049bb133111eb;
  return x ^ (x >> 31);
}

uint64_t hash_of(std::span<const std::byte> bytes) {
  uint64_t hash = mix(0, bytes.size());
  uint64_t word = 0;
  for (; bytes.size() >= 8; bytes = bytes.subspan(8)) {
    std::memcpy(&word, bytes.data(), 8);
    hash = mix(hash, word);
  }
  for (const std::byte byte : bytes) hash = mix(hash, static_cast<uint64_t>(byte));
  return hash;
}

void Key::add(const Dims& dims) {
  if (capacity_ - size_ <= kMaxRank) grow();
  uint32_t* const to = &words_[size_];
  to[0] = dims.size();
  for (int i = 0; i < dims.size(); i += 4)
    wasm_v128_store(to + 1 + i, wasm_v128_load(dims.begin() + i));
  size_ += 1 + dims.size();
}

void Key::reserve(int count) {
  auto words = std::make_unique_for_overwrite<uint32_t[]>(count);
  std::copy_n(words_.get(), size_, words.get());
  words_ = std::move(words);
  capacity_ = count;
}

void Key::grow() { reserve(static_cast<int>(capacity_ * 3 / 2 + 32)); }

uint32_t Key::checksum() const {
  simd::U32 sums{};
  size_t i = 0;
  for (; i + 4 <= size_; i += 4) sums = (sums << 5) + (sums >> 27) + sums + simd::load(&words_[i]);
  uint64_t hash = mix(sums[0] | uint64_t{sums[1]} << 32, sums[2] | uint64_t{sums[3]} << 32);
  for (; i < size_; ++i) hash = mix(hash, words_[i]);
  return static_cast<uint32_t>(hash);
}

// memcmp goes byte by byte here.
bool operator==(const Key& a, const Key& b) {
  if (a.size_ != b.size_) return false;
  simd::U32 differences{};
  size_t i = 0;
  for (; i + 4 <= a.size_; i += 4)
    differences |= simd::load(&a.words_[i]) ^ simd::load(&b.words_[i]);
  for (; i < a.size_; ++i) differences |= a.words_[i] ^ b.words_[i];
  return !simd::any(simd::as<simd::I32>(differences));
}

}  // namespace kestrel
