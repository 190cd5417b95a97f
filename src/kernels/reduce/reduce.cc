#include "kernels/reduce/reduce.h"

#include "kernels/elementwise/math.h"
#include "kernels/plain.h"
#include "kernels/reduce/norm.h"
#include "runtime/parallel.h"

namespace kestrel {
namespace {

using namespace simd;

// A long axis is reduced in chunks, and then the chunks' results are. That gives threads something
// to share, and a sum's rounding error grows only with the depth of the tree.
constexpr int kRowChunk = 2048;
constexpr int kColumnChunk = 64;
// How many columns one task takes.
constexpr int kStrip = 256;

constexpr auto kSum = [](auto a, auto b) { return a + b; };
constexpr auto kProduct = [](auto a, auto b) { return a * b; };
constexpr auto kMinimum = [](auto a, auto b) { return math::minimum(a, b); };
constexpr auto kMaximum = [](auto a, auto b) { return math::maximum(a, b); };

struct Reducer {
  // Reduces each of `rows` adjacent runs of `length` to one element.
  void (*rows)(const void* x, int rows, int length, uint32_t identity, void* out);
  // Reduces `length` rows that are `stride` apart to one row of `width`.
  void (*columns)(const void* x, int length, int stride, int width, void* out);
  uint32_t identity;
  // As `columns`, in the order of `rows`. Null where the order cannot show.
  void (*columns_as_rows)(const float* x, int length, int stride, int width, float identity,
                          float* out) = nullptr;
};

template <class T, auto Combine>
void reduce_rows(const void* x, int rows, int length, uint32_t identity, void* out) {
  using V = Vector<T>;
  const V nothing = as<V>(splat(identity));
  const I32 tail = math::first_lanes(length % 4);
  const T* from = static_cast<const T*>(x);
  for (int row = 0; row < rows; ++row, from += length) {
    V total = tail ? load(from + (length & -4)) : nothing;
    int i = 0;
    for (; i + 16 <= length; i += 16) {
      const V low = Combine(load(from + i), load(from + i + 4));
      total = Combine(total, Combine(low, Combine(load(from + i + 8), load(from + i + 12))));
    }
#pragma clang loop unroll(disable)
    for (; i + 4 <= length; i += 4) total = Combine(total, load(from + i));
    static_cast<T*>(out)[row] = math::across(total, Combine)[0];
  }
}

template <class T, auto Combine>
void reduce_columns(const void* x, int length, int stride, int width, void* out) {
  T* to = static_cast<T*>(out);
  const auto walk_down = [&]<size_t Vectors>(int column, std::array<Vector<T>, Vectors> totals) {
    const T* from = static_cast<const T*>(x) + column;
    unroll<Vectors>([&](int i) { totals[i] = load(from + 4 * i); });
#pragma clang loop unroll(disable)
    for (int row = 1; row < length; ++row) {
      pin(from += stride);
      unroll<Vectors>([&](int i) { totals[i] = Combine(totals[i], load(from + 4 * i)); });
    }
    return totals;
  };
  int column = 0;
  for (; column + 16 <= width; column += 16) {
    const auto totals = walk_down(column, std::array<Vector<T>, 4>{});
    unroll<4>([&](int i) { store(to + column + 4 * i, totals[i]); });
  }
  for (; column < width; column += 4) {
    const auto totals = walk_down(column, std::array<Vector<T>, 1>{});
    store_lanes(to + column, totals[0], std::min(4, width - column));
  }
}

// Each of the four totals is one lane of reduce_rows, for four columns.
template <auto Combine>
void reduce_columns_as_rows(const float* x, int length, int stride, int width, float identity,
                            float* out) {
  for (int column = 0; column < width; column += 4) {
    const auto at = [&](int row) { return load(x + column + row * stride); };
    std::array<F32, 4> totals;
    unroll<4>([&](int lane) {
      totals[lane] = lane < length % 4 ? at((length & -4) + lane) : splat(identity);
    });
    int i = 0;
#pragma clang loop unroll(disable)
    for (; i + 16 <= length; i += 16) {
      unroll<4>([&](int lane) {
        const F32 low = Combine(at(i + lane), at(i + lane + 4));
        const F32 high = Combine(at(i + lane + 8), at(i + lane + 12));
        totals[lane] = Combine(totals[lane], Combine(low, high));
      });
    }
#pragma clang loop unroll(disable)
    for (; i + 4 <= length; i += 4) {
      unroll<4>([&](int lane) { totals[lane] = Combine(totals[lane], at(i + lane)); });
    }
    store_lanes(out + column, Combine(Combine(totals[0], totals[2]), Combine(totals[1], totals[3])),
                std::min(4, width - column));
  }
}

// In any other order a part of a product could overflow, although a zero or a small factor before
// it would have stopped that.
void multiply_in_order(AxisView axis, const float* x, float* out) {
  if (axis.inner == 1) {
    return parallel_in_pieces(axis.outer, axis.size, 4, [=](int row, Range part) {
      float product = part.begin > 0 ? out[row] : 1;
#pragma clang loop unroll(disable)
      for (int i = part.begin; i < part.end; ++i) product *= x[row * axis.size + i];
      out[row] = product;
    });
  }
  const int strips = ceil_div(axis.inner, 4);
  parallel_in_pieces(axis.outer * strips, axis.size, 4, [&](int task, Range rows) {
    const int column = task % strips * 4;
    const int lanes = std::min(4, axis.inner - column);
    const float* from = x + (task / strips * axis.size + rows.begin) * axis.inner + column;
    float* const to = out + task / strips * axis.inner + column;
    F32 product = splat(1.0F);
    for (int lane = 0; rows.begin > 0 && lane < lanes; ++lane) product[lane] = to[lane];
#pragma clang loop unroll(disable)
    for (int row = rows.size(); row > 0; --row, from += axis.inner) product *= load(from);
    store_lanes(to, product, lanes);
  });
}

template <auto Combine, class T>
constexpr Reducer reducer(T identity) {
  Reducer result{reduce_rows<T, Combine>, reduce_columns<T, Combine>,
                 std::bit_cast<uint32_t>(identity)};
  if constexpr (std::is_same_v<T, float>) result.columns_as_rows = reduce_columns_as_rows<Combine>;
  return result;
}

// By reduction, then for float32 and int32.
constexpr std::array<std::array<Reducer, 2>, 4> kReducers{{
    {reducer<kSum>(0.0F), reducer<kSum>(0U)},
    {Reducer{nullptr, nullptr, std::bit_cast<uint32_t>(1.0F)}, reducer<kProduct>(1U)},
    {reducer<kMinimum>(math::kInfinity), reducer<kMinimum>(INT32_MAX)},
    {reducer<kMaximum>(-math::kInfinity), reducer<kMaximum>(INT32_MIN)},
}};

// Writes [outer, chunks, inner].
void reduce_chunks(const Reducer& reducer, AxisView axis, int chunk, const uint32_t* x,
                   uint32_t* out) {
  const int chunks = ceil_div(axis.size, chunk);
  const int strips = ceil_div(axis.inner, kStrip);
  const int cycles = 6 + std::min(chunk, axis.size) * std::min(kStrip, axis.inner) / 3;
  parallel_for(axis.outer * chunks * strips, cycles, [&](int begin, int end, int) {
    if (axis.inner == 1 && chunks == 1) {
      return reducer.rows(x + begin * axis.size, end - begin, axis.size, reducer.identity,
                          out + begin);
    }
    for (int task = begin; task < end; ++task) {
      const int column = task % strips * kStrip;
      const int row = task / strips;
      const int first = row % chunks * chunk;
      const int length = std::min(chunk, axis.size - first);
      const uint32_t* from = x + (row / chunks * axis.size + first) * axis.inner + column;
      uint32_t* to = out + row * axis.inner + column;
      if (axis.inner == 1) {
        reducer.rows(from, 1, length, reducer.identity, to);
      } else if (chunk == kRowChunk) {
        reducer.columns_as_rows(reinterpret_cast<const float*>(from), length, axis.inner,
                                std::min(kStrip, axis.inner - column), as<float>(reducer.identity),
                                reinterpret_cast<float*>(to));
      } else {
        reducer.columns(from, length, axis.inner, std::min(kStrip, axis.inner - column), to);
      }
    }
  });
}

// Some rows of some columns of `planes` matrices, which are `plane_stride` apart.
struct ScanStrip {
  int planes;
  int plane_stride;
  Range rows;
  int stride;  // negative to go backwards
  int width;
  bool exclusive;
  uint32_t identity;
};

// The total before a later row follows from the row before it.
template <class T, auto Combine>
void scan_strip(ScanStrip strip, const void* x, void* out) {
  const auto [planes, plane_stride, rows, stride, width, exclusive, identity] = strip;
  const T* from = static_cast<const T*>(x);
  T* to = static_cast<T*>(out);
  const auto total_before = [&](int column) {
    if (rows.begin == 0) return as<Vector<T>>(splat(identity));
    const int at = (rows.begin - 1) * stride + column;
    return exclusive ? Combine(load(to + at), load(from + at)) : load(to + at);
  };
  std::array<T, kStrip> totals;
  for (int plane = 0; plane < planes; ++plane, from += plane_stride, to += plane_stride) {
    if (width == 1) {
      T total = total_before(0)[0];
#pragma clang loop unroll(disable)
      for (int i = rows.begin; i < rows.end; ++i) {
        const T before = std::exchange(total, Combine(total, from[i * stride]));
        to[i * stride] = exclusive ? before : total;
      }
      continue;
    }
#pragma clang loop unroll(disable) vectorize(disable)
    for (int i = 0; i < width; i += 4) store(&totals[i], total_before(i));
    for (int row = rows.begin; row < rows.end; ++row) {
      for (int i = 0; i < width; i += 4) {
        const auto before = load(&totals[i]);
        const auto total = Combine(before, load(from + row * stride + i));
        store(&totals[i], total);
        store_lanes(to + row * stride + i, exclusive ? before : total, std::min(4, width - i));
      }
    }
  }
}

}  // namespace

KESTREL_COLD KernelPtr prepare_reduction(Reduction reduction, DType dtype, Shape shape,
                                         const Shape& target, bool as_rows) {
  struct Level {
    AxisView axis;
    int chunk;
    ScratchArray<std::byte> results{};  // unless it is the last
  };
  const bool is_plain = size_of(dtype) == 8;
  const bool in_order = is_plain || (reduction == Reduction::kProduct && dtype == DType::kFloat32);
  std::vector<Level> levels;
  Scratch scratch;
  const auto add_level = [&](AxisView axis, int chunk) {
    if (!levels.empty()) {
      levels.back().results =
          scratch.reserve<std::byte>(axis.outer * axis.size * axis.inner * size_of(dtype));
    }
    levels.push_back({axis, chunk});
  };
  for (int axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == target[axis]) continue;
    AxisView run = AxisView::of(shape, axis);
    for (shape[axis] = 1; axis + 1 < shape.size() && target[axis + 1] == 1; ++axis) {
      run.size *= shape[axis + 1];
      run.inner /= std::exchange(shape[axis + 1], 1);
    }
    const int chunk = in_order                                                  ? run.size
                      : run.inner == 1 || (as_rows && dtype == DType::kFloat32) ? kRowChunk
                                                                                : kColumnChunk;
    for (; run.size > 1; run.size = ceil_div(run.size, chunk)) add_level(run, chunk);
  }
  auto reduce = [=, levels = std::move(levels)](const Operands& io) {
    const void* from = io.in(0);
    for (const Level& level : levels) {
      void* const to = &level == &levels.back() ? io.out() : level.results.in(io);
      if (is_plain) {
        reduce_plainly(combiner_of(reduction, dtype), level.axis,
                       static_cast<const uint64_t*>(from), static_cast<uint64_t*>(to));
      } else if (in_order) {
        multiply_in_order(level.axis, static_cast<const float*>(from), static_cast<float*>(to));
      } else {
        reduce_chunks(kReducers[static_cast<int>(reduction)][static_cast<int>(dtype)], level.axis,
                      level.chunk, static_cast<const uint32_t*>(from), static_cast<uint32_t*>(to));
      }
      from = to;
    }
  };
  return make_kernel(std::move(reduce), scratch);
}

