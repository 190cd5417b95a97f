// Tests the CPU, once. Our own tiles lead only where `npm run bench -- byte-tiles` shows them to.
#include <cmath>

#include "kernels/bytes/tiles.h"
#include "kernels/simd.h"

namespace kestrel::bytes {
namespace {

// Only x86 sets the sign of a NaN that it makes.
bool is_x86() {
  const volatile float infinity = INFINITY;
  const volatile float zero = 0;
  return std::signbit(infinity * zero);
}

#ifdef __wasm_relaxed_simd__
// Whether the dot product takes its second side as `Byte`, for the extremes that tiles meet.
template <class Byte>
bool has_dot_of() {
  for (const int a : {-128, -1, 127}) {
    for (const int b : {-128, -1, 127}) {
      if (a == -128 && static_cast<Byte>(b) == -128) continue;
      const volatile auto first = static_cast<int8_t>(a);
      const volatile auto second = static_cast<int8_t>(b);
      const simd::I32 sums = wasm_i32x4_relaxed_dot_i8x16_i7x16_add(
          wasm_i8x16_splat(first), wasm_i8x16_splat(second), wasm_i32x4_splat(1));
      if (simd::any(sums != 4 * a * static_cast<Byte>(b) + 1)) return false;
    }
  }
  return true;
}
#endif

struct Usable {
  Usable() {
#ifdef __wasm_relaxed_simd__
    if (has_dot_of<int8_t>()) add(kXnnpackSignedDot);
    if (has_dot_of<uint8_t>()) add_both(kOwnUnsignedDot, kXnnpackUnsignedDot);
#endif
    add_both(kOwnWidening, kXnnpackWidening);
  }

  void add(const Tile& tile) { tiles[count++] = &tile; }
  void add_both(const Tile& own, const Tile& xnnpack) {
    add(is_x86() ? own : xnnpack);
    add(is_x86() ? xnnpack : own);
  }

  std::array<const Tile*, 4> tiles{};
  size_t count = 0;
};

}  // namespace

std::span<const Tile* const> usable_tiles() {
  static const Usable usable;
  return {usable.tiles.data(), usable.count};
}

const Tile*& chosen_tile() {
  static const Tile* tile = usable_tiles().front();
  return tile;
}

}  // namespace kestrel::bytes
