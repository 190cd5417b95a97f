#include "kernels/conv/bottleneck.h"

#include "kernels/conv/depthwise.h"
#include "kernels/gemm/tiles.h"
#include "runtime/parallel.h"

namespace kestrel {
namespace {

constexpr int kTallest = SlidingDepthwise::kTallestFilter;

// A 1x1 layer, a row at a time.
struct RowProduct {
  KESTREL_COLD RowProduct(const Layer& layer, int row_pixels, Kernel& kernel)
      : product({layer.convolution.geometry.channels, layer.convolution.out_channels}),
        epilogue(layer.convolution.epilogue, layer.convolution.out_channels, kernel.scratch,
                 layer.first_input),
        weights_input(layer.first_input),
        width(row_pixels) {
    kernel.packed_inputs.push_back({weights_input, gemm::packing(product.panels())});
    kernel.table_bytes += product.table_bytes();
  }

  [[nodiscard]] int64_t cycles() const {
    return product.panels().floats() * width / gemm::kProductsPerCycle;
  }

  // `row` counts through the whole batch.
  void run(const Operands& operands, const Epilogue& bound, const float* in, int row,
           float* out) const {
    product.run(in, width, operands.in<float>(weights_input), bound.from_pixel(row * width), out);
  }

  gemm::DenseProduct product;
  EpilogueBinder epilogue;
  int weights_input;
  int width;
};

// Each thread has a row for the depthwise result, and a ring of expanded rows that it keeps from
// one task to the next.
class BottleneckKernel final : public Kernel {
 public:
  KESTREL_COLD explicit BottleneckKernel(const Bottleneck& layers)
      : geometry_(layers.depthwise.convolution.geometry),
        slide_(geometry_),
        filter_input_(layers.depthwise.first_input),
        epilogue_(layers.depthwise.convolution.epilogue, geometry_.channels, scratch,
                  filter_input_),
        slot_(round_up(std::max(geometry_.width.in, geometry_.width.out) * geometry_.channels, 32) +
              16),
        ring_size_(layers.expand ? geometry_.height.size : 0),
        slots_(scratch.reserve<float>(int64_t{slot_} * (ring_size_ + 1), thread_count())),
        held_rows_(scratch.reserve<int>(kTallest, thread_count())) {
    packed_inputs.reserve(3);
    if (layers.expand) expand_.emplace(*layers.expand, geometry_.width.in, *this);
    packed_inputs.push_back({filter_input_, slide_.packing()});
    if (layers.project) project_.emplace(*layers.project, geometry_.width.out, *this);
  }

  void run(const Operands& operands) const override {
    const Epilogues epilogues{expand_ ? expand_->epilogue.bind(operands) : Epilogue{},
                              epilogue_.bind(operands),
                              project_ ? project_->epilogue.bind(operands) : Epilogue{}};
    for (int i = 0; i < thread_count(); ++i) std::fill_n(held_rows_.in(operands, i), kTallest, -1);
    const Axis& height = geometry_.height;
    const int64_t cycles = slide_.cycles_per_row() + (project_ ? project_->cycles() : 0) +
                           (expand_ ? expand_->cycles() * std::min(height.stride, height.size) : 0);
    parallel_for(geometry_.batch * height.out, cycles, [&](int begin, int end, int thread) {
      run_rows(operands, epilogues, {begin, end}, thread);
    });
  }

 private:
  struct Epilogues {
    Epilogue expand;
    Epilogue depthwise;
    Epilogue project;
  };

  void run_rows(const Operands& operands, const Epilogues& epilogues, Range out_rows,
                int thread) const {
    const auto& [batch, channels, depth, height, width] = geometry_;
    const int in_row = width.in * (expand_ ? expand_->product.panels().depth() : channels);
    const int out_row = width.out * (project_ ? project_->product.panels().columns() : channels);
    float* const slots = slots_.in(operands, thread);
    int* const held = held_rows_.in(operands, thread);
    const auto input_row = [&](int row) -> const float* {
      const float* in = operands.in<float>(0) + row * in_row;
      if (!expand_) return in;
      const int place = row % ring_size_;
      float* const expanded = slots + (place + 1) * slot_;
      if (std::exchange(held[place], row) != row) {
        expand_->run(operands, epilogues.expand, in, row, expanded);
      }
      return expanded;
    };
    for (int row = out_rows.begin; row < out_rows.end; ++row) {
      const int y = row % height.out;
      const Range taps = height.taps(y);
      SlidingDepthwise::Rows rows;
      for (int i = 0; i < taps.size(); ++i) {
        rows[i] = input_row(row / height.out * height.in + height.position(y, taps.begin + i));
      }
      float* const result = operands.out<float>() + row * out_row;
      slide_.run_row(rows, y, operands.in<float>(filter_input_),
                     epilogues.depthwise.from_pixel(row * width.out), project_ ? slots : result);
      if (project_) project_->run(operands, epilogues.project, slots, row, result);
    }
  }

  Geometry geometry_;
  SlidingDepthwise slide_;
  int filter_input_;
  EpilogueBinder epilogue_;
  int slot_;  // the floats from one row to the next
  int ring_size_;
  ScratchArray<float> slots_;
  ScratchArray<int> held_rows_;
  std::optional<RowProduct> expand_;
  std::optional<RowProduct> project_;
};

}  // namespace

bool suits_bottleneck(const Geometry& geometry, int out_channels, int outer_channels) {
  // Each row reads all weights, and fills few tiles if it is short.
  return SlidingDepthwise::suits(geometry, out_channels) && geometry.height.dilation == 1 &&
         geometry.width.out >= 2 * gemm::kTileRows && geometry.height.out >= 8 &&
         int64_t{out_channels} * outer_channels <= 48 << 10;
}

KESTREL_COLD KernelPtr prepare_bottleneck(const Bottleneck& bottleneck) {
  return named("row by row", std::make_unique<BottleneckKernel>(bottleneck));
}

}  // namespace kestrel
