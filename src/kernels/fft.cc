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

// Transforms in place. Going depth first keeps the later passes in cache.
class PowerOfTwo {
 public:
  explicit PowerOfTwo(int size) : size_(size), roots_(Buffer::of<Complex>(size / 2)) {
    for (int i = 0; i < size / 2; ++i) roots_.as<Complex>()[i] = root(i, size);
  }

  // Where element i of a transform is while it is scrambled.
  [[nodiscard]] int place(int i) const {
    return static_cast<int>(uint64_t{__builtin_bitreverse32(i)} * size_ >> 32);
  }

  // From natural order to scrambled.
  void scramble(Quad* x, int count) const {
    const int top = count > kLeaf ? count / 2 : 1;
    for (int half = count / 2; half >= top; half /= 2) {
      pass(x, count, half,
           [](Quad& a, Quad& b, Complex w) { b = (std::exchange(a, a + b) - b) * w; });
    }
    for (int i = 0; count > kLeaf && i < count; i += top) scramble(x + i, top);
  }

  // The inverse of scramble, times the size.
  void unscramble(Quad* x, int count) const {
    const int bottom = count > kLeaf ? count / 2 : 1;
    for (int i = 0; count > kLeaf && i < count; i += bottom) unscramble(x + i, bottom);
    for (int half = bottom; half < count; half *= 2) {
      pass(x, count, half, [](Quad& a, Quad& b, Complex w) {
        const Quad turned = b * Complex{w.re, -w.im};
        b = std::exchange(a, a + turned) - turned;
      });
    }
  }

 private:
  static constexpr int kLeaf = 512;

  template <class Butterfly>
  void pass(Quad* x, int count, int half, Butterfly butterfly) const {
    const Complex* roots = roots_.as<Complex>();
    const int step = size_ / 2 / half;
    for (Quad* group = x; group < x + count; group += 2 * half) {
      for (int i = 0; i < half; ++i) butterfly(group[i], group[i + half], roots[i * step]);
    }
  }

  int size_;
  Buffer roots_;
};

// Bluestein's algorithm: any length is a convolution with a chirp, done at a power of two.
class Chirp {
 public:
  Chirp(int length, int size, const PowerOfTwo& transform, Quad* scratch)
      : length_(length),
        size_(size),
        transform_(transform),
        chirp_(Buffer::of<Complex>(length)),
        spectrum_(Buffer::of<Complex>(size)) {
    std::fill_n(scratch, size, Quad{});
    for (int i = 0; i < length; ++i) {
      const Complex w = chirp_.as<Complex>()[i] = root(int64_t{i} * i, 2 * length);
      scratch[i] = scratch[(size - i) % size] = {splat(w.re / size), splat(-w.im / size)};
    }
    transform.scramble(scratch, size);
    for (int i = 0; i < size; ++i)
      spectrum_.as<Complex>()[i] = {scratch[i].re[0], scratch[i].im[0]};
  }

  void apply(Quad* x) const {
    multiply(x, chirp_, length_);
    std::fill(x + length_, x + size_, Quad{});
    transform_.scramble(x, size_);
    multiply(x, spectrum_, size_);
    transform_.unscramble(x, size_);
    multiply(x, chirp_, length_);
  }

 private:
  [[gnu::noinline]] static void multiply(Quad* x, const Buffer& factors, int count) {
    const Complex* factor = factors.as<Complex>();
    for (int i = 0; i < count; ++i) x[i] = x[i] * factor[i];
  }

  int length_;
  int size_;
  const PowerOfTwo& transform_;
  Buffer chirp_;
  Buffer spectrum_;
};

}  // namespace

void fft_rows(int rows, int length, bool inverse, const float* x, float* out) {
  const bool direct = std::has_single_bit<unsigned>(length);
  const int size = direct ? length : static_cast<int>(std::bit_ceil<unsigned>(2 * length - 1));
  const int groups = ceil_div(rows, 4);
  const Buffer scratch = Buffer::of<Quad>(int64_t{size} * (groups > 1 ? thread_count() : 1));
  const PowerOfTwo transform(size);
  const auto chirp =
      direct ? nullptr : std::make_unique<Chirp>(length, size, transform, scratch.as<Quad>());
  // The inverse is the forward transform between two conjugations.
  const float sign = inverse ? -1 : 1;
  const float divisor = inverse ? length : 1;

  parallel_for(groups, int64_t{4} * size * std::bit_width<unsigned>(size),
               [&](int begin, int end, int thread) {
                 Quad* work = scratch.as<Quad>() + size * thread;
                 for (int row = 4 * begin; row < 4 * end; row += 4) {
                   // Lanes past the last row repeat it.
                   const I32 first = min(I32{0, 1, 2, 3} + row, splat(rows - 1)) * (2 * length);
                   for (int i = 0; i < length; ++i) {
                     Quad value{};
                     unroll<4>([&](int lane) {
                       value.re[lane] = x[first[lane] + 2 * i];
                       value.im[lane] = x[first[lane] + 2 * i + 1];
                     });
                     work[i] = {value.re, value.im * sign};
                   }
                   direct ? transform.scramble(work, size) : chirp->apply(work);
                   for (int i = 0; i < length; ++i) {
                     const Quad& sum = work[direct ? transform.place(i) : i];
                     const Quad value{sum.re / divisor, sum.im / (sign * divisor)};
                     unroll<4>([&](int lane) {
                       out[first[lane] + 2 * i] = value.re[lane];
                       out[first[lane] + 2 * i + 1] = value.im[lane];
                     });
                   }
                 }
               });
}

}  // namespace kestrel
