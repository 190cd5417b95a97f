#include "kernels/window/pooling.h"

#include "kernels/window/sweep.h"
#include "runtime/parallel.h"

namespace kestrel {
namespace {

// Vectors in a row of outputs. Without a stride, one vector can hold several pixels.
int64_t vectors_in_row(const Geometry& g) {
  return g.width.stride == 1 ? ceil_div(g.width.out * g.channels, 4)
                             : int64_t{g.width.out} * ceil_div(g.channels, 4);
}

// Completes `row`, whose pointers and outer taps are those of a row of outputs, for each span of
// `outputs`. Its input lacks the first `skipped` elements of the row.
template <Fold kFold, class T>
[[gnu::noinline]] void sweep_spans(const WindowWalk& walk, Range outputs, const Sweep<T>& row,
                                   int skipped = 0) {
  walk.for_each_span(outputs, [&](const Span& span) {
    Sweep<T> s = row;
    if (span.taps.count > 0) s.in += span.taps.offset - skipped;
    s.out += span.outputs.begin * s.channels;
    s.inner = span.taps;
    const bool contiguous = span.stride == s.channels;
    s.runs = contiguous ? 1 : span.outputs.size();
    s.length = contiguous ? span.outputs.size() * s.channels : s.channels;
    s.run_stride = span.stride;
    if constexpr (kFold == Fold::kMean) {
      s.divisor = std::max(1.0F, s.divisor * static_cast<float>(span.taps.count));
    }
    if constexpr (kFold == Fold::kDilate) s.filter += span.taps.first * filter_pitch(s.channels);
    sweep<kFold>(s);
  });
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
KESTREL_COLD KernelPtr prepare_sweeps(const Geometry& g) {
  const int64_t rows = int64_t{most_taps(g.depth)} * most_taps(g.height);
  const int row_length = g.width.in * g.channels;
  const int64_t across = vectors_in_row(g) * most_taps(g.width) * (g.width.out < 4 ? 2 : 1);
  const int64_t collapsed_cycles = (rows + 3) * ceil_div(row_length, 4) + across;
  const bool is_flat = g.depth.size == 1 && g.depth.pad == 0 && g.depth.trailing_pad() <= 0;
  const bool collapse = !is_flat || (rows > 1 && collapsed_cycles / rows < across);

  const int64_t cycles = (collapse ? collapsed_cycles : rows * across) + 2 * vectors_in_row(g);
  // Neighbouring parts both collapse the columns that they share, which must be few.
  const int reach = (g.width.size - 1) * g.width.dilation + 1;
  const RowParts parts(out_rows(g), g.width.out, cycles,
                       collapse ? 2 * ceil_div(std::min(reach, g.width.in), g.width.stride) : 1);
  const int64_t widest = int64_t{parts.longest() - 1} * g.width.stride + reach;
  Scratch scratch;
  const auto collapsed =
      collapse ? scratch.reserve<T>(std::min<int64_t>(g.width.in, widest) * g.channels,
                                    parts.count() > 1 ? thread_count() : 1)
               : ScratchArray<T>{};
  const auto pool = [=](const WindowWalk& walk, const Operands& io) {
    const Geometry& g = walk.geometry();
    parts.for_each([&](int row, Range outputs, int thread) {
      const RowWindows windows(g, row);
      Sweep<T> s{.in = io.in<T>(0) + windows.offset,
                 .out = io.out<T>() + row * g.width.out * g.channels,
                 .outer = windows.height,
                 .divisor = static_cast<float>(windows.depth.count * windows.height.count),
                 .channels = g.channels};
      if (!collapse) return sweep_spans<kFold>(walk, outputs, s);
      const Range columns = g.width.inputs(outputs);
      const int skipped = columns.begin * g.channels;
      collapse_rows<kFold>(windows, s.in + skipped, columns.size() * g.channels,
                           collapsed.in(io, thread));
      s.in = collapsed.in(io, thread);
      s.outer = {};
      sweep_spans<kFold>(walk, outputs, s, skipped);
    });
  };
  return named(collapse ? "separable sweep" : "sweep", make_window_kernel(g, pool, scratch));
}

void average_integers(const WindowWalk& walk, const Operands& io) {
  const int channels = walk.geometry().channels;
  const auto* in = io.in<int32_t>(0);
  walk.for_each(Share::kRows, [&](const PixelWindow& window) {
    const int count = std::max(1, window.count());
    for (int channel = 0; channel < channels; ++channel) {
      int64_t sum = 0;
      window.for_each_tap([&](int offset) { sum += in[offset + channel]; });
      io.out<int32_t>()[window.output + channel] = static_cast<int32_t>(sum / count);
    }
  });
}

void spread_means(const WindowWalk& walk, const Operands& io) {
  using namespace simd;
  const int channels = walk.geometry().channels;
  const auto* dy = io.in<float>(0);
  auto* dx = io.out<float>();
  clear_bytes(dx, int64_t{4} * walk.geometry().in_pixels() * channels);
  walk.for_each(Share::kImages, [=](const PixelWindow& shared) {
    const PixelWindow window = shared;
    const auto count = static_cast<float>(window.count());
    for (int channel = 0; channel < channels; channel += 4) {
      const F32 share = load(dy + window.output + channel) / count;
      const int lanes = std::min(4, channels - channel);
      float* const to = dx + channel;
      window.for_each_tap(
          [&](int offset) { store_lanes(to + offset, load(to + offset) + share, lanes); });
    }
  });
}

template <class T>
void dilate(const WindowWalk& walk, const T* in, const T* filter, T* repeated, T* out) {
  const Geometry& g = walk.geometry();
  const int pitch = filter_pitch(g.channels);
  for (int tap = 0; tap < g.taps(); ++tap) {
    for (int at = 0; at < pitch; at += g.channels) {
      simd::copy_row(repeated + tap * pitch + at, filter + tap * g.channels,
                     std::min(g.channels, pitch - at));
    }
  }
  const RowParts parts(out_rows(g), g.width.out, vectors_in_row(g) * (g.taps() + 2));
  parts.for_each([&](int row, Range outputs, int) {
    const RowWindows windows(g, row);
    sweep_spans<Fold::kDilate, T>(walk, outputs,
                                  {.in = in + windows.offset,
                                   .out = out + row * g.width.out * g.channels,
                                   .outer = windows.height,
                                   .filter = repeated + windows.height.first * g.width.size * pitch,
                                   .filter_outer_stride = g.width.size * pitch,
                                   .channels = g.channels});
  });
}

template <class T>
KESTREL_COLD KernelPtr prepare_dilation_as(const Geometry& g) {
  Scratch scratch;
  const auto repeated = scratch.reserve<T>(int64_t{g.taps()} * filter_pitch(g.channels));
  const auto run = [=](const WindowWalk& walk, const Operands& io) {
    dilate(walk, io.in<T>(0), io.in<T>(1), repeated.in(io), io.out<T>());
  };
  return named("sweep", make_window_kernel(g, run, scratch));
}

}  // namespace

KESTREL_COLD KernelPtr prepare_pooling(const Pooling& pooling, DType dtype) {
  constexpr int kLongRow = 128;
  Geometry g = pooling.geometry;
  // Pixels that no window joins are just more channels.
  if (g.width.is_pointwise() && g.width.in * g.channels < kLongRow) {
    g.channels *= std::exchange(g.width, {}).in;
    g = g.with_long_rows();
  }
  const bool is_float = dtype == DType::kFloat32;
  if (pooling.kind == PoolingKind::kMaximum) {
    return is_float ? prepare_sweeps<Fold::kMax, float>(g) : prepare_sweeps<Fold::kMax, int32_t>(g);
  }
  return is_float ? prepare_sweeps<Fold::kMean, float>(g) : make_window_kernel(g, average_integers);
}

KESTREL_COLD KernelPtr prepare_mean_pooling_gradient(const Geometry& geometry) {
  return make_window_kernel(geometry, spread_means);
}

KESTREL_COLD KernelPtr prepare_dilation(const Geometry& geometry, DType dtype) {
  return dtype == DType::kFloat32 ? prepare_dilation_as<float>(geometry.with_long_rows())
                                  : prepare_dilation_as<int32_t>(geometry.with_long_rows());
}

}  // namespace kestrel
