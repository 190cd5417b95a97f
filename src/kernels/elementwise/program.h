// Runs a group of elementwise ops in one pass, block by block, so that only its operands and its
// result touch memory beyond the first-level cache. All broadcasting happens here.
#pragma once

#include <span>
#include <vector>

#include "kernels/elementwise/loop.h"
#include "kernels/nest.h"
#include "runtime/buffer.h"

namespace kestrel {

class Program {
 public:
  static constexpr int kMaxOps = 16;
  // Names an operand or the result of an op.
  using Term = int;

  // Every term has `count` elements, after broadcasting.
  explicit Program(int count);

  // A dense operand of `shape`, read as if it had the shape `target`.
  Term operand(const void* data, DType dtype, const Shape& shape, const Shape& target);
  Term apply(const ElementOp& op, std::span<const Term> arguments);

  // Writes the last op's result. `out` is a whole Buffer. It may be that of an operand with the
  // result's count and element size. Cannot fail.
  void run(void* out) const;

 private:
  enum class Source : uint8_t {
    kDense,     // read in place
    kPeriodic,  // repeats every `period` elements; `data` holds one period and one block more
    kGathered,  // copied into a slot for each block
    kComputed,
  };
  struct Definition {
    Source source;
    int element_size;
    const std::byte* data = nullptr;
    int period = 0;
    int nest = 0;  // into nests_
    ElementLoop loop = nullptr;
    std::array<Term, 3> arguments{};
    int slot = 0;
    Buffer repeated{};
  };

  Term define(Definition definition);
  void run_blocks(int begin, int end, std::byte* out) const;

  int count_;
  int slots_ = 0;
  int cycles_ = 0;
  std::vector<Definition> terms_;
  std::vector<Nest<1>> nests_;
};

}  // namespace kestrel
