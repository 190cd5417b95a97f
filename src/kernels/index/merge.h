// Merges sorted runs pair by pair, in loops that can be shared and paused.
#pragma once

#include "kernels/kernel.h"

namespace kestrel {

class RunMerger {
 public:
  struct [[gnu::packed, gnu::aligned(4)]] Entry {
    uint64_t key;
    int32_t index;
  };

  // For `count` entries in runs of `length`, of which the last may be shorter. The `wanted`
  // greatest are to be found, which is at least `length` and at most `count`.
  RunMerger(int count, int length, int wanted, Scratch& scratch)
      : count_(count), length_(length), wanted_(wanted), lists_(scratch.reserve<Entry>(count, 2)) {}

  // Where the caller puts the runs, each in descending order.
  [[nodiscard]] Entry* runs(const Operands& io) const { return lists_.in(io); }

  // Writes the indices in descending order of their keys. Equal ones keep their order.
  void merge(const Operands& io, int32_t* out) const;

 private:
  int count_;
  int length_;
  int wanted_;
  ScratchArray<Entry> lists_;
};

}  // namespace kestrel