float sum_of_squares(const float* x, int columns, float centre) {
  static_assert(kMostSquares <= kRowChunk * (kRowChunk / 8));
  std::array<float, kRowChunk + 4> squares;
  std::array<float, kRowChunk / 8 + 4> sums;
  const int chunks = ceil_div(columns, kRowChunk);
  for (int chunk = 0; chunk < chunks; ++chunk, x += kRowChunk) {
    const int length = std::min(kRowChunk, columns - chunk * kRowChunk);
    for (int i = 0; i < length; i += 4) {
      const F32 deviation = load(x + i) - centre;
      store(&squares[i], deviation * deviation);
    }
    reduce_rows<float, kSum>(squares.data(), 1, length, 0, &sums[chunk]);
  }
  float sum = sums[0];
  if (chunks > 1) reduce_rows<float, kSum>(sums.data(), 1, chunks, 0, &sum);
  return sum;
}

KESTREL_COLD KernelPtr prepare_sum_of_squares(int rows, int columns, bool has_centres) {
  const auto sum = [=](const Operands& io) {
    parallel_for(rows, 20 + columns / 2, [&](int begin, int end, int) {
      for (int row = begin; row < end; ++row) {
        io.out<float>()[row] = sum_of_squares(io.in<float>(0) + row * columns, columns,
                                              has_centres ? io.in<float>(1)[row] : 0.0F);
      }
    });
  };
  return named("sum of squares", make_kernel(sum));
}

