#include "kernels/gemm/matmul.h"

#include <optional>

#include "kernels/gemm/driver.h"
#include "kernels/gemm/unpacked.h"
#include "kernels/plain.h"
#include "runtime/parallel.h"

namespace kestrel {
namespace {

// Above this, a matrix of a batch is cut for the caches and the threads. Below, each is one task.
constexpr int64_t kLargeMatrixCycles = 2'000'000;
// What it costs to pack the smallest matrix and to enter the tiles.
constexpr int64_t kPackingCycles = 1200;

KESTREL_COLD gemm::Driver driver_for(int rows, const gemm::Panels& panels, Scratch& scratch) {
  std::vector<gemm::Block> all(1);
  all[0].rows.add(rows, {panels.depth(), 1});
  all[0].terms.add(panels.depth(), {1, 1});
  return {std::move(all), panels, scratch};
}

bool has_one_right_matrix(const Nest<2>& batch) {
  for (int level = 0; level < batch.depth(); ++level) {
    if (batch[level].strides[1] != 0) return false;
  }
  return true;
}

// The left-hand matrices then follow each other, as the rows of one.
class SharedMatmul final : public Kernel {
 public:
  KESTREL_COLD explicit SharedMatmul(const Matmul& product)
      : driver_(driver_for(product.batch.iterations() * product.rows,
                           {product.depth, product.columns}, scratch)),
        epilogue_(product.epilogue, product.columns, scratch) {
    packed_inputs = {{1, gemm::packing(driver_.panels(), product.transposed ? 1 : 0)}};
    table_bytes = driver_.table_bytes();
  }

  void run(const Operands& operands) const override {
    driver_.run(operands, operands.in<float>(0), operands.in<float>(1), epilogue_.bind(operands),
                operands.out<float>());
  }

 private:
  gemm::Driver driver_;
  EpilogueBinder epilogue_;
};

// Packs each right-hand matrix as it comes to it.
class BatchedMatmul final : public Kernel {
 public:
  KESTREL_COLD explicit BatchedMatmul(const Matmul& product)
      : product_(product),
        small_({product.depth, product.columns}),
        epilogue_(product.epilogue, product.columns, scratch),
        cycles_(200 + small_.panels().floats() * (product.rows + 4) / gemm::kProductsPerCycle) {
    if (cycles_ > kLargeMatrixCycles || product.batch.iterations() < threads_for(cycles_)) {
      large_ = driver_for(product.rows, small_.panels(), scratch);
    }
    packed_ = scratch.reserve<float>(small_.panels().floats(), large_ ? 1 : thread_count());
    table_bytes = small_.table_bytes() + (large_ ? large_->table_bytes() : 0);
  }

  void run(const Operands& operands) const override {
    const Epilogue epilogue = epilogue_.bind(operands);
    const int rows = product_.rows;
    const auto multiply = [&](int begin, int end, int thread) {
      float* const packed = packed_.in(operands, thread);
      for (int i = begin, packed_index = -1; i < end; ++i) {
        const auto [left_index, right_index] = product_.batch.offsets(i);
        if (std::exchange(packed_index, right_index) != right_index) {
          const float* right =
              operands.in<float>(1) + right_index * product_.depth * product_.columns;
          gemm::pack(small_.panels(), product_.transposed ? 1 : 0, right, packed);
        }
        const float* left = operands.in<float>(0) + left_index * rows * product_.depth;
        float* out = operands.out<float>() + i * rows * product_.columns;
        if (large_) {
          large_->run(operands, left, packed, epilogue.from_pixel(i * rows), out);
        } else {
          small_.run(left, rows, packed, epilogue.from_pixel(i * rows), out);
        }
      }
    };
    if (large_) return multiply(0, product_.batch.iterations(), 0);
    parallel_for(product_.batch.iterations(), cycles_, multiply);
  }

 private:
  Matmul product_;
  gemm::DenseProduct small_;
  std::optional<gemm::Driver> large_;
  EpilogueBinder epilogue_;
  int64_t cycles_;  // for each matrix
  ScratchArray<float> packed_;
};

KESTREL_COLD KernelPtr prepare_unpacked(const Matmul& product) {
  Scratch scratch;
  const EpilogueBinder binder(product.epilogue, product.columns, scratch);
  const auto multiply = [product, binder](const Operands& io) {
    const Epilogue epilogue = binder.bind(io);
    const auto run = [&](int begin, int end, int) {
      gemm::multiply_unpacked(product, {begin, end}, io.in<float>(0), io.in<float>(1),
                              io.out<float>());
      if (product.epilogue.terms.empty()) return;
      const int first = begin * product.rows;
      apply_epilogue(epilogue.from_pixel(first), io.out<float>() + first * product.columns,
                     (end - begin) * product.rows, product.columns);
    };
    parallel_for(product.batch.iterations(), 20 + gemm::unpacked_cycles(product), run);
  };
  return make_kernel(multiply, scratch);
}

void multiply_int32(const Matmul& product, const int32_t* left, const int32_t* right,
                    int32_t* out) {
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

}  // namespace

KESTREL_COLD KernelPtr prepare_matmul(const Matmul& product, DType dtype) {
  if (size_of(dtype) == 8) return named("plain rows", prepare_plain_matmul(product, dtype));
  if (dtype == DType::kInt32) {
    const auto multiply = [product](const Operands& io) {
      multiply_int32(product, io.in<int32_t>(0), io.in<int32_t>(1), io.out<int32_t>());
    };
    return named("int32 rows", make_kernel(multiply));
  }
  if (has_one_right_matrix(product.batch))
    return named("gemm", std::make_unique<SharedMatmul>(product));
  if (product.rows == 1 || gemm::unpacked_cycles(product) < kPackingCycles) {
    return named("unpacked gemm", prepare_unpacked(product));
  }
  return named("batched gemm", std::make_unique<BatchedMatmul>(product));
}

}  // namespace kestrel
