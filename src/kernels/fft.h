#pragma once

namespace kestrel {

// Transforms each of `rows` rows of `length` complex numbers, in O(length log length).
void fft_rows(int rows, int length, bool inverse, const float* x, float* out);

}  // namespace kestrel
