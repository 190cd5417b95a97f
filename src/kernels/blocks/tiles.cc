#include "kernels/blocks/tiles.h"

#include "kernels/tile_width.h"

namespace kestrel::blocks {
namespace {

using namespace simd;

using Pair = std::array<U32, 2>;

KESTREL_INLINE U32 dot(U32 a, U32 b) {
  return as<U32>(wasm_i32x4_dot_i16x8(as<v128_t>(a), as<v128_t>(b)));
}

KESTREL_INLINE U32 word_at(const int16_t* from) { return as<U32>(wasm_v128_load32_splat(from)); }

KESTREL_INLINE F32 floats(U32 x) { return __builtin_convertvector(as<I32>(x), F32); }

// Element `place` of four columns, from the first word of their rows.
KESTREL_INLINE U32 element(const uint32_t* words, unsigned place, unsigned bits, U32 flip) {
  return (load(words + place * bits / 32 * 8) ^ flip) >> place * bits % 32 & ((1U << bits) - 1);
}

KESTREL_INLINE U32 zero_points_of(const Strip& strip, int block, int half, int bits) {
  return strip.zero_points != nullptr
             ? element(strip.zero_points + 4 * half, block, bits, splat(strip.flip))
             : splat(1U << (bits - 1));
}

void next_panel(Strip& strip, const std::array<int, 3>& words) {
  strip.levels += 8 * words[0];
  strip.scales += 8 * words[1];
  if (strip.zero_points != nullptr) strip.zero_points += 8 * words[2];
  --strip.panels;
}

// Each kind adds the products of one word of each of a panel's columns to two sets of sums. This
// one takes a level from each half of a word at a time.
template <int Bits>
struct Widening {
  static constexpr int kLevels = 32 / Bits;
  static constexpr uint32_t kMask = ((1U << Bits) - 1) * 0x10001;

  KESTREL_INLINE static U32 pair(U32 words, int place, U32 mask) {
    const auto shifted = as<U32>(wasm_u16x8_shr(as<v128_t>(words), place * Bits));
    return place == 0 ? words & mask : place + 1 < kLevels / 2 ? shifted & mask : shifted;
  }
  KESTREL_INLINE static void add(const int16_t* left, Pair words, U32 mask,
                                 std::array<Pair, 2>& sums) {
    unroll<kLevels / 2>([&](int place) {
      const U32 values = word_at(left + 2 * place);
      unroll<2>([&](int j) { pin(sums[0][j] += dot(values, pair(words[j], place, mask))); });
    });
  }
  KESTREL_INLINE static U32 total(U32 first, U32 /*second*/) { return first; }
};

#ifdef __wasm_relaxed_simd__
// A level of 4 bits is within the range on which every CPU's dot product agrees.
struct Digits {
  static constexpr int kLevels = 8;
  static constexpr uint32_t kMask = 0x0f0f0f0f;

