// What a convolution or matrix product does to its sums: a formula. As many of its first terms as
// fit this form are applied while a sum is still in a register:
//
//   activation((((sum + bias) + centre) * scale + shift) + residual)
//
// The others are its tail. Each op is rounded on its own and in its order, so the bits are those of
// the loose ops.
#pragma once

#include <cstdint>
#include <memory>

#include "kernels/elementwise/tail.h"
#include "kernels/kernel.h"
#include "kernels/simd.h"

namespace kestrel {

enum class Activation : uint8_t { kNone, kFloor, kClamp, kSlope };

// An operand with an element for each output channel.
struct ChannelOperand {
  int input = -1;        // negative if it is absent
  bool scalar = false;   // one element serves all channels
  bool negated = false;  // the op was a subtraction
};

// The first terms of a formula, as parts of that form. Any of them may be present.
struct RegisterForm {
  explicit RegisterForm(const Formula& formula);

  int terms = 0;  // that it holds
  ChannelOperand bias{};
  ChannelOperand centre{};
  ChannelOperand scale{};
  ChannelOperand shift{};
  ChannelOperand slope{};  // multiplies negative values, for kSlope
  // It has a row of `residual_channels` for each output pixel. If that is fewer than the output
  // has, both counts are multiples of 4 and the remaining channels add zero.
  int residual = -1;
  int residual_channels = 0;
  Activation activation = Activation::kNone;
  float floor = 0;    // for kFloor and kClamp
  float ceiling = 0;  // for kClamp

 private:
  // Each gives `term` a part that comes after all that are present, if there is one.
  bool take(const Formula::Term& term);
  bool take_addend(const Formula::Argument& addend, bool negated);
  bool take_clamp(float low, float high);
  [[nodiscard]] bool is_past_shift() const;
};

// The parts that a loop compiles in, if a branch for each would cost it too much. Each includes
// those before it. kAny tests for every part as it runs.
enum class EpilogueParts : uint8_t { kBias, kClamp, kScale, kCentre, kAny };

// A formula bound to the memory of one run. The default leaves sums as they are.
struct Epilogue {
  // A part is given if one that comes later in EpilogueParts is. So is `shift` with `scale`.
  const float* bias = nullptr;
  const float* centre = nullptr;
  const float* scale = nullptr;
  const float* shift = nullptr;
  const float* slope = nullptr;
  const float* residual = nullptr;
  int residual_channels = 0;
  Activation activation = Activation::kNone;
  float floor = 0;  // both are infinite where they do not apply
  float ceiling = 0;
  const Tail* tail = nullptr;  // which `finish` leaves out

  // For the part of the output that starts at `pixel`.
  [[nodiscard]] Epilogue from_pixel(int pixel) const {
    Epilogue part = *this;
    if (residual != nullptr) part.residual += pixel * residual_channels;
    return part;
  }

  // The fewest that serve an epilogue from an EpilogueBinder.
  [[nodiscard]] EpilogueParts parts() const {
    using enum EpilogueParts;
    if (residual != nullptr || activation == Activation::kSlope) return kAny;
    if (scale != nullptr) return centre != nullptr ? kCentre : kScale;
    return activation != Activation::kNone ? kClamp : kBias;
  }

