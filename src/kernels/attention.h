// softmax(formula(q k)) v, in bands of rows, so that the whole matrix of scores is never stored.
#pragma once

#include "kernels/elementwise/pass.h"
#include "kernels/matrices.h"

namespace kestrel {

// The three batches are equally long. Neighbours that share their keys and values, as a group of
// heads does, read them together.
struct Attending {
  static constexpr int kFar = 1 << 30;

  // Where the softmax is wanted too, one kernel ends with it, and takes no values. Another takes it
  // for its queries, and then the values. Each knows only the sizes of what it does not take.
  enum class Part : uint8_t { kWhole, kWeights, kMix };
  enum class Zeroes : uint8_t {
    kNothing,
    kMaskedRows,  // whose scores are all the lowest float, or below
    kNaN,
  };
  struct Weighing {
    Part part = Part::kWhole;
    Zeroes zeroes = Zeroes::kNothing;  // among the weights
  };

  // How many of the inputs are matrices, and which of the three each is.
  [[nodiscard]] int matrix_inputs() const { return weighing.part == Part::kWhole ? 3 : 2; }
  Matrices& at(int input) {
    return input == 0 ? queries : input == 1 && weighing.part != Part::kMix ? keys : values;
  }

  Matrices queries;  // [queries, depth], with dense rows
  Matrices keys;     // [depth, keys]
  Matrices values;   // [keys, width]
  // Each element of the keys is multiplied by it first.
  float key_factor = 1;
  // Query i sees the keys from i + sight.begin up to i + sight.end. With none, it gives zeros.
  Range sight{-kFar, kFar};
  Weighing weighing{};
  // If it is not 0, a fourth input has that many scores, one for each matrix in turn. Such a score
  // joins each row, and has no value.
  int sinks = 0;
};

// The kernel's inputs are q, k, v, any sinks, and then the `others`. Each term of the formula reads
// the one before it, or the scores, and some of those others or constants. The result is dense. If
// every query sees every key, the bits are those of the loose ops, although it skips the products
// with keys that a mask rules out.
KernelPtr prepare_attention(const Attending& attending, const Formula& formula,
                            std::span<const BroadcastInput> others);

}  // namespace kestrel
