#include "kernels/gemm/matmul.h"

#include "kernels/gemm/driver.h"
#include "runtime/parallel.h"

namespace kestrel {
namespace {

void pack(const gemm::Panels& panels, int transposed_groups, const float* from, float* to) {
  if (transposed_groups == 0) return gemm::pack(panels, from, to);
  gemm::pack_transposed(panels, transposed_groups, from, to);
}

void multiply(const float* left, int rows, const gemm::PackedMatrix& right,
              const Epilogue& epilogue, float* out) {
  gemm::Block all;
  all.rows.add(rows, {right.panels.depth(), 1});
  all.terms.add(right.panels.depth(), {1, 1});
  gemm::multiply(left, {&all, 1}, right, epilogue, out);
}

}  // namespace

gemm::PackedMatrix packed_weights(Weights weights, int depth, int columns, int transposed_groups) {
  const gemm::Panels panels(depth, columns);
  const float* packed = weights.packings.floats(
      PackingKind::kGemm, {depth, columns, transposed_groups}, panels.floats(),
      [&](float* to) { pack(panels, transposed_groups, weights.data, to); });
  return {packed, panels};
}

void matmul(const Matmul& product, const float* left, Weights right, const Epilogue& epilogue,
            float* out) {
  multiply(left, product.batch.iterations() * product.rows,
           packed_weights(right, product.depth, product.columns, product.transposed ? 1 : 0),
           epilogue, out);
}

void matmul(const Matmul& product, const float* left, const float* right, const Epilogue& epilogue,
            float* out) {
  // Above this, a matrix is cut for the caches and the threads. Below, each is one task.
  constexpr int64_t kLargeMatrixCycles = 2'000'000;
  const gemm::Panels panels(product.depth, product.columns);
  const int count = product.batch.iterations();
  const int64_t cycles = 200 + panels.floats() * (product.rows + 4) / gemm::kProductsPerCycle;
  const bool large = cycles > kLargeMatrixCycles || count < threads_for(cycles);
  const int64_t scratch_step = panels.floats() + 32;
  const Buffer scratch = Buffer::of<float>(scratch_step * (large ? 1 : thread_count()));

  const auto run = [&](int begin, int end, int thread) {
    float* const packed = scratch.as<float>() + thread * scratch_step;
    for (int i = begin, packed_index = -1; i < end; ++i) {
      const auto [left_index, right_index] = product.batch.offsets(i);
      if (std::exchange(packed_index, right_index) != right_index) {
        pack(panels, product.transposed ? 1 : 0,
             right + right_index * product.depth * product.columns, packed);
      }
      const int row = i * product.rows;
      (large ? multiply : gemm::multiply_dense)(
          left + left_index * product.rows * product.depth, product.rows, {packed, panels},
          epilogue.from_pixel(row), out + row * product.columns);
    }
  };
  if (large) return run(0, count, 0);
  parallel_for(count, cycles, run);
}

void matmul(const Matmul& product, const int32_t* left, const int32_t* right, int32_t* out) {
  using namespace simd;
  const int depth = product.depth;
  const int columns = product.columns;
  const auto run = [&](int begin, int end, int) {
    for (int row = begin; row < end; ++row) {
      const auto [left_index, right_index] = product.batch.offsets(row / product.rows);
      const int32_t* factors = left + (left_index * product.rows + row % product.rows) * depth;
      for (int column = 0; column < columns; column += 4) {
        const int32_t* from = right + right_index * depth * columns + column;
        U32 sum{};
        for (int k = 0; k < depth; ++k) {
          sum += as<U32>(splat(factors[k])) * as<U32>(load(from + k * columns));
        }
        store_lanes(out + row * columns + column, as<I32>(sum), std::min(4, columns - column));
      }
    }
  };
  parallel_for(product.batch.iterations() * product.rows, int64_t{depth} * (columns / 2 + 1), run);
}

}  // namespace kestrel
