#include "kernels/conv/xnnpack.h"

#include "runtime/parallel.h"

// XNNPACK's header for its micro-kernels is private, and is not valid under our warnings.
struct xnn_f32_default_params;
using XnnpackMicrokernel = void(size_t channels, size_t pixels, const float** input,
                                const float* weights, float* output, intptr_t input_stride,
                                size_t output_increment, size_t input_offset, const float* zero,
                                const xnn_f32_default_params* params);
#ifdef __wasm_relaxed_simd__
#define KESTREL_DWCONV(taps) xnn_f32_dwconv_ukernel_##taps##p8c__wasmrelaxedsimd_fma
#else
#define KESTREL_DWCONV(taps) xnn_f32_dwconv_ukernel_##taps##p8c__wasmsimd
#endif
extern "C" XnnpackMicrokernel KESTREL_DWCONV(4), KESTREL_DWCONV(9), KESTREL_DWCONV(25);

namespace kestrel {
namespace {

using namespace simd;

// The channels that a micro-kernel takes at once.
constexpr int kChannelTile = 8;
// A task's pixels are few enough that their sums stay in the first-level cache.
constexpr int kBatchFloats = 2048;
constexpr int kMostBatchPixels = 64;
// The parts of a filter whose sums are added in single precision.
constexpr int kPartsPerPiece = 64;

// A micro-kernel takes a fixed number of taps, so a larger filter goes through in parts.
int taps_per_part(int taps) { return taps <= 4 ? 4 : taps <= 18 ? 9 : 25; }

XnnpackMicrokernel* microkernel_for(int taps) {
  return taps == 4 ? KESTREL_DWCONV(4) : taps == 9 ? KESTREL_DWCONV(9) : KESTREL_DWCONV(25);
}

int64_t floats_per_part(int taps, int channels) {
  return int64_t{taps_per_part(taps) + 1} * round_up(channels, kChannelTile);
}

// The result is [parts, channels / 8, 1 + taps of a part, 8]. The first row of each tile is the
// start of its sums, which is zero, like the taps and channels beyond the filter's.
void pack_filter(const Dims& key, const Operands& operands) {
  const int taps = key[0];
  const int channels = key[1];
  const int part = taps_per_part(taps);
  const float* filter = operands.in<float>(0);
  const int64_t floats = floats_per_part(taps, channels);
  serial_for(ceil_div(taps, part), floats, [&](Range parts) {
    float* to = operands.out<float>() + parts.begin * floats;
    for (int first = parts.begin * part; first < parts.end * part; first += part) {
      for (int channel = 0; channel < channels; channel += kChannelTile) {
        for (int tap = first - 1; tap < first + part; ++tap, to += kChannelTile) {
          fill_row(to, 0.0F, kChannelTile);
          if (tap < first || tap >= taps) continue;
          copy_row(to, filter + tap * channels + channel,
                   std::min(kChannelTile, channels - channel));
        }
      }
    }
  });
}

class XnnpackDepthwise final : public Kernel {
 public:
  KESTREL_COLD explicit XnnpackDepthwise(const Convolution& convolution)
      : geometry_(convolution.geometry),
        channels_(convolution.out_channels),
        part_taps_(taps_per_part(geometry_.taps())),
        parts_(ceil_div(geometry_.taps(), part_taps_)),
        batch_pixels_(std::clamp(kBatchFloats / channels_, 1, kMostBatchPixels)),
        epilogue_(convolution.epilogue, channels_, scratch),
        zeros_(scratch.reserve<float>(channels_)),
        pointers_(scratch.reserve<const float*>(batch_pixels_ * part_taps_, thread_count())) {
    const int sums = batch_pixels_ * channels_;
    if (parts_ > 1) part_sums_ = scratch.reserve<float>(sums, thread_count());
    if (parts_ > kPartsPerPiece) totals_ = scratch.reserve<double>(sums, thread_count());
    if (has_multiplier()) {
      repeated_ = scratch.reserve<float>(int64_t{geometry_.in_pixels()} * channels_);
    }
    const int64_t bytes = 4 * floats_per_part(geometry_.taps(), channels_) * parts_;
    packed_inputs = {{1, {pack_filter, {geometry_.taps(), channels_}, bytes}}};
  }

