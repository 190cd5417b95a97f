#pragma once

#include <cstdint>
#include <initializer_list>
#include <iterator>

namespace kestrel::test {

// Random choices that a seed repeats. It is cheap to seed, which a Mersenne twister is not.
class Dice {
 public:
  explicit Dice(uint64_t seed) : state_(seed) {}

  // SplitMix64.
  uint64_t bits() {
    uint64_t z = state_ += 0x9e3779b97f4a7c15;
    z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9;
    z = (z ^ z >> 27) * 0x94d049bb133111eb;
    return z ^ z >> 31;
  }

  // Both ends are included. It is `low` if there is nothing between them.
  int between(int low, int high) {
    if (high <= low) return low;
    return static_cast<int>(low + static_cast<int64_t>(bits() % (int64_t{high} - low + 1)));
  }
  bool one_in(int count) { return between(1, count) == 1; }
  bool flip() { return one_in(2); }

  template <class T>
  T pick(std::initializer_list<T> choices) {
    return std::data(choices)[between(0, std::ssize(choices) - 1)];
  }
  // `range` is not empty.
  auto& among(auto& range) { return range[between(0, std::ssize(range) - 1)]; }

 private:
  uint64_t state_;
};

}  // namespace kestrel::test
