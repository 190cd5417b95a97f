#include "kernels/conv/depthwise_strip.h"

#include "kernels/tile_width.h"

namespace kestrel {
namespace {

using namespace simd;

// Below this many outputs, loading the filter costs what it saves.
constexpr int kShortestStrip = 7;

// A part of a row.
struct Strip {
  const DepthwiseRow& row;
  int first_output;
  int whole_outputs;  // but for one that ends in the padding
  int first_column;   // that is not padding
  bool starts_in_padding;
  bool ends_in_padding;
};

// The state of a walk along one vector of channels, or two.
template <int Height, EpilogueParts Parts, int Vectors>
class Walk {
 public:
  using Sum = std::array<F32, Vectors>;

  KESTREL_INLINE Walk(const Strip& strip, const float* weights, int channel)
      : stride_(4 * strip.row.channels),
        epilogue_(strip.row.epilogue),
        channel_(channel),
        out_(offset_bytes(strip.row.out + channel, strip.first_output * stride_)),
        end_(offset_bytes(out_, strip.whole_outputs * stride_)) {
    pin(weights);
    pin(out_);
    unroll<Height>([&](int y) {
      pin(rows_[y] = offset_bytes(strip.row.rows[y] + channel, strip.first_column * stride_));
      unroll<3>([&](int x) { weights_[y][x] = read(weights + 8 * (3 * y + x)); });
    });
  }

  KESTREL_INLINE void start(Sum& sum) const {
    unroll<Vectors>([&](int j) { pin(sum[j] = F32{}); });
  }

  // Reads the next column of the input. Each sum takes it with the filter's column of that number.
  template <int... Taps, class... Sums>
  KESTREL_INLINE void add_column(Sums&... sums) {
    unroll<Height>([&](int y) {
      const Sum value = read(rows_[y]);
      (add(sums, value, weights_[y][Taps]), ...);
      pin(rows_[y] = offset_bytes(rows_[y], stride_));
    });
  }

  // Stores the next output, and says whether more are to come.
  KESTREL_INLINE bool emit(const Sum& sum) {
    std::array<Sum, 1> tile{sum};
    epilogue_.template finish<Parts>(tile, channel_, [](int) { return 0; });
    unroll<Vectors>([&](int j) { store(out_ + 4 * j, tile[0][j]); });
    pin(out_ = offset_bytes(out_, stride_));
    return out_ != end_;
  }

 private:
  KESTREL_INLINE static Sum read(const float* from) {
    Sum value;
    unroll<Vectors>([&](int j) { pin(value[j] = load(from + 4 * j)); });
    return value;
  }
  KESTREL_INLINE static void add(Sum& sum, const Sum& value, const Sum& weight) {
    unroll<Vectors>([&](int j) { pin(sum[j] = madd(value[j], weight[j], sum[j])); });
  }

  int stride_;
  Epilogue epilogue_;  // a copy, which no store can change
  int channel_;
  float* out_;
  float* end_;
  std::array<const float*, Height> rows_;
  std::array<std::array<Sum, 3>, Height> weights_;
};

// The sums take turns in their roles, so that none is ever moved.
template <int Stride, int Height, EpilogueParts Parts, int Vectors>
[[gnu::noinline]] void walk_channels(const Strip& strip, Range channels) {
  using Sum = std::array<F32, Vectors>;
  const bool starts_in_padding = strip.starts_in_padding;
  const bool ends_in_padding = strip.ends_in_padding;
  for (int next = channels.begin; next < channels.end; next += 4 * Vectors) {
    Walk<Height, Parts, Vectors> walk(strip, strip.row.weights_of(next),
                                      std::min(next, channels.end - 4));
    Sum a;
    Sum b;
    walk.start(a);
    if (!starts_in_padding) walk.template add_column<0>(a);
    if constexpr (Stride == 1) {
      const auto advance = [&](Sum& oldest, Sum& middle, Sum& newest)
                               __attribute__((always_inline)) {
                                 walk.start(newest);
                                 walk.template add_column<2, 1, 0>(oldest, middle, newest);
                                 if (walk.emit(oldest)) return true;
                                 if (ends_in_padding) walk.emit(middle);
                                 return false;
                               };
      Sum c;
      walk.start(b);
      walk.template add_column<1, 0>(a, b);
      while (advance(a, b, c) && advance(b, c, a) && advance(c, a, b)) {
      }
    } else {
      const auto advance = [&](Sum& older, Sum& newer) __attribute__((always_inline)) {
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

template <int Stride, int Height, EpilogueParts Parts>
void walk_strip(const Strip& strip) {
  const int channels = strip.row.channels;
  const int paired = paired_channels(channels);
  if (paired > 0) walk_channels<Stride, Height, Parts, 2>(strip, {0, paired});
  if (paired < channels) walk_channels<Stride, Height, Parts, 1>(strip, {paired, channels});
}

template <int Stride, int Height>
void walk_strip(const Strip& strip) {
  using enum EpilogueParts;
  const EpilogueParts parts = strip.row.epilogue.parts();
  if (parts == kBias) return walk_strip<Stride, Height, kBias>(strip);
  if (parts == kClamp) return walk_strip<Stride, Height, kClamp>(strip);
  if (parts == kScale) return walk_strip<Stride, Height, kScale>(strip);
  walk_strip<Stride, Height, kCentre>(strip);
}

}  // namespace

bool run_strip(const DepthwiseRow& row, const Axis& width) {
  if (width.size != 3 || width.dilation != 1 || width.out < kShortestStrip || row.channels < 4 ||
      row.row_count < 2 || row.row_count > 3 || row.epilogue.parts() == EpilogueParts::kAny) {
    return false;
  }
  // Each walk reads a part of every cache line, and the lines must still be there for the next.
  // Pixels that lie a large power of two apart share few sets of the cache.
  const int longest = std::clamp(1024 / (row.channels & -row.channels) / width.stride, 16, 64);
  const int strips = ceil_div(width.out, longest);
  for (int i = 0, first = 0; i < strips; ++i) {
    const int outputs = (width.out - first) / (strips - i);
    const int column = width.position(first, 0);
    const bool ends_in_padding = i + 1 == strips && width.trailing_pad() > 0;
    const Strip strip{
        row,        first,          outputs - (ends_in_padding ? 1 : 0), std::max(column, 0),
        column < 0, ends_in_padding};
    if (row.row_count == 3) {
      width.stride == 1 ? walk_strip<1, 3>(strip) : walk_strip<2, 3>(strip);
    } else {
      width.stride == 1 ? walk_strip<1, 2>(strip) : walk_strip<2, 2>(strip);
    }
    first += outputs;
  }
  return true;
}

}  // namespace kestrel