bool all_finite(const float* x, int count) {
  I32 unbounded{};
  for (int i = 0; i < count; i += 4) {
    unbounded |= (load(x + i) * 0.0F != 0.0F) & math::first_lanes(count - i);
  }
  return !any(unbounded);
}

void scan_axis(const Scan& scan, DType dtype, AxisView axis, const void* x, void* out) {
  if (size_of(dtype) == 8) {
    return scan_plainly(scan, dtype, axis, static_cast<const uint64_t*>(x),
                        static_cast<uint64_t*>(out));
  }
  const int op = static_cast<int>(scan.reduction);
  static constexpr std::array kScanners{
      std::array{scan_strip<float, kSum>, scan_strip<uint32_t, kSum>},
      std::array{scan_strip<float, kProduct>, scan_strip<uint32_t, kProduct>}};
  const auto scanner = kScanners[op][static_cast<int>(dtype)];
  const uint32_t identity = kReducers[op][static_cast<int>(dtype)].identity;
  const int strips = ceil_div(axis.inner, kStrip);
  // Small matrices share a task.
  const int plane = axis.size * axis.inner;
  const int planes = std::max(1, 1024 / std::max(plane, 1));
  const auto run = [&](int task, Range rows) {
    const int column = task % strips * kStrip;
    const int outer = task / strips * planes;
    const int first = outer * plane + (scan.reverse ? plane - axis.inner : 0) + column;
    scanner(
        {std::min(planes, axis.outer - outer), plane, rows, scan.reverse ? -axis.inner : axis.inner,
         std::min(kStrip, axis.inner - column), scan.exclusive, identity},
        static_cast<const uint32_t*>(x) + first, static_cast<uint32_t*>(out) + first);
  };
  parallel_in_pieces(ceil_div(axis.outer, planes) * strips, axis.size,
                     planes * (3 + std::min(kStrip, axis.inner) / 2), run);
}

}  // namespace kestrel
