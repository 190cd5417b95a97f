#include "kernels/conv/depthwise_strip.h"

#include <limits>

namespace kestrel {
namespace {

using namespace simd;

// Below this many outputs, loading the filter costs what it saves.
constexpr int kShortestStrip = 7;

// Each includes the one before it. A branch for each output would cost too much.
enum class Finish : uint8_t { kBias, kClamp, kScale };

// The state of a walk along one vector of channels.
template <int Height, Finish kFinish>
class Walk {
 public:
  KESTREL_INLINE Walk(const DepthwiseStrip& strip, const float* weights, int channel, int outputs)
      : step_(4 * strip.channels),
        bias_(strip.epilogue.bias + channel),
        out_(strip.out + channel),
        end_(offset_bytes(out_, outputs * step_)) {
    const Epilogue& epilogue = strip.epilogue;
    pin(weights);
    unroll<Height>([&](int y) {
      rows_[y] = strip.rows[y] + channel;
      unroll<3>([&](int x) { pin(weights_[y][x] = load(weights + 4 * (3 * y + x))); });
    });
    if constexpr (kFinish >= Finish::kClamp) {
      constexpr float kInfinity = std::numeric_limits<float>::infinity();
      pin(floor_ = splat(epilogue.activation == Activation::kNone ? -kInfinity : epilogue.floor));
      pin(ceiling_ =
              splat(epilogue.activation == Activation::kClamp ? epilogue.ceiling : kInfinity));
    }
    if constexpr (kFinish == Finish::kScale) {
      scale_ = epilogue.scale + channel;
      shift_ = epilogue.shift + channel;
    }
  }

  KESTREL_INLINE void start(F32& sum) const { pin(sum = load(bias_)); }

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
    if constexpr (kFinish == Finish::kScale) {
      pin(sum *= load(scale_));
      sum += load(shift_);
    }
    if constexpr (kFinish >= Finish::kClamp) sum = min(max(sum, floor_), ceiling_);
    store(out_, sum);
    pin(out_ = offset_bytes(out_, step_));
    return out_ != end_;
  }

 private:
  int step_;
  const float* bias_;
  const float* scale_ = nullptr;
  const float* shift_ = nullptr;
  float* out_;
  float* end_;
  std::array<const float*, Height> rows_;
  std::array<std::array<F32, 3>, Height> weights_;
  F32 floor_{};
  F32 ceiling_{};
};

// The sums take turns in their roles, so that none is ever moved.
template <int Stride, int Height, Finish kFinish>
[[gnu::noinline]] void walk_row(const DepthwiseStrip& strip) {
  const bool starts_in_padding = strip.width.pad > 0;
  const bool ends_in_padding = strip.width.trailing_pad() > 0;
  const int whole_outputs = strip.width.out - (ends_in_padding ? 1 : 0);
  const float* weights = strip.weights;
  for (int next = 0; next < strip.channels; next += 4) {
    // The last vector overlaps the one before it.
    Walk<Height, kFinish> walk(strip, weights, std::min(next, strip.channels - 4), whole_outputs);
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
  const Epilogue& epilogue = strip.epilogue;
  if (epilogue.scale != nullptr) return walk_row<Stride, Height, Finish::kScale>(strip);
  if (epilogue.activation == Activation::kNone)
    return walk_row<Stride, Height, Finish::kBias>(strip);
  walk_row<Stride, Height, Finish::kClamp>(strip);
}

}  // namespace

bool run_strip(const DepthwiseStrip& strip) {
  const Axis& width = strip.width;
  if (width.size != 3 || width.dilation != 1 || width.out < kShortestStrip || strip.row_count < 2 ||
      strip.row_count > 3 || strip.epilogue.residual != nullptr ||
      strip.epilogue.activation == Activation::kSlope) {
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
