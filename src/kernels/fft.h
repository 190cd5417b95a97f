#pragma once

#include "kernels/kernel.h"

namespace kestrel {

// Transforms each of `rows` rows of `length` complex numbers, in O(length log length).
KernelPtr prepare_fft(int rows, int length, bool inverse);

}  // namespace kestrel
