#include "ops/matmul.h"

#include "graph/record/record.h"
#include "ops/abi.h"
#include "ops/elementwise.h"
#include "ops/indexing.h"

namespace kestrel {
namespace {

Tensor matrices_arg(kestrel_tensor handle, const char* name, bool transposed) {
  const Tensor& x = real_arg(handle, name);
  if (x.rank() < 2) fail("%s is %s, but must have rank 2 or more.", name, text(x.shape).data());
  return transposed ? transpose(x, matrix_transposition(x.rank())) : x;
}

// The last rows of such a table fill no panel, so they are gathered for a product of their own.
Tensor times_packed_rows(const Tensor& a, const Tensor& table) {
  const int whole = table.shape[0] & -8;
  const Tensor rest = record(DType::kInt32, {table.shape[0] - whole},
                             op::Sequence{static_cast<double>(whole), 1}, {});
  return concat({record(a.dtype(), {a.shape[0], whole}, op::PackedProduct{}, {a, table}),
                 matmul(a, transpose(gather(table, rest, 0, 0), {1, 0}))},
                1);
}

}  // namespace

Tensor matmul(const Tensor& a, const Tensor& b) {
  const int depth = a.shape.back();
  if (b.shape[b.rank() - 2] != depth) {
    fail("the inner shapes (%d) and (%d) of %s and %s must match.", depth, b.shape[b.rank() - 2],
         text(a.shape).data(), text(b.shape).data());
  }
  const Shape batch = broadcast(a.shape.slice(0, a.rank() - 2), b.shape.slice(0, b.rank() - 2));
  const Shape shape = joined(batch, {a.shape[a.rank() - 2], b.shape.back()});
  if (depth == 0) return fill(a.dtype(), shape, 0);
  const DType dtype = arithmetic_of(a.dtype());
  return cast(record(dtype, shape, op::MatrixProduct{}, {widened(a), widened(b)}), a.dtype());
}

}  // namespace kestrel

kestrel_status kestrel_matmul(kestrel_tensor a, kestrel_tensor b, bool transpose_a,
                              bool transpose_b, kestrel_tensor* out) {
  using namespace kestrel;
  return produce(__func__, out, [&] {
    const Tensor left = matrices_arg(a, "a", transpose_a);
    const Tensor right = matrices_arg(b, "b", transpose_b);
    require_same_dtype(right, "b", left, "a");
    const Tensor& table = tensor_arg(b, "b");
    const bool reads_packed = transpose_b && left.dtype() == DType::kFloat32 && left.rank() == 2 &&
                              table.rank() == 2 && table.shape[0] % 8 != 0 &&
                              left.shape[1] == table.shape[1] && is_packed_table(table);
    return reads_packed ? times_packed_rows(left, table) : matmul(left, right);
  });
}
