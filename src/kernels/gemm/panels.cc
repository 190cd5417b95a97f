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
  parallel_for(ceil_div(depth, kRows), int64_t{2} * kRows * columns, [&](int begin, int end, int) {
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

void pack_rows(const Dims& key, const Operands& operands) {
  const int whole = key[1] & -8;
  const int first = whole * key[0];
  if (whole > 0) pack({key[0], whole}, 1, operands.in<float>(0), operands.out<float>());
  copy_strided(4, {key[1] * key[0] - first}, operands.in<float>(0) + first, {1},
               operands.out<float>() + first, {1});
}

// Transposes a matrix whose cells are 8 floats, by following each cycle of that permutation. Cells
// are exchanged, so the weights are whole, in some order, at every pause.
void transpose_cells(unsigned rows, unsigned columns, float* cells, std::byte* scratch) {
  using Cell = std::array<simd::F32, 2>;
  struct Place {
    unsigned start;  // of the cycle
    unsigned at;
  };
  Cell* const all = reinterpret_cast<Cell*>(cells);
  Place& place = *reinterpret_cast<Place*>(scratch);
  auto* const is_done = reinterpret_cast<uint8_t*>(scratch + sizeof(Place));
  clear_bytes(scratch, sizeof(Place) + rows * columns / 8 + 1);
  // Each turn settles one cell.
  serial_for(static_cast<int>(rows * columns), 60, [&](Range piece) {
    auto [start, to] = place;
    for (int turn = piece.size(); turn > 0; --turn) {
      while ((is_done[to / 8] >> to % 8 & 1) != 0) to = ++start;
      is_done[to / 8] |= 1 << to % 8;
      const unsigned from = to % rows * columns + to / rows;
      if (from != start) std::swap(all[to], all[from]);
      to = from;
    }
    place = {start, to};
  });
}

// For the whole panels of 8 columns, and at most one transposed group.
void rearrange_weights(const Dims& key, float* weights, std::byte* scratch, bool unpacks) {
  const int depth = key[0];
  const int panels = key[1] / 8;
  if (key[2] == 0) {
    return unpacks ? transpose_cells(panels, depth, weights, scratch)
                   : transpose_cells(depth, panels, weights, scratch);
  }
  auto* const copy = reinterpret_cast<float*>(scratch);
  const int rows = unpacks ? depth : 8;
  const int columns = unpacks ? 8 : depth;
  serial_for(panels, int64_t{16} * depth, [&](Range piece) {
    for (int panel = piece.begin; panel < piece.end; ++panel) {
      float* const to = weights + panel * 8 * depth;
      simd::copy_row(copy, to, 8 * depth);
#pragma clang loop unroll(disable)
      for (int row = 0; row < rows; ++row) {
#pragma clang loop unroll(disable) vectorize(disable)
        for (int i = 0; i < columns; ++i) to[i * rows + row] = copy[row * columns + i];
      }
    }
  });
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
          keeps_size ? rearrange_weights : nullptr,
          transposed_groups == 0 ? 16 + panels.floats() / 64 : int64_t{32} * panels.depth()};
}

KESTREL_COLD Packing row_packing(int rows, int words) {
  return {rows % 8 == 0 ? pack_weights : pack_rows,
          {words, rows, 1},
          int64_t{4} * rows * words,
          0,
          rearrange_weights,
          int64_t{32} * words};
}

KESTREL_COLD KernelPtr prepare_row_gather(int rows, int words, int count) {
  KernelPtr kernel = make_kernel([=](const Operands& io) {
    parallel_for(count, int64_t{4} * words, [&](int begin, int end, int) {
      for (int i = begin; i < end; ++i) {
        const int row = io.in<int32_t>(1)[i];
        const int stride = row < (rows & -8) ? 8 : 1;
        const uint32_t* const from = io.in<uint32_t>(0) + (row & -stride) * words + row % stride;
        uint32_t* const to = io.out<uint32_t>() + i * words;
#pragma clang loop unroll(disable) vectorize(disable)
        for (int word = 0; word < words; ++word) to[word] = from[word * stride];
      }
    });
  });
  kernel->packed_inputs = {{0, row_packing(rows, words)}};
  return kernel;
}

}  // namespace kestrel::gemm
