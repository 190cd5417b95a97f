#include "kernels/conv/long_depthwise.h"

#include "kernels/conv/depthwise.h"
#include "kernels/gemm/long_sum.h"
#include "runtime/parallel.h"

namespace kestrel {
namespace {

using namespace simd;

constexpr int kTile = 8;
constexpr int kTapsAtOnce = kFusedMultiplyAdd ? 4 : 2;
// A task's channels fill a cache line.
constexpr int kGroupVectors = 4;
// The outputs of a piece of a row, for a filter of one row.
constexpr int kLongestPiece = 16 * kTile;

using Sums = std::array<std::array<F32, 1>, kTile>;

template <int Taps>
KESTREL_INLINE void add_taps(const F32*& in, const float*& weights, Sums& sums) {
  std::array<F32, Taps> taps;
  unroll<Taps>([&](int k) { pin(taps[k] = load(weights + 8 * k)); });
  unroll<kTile + Taps - 1>([&](int column) {
    F32 value = in[column];
    pin(value);
    unroll<Taps>([&](int k) {
      if (column < k || column - k >= kTile) return;
      F32& sum = sums[column - k][0];
      pin(sum = madd(value, taps[k], sum));
    });
  });
  pin(in += Taps);
  pin(weights += 8 * Taps);
}

class LongDepthwise final : public Kernel {
 public:
  KESTREL_COLD explicit LongDepthwise(const Convolution& convolution)
      : geometry_(convolution.geometry),
        epilogue_(convolution.epilogue, geometry_.channels, scratch) {
    const int outputs = ceil_div(geometry_.width.out, geometry_.width.dilation);
    pieces_ = ceil_div(outputs, std::max(kLongestPiece / geometry_.height.size, 4 * kTile));
    length_ = round_up(ceil_div(outputs, pieces_), kTile);
    pitch_ = length_ + geometry_.width.size - 1;
    copies_ = scratch.reserve<F32>(int64_t{kGroupVectors} * geometry_.height.size * pitch_,
                                   thread_count());
    packed_inputs = {{1, SlidingDepthwise(geometry_).packing()}};
  }

  void run(const Operands& operands) const override {
    const Epilogue epilogue = epilogue_.bind(operands);
    const int channels = geometry_.channels;
    const int dilation = geometry_.width.dilation;
    // The last group also takes a vector that overlaps the one before it.
    const int groups = ceil_div(channels / 4, kGroupVectors);
    parallel_for(geometry_.batch * geometry_.height.out * dilation * pieces_ * groups,
                 int64_t{kGroupVectors} * length_ * (geometry_.taps() / 2 + 4),
                 [&](int begin, int end, int thread) {
                   for (int i = begin; i < end; ++i) {
                     // The outputs that are a dilation apart are an undilated convolution of their
                     // own.
                     const int phase = i / groups / pieces_;
                     const int x = phase % dilation + i / groups % pieces_ * length_ * dilation;
                     const int end_channel =
                         (i + 1) % groups == 0 ? channels : (i % groups + 1) * 4 * kGroupVectors;
                     for (int next = i % groups * 4 * kGroupVectors; next < end_channel;) {
                       const int vectors = std::clamp((end_channel - next) / 4, 1, kGroupVectors);
                       run_piece(operands, epilogue, phase / dilation, x, next, vectors,
                                 copies_.in(operands, thread));
                       next += 4 * vectors;
                     }
                   }
                 });
    if (epilogue.tail == nullptr) return;
    parallel_for(geometry_.out_pixels(), int64_t{2} * channels, [&](int begin, int end, int) {
      epilogue.tail->apply(operands.out<float>() + begin * channels, (end - begin) * channels);
    });
  }

 private:
  // `row` counts through the whole batch. The weights of `next` are those of the last vector if it
  // would overhang.
  [[gnu::noinline]] void run_piece(const Operands& operands, const Epilogue& epilogue, int row,
                                   int x, int next, int vectors, F32* copies) const {
    const auto& [batch, channels, depth, height, width] = geometry_;
    if (x >= width.out) return;
    const int outputs = std::min(length_, ceil_div(width.out - x, width.dilation));
    const int channel = std::min(next, channels - 4);
    const Range taps = height.taps(row % height.out);
    const int columns = round_up(outputs, kTile) + width.size - 1;
    const int plane = height.size * pitch_;
    for (int i = 0; i < taps.size(); ++i) {
      const int y =
          row / height.out * height.in + height.position(row % height.out, taps.begin + i);
      const float* const line = operands.in<float>(0) + y * width.in * channels + channel;
      F32* to = copies + i * pitch_;
      for (int at = width.position(x, 0), left = columns; left > 0;
           --left, at += width.dilation, ++to) {
        const bool is_inside = at >= 0 && at < width.in;
        unroll<kGroupVectors>([&](int j) {
          to[j * plane] = is_inside && j < vectors ? load(line + at * channels + 4 * j) : F32{};
        });
      }
    }
    for (int first = 0; first < outputs; first += kTile) {
      for (int j = 0; j < vectors; ++j) {
        const int packed = next + 4 * j;
        run_tile(copies + j * plane + first,
                 operands.in<float>(1) + (packed & -8) * geometry_.taps() + (packed & 4) +
                     8 * taps.begin * width.size,
                 taps.size(), epilogue, row * width.out + x + first * width.dilation,
                 std::min(kTile, outputs - first), channel + 4 * j, operands.out<float>());
      }
    }
  }

  [[gnu::noinline]] void run_tile(const F32* in, const float* weights, int rows,
                                  const Epilogue& epilogue, int pixel, int count, int channel,
                                  float* out) const {
    const int size = geometry_.width.size;
    Sums sums{};
    for (; rows > 0; --rows, in += pitch_ - size) {
      const F32* const end = in + size;
#pragma clang loop unroll(disable)
      while (in + kTapsAtOnce <= end) add_taps<kTapsAtOnce>(in, weights, sums);
      if (kTapsAtOnce > 2 && (size & 2) != 0) add_taps<2>(in, weights, sums);
      if ((size & 1) != 0) add_taps<1>(in, weights, sums);
    }
    // An output beyond the row is finished like the last within it, which then overwrites it.
    const int dilation = geometry_.width.dilation;
    const int channels = geometry_.channels;
    const auto pixel_of = [&](int i) { return pixel + std::min(i, count - 1) * dilation; };
    epilogue.finish(sums, channel, pixel_of);
    unroll<kTile>([&](int i) {
      store(out + pixel_of(kTile - 1 - i) * channels + channel, sums[kTile - 1 - i][0]);
    });
  }

  Geometry geometry_;
  EpilogueBinder epilogue_;
  int pieces_ = 0;  // in each phase of a row
  int length_ = 0;  // of a piece
  int pitch_ = 0;   // of its copy
  ScratchArray<F32> copies_;
};

}  // namespace

bool suits_long_depthwise(const Geometry& geometry, int out_channels) {
  const Axis& width = geometry.width;
  return out_channels == geometry.channels && out_channels >= 4 && width.size >= 4 &&
         width.stride == 1 && width.out / width.dilation >= kTile - 2 &&
         geometry.taps() <= gemm::kLongestPiece;
}

KESTREL_COLD KernelPtr prepare_long_depthwise(const Convolution& convolution) {
  return named("long depthwise", std::make_unique<LongDepthwise>(convolution));
}

}  // namespace kestrel
