#include "kernels/conv/thin_transposed.h"

#include "kernels/gemm/tiles.h"
#include "runtime/parallel.h"

namespace kestrel {
namespace {

using namespace simd;

constexpr int kLargestStride = 4;
constexpr int kMostColumns = 3 * kLargestStride * kLargestStride;
// The input pixels of a task.
constexpr int kPiece = 24 * gemm::kTileRows;

// Gathers `count` runs of `length` floats, which is at least 2, that start `stride` apart.
[[gnu::noinline]] void join_runs(const float* from, int stride, int count, int length, float* to) {
  // Each vector may spill into the next run, which is written after it.
#pragma clang loop unroll(disable)
  for (; count > 1; --count, from += stride, to += length) {
    store(to, load(from));
    if (length > 4) store(to + 4, load(from + 4));
    if (length > 8) store(to + 8, load(from + 8));
  }
  copy_row(to, from, length);
}

class ThinTransposed final : public Kernel {
 public:
  KESTREL_COLD explicit ThinTransposed(const Convolution& convolution)
      : geometry_(convolution.geometry),
        product_({convolution.out_channels, geometry_.taps() * geometry_.channels}),
        epilogue_(convolution.epilogue, geometry_.channels, scratch),
        sums_(
            scratch.reserve<float>(int64_t{kPiece} * product_.panels().columns(), thread_count())) {
    packed_inputs = {{1, gemm::packing(product_.panels(), 1)}};
    table_bytes = product_.table_bytes();
  }

  KESTREL_COLD void run(const Operands& operands) const override {
    const Epilogue epilogue = epilogue_.bind(operands);
    const int columns = product_.panels().columns();
    // The product finishes its own sums, with each channel's operands repeated for every tap. Only
    // a residual or a tail has to wait until the pixels are in their order.
    const bool is_late = epilogue.residual != nullptr || epilogue.tail != nullptr;
    Epilogue early = is_late ? Epilogue{} : epilogue;
    std::array<std::array<float, kMostColumns>, 5> repeated;
    auto* vector = repeated.data();
    for (const float** part :
         {&early.bias, &early.centre, &early.scale, &early.shift, &early.slope}) {
      if (*part == nullptr) continue;
      for (int i = 0; i < columns; ++i) (*vector)[i] = (*part)[i % geometry_.channels];
      *part = (vector++)->data();
    }
    const int pieces = ceil_div(geometry_.width.out, kPiece);
    parallel_for(geometry_.batch * geometry_.height.out * pieces,
                 product_.panels().floats() * (geometry_.width.out / pieces) / 3,
                 [&](int begin, int end, int thread) {
                   for (int i = begin; i < end; ++i) {
                     run_piece(operands, early, is_late ? &epilogue : nullptr, i / pieces,
                               i % pieces * kPiece, sums_.in(operands, thread));
                   }
                 });
  }

 private:
  // `row` counts through the whole batch of the input.
  KESTREL_COLD void run_piece(const Operands& operands, const Epilogue& early, const Epilogue* late,
                              int row, int x, float* sums) const {
    const auto& [batch, channels, depth, height, width] = geometry_;
    const gemm::Panels& panels = product_.panels();
    const int count = std::min(kPiece, width.out - x);
    product_.run(operands.in<float>(0) + (row * width.out + x) * panels.depth(), count,
                 operands.in<float>(1), early, sums);
    const int length = width.size * channels;
    for (int tap = 0; tap < height.size; ++tap) {
      const int pixel = (row * height.size + tap) * width.in + x * width.size;
      float* const out = operands.out<float>() + pixel * channels;
      join_runs(sums + tap * length, panels.columns(), count, length, out);
      if (late != nullptr)
        apply_epilogue(late->from_pixel(pixel), out, count * width.size, channels);
    }
  }

  Geometry geometry_;
  gemm::DenseProduct product_;
  EpilogueBinder epilogue_;
  ScratchArray<float> sums_;
};

}  // namespace

KESTREL_COLD bool suits_thin_transposed(const Convolution& convolution) {
  const Geometry& geometry = convolution.geometry;
  const auto is_tiled = [](const Axis& axis) {
    return axis.size >= 2 && axis.size <= kLargestStride && axis.stride == axis.size &&
           axis.dilation == 1 && axis.pad == 0 && axis.trailing_pad() == 0;
  };
  return convolution.kind == ConvolutionKind::kTransposed && geometry.channels < 4 &&
         geometry.depth.in == 1 && geometry.depth.is_pointwise() && is_tiled(geometry.height) &&
         is_tiled(geometry.width) && geometry.width.out >= gemm::kTileRows;
}

KESTREL_COLD KernelPtr prepare_thin_transposed(const Convolution& convolution) {
  return named("thin transposed", std::make_unique<ThinTransposed>(convolution));
}

}  // namespace kestrel
