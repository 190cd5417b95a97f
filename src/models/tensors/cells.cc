#include "models/tensors/cells.h"

#include <algorithm>
#include <cmath>

#include "models/tensors/composites.h"

namespace kestrel::models {
namespace {

using Coupling = Cell::Coupling;

Tensor within(In x, float bound) { return std::isinf(bound) ? x : clamp(x, -bound, bound); }

// One time of a cell that the engine's kernel does not have, from loose ops.
Tensors advance(const Cell& cell, In sums, In weights, const Tensors& states, In extra) {
  const auto& [f, g, k] = cell.functions;
  In h = states[0];
  const int units = states[states.size() - 1].size(1);
  const auto part = [&](In x, int gate) { return slice_axis(x, -1, gate * units, units); };
  const Tensor recurrent = matmul(h, weights, false, true);
  const auto total = [&](int gate, In more = {}) {
    Tensor x = plus(part(sums, gate) + part(recurrent, gate), more);
    if (cell.norm)
      x = standardize(x, {-1}, 1e-8)[0] * part(cell.norm, gate) + part(cell.shift, gate);
    return within(x, cell.clip);
  };
  if (cell.kind == KESTREL_CELL_PLAIN) return f(total(0));
  if (cell.kind != KESTREL_CELL_LSTM) {
    const Tensor update = f(total(0));
    const Tensor reset = f(total(1));
    const Tensor recalled =
        cell.kind == KESTREL_CELL_GRU_LATE_RESET
            ? reset * plus(part(recurrent, 2), extra)
            : plus(matmul(reset * h, slice_axis(weights, 0, 2 * units, units), false, true), extra);
    return (1 - update) * g(within(part(sums, 2) + recalled, cell.clip)) + update * h;
  }
  const auto gate = [&](int number, In c) {
    return f(total(number, extra ? part(extra, number) * c : extra));
  };
  Tensor input = gate(0, states[1]);
  const Tensor forget = cell.coupling == Coupling::kForgetFollows ? 1 - input : gate(2, states[1]);
  if (cell.coupling == Coupling::kInputFollows) input = 1 - forget;
  const Tensor c = within(forget * states[1] + input * g(total(3)), cell.cell_clip);
  const Tensor output = gate(1, c) * k(c);
  if (!cell.projection) return {output, c};
  const Tensor projected = plus(matmul(output, cell.projection, false, true), cell.projection_bias);
  return {within(projected, cell.projection_clip), c};
}

Tensors unroll(const Cell& cell, In sums, In weights, Tensors states, In extra, In lengths) {
  constexpr int kMostTimes = 1 << 16;
  const int times = sums.size(0);
  if (times > kMostTimes) fail_limit("its sequence is above the limit of %d times.", kMostTimes);
  Tensors outputs;
  for (int turn = 0; turn < times; ++turn) {
    const int time = cell.is_reversed ? times - 1 - turn : turn;
    Tensors next = advance(cell, pick(sums, 0, time), weights, states, extra);
    if (!lengths) {
      outputs.push_back(next[0]);
      states = next;
      continue;
    }
    const Tensor goes_on = time < unsqueeze(lengths, {1});
    outputs.push_back(select(goes_on, next[0], 0));
    Tensors kept;
    for (In state : states) kept.push_back(select(goes_on, next[kept.size()], state));
    states = kept;
  }
  const Tensor all = times > 0 ? stack(outputs, 0) : fill(kFloat32, Ints{0} + states[0].shape(), 0);
  Tensors results = cell.is_reversed ? reverse(all, 0) : all;
  results.append(states);
  return results;
}

}  // namespace

Tensor Activation::operator()(In x) const {
  switch (kind) {
      // clang-format off
    case Kind::kUnary: return unary(op, x);
    case Kind::kAffine: return x * alpha + beta;
    case Kind::kLeakyRelu: return prelu(x, alpha);
    case Kind::kThresholdedRelu: return select(alpha < x, x, 0);
    case Kind::kScaledTanh: return tanh(x * beta) * alpha;
    case Kind::kHardSigmoid: return hard_sigmoid(x, alpha, beta);
    case Kind::kElu: return alpha == 1 ? unary(KESTREL_UNARY_ELU, x) : select(x < 0, unary(KESTREL_UNARY_EXPM1, x) * alpha, x);
    case Kind::kSoftsign: return x / (abs(x) + 1);
    case Kind::kClip: return clamp(x, alpha, beta);
    default: return unary(KESTREL_UNARY_SOFTPLUS, x * beta) * alpha;
      // clang-format on
  }
}

Tensors recur(const Cell& cell, In sums, In weights, const Tensors& states, In extra, In lengths) {
  const auto& [f, g, k] = cell.functions;
  const auto is_unary = [](const Activation& a) { return a.kind == Activation::Kind::kUnary; };
  if (!std::ranges::all_of(cell.functions, is_unary) || cell.coupling != Coupling::kNone ||
      cell.norm || cell.projection || sums.dtype() != kFloat32) {
    return unroll(cell, sums, weights, states, extra, lengths);
  }
  Call c;
  const Tensors both = c.give_both(kestrel_recurrent(
      cell.kind, c(sums), c(weights), c(stack(states, 0)),
      c(extra ? extra : fill(kFloat32, {0}, 0)), c(lengths ? lengths : fill(kInt32, {0}, 0)),
      cell.is_reversed, f.op, g.op, k.op, cell.clip, cell.cell_clip, c.out, c.second));
  Tensors results = both[0];
  for (int i = 0; i < states.size(); ++i) results.push_back(pick(both[1], 0, i));
  return results;
}

}  // namespace kestrel::models
