#include "kernels/window/winners.h"

#include "kernels/window/sweep.h"
#include "runtime/parallel.h"

namespace kestrel {
namespace {

using namespace simd;

int inputs_per_image(const Geometry& g) { return g.in_pixels() / g.batch * g.channels; }
int outputs_per_image(const Geometry& g) { return g.out_pixels() / g.batch * g.channels; }

// Taps come from the last to the first, so that >= finds the first maximum even if that is the
// lowest value.
template <bool kHasFilter, class T>
void find_in_window(const Geometry& g, const PixelWindow& shared, const T* in, const T* filter,
                    int32_t* winners) {
  const PixelWindow window = shared;
  const int channels = g.channels;
  for (int channel = 0; channel < channels; channel += 4) {
    const I32 lanes = I32{0, 1, 2, 3} + channel;
    Vector<T> best = splat(kLowest<T>);
    I32 winner = splat(-1);
    int row = window.height.count - 1;
    int column = window.width.count - 1;
    window.for_each_tap([&](int offset) {
      Vector<T> value = load(in + offset + channel);
      if constexpr (kHasFilter) {
        const int tap = (window.height.first + row) * g.width.size + window.width.first + column;
        value = lane_sum(value, load(filter + tap * channels + channel));
        if (column-- == 0) {
          column = window.width.count - 1;
          --row;
        }
      }
      winner = value >= best ? lanes + offset : winner;
      best = max(best, value);
    });
    store_lanes(winners + window.output + channel, winner, std::min(4, channels - channel));
  }
}

// `filter` is that of a dilation, or null for max pooling.
void find_winners(const WindowWalk& walk, DType dtype, const void* x, const void* filter,
                  int32_t* winners) {
  const auto find_as = [&]<class T>(T) {
    const auto find = filter != nullptr ? find_in_window<true, T> : find_in_window<false, T>;
    walk.for_each(Share::kRows, [&](const PixelWindow& window) {
      find(walk.geometry(), window, static_cast<const T*>(x), static_cast<const T*>(filter),
           winners);
    });
  };
  dtype == DType::kFloat32 ? find_as(float{}) : find_as(int32_t{});
}

void drop_batch_from_winners(const Geometry& g, int32_t* winners) {
  const int inputs = inputs_per_image(g);
  const int outputs = outputs_per_image(g);
  parallel_in_pieces(g.batch, outputs, 1, [&](int image, Range part) {
    for (int32_t& winner : std::span(winners + image * outputs + part.begin, part.size())) {
      winner = std::max(-1, winner - image * inputs);
    }
  });
}

void add_to_inputs(const Geometry& g, const int32_t* winners, const float* dy, float* dx) {
  const int outputs = outputs_per_image(g);
  clear_bytes(dx, int64_t{4} * g.batch * inputs_per_image(g));
  parallel_in_pieces(g.batch, outputs, 3, [=](int image, Range part) {
    for (int i = image * outputs + part.begin; i < image * outputs + part.end; ++i) {
      if (winners[i] >= 0) dx[winners[i]] += dy[i];
    }
  });
}

// One tap may win in every pixel, so the sums are doubles.
void add_to_filter(const Geometry& g, const int32_t* winners, const float* dy, double* sums,
                   float* dfilter) {
  clear_bytes(sums, int64_t{8} * g.taps() * g.channels);
  serial_for(g.out_pixels(), int64_t{40} * g.channels, [&](Range pixels) {
    for (int pixel = pixels.begin; pixel < pixels.end; ++pixel) {
      const int top = g.height.position(pixel / g.width.out % g.height.out, 0);
      const int left = g.width.position(pixel % g.width.out, 0);
      for (int channel = 0; channel < g.channels; ++channel) {
        const int i = pixel * g.channels + channel;
        if (winners[i] < 0) continue;
        const int source = winners[i] / g.channels;
        const int row = (source / g.width.in % g.height.in - top) / g.height.dilation;
        const int column = (source % g.width.in - left) / g.width.dilation;
        sums[(row * g.width.size + column) * g.channels + channel] += dy[i];
      }
    }
  });
  serial_for(g.taps() * g.channels, 1, [&](Range part) {
    std::copy(sums + part.begin, sums + part.end, dfilter + part.begin);
  });
}

}  // namespace

KESTREL_COLD KernelPtr prepare_winners(const Geometry& geometry, DType dtype, bool include_batch) {
  return make_window_kernel(geometry, [=](const WindowWalk& walk, const Operands& io) {
    find_winners(walk, dtype, io.in(0), nullptr, io.out<int32_t>());
    if (!include_batch) drop_batch_from_winners(walk.geometry(), io.out<int32_t>());
  });
}

KESTREL_COLD KernelPtr prepare_winner_gradient(WinnerGradient gradient, const Geometry& geometry,
                                               DType dtype) {
  const bool of_filter = gradient == WinnerGradient::kOfDilationFilter;
  Scratch scratch;
  const auto winners = scratch.reserve<int32_t>(int64_t{geometry.out_pixels()} * geometry.channels);
  const auto sums = scratch.reserve<double>(of_filter ? geometry.taps() * geometry.channels : 0);
  const auto run = [=](const WindowWalk& walk, const Operands& io) {
    const void* filter = gradient == WinnerGradient::kOfPoolingInput ? nullptr : io.in(2);
    find_winners(walk, dtype, io.in(1), filter, winners.in(io));
    if (of_filter) {
      add_to_filter(walk.geometry(), winners.in(io), io.in<float>(0), sums.in(io), io.out<float>());
    } else {
      add_to_inputs(walk.geometry(), winners.in(io), io.in<float>(0), io.out<float>());
    }
  };
  return make_window_kernel(geometry, run, scratch);
}

}  // namespace kestrel
