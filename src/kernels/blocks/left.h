// The left-hand side of a product with blocks. Each group of a row's floats, which lies within one
// block, becomes integers of 16 bits with a unit of its own.
#pragma once

#include <cstdint>

namespace kestrel::blocks {

// The order of each eight integers, which is the one in which their weights come out of a word.
enum class Order : uint8_t {
  kNibblePairs,
  kBytePairs,
  // Each integer as two signed bytes: the high ones of the even places, then the low ones, and the
  // same for the odd places.
  kDigits,
};

struct Group {
  float unit;
  int32_t sum;  // of its integers, times the row's `sum_factor`
};

// Where a row goes. The rows of a tile take turns with eight integers, and with a Group, each.
struct LeftRow {
  int16_t* integers;
  Group* groups;
  int tile_rows;
  // Their count, and then the places of the floats that count as 0 in their group: those that are
  // not finite, and the few that are so large that they would leave the others no bits.
  int32_t* outliers;
};

inline constexpr int kLongestGroup = 128;

struct LeftForm {
  int depth;
  int padded_depth;
  int group;  // its length
  Order order;
  int sum_factor;
};

void narrow_row(const LeftForm& form, const float* x, const LeftRow& to);

}  // namespace kestrel::blocks
