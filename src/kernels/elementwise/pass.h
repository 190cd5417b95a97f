// Runs a formula in one pass, block by block, so that only its inputs and its result touch memory
// beyond the first-level cache. All broadcasting happens here.
#pragma once

#include <span>

#include "kernels/elementwise/formula.h"
#include "kernels/kernel.h"

namespace kestrel {

inline constexpr int kMostTermsInPass = 16;

// An input that has `shape`, and is read as if it had the shape `target`.
struct BroadcastInput {
  DType dtype;
  Shape shape;
  Shape target;
};

// The terms read terms and inputs, each input once. All targets have the same count. The result may
// take the place of an input with its count and element size.
KernelPtr prepare_pass(const Formula& formula, std::span<const BroadcastInput> inputs);

}  // namespace kestrel
