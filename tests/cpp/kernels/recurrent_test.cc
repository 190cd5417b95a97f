#include <algorithm>
#include <cmath>

#include "support/arrays.h"

namespace kestrel::test {
namespace {

constexpr double kClip = 2;
constexpr double kCellClip = 1.25;

double sigmoid(double x) { return 1 / (1 + std::exp(-std::clamp(x, -kClip, kClip))); }
double squash(double x) { return std::tanh(std::clamp(x, -kClip, kClip)); }

Array fractions(Random& random, const Sizes& shape) {
  Array array = random.array(shape, -8, 8);
  for (double& value : array.values) value /= 16;
  return array;
}

// One step of one row, as kestrel.h defines it.
void advance(kestrel_cell cell, const double* x, const Array& weights, const Array& extra,
             double* h, double* c) {
  const int units = weights.shape[1];
  const std::vector<double> before(h, h + units);
  const auto product = [&](int gate, int unit, const std::vector<double>& state) {
    double sum = 0;
    for (int k = 0; k < units; ++k) sum += weights[(gate * units + unit) * units + k] * state[k];
    return sum;
  };
  const auto sum = [&](int gate, int unit) {
    return x[gate * units + unit] + product(gate, unit, before);
  };
  const auto more = [&](int at) { return extra.count() > 0 ? extra[at] : 0; };
  for (int u = 0; u < units; ++u) {
    if (cell == KESTREL_CELL_PLAIN) {
      h[u] = sigmoid(sum(0, u));
    } else if (cell == KESTREL_CELL_LSTM) {
      const auto gate = [&](int number) {
        return sigmoid(sum(number, u) + more(number * units + u) * c[u]);
      };
      c[u] = std::clamp(gate(2) * c[u] + gate(0) * squash(sum(3, u)), -kCellClip, kCellClip);
      h[u] = gate(1) * std::tanh(c[u]);
    } else {
      std::vector<double> reset = before;
      for (int k = 0; k < units; ++k) reset[k] *= sigmoid(sum(1, k));
      const double term = cell == KESTREL_CELL_GRU
                              ? product(2, u, reset) + more(u)
                              : sigmoid(sum(1, u)) * (product(2, u, before) + more(u));
      h[u] = std::lerp(squash(x[2 * units + u] + term), before[u], sigmoid(sum(0, u)));
    }
  }
}

TEST(Recurrent, EachCellFollowsItsDefinition) {
  Random random;
  for (int round = 0; round < 120; ++round) {
    const kestrel_cell cell = round % 4;
    const bool is_lstm = cell == KESTREL_CELL_LSTM;
    const int steps = random.between(0, 5);
    const int batch = random.pick({1, 1, 2, 7});
    const int units = random.between(1, 21);
    const int width = units * (cell == KESTREL_CELL_PLAIN ? 1 : is_lstm ? 4 : 3);
    const int extras = cell == KESTREL_CELL_PLAIN || random.one_in(2) ? 0 : is_lstm ? 3 : 1;
    const Array x = fractions(random, {steps, batch, width});
    const Array weights = fractions(random, {width, units});
    const Array first = fractions(random, {is_lstm ? 2 : 1, batch, units});
    const Array extra = fractions(random, {extras * units});
    const Array lengths = random.array({random.one_in(2) ? batch : 0}, 0, steps, KESTREL_INT32);
    const bool reverse = random.one_in(2);

    Array state = first;
    Array sequence({steps, batch, units}, 0);
    for (int i = 0; i < steps * batch; ++i) {
      const int time = reverse ? steps - 1 - i / batch : i / batch;
      const int row = i % batch;
      if (lengths.count() > 0 && time >= lengths[row]) continue;
      double* const h = &state[row * units];
      advance(cell, &x.values[(time * batch + row) * width], weights, extra, h,
              is_lstm ? h + batch * units : nullptr);
      std::copy_n(h, units, &sequence[(time * batch + row) * units]);
    }
    for (const bool wants_state : {false, true}) {
      const auto run = [&](kestrel_tensor* out) {
        kestrel_tensor other = 0;
        require_ok(kestrel_recurrent(cell, Owned(x), Owned(weights), Owned(first), Owned(extra),
                                     Owned(lengths), reverse, KESTREL_UNARY_SIGMOID,
                                     KESTREL_UNARY_TANH, KESTREL_UNARY_TANH, kClip, kCellClip,
                                     wants_state ? &other : out, wants_state ? out : &other));
        return kestrel_release(other);
      };
      ASSERT_TRUE(matches(Owned::from(run).read(), wants_state ? state : sequence, 1e-5)) << round;
    }
  }
}

}  // namespace
}  // namespace kestrel::test
