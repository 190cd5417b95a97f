// Whether kernels work on one vector of channels at a time, or on pairs. Pairs need twice the
// registers, so they win only on Arm, or where the engine joins each pair into 256 bits. Both give
// the same bits, so the choice may change at any time, even while a plan runs.
//
// V8 joins two vectors only if they are stored, and loaded, at constant offsets from one pointer.
#pragma once

#include <atomic>
#include <type_traits>

#include "kernels/simd.h"

namespace kestrel {

inline std::atomic<bool> tiles_are_wide = false;

KESTREL_INLINE bool uses_wide_tiles() { return tiles_are_wide.load(std::memory_order_relaxed); }

// How many of at least 4 channels, from the first on, go through in pairs of vectors.
KESTREL_INLINE int paired_channels(int channels) { return uses_wide_tiles() ? channels & -8 : 0; }

}  // namespace kestrel
