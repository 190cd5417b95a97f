#include "kernels/bytes/product.h"

#include "kernels/bytes/band.h"
#include "kernels/bytes/depthwise.h"
#include "runtime/parallel.h"

namespace kestrel {
namespace {

using namespace bytes;

// The weights of a group of columns stay in the second-level cache while the rows pass by.
constexpr int kGroupBytes = 192 << 10;
constexpr int kGroupUnit = 32;
constexpr int kProductsPerCycle = 16;

class DenseKernel final : public Kernel {
 public:
  KESTREL_COLD explicit DenseKernel(const ByteProduct& product)
      : geometry_(product.geometry),
        bands_(product, *this, 1),
        has_windows_(!geometry_.height.is_pointwise() || !geometry_.width.is_pointwise()),
        band_count_(ceil_div(geometry_.out_pixels(), kBlockRows)) {
    const Layout& layout = bands_.layout;
    const LeftForm form(layout.tile, product.dtypes.data, 0);
    if (has_windows_) {
      const int64_t image = int64_t{geometry_.in_pixels()} * geometry_.channels;
      left_stride_ = checked_size(int64_t{form.element_bytes()} * layout.padded_depth);
      image_ = scratch.reserve<uint8_t>(
          form.is_as_stored() ? 0 : checked_size(form.element_bytes() * image));
      windows_ = scratch.reserve<uint8_t>(int64_t{kBlockRows} * left_stride_, thread_count());
    }
    const int64_t column_cycles = int64_t{std::clamp(geometry_.out_pixels(), 4, kBlockRows)} *
                                  (layout.padded_depth / kProductsPerCycle + 2);
    const int threads = threads_for(column_cycles * layout.padded_columns * band_count_);
    int groups = ceil_div(layout.words, kGroupBytes / 4);
    if (band_count_ < 4 * threads) groups = round_up(groups, threads);
    group_ = round_up(ceil_div(layout.padded_columns, groups), kGroupUnit);
    task_cycles_ = column_cycles * std::min(group_, layout.padded_columns);
  }

  void run(const Operands& operands) const override {
    const Bands::Run run = bands_.bind(operands);
    const uint8_t* const data =
        has_windows_ ? image_for(operands, run.form) : operands.in<uint8_t>(0);
    parallel_for(ceil_div(bands_.layout.padded_columns, group_) * band_count_, task_cycles_,
                 [&](int begin, int end, int thread) {
                   for (int task = begin; task < end; ++task) {
                     run_task(operands, run, data, task, thread);
                   }
                 });
  }

 private:
  // Windows overlap, so their image is converted once.
  [[nodiscard]] const uint8_t* image_for(const Operands& operands, LeftForm form) const {
    if (form.is_as_stored()) return operands.in<uint8_t>(0);
    constexpr int kRun = 4096;
    const int count = geometry_.in_pixels() * geometry_.channels;
    parallel_for(ceil_div(count, kRun), kRun / 8, [&](int begin, int end, int) {
      const int first = begin * kRun;
      convert(form, operands.in<uint8_t>(0) + first, std::min(count - first, (end - begin) * kRun),
              image_.in(operands) + first * form.element_bytes());
    });
    return image_.in(operands);
  }

  void run_task(const Operands& operands, const Bands::Run& run, const uint8_t* data, int task,
                int thread) const {
    const int first_pixel = task % band_count_ * kBlockRows;
    const Range pixels{first_pixel, std::min(first_pixel + kBlockRows, geometry_.out_pixels())};
    const int column = task / band_count_ * group_;
    const Range columns{column, std::min(column + group_, bands_.layout.padded_columns)};
    if (!has_windows_) {
      return bands_.multiply_stored(operands, run, data + first_pixel * geometry_.channels, pixels,
                                    columns, thread);
    }
    uint8_t* const windows = windows_.in(operands, thread);
    copy_windows(run.form, geometry_, data, pixels, windows, left_stride_);
    bands_.multiply(operands, run, windows, left_stride_, pixels, columns, thread);
  }

  Geometry geometry_;
  Bands bands_;
  bool has_windows_;
  int band_count_;  // of kBlockRows pixels
  int group_ = 0;
  int left_stride_ = 0;
  int64_t task_cycles_ = 0;
  ScratchArray<uint8_t> image_;
  ScratchArray<uint8_t> windows_;
};

class DepthwiseKernel final : public Kernel {
 public:
  KESTREL_COLD explicit DepthwiseKernel(const ByteProduct& product)
      : depthwise_(product, scratch, 1) {}

  void run(const Operands& operands) const override {
    const Depthwise::Run run = depthwise_.bind(operands);
    const Geometry& g = depthwise_.geometry;
    const int row_bytes = g.width.in * g.channels;
    const int pieces = ceil_div(g.width.out, kPiece);
    const int64_t cycles = depthwise_.cycles_per_pixel() * std::min(g.width.out, kPiece);
    parallel_for(g.batch * g.height.out * pieces, cycles, [&](int begin, int end, int thread) {
      for (int task = begin; task < end; ++task) {
        const int row = task / pieces;
        const int x = task % pieces * kPiece;
        const uint8_t* const image =
            operands.in<uint8_t>(0) + row / g.height.out * g.height.in * row_bytes;
        depthwise_.run_row(
            operands, run, [&](int y) { return image + y * row_bytes; }, row % g.height.out,
            {x, std::min(x + kPiece, g.width.out)}, row * g.width.out, thread);
      }
    });
  }

 private:
  // Of a row, which may be too long to wait for.
  static constexpr int kPiece = 10 * kBlockRows;

  Depthwise depthwise_;
};

}  // namespace

KESTREL_COLD KernelPtr prepare_byte_product(const ByteProduct& product) {
  if (product.is_depthwise) return named("bytes", std::make_unique<DepthwiseKernel>(product));
  return named(chosen_tile()->name, std::make_unique<DenseKernel>(product));
}

}  // namespace kestrel
