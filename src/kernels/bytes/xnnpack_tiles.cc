// XNNPACK's micro-kernels for dynamic quantization. With scales of 1 they give the bare sums.
#include <cmath>

#include "kernels/bytes/tiles.h"
#include "kernels/simd.h"

// XNNPACK's header for its micro-kernels is private, and is not valid under our warnings.
struct XnnpackBounds {
  float min = -INFINITY;
  float max = INFINITY;
};
struct XnnpackRow {
  int32_t zero_point = 0;
  float scale = 1;
};
using XnnpackGemm = void(size_t rows, size_t columns, size_t depth, const void* left,
                         size_t left_stride, const void* weights, void* out, size_t out_stride,
                         size_t panel_stride, const XnnpackBounds* bounds, const XnnpackRow* forms);
#define KESTREL_GEMM(name) xnn_qd8_f32_qc8w_gemm_minmax_ukernel_##name
#define KESTREL_GEMMS(name) KESTREL_GEMM(1x##name), KESTREL_GEMM(4x##name)
extern "C" XnnpackGemm KESTREL_GEMMS(4c2s4__wasmsimd_dot16x2_ld128),
    KESTREL_GEMMS(8c8__wasmsdot_u2), KESTREL_GEMMS(8c8__wasmusdot_u2);

namespace kestrel::bytes {
namespace {

using namespace simd;

constexpr int kRows = 4;

void add_part(const Block& block, const int32_t* part, bool is_first) {
  for (int row = 0; row < block.rows; ++row) {
    int32_t* const sums = block.sums + row * kBlockColumns;
    const uint32_t* const before =
        is_first ? block.offsets + block.columns.begin : reinterpret_cast<uint32_t*>(sums);
    for (int at = 0; at < block.columns.size(); at += 4) {
      // An integer sum is exact as a float, so a plain conversion will do.
      const U32 sum = as<U32>(wasm_i32x4_trunc_sat_f32x4(load(part + row * kBlockColumns + at)));
      store(sums + at, as<I32>(sum + load(before + at)));
    }
  }
}

void multiply_with(const Block& block, int width, XnnpackGemm* one_row, XnnpackGemm* more_rows) {
  static constexpr XnnpackBounds kBounds;
  static constexpr std::array<XnnpackRow, kRows> kForms{};
  int32_t* const part = block.sums + kBlockRows * kBlockColumns;
  const int8_t* weights = block.weights;
  for (int first = 0; first < block.depth; first += kLongestFloatSum) {
    const int depth = std::min(kLongestFloatSum, block.depth - first);
    for (int row = 0; row < block.rows; row += kRows) {
      const int rows = std::min(kRows, block.rows - row);
      (rows == 1 ? one_row : more_rows)(
          rows, block.columns.size(), depth, block.left + row * block.left_stride + first,
          block.left_stride, weights + block.columns.begin * (depth + kFrameBytes),
          part + row * kBlockColumns, 4 * kBlockColumns, 4 * width, &kBounds, kForms.data());
    }
    add_part(block, part, first == 0);
    weights += block.all_columns * (depth + kFrameBytes);
  }
}

template <XnnpackGemm* OneRow, XnnpackGemm* MoreRows, int Width, int Run>
constexpr Tile tile_of(const char* name, const Tile* substitute = nullptr) noexcept {
  const auto multiply = [](const Block& block) { multiply_with(block, Width, OneRow, MoreRows); };
  return {name, multiply, Left::kSigned, 8, Width, Run, 8 / Run, true, substitute};
}

}  // namespace

constinit const Tile kXnnpackWidening =
    tile_of<KESTREL_GEMMS(4c2s4__wasmsimd_dot16x2_ld128), 4, 2>("XNNPACK widening bytes");
#ifdef __wasm_relaxed_simd__
constinit const Tile kXnnpackSignedDot =
    tile_of<KESTREL_GEMMS(8c8__wasmsdot_u2), 8, 8>("XNNPACK sdot bytes", &kXnnpackWidening);
constinit const Tile kXnnpackUnsignedDot =
    tile_of<KESTREL_GEMMS(8c8__wasmusdot_u2), 8, 8>("XNNPACK usdot bytes");
#endif

}  // namespace kestrel::bytes
