// The left-hand side of a product of bytes: how it is narrowed, and how windows become its rows.
#pragma once

#include "kernels/bytes/tiles.h"
#include "kernels/kernel.h"

namespace kestrel::bytes {

struct LeftForm {
  LeftForm(const Tile& tile, int zero) : kind(tile.left), zero_point(std::clamp(zero, -128, 127)) {}

  Left kind;
  int zero_point;  // of the int8 form

  [[nodiscard]] int element_bytes() const { return kind == Left::kCentred ? 2 : 1; }
  // What a narrowed element holds in place of 0.
  [[nodiscard]] int lift() const {
    return kind == Left::kCentred ? 0 : kind == Left::kSigned ? zero_point : zero_point + 128;
  }
};

// The two results of kestrel_fit_bytes, for `count` floats. The scale is NaN if an element is.
KernelPtr prepare_fit(int count);

// Rounds and clamps `count` float32 or int32 elements, in parallel. It overshoots to a multiple of
// 16.
void narrow(LeftForm form, DType dtype, const void* from, int count, uint8_t* to);

// Copies the windows of some output pixels from a narrowed image to rows that are `stride` bytes
// apart. It may write 15 bytes past the end of each.
void copy_windows(LeftForm form, const Geometry& geometry, const uint8_t* image, Range pixels,
                  uint8_t* to, int stride);

// Of the numbers that a narrowed row stands for.
uint32_t sum_row(LeftForm form, const uint8_t* row, int count);

}  // namespace kestrel::bytes
