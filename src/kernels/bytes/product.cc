#include "kernels/bytes/product.h"

#include "kernels/bytes/band.h"
#include "runtime/parallel.h"

namespace kestrel {
namespace {

using namespace bytes;

// The weights of a group of columns stay in the second-level cache while the rows pass by.
constexpr int kGroupBytes = 192 << 10;
constexpr int kGroupUnit = 32;
constexpr int kProductsPerCycle = 16;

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
    const int element_bytes = LeftForm(layout_.tile, 0).element_bytes();
    left_stride_ = checked_size(int64_t{element_bytes} *
                                (has_windows_ ? layout_.padded_depth : layout_.depth));
    image_ = scratch.reserve<uint8_t>(int64_t{element_bytes} * geometry_.in_pixels() *
                                      geometry_.channels);
    windows_ = scratch.reserve<uint8_t>(has_windows_ ? int64_t{kBlockRows} * left_stride_ : 0,
                                        thread_count());
    sums_ = scratch.reserve<int32_t>(kBandScratchWords, thread_count());

    const int64_t column_cycles = int64_t{std::clamp(geometry_.out_pixels(), 4, kBlockRows)} *
                                  (layout_.padded_depth / kProductsPerCycle + 2);
    const int threads = threads_for(column_cycles * layout_.padded_columns * bands_);
    int groups = ceil_div(layout_.words, kGroupBytes / 4);
    if (bands_ < 4 * threads) groups = round_up(groups, threads);
    group_ = round_up(ceil_div(layout_.padded_columns, groups), kGroupUnit);
    task_cycles_ = column_cycles * std::min(group_, layout_.padded_columns);
  }

  void run(const Operands& operands) const override {
    const Epilogue epilogue = epilogue_.bind(operands);
    const Run run{layout_,
                  operands.in<uint32_t>(1),
                  {layout_.tile, *operands.in<int32_t>(2)},
                  epilogue,
                  is_float_,
                  operands.out()};
    narrow(run.form, data_, operands.in(0), geometry_.in_pixels() * geometry_.channels,
           image_.in(operands));
    parallel_for(ceil_div(layout_.padded_columns, group_) * bands_, task_cycles_,
                 [&](int begin, int end, int thread) {
                   for (int task = begin; task < end; ++task) {
                     run_task(operands, run, task, thread);
                   }
                 });
  }

 private:
  void run_task(const Operands& operands, const Run& run, int task, int thread) const {
    const int first_pixel = task % bands_ * kBlockRows;
    const Range pixels{first_pixel, std::min(first_pixel + kBlockRows, geometry_.out_pixels())};
    const uint8_t* const image = image_.in(operands);
    uint8_t* const windows = windows_.in(operands, thread);
    if (has_windows_) copy_windows(run.form, geometry_, image, pixels, windows, left_stride_);
    const int column = task / bands_ * group_;
    multiply_band(run, has_windows_ ? windows : image + first_pixel * left_stride_, left_stride_,
                  pixels, {column, std::min(column + group_, layout_.padded_columns)},
                  sums_.in(operands, thread));
  }

  Geometry geometry_;
  Layout layout_;
  DType data_;
  bool is_float_;
  bool has_windows_;
  EpilogueBinder epilogue_;
  int bands_;  // of kBlockRows pixels
  int group_ = 0;
  int left_stride_ = 0;
  int64_t task_cycles_ = 0;
  ScratchArray<uint8_t> image_;
  ScratchArray<uint8_t> windows_;
  ScratchArray<int32_t> sums_;
};

}  // namespace

ByteRows::ByteRows(int depth, int columns, int rows, Scratch& scratch)
    : layout_(*chosen_tile(), depth, columns),
      rows_(rows),
      left_(scratch.reserve<int16_t>(int64_t{rows} * depth, thread_count())),
      sums_(scratch.reserve<int32_t>(kBandScratchWords, thread_count())) {}

void ByteRows::run(const Operands& operands, int weights_input, const float* in,
                   const Epilogue& epilogue, int thread, float* out) const {
  const Run run{layout_,
                operands.in<uint32_t>(weights_input),
                {layout_.tile, *operands.in<int32_t>(weights_input + 1)},
                epilogue,
                true,
                out};
  auto* const left = reinterpret_cast<uint8_t*>(left_.in(operands, thread));
  const int stride = layout_.depth * run.form.element_bytes();
  narrow(run.form, DType::kFloat32, in, rows_ * layout_.depth, left);
  for (int row = 0; row < rows_; row += kBlockRows) {
    multiply_band(run, left + row * stride, stride, {row, std::min(row + kBlockRows, rows_)},
                  {0, layout_.padded_columns}, sums_.in(operands, thread));
  }
}

KESTREL_COLD KernelPtr prepare_byte_product(const ByteProduct& product, DType data, DType result) {
  return named(chosen_tile()->name, std::make_unique<ByteKernel>(product, data, result));
}

}  // namespace kestrel
