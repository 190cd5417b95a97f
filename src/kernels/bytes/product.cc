#include "kernels/bytes/product.h"

#include "kernels/bytes/left.h"
#include "kernels/bytes/weights.h"
#include "runtime/parallel.h"

namespace kestrel {
namespace {

using namespace bytes;
using namespace simd;

// The weights of a group of columns stay in the second-level cache while the rows pass by.
constexpr int kGroupBytes = 192 << 10;
constexpr int kGroupUnit = 32;
constexpr int kProductsPerCycle = 16;

// Takes a block's sums to the result.
struct Finish {
  const Block& block;
  const Epilogue& epilogue;
  const uint32_t* column_sums;
  uint32_t lift;
  bool is_float;
  int columns;
  int first_pixel;
  float* out;  // which may stand for int32
};

// For the panels that start within `columns`. `out` is the place of the first.
template <int Rows>
[[gnu::noinline]] void finish_rows(const Finish& finish, int first_row, Range columns, float* out,
                                   int out_step) {
  const Block& block = finish.block;
  const Epilogue& epilogue = finish.epilogue;
  const U32 lift = splat(finish.lift);
  const bool is_float = finish.is_float;
  const int first_pixel = finish.first_pixel + first_row;
  const int32_t* from =
      block.sums + first_row * kBlockColumns + columns.begin - block.columns.begin;
  for (int column = columns.begin; column < columns.end; column += 8, from += 8, out += 8) {
    const uint32_t* totals = finish.column_sums + column;
    pin(totals);
    pin(from);
    const std::array excess{load(totals) * lift, load(totals + 4) * lift};
    std::array<std::array<F32, 2>, Rows> tile;
    unroll<2 * Rows>([&](auto n) {
      constexpr int kOffset = n / 2 * kBlockColumns + n % 2 * 4;
      pin(tile[n / 2][n % 2] = as<F32>(as<U32>(load(from + kOffset)) - excess[n % 2]));
    });
    if (is_float) {
      unroll<2 * Rows>([&](int n) {
        F32& sum = tile[n / 2][n % 2];
        pin(sum = __builtin_convertvector(as<I32>(sum), F32));
      });
      epilogue.finish(tile, column, [&](int i) { return first_pixel + i; });
    }
    float* row = out;
    unroll<Rows>([&](int i) {
      pin(row += i > 0 ? out_step : 0);
      unroll<2>([&](int j) { store(row + 4 * j, tile[i][j]); });
    });
  }
}

void finish_block(const Finish& finish) {
  const Block& block = finish.block;
  const int step = finish.columns;
  const int end = std::min(block.columns.end, step);
  const Range whole{block.columns.begin, end & -8};
  float* const out = finish.out + finish.first_pixel * step;
  int row = 0;
  for (; row + 4 <= block.rows; row += 4) {
    finish_rows<4>(finish, row, whole, out + row * step + whole.begin, step);
  }
  for (; row < block.rows; ++row) {
    finish_rows<1>(finish, row, whole, out + row * step + whole.begin, step);
  }
  for (row = 0; whole.end < end && row < block.rows; ++row) {
    std::array<float, 8> rest;
    finish_rows<1>(finish, row, {whole.end, end}, rest.data(), 0);
    copy_row(out + row * step + whole.end, rest.data(), end - whole.end);
  }
  const Curve* const curve = finish.epilogue.curve;
  if (curve == nullptr) return;
  if (end - whole.begin == step) return curve->apply(out, block.rows * step);
  for (row = 0; row < block.rows; ++row) {
    curve->apply(out + row * step + whole.begin, end - whole.begin);
  }
}

// Takes each row's sum times each column's zero point off the sums.
void centre_weights(const Block& block, const uint32_t* row_sums, const uint32_t* zero_points) {
  for (int row = 0; row < block.rows; ++row) {
    int32_t* sums = block.sums + row * kBlockColumns;
    for (int column = block.columns.begin; column < block.columns.end; column += 4, sums += 4) {
      store(sums, as<I32>(as<U32>(load(sums)) - load(zero_points + column) * row_sums[row]));
    }
  }
}

class ByteKernel final : public Kernel {
 public:
  ByteKernel(const ByteProduct& product, DType data, DType result)
      : geometry_(product.geometry),
        layout_(*chosen_tile(), geometry_.taps() * geometry_.channels, product.columns),
        data_(data),
        is_float_(result == DType::kFloat32),
        has_windows_(!geometry_.height.is_pointwise() || !geometry_.width.is_pointwise()),
        epilogue_(product.epilogue, product.columns, scratch),
        bands_(ceil_div(geometry_.out_pixels(), kBlockRows)) {
    const int element_bytes = LeftForm{layout_.tile.left, 0}.element_bytes();
    left_step_ = checked_size(int64_t{element_bytes} *
                              (has_windows_ ? layout_.padded_depth : layout_.depth));
    image_ = scratch.reserve<uint8_t>(int64_t{element_bytes} * geometry_.in_pixels() *
                                      geometry_.channels);
    windows_ = scratch.reserve<uint8_t>(has_windows_ ? int64_t{kBlockRows} * left_step_ : 0,
                                        thread_count());
    sums_ = scratch.reserve<int32_t>(2 * kBlockRows * kBlockColumns, thread_count());

    const int64_t column_cycles = int64_t{std::clamp(geometry_.out_pixels(), 4, kBlockRows)} *
                                  (layout_.padded_depth / kProductsPerCycle + 2);
    const int threads = threads_for(column_cycles * layout_.padded_columns * bands_);
    int groups = ceil_div(layout_.words, kGroupBytes / 4);
    if (bands_ < 4 * threads) groups = round_up(groups, threads);
    group_ = round_up(ceil_div(layout_.padded_columns, groups), kGroupUnit);
    task_cycles_ = column_cycles * std::min(group_, layout_.padded_columns);
  }

