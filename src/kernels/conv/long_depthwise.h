// Depthwise convolution with a filter of any width, such as the 31 taps of a speech model. A piece
// of a row is copied apart for each vector of channels, so that its pixels are neighbours in
// memory.
#pragma once

#include "kernels/conv/convolution.h"

namespace kestrel {

// Filters at least 4 wide, without a multiplier, at stride 1 along rows that fill a tile.
bool suits_long_depthwise(const Geometry& geometry, int out_channels);

KernelPtr prepare_long_depthwise(const Convolution& convolution);

}  // namespace kestrel
