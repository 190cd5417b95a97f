#include "kernels/epilogue.h"

#include <algorithm>
#include <limits>

namespace kestrel {
namespace {

using namespace simd;

// Adding 0 would turn -0 into 0.
constexpr float kNeutralTerm = -0.0F;
constexpr float kInfinity = std::numeric_limits<float>::infinity();

bool is_given(const ChannelOperand& operand) { return operand.input >= 0; }
bool is_usable_in_place(const ChannelOperand& operand) {
  return is_given(operand) && !operand.scalar && !operand.negated;
}

// Calls visit(operand, its neutral value, its pointer) for each vector that the kernels will read.
template <class Visit>
void for_each_vector(const EpilogueSpec& spec, const Visit& visit) {
  visit(spec.bias, kNeutralTerm, &Epilogue::bias);
  if (is_given(spec.centre)) visit(spec.centre, kNeutralTerm, &Epilogue::centre);
  if (is_given(spec.centre) || is_given(spec.scale) || is_given(spec.shift)) {
    visit(spec.scale, 1.0F, &Epilogue::scale);
    visit(spec.shift, kNeutralTerm, &Epilogue::shift);
  }
  if (spec.activation == Activation::kSlope) visit(spec.slope, 1.0F, &Epilogue::slope);
}

}  // namespace

EpilogueBinder::EpilogueBinder(const EpilogueSpec& spec, int channels, Scratch& scratch,
                               int weights_input)
    : spec_(spec), channels_(channels), weights_input_(weights_input) {
  // A term may move over absent parts, to where it costs least.
  if (!is_given(spec_.bias)) std::swap(spec_.bias, spec_.centre);
  if (!is_given(spec_.scale)) {
    if (!is_given(spec_.bias)) std::swap(spec_.bias, spec_.shift);
    if (!is_given(spec_.shift)) std::swap(spec_.centre, spec_.shift);
  }
  int copies = 0;
  for_each_vector(spec_, [&](const ChannelOperand& operand, float, auto) {
    if (!is_usable_in_place(operand)) ++copies;
  });
  vectors_ = scratch.reserve<float>(channels, copies);
}

Epilogue EpilogueBinder::bind(const Operands& operands) const {
  const bool clamps = spec_.activation == Activation::kClamp;
  Epilogue epilogue{
      .activation = spec_.activation,
      .floor = clamps || spec_.activation == Activation::kFloor ? spec_.floor : -kInfinity,
      .ceiling = clamps ? spec_.ceiling : kInfinity,
      .curve = spec_.curve.get()};
  int copies = 0;
  for_each_vector(spec_, [&](const ChannelOperand& operand, float neutral, auto pointer) {
    const float* from =
        is_given(operand) ? operands.in<float>(weights_input_ + operand.input) : &neutral;
    epilogue.*pointer = from;
    if (is_usable_in_place(operand)) return;
    float* const to = vectors_.in(operands, copies++);
    epilogue.*pointer = to;
    if (!is_given(operand)) return fill_row(to, neutral, channels_);
    if (operand.scalar) return fill_row(to, operand.negated ? -*from : *from, channels_);
    for (int i = 0; i < channels_; i += 4) store(to + i, -load(from + i));
  });
  if (spec_.residual >= 0) {
    epilogue.residual = operands.in<float>(weights_input_ + spec_.residual);
    epilogue.residual_channels = spec_.residual_channels;
  }
  return epilogue;
}

void apply_epilogue(const Epilogue& epilogue, float* sums, int pixels, int channels) {
  for (int pixel = 0; pixel < pixels; ++pixel) {
    for (int channel = 0; channel < channels; channel += 4) {
      float* at = sums + pixel * channels + channel;
      const int lanes = std::min(4, channels - channel);
      // The last vector is gathered, since what follows it may belong to another thread.
      F32 raw{};
      if (lanes == 4) raw = load(at);
      for (int i = 0; lanes < 4 && i < lanes; ++i) raw[i] = at[i];
      std::array<std::array<F32, 1>, 1> sum{{{raw}}};
      epilogue.finish(sum, channel, [&](int) { return pixel; });
      store_lanes(at, sum[0][0], lanes);
    }
  }
  if (epilogue.curve != nullptr) epilogue.curve->apply(sums, pixels * channels);
}

}  // namespace kestrel
