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

}  // namespace

void pack(const Panels& panels, int transposed_groups, const float* from, float* to) {
  if (transposed_groups == 0) return pack_plain(panels, from, to);
  pack_transposed(panels, transposed_groups, from, to);
}

Packing packing(const Panels& panels, int transposed_groups) {
  return {pack_weights, {panels.depth(), panels.columns(), transposed_groups}, 4 * panels.floats()};
}

}  // namespace kestrel::gemm
