// A depthwise convolution with the 1x1 convolutions before and after it, run row by row. The wide
// tensors between them are never whole, so they never leave the cache.
#pragma once

#include <optional>

#include "kernels/conv/convolution.h"

namespace kestrel {

struct Layer {
  Convolution convolution;
  int first_input;  // the kernel input that is its weights, from which its epilogue's inputs count
};

struct Bottleneck {
  std::optional<Layer> expand;
  Layer depthwise;
  std::optional<Layer> project;
};

// Whether a tensor of this size between two layers would crowd the second-level cache.
constexpr bool is_worth_banding(int bytes) { return bytes >= 128 << 10; }

// For the geometry and the result of the depthwise layer. `outer_channels` adds up the channels at
// the far ends of the 1x1 layers.
bool suits_bottleneck(const Geometry& geometry, int out_channels, int outer_channels);

// Input 0 is the data of the first layer. The bits are those of the layers run apart.
KernelPtr prepare_bottleneck(const Bottleneck& bottleneck);

}  // namespace kestrel