  void run(const Operands& operands) const override {
    const Epilogue epilogue = epilogue_.bind(operands);
    fill_row(zeros_.in(operands), 0.0F, channels_);
    const float* in = has_multiplier() ? repeat_channels(operands) : operands.in<float>(0);
    const int64_t cycles = int64_t{parts_} * part_taps_ * (channels_ / 4 + 4);
    parallel_for(geometry_.out_pixels(), cycles, [&](int begin, int end, int thread) {
      for (int first = begin; first < end; first += batch_pixels_) {
        const Range pixels{first, std::min(end, first + batch_pixels_)};
        float* const out = operands.out<float>() + first * channels_;
        sum_pixels(operands, in, pixels, out, thread);
        apply_epilogue(epilogue.from_pixel(first), out, pixels.size(), channels_);
      }
    });
  }

 private:
  [[nodiscard]] bool has_multiplier() const { return channels_ != geometry_.channels; }

  // A convolution with a multiplier is one without, of repeated channels.
  [[nodiscard]] const float* repeat_channels(const Operands& operands) const {
    const int multiplier = channels_ / geometry_.channels;
    const float* const from = operands.in<float>(0);
    float* const to = repeated_.in(operands);
    parallel_for(geometry_.in_pixels() * geometry_.channels, multiplier + 2,
                 [&](int begin, int end, int) {
                   for (int i = begin; i < end; ++i) {
                     fill_row(to + int64_t{i} * multiplier, from[i], multiplier);
                   }
                 });
    return to;
  }

  // Lists what each pixel reads under the taps from `first_tap` on. Padding and unused taps read
  // zeros, so that a zero weight never meets a NaN.
  void list_inputs(const float* in, Range pixels, int first_tap, const float* zeros,
                   const float** pointers) const {
    const Axis& height = geometry_.height;
    const Axis& width = geometry_.width;
    const int taps = std::min(part_taps_, geometry_.taps() - first_tap);
    const size_t pitch = channels_;
    std::fill_n(pointers, pixels.size() * part_taps_, zeros);
    for (int pixel = pixels.begin; pixel < pixels.end;) {
      const int row = pixel / width.out;
      const int first_x = pixel - row * width.out;
      const int end_x = std::min(width.out, first_x + pixels.end - pixel);
      const float** const line = pointers + (pixel - pixels.begin) * part_taps_;
      for (int i = 0; i < taps; ++i) {
        const int y = height.position(row % height.out, (first_tap + i) / width.size);
        if (y < 0 || y >= height.in) continue;
        const int column = (first_tap + i) % width.size;
        const float* const source = in + pitch * (row / height.out * height.in + y) * width.in;
        const Range inside = width.outputs(column);
        for (int x = std::max(first_x, inside.begin); x < std::min(end_x, inside.end); ++x) {
          line[(x - first_x) * part_taps_ + i] = source + pitch * width.position(x, column);
        }
      }
      pixel += end_x - first_x;
    }
  }

  void sum_pixels(const Operands& operands, const float* in, Range pixels, float* out,
                  int thread) const {
    const int count = pixels.size() * channels_;
    const float* const zeros = zeros_.in(operands);
    const float** const pointers = pointers_.in(operands, thread);
    float* const part_sums = part_sums_.in(operands, thread);
    double* const totals = totals_.in(operands, thread);
    const bool is_long = parts_ > kPartsPerPiece;
    if (is_long) std::fill_n(totals, count, 0.0);
    for (int part = 0; part < parts_; ++part) {
      const bool starts_piece = part % kPartsPerPiece == 0;
      list_inputs(in, pixels, part * part_taps_, zeros, pointers);
      microkernel_for(part_taps_)(
          channels_, pixels.size(), pointers,
          operands.in<float>(1) + part * floats_per_part(geometry_.taps(), channels_),
          starts_piece ? out : part_sums, part_taps_ * sizeof(float*), 0, 0, zeros, nullptr);
      if (!starts_piece) {
        for (int i = 0; i < count; ++i) out[i] += part_sums[i];
      }
      if (is_long && (part + 1 == parts_ || (part + 1) % kPartsPerPiece == 0)) {
        for (int i = 0; i < count; ++i) out[i] = static_cast<float>(totals[i] += out[i]);
      }
    }
  }

  Geometry geometry_;
  int channels_;  // of the result
  int part_taps_;
  int parts_;
  int batch_pixels_;
  EpilogueBinder epilogue_;
  ScratchArray<float> zeros_;
  ScratchArray<const float*> pointers_;
  ScratchArray<float> part_sums_;
  ScratchArray<double> totals_;
  ScratchArray<float> repeated_;
};

}  // namespace

KESTREL_COLD KernelPtr prepare_xnnpack_depthwise(const Convolution& convolution) {
  return named("XNNPACK depthwise", std::make_unique<XnnpackDepthwise>(convolution));
}

}  // namespace kestrel
