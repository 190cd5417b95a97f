#include "kernels/blocks/tiles.h"

#include "kernels/tile_width.h"

namespace kestrel::blocks {
namespace {

using namespace simd;

using Pair = std::array<U32, 2>;

KESTREL_INLINE U32 dot(U32 a, U32 b) {
  return as<U32>(wasm_i32x4_dot_i16x8(as<v128_t>(a), as<v128_t>(b)));
}

KESTREL_INLINE F32 floats(U32 x) { return __builtin_convertvector(as<I32>(x), F32); }

// Element `place` of each of a panel's columns.
KESTREL_INLINE Pair elements(const uint32_t* words, unsigned place, unsigned bits, U32 flip) {
  pin(words += place * bits / 32 * 8);
  const auto from = [&](U32 x) { return (x ^ flip) >> place * bits % 32 & ((1U << bits) - 1); };
  return {from(load(words)), from(load(words + 4))};
}

KESTREL_INLINE Pair zero_points_of(const Strip& strip, int block, int bits) {
  if (strip.zero_points != nullptr)
    return elements(strip.zero_points, block, bits, splat(strip.flip));
  return {splat(1U << (bits - 1)), splat(1U << (bits - 1))};
}

void next_panel(Strip& strip, const std::array<int, 3>& words) {
  strip.levels += 8 * words[0];
  strip.scales += 8 * words[1];
  if (strip.zero_points != nullptr) strip.zero_points += 8 * words[2];
  --strip.panels;
}

// Two sets of sums for a row and a panel.
using Sums = std::array<Pair, 2>;

// Each kind adds the products of one word of each of a panel's columns. This one takes a level from
// each half of a word at a time.
template <int Bits>
struct Widening {
  static constexpr int kLevels = 32 / Bits;
  static constexpr uint32_t kMask = ((1U << Bits) - 1) * 0x10001;

  KESTREL_INLINE static U32 pair(U32 words, int place, U32 mask) {
    const auto shifted = as<U32>(wasm_u16x8_shr(as<v128_t>(words), place * Bits));
    return place == 0 ? words & mask : place + 1 < kLevels / 2 ? shifted & mask : shifted;
  }
  KESTREL_INLINE static void add(const uint32_t* left, Pair words, U32 mask,
                                 std::array<Sums, 1>& sums) {
    unroll<kLevels / 2>([&](int place) {
      const U32 values = splat(left[place]);
      unroll<2>([&](int j) { pin(sums[0][0][j] += dot(values, pair(words[j], place, mask))); });
    });
  }
  KESTREL_INLINE static U32 total(U32 first, U32 /*second*/) { return first; }
};

#ifdef __wasm_relaxed_simd__
// A level of 4 bits is within the range on which every CPU's dot product agrees.
struct Digits {
  static constexpr int kLevels = 8;
  static constexpr uint32_t kMask = 0x0f0f0f0f;

