#include "kernels/fft.h"

#include <cmath>
#include <numbers>

#include "kernels/simd.h"
#include "runtime/buffer.h"
#include "runtime/parallel.h"
#include "runtime/shape.h"

namespace kestrel {
namespace {

using namespace simd;

struct Complex {
  float re;
  float im;
};

// One element of four rows, which are transformed side by side.
struct Quad {
  F32 re;
  F32 im;
};

KESTREL_INLINE Quad operator+(Quad a, Quad b) { return {a.re + b.re, a.im + b.im}; }
KESTREL_INLINE Quad operator-(Quad a, Quad b) { return {a.re - b.re, a.im - b.im}; }
KESTREL_INLINE Quad operator*(Quad a, Complex b) {
  return {a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
}

// e^(-2 pi i numerator / denominator). Quarter turns are exact.
[[gnu::noinline]] Complex root(int64_t numerator, int64_t denominator) {
  const int64_t quarters = 4 * (numerator % denominator);
  const double angle = std::numbers::pi / 2 * (quarters % denominator) / denominator;
  Complex result{static_cast<float>(std::cos(angle)), static_cast<float>(-std::sin(angle))};
  for (int turns = quarters / denominator; turns > 0; --turns) result = {result.im, -result.re};
  return result;
}

// A row up to this size is one task, and is transformed depth first, so that the later passes stay
// in the cache. A longer one has a loop for each of its first passes, which can be shared and
// paused.
constexpr int kLongestBlock = 1 << 15;
constexpr int kLeaf = 512;
constexpr int kCyclesPerRoot = 80;

constexpr auto kForward = [](Quad& a, Quad& b, Complex w) {
  b = (std::exchange(a, a + b) - b) * w;
};
constexpr auto kBackward = [](Quad& a, Quad& b, Complex w) {
  const Quad turned = b * Complex{w.re, -w.im};
  b = std::exchange(a, a + turned) - turned;
};

// A loop over the elements of a row of `size`.
template <class Body>
KESTREL_INLINE void along(int size, int count, int64_t cycles, const Body& body) {
  if (size <= kLongestBlock) return body(Range{0, count});
  parallel_for(count, cycles, [&](int begin, int end, int) { body({begin, end}); });
}

// Transforms `size` elements in place.
struct PowerOfTwo {
  // Where element i of a transform is while it is scrambled.
  [[nodiscard]] int place(int i) const {
    return static_cast<int>(uint64_t{__builtin_bitreverse32(i)} * size >> 32);
  }

  // From natural order to scrambled.
  void scramble(Quad* x) const {
    for (int half = size / 2; half >= kLongestBlock; half /= 2) long_pass(x, half, kForward);
    for_each_block(x, &PowerOfTwo::scramble_block);
  }

  // The inverse of scramble, times the size.
  void unscramble(Quad* x) const {
    for_each_block(x, &PowerOfTwo::unscramble_block);
    for (int half = kLongestBlock; half < size; half *= 2) long_pass(x, half, kBackward);
  }

  void for_each_block(Quad* x, void (PowerOfTwo::*transform)(Quad*, int) const) const {
    const int block = std::min(size, kLongestBlock);
    along(size, size / block, int64_t{60} * block, [&](Range blocks) {
      for (int i = blocks.begin; i < blocks.end; ++i) (this->*transform)(x + i * block, block);
    });
  }

  void scramble_block(Quad* x, int count) const {
    const int top = count > kLeaf ? count / 2 : 1;
    for (int half = count / 2; half >= top; half /= 2) pass(x, count, half, kForward);
    for (int i = 0; count > kLeaf && i < count; i += top) scramble_block(x + i, top);
  }

  void unscramble_block(Quad* x, int count) const {
    const int bottom = count > kLeaf ? count / 2 : 1;
    for (int i = 0; count > kLeaf && i < count; i += bottom) unscramble_block(x + i, bottom);
    for (int half = bottom; half < count; half *= 2) pass(x, count, half, kBackward);
  }

  template <class Butterfly>
  void pass(Quad* x, int count, int half, Butterfly butterfly) const {
    const Complex* const table = roots;
    const int stride = size / 2 / half;
    for (Quad* group = x; group < x + count; group += 2 * half) {
      for (int i = 0; i < half; ++i) butterfly(group[i], group[i + half], table[i * stride]);
    }
  }

  template <class Butterfly>
  void long_pass(Quad* x, int half, Butterfly butterfly) const {
    along(size, size / 2, 16, [&](Range pairs) {
      const int stride = size / 2 / half;
      for (int pair = pairs.begin; pair < pairs.end; ++pair) {
        const int i = pair & (half - 1);
        butterfly(x[2 * pair - i], x[2 * pair - i + half], roots[i * stride]);
      }
    });
  }

  int size;
  const Complex* roots;
};

// A length that is no power of two goes by Bluestein's algorithm: it is a convolution with a chirp,
// done at a power of two.
class Fft final : public Kernel {
 public:
  KESTREL_COLD Fft(int rows, int length, bool inverse)
      : rows_(rows),
        length_(length),
        size_(std::has_single_bit<unsigned>(length)
                  ? length
                  : static_cast<int>(std::bit_ceil<unsigned>(2 * length - 1))),
        inverse_(inverse),
        work_(scratch.reserve<Quad>(size_, rows > 4 && !is_long() ? thread_count() : 1)) {
    const int64_t entries = size_ / 2 + (has_chirp() ? int64_t{length} + size_ : 0);
    // Long tables take too long to write while preparing, which cannot pause.
    if (is_long()) {
      long_tables_ = scratch.reserve<Complex>(entries);
      return;
    }
    tables_ = Buffer::of<Complex>(entries);
    table_bytes = entries * int64_t{sizeof(Complex)};
    write_tables(tables_.as<Complex>(), Buffer::of<Quad>(has_chirp() ? size_ : 0).as<Quad>());
  }

  void run(const Operands& io) const override {
    Complex* const tables = is_long() ? long_tables_.in(io) : tables_.as<Complex>();
    if (is_long()) write_tables(tables, work_.in(io));
    const auto transform = [&](int begin, int end, int thread) {
      for (int row = 4 * begin; row < 4 * end; row += 4) {
        transform_four(tables, row, io.in<float>(0), work_.in(io, thread), io.out<float>());
      }
    };
    const int groups = ceil_div(rows_, 4);
    if (is_long()) return transform(0, groups, 0);
    parallel_for(groups, int64_t{has_chirp() ? 8 : 4} * size_ * std::bit_width<unsigned>(size_),
                 transform);
  }

 private:
  [[nodiscard]] bool is_long() const { return size_ > kLongestBlock; }
  [[nodiscard]] bool has_chirp() const { return size_ != length_; }

  // The roots, and then the chirp and its spectrum.
  void write_tables(Complex* roots, Quad* work) const {
    along(size_, size_ / 2, kCyclesPerRoot, [&](Range part) {
      for (int i = part.begin; i < part.end; ++i) roots[i] = root(i, size_);
    });
    if (!has_chirp()) return;
    Complex* const chirp = roots + size_ / 2;
    clear(work, 0);
    along(size_, length_, kCyclesPerRoot, [&](Range part) {
      for (int i = part.begin; i < part.end; ++i) {
        const Complex w = chirp[i] = root(int64_t{i} * i, 2 * length_);
        work[i] = work[(size_ - i) % size_] = {splat(w.re / size_), splat(-w.im / size_)};
      }
    });
    PowerOfTwo{size_, roots}.scramble(work);
    along(size_, size_, 4, [&](Range part) {
      for (int i = part.begin; i < part.end; ++i)
        chirp[length_ + i] = {work[i].re[0], work[i].im[0]};
    });
  }

  void clear(Quad* x, int first) const {
    along(size_, size_ - first, 2,
          [&](Range part) { std::fill(x + first + part.begin, x + first + part.end, Quad{}); });
  }

  [[gnu::noinline]] void multiply(Quad* x, const Complex* factors, int count) const {
    along(size_, count, 6, [=](Range part) {
      for (int i = part.begin; i < part.end; ++i) x[i] = x[i] * factors[i];
    });
  }

  void convolve_with_chirp(const PowerOfTwo& transform, Quad* x) const {
    const Complex* const chirp = transform.roots + size_ / 2;
    multiply(x, chirp, length_);
    clear(x, length_);
    transform.scramble(x);
    multiply(x, chirp + length_, size_);
    transform.unscramble(x);
    multiply(x, chirp, length_);
  }

  void transform_four(const Complex* tables, int row, const float* x, Quad* work,
                      float* out) const {
    const PowerOfTwo transform{size_, tables};
    const bool direct = !has_chirp();
    // The inverse is the forward transform between two conjugations.
    const float sign = inverse_ ? -1 : 1;
    const float divisor = inverse_ ? length_ : 1;
    // Lanes past the last row repeat it.
    const I32 first = min(I32{0, 1, 2, 3} + row, splat(rows_ - 1)) * (2 * length_);
    along(size_, length_, 12, [=](Range part) {
      for (int i = part.begin; i < part.end; ++i) {
        Quad value{};
        unroll<4>([&](int lane) {
          value.re[lane] = x[first[lane] + 2 * i];
          value.im[lane] = x[first[lane] + 2 * i + 1];
        });
        work[i] = {value.re, value.im * sign};
      }
    });
    direct ? transform.scramble(work) : convolve_with_chirp(transform, work);
    along(size_, length_, 60, [=](Range part) {
      for (int i = part.begin; i < part.end; ++i) {
        const Quad& sum = work[direct ? transform.place(i) : i];
        const Quad value{sum.re / divisor, sum.im / (sign * divisor)};
        unroll<4>([&](int lane) {
          out[first[lane] + 2 * i] = value.re[lane];
          out[first[lane] + 2 * i + 1] = value.im[lane];
        });
      }
    });
  }

  int rows_;
  int length_;
  int size_;
  bool inverse_;
  ScratchArray<Quad> work_;
  ScratchArray<Complex> long_tables_;
  Buffer tables_;
};

}  // namespace

KESTREL_COLD KernelPtr prepare_fft(int rows, int length, bool inverse) {
  return std::make_unique<Fft>(rows, length, inverse);
}

}  // namespace kestrel