  // Finishes a tile of `Pixels` by `Vectors` sums. Its first channel is `channel`, and
  // `pixel_of(i)` is the number in the output of its pixel i. NaN survives every activation.
  template <EpilogueParts Parts = EpilogueParts::kAny, size_t Pixels, size_t Vectors, class PixelOf>
  KESTREL_INLINE void finish(std::array<std::array<simd::F32, Vectors>, Pixels>& sums, int channel,
                             const PixelOf& pixel_of) const {
    using namespace simd;
    using enum EpilogueParts;
    const auto has = [](EpilogueParts part, bool given) {
      return Parts == kAny ? given : Parts >= part;
    };
    const auto apply = [&](int j, F32 operand, const auto& op) __attribute__((always_inline)) {
      unroll<Pixels>([&](int i) { pin(sums[i][j] = op(sums[i][j], operand)); });
    };
    const auto per_channel = [&](const float* from, const auto& op) __attribute__((always_inline)) {
      from += channel;
      if (Vectors > 1) pin(from);
      std::array<F32, Vectors> operands;
      unroll<Vectors>([&](int j) { operands[j] = load(from + 4 * j); });
      unroll<Vectors>([&](int j) { apply(j, operands[j], op); });
    };
    const auto with_scalar = [&](float value, const auto& op) __attribute__((always_inline)) {
      const F32 operand = splat(value);
      unroll<Vectors>([&](int j) { apply(j, operand, op); });
    };
    const auto add = [](F32 a, F32 b) { return a + b; };

    if (!has(kBias, bias != nullptr)) return;
    per_channel(bias, add);
    if (has(kScale, scale != nullptr)) {
      if (has(kCentre, centre != nullptr)) per_channel(centre, add);
      per_channel(scale, [](F32 a, F32 b) { return a * b; });
      per_channel(shift, add);
    }
    if (has(kAny, residual != nullptr)) add_residual(sums, channel, pixel_of);
    if (!has(kClamp, activation != Activation::kNone)) return;
    if (has(kAny, activation == Activation::kSlope)) {
      return per_channel(slope, [](F32 a, F32 b) { return prelu(a, b); });
    }
    with_scalar(floor, [](F32 a, F32 b) { return max(a, b); });
    if (has(kClamp, activation == Activation::kClamp)) {
      with_scalar(ceiling, [](F32 a, F32 b) { return min(a, b); });
    }
  }

 private:
  template <size_t Pixels, size_t Vectors, class PixelOf>
  KESTREL_INLINE void add_residual(std::array<std::array<simd::F32, Vectors>, Pixels>& sums,
                                   int channel, const PixelOf& pixel_of) const {
    using namespace simd;
    const float* first = residual + channel;
    const int stride = residual_channels;
    // Adding the zero of an absent channel turns -0 into 0, as the loose op does.
    const auto add = [&](const auto& term) __attribute__((always_inline)) {
      unroll<Pixels>([&](int i) {
        const float* from = first;
        pin(from += pixel_of(i) * stride);
        unroll<Vectors>([&](int j) { pin(sums[i][j] += term(from + 4 * j, j)); });
      });
    };
    static_assert(Vectors <= 2);
    if (channel + 4 * int{Vectors - 1} < stride) {
      add([](const float* from, int) { return load(from); });
    } else if (Vectors == 2 && channel < stride) {
      // Both vectors take the same instructions, so that they can be joined.
      static constexpr std::array<int32_t, 16> kMasks{-1, -1, -1, -1, -1, -1, -1, -1};
      const int32_t* masks = kMasks.data() + 8 - (stride - channel);
      pin(masks);
      add([&](const float* from, int j) {
        return as<F32>(as<I32>(load(from)) & load(masks + 4 * j));
      });
    } else {
      add([](const float*, int) { return F32{}; });
    }
  }
};

// The prepared form of a formula.
class EpilogueBinder {
 public:
  // `weights_input` is the kernel input from which the formula's inputs count.
  EpilogueBinder(const Formula& formula, int channels, Scratch& scratch, int weights_input = 1);

  // Writes the vectors of scalar, negated and absent parts to scratch.
  [[nodiscard]] Epilogue bind(const Operands& operands) const;

 private:
  RegisterForm form_;
  std::shared_ptr<const Tail> tail_;
  int channels_;
  int weights_input_;
  ScratchArray<float> vectors_;
};

// Finishes `pixels` rows of sums in place, on the calling thread: for kernels that cannot do so as
// they go.
void apply_epilogue(const Epilogue& epilogue, float* sums, int pixels, int channels);

}  // namespace kestrel
