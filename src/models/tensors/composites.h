// Ops that both formats define in terms of simpler ones. The engine fuses the parts.
#pragma once

#include "models/tensors/arithmetic.h"
#include "models/tensors/layout.h"

namespace kestrel::models {

Tensor prelu(In x, Term slope);
Tensor hard_sigmoid(In x, double slope, double offset);
Tensor hard_swish(In x);
Tensor gelu(In x, bool by_tanh);
// Along the last axis.
Tensor log_softmax(In x);

// x less its mean, over its standard deviation; that mean; and that deviation. Without `centres`
// the mean is taken to be 0, as in an RMS norm.
Tensors standardize(In x, const Ints& axes, double epsilon, bool centres = true);

// The formats differ in how they count the elements.
Tensor range(In start, In increment, int count);

// An int32 row of coordinates for each element that is not zero.
Tensor non_zero(In x);
// Where each distinct slice first appears, and which of them each slice is.
Tensors unique(In x, int axis);
// The values and their int32 indices, along the last axis.
Tensors top_k(In x, int k);
// The int32 indices of the boxes that kestrel_non_max_suppression picks, and their scores.
Tensors suppress(In boxes, In scores, int limit, double overlap, double least, double sigma = 0);
// The same, but a box goes only if its overlap is above `overlap`.
Tensors suppress_above(In boxes, In scores, int limit, double overlap, double least);

Tensor reverse_sequence(In x, In lengths, int batch_axis, int time_axis);

// For channels-last images. The channels are [row, column, channel] unless `is_channel_major`.
Tensor space_to_depth(In x, int block);
Tensor depth_to_space(In x, int block, bool is_channel_major = false);

// The transform along the last axis, after that is cut or padded with zeros to `length`.
Tensor fourier(In x, int length, bool inverse);

}  // namespace kestrel::models
