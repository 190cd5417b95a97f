// Rotary embedding: the first pairs of each row are turned by their angles, in one pass.
#pragma once

#include "kernels/copy.h"
#include "kernels/kernel.h"

namespace kestrel {

struct Rotary {
  static constexpr const char* kName = "rotary";

  // Where the cosines, and the sines, of each row begin. It has a stride for each axis but the
  // last.
  Placement angles;
  int pairs;
  // Whether a pair is two neighbours. If not, its second element comes `pairs` after its first.
  bool is_interleaved;
  // How far the angles for the second elements come after those for the first.
  int second_angles = 0;
};

// The inputs are float32: x of that shape, the cosines and the sines. The bits are those of
// a * cos - b * sin and b * cos + a * sin.
KernelPtr prepare_rotary(const Rotary& rotary, const Shape& shape);

}  // namespace kestrel
