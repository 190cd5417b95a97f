// The micro-kernels of exact products of bytes, and which of them this CPU can run.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "kernels/window/geometry.h"

namespace kestrel::bytes {

// The most that one call of a tile computes. Its sums stay in the first-level cache.
inline constexpr int kBlockRows = 12;
inline constexpr int kBlockColumns = 256;
// Columns are padded to a multiple of this.
inline constexpr int kColumnUnit = 8;

// How a tile wants an element of the left-hand side.
enum class Left : uint8_t {
  kSigned,    // as an int8
  kUnsigned,  // plus 128
  kCentred,   // less its zero point, as an int16
};

struct Block {
  const uint8_t* left;
  int left_stride;  // in bytes, from row to row
  int rows;
  const int8_t* weights;  // all of them
  int depth;              // these two are padded
  int all_columns;
  Range columns;
  const uint32_t* offsets;  // from which the sums of all columns start
  // Twice [kBlockRows, kBlockColumns]. The first gets the sums, and the second is scratch.
  int32_t* sums;
};

// XNNPACK's kernels give floats, which hold a sum of this many products exactly.
inline constexpr int kLongestFloatSum = 1024;
// What they read for each column beside its weights: a sum before, and a scale and a bias after.
inline constexpr int kFrameBytes = 12;

struct Tile {
  const char* name;
  void (*multiply)(const Block& block);
  Left left;
  int depth_unit;
  // A panel has `width` columns, which take turns with `run` weights each. Within `turns` such
  // runs, each column starts one run later than the one before.
  int width;
  int run;
  int turns = 1;
  // Whether the depth is cut into parts of kLongestFloatSum, with a frame around each panel.
  bool is_framed = false;
  // Takes this tile's place for weights of which one is -128, with the same left side and sizes.
  const Tile* substitute = nullptr;

  // Whether it takes the CPU's dot product of four bytes. The others multiply pairs of int16.
  [[nodiscard]] bool has_dot() const { return run >= 4; }
};

// A relaxed dot product of bytes is defined only if its second side is from 0 to 127. These tiles
// need a CPU that takes it as signed, or as unsigned, and that never saturates. On Arm, V8's
// unoptimised code adds pairs of products in 16 bits, which overflows only for -128 times -128. So
// the signed tile has a substitute.
#ifdef __wasm_relaxed_simd__
extern const Tile kXnnpackSignedDot;
extern const Tile kXnnpackUnsignedDot;
extern const Tile kOwnUnsignedDot;
#endif
// These widen the bytes, and run anywhere.
extern const Tile kXnnpackWidening;
extern const Tile kOwnWidening;

// Those that are exact on this CPU, with the fastest first.
std::span<const Tile* const> usable_tiles();

// At first the fastest. Weights that were packed for one tile mean nothing to another.
const Tile*& chosen_tile();

}  // namespace kestrel::bytes
