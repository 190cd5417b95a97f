#include "kernels/fft.h"

#include <cmath>
#include <numbers>
#include <optional>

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
  Chirp(int length, int size, const PowerOfTwo& transform)
      : length_(length),
        size_(size),
        transform_(transform),
        chirp_(Buffer::of<Complex>(length)),
        spectrum_(Buffer::of<Complex>(size)) {
    const Buffer zeros = Buffer::zeros<Quad>(size);
    auto* const scratch = zeros.as<Quad>();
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

class Fft final : public Kernel {
 public:
  Fft(int rows, int length, bool inverse)
      : rows_(rows),
        length_(length),
        size_(std::has_single_bit<unsigned>(length)
                  ? length
                  : static_cast<int>(std::bit_ceil<unsigned>(2 * length - 1))),
        inverse_(inverse),
        transform_(size_),
        work_(scratch.reserve<Quad>(size_, rows > 4 ? thread_count() : 1)) {
    if (size_ != length) chirp_.emplace(length, size_, transform_);
    table_bytes = int64_t{sizeof(Complex)} * (size_ / 2 + (chirp_ ? length + size_ : 0));
  }

  void run(const Operands& io) const override {
    const int64_t cycles = int64_t{4} * size_ * std::bit_width<unsigned>(size_);
    parallel_for(ceil_div(rows_, 4), cycles, [&](int begin, int end, int thread) {
      for (int row = 4 * begin; row < 4 * end; row += 4) {
        transform_four(row, io.in<float>(0), work_.in(io, thread), io.out<float>());
      }
    });
  }

 private:
  void transform_four(int row, const float* x, Quad* work, float* out) const {
    const int length = length_;
    const bool direct = !chirp_;
    // The inverse is the forward transform between two conjugations.
    const float sign = inverse_ ? -1 : 1;
    const float divisor = inverse_ ? length : 1;
    // Lanes past the last row repeat it.
    const I32 first = min(I32{0, 1, 2, 3} + row, splat(rows_ - 1)) * (2 * length);
    for (int i = 0; i < length; ++i) {
      Quad value{};
      unroll<4>([&](int lane) {
        value.re[lane] = x[first[lane] + 2 * i];
        value.im[lane] = x[first[lane] + 2 * i + 1];
      });
      work[i] = {value.re, value.im * sign};
    }
    direct ? transform_.scramble(work, size_) : chirp_->apply(work);
    for (int i = 0; i < length; ++i) {
      const Quad& sum = work[direct ? transform_.place(i) : i];
      const Quad value{sum.re / divisor, sum.im / (sign * divisor)};
      unroll<4>([&](int lane) {
        out[first[lane] + 2 * i] = value.re[lane];
        out[first[lane] + 2 * i + 1] = value.im[lane];
      });
    }
  }

  int rows_;
  int length_;
  int size_;
  bool inverse_;
  PowerOfTwo transform_;
  ScratchArray<Quad> work_;
  std::optional<Chirp> chirp_;
};

}  // namespace

KernelPtr prepare_fft(int rows, int length, bool inverse) {
  return std::make_unique<Fft>(rows, length, inverse);
}

}  // namespace kestrel
