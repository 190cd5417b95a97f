// The right-hand side of a product, packed into panels of columns that a tile reads in order.
#pragma once

#include <algorithm>
#include <cstdint>

#include "kernels/kernel.h"
#include "kernels/window/geometry.h"

namespace kestrel::gemm {

// How a matrix is cut: into full panels of 8 columns, and the rest into panels of 4. A last panel
// overlaps the one before it, so that no tile has a partial vector. A matrix of fewer than 4
// columns has a panel for each.
class Panels {
 public:
  Panels(int depth, int columns)
      : depth_(depth),
        columns_(columns),
        full_(columns < 8 ? 0 : (columns + 3) / 8),
        rest_width_(columns < 4 ? 1 : 4),
        count_(full_ + std::max(0, columns - 8 * full_ + rest_width_ - 1) / rest_width_) {}

  [[nodiscard]] int depth() const { return depth_; }
  [[nodiscard]] int columns() const { return columns_; }
  [[nodiscard]] int count() const { return count_; }
  [[nodiscard]] int full_count() const { return full_; }
  [[nodiscard]] int width(int panel) const { return panel < full_ ? 8 : rest_width_; }
  [[nodiscard]] int first_column(int panel) const {
    return std::min(widths_before(panel), columns_ - width(panel));
  }
  [[nodiscard]] int offset(int panel) const { return widths_before(panel) * depth_; }
  [[nodiscard]] int64_t floats() const { return int64_t{widths_before(count_)} * depth_; }

  // Panels that overlap stay in one group, so that no two threads write one column.
  [[nodiscard]] int most_groups() const {
    return columns_ % rest_width_ == 0 ? count_ : std::max(1, count_ / 2);
  }
  // Groups hold whole pairs, for wide tiles, if there are enough.
  [[nodiscard]] Range group(int64_t index, int groups) const {
    const int unit = count_ >= 2 * groups ? 2 : 1;
    const auto start = [&](int64_t i) {
      return i == groups ? count_ : static_cast<int>(count_ / unit * i / groups) * unit;
    };
    return {start(index), start(index + 1)};
  }

 private:
  [[nodiscard]] int widths_before(int panel) const {
    return panel < full_ ? 8 * panel : 8 * full_ + rest_width_ * (panel - full_);
  }

  int depth_;
  int columns_;
  int full_;
  int rest_width_;
  int count_;
};

struct PackedMatrix {
  const float* data;
  Panels panels;
};

// `from` is [depth, columns] if `transposed_groups` is 0, and otherwise [transposed_groups,
// columns, depth / transposed_groups].
void pack(const Panels& panels, int transposed_groups, const float* from, float* to);

// The same, for weights.
Packing packing(const Panels& panels, int transposed_groups = 0);

// For a table with `words` of any 32 bits in each row. Each 8 rows become the columns of a panel,
// and any that are left over stay as they are. With none left over, it is the packing of a
// transposed matrix.
Packing row_packing(int rows, int words);

// Picks `count` rows of a table that is packed so.
KernelPtr prepare_row_gather(int rows, int words, int count);

}  // namespace kestrel::gemm
