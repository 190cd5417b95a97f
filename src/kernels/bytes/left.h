// The left-hand side of a product of bytes: the form in which a tile reads it, and how windows
// become its rows.
#pragma once

#include "kernels/bytes/rounding.h"
#include "kernels/bytes/tiles.h"

namespace kestrel::bytes {

struct LeftForm {
  // A zero point beyond the dtype counts as its nearest.
  LeftForm(const Tile& tile, DType dtype, int zero)
      : kind(tile.left),
        flip(unsigned_flip(dtype)),
        zero_point(std::clamp(zero, -flip, 255 - flip) + flip) {}

  Left kind;
  int flip;
  int zero_point;  // of the unsigned form

  // Whether the tile reads the bytes as they are.
  [[nodiscard]] bool is_as_stored() const {
    return kind == (flip != 0 ? Left::kSigned : Left::kUnsigned);
  }
  [[nodiscard]] int element_bytes() const { return kind == Left::kCentred ? 2 : 1; }
  // What an element of this form holds in place of 0.
  [[nodiscard]] int lift() const {
    return kind == Left::kCentred ? 0 : kind == Left::kSigned ? zero_point - 128 : zero_point;
  }
};

// For a form that is not as stored. It overshoots to a multiple of 16 elements.
void convert(LeftForm form, const uint8_t* from, int count, uint8_t* to);

// Copies the windows of some output pixels from an image of that form to rows that are `stride`
// bytes apart. It may write 15 bytes past the end of each.
void copy_windows(LeftForm form, const Geometry& geometry, const uint8_t* image, Range pixels,
                  uint8_t* to, int stride);

// For rows of that form that are `stride` bytes apart: `factor` times the sum of the `count`
// numbers that each stands for. `sums` has room for a multiple of four.
void sum_rows(LeftForm form, const uint8_t* first, int stride, int count, uint32_t factor,
              std::span<uint32_t> sums);

}  // namespace kestrel::bytes
