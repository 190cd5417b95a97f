// Tiles in the shape of the float32 ones, which fit the 16 registers of x86-64. A lane of the left
// side holds several terms of a sum.
#include "kernels/bytes/tiles.h"
#include "kernels/tile_width.h"

namespace kestrel::bytes {
namespace {

using namespace simd;

// The depth is padded to a multiple of this.
constexpr int kDepthUnit = 8;

struct Widening {
  static constexpr int kTerms = 2;
  static constexpr int kRows = 4;

  KESTREL_INLINE static U32 read(const int8_t* weights) {
    return as<U32>(wasm_i16x8_load8x8(weights));
  }
  KESTREL_INLINE static U32 add(U32 left, U32 weights, U32 sum) {
    return sum + as<U32>(wasm_i32x4_dot_i16x8(as<v128_t>(left), as<v128_t>(weights)));
  }
};

#ifdef __wasm_relaxed_simd__
struct UnsignedDot {
  static constexpr int kTerms = 4;
  static constexpr int kRows = 6;

  KESTREL_INLINE static U32 read(const int8_t* weights) { return as<U32>(load(weights)); }
  KESTREL_INLINE static U32 add(U32 left, U32 weights, U32 sum) {
    return as<U32>(wasm_i32x4_relaxed_dot_i8x16_i7x16_add(as<v128_t>(weights), as<v128_t>(left),
                                                          as<v128_t>(sum)));
  }
};
#endif

// Takes `Panels` at a time from `column` on, and returns the column at which too few are left. Rows
// beyond the block's repeat its last. One turn of the loop takes `Words` lanes from each row.
template <class Kind, int Rows, int Panels, int Words>
[[gnu::noinline]] int multiply_panels(const Block& block, int first_row, int column) {
  constexpr int kVectorBytes = 4 * Kind::kTerms;
  const int panel_bytes = 8 * block.depth;
  const int left_bytes = block.depth / Kind::kTerms * 4;
  std::array<const uint8_t*, Rows> left;
  unroll<Rows>([&](int i) {
    left[i] = block.left + std::min(first_row + i, block.rows - 1) * block.left_stride;
  });
  const int8_t* first = block.weights + column * block.depth;
  const uint32_t* offsets = block.offsets + column;
  int32_t* out = block.sums + first_row * kBlockColumns + column - block.columns.begin;
  for (const int last = block.columns.end - 8 * Panels; column <= last; column += 8 * Panels) {
    std::array<const int8_t*, Panels> right;
    unroll<Panels>([&](int p) { right[p] = first + p * panel_bytes; });
    const int8_t* const end = right[0] + panel_bytes;
    std::array<std::array<U32, size_t{2} * Panels>, Rows> sums;
    pin(offsets);
    unroll<2 * Panels>([&](int n) { sums[0][n] = load(offsets + 4 * n); });
    unroll<Rows>([&](int i) { sums[i] = sums[0]; });
#pragma clang loop unroll(disable)
    do {
      unroll<Words>([&](auto word) {
        std::array<U32, size_t{2} * Panels> weights;
        unroll<2 * Panels>([&](auto n) {
          constexpr int kOffset = (2 * word + n % 2) * kVectorBytes;
          pin(weights[n] = Kind::read(right[n / 2] + kOffset));
        });
        unroll<Rows>([&](int i) {
          U32 value = as<U32>(wasm_v128_load32_splat(left[i] + 4 * word));
          pin(value);
          unroll<2 * Panels>(
              [&](int n) { pin(sums[i][n] = Kind::add(value, weights[n], sums[i][n])); });
        });
      });
      unroll<Rows>([&](int i) { pin(left[i] += 4 * Words); });
      unroll<Panels>([&](int p) { pin(right[p] += 2 * Words * kVectorBytes); });
    } while (right[0] != end);
    unroll<Rows>([&](int i) { pin(left[i] -= left_bytes); });
    pin(out);
    unroll<Rows * 2 * Panels>([&](auto n) {
      constexpr int kRow = n / (2 * Panels);
      constexpr int kVector = n % (2 * Panels);
      store(out + (kRow * kBlockColumns + 4 * kVector), as<I32>(sums[kRow][kVector]));
    });
    first = right.back();
    offsets += 8 * Panels;
    out += 8 * Panels;
  }
  return column;
}

// One row reads the weights as a single stream, which the CPU fetches ahead best. Each word has
// sums of its own, so that none waits for the one before.
template <class Kind, int Words>
[[gnu::noinline]] void multiply_row(const Block& block, int row) {
  constexpr int kVectorBytes = 4 * Kind::kTerms;
  const int8_t* right = block.weights + block.columns.begin * block.depth;
  int32_t* out = block.sums + row * kBlockColumns;
  const uint32_t* offsets = block.offsets + block.columns.begin;
  for (int rest = block.columns.size(); rest > 0; rest -= 8, pin(out += 8), pin(offsets += 8)) {
    const uint8_t* left = block.left + row * block.left_stride;
    const int8_t* const end = right + 8 * block.depth;
    std::array<std::array<U32, 2>, Words> sums{{{load(offsets), load(offsets + 4)}}};
#pragma clang loop unroll(disable)
    for (; right != end; pin(left += 4 * Words), pin(right += 2 * Words * kVectorBytes)) {
      unroll<Words>([&](auto word) {
        const U32 value = as<U32>(wasm_v128_load32_splat(left + 4 * word));
        unroll<2>([&](auto j) {
          constexpr int kOffset = (2 * word + j) * kVectorBytes;
          pin(sums[word][j] = Kind::add(value, Kind::read(right + kOffset), sums[word][j]));
        });
      });
    }
    unroll<2>([&](int j) {
      unroll<Words - 1>([&](int word) { sums[0][j] += sums[word + 1][j]; });
      store(out + 4 * j, as<I32>(sums[0][j]));
    });
  }
}

template <class Kind, int Rows, int Words>
void multiply_rows(const Block& block, int first_row) {
  int column = block.columns.begin;
  if (uses_wide_tiles()) column = multiply_panels<Kind, Rows, 2, Words>(block, first_row, column);
  if (column < block.columns.end) multiply_panels<Kind, Rows, 1, Words>(block, first_row, column);
}

template <class Kind, int Words>
void multiply_by(const Block& block) {
  static_assert(kBlockRows % Kind::kRows == 0);
  for (int row = 0; row < block.rows; row += Kind::kRows) {
    const int rest = block.rows - row;
    rest == 1  ? multiply_row<Kind, Words>(block, row)
    : rest > 4 ? multiply_rows<Kind, Kind::kRows, Words>(block, row)
               : multiply_rows<Kind, 4, Words>(block, row);
  }
}

template <class Kind>
void multiply(const Block& block) {
  block.depth % (4 * Kind::kTerms) == 0 ? multiply_by<Kind, 4>(block)
                                        : multiply_by<Kind, kDepthUnit / Kind::kTerms>(block);
}

template <class Kind>
constexpr Tile tile_of(const char* name, Left left) noexcept {
  return {name, multiply<Kind>, left, kDepthUnit, 8, Kind::kTerms};
}

}  // namespace

constinit const Tile kOwnWidening = tile_of<Widening>("widening bytes", Left::kCentred);
#ifdef __wasm_relaxed_simd__
constinit const Tile kOwnUnsignedDot = tile_of<UnsignedDot>("usdot bytes", Left::kUnsigned);
#endif

}  // namespace kestrel::bytes
