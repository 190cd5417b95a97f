// softmax(formula(q k)) v, in bands of rows, so that the whole matrix of scores is never stored.
#pragma once

#include "kernels/elementwise/pass.h"
#include "kernels/gemm/matmul.h"

namespace kestrel {

// The kernel's inputs are q, k, v and then the `others`. Each term of the formula reads the one
// before it, or the scores, and some of those others. The two products have as many matrices and
// rows, and no epilogue. The bits are those of the loose ops.
inline constexpr int kAttentionInputs = 3;
KernelPtr prepare_attention(const Matmul& scores, const Formula& formula,
                            std::span<const BroadcastInput> others, const Matmul& mix);

}  // namespace kestrel