  void run(const Operands& operands) const override {
    const LeftForm form{layout_.tile.left, std::clamp(*operands.in<int32_t>(2), -128, 127)};
    const Epilogue epilogue = epilogue_.bind(operands);
    narrow(form, data_, operands.in(0), geometry_.in_pixels() * geometry_.channels,
           image_.in(operands));
    parallel_for(ceil_div(layout_.padded_columns, group_) * bands_, task_cycles_,
                 [&](int begin, int end, int thread) {
                   for (int task = begin; task < end; ++task) {
                     run_task(operands, form, epilogue, task, thread);
                   }
                 });
  }

 private:
  void run_task(const Operands& operands, LeftForm form, const Epilogue& epilogue, int task,
                int thread) const {
    const auto* const words = operands.in<uint32_t>(1);
    const int first_pixel = task % bands_ * kBlockRows;
    const int rows = std::min(kBlockRows, geometry_.out_pixels() - first_pixel);
    if (has_windows_) {
      copy_windows(form, geometry_, image_.in(operands), {first_pixel, first_pixel + rows},
                   windows_.in(operands, thread), left_step_);
    }
    // Where a row is shorter than the padded depth, what follows it meets weights of 0.
    Block block{has_windows_ ? windows_.in(operands, thread)
                             : image_.in(operands) + first_pixel * left_step_,
                left_step_,
                rows,
                reinterpret_cast<const int8_t*>(words + layout_.weights),
                layout_.padded_depth,
                layout_.padded_columns,
                {},
                sums_.in(operands, thread)};
    const bool has_zero_points = words[0] != 0;
    std::array<uint32_t, kBlockRows> row_sums;
    for (int row = 0; has_zero_points && row < rows; ++row) {
      row_sums[row] = sum_row(form, block.left + row * left_step_, layout_.depth);
    }
    const int first = task / bands_ * group_;
    const int end = std::min(first + group_, layout_.padded_columns);
    for (int column = first; column < end; column += kBlockColumns) {
      block.columns = {column, std::min(column + kBlockColumns, end)};
      layout_.tile.multiply(block);
      if (has_zero_points) centre_weights(block, row_sums.data(), words + layout_.zero_points);
      finish_block({block, epilogue, words + layout_.column_sums,
                    static_cast<uint32_t>(form.lift()), is_float_, layout_.columns, first_pixel,
                    operands.out<float>()});
    }
  }

  Geometry geometry_;
  Layout layout_;
  DType data_;
  bool is_float_;
  bool has_windows_;
  EpilogueBinder epilogue_;
  int bands_;  // of kBlockRows pixels
  int group_ = 0;
  int left_step_ = 0;
  int64_t task_cycles_ = 0;
  ScratchArray<uint8_t> image_;
  ScratchArray<uint8_t> windows_;
  ScratchArray<int32_t> sums_;
};

}  // namespace

KernelPtr prepare_byte_product(const ByteProduct& product, DType data, DType result) {
  return resumable(chosen_tile()->name, std::make_unique<ByteKernel>(product, data, result));
}

}  // namespace kestrel
