#include "kernels/conv/depthwise.h"

#include "kernels/conv/depthwise_strip.h"
#include "kernels/tile_width.h"
#include "runtime/parallel.h"

namespace kestrel {
namespace {

using namespace simd;

// Neighbouring outputs of one row. Their columns are the input pixels under their windows.
struct Tile {
  const DepthwiseRow& row;
  int column_stride;  // in bytes, of the input and the output
  int pixel_stride;
  uintptr_t start = 0;   // of the first column within a row; it wraps if that is padding
  unsigned padding = 0;  // a bit for each column that is outside the input
  int pixel = 0;
};

// The most outputs whose sums fit the registers beside a filter row and an input.
constexpr int longest_tile(int width) { return kFusedMultiplyAdd ? std::min(8, 13 - width) : 4; }

template <int Width, int Stride, int Outputs, int Vectors>
void run_tile(const Tile& tile, Range channels) {
  constexpr int kColumns = (Outputs - 1) * Stride + Width;
  using Vector = std::array<F32, Vectors>;
  const auto read = [](const float* from) __attribute__((always_inline)) {
    Vector value;
    unroll<Vectors>([&](int j) { pin(value[j] = load(from + 4 * j)); });
    return value;
  };
  const int column_stride = tile.column_stride;
  const unsigned tile_padding = tile.padding;
  const int last = std::max(0, channels.end - 4);
  for (int next = channels.begin; next < channels.end; next += 4 * Vectors) {
    const int channel = std::min(next, last);
    std::array<Vector, Outputs> sums{};

    const float* weights = tile.row.weights_of(next);
    const uintptr_t start = tile.start + 4 * channel;
    const float* const* row = tile.row.rows;
    const float* const weights_end = weights + 8 * Width * tile.row.row_count;
#pragma clang loop unroll(disable)
    while (weights != weights_end) {
      std::array<Vector, Width> taps;
      unroll<Width>([&](int k) { taps[k] = read(weights + 8 * k); });
      const float* address =
          reinterpret_cast<const float*>(reinterpret_cast<uintptr_t>(*row++) + start);
      pin(address);
      unsigned padding = tile_padding;
      pin(padding);
      unroll<kColumns>([&](auto column) {
        constexpr bool kInner = column >= Width / 2 && column < kColumns - Width / 2;
        if (kInner || (padding & 1U << column) == 0) [[likely]] {
          const Vector value = read(address);
          unroll<Width>([&](auto k) {
            constexpr int kStart = column - k;
            if constexpr (kStart >= 0 && kStart % Stride == 0 && kStart / Stride < Outputs) {
              Vector& sum = sums[kStart / Stride];
              unroll<Vectors>([&](int j) { pin(sum[j] = madd(value[j], taps[k][j], sum[j])); });
            }
          });
        }
        if (column + 1 < kColumns) {
          pin(address = reinterpret_cast<const float*>(reinterpret_cast<uintptr_t>(address) +
                                                       column_stride));
        }
      });
      pin(weights += 8 * Width);
    }

    tile.row.epilogue.finish(sums, channel,
                             [&](int i) { return tile.pixel + i * tile.pixel_stride; });
    float* out = tile.row.out + tile.pixel * tile.row.channels + channel;
    const auto store_each = [&](const auto& put) __attribute__((always_inline)) {
      unroll<Outputs>([&](int i) {
        pin(out = offset_bytes(out, i > 0 ? column_stride : 0));
        unroll<Vectors>([&](int j) { put(out + 4 * j, sums[i][j]); });
      });
    };
    if (Vectors == 1 && channels.end < 4) [[unlikely]] {
      store_each([&](float* to, F32 sum) {
        to[0] = sum[0];
        to[1] = sum[1];
        to[channels.end - 1] = channels.end == 2 ? sum[1] : sum[2];
      });
    } else {
      store_each(store<float>);
    }
  }
}

using TileKernel = void (*)(const Tile&, Range channels);
// By the number of outputs, from 1, and then by that of vectors.
using TileKernels = std::array<std::array<TileKernel, 2>, 8>;

template <int Width, int Stride>
constexpr TileKernels kKernels = []<int... I>(std::integer_sequence<int, I...>) {
  // Short tiles are rare, and so not worth a wide form.
  constexpr int kShortestWide = longest_tile(Width) - (Width == 5 ? 2 : 0);
  return TileKernels{
      std::array{run_tile<Width, Stride, I + 1, 1>,
                 run_tile<Width, Stride, I + 1, (I + 1 < kShortestWide ? 1 : 2)>}...};
}(std::make_integer_sequence<int, longest_tile(Width)>{});

// Null if there are none for this axis.
const TileKernels* kernels_for(const Axis& width) {
  if (width.size == 3 && width.stride == 1) return &kKernels<3, 1>;
  if (width.size == 3 && width.stride == 2) return &kKernels<3, 2>;
  if (width.size == 5 && width.stride == 1) return &kKernels<5, 1>;
  if (width.size == 5 && width.stride == 2) return &kKernels<5, 2>;
  if (width.size == 7 && width.stride == 1) return &kKernels<7, 1>;
  return nullptr;
}

// As DepthwiseRow has it.
void pack_filter(const Dims& key, const Operands& operands) {
  const int taps = key[0];
  const int channels = key[1];
  serial_for(ceil_div(channels, 4), int64_t{4} * taps, [&](Range part) {
    for (int channel = 4 * part.begin; channel < 4 * part.end; channel += 4) {
      const float* from = operands.in<float>(0) + std::max(0, std::min(channel, channels - 4));
      float* to = operands.out<float>() + (channel & -8) * taps + (channel & 4);
      for (int tap = 0; tap < taps; ++tap) {
        store(to + 8 * tap, F32{});
        store_lanes(to + 8 * tap, load(from + tap * channels), std::min(channels, 4));
      }
    }
  });
}

void run_tiles(const DepthwiseRow& row, const Axis& width) {
  const int pixel_bytes = 4 * row.channels;
  const int dilation = width.dilation;
  const int paired = paired_channels(row.channels);
  const TileKernels& kernels = *kernels_for(width);
  Tile tile{row, dilation * pixel_bytes, dilation};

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
      if (paired > 0) kernels[length - 1][1](tile, {0, paired});
      if (paired < row.channels) kernels[length - 1][0](tile, {paired, row.channels});
      tile.pixel += length * dilation;
    }
  }
}

}  // namespace

