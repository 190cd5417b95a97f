// softmax(terms(q k)) v, in bands of rows, so that the whole matrix of scores is never stored.
#pragma once

#include <vector>

#include "kernels/elementwise/functions.h"
#include "kernels/gemm/matmul.h"

namespace kestrel {

// An elementwise op on the scores, such as their scale or a mask.
struct ScoreTerm {
  // Another input of the kernel, which broadcasts.
  struct Operand {
    int input = -1;  // negative for the scores
    int element_size = 4;
    Nest<1> rows{};  // walks the rows of the scores
    bool is_constant_in_row = false;
  };

  ElementLoop loop;
  std::vector<Operand> operands;
};

// The inputs are q, k, v and the terms' operands. The two products have as many matrices and rows,
// and no epilogue. The bits are those of the loose ops.
KernelPtr prepare_attention(const Matmul& scores, std::vector<ScoreTerm> terms, const Matmul& mix);

}  // namespace kestrel
