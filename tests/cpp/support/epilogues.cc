#include "support/epilogues.h"

#include <algorithm>
#include <functional>

namespace kestrel::test {

Owned follow_with_epilogue(Random& random, Owned product, Array& expected) {
  const int channels = expected.shape.back();
  const auto binary = [&](kestrel_binary_op op, const Array& operand, const auto& apply) {
    product = Owned::from(kestrel_binary, op, product, Owned(operand));
    for (int i = 0; i < expected.count(); ++i) {
      expected[i] = apply(expected[i], operand[i % operand.count()]);
    }
  };
  const auto per_channel = [&] {
    return random.array(random.one_in(5) ? Sizes{} : Sizes{channels});
  };
  const auto clamp = [&](kestrel_unary_op op, double ceiling) {
    product = Owned::from(kestrel_unary, op, product);
    for (double& value : expected.values) value = std::clamp(value, 0.0, ceiling);
  };

  if (random.one_in(2)) binary(KESTREL_BINARY_ADD, per_channel(), std::plus());
  if (random.one_in(3)) binary(KESTREL_BINARY_MUL, per_channel(), std::multiplies());
  if (random.one_in(3)) binary(KESTREL_BINARY_SUB, per_channel(), std::minus());
  if (random.one_in(3)) {
    binary(KESTREL_BINARY_ADD, random.array(expected.shape), std::plus());
  } else if (channels > 4 && random.one_in(3)) {
    // A residual that is widened with zero channels.
    Sizes shape = expected.shape;
    const int kept = shape.back() = 4 * random.between(1, (channels - 1) / 4);
    const Array narrow = random.array(shape);
    Sizes pads(2 * shape.size(), 0);
    pads.back() = channels - kept;
    product =
        Owned::from(kestrel_binary, KESTREL_BINARY_ADD, product,
                    Owned::from(kestrel_pad, Owned(narrow), pads.data(), std::ssize(pads), 0));
    for (int i = 0; i < narrow.count(); ++i) expected[i / kept * channels + i % kept] += narrow[i];
  }
  switch (random.between(0, 7)) {
    case 0:
      clamp(KESTREL_UNARY_RELU, INFINITY);
      break;
    case 1:
      clamp(KESTREL_UNARY_RELU6, 6);
      break;
    case 2:
      binary(KESTREL_BINARY_PRELU, per_channel(),
             [](double x, double slope) { return x < 0 ? x * slope : x; });
      break;
    case 3:
      binary(KESTREL_BINARY_MAXIMUM, Array({}, -20),
             [](double x, double y) { return std::max(x, y); });
      binary(KESTREL_BINARY_MINIMUM, Array({}, 30),
             [](double x, double y) { return std::min(x, y); });
      break;
    default:
      break;
  }
  if (random.one_in(4)) {
    // A gate, as in hard swish. It keeps integers whole.
    const auto with = [](kestrel_binary_op op, const Owned& x, double constant) {
      return Owned::from(kestrel_binary, op, x, Owned(Array({}, constant)));
    };
    const Owned ramp = with(KESTREL_BINARY_MAXIMUM, with(KESTREL_BINARY_ADD, product, 2), 0);
    product = Owned::from(kestrel_binary, KESTREL_BINARY_MUL, product,
                          with(KESTREL_BINARY_MINIMUM, ramp, 1));
    for (double& value : expected.values) value *= std::clamp(value + 2, 0.0, 1.0);
  }
  if (random.one_in(6)) {
    product = Owned::from(kestrel_unary, KESTREL_UNARY_NEG, product);
    for (double& value : expected.values) value = -value;
  }
  return product;
}

}  // namespace kestrel::test
