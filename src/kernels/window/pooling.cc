#include "kernels/window/pooling.h"

#include "kernels/window/sweep.h"
#include "runtime/buffer.h"
#include "runtime/parallel.h"

namespace kestrel {
namespace {

// Vectors in a row of outputs. Without a stride, one vector can hold several pixels.
int64_t vectors_in_row(const Geometry& g) {
  return g.width.stride == 1 ? ceil_div(g.width.out * g.channels, 4)
                             : int64_t{g.width.out} * ceil_div(g.channels, 4);
}

// Completes `row`, whose pointers and outer taps are those of a row of outputs, for each span.
template <Fold kFold, class T>
[[gnu::noinline]] void sweep_spans(const std::vector<Span>& spans, const Sweep<T>& row) {
  for (const Span& span : spans) {
    Sweep<T> s = row;
    s.in += span.taps.offset;
    s.out += span.outputs.begin * s.channels;
    s.inner = span.taps;
    const bool contiguous = span.step == s.channels;
    s.runs = contiguous ? 1 : span.outputs.size();
    s.length = contiguous ? span.outputs.size() * s.channels : s.channels;
    s.run_step = span.step;
    if constexpr (kFold == Fold::kMean) {
      s.divisor = std::max(1.0F, s.divisor * static_cast<float>(span.taps.count));
    }
    if constexpr (kFold == Fold::kDilate) s.filter += span.taps.first * filter_pitch(s.channels);
    sweep<kFold>(s);
  }
}

// Folds the input rows under a row of outputs into one.
template <Fold kFold, class T>
void collapse_rows(const RowWindows& windows, const T* in, int length, T* out) {
  const int64_t cycles = int64_t{windows.depth.count} * windows.height.count * kSweepWidth / 4;
  parallel_for(ceil_div(length, kSweepWidth), cycles, [&](int begin, int end, int /*thread*/) {
    const int at = begin * kSweepWidth;
    sweep<kFold, T>({.in = in + at,
                     .out = out + at,
                     .length = std::min(length, end * kSweepWidth) - at,
                     .outer = windows.depth,
                     .inner = windows.height});
  });
}

// Pooling is separable. Collapsing the rows first costs a pass through scratch, and pays where
// windows overlap, or where a strided or short row of outputs cannot fill the vectors and tiles.
template <Fold kFold, class T>
void pool(const Geometry& g, const T* in, T* out) {
  const int64_t rows = int64_t{most_taps(g.depth)} * most_taps(g.height);
  const int row_length = g.width.in * g.channels;
  const int64_t across = vectors_in_row(g) * most_taps(g.width) * (g.width.out < 4 ? 2 : 1);
  const int64_t collapsed_cycles = (rows + 3) * ceil_div(row_length, 4) + across;
  const bool is_flat = g.depth.size == 1 && g.depth.pad == 0 && g.depth.trailing_pad() <= 0;
  const bool collapse = !is_flat || (rows > 1 && collapsed_cycles / rows < across);

  const std::vector<Span> spans = spans_of_row(g);
  const int64_t cycles = (collapse ? collapsed_cycles : rows * across) + 2 * vectors_in_row(g);
  const int scratch_pitch = collapse ? round_up(row_length, 16) : 0;
  const auto scratch =
      Buffer::of<T>(int64_t{scratch_pitch} * (out_rows(g) > 1 ? thread_count() : 1));
  parallel_for(out_rows(g), cycles, [&](int begin, int end, int thread) {
    for (int row = begin; row < end; ++row) {
      const RowWindows windows(g, row);
      Sweep<T> s{.in = in + windows.offset,
                 .out = out + row * g.width.out * g.channels,
                 .outer = windows.height,
                 .divisor = static_cast<float>(windows.depth.count * windows.height.count),
                 .channels = g.channels};
      if (collapse) {
        T* const collapsed = scratch.template as<T>() + thread * scratch_pitch;
        collapse_rows<kFold>(windows, s.in, row_length, collapsed);
        s.in = collapsed;
        s.outer = {};
      }
      sweep_spans<kFold>(spans, s);
    }
  });
}

}  // namespace

template <class T>
void max_pool(const Geometry& geometry, const T* in, T* out) {
  pool<Fold::kMax>(geometry, in, out);
}
template void max_pool(const Geometry&, const float*, float*);
template void max_pool(const Geometry&, const int32_t*, int32_t*);

void average_pool(const Geometry& geometry, const float* in, float* out) {
  pool<Fold::kMean>(geometry, in, out);
}

void average_pool(const Geometry& g, const int32_t* in, int32_t* out) {
  for_each_window(g, Share::kRows, [&](const PixelWindow& window) {
    const int count = std::max(1, window.count());
    for (int channel = 0; channel < g.channels; ++channel) {
      int64_t sum = 0;
      window.for_each_tap([&](int offset) { sum += in[offset + channel]; });
      out[window.output + channel] = static_cast<int32_t>(sum / count);
    }
  });
}

void average_pool_gradient(const Geometry& g, const float* dy, float* dx) {
  using namespace simd;
  fill_row(dx, 0.0F, g.in_pixels() * g.channels);
  for_each_window(g, Share::kImages, [&](const PixelWindow& shared) {
    const PixelWindow window = shared;
    const auto count = static_cast<float>(window.count());
    for (int channel = 0; channel < g.channels; channel += 4) {
      const F32 share = load(dy + window.output + channel) / count;
      const int lanes = std::min(4, g.channels - channel);
      float* const to = dx + channel;
      window.for_each_tap(
          [&](int offset) { store_lanes(to + offset, load(to + offset) + share, lanes); });
    }
  });
}

template <class T>
void dilate(const Geometry& g, const T* in, const T* filter, T* out) {
  const int pitch = filter_pitch(g.channels);
  const auto repeated = Buffer::of<T>(int64_t{g.taps()} * pitch);
  T* const weights = repeated.template as<T>();
  for (int tap = 0; tap < g.taps(); ++tap) {
    for (int at = 0; at < pitch; at += g.channels) {
      simd::copy_row(weights + tap * pitch + at, filter + tap * g.channels,
                     std::min(g.channels, pitch - at));
    }
  }

  const std::vector<Span> spans = spans_of_row(g);
  parallel_for(out_rows(g), vectors_in_row(g) * (g.taps() + 2), [&](int begin, int end, int) {
    for (int row = begin; row < end; ++row) {
      const RowWindows windows(g, row);
      sweep_spans<Fold::kDilate, T>(
          spans, {.in = in + windows.offset,
                  .out = out + row * g.width.out * g.channels,
                  .outer = windows.height,
                  .filter = weights + windows.height.first * g.width.size * pitch,
                  .filter_outer_step = g.width.size * pitch,
                  .channels = g.channels});
    }
  });
}
template void dilate(const Geometry&, const float*, const float*, float*);
template void dilate(const Geometry&, const int32_t*, const int32_t*, int32_t*);

}  // namespace kestrel
