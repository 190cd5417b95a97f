#include "kernels/bytes/depthwise.h"

#include <cstring>

#include "runtime/parallel.h"

namespace kestrel::bytes {
namespace {

using namespace simd;

// The channels of a band, whose words stay in the first-level cache.
constexpr int kChannels = 128;
constexpr int kPixels = 4;

KESTREL_INLINE std::array<v128_t, 2> zip_bytes(v128_t a, v128_t b) {
  return {wasm_i8x16_shuffle(a, b, 0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23),
          wasm_i8x16_shuffle(a, b, 8, 24, 9, 25, 10, 26, 11, 27, 12, 28, 13, 29, 14, 30, 15, 31)};
}

// In both kinds, the data are unsigned.
struct Widening {
  static constexpr int kTerms = 2;

  KESTREL_INLINE static std::array<v128_t, 4> words(const std::array<v128_t, 2>& terms) {
    const auto [low, high] = zip_bytes(terms[0], terms[1]);
    return {wasm_u16x8_extend_low_u8x16(low), wasm_u16x8_extend_high_u8x16(low),
            wasm_u16x8_extend_low_u8x16(high), wasm_u16x8_extend_high_u8x16(high)};
  }
  KESTREL_INLINE static U32 add(U32 data, U32 weights, U32 sum) {
    return sum + as<U32>(wasm_i32x4_dot_i16x8(as<v128_t>(data), as<v128_t>(weights)));
  }
};

#ifdef __wasm_relaxed_simd__
struct Dot {
  static constexpr int kTerms = 4;

