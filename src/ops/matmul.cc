#include "ops/matmul.h"

#include "graph/record.h"
#include "graph/views.h"
#include "kernels/gemm/matmul.h"
#include "ops/abi.h"

namespace kestrel {
namespace {

Tensor transpose_matrices(const Tensor& x) {
  Dims order;
  for (int axis = 0; axis < x.rank(); ++axis) order.push_back(axis);
  std::swap(order[x.rank() - 2], order.back());
  return transpose(x, order);
}

Tensor matrices_arg(kestrel_tensor handle, const char* name, bool transposed) {
  const Tensor& x = tensor_arg(handle, name, {DType::kFloat32, DType::kInt32});
  if (x.rank() < 2) fail("%s is %s, but must have rank 2 or more.", name, text(x.shape).data());
  return transposed ? transpose_matrices(x) : x;
}

}  // namespace

Tensor matmul(const Tensor& a, const Tensor& b) {
  Matmul product{.rows = a.shape[a.rank() - 2], .depth = a.shape.back(), .columns = b.shape.back()};
  if (b.shape[b.rank() - 2] != product.depth) {
    fail("the inner shapes (%d) and (%d) of %s and %s must match.", product.depth,
         b.shape[b.rank() - 2], text(a.shape).data(), text(b.shape).data());
  }
  const Shape a_batch = a.shape.slice(0, a.rank() - 2);
  const Shape b_batch = b.shape.slice(0, b.rank() - 2);
  const Shape batch = broadcast(a_batch, b_batch);
  Shape shape = batch;
  shape.push_back(product.rows);
  shape.push_back(product.columns);
  if (checked_count(shape, a.dtype()) == 0 || product.depth == 0) return fill(a.dtype(), shape, 0);

  const Dims a_strides = broadcast_strides(a_batch, batch);
  const Dims b_strides = broadcast_strides(b_batch, batch);
  for (int axis = 0; axis < batch.size(); ++axis) {
    product.batch.add(batch[axis], {a_strides[axis], b_strides[axis]});
  }
  if (a.dtype() == DType::kInt32) {
    return defer(DType::kInt32, shape, {a, b}, [product](Inputs in, void* out) {
      matmul(product, in[0].data<int32_t>(), in[1].data<int32_t>(), static_cast<int32_t*>(out));
    });
  }

  // Packing undoes a pending transposition for free, and is then kept with the original.
  Tensor right = b;
  if (const View view = view_of(b); !is_dense(view)) {
    Tensor flipped = transpose_matrices(b);
    product.transposed = flipped.value.get() == view.source.value.get();
    if (product.transposed) right = std::move(flipped);
  }
  const bool shared = b_batch.product() == 1;
  return defer_product(shape, {a, right},
                       [product, shared](Inputs in, const Epilogue& epilogue, float* out) {
                         const float* left = in[0].data<float>();
                         if (shared) {
                           matmul(product, left, in[1].value->weights(), epilogue, out);
                         } else {
                           matmul(product, left, in[1].data<float>(), epilogue, out);
                         }
                       });
}

}  // namespace kestrel

kestrel_status kestrel_matmul(kestrel_tensor a, kestrel_tensor b, bool transpose_a,
                              bool transpose_b, kestrel_tensor* out) {
  using namespace kestrel;
  return produce(__func__, out, [&] {
    const Tensor left = matrices_arg(a, "a", transpose_a);
    const Tensor right = matrices_arg(b, "b", transpose_b);
    require_same_dtype(right, "b", left, "a");
    return matmul(left, right);
  });
}
