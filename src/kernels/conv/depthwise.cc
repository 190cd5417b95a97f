#include "kernels/conv/depthwise.h"

#include "kernels/conv/depthwise_strip.h"
#include "runtime/parallel.h"

namespace kestrel {
namespace {

using namespace simd;

// Neighbouring outputs of one row. Their columns are the input pixels under their windows.
struct Tile {
  const float* weights;  // of the first filter row that counts
  const Epilogue* epilogue;
  int channels;
  int weights_step;  // in bytes from one vector of channels to the next, like the other steps
  const float* const* rows;
  int row_count;
  int column_step;
  int out_step;
  int pixel_step;
  uintptr_t start;   // of the first column within a row; it wraps if that is padding
  unsigned padding;  // a bit for each column that is outside the input
  int pixel;
  float* out;
};

// The most outputs whose sums fit the registers beside a filter row and an input.
constexpr int longest_tile(int width) { return kFusedMultiplyAdd ? std::min(8, 13 - width) : 4; }

template <int Width, int Stride, int Outputs>
void run_tile(const Tile& tile) {
  constexpr int kColumns = (Outputs - 1) * Stride + Width;
  const int column_step = tile.column_step;
  const unsigned tile_padding = tile.padding;
  const float* vector_weights = tile.weights;
  for (int next = 0; next < tile.channels; next += 4) {
    // The last vector overlaps the one before it.
    const int channel = std::min(next, tile.channels - 4);
    std::array<std::array<F32, 1>, Outputs> sums{};

    const float* weights = vector_weights;
    vector_weights = offset_bytes(vector_weights, tile.weights_step);
    const uintptr_t start = tile.start + 4 * channel;
    const float* const* row = tile.rows;
    const float* const weights_end = weights + 4 * Width * tile.row_count;
#pragma clang loop unroll(disable)
    while (weights != weights_end) {
      std::array<F32, Width> taps;
      unroll<Width>([&](int k) { pin(taps[k] = load(weights + 4 * k)); });
      uintptr_t address = reinterpret_cast<uintptr_t>(*row++) + start;
      unsigned padding = tile_padding;
      pin(padding);
      unroll<kColumns>([&](auto column) {
        constexpr bool kInner = column >= Width / 2 && column < kColumns - Width / 2;
        if (kInner || (padding & 1U << column) == 0) [[likely]] {
          const F32 value = load(reinterpret_cast<const float*>(address));
          unroll<Width>([&](auto k) {
            constexpr int kStart = column - k;
            if constexpr (kStart >= 0 && kStart % Stride == 0 && kStart / Stride < Outputs) {
              F32& sum = sums[kStart / Stride][0];
              pin(sum = madd(value, taps[k], sum));
            }
          });
        }
        if (column + 1 < kColumns) pin(address += column_step);
      });
      pin(weights += 4 * Width);
    }

    tile.epilogue->finish(sums, channel, [&](int i) { return tile.pixel + i * tile.pixel_step; });
    float* out = tile.out + channel;
    const int out_step = tile.out_step;
    unroll<Outputs>([&](int i) {
      if (i > 0) pin(out = offset_bytes(out, out_step));
      store(out, sums[i][0]);
    });
  }
}

using TileKernel = void (*)(const Tile&);
using TileKernels = std::array<TileKernel, 8>;

template <int Width, int Stride>
constexpr TileKernels kKernels = []<int... I>(std::integer_sequence<int, I...>) {
  return TileKernels{run_tile<Width, Stride, I + 1>...};
}(std::make_integer_sequence<int, longest_tile(Width)>{});

// By the number of outputs, from 1. Null if there are none for this axis.
const TileKernels* kernels_for(const Axis& width) {
  if (width.size == 3 && width.stride == 1) return &kKernels<3, 1>;
  if (width.size == 3 && width.stride == 2) return &kKernels<3, 2>;
  if (width.size == 5 && width.stride == 1) return &kKernels<5, 1>;
  if (width.size == 5 && width.stride == 2) return &kKernels<5, 2>;
  if (width.size == 7 && width.stride == 1) return &kKernels<7, 1>;
  return nullptr;
}

// The result is [channels / 4, taps, 4].
void pack_filter(const Dims& key, const Operands& operands) {
  const int taps = key[0];
  const int channels = key[1];
  float* to = operands.out<float>();
  for (int channel = 0; channel < channels; channel += 4) {
    const float* from = operands.in<float>(0) + std::min(channel, channels - 4);
    for (int tap = 0; tap < taps; ++tap, to += 4) store(to, load(from + tap * channels));
  }
}

}  // namespace

bool SlidingDepthwise::suits(const Geometry& geometry, int out_channels) {
  const Axis& width = geometry.width;
  return out_channels == geometry.channels && out_channels >= 4 && kernels_for(width) != nullptr &&
         geometry.height.size <= kTallestFilter &&
         (width.dilation == 1 || (width.stride == 1 && width.dilation < width.in)) &&
         std::max(width.pad, width.trailing_pad()) <= width.size / 2 * width.dilation;
}

Packing SlidingDepthwise::packing() const {
  const int taps = geometry_.taps();
  return {
      pack_filter, {taps, geometry_.channels}, int64_t{4} * taps * round_up(geometry_.channels, 4)};
}

int64_t SlidingDepthwise::cycles_per_row() const {
  return int64_t{geometry_.width.out} * geometry_.channels * (geometry_.taps() + 6) / 5;
}

void SlidingDepthwise::run_row(const Rows& rows, int y, const float* packed,
                               const Epilogue& epilogue, float* out) const {
  const Axis& width = geometry_.width;
  const int channels = geometry_.channels;
  const int pixel_bytes = 4 * channels;
  const int dilation = width.dilation;
  const Range taps = geometry_.height.taps(y);
  const float* weights = packed + 4 * taps.begin * width.size;
  const int weights_step = 16 * geometry_.taps();
  if (run_strip({weights, weights_step, rows.data(), taps.size(), channels, width, epilogue, out}))
    return;

  Tile tile;
  tile.weights = weights;
  tile.epilogue = &epilogue;
  tile.channels = channels;
  tile.weights_step = weights_step;
  tile.rows = rows.data();
  tile.row_count = taps.size();
  tile.column_step = tile.out_step = dilation * pixel_bytes;
  tile.pixel_step = dilation;
  const TileKernels& kernels = *kernels_for(width);

  // The outputs that are a dilation apart are an undilated convolution of their own.
  for (int phase = 0; phase < std::min(dilation, width.out); ++phase) {
    const int outputs = dilation == 1 ? width.out : ceil_div(width.out - phase, dilation);
    const int tiles = ceil_div(outputs, longest_tile(width.size));
    const int shortest = outputs / tiles;
    const int longer = outputs - shortest * tiles;
    tile.pixel = phase;
    for (int i = 0; i < tiles; ++i) {
      const int length = i < longer ? shortest + 1 : shortest;
      const int x = width.position(tile.pixel, 0);
      tile.start = static_cast<uintptr_t>(x) * pixel_bytes;
      const int before = dilation == 1 ? -x : ceil_div(-x, dilation);
      const int end = dilation == 1 ? width.in - x : ceil_div(width.in - x, dilation);
      tile.padding = ~(~0U << std::max(before, 0)) | ~0U << std::min(end, 31);
      tile.out = out + tile.pixel * channels;
      kernels[length - 1](tile);
      tile.pixel += length * dilation;
    }
  }
}

void SlidingDepthwise::run(const float* in, const float* packed, const Epilogue& epilogue,
                           float* out) const {
  const Axis& height = geometry_.height;
  const Axis& width = geometry_.width;
  const int channels = geometry_.channels;
  parallel_for(geometry_.batch * height.out, cycles_per_row(), [&](int begin, int end, int) {
    for (int row = begin; row < end; ++row) {
      const int y = row % height.out;
      const Range taps = height.taps(y);
      Rows rows;
      for (int i = 0; i < taps.size(); ++i) {
        const int number = row / height.out * height.in + height.position(y, taps.begin + i);
        rows[i] = in + number * width.in * channels;
      }
      run_row(rows, y, packed, epilogue.from_pixel(row * width.out),
              out + row * width.out * channels);
    }
  });
}

KernelPtr prepare_sliding_depthwise(const Convolution& convolution) {
  Scratch scratch;
  const SlidingDepthwise slide(convolution.geometry);
  const EpilogueBinder epilogue(convolution.epilogue, convolution.out_channels, scratch);
  KernelPtr kernel = make_kernel(
      [slide, epilogue](const Operands& operands) {
        slide.run(operands.in<float>(0), operands.in<float>(1), epilogue.bind(operands),
                  operands.out<float>());
      },
      scratch);
  kernel->packed_inputs = {{1, slide.packing()}};
  return resumable("sliding depthwise", std::move(kernel));
}

}  // namespace kestrel
