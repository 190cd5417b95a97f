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

}  // namespace

template <class T>
void find_winners(const Geometry& g, const T* in, const T* filter, int32_t* winners) {
  for_each_window(g, Share::kRows, [&](const PixelWindow& window) {
    if (filter != nullptr) return find_in_window<true>(g, window, in, filter, winners);
    find_in_window<false>(g, window, in, filter, winners);
  });
}
template void find_winners(const Geometry&, const float*, const float*, int32_t*);
template void find_winners(const Geometry&, const int32_t*, const int32_t*, int32_t*);

void drop_batch_from_winners(const Geometry& g, int32_t* winners) {
  const int inputs = inputs_per_image(g);
  const int outputs = outputs_per_image(g);
  for (int image = 1; image < g.batch; ++image) {
    for (int i = image * outputs; i < (image + 1) * outputs; ++i) {
      winners[i] = std::max(-1, winners[i] - image * inputs);
    }
  }
}

void credit_inputs(const Geometry& g, const int32_t* winners, const float* dy, float* dx) {
  const int inputs = inputs_per_image(g);
  const int outputs = outputs_per_image(g);
  parallel_for(g.batch, int64_t{outputs} * 3 + inputs / 4, [&](int begin, int end, int /*thread*/) {
    fill_row(dx + begin * inputs, 0.0F, (end - begin) * inputs);
    for (int i = begin * outputs; i < end * outputs; ++i) {
      if (winners[i] >= 0) dx[winners[i]] += dy[i];
    }
  });
}

void credit_filter(const Geometry& g, const int32_t* winners, const float* dy, float* dfilter) {
  fill_row(dfilter, 0.0F, g.taps() * g.channels);
  for (int pixel = 0; pixel < g.out_pixels(); ++pixel) {
    const int top = g.height.position(pixel / g.width.out % g.height.out, 0);
    const int left = g.width.position(pixel % g.width.out, 0);
    for (int channel = 0; channel < g.channels; ++channel) {
      const int i = pixel * g.channels + channel;
      if (winners[i] < 0) continue;
      const int source = winners[i] / g.channels;
      const int row = (source / g.width.in % g.height.in - top) / g.height.dilation;
      const int column = (source % g.width.in - left) / g.width.dilation;
      dfilter[(row * g.width.size + column) * g.channels + channel] += dy[i];
    }
  }
}

}  // namespace kestrel