  KESTREL_INLINE static void add(const int16_t* left, Pair words, U32 mask,
                                 std::array<Pair, 2>& sums) {
    unroll<2>([&](int odd) {
      Pair levels;
      unroll<2>([&](int j) { pin(levels[j] = (words[j] >> 4 * odd) & mask); });
      unroll<2>([&](int digit) {
        const auto values = as<v128_t>(word_at(left + 4 * odd + 2 * digit));
        unroll<2>([&](int j) {
          U32& sum = sums[1 - digit][j];
          pin(sum = as<U32>(wasm_i32x4_relaxed_dot_i8x16_i7x16_add(values, as<v128_t>(levels[j]),
                                                                   as<v128_t>(sum))));
        });
      });
    });
  }
  KESTREL_INLINE static U32 total(U32 low, U32 high) { return low + (high << 8); }
};
#else
using Digits = Widening<4>;
#endif

// Takes `Length` of the depth at each turn of its inner loop.
template <class Kind, int Length>
[[gnu::noinline]] void multiply_panel(const LeftRow& row, const Strip& strip, int blocks, int block,
                                      int length, float* out) {
  constexpr int kBits = 32 / Kind::kLevels;
  U32 mask = splat(Kind::kMask);
  pin(mask);
  const U32 flip = kBits == 8 ? splat(strip.flip) : U32{};
  const int16_t* left = row.integers;
  const Group* group = row.groups;
  const uint32_t* levels = strip.levels;
  const float* scales = strip.scales;
  const uint32_t* const zero_points = strip.zero_points;
  std::array<F32, 2> totals{};
  int number = 0;
  int rest = block;
#pragma clang loop unroll(disable)
  do {
    std::array<Pair, 2> sums{};
    sums[0].fill(as<U32>(wasm_v128_load32_splat(&group->sum)));
    if (zero_points != nullptr) {
      unroll<2>([&](int j) { sums[0][j] *= element(zero_points + 4 * j, number, kBits, flip); });
    }
    const int16_t* const end = left + length;
#pragma clang loop unroll(disable)
    do {
      unroll<Length / Kind::kLevels>([&](auto word) {
        Kind::add(left + word * Kind::kLevels,
                  {load(levels + 8 * word) ^ flip, load(levels + (8 * word + 4)) ^ flip}, mask,
                  sums);
      });
      pin(levels += 8 * Length / Kind::kLevels);
      pin(left += Length);
    } while (left != end);
    const F32 unit = splat(group->unit);
    unroll<2>([&](int j) {
      pin(totals[j] = madd(floats(Kind::total(sums[0][j], sums[1][j])) * unit, load(scales + 4 * j),
                           totals[j]));
    });
    pin(++group);
    if ((rest -= length) > 0) continue;
    rest = block;
    pin(scales += 8);
    ++number;
  } while (number < blocks);
  unroll<2>([&](int j) { store(out + 4 * j, totals[j]); });
}

// Each word of `to` gets two levels of a column, less their zero point.
template <int Bits>
[[gnu::noinline]] void widen_panel(const BlockProduct& product, const Strip& strip, int16_t* to) {
  using Kind = Widening<Bits>;
  U32 mask = splat(Kind::kMask);
  pin(mask);
  const U32 flip = Bits == 8 ? splat(strip.flip) : U32{};
  const uint32_t* levels = strip.levels;
  for (int block = 0, blocks = product.blocks(); block < blocks; ++block) {
    Pair zeros;
    unroll<2>([&](int j) {
      const U32 zero = zero_points_of(strip, block, j, Bits);
      zeros[j] = zero | zero << 16;
    });
    const uint32_t* const end = levels + product.block / Kind::kLevels * 8;
#pragma clang loop unroll(disable)
    for (; levels != end; pin(levels += 8), pin(to += 8 * Kind::kLevels)) {
      const Pair words{load(levels) ^ flip, load(levels + 4) ^ flip};
      unroll<Kind::kLevels>([&](auto n) {
        const U32 both = Kind::pair(words[n % 2], n / 2, mask);
        wasm_v128_store(to + 8 * n, wasm_i16x8_sub(as<v128_t>(both), as<v128_t>(zeros[n % 2])));
      });
    }
  }
}

struct Tile {
  const int16_t* left;
  const Group* groups;
  std::array<const int16_t*, 2> right;
  std::array<const float*, 2> scales;
  int depth;
  int block;
  int length;  // of a group
};

// `totals` has 16 columns for each row.
template <int Panels>
[[gnu::noinline]] void multiply_tile(const Tile& tile, float* totals) {
  constexpr int kVectors = 2 * Panels;
  const int16_t* left = tile.left;
  const int16_t* const last = left + kTileRows * tile.depth;
  const Group* groups = tile.groups;
  std::array right = tile.right;
  std::array scales = tile.scales;
  int rest = tile.block;
  unroll<kTileRows * kVectors>(
      [&](auto n) { store(totals + (n / kVectors * 16 + n % kVectors * 4), F32{}); });
#pragma clang loop unroll(disable)
  do {
    std::array<std::array<U32, kVectors>, kTileRows> sums{};
    const int16_t* const end = left + kTileRows * tile.length;
#pragma clang loop unroll(disable)
    do {
      unroll<4>([&](auto word) {
        std::array<U32, kVectors> weights;
        unroll<kVectors>([&](auto n) {
          pin(weights[n] = as<U32>(wasm_v128_load(right[n / 2] + (16 * word + n % 2 * 8))));
        });
        unroll<kTileRows>([&](auto i) {
          U32 values = word_at(left + (8 * i + 2 * word));
          pin(values);
          unroll<kVectors>([&](int n) { pin(sums[i][n] += dot(values, weights[n])); });
        });
      });
      unroll<Panels>([&](int p) { pin(right[p] += 64); });
      pin(left += 8 * kTileRows);
    } while (left != end);
    std::array<F32, kVectors> factors;
    unroll<kVectors>([&](auto n) { factors[n] = load(scales[n / 2] + n % 2 * 4); });
    unroll<kTileRows>([&](auto i) {
      const F32 unit = splat(groups[i].unit);
      std::array<F32, kVectors> row;
      unroll<kVectors>([&](auto n) {
        row[n] = madd(floats(sums[i][n]) * unit, factors[n], load(totals + (16 * i + 4 * n)));
      });
      unroll<kVectors>([&](auto n) { store(totals + (16 * i + 4 * n), row[n]); });
    });
    pin(groups += kTileRows);
    if ((rest -= tile.length) > 0) continue;
    rest = tile.block;
    unroll<Panels>([&](int p) { pin(scales[p] += 8); });
  } while (left != last);
}

}  // namespace

void multiply_row(const BlockProduct& product, const LeftForm& form, const LeftRow& row,
                  Strip strip, float* out) {
  constexpr int kUnit = BlockProduct::kUnit;
  const bool is_long = form.group > kUnit;
  const auto multiply =
      form.order == Order::kBytePairs ? multiply_panel<Widening<8>, kUnit>
      : form.order == Order::kDigits
          ? (is_long ? multiply_panel<Digits, 2 * kUnit> : multiply_panel<Digits, kUnit>)
          : multiply_panel<Widening<4>, kUnit>;
  for (const auto words = product.row_words(); strip.panels > 0; next_panel(strip, words)) {
    multiply(row, strip, words[1], product.block, form.group, out);
    out += 8;
  }
}

void multiply_tiles(const BlockProduct& product, const LeftForm& form, const LeftRow& first,
                    int rows, Strip strip, int16_t* wide, float* out, int out_stride) {
  const int depth = form.padded_depth;
  const auto words = product.row_words();
  while (strip.panels > 0) {
    const int panels = strip.panels > 1 && uses_wide_tiles() ? 2 : 1;
    Tile tile{first.integers, first.groups, {}, {}, depth, product.block, form.group};
#pragma clang loop unroll(disable)
    for (int p = 0; p < panels; ++p, next_panel(strip, words)) {
      (product.bits == 4 ? widen_panel<4> : widen_panel<8>)(product, strip, wide + 8 * p * depth);
      tile.right[p] = wide + 8 * p * depth;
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
      unroll<2>([&](int j) {
        const U32 level = element(rest.levels + 4 * j, place, product.bits, splat(strip.flip)) -
                          zero_points_of(rest, block, j, product.bits);
        const F32 weight = floats(level) * load(rest.scales + 8 * block + 4 * j);
        store(to + 4 * j, madd(value, weight, load(to + 4 * j)));
      });
    }
  }
}

}  // namespace kestrel::blocks
