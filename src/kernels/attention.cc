#include "kernels/attention.h"

#include "kernels/gemm/tiles.h"
#include "kernels/reduce/reduce.h"
#include "runtime/parallel.h"

namespace kestrel {
namespace {

constexpr int kBandRows = 2 * gemm::kTileRows;
// A task may have to pack its keys and values, which costs as much as a band.
constexpr int kTaskRows = 12 * kBandRows;

// One of the two products, with its right-hand matrix in each thread's scratch.
class Side {
 public:
  KESTREL_COLD Side(const Matmul& matmul, Scratch& scratch)
      : matmul_(matmul),
        product_({matmul.depth, matmul.columns}),
        packed_(scratch.reserve<float>(product_.panels().floats(), thread_count())) {}

  [[nodiscard]] const Matmul& sizes() const { return matmul_; }

  void pack(const Operands& operands, int input, int matrix, int thread) const {
    const int offset = matmul_.batch.offsets(matrix)[1] * matmul_.depth * matmul_.columns;
    gemm::pack(product_.panels(), matmul_.transposed ? 1 : 0, operands.in<float>(input) + offset,
               packed_.in(operands, thread));
  }

  void run(const Operands& operands, const float* left, int rows, int thread, float* out) const {
    product_.run(left, rows, packed_.in(operands, thread), {}, out);
  }

 private:
  Matmul matmul_;
  gemm::DenseProduct product_;
  ScratchArray<float> packed_;
};

// How an input that broadcasts is read beside the scores.
struct RowReader {
  KESTREL_COLD explicit RowReader(const BroadcastInput& input)
      : element_size(size_of(input.dtype)) {
    const Dims strides = broadcast_strides(input.shape, input.target);
    is_constant_in_row = strides.back() == 0;
    for (int axis = 0; axis + 1 < strides.size(); ++axis) {
      rows.add(input.target[axis], {strides[axis]});
    }
  }

  int element_size;
  bool is_constant_in_row;
  Nest<1> rows;
};

class Attention final : public Kernel {
 public:
  KESTREL_COLD Attention(const Matmul& scores, Formula formula,
                         std::span<const BroadcastInput> others, const Matmul& mix)
      : scores_(scores, scratch),
        mix_(mix, scratch),
        formula_(std::move(formula)),
        readers_(others.begin(), others.end()),
        bands_(scratch.reserve<float>(int64_t{kBandRows} * scores.columns, 2 * thread_count())),
        repeated_(scratch.reserve<float>(scores.columns, 3 * thread_count())) {}

  void run(const Operands& operands) const override {
    const Matmul& scores = scores_.sizes();
    const int tasks = ceil_div(scores.rows, kTaskRows);
    const int task_rows = round_up(ceil_div(scores.rows, tasks), kBandRows);
    const int64_t cycles = int64_t{task_rows} * scores.columns *
                           ((scores.depth + mix_.sizes().columns) / gemm::kProductsPerCycle + 5);
    parallel_for(scores.batch.iterations() * tasks, cycles, [&](int begin, int end, int thread) {
      for (int task = begin; task < end; ++task) {
        const int matrix = task / tasks;
        const int first = task % tasks * task_rows;
        if (task == begin || first == 0) {
          scores_.pack(operands, 1, matrix, thread);
          mix_.pack(operands, 2, matrix, thread);
        }
        const int last = std::min(first + task_rows, scores.rows);
        for (int row = first; row < last; row += kBandRows) {
          run_band(operands, matrix, {row, std::min(row + kBandRows, last)}, thread);
        }
      }
    });
  }

 private:
  void run_band(const Operands& operands, int matrix, Range rows, int thread) const {
    const Matmul& sizes = scores_.sizes();
    const int first_query = sizes.batch.offsets(matrix)[0] * sizes.rows + rows.begin;
    const int first_row = matrix * sizes.rows + rows.begin;
    float* from = bands_.in(operands, 2 * thread);
    float* to = bands_.in(operands, 2 * thread + 1);
    scores_.run(operands, operands.in<float>(0) + first_query * sizes.depth, rows.size(), thread,
                from);
    for (const Formula::Term& term : formula_.terms) {
      apply(operands, term, from, {first_row, first_row + rows.size()}, thread, to);
      std::swap(from, to);
    }
    softmax_rows(rows.size(), sizes.columns, from, to);
    mix_.run(operands, to, rows.size(), thread,
             operands.out<float>() + first_row * mix_.sizes().columns);
  }

  // A loop runs on into the next row, which is why it does not work in place.
  void apply(const Operands& operands, const Formula::Term& term, const float* from, Range rows,
             int thread, float* to) const {
    const int columns = scores_.sizes().columns;
    const ElementLoop loop = op_of(term.code).loop;
    std::array<const void*, 3> arguments{};
    std::array<const uint8_t*, 3> repeated{};
    for (int row = rows.begin; row < rows.end; ++row, from += columns, to += columns) {
      for (int i = 0; i < 3; ++i) {
        arguments[i] = from;
        if (term.arguments[i].source != Formula::Source::kInput) continue;
        const int input = term.arguments[i].number;
        const auto& [size, is_constant, nest] = readers_[input - kAttentionInputs];
        const uint8_t* const first = operands.in<uint8_t>(input) + nest.offsets(row)[0] * size;
        float* const copies = repeated_.in(operands, 3 * thread + i);
        arguments[i] = is_constant ? static_cast<const void*>(copies) : first;
        if (!is_constant || std::exchange(repeated[i], first) == first) continue;
        const uint32_t word =
            size == 1 ? *first * 0x01010101U : *reinterpret_cast<const uint32_t*>(first);
        simd::fill_row(reinterpret_cast<uint32_t*>(copies), word, round_up(columns, kLoopUnit));
      }
      loop(arguments[0], arguments[1], arguments[2], to, round_up(columns, kLoopUnit));
    }
  }

  Side scores_;
  Side mix_;
  Formula formula_;
  std::vector<RowReader> readers_;
  ScratchArray<float> bands_;
  ScratchArray<float> repeated_;
};

}  // namespace

KESTREL_COLD KernelPtr prepare_attention(const Matmul& scores, const Formula& formula,
                                         std::span<const BroadcastInput> others,
                                         const Matmul& mix) {
  return named("attention", std::make_unique<Attention>(scores, formula, others, mix));
}

}  // namespace kestrel
