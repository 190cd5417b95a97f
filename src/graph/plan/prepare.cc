// One function for each op code.
#include "graph/plan/prepare.h"

#include "graph/record/strides.h"
#include "kernels/bytes/images.h"
#include "kernels/bytes/quantize.h"
#include "kernels/fft.h"
#include "kernels/gemm/matmul.h"
#include "kernels/gemm/panels.h"
#include "kernels/generate.h"
#include "kernels/growing.h"
#include "kernels/image/pixels.h"
#include "kernels/index/elements.h"
#include "kernels/index/slices.h"
#include "kernels/index/sorting.h"
#include "kernels/index/sums.h"
#include "kernels/plain.h"
#include "kernels/window/convolution_gradients.h"

namespace kestrel {
namespace {

DType input_dtype(const Vertex& v, int index = 0) { return v.inputs[index].source->dtype; }
int input_count(const Vertex& v, int index = 0) { return v.inputs[index].source->count; }

// The first input, seen from its last axis.
AxisView rows_of(const Vertex& v) {
  return AxisView::of(v.inputs[0].shape, v.inputs[0].shape.size() - 1);
}

std::span<const int32_t> indices_in(const Operands& io, int input, int count) {
  return {io.in<int32_t>(input), static_cast<size_t>(count)};
}

// ---- Moving elements ----

// Copies what `placement` finds in input 0, as a dense tensor of `shape`.
auto copier(const Vertex& v, const Placement& placement) {
  return [size = size_of(v.dtype), shape = v.shape, placement](const Operands& io) {
    copy_strided(size, shape, io.in<std::byte>(0) + placement.offset * size, placement.strides,
                 io.out(), dense_strides(shape));
  };
}

KernelPtr kernel_for(const op::View& view, const Vertex& v) {
  return make_kernel(copier(v, placement_of(view, v.inputs[0].strided())));
}

KernelPtr kernel_for(const op::Pad& pad, const Vertex& v) {
  return make_kernel([pad, size = size_of(v.dtype), shape = v.shape, inner = v.inputs[0].shape,
                      placement = v.inputs[0].strided()](const Operands& io) {
    copy_padded(size, inner, io.in<std::byte>(0) + placement.offset * size, placement.strides,
                io.out(), shape, pad.before, pad.value);
  });
}

KernelPtr kernel_for(const op::MirrorPad& pad, const Vertex& v) {
  return make_kernel([pad, size = size_of(v.dtype), shape = v.shape,
                      inner = v.inputs[0].shape](const Operands& io) {
    copy_mirrored(size, inner, io.in(0), io.out(), shape, pad.before, pad.repeats_edge ? 0 : 1);
  });
}

KernelPtr kernel_for(const op::Concat& concat, const Vertex& v) {
  std::vector<JoinedPart> parts;
  parts.reserve(v.inputs.size());
  for (const Edge& edge : v.inputs) parts.push_back({edge.shape[concat.axis], edge.strided()});
  return make_kernel([concat, size = size_of(v.dtype), shape = v.shape,
                      parts = std::move(parts)](const Operands& io) {
    copy_joined(size, io.inputs, parts, concat.axis, io.out(), shape);
  });
}

// ---- Indices ----

KernelPtr kernel_for(const op::CheckIndices& check, const Vertex& v) {
  return prepare_index_check(check.bounds, input_dtype(v), v.count);
}

KernelPtr kernel_for(const op::SliceNumbers& numbers, const Vertex& v) {
  return make_kernel([numbers, count = v.count](const Operands& io) {
    number_slices(numbers.shape, io.in<int32_t>(0), count, io.out<int32_t>());
  });
}

KernelPtr kernel_for(const op::ElementNumbers& numbers, const Vertex& v) {
  return make_kernel([numbers, picked = v.shape](const Operands& io) {
    number_elements(numbers.shape, picked, numbers.axis, io.in<int32_t>(0), io.out<int32_t>());
  });
}

KernelPtr kernel_for(const op::Gather& gather, const Vertex& v) {
  AxisView slices = AxisView::of(v.inputs[0].shape, gather.axis);
  slices.inner *= size_of(v.dtype);
  const Shape& indices = v.inputs[1].shape;
  const int batches = indices.slice(0, gather.batch_axes).product();
  return make_kernel([slices, batches, count = indices.product() / batches](const Operands& io) {
    gather_slices(slices, io.in(0), io.in<int32_t>(1), batches, count, io.out());
  });
}

KernelPtr kernel_for(const op::PackedGather& /*gather*/, const Vertex& v) {
  const int rows = v.inputs[0].shape[0];
  return gemm::prepare_row_gather(rows, input_count(v) / rows * size_of(v.dtype) / 4,
                                  input_count(v, 1));
}

KernelPtr kernel_for(const op::Scatter& scatter, const Vertex& v) {
  const DType dtype = v.dtype;
  const int count = input_count(v, 1);
  const int limit = v.count / scatter.slice_size;
  const bool adds = scatter.combines && scatter.reduction == Reduction::kSum && size_of(dtype) == 4;
  Scratch scratch;
  const SliceAdder adder(dtype, adds ? count : 0, limit, scatter.slice_size, scratch);
  const auto run = [=, copy_base = copier(v, v.inputs[0].strided())](const Operands& io) {
    copy_base(io);
    const std::span numbers = indices_in(io, 1, count);
    if (adds) {
      const int32_t* picks = io.inputs.size() > 3 ? io.in<int32_t>(3) : nullptr;
      adder.add(io, numbers.data(), io.in(2), picks, io.out());
    } else if (!scatter.combines) {
      put_slices(numbers, scatter.slice_size * size_of(dtype), io.in(2), io.out());
    } else if (size_of(dtype) == 4) {
      combine_elements(scatter.reduction, dtype, numbers, io.in(2), io.out());
    } else {
      scatter_plainly(combiner_of(scatter.reduction, dtype), numbers, limit, scatter.slice_size,
                      io.in<uint64_t>(2), io.out<uint64_t>());
    }
  };
  return make_kernel(run, scratch);
}

KernelPtr kernel_for(const op::Bincount& /*count*/, const Vertex& v) {
  const AxisView rows = rows_of(v);
  return prepare_bincount(v.dtype, rows.outer, rows.size, v.shape.back(), input_count(v, 1) > 0);
}

KernelPtr kernel_for(const op::OneHot& hot, const Vertex& v) {
  return make_kernel([hot, count = input_count(v), depth = v.shape.back(),
                      size = size_of(v.dtype)](const Operands& io) {
    write_one_hot(indices_in(io, 0, count), depth, size, hot.on, hot.off, io.out());
  });
}

KernelPtr kernel_for(const op::Sequence& sequence, const Vertex& v) {
  return make_kernel([sequence, dtype = v.dtype, count = v.count](const Operands& io) {
    write_range(dtype, sequence.start, sequence.increment, count, io.out());
  });
}

// ---- Arithmetic ----

// The last inputs of `v`, one for each target.
std::vector<BroadcastInput> broadcast_inputs(const Vertex& v, std::span<const Shape> targets) {
  std::vector<BroadcastInput> inputs;
  inputs.reserve(targets.size());
  for (const Edge& edge : std::span(v.inputs).last(targets.size())) {
    inputs.push_back({edge.source->dtype, edge.shape, targets[inputs.size()]});
  }
  return inputs;
}

KernelPtr kernel_for(const op::Elementwise& elementwise, const Vertex& v) {
  Formula formula{{{elementwise.code}}};
  for (int i = 0; i < std::ssize(v.inputs); ++i) {
    formula.terms[0].arguments[i] = {Formula::Source::kInput, i};
  }
  const std::array targets{v.shape, v.shape, v.shape};
  return prepare_pass(formula, broadcast_inputs(v, std::span(targets).first(v.inputs.size())));
}

KernelPtr kernel_for(const op::ElementwiseGroup& group, const Vertex& v) {
  return prepare_pass(group.formula, broadcast_inputs(v, group.targets));
}

KernelPtr kernel_for(const op::Reduce& reduce, const Vertex& v) {
  return prepare_reduction(reduce.reduction, v.dtype, v.inputs[0].shape, v.shape, reduce.as_rows);
}

KernelPtr kernel_for(const op::ScanAxis& scan, const Vertex& v) {
  return make_kernel(
      [scan, dtype = v.dtype, axis = AxisView::of(v.shape, scan.axis)](const Operands& io) {
        scan_axis(scan.scan, dtype, axis, io.in(0), io.out());
      });
}

KernelPtr kernel_for(const op::IndexOfExtreme& extreme, const Vertex& v) {
  return make_kernel([extreme, dtype = input_dtype(v),
                      axis = AxisView::of(v.inputs[0].shape, extreme.axis)](const Operands& io) {
    find_extreme(dtype, axis, extreme.minimum, io.in(0), io.out<int32_t>());
  });
}

KernelPtr kernel_for(const op::SumOfSquares& /*sum*/, const Vertex& v) {
  return prepare_sum_of_squares(v.count, v.inputs[0].shape.back(), v.inputs.size() > 1);
}

KernelPtr kernel_for(const Norm& norm, const Vertex& v) {
  return prepare_norm(norm, v.count / v.shape.back(), v.shape.back());
}

Matmul matmul_of(const Shape& a, const Shape& b, bool is_transposed, const Shape& result) {
  const auto batch_of = [](const Shape& shape) { return shape.slice(0, shape.size() - 2); };
  const Shape batch = batch_of(result);
  const Dims left = broadcast_strides(batch_of(a), batch);
  const Dims right = broadcast_strides(batch_of(b), batch);
  Matmul matmul{.rows = result[batch.size()],
                .depth = a.back(),
                .columns = result.back(),
                .transposed = is_transposed};
  for (int axis = 0; axis < batch.size(); ++axis) {
    matmul.batch.add(batch[axis], {left[axis], right[axis]});
  }
  return matmul;
}

KernelPtr kernel_for(const op::MatrixProduct& product, const Vertex& v) {
  Matmul matmul =
      matmul_of(v.inputs[0].shape, v.inputs[1].shape, product.right_is_transposed, v.shape);
  matmul.epilogue = product.epilogue;
  return prepare_matmul(matmul, v.dtype);
}

KernelPtr kernel_for(const op::PackedProduct& /*product*/, const Vertex& v) {
  const Shape& table = v.inputs[1].shape;
  KernelPtr kernel = prepare_matmul(matmul_of(v.inputs[0].shape, table, true, v.shape), v.dtype);
  kernel->packed_inputs = {{1, gemm::row_packing(table[0], table[1])}};
  return kernel;
}

// Keys and values that have just grown are read in that form.
KernelPtr kernel_for(const op::Attention& attention, const Vertex& v) {
  Attending attending = attention.attending;
  std::vector<PackedInput> forms;
  for (int input = 1; input < attending.matrix_inputs(); ++input) {
    const Vertex& source = *v.inputs[input].source;
    const auto* append = source.as<op::Append>();
    if (append == nullptr && source.dtype == DType::kFloat32) continue;
    const GrowingRows form = append != nullptr
                                 ? GrowingRows::of(source.dtype, source.shape, append->axis)
                                 : GrowingRows::of(source.dtype, v.inputs[input].shape, 2);
    if (form.relocate(attending.at(input))) {
      forms.push_back({input, form.packing()});
    }
  }
  KernelPtr kernel = prepare_attention(attending, attention.terms.formula,
                                       broadcast_inputs(v, attention.terms.targets));
  kernel->packed_inputs = std::move(forms);
  return kernel;
}

KernelPtr kernel_for(const op::Append& append, const Vertex& v) {
  return prepare_append(GrowingRows::of(v.dtype, v.shape, append.axis),
                        v.inputs.size() > 1 ? v.inputs[1].shape[append.axis] : 0);
}

KernelPtr kernel_for(const Rotary& rotary, const Vertex& v) {
  return prepare_rotary(rotary, v.shape);
}

KernelPtr kernel_for(const op::Recurrent& recurrent, const Vertex& v) {
  return prepare_recurrence(recurrent.cell, {v.shape[0], v.shape[1], v.shape[2],
                                             input_count(v, 3) > 0, input_count(v, 4) > 0});
}

// ---- Quantization ----

KernelPtr kernel_for(const op::FitQuantization& /*fit*/, const Vertex& v) {
  return bytes::prepare_fit(input_count(v));
}

KernelPtr kernel_for(const op::Quantize& /*quantize*/, const Vertex& v) {
  return bytes::prepare_quantization(v.dtype, v.count);
}

KernelPtr kernel_for(const op::Requantize& requantize, const Vertex& v) {
  const int columns = input_count(v, 1);
  return bytes::prepare_requantization(v.dtype, requantize.clamp, v.count / columns, columns);
}

KernelPtr kernel_for(const op::LookUp& /*look_up*/, const Vertex& v) {
  return prepare_lookup(v.count);
}

KernelPtr kernel_for(const BytePair& pair, const Vertex& v) {
  return prepare_byte_pair(pair, v.dtype, v.count);
}

KernelPtr kernel_for(const BlockProduct& product, const Vertex& v) {
  return prepare_block_product(product, v.count / product.columns);
}

// ---- Along the last axis ----

KernelPtr kernel_for(const op::Softmax& /*softmax*/, const Vertex& v) {
  return make_kernel([rows = rows_of(v)](const Operands& io) {
    softmax_rows(rows.outer, rows.size, io.in<float>(0), io.out<float>());
  });
}

KernelPtr kernel_for(const op::NeighbourSum& sum, const Vertex& v) {
  return make_kernel([sum, rows = rows_of(v)](const Operands& io) {
    sum_neighbours(rows.outer, rows.size, sum.radius, io.in<float>(0), io.out<float>());
  });
}

KernelPtr kernel_for(const op::Fft& fft, const Vertex& v) {
  return prepare_fft(rows_of(v).outer, v.shape.back(), fft.inverse);
}

KernelPtr kernel_for(const op::TopIndices& /*top*/, const Vertex& v) {
  const AxisView rows = rows_of(v);
  return prepare_top_indices(input_dtype(v), rows.outer, rows.size, v.shape.back());
}

KernelPtr kernel_for(const op::SearchSorted& search, const Vertex& v) {
  return make_kernel([search, dtype = input_dtype(v), rows = rows_of(v),
                      count = v.shape.back()](const Operands& io) {
    search_rows(dtype, rows.outer, rows.size, count, search.right, io.in(0), io.in(1),
                io.out<int32_t>());
  });
}

KernelPtr kernel_for(const op::Multinomial& draws, const Vertex& v) {
  return prepare_draws(v.shape[0], v.inputs[0].shape[1], v.shape[1], draws.seed);
}

// ---- Images ----

KernelPtr kernel_for(const op::Resize& resize, const Vertex& v) {
  if (is_byte(v.dtype)) return bytes::prepare_resize(resize.resizing, v.dtype);
  return prepare_resize(resize.resizing);
}

KernelPtr kernel_for(const op::ResizeGradient& gradient, const Vertex& /*v*/) {
  return prepare_resize_gradient(gradient.resizing);
}

KernelPtr kernel_for(const op::Crop& crop, const Vertex& /*v*/) {
  return prepare_crop(crop.sampling, crop.fill_value);
}

KernelPtr kernel_for(const op::Project& project, const Vertex& v) {
  return make_kernel([project, is_shared = input_count(v, 1) == 8](const Operands& io) {
    project_images(project.sampling, project.border, io.in<float>(1), is_shared, io.in<float>(0),
                   io.in<float>(2), io.out<float>());
  });
}

KernelPtr kernel_for(const op::Rotate& rotate, const Vertex& /*v*/) {
  return make_kernel([rotate](const Operands& io) {
    rotate_images(rotate.sampling, rotate.radians, rotate.centre, io.in<float>(0), io.in<float>(1),
                  io.out<float>());
  });
}

KernelPtr kernel_for(const op::GridSample& grid, const Vertex& /*v*/) {
  return make_kernel([grid](const Operands& io) {
    sample_grid(grid.sampling, grid.filter, grid.border, grid.align_corners, io.in<float>(0),
                io.in<float>(1), io.out<float>());
  });
}

KernelPtr kernel_for(const op::PackRgba& pack, const Vertex& v) {
  return make_kernel([pack, dtype = input_dtype(v), pixels = v.count,
                      channels = input_count(v) / v.count](const Operands& io) {
    dtype == DType::kFloat32
        ? pack_rgba(io.in<float>(0), pixels, channels, pack.alpha, io.out<uint32_t>())
        : pack_rgba(io.in<int32_t>(0), pixels, channels, pack.alpha, io.out<uint32_t>());
  });
}

// ---- Windows ----

KernelPtr kernel_for(const Convolution& convolution, const Vertex& /*v*/) {
  return prepare_convolution(convolution);
}

KernelPtr kernel_for(const ByteProduct& product, const Vertex& /*v*/) {
  return prepare_byte_product(product);
}

KernelPtr kernel_for(const op::RowByRow& rows, const Vertex& /*v*/) {
  const std::vector<Layer>& layers = rows.layers;
  const size_t middle = layers[0].convolution.kind == ConvolutionKind::kDepthwise ? 0 : 1;
  return prepare_bottleneck(
      {middle > 0 ? std::optional(layers[0]) : std::nullopt, layers[middle],
       middle + 1 < layers.size() ? std::optional(layers.back()) : std::nullopt});
}

KernelPtr kernel_for(const ByteBottleneck& bottleneck, const Vertex& /*v*/) {
  return prepare_byte_bottleneck(bottleneck);
}

KernelPtr kernel_for(const Pooling& pooling, const Vertex& v) {
  if (is_byte(v.dtype)) return bytes::prepare_max_pooling(pooling.geometry, v.dtype);
  return prepare_pooling(pooling, v.dtype);
}

KernelPtr kernel_for(const op::Dilation& dilation, const Vertex& v) {
  return prepare_dilation(dilation.geometry, v.dtype);
}

KernelPtr kernel_for(const op::Winners& winners, const Vertex& v) {
  return prepare_winners(winners.geometry, input_dtype(v), winners.include_batch);
}

KernelPtr kernel_for(const op::ToWinners& spread, const Vertex& v) {
  return prepare_winner_gradient(spread.gradient, spread.geometry, input_dtype(v, 1));
}

KernelPtr kernel_for(const op::MeanPoolGradient& gradient, const Vertex& /*v*/) {
  return prepare_mean_pooling_gradient(gradient.geometry);
}

KernelPtr kernel_for(const op::FilterGradient& gradient, const Vertex& v) {
  return gradient.is_depthwise ? prepare_depthwise_filter_gradient(gradient.geometry)
                               : prepare_filter_gradient(gradient.geometry, v.shape.back());
}

KernelPtr kernel_for(const op::DepthwiseInputGradient& gradient, const Vertex& /*v*/) {
  return prepare_depthwise_input_gradient(gradient.geometry);
}

// These have no kernel of their own.
KernelPtr kernel_for(const op::Call& /*call*/, const Vertex& /*v*/) { return nullptr; }
KernelPtr kernel_for(const op::LaterResult& /*result*/, const Vertex& /*v*/) { return nullptr; }

}  // namespace

KernelPtr prepare(const Vertex& vertex) {
  return std::visit([&](const auto& op) { return kernel_for(op, vertex); }, *vertex.op);
}

}  // namespace kestrel