  KESTREL_INLINE static std::array<v128_t, 4> words(const std::array<v128_t, 4>& terms) {
    const auto a = zip_bytes(terms[0], terms[1]);
    const auto b = zip_bytes(terms[2], terms[3]);
    return {wasm_i16x8_shuffle(a[0], b[0], 0, 8, 1, 9, 2, 10, 3, 11),
            wasm_i16x8_shuffle(a[0], b[0], 4, 12, 5, 13, 6, 14, 7, 15),
            wasm_i16x8_shuffle(a[1], b[1], 0, 8, 1, 9, 2, 10, 3, 11),
            wasm_i16x8_shuffle(a[1], b[1], 4, 12, 5, 13, 6, 14, 7, 15)};
  }
  KESTREL_INLINE static U32 add(U32 data, U32 weights, U32 sum) {
    return as<U32>(wasm_i32x4_relaxed_dot_i8x16_i7x16_add(as<v128_t>(weights), as<v128_t>(data),
                                                          as<v128_t>(sum)));
  }
};
#else
using Dot = Widening;
#endif

// It overshoots to a multiple of 16 channels.
template <class Kind>
KESTREL_INLINE void gather(const std::array<const uint8_t*, Kind::kTerms>& pixels, v128_t flip,
                           int channels, uint32_t* to) {
  int channel = 0;
#pragma clang loop unroll(disable)
  do {
    std::array<v128_t, Kind::kTerms> terms;
    unroll<Kind::kTerms>([&](int t) { terms[t] = wasm_v128_load(pixels[t] + channel) ^ flip; });
    const std::array<v128_t, 4> words = Kind::words(terms);
    unroll<4>([&](int j) { wasm_v128_store(to + 4 * j, words[j]); });
    pin(to += 16);
  } while ((channel += 16) < channels);
}

// One row of the filter's words over a band. Strides are in words.
struct Pass {
  const uint32_t* gathered;
  int pixel_stride;
  int tap_stride;
  const uint32_t* filter;
  int filter_stride;
  int second_filter;  // how far on that lies
  int taps;
  int pixels;
  int channels;
  int32_t* sums;
  const uint32_t* offsets;  // null to go on with the sums
};

// It overshoots to a multiple of kPixels, and of 8 channels.
template <class Kind, int Filters>
[[gnu::noinline]] void add_products(const Pass& given) {
  const Pass pass = given;
  for (int pixel = 0; pixel < pass.pixels; pixel += kPixels) {
    for (int channel = 0; channel < pass.channels; channel += 8) {
      int32_t* out = pass.sums + pixel * kBlockColumns + channel;
      pin(out);
      std::array<U32, size_t{2} * kPixels> sums;
      const auto place = [&](auto n) { return out + (n / 2 * kBlockColumns + n % 2 * 4); };
      if (pass.offsets == nullptr) {
        unroll<2 * kPixels>([&](auto n) { sums[n] = as<U32>(load(place(n))); });
      } else {
        const uint32_t* offsets = pass.offsets + channel;
        pin(offsets);
        unroll<2 * kPixels>([&](int n) { sums[n] = load(offsets + n % 2 * 4); });
      }
      const uint32_t* filter = pass.filter + channel;
      const uint32_t* first = pass.gathered + pixel * pass.pixel_stride + channel;
      int rest = pass.taps;
#pragma clang loop unroll(disable)
      do {
        std::array<std::array<U32, 2>, Filters> weights;
        unroll<Filters>([&](int k) {
          const uint32_t* from = filter + k * pass.second_filter;
          pin(from);
          weights[k] = {load(from), load(from + 4)};
        });
        const uint32_t* data = first;
        unroll<kPixels>([&](int i) {
          pin(data += i > 0 ? pass.pixel_stride : 0);
          unroll<2>([&](int j) {
            const U32 words = load(data + 4 * j);
            U32& sum = sums[2 * i + j];
            unroll<Filters>([&](int k) { pin(sum = Kind::add(words, weights[k][j], sum)); });
          });
        });
        filter += pass.filter_stride;
        first += pass.tap_stride;
      } while (--rest > 0);
      unroll<2 * kPixels>([&](auto n) { store(place(n), as<I32>(sums[n])); });
    }
  }
}

}  // namespace

KESTREL_COLD Depthwise::Depthwise(const ByteProduct& product, Scratch& scratch, int weights_input)
    : geometry(product.geometry.with_long_rows()),
      dtypes_(product.dtypes),
      weights_input_(weights_input),
      padded_channels_(round_up(product.columns, 16)),
      stride_(std::min(kChannels, round_up(product.columns, 8))),
      finisher_(product, scratch, weights_input),
      sums_(scratch.reserve<int32_t>(kBlockRows * kBlockColumns, thread_count())) {
  const Words most = words_of(Widening::kTerms);
  filter_ = scratch.reserve<uint32_t>(
      checked_size(int64_t{2} * most.rows * most.columns * padded_channels_));
  const int band = checked_size(int64_t{kBlockRows} * most.columns * stride_);
  gathered_ = scratch.reserve<uint32_t>(band, thread_count());
  zero_count_ = geometry.height.size > 1 ? band : kChannels;
  zeros_ = scratch.reserve<uint8_t>(zero_count_);
}

Depthwise::Words Depthwise::words_of(int terms) const {
  const Axis& width = geometry.width;
  const bool is_flat = geometry.height.size == 1;
  const int columns = is_flat ? ceil_div(width.size, terms) : width.size;
  const int dilation = is_flat && columns > 1 ? terms * width.dilation : width.dilation;
  const int64_t span = int64_t{kBlockRows - 1} * width.stride + (columns - 1) * dilation + 1;
  return {ceil_div(geometry.height.size, terms), columns, dilation,
          span <= int64_t{kBlockRows} * columns};
}

int64_t Depthwise::cycles_per_pixel() const {
  return int64_t{padded_channels_} * (geometry.taps() + 8) / 8;
}

// Also takes the data's zero point times each channel's weights off the offsets.
template <class Kind>
void Depthwise::pack(const Operands& operands, const Run& run) const {
  uint32_t* const offsets = run.finish.offsets;
  constexpr bool kIsWide = Kind::kTerms == 2;
  const auto [rows, columns, dilation, slides] = words_of(Kind::kTerms);
  const int channels = geometry.channels;
  const bool is_flat = geometry.height.size == 1;
  const int flip = unsigned_flip(dtypes_.weights);
  const uint32_t zero = *zeros_.in(operands) ^ unsigned_flip(dtypes_.data);
  const U32 lift = splat(zero * (kIsWide ? 0x10001U : 0x1010101U));
  const int32_t* const zeros = operands.in<int32_t>(weights_input_ + kWeightZeros);
  uint32_t* to = filter_.in(operands);
  for (int word = 0; word < rows * columns; ++word, to += padded_channels_) {
    const int first =
        is_flat ? word * Kind::kTerms : word / columns * Kind::kTerms * columns + word % columns;
    std::array<const uint8_t*, Kind::kTerms> taps;
    uint32_t mask = 0;
    unroll<Kind::kTerms>([&](int t) {
      const int tap = first + t * (is_flat ? 1 : columns);
      const bool is_there = tap < geometry.taps();
      taps[t] = operands.in<uint8_t>(weights_input_) + (is_there ? tap * channels : 0);
      if (is_there) mask |= kIsWide ? 0xffffU << 16 * t : 0xffU << 8 * t;
    });
    gather<Kind>(taps, wasm_u8x16_splat(kIsWide ? flip : flip ^ 128), channels, to);
#pragma clang loop unroll(disable)
    for (int i = 0; i < channels; i += 4) {
      U32 weights = load(to + i);
      const I32 own = unsigned_zeros(load(zeros + i), flip);
      if (kIsWide) weights = as<U32>(wasm_i16x8_sub(as<v128_t>(weights), own | own << 16));
      store(to + i, weights &= mask);
      U32 sums = Kind::add(lift, weights, U32{});
      if (!kIsWide && run.is_twofold) {
        const U32 rest = (as<U32>(128 - own) & 255) * 0x1010101 & mask;
        store(to + rows * columns * padded_channels_ + i, rest);
        sums = Kind::add(lift, rest, sums);
      }
      store(offsets + i, load(offsets + i) - sums);
    }
  }
}

Depthwise::Run Depthwise::bind(const Operands& operands) const {
  const int flip = unsigned_flip(dtypes_.data);
  const int zero = std::clamp(*operands.in<int32_t>(weights_input_ + kDataZero), -flip, 255 - flip);
  std::memset(zeros_.in(operands), zero, zero_count_);
  // A dot product takes the weights less the middle of their range. What that lies above their zero
  // point must fit a signed byte too.
  const std::span zeros(operands.in<int32_t>(weights_input_ + kWeightZeros), geometry.channels);
  const int centre = 128 - unsigned_flip(dtypes_.weights);
  const auto [least, most] = std::ranges::minmax(zeros);
  const bool is_narrow = chosen_tile()->left == Left::kUnsigned && least > centre - 128;
  const Run run{finisher_.bind(operands), is_narrow ? Dot::kTerms : Widening::kTerms,
                is_narrow && (least != centre || most != centre)};
  is_narrow ? pack<Dot>(operands, run) : pack<Widening>(operands, run);
  return run;
}

template <class Kind>
void Depthwise::run_band(const Operands& operands, const Run& run, RowAt row_at, int y,
                         Range pixels, int first_pixel, int thread) const {
  constexpr int kTerms = Kind::kTerms;
  const Axis height = geometry.height;
  const Axis width = geometry.width;
  const int channels = geometry.channels;
  const auto [rows, columns, dilation, slides] = words_of(kTerms);
  const bool is_flat = height.size == 1;
  // How far along the row each term of a word lies from the one before.
  const int reach = is_flat ? width.dilation : 0;
  const int count = slides ? (pixels.size() - 1) * width.stride + (columns - 1) * dilation + 1
                           : pixels.size() * columns;
  const int left = width.position(pixels.begin, 0);
  const v128_t flip = wasm_u8x16_splat(unsigned_flip(dtypes_.data));
  const uint8_t* const zeros = zeros_.in(operands);
  uint32_t* const gathered = gathered_.in(operands, thread);
  const int stride = stride_;
  // Where neighbouring pixels are neighbours in both places, those within the image are one run.
  const bool is_dense = slides && !is_flat && channels == stride;
  const int first_inside = is_dense && left < width.in ? std::max(-left, 0) : -1;
  int32_t* const sums = sums_.in(operands, thread);
  for (int channel = 0; channel < channels; channel += kChannels) {
    const int some = std::min(kChannels, channels - channel);
    for (int word_row = 0; word_row < rows; ++word_row) {
      // A term that the filter lacks has the weight 0, and one in the padding has no width.
      std::array<const uint8_t*, kTerms> starts;
      std::array<unsigned, kTerms> widths;
      unroll<kTerms>([&](int t) {
        const int row =
            height.position(y, is_flat ? 0 : std::min(word_row * kTerms + t, height.size - 1));
        const bool is_inside = row >= 0 && row < height.in;
        starts[t] = is_inside ? row_at(row) + channel : zeros;
        widths[t] = is_inside ? width.in : 0;
      });
#pragma clang loop unroll(disable)
      for (int i = 0; i < count; ++i) {
        const unsigned x =
            left + (slides ? i : i / columns * width.stride + i % columns * dilation);
        std::array<const uint8_t*, kTerms> terms;
        unroll<kTerms>([&](unsigned t) {
          const unsigned at = x + t * reach;
          terms[t] = at < widths[t] ? starts[t] + at * channels : zeros;
        });
        const int length = i == first_inside ? std::min(count, width.in - left) - i : 1;
        gather<Kind>(terms, flip, (length - 1) * stride + some, gathered + i * stride);
        i += length - 1;
      }
      const auto add = run.is_twofold ? add_products<Kind, kTerms / 2> : add_products<Kind, 1>;
      add({gathered, stride * (slides ? width.stride : columns),
           stride * (slides && columns > 1 ? dilation : 1),
           filter_.in(operands) + word_row * columns * padded_channels_ + channel, padded_channels_,
           rows * columns * padded_channels_, columns, pixels.size(), some, sums,
           word_row == 0 ? run.finish.offsets + channel : nullptr});
    }
    run.finish(sums, pixels.size(), {channel, channel + round_up(some, kColumnUnit)},
               first_pixel + pixels.begin);
  }
}

void Depthwise::run_row(const Operands& operands, const Run& run, RowAt row_at, int y, Range pixels,
                        int first_pixel, int thread) const {
  const auto band = run.terms == 2 ? &Depthwise::run_band<Widening> : &Depthwise::run_band<Dot>;
  for (int x = pixels.begin; x < pixels.end; x += kBlockRows) {
    (this->*band)(operands, run, row_at, y, {x, std::min(x + kBlockRows, pixels.end)}, first_pixel,
                  thread);
  }
}

}  // namespace kestrel::bytes
