// Recurrent layers, for both formats. kestrel_recurrent says what each cell does.
#pragma once

#include <array>

#include "models/tensors/arithmetic.h"

namespace kestrel::models {

// A function of one float, with up to two parameters.
struct Activation {
  enum class Kind : uint8_t {
    kUnary,
    kAffine,
    kLeakyRelu,
    kThresholdedRelu,
    kScaledTanh,
    kHardSigmoid,
    kElu,
    kSoftsign,
    kClip,
    kParametricSoftplus,
  };

  Kind kind = Kind::kUnary;
  kestrel_unary_op op = KESTREL_UNARY_TANH;
  float alpha = 0;
  float beta = 0;

  Tensor operator()(In x) const;
};

struct Cell {
  kestrel_cell kind;
  std::array<Activation, 3> functions;
  float clip;
  float cell_clip;
  bool is_reversed = false;

  // Of an LSTM. One of its gates may be 1 less the other.
  enum class Coupling : uint8_t { kNone, kForgetFollows, kInputFollows };
  Coupling coupling = Coupling::kNone;
  // With a layer norm, each gate's sums are standardized, scaled by `norm` and shifted by `shift`.
  Tensor norm{};
  Tensor shift{};
  // h may be projected by a matrix and a bias, and then held within a bound.
  Tensor projection{};
  Tensor projection_bias{};
  float projection_clip = 0;
};

// `sums` is [times, batch, gates * units], `weights` is [gates * units, width of h], and `states`
// are h and perhaps c, each [batch, width]. `extra` and `lengths` may be absent. It gives every h,
// and then the last states.
Tensors recur(const Cell& cell, In sums, In weights, const Tensors& states, In extra, In lengths);

}  // namespace kestrel::models
