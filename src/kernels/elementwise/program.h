// Runs a group of elementwise ops in one pass, block by block, so that only its operands and its
// result touch memory beyond the first-level cache. All broadcasting happens here.
#pragma once

#include <span>
#include <vector>

#include "kernels/elementwise/loop.h"
#include "kernels/kernel.h"
#include "kernels/nest.h"

namespace kestrel {

class Program final : public Kernel {
 public:
  static constexpr int kMaxOps = 16;
  // Names an operand or the result of an op.
  using Term = int;

  // Every term has `count` elements, after broadcasting.
  explicit Program(int count);

  // The input of that number, which has `shape` and is read as if it had the shape `target`.
  Term operand(int input, DType dtype, const Shape& shape, const Shape& target);
  Term apply(const ElementOp& op, std::span<const Term> arguments);

  // Writes the last op's result, which may take the place of an input with the result's count and
  // element size.
  void run(const Operands& operands) const override;

 private:
  enum class Source : uint8_t {
    kDense,     // read in place
    kPeriodic,  // repeats every `period` elements; `buffer` holds one period and one block more
    kGathered,  // copied into the thread's `buffer` for each block
    kComputed,
  };
  struct Definition {
    Source source;
    int element_size;
    int input = 0;
    int period = 0;
    int nest = 0;  // into nests_
    ElementLoop loop = nullptr;
    std::array<Term, 3> arguments{};
    ScratchArray<std::byte> buffer{};
  };

  Term define(Definition definition);
  [[nodiscard]] int repeated_length(const Definition& term) const;
  void run_blocks(const Operands& operands, int begin, int end, int thread) const;

  int count_;
  int cycles_ = 0;
  std::vector<Definition> terms_;
  std::vector<Nest<1>> nests_;
};

}  // namespace kestrel
