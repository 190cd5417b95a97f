#include "kernels/plain.h"

#include "runtime/parallel.h"

namespace kestrel {
namespace {

constexpr int kCyclesPerCall = 10;
// How many columns one task takes.
constexpr int kStrip = 256;

// Calls visit(plane, row, column, width) for each row along the axis in order, in strips.
KESTREL_COLD void for_each_row(AxisView axis, FunctionRef<void(int, int, int, int)> visit) {
  const int strips = ceil_div(axis.inner, kStrip);
  parallel_in_pieces(axis.outer * strips, axis.size, kCyclesPerCall + std::min(axis.inner, kStrip),
                     [&](int task, Range rows) {
                       const int column = task % strips * kStrip;
                       const int width = std::min(kStrip, axis.inner - column);
                       for (int row = rows.begin; row < rows.end; ++row) {
                         visit(task / strips, row, column, width);
                       }
                     });
}

// T is unsigned for integers, which wrap.
template <class T>
void add_multiple(const uint64_t* factor, const uint64_t* row, int count, uint64_t* sums) {
  const T scale = *reinterpret_cast<const T*>(factor);
  for (int i = 0; i < count; ++i) {
    reinterpret_cast<T*>(sums)[i] += scale * reinterpret_cast<const T*>(row)[i];
  }
}

}  // namespace

ElementLoop combiner_of(Reduction reduction, DType dtype) {
  using enum ElementFunction;
  constexpr std::array kFunctions{kAdd, kMul, kMinimum, kMaximum};
  return op_of({kFunctions[static_cast<int>(reduction)], dtype}).loop;
}

KESTREL_COLD void reduce_plainly(ElementLoop combine, AxisView axis, const uint64_t* x,
                                 uint64_t* out) {
  for_each_row(axis, [&](int plane, int row, int column, int width) {
    const uint64_t* from = x + (plane * axis.size + row) * axis.inner + column;
    uint64_t* const to = out + plane * axis.inner + column;
    row == 0 ? simd::copy_row(to, from, width) : combine(to, from, nullptr, to, width);
  });
}

KESTREL_COLD void scan_plainly(const Scan& scan, DType dtype, AxisView axis, const uint64_t* x,
                               uint64_t* out) {
  const ElementLoop combine = combiner_of(scan.reduction, dtype);
  const Element identity = to_element(scan.reduction == Reduction::kSum ? 0 : 1, dtype);
  const int back = scan.reverse ? -axis.inner : axis.inner;
  for_each_row(axis, [&](int plane, int row, int column, int width) {
    const int at =
        (plane * axis.size + (scan.reverse ? axis.size - 1 - row : row)) * axis.inner + column;
    if (row > 0) {
      combine(out + at - back, x + at - (scan.exclusive ? back : 0), nullptr, out + at, width);
    } else if (scan.exclusive) {
      simd::fill_row(out + at, identity, width);
    } else {
      simd::copy_row(out + at, x + at, width);
    }
  });
}

KESTREL_COLD void scatter_plainly(ElementLoop combine, std::span<const int32_t> indices, int limit,
                                  int size, const uint64_t* updates, uint64_t* out) {
  serial_for(static_cast<int>(indices.size()), kCyclesPerCall + size, [&](Range slices) {
    for (int slice = slices.begin; slice < slices.end; ++slice) {
      if (indices[slice] < 0 || indices[slice] >= limit) continue;
      uint64_t* const to = out + indices[slice] * size;
      combine(to, updates + slice * size, nullptr, to, size);
    }
  });
}

KESTREL_COLD KernelPtr prepare_plain_matmul(const Matmul& product, DType dtype) {
  const auto add = dtype == DType::kFloat64 ? add_multiple<double> : add_multiple<uint64_t>;
  return make_kernel([product, add](const Operands& io) {
    const int rows = product.rows;
    const int depth = product.depth;
    const int columns = product.columns;
    const auto multiply = [&](int row, Range terms) {
      const auto [left, right] = product.batch.offsets(row / rows);
      uint64_t* const sums = io.out<uint64_t>() + row * columns;
      if (terms.begin == 0) simd::fill_row(sums, uint64_t{0}, columns);
      for (int k = terms.begin; k < terms.end; ++k) {
        add(io.in<uint64_t>(0) + (left * rows + row % rows) * depth + k,
            io.in<uint64_t>(1) + (right * depth + k) * columns, columns, sums);
      }
    };
    parallel_in_pieces(product.batch.iterations() * rows, depth, kCyclesPerCall + columns,
                       multiply);
  });
}

}  // namespace kestrel
