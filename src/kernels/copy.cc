#include "kernels/copy.h"

#include <algorithm>
#include <cstddef>

#include "kernels/nest.h"
#include "kernels/simd.h"
#include "runtime/parallel.h"

namespace kestrel {
namespace {

using namespace simd;
using Loop = Nest<2>::Loop;
constexpr int kFrom = 0;
constexpr int kTo = 1;

// A copy is cut into planes of rows and columns, and these into blocks of about this many elements.
constexpr int kBlockElements = 4096;
// Loops shorter than this are not worth being innermost, unless they move whole vectors.
constexpr int kShortLoop = 4;
constexpr int kMostTabled = 64;

// Writes a row of at least 64 bytes, that many at a time. `In` is the source's stride: 0 or 1.
template <int In, class T, class Read>
KESTREL_INLINE void write_long_row(T* out, const T* in, int count, const Read& read) {
  constexpr int kLanes = 16 / sizeof(T);
  const auto write_line = [&](T* to, const T* from) __attribute__((always_inline)) {
    unroll<4>([&](int i) { store(to + i * kLanes, read(from + In * i * kLanes)); });
  };
  T* const last = out + count - 4 * kLanes;
  const T* const last_in = in + In * (count - 4 * kLanes);
#pragma clang loop unroll(disable)
  while (out < last) {
    write_line(out, in);
    pin(out += 4 * kLanes);
    pin(in += In * 4 * kLanes);
  }
  write_line(last, last_in);
}

template <class T>
void copy_plane(const T* from, T* to, Loop rows, Loop columns) {
  const auto [from_stride, to_stride] = columns.strides;
  const auto each_row = [&](const auto& body) {
    for (int row = 0; row < rows.count; ++row) {
      body(from + row * rows.strides[kFrom], to + row * rows.strides[kTo]);
    }
  };
  const bool long_rows = to_stride == 1 && columns.count * sizeof(T) >= 64;
  if (long_rows && from_stride == 1) {
    each_row([&](const T* in, T* out) { write_long_row<1>(out, in, columns.count, load<T>); });
  } else if (long_rows && from_stride == 0) {
    each_row([&](const T* in, T* out) {
      write_long_row<0>(out, in, columns.count, [value = splat(*in)](const T*) { return value; });
    });
  } else if (to_stride == 1 && from_stride == 1) {
    each_row([&](const T* in, T* out) { copy_row(out, in, columns.count); });
  } else if (to_stride == 1 && from_stride == 0) {
    each_row([&](const T* in, T* out) { fill_row(out, *in, columns.count); });
  } else {
    each_row([&](const T* in, T* out) {
#pragma clang loop vectorize(disable) unroll(disable)
      for (int i = 0; i < columns.count; ++i) out[i * to_stride] = in[i * from_stride];
    });
  }
}

// For a plane of at least 4 by 4 whose rows are adjacent in `from` and whose columns are in `to`.
// The last squares overlap their neighbours.
void transpose_plane(const uint32_t* from, uint32_t* to, Loop rows, Loop columns) {
  const int from_stride = columns.strides[kFrom];
  const int to_stride = rows.strides[kTo];
  for (int r = 0; r < rows.count; r += 4) {
    const int row = std::min(r, rows.count - 4);
    for (int c = 0; c < columns.count; c += 4) {
      const int column = std::min(c, columns.count - 4);
      std::array<U32, 4> square;
      unroll<4>([&](int i) { square[i] = load(from + (column + i) * from_stride + row); });
      transpose(square);
      unroll<4>([&](int i) { store(to + (row + i) * to_stride + column, square[i]); });
    }
  }
}

// The innermost level whose loop passes `test`, or -1.
template <class Test>
int find_level(const Nest<2>& nest, Test test) {
  int level = nest.depth() - 1;
  while (level >= 0 && !test(nest[level])) --level;
  return level;
}

// For planes so small that entering one would cost more than its elements. The innermost loops
// become a table of offsets.
template <class T>
void copy_by_table(Nest<2> nest, const T* from, T* to) {
  std::array<Nest<2>::Offsets, kMostTabled> table{};
  int size = 1;
  while (nest.depth() > 1 && nest[nest.depth() - 1].count <= kMostTabled / size) {
    const auto [count, strides] = nest.take_innermost();
    for (int i = size; i < size * count; ++i) {
      table[i] = {table[i - size][kFrom] + strides[kFrom], table[i - size][kTo] + strides[kTo]};
    }
    size *= count;
  }
  const Loop rows = nest.take_innermost();
  const int block_rows = std::min(rows.count, kBlockElements / size);
  const int blocks = ceil_div(rows.count, block_rows);
  parallel_for(nest.iterations() * blocks, 20 + 2 * block_rows * size,
               [&](int begin, int end, int) {
                 const int entries = size;
                 for (int block = begin; block < end; ++block) {
                   const auto [from_offset, to_offset] = nest.offsets(block / blocks);
                   const int first = block % blocks * block_rows;
                   const auto [from_stride, to_stride] = rows.strides;
                   for (int row = first, last = std::min(first + block_rows, rows.count);
                        row < last; ++row) {
                     const T* const in = from + from_offset + row * from_stride;
                     T* const out = to + to_offset + row * to_stride;
#pragma clang loop vectorize(disable) unroll(disable)
                     for (int i = 0; i < entries; ++i) out[table[i][kTo]] = in[table[i][kFrom]];
                   }
                 }
               });
}

template <class T>
void copy_nest(Nest<2> nest, const T* from, T* to) {
  const Nest<2> whole = nest;
  Loop columns = nest.take_innermost();
  const int adjacent = find_level(
      nest, [](const Loop& loop) { return loop.strides[kFrom] == 1 && loop.count >= kShortLoop; });
  const bool transposing = adjacent >= 0 && (columns.strides[kFrom] > 1);
  Loop rows = transposing ? nest.take(adjacent) : nest.take_innermost();

  if (nest.depth() > 0 && rows.count * columns.count <= kMostTabled / 2) {
    return copy_by_table(whole, from, to);
  }

  // Square blocks keep both sides of a transposition in cache.
  const int block_columns = std::min(columns.count, transposing ? 64 : kBlockElements);
  const int block_rows = std::min(rows.count, kBlockElements / block_columns);
  const int column_blocks = ceil_div(columns.count, block_columns);
  const int plane_blocks = ceil_div(rows.count, block_rows) * column_blocks;

  const auto copy_block = [&](int block) {
    const auto [from_offset, to_offset] = nest.offsets(block / plane_blocks);
    const int row = block % plane_blocks / column_blocks * block_rows;
    const int column = block % column_blocks * block_columns;
    const T* in = from + from_offset + row * rows.strides[kFrom] + column * columns.strides[kFrom];
    T* out = to + to_offset + row * rows.strides[kTo] + column * columns.strides[kTo];
    Loop outer{std::min(block_rows, rows.count - row), rows.strides};
    Loop inner{std::min(block_columns, columns.count - column), columns.strides};
    if constexpr (sizeof(T) == 4) {
      if (transposing && inner.strides[kTo] == 1 && std::min(outer.count, inner.count) >= 4) {
        return transpose_plane(in, out, outer, inner);
      }
      // The planes of an image become its two or three channels.
      if (transposing && inner.strides[kTo] == 1 && outer.strides[kTo] == inner.count &&
          (inner.count == 2 || inner.count == 3)) {
        const int stride = inner.strides[kFrom];
        const std::array planes{in, in + stride, in + (inner.count - 1) * stride};
        return interleave(std::span(planes).first(inner.count), outer.count, out);
      }
    }
    if (inner.count < kShortLoop && outer.count > inner.count) std::swap(outer, inner);
    copy_plane(in, out, outer, inner);
  };
  const bool whole_vectors = columns.strides[kTo] == 1 && columns.strides[kFrom] <= 1;
  parallel_for(nest.iterations() * plane_blocks,
               20 + block_rows * block_columns / (whole_vectors ? 3 : 1),
               [&](int begin, int end, int) {
                 for (int block = begin; block < end; ++block) copy_block(block);
               });
}

}  // namespace

void interleave(std::span<const uint32_t* const> planes, int length, uint32_t* to) {
  const int count = static_cast<int>(planes.size());
  // A vector of fewer than four planes spills into the next pixel, which is written after it.
  const int whole = std::max(count < 4 ? length - 1 : length, 0) & -4;
  for (int next = 0; next < count; next += 4) {
    const int first = std::max(std::min(next, count - 4), 0);
    std::array<const uint32_t*, 4> from;
    unroll<4>([&](int i) { from[i] = planes[std::min(first + i, count - 1)]; });
    uint32_t* out = to + first;
#pragma clang loop unroll(disable)
    for (int at = 0; at < whole; at += 4) {
      std::array<U32, 4> square;
      unroll<4>([&](int i) { square[i] = load(from[i] + at); });
      transpose(square);
      unroll<4>([&](int i) { store(std::exchange(out, out + count), square[i]); });
    }
  }
  for (int at = whole; at < length; ++at) {
#pragma clang loop vectorize(disable) unroll(disable)
    for (int i = 0; i < count; ++i) to[at * count + i] = planes[i][at];
  }
}

void copy_strided(int element_size, const Shape& shape, const void* from, const Dims& from_strides,
                  void* to, const Dims& to_strides) {
  Nest<2> nest;
  for (int axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 0) return;
    nest.add(shape[axis], {from_strides[axis], to_strides[axis]});
  }
  with_element_size(element_size, [&]<class T>(T) {
    copy_nest(nest, static_cast<const T*>(from), static_cast<T*>(to));
  });
}

}  // namespace kestrel
