// One function for each op code.
#include "graph/prepare.h"

#include "graph/strides.h"
#include "kernels/attention.h"
#include "kernels/elementwise/program.h"
#include "kernels/gemm/matmul.h"
#include "kernels/index/slices.h"
#include "kernels/index/sums.h"

namespace kestrel {
namespace {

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

KernelPtr kernel_for(const op::Concat& concat, const Vertex& v) {
  std::vector<JoinedPart> parts;
  parts.reserve(v.inputs.size());
  for (const Edge& edge : v.inputs) parts.push_back({edge.shape[concat.axis], edge.strided()});
  return make_kernel([concat, size = size_of(v.dtype), shape = v.shape,
                      parts = std::move(parts)](const Operands& io) {
    copy_joined(size, io.inputs, parts, concat.axis, io.out(), shape);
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

KernelPtr kernel_for(const op::Scatter& scatter, const Vertex& v) {
  const auto copy_base = copier(v, v.inputs[0].strided());
  const int count = v.inputs[1].source->count;
  if (!scatter.add) {
    return make_kernel([=, bytes = scatter.slice_size * size_of(v.dtype)](const Operands& io) {
      copy_base(io);
      put_slices({io.in<int32_t>(1), static_cast<size_t>(count)}, bytes, io.in(2), io.out());
    });
  }
  Scratch scratch;
  const SliceAdder adder(v.dtype, count, v.count / scatter.slice_size, scatter.slice_size, scratch);
  const auto add = [=](const Operands& io) {
    copy_base(io);
    const int32_t* picks = io.inputs.size() > 3 ? io.in<int32_t>(3) : nullptr;
    adder.add(io, io.in<int32_t>(1), io.in(2), picks, io.out());
  };
  return make_kernel(add, scratch);
}

KernelPtr kernel_for(const op::Elementwise& elementwise, const Vertex& v) {
  auto program = std::make_unique<Program>(v.count);
  std::array<Program::Term, 3> arguments{};
  for (int i = 0; i < std::ssize(v.inputs); ++i) {
    arguments[i] = program->operand(i, v.inputs[i].source->dtype, v.inputs[i].shape, v.shape);
  }
  program->apply(op_of(elementwise.code), arguments);
  return resumable("one pass", std::move(program));
}

KernelPtr kernel_for(const op::ElementwiseGroup& group, const Vertex& v) {
  auto program = std::make_unique<Program>(v.count);
  std::array<Program::Term, Program::kMaxOps> results{};
  auto* result = results.data();
  for (const auto& [code, shape, numbers] : group.members) {
    std::array<Program::Term, 3> arguments{};
    auto* argument = arguments.data();
    for (const int i : numbers) {
      *argument++ = i >= std::ssize(v.inputs)
                        ? results[i - v.inputs.size()]
                        : program->operand(i, v.inputs[i].source->dtype, v.inputs[i].shape, shape);
    }
    *result++ = program->apply(op_of(code), arguments);
  }
  return resumable("one pass", std::move(program));
}

KernelPtr kernel_for(const op::Reduce& reduce, const Vertex& v) {
  return prepare_reduction(reduce.reduction, v.dtype, v.inputs[0].shape, v.shape);
}

KernelPtr kernel_for(const op::Softmax& /*softmax*/, const Vertex& v) {
  return make_kernel([columns = v.shape.back(), count = v.count](const Operands& io) {
    softmax_rows(count / columns, columns, io.in<float>(0), io.out<float>());
  });
}

KernelPtr kernel_for(const op::SumOfSquares& /*sum*/, const Vertex& v) {
  return prepare_sum_of_squares(v.count, v.inputs[0].shape.back(), v.inputs.size() > 1);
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

KernelPtr kernel_for(const op::Attention& attention, const Vertex& v) {
  std::vector<ScoreTerm> terms;
  for (const auto& [code, shape, arguments] : attention.terms) {
    ScoreTerm& term = terms.emplace_back(op_of(code).loop);
    for (const int input : arguments) {
      ScoreTerm::Operand& operand = term.operands.emplace_back(input);
      if (input < 0) continue;
      const Dims strides = broadcast_strides(v.inputs[input].shape, shape);
      operand.element_size = size_of(v.inputs[input].source->dtype);
      operand.is_constant_in_row = strides.back() == 0;
      for (int axis = 0; axis + 1 < shape.size(); ++axis) {
        operand.rows.add(shape[axis], {strides[axis]});
      }
    }
  }
  return prepare_attention(
      matmul_of(v.inputs[0].shape, v.inputs[1].shape, attention.keys_are_transposed,
                attention.scores),
      std::move(terms),
      matmul_of(attention.weights, v.inputs[2].shape, attention.values_are_transposed, v.shape));
}

KernelPtr kernel_for(const Convolution& convolution, const Vertex& /*v*/) {
  return prepare_convolution(convolution);
}

KernelPtr kernel_for(const ByteProduct& product, const Vertex& v) {
  return prepare_byte_product(product, v.inputs[0].source->dtype, v.dtype);
}

KernelPtr kernel_for(const op::RowByRow& rows, const Vertex& /*v*/) {
  const std::vector<Layer>& layers = rows.layers;
  const size_t middle = layers[0].convolution.kind == ConvolutionKind::kDepthwise ? 0 : 1;
  return prepare_bottleneck(
      {middle > 0 ? std::optional(layers[0]) : std::nullopt, layers[middle],
       middle + 1 < layers.size() ? std::optional(layers.back()) : std::nullopt});
}

KernelPtr kernel_for(const Pooling& pooling, const Vertex& v) {
  return prepare_pooling(pooling, v.dtype);
}

KernelPtr kernel_for(const op::Opaque& opaque, const Vertex& /*v*/) { return opaque.prepare(); }

}  // namespace

KernelPtr prepare(const Vertex& vertex) {
  KernelPtr kernel = std::visit([&](const auto& op) { return kernel_for(op, vertex); }, *vertex.op);
  // These do nothing outside their parallel loops.
  kernel->is_resumable |= vertex.as<op::View>() || vertex.as<op::Pad>() ||
                          vertex.as<op::Concat>() || vertex.as<op::Gather>() ||
                          vertex.as<op::Softmax>();
  return kernel;
}

}  // namespace kestrel
