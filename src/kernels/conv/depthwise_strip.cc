#include "kernels/conv/depthwise_strip.h"

namespace kestrel {
namespace {

using namespace simd;

// Below this many outputs, loading the filter costs what it saves.
constexpr int kShortestStrip = 7;

// The state of a walk along one vector of channels.
template <int Height, EpilogueParts Parts>
class Walk {
 public:
  KESTREL_INLINE Walk(const DepthwiseStrip& strip, const float* weights, int channel, int outputs)
      : step_(4 * strip.channels),
        epilogue_(strip.epilogue),
        channel_(channel),
        out_(strip.out + channel),
        end_(offset_bytes(out_, outputs * step_)) {
    pin(weights);
    unroll<Height>([&](int y) {
      rows_[y] = strip.rows[y] + channel;
      unroll<3>([&](int x) { pin(weights_[y][x] = load(weights + 4 * (3 * y + x))); });
    });
  }

  KESTREL_INLINE void start(F32& sum) const { pin(sum = F32{}); }

  // Reads the next column of the input. Each sum takes it with the filter's column of that number.
  template <int... Taps, class... Sums>
  KESTREL_INLINE void add_column(Sums&... sums) {
    unroll<Height>([&](int y) {
      const F32 value = load(rows_[y]);
      (pin(sums = madd(value, weights_[y][Taps], sums)), ...);
      pin(rows_[y] = offset_bytes(rows_[y], step_));
    });
  }

  // Stores the next output, and says whether more are to come.
  KESTREL_INLINE bool emit(F32 sum) {
    std::array<std::array<F32, 1>, 1> tile{{{sum}}};
    epilogue_.template finish<Parts>(tile, channel_, [](int) { return 0; });
    store(out_, tile[0][0]);
    pin(out_ = offset_bytes(out_, step_));
    return out_ != end_;
  }

 private:
  int step_;
  Epilogue epilogue_;  // a copy, which no store can change
  int channel_;
  float* out_;
  float* end_;
  std::array<const float*, Height> rows_;
  std::array<std::array<F32, 3>, Height> weights_;
};

// The sums take turns in their roles, so that none is ever moved.
template <int Stride, int Height, EpilogueParts Parts>
[[gnu::noinline]] void walk_row(const DepthwiseStrip& strip) {
  const bool starts_in_padding = strip.width.pad > 0;
  const bool ends_in_padding = strip.width.trailing_pad() > 0;
  const int whole_outputs = strip.width.out - (ends_in_padding ? 1 : 0);
  const float* weights = strip.weights;
  for (int next = 0; next < strip.channels; next += 4) {
    // The last vector overlaps the one before it.
    Walk<Height, Parts> walk(strip, weights, std::min(next, strip.channels - 4), whole_outputs);
    weights = offset_bytes(weights, strip.weights_step);
    F32 a;
    F32 b;
    walk.start(a);
    if (!starts_in_padding) walk.template add_column<0>(a);
    if constexpr (Stride == 1) {
      const auto advance = [&](F32& oldest, F32& middle, F32& newest)
                               __attribute__((always_inline)) {
                                 walk.start(newest);
                                 walk.template add_column<2, 1, 0>(oldest, middle, newest);
                                 if (walk.emit(oldest)) return true;
                                 if (ends_in_padding) walk.emit(middle);
                                 return false;
                               };
      F32 c;
      walk.start(b);
      walk.template add_column<1, 0>(a, b);
      while (advance(a, b, c) && advance(b, c, a) && advance(c, a, b)) {
      }
    } else {
      const auto advance = [&](F32& older, F32& newer) __attribute__((always_inline)) {
        walk.template add_column<1>(older);
        walk.start(newer);
        walk.template add_column<2, 0>(older, newer);
        if (walk.emit(older)) return true;
        if (ends_in_padding) {
          walk.template add_column<1>(newer);
          walk.emit(newer);
        }
        return false;
      };
      while (advance(a, b) && advance(b, a)) {
      }
    }
  }
}

template <int Stride, int Height>
void walk_row(const DepthwiseStrip& strip) {
  using enum EpilogueParts;
  const EpilogueParts parts = strip.epilogue.parts();
  if (parts == kBias) return walk_row<Stride, Height, kBias>(strip);
  if (parts == kClamp) return walk_row<Stride, Height, kClamp>(strip);
  if (parts == kScale) return walk_row<Stride, Height, kScale>(strip);
  walk_row<Stride, Height, kCentre>(strip);
}

}  // namespace

bool run_strip(const DepthwiseStrip& strip) {
  const Axis& width = strip.width;
  if (width.size != 3 || width.dilation != 1 || width.out < kShortestStrip || strip.row_count < 2 ||
      strip.row_count > 3 || strip.epilogue.parts() == EpilogueParts::kAny) {
    return false;
  }
  if (strip.row_count == 3) {
    width.stride == 1 ? walk_row<1, 3>(strip) : walk_row<2, 3>(strip);
  } else {
    width.stride == 1 ? walk_row<1, 2>(strip) : walk_row<2, 2>(strip);
  }
  return true;
}

}  // namespace kestrel