  template <size_t Rows>
  KESTREL_INLINE static void add(const uint32_t* left, Pair words, U32 mask,
                                 std::array<Sums, Rows>& sums) {
    unroll<2>([&](int odd) {
      Pair levels;
      unroll<2>([&](int j) { pin(levels[j] = (words[j] >> 4 * odd) & mask); });
      unroll<2 * Rows>([&](int n) {
        const auto values = as<v128_t>(splat(left[n / 2 * 4 + 2 * odd + n % 2]));
        unroll<2>([&](int j) {
          U32& sum = sums[n / 2][1 - n % 2][j];
          pin(sum = as<U32>(wasm_i32x4_relaxed_dot_i8x16_i7x16_add(values, as<v128_t>(levels[j]),
                                                                   as<v128_t>(sum))));
        });
      });
    });
  }
  KESTREL_INLINE static U32 total(U32 low, U32 high) { return low + (high << 8); }
};
#endif

// Takes `Length` of the depth at each turn of its inner loop. `totals` has 8 columns for each row.
template <class Kind, int Rows, int Length>
[[gnu::noinline]] void multiply_panel(const LeftRow& row, const Strip& strip, int blocks, int block,
                                      int length, float* totals) {
  constexpr int kBits = 32 / Kind::kLevels;
  U32 mask = splat(Kind::kMask);
  pin(mask);
  const U32 flip = kBits == 8 ? splat(strip.flip) : U32{};
  const auto* left = reinterpret_cast<const uint32_t*>(row.integers);
  const Group* groups = row.groups;
  const uint32_t* levels = strip.levels;
  const float* scales = strip.scales;
  const uint32_t* const zero_points = strip.zero_points;
  unroll<2 * Rows>([&](int n) { store(totals + 4 * n, F32{}); });
  int number = 0;
  int rest = block;
#pragma clang loop unroll(disable)
  do {
    std::array<Sums, Rows> sums{};
    unroll<Rows>([&](int i) { sums[i][0].fill(as<U32>(splat(groups[i].sum))); });
    if (zero_points != nullptr) {
      const Pair zeros = elements(zero_points, number, kBits, flip);
      unroll<2 * Rows>([&](int n) { sums[n / 2][0][n % 2] *= zeros[n % 2]; });
    }
    const uint32_t* const end = left + Rows * length / 2;
#pragma clang loop unroll(disable)
    do {
      unroll<Length / Kind::kLevels>([&](int word) {
        const uint32_t* const from = levels + 8 * word;
        Kind::add(left + word * Rows * Kind::kLevels / 2,
                  {load(from) ^ flip, load(from + 4) ^ flip}, mask, sums);
      });
      pin(levels += 8 * Length / Kind::kLevels);
      pin(left += Rows * Length / 2);
    } while (left != end);
    pin(totals);
    std::array<F32, 2> factors;
    unroll<2>([&](int j) { pin(factors[j] = load(scales + 4 * j)); });
    unroll<Rows>([&](int i) {
      const F32 unit = splat(groups[i].unit);
      float* const to = totals + 8 * i;
      std::array<F32, 2> both;
      unroll<2>([&](int j) {
        const F32 sum = floats(Kind::total(sums[i][0][j], sums[i][1][j]));
        pin(both[j] = madd(sum * unit, factors[j], load(to + 4 * j)));
      });
      unroll<2>([&](int j) { store(to + 4 * j, both[j]); });
    });
    pin(groups += Rows);
    rest -= length;
    if (rest > 0) continue;
    rest = block;
    pin(scales += 8);
    ++number;
  } while (number < blocks);
}

// Each word of `to` gets two levels of a column, less their zero point.
template <int Bits>
[[gnu::noinline]] void widen_panel(const BlockProduct& product, const Strip& strip, uint32_t* to) {
  using Kind = Widening<Bits>;
  U32 mask = splat(Kind::kMask);
  pin(mask);
  const U32 flip = Bits == 8 ? splat(strip.flip) : U32{};
  const uint32_t* levels = strip.levels;
  for (int block = 0, blocks = product.blocks(); block < blocks; ++block) {
    Pair zeros = zero_points_of(strip, block, Bits);
    unroll<2>([&](int j) { zeros[j] |= zeros[j] << 16; });
    const uint32_t* const end = levels + product.block / Kind::kLevels * 8;
#pragma clang loop unroll(disable)
    for (; levels != end; pin(levels += 8), pin(to += 4 * Kind::kLevels)) {
      const Pair words{load(levels) ^ flip, load(levels + 4) ^ flip};
      unroll<Kind::kLevels>([&](auto n) {
        const U32 both = Kind::pair(words[n % 2], n / 2, mask);
        wasm_v128_store(to + 4 * n, wasm_i16x8_sub(as<v128_t>(both), as<v128_t>(zeros[n % 2])));
      });
    }
  }
}

struct Tile {
  const int16_t* left;
  const Group* groups;
  std::array<const uint32_t*, 2> right;
  std::array<const float*, 2> scales;
  int depth;
  int block;
  int length;  // of a group
};

// `totals` has 16 columns for each row.
template <int Panels>
[[gnu::noinline]] void multiply_tile(const Tile& tile, float* totals) {
  constexpr int kVectors = 2 * Panels;
  const auto* left = reinterpret_cast<const uint32_t*>(tile.left);
  const uint32_t* const last = left + kTileRows / 2 * tile.depth;
  const int length = tile.length;
  const Group* groups = tile.groups;
  std::array right = tile.right;
  std::array scales = tile.scales;
  int rest = tile.block;
  unroll<kTileRows * kVectors>(
      [&](auto n) { store(totals + (n / kVectors * 16 + n % kVectors * 4), F32{}); });
#pragma clang loop unroll(disable)
  do {
    std::array<std::array<U32, kVectors>, kTileRows> sums{};
    const uint32_t* const end = left + kTileRows / 2 * length;
#pragma clang loop unroll(disable)
    do {
      unroll<4>([&](auto word) {
        std::array<U32, kVectors> weights;
        unroll<kVectors>([&](auto n) {
          const uint32_t* const from = right[n / 2] + 8 * word;
          pin(weights[n] = load(from + n % 2 * 4));
        });
        unroll<kTileRows>([&](auto i) {
          U32 values = splat(left[4 * i + word]);
          pin(values);
          unroll<kVectors>([&](int n) { pin(sums[i][n] += dot(values, weights[n])); });
        });
      });
      unroll<Panels>([&](int p) { pin(right[p] += 32); });
      pin(left += 4 * kTileRows);
    } while (left != end);
    pin(totals);
    std::array<F32, kVectors> factors;
    unroll<kVectors>([&](auto n) { pin(factors[n] = load(scales[n / 2] + n % 2 * 4)); });
    unroll<kTileRows>([&](auto i) {
      const F32 unit = splat(groups[i].unit);
      float* const to = totals + 16 * i;
      std::array<F32, kVectors> row;
      unroll<kVectors>([&](auto n) {
        pin(row[n] = madd(floats(sums[i][n]) * unit, factors[n], load(to + 4 * n)));
      });
      unroll<kVectors>([&](auto n) { store(to + 4 * n, row[n]); });
    });
    pin(groups += kTileRows);
    rest -= length;
    if (rest > 0) continue;
    rest = tile.block;
    unroll<Panels>([&](int p) { pin(scales[p] += 8); });
  } while (left != last);
}

}  // namespace

void multiply_rows(const BlockProduct& product, const LeftForm& form, const LeftRow& first,
                   int rows, Strip strip, float* out, int out_stride) {
  constexpr int kUnit = BlockProduct::kUnit;
  auto* multiply = form.order == Order::kBytePairs ? multiply_panel<Widening<8>, 1, kUnit>
                                                   : multiply_panel<Widening<4>, 1, kUnit>;
#ifdef __wasm_relaxed_simd__
  if (form.order == Order::kDigits) {
    multiply = first.tile_rows == 2 ? multiply_panel<Digits, 2, kUnit>
               : form.group > kUnit ? multiply_panel<Digits, 1, 2 * kUnit>
                                    : multiply_panel<Digits, 1, kUnit>;
  }
#endif
  for (const auto words = product.row_words(); strip.panels > 0; next_panel(strip, words)) {
    alignas(64) std::array<float, 16> totals;
    multiply(first, strip, words[1], product.block, form.group, totals.data());
    copy_row(out, totals.data(), 8);
    if (rows > 1) copy_row(out + out_stride, totals.data() + 8, 8);
    out += 8;
  }
}

void multiply_tiles(const BlockProduct& product, const LeftForm& form, const LeftRow& first,
                    int rows, Strip strip, uint32_t* wide, float* out, int out_stride) {
  const int depth = form.padded_depth;
  const auto words = product.row_words();
  while (strip.panels > 0) {
    const int panels = strip.panels > 1 && uses_wide_tiles() ? 2 : 1;
    Tile tile{first.integers, first.groups, {}, {}, depth, product.block, form.group};
#pragma clang loop unroll(disable)
    for (int p = 0; p < panels; ++p, next_panel(strip, words)) {
      (product.bits == 4 ? widen_panel<4> : widen_panel<8>)(product, strip, wide + 4 * p * depth);
      tile.right[p] = wide + 4 * p * depth;
      tile.scales[p] = strip.scales;
    }
    for (int row = 0; row < rows; row += kTileRows) {
      alignas(64) std::array<float, size_t{16} * kTileRows> totals;
      (panels == 2 ? multiply_tile<2> : multiply_tile<1>)(tile, totals.data());
#pragma clang loop unroll(disable)
      for (int i = 0; i < std::min(kTileRows, rows - row); ++i) {
        copy_row(out + (row + i) * out_stride, totals.data() + 16 * i, 8 * panels);
      }
      tile.left += kTileRows * depth;
      tile.groups += kTileRows * (depth / form.group);
    }
    out += 8 * panels;
  }
}

void add_outliers(const BlockProduct& product, const float* x, const int32_t* outliers, Strip strip,
                  float* out) {
  const auto words = product.row_words();
  for (const int place : std::span(outliers + 1, outliers[0])) {
    const int block = place / product.block;
    const F32 value = splat(x[place]);
    float* to = out;
    for (Strip rest = strip; rest.panels > 0; next_panel(rest, words), to += 8) {
      const Pair levels = elements(rest.levels, place, product.bits, splat(strip.flip));
      const Pair zeros = zero_points_of(rest, block, product.bits);
      unroll<2>([&](int j) {
        const F32 weight = floats(levels[j] - zeros[j]) * load(rest.scales + 8 * block + 4 * j);
        store(to + 4 * j, madd(value, weight, load(to + 4 * j)));
      });
    }
  }
}

}  // namespace kestrel::blocks
