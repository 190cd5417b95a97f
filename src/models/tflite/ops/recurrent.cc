#include <cmath>

#include "models/tensors/cells.h"
#include "models/tflite/ops/ops.h"

namespace kestrel::models::tflite {
namespace {

// Each list of gates is input, forget, cell and output. The peepholes lack the cell's.
enum Input : uint8_t {
  kWeights = 1,
  kRecurrent = 5,
  kPeepholes = 9,
  kBiases = 12,
  kProjection = 16,
  kH = 18,
  kC,
  kNorms
};

Activation squash_of(const Node& n) {
  const int code = n.options.byte(0);
  if (code != 1 && code != 3 && code != 4) n.lack("the activation number " + std::to_string(code));
  return {Activation::Kind::kUnary, code == 1   ? KESTREL_UNARY_RELU
                                    : code == 3 ? KESTREL_UNARY_RELU6
                                                : KESTREL_UNARY_TANH};
}

// In the engine's order. A coupled input gate has no weights, and the forget gate's stand in.
int joined_gates(const Node& n, int first) {
  if (!n.has(first + 1)) return kNone;
  const Ints places = first == kPeepholes ? Ints{0, 2, 1} : Ints{0, 3, 1, 2};
  Ints slots;
  for (const int place : places)
    slots.push_back(n.slot(first + (n.has(first + place) ? place : 1)));
  return n.derive(slots, [](const Tensors& gates) { return concat(gates, 0); });
}

// With a code, it takes one time of a batch, and no sequence.
Work define_lstm(Node& n) {
  const bool is_single = n.code != 0;
  if (is_single ? n.options.flag(3) : n.options.flag(5))
    n.lack(is_single ? "the basic kernel" : "diagonal weights");
  n.sign_hybrid_weights();
  const auto bound = [&](int field) {
    return n.options.real(field) > 0 ? n.options.real(field) : INFINITY;
  };
  Cell cell{KESTREL_CELL_LSTM,
            {{{Activation::Kind::kUnary, KESTREL_UNARY_SIGMOID}, squash_of(n), squash_of(n)}},
            INFINITY,
            bound(1)};
  cell.projection_clip = bound(2);
  if (!n.has(kWeights)) cell.coupling = Cell::Coupling::kInputFollows;
  n.reads({n.slot(0),
           n.derive({joined_gates(n, kWeights)}, [](In w) { return move_axis(w, 0, 1); }),
           joined_gates(n, kRecurrent), joined_gates(n, kPeepholes), joined_gates(n, kBiases),
           joined_gates(n, kNorms), n.slot(kProjection), n.slot(kProjection + 1), n.slot(kH),
           n.slot(kC)});
  n.written = {n.written[0], n.read[kH], n.read[kC]};
  return [first = cell, is_single, is_time_major = !is_single && n.options.flag(3)](
             In input, In w, In r, In peepholes, In bias, In norm, In projection,
             In projection_bias, In h, In c) {
    Cell own = first;
    own.norm = norm;
    own.shift = bias;
    own.projection = projection;
    own.projection_bias = projection_bias;
    const Tensor x = is_single       ? unsqueeze(input, {0})
                     : is_time_major ? input
                                     : move_axis(input, 0, 1);
    const Tensors all =
        recur(own, norm ? matmul(x, w) : plus(matmul(x, w), bias), r,
              {reshape(h, {x.size(1), -1}), reshape(c, {x.size(1), -1})}, peepholes, {});
    return Tensors{is_single       ? all[1]
                   : is_time_major ? all[0]
                                   : move_axis(all[0], 0, 1),
                   all[1], all[2]};
  };
}

constexpr Op kOps[] = {
    {"UNIDIRECTIONAL_SEQUENCE_LSTM", 1, define_lstm},
    {"LSTM", 1, define_lstm, 1},
};

}  // namespace

const Ops kRecurrentOps = kOps;

}  // namespace kestrel::models::tflite
