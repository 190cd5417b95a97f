#include "kernels/gemm/panels.h"

#include "kernels/copy.h"
#include "kernels/simd.h"
#include "runtime/parallel.h"

namespace kestrel::gemm {
namespace {

void pack_plain(const Panels& panels, const float* from, float* to) {
  using namespace simd;
  const int columns = panels.columns();
  const int depth = panels.depth();
  if (columns < 4) return copy_strided(4, {columns, depth}, from, {1, columns}, to, {depth, 1});

  // A few rows at a time, so that the second half of each cache line is still there.
  constexpr int kRows = 8;
  parallel_for(ceil_div(depth, kRows), int64_t{kRows} * columns, [&](int begin, int end, int) {
    for (int row = begin * kRows; row < end * kRows; row += kRows) {
      const int rows = std::min(kRows, depth - row);
      for (int panel = 0; panel < panels.count(); ++panel) {
        const int width = panels.width(panel);
        const float* in = from + row * columns + panels.first_column(panel);
        float* out = to + panels.offset(panel) + row * width;
        for (int i = 0; i < rows; ++i, in += columns, out += width) {
          store(out, load(in));
          store(out + width - 4, load(in + width - 4));
        }
      }
    }
  });
}

void pack_transposed(const Panels& panels, int groups, const float* from, float* to) {
  const int length = panels.depth() / groups;
  parallel_for(panels.count(), int64_t{8} * panels.depth(), [&](int begin, int end, int) {
    for (int panel = begin; panel < end; ++panel) {
      const int width = panels.width(panel);
      copy_strided(4, {groups, length, width}, from + panels.first_column(panel) * length,
                   {panels.columns() * length, 1, length}, to + panels.offset(panel),
                   {length * width, width, 1});
    }
  });
}

void pack_weights(const Dims& key, const Operands& operands) {
  pack({key[0], key[1]}, key[2], operands.in<float>(0), operands.out<float>());
}

// Transposes a matrix whose cells are 8 floats, by following each cycle of that permutation.
void transpose_cells(int rows, int columns, float* cells) {
  using Cell = std::array<simd::F32, 2>;
  Cell* const all = reinterpret_cast<Cell*>(cells);
  const Buffer marks = Buffer::zeros<uint8_t>(rows * columns / 8 + 1);
  auto* const is_done = marks.as<uint8_t>();
  for (unsigned start = 0, count = rows * columns; start < count; ++start) {
    if ((is_done[start / 8] >> start % 8 & 1) != 0) continue;
    const Cell first = all[start];
    for (unsigned to = start;;) {
      is_done[to / 8] |= 1 << to % 8;
      const unsigned from = to % rows * columns + to / rows;
      all[to] = from == start ? first : all[from];
      if (from == start) break;
      to = from;
    }
  }
}

// For whole panels of 8 columns, and at most one transposed group.
void rearrange_weights(const Dims& key, float* weights, bool unpacks) {
  const int depth = key[0];
  const int panels = key[1] / 8;
  if (key[2] == 0) {
    return unpacks ? transpose_cells(panels, depth, weights)
                   : transpose_cells(depth, panels, weights);
  }
  const Buffer copy = Buffer::of<float>(8 * depth);
  const float* const from = copy.as<float>();
  const int rows = unpacks ? depth : 8;
  const int columns = unpacks ? 8 : depth;
  for (int panel = 0; panel < panels; ++panel, weights += 8 * depth) {
    simd::copy_row(copy.as<float>(), weights, 8 * depth);
#pragma clang loop unroll(disable)
    for (int row = 0; row < rows; ++row) {
#pragma clang loop unroll(disable) vectorize(disable)
      for (int i = 0; i < columns; ++i) weights[i * rows + row] = from[row * columns + i];
    }
  }
}

}  // namespace

void pack(const Panels& panels, int transposed_groups, const float* from, float* to) {
  if (transposed_groups == 0) return pack_plain(panels, from, to);
  pack_transposed(panels, transposed_groups, from, to);
}

Packing packing(const Panels& panels, int transposed_groups) {
  const bool keeps_size = panels.columns() % 8 == 0 && transposed_groups <= 1;
  return {pack_weights,
          {panels.depth(), panels.columns(), transposed_groups},
          4 * panels.floats(),
          0,
          keeps_size ? rearrange_weights : nullptr};
}

}  // namespace kestrel::gemm
