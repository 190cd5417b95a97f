#include "kernels/epilogue.h"

#include <algorithm>
#include <cmath>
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
void for_each_vector(const RegisterForm& form, const Visit& visit) {
  visit(form.bias, kNeutralTerm, &Epilogue::bias);
  if (is_given(form.centre)) visit(form.centre, kNeutralTerm, &Epilogue::centre);
  if (is_given(form.centre) || is_given(form.scale) || is_given(form.shift)) {
    visit(form.scale, 1.0F, &Epilogue::scale);
    visit(form.shift, kNeutralTerm, &Epilogue::shift);
  }
  if (form.activation == Activation::kSlope) visit(form.slope, 1.0F, &Epilogue::slope);
}

}  // namespace

KESTREL_COLD RegisterForm::RegisterForm(const Formula& formula) {
  while (terms < std::ssize(formula.terms) && !formula.is_read_past({-1, terms}, terms + 1) &&
         take(formula.terms[terms])) {
    ++terms;
  }
}

KESTREL_COLD bool RegisterForm::take(const Formula::Term& term) {
  using enum ElementFunction;
  using enum Formula::Source;
  const ElementFunction function = term.code.function;
  auto [value, other, unused] = term.arguments;
  if (value != Formula::after(terms) && function != kSub && function != kPrelu) {
    std::swap(value, other);
  }
  if (value != Formula::after(terms)) return false;
  if (function == kAdd || function == kSub) return take_addend(other, function == kSub);
  if (function == kRelu || function == kRelu6)
    return take_clamp(0, function == kRelu ? kInfinity : 6);
  if (other.source == kConstant && function == kMinimum)
    return take_clamp(-kInfinity, other.constant);
  if (other.source == kConstant && function == kMaximum)
    return take_clamp(other.constant, kInfinity);
  if (other.source != kRow) return false;
  // A batch norm scales the sum and not the weights, so those are packed once.
  if (function == kMul && !is_given(scale) && !is_past_shift()) {
    scale = {other.number, other.width == 1};
    return true;
  }
  if (function != kPrelu || activation != Activation::kNone) return false;
  slope = {other.number, other.width == 1};
  activation = Activation::kSlope;
  return true;
}

KESTREL_COLD bool RegisterForm::take_addend(const Formula::Argument& addend, bool negated) {
  if (addend.source == Formula::Source::kRow && !is_past_shift()) {
    const bool is_late = is_given(scale) || is_given(centre);
    (is_late          ? shift
     : is_given(bias) ? centre
                      : bias) = {addend.number, addend.width == 1, negated};
    return true;
  }
  if (addend.source != Formula::Source::kRows || negated || residual >= 0 ||
      activation != Activation::kNone) {
    return false;
  }
  residual = addend.number;
  residual_channels = addend.width;
  return true;
}

// Clamps in a row are one clamp.
bool RegisterForm::take_clamp(float low, float high) {
  if (activation == Activation::kSlope || std::isnan(low) || std::isnan(high)) return false;
  floor = std::clamp(activation != Activation::kNone ? floor : -kInfinity, low, high);
  ceiling = std::clamp(activation == Activation::kClamp ? ceiling : kInfinity, low, high);
  activation = ceiling < kInfinity ? Activation::kClamp : Activation::kFloor;
  return true;
}

bool RegisterForm::is_past_shift() const {
  return is_given(shift) || residual >= 0 || activation != Activation::kNone;
}

KESTREL_COLD EpilogueBinder::EpilogueBinder(const Formula& formula, int channels, Scratch& scratch,
                                            int weights_input)
    : form_(formula), channels_(channels), weights_input_(weights_input) {
  if (form_.terms < std::ssize(formula.terms)) tail_ = std::make_shared<Tail>(formula, form_.terms);
  // A term may move over absent parts, to where it costs least.
  if (!is_given(form_.bias)) std::swap(form_.bias, form_.centre);
  if (!is_given(form_.scale)) {
    if (!is_given(form_.bias)) std::swap(form_.bias, form_.shift);
    if (!is_given(form_.shift)) std::swap(form_.centre, form_.shift);
  }
  int copies = 0;
  for_each_vector(form_, [&](const ChannelOperand& operand, float, auto) {
    if (!is_usable_in_place(operand)) ++copies;
  });
  vectors_ = scratch.reserve<float>(channels, copies);
}

Epilogue EpilogueBinder::bind(const Operands& operands) const {
  const bool clamps = form_.activation == Activation::kClamp;
  Epilogue epilogue{
      .activation = form_.activation,
      .floor = clamps || form_.activation == Activation::kFloor ? form_.floor : -kInfinity,
      .ceiling = clamps ? form_.ceiling : kInfinity,
      .tail = tail_.get()};
  int copies = 0;
  for_each_vector(form_, [&](const ChannelOperand& operand, float neutral, auto pointer) {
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
  if (form_.residual >= 0) {
    epilogue.residual = operands.in<float>(weights_input_ + form_.residual);
    epilogue.residual_channels = form_.residual_channels;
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
  if (epilogue.tail != nullptr) epilogue.tail->apply(sums, pixels * channels);
}

}  // namespace kestrel