bool SlidingDepthwise::suits(const Geometry& geometry, int out_channels) {
  const Axis& width = geometry.width;
  return out_channels == geometry.channels && out_channels >= 2 && kernels_for(width) != nullptr &&
         geometry.height.size <= kTallestFilter &&
         (width.dilation == 1 || (width.stride == 1 && width.dilation < width.in)) &&
         std::max(width.pad, width.trailing_pad()) <= width.size / 2 * width.dilation;
}

Packing SlidingDepthwise::packing() const {
  const int taps = geometry_.taps();
  return {
      pack_filter, {taps, geometry_.channels}, int64_t{4} * taps * round_up(geometry_.channels, 8)};
}

int64_t SlidingDepthwise::cycles_per_row() const {
  return int64_t{geometry_.width.out} * geometry_.channels * (geometry_.taps() + 6) / 5;
}

void SlidingDepthwise::run_row(const Rows& rows, int y, const float* packed,
                               const Epilogue& epilogue, float* out) const {
  const Axis& width = geometry_.width;
  const Range taps = geometry_.height.taps(y);
  const DepthwiseRow row{packed + 8 * taps.begin * width.size,
                         geometry_.taps(),
                         rows.data(),
                         taps.size(),
                         geometry_.channels,
                         epilogue,
                         out};
  if (!run_strip(row, width)) run_tiles(row, width);
  if (epilogue.tail != nullptr) epilogue.tail->apply(out, width.out * row.channels);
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

KESTREL_COLD KernelPtr prepare_sliding_depthwise(const Convolution& convolution) {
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
  return named("sliding depthwise", std::move(kernel));
}

}  // namespace kestrel
