#include "models/tensors/arithmetic.h"

#include <cmath>
#include <cstring>

#include "kernels/elementwise/table.h"
#include "models/tensors/layout.h"
#include "runtime/shape.h"

namespace kestrel::models {
namespace {

using Operands = std::initializer_list<const Tensor*>;

// Arithmetic on shapes is much of a model's ops, and so is done at once. Absent if it cannot be.
Tensor at_once(const ElementCode& code, Operands operands) {
  const Tensor* widest = *operands.begin();
  for (const Tensor* x : operands) {
    if (!x->is_at_hand()) return {};
    if (widest->count() == 1 && (x->count() != 1 || x->rank() > widest->rank())) widest = x;
  }
  const ElementOp op = op_of(code);
  if (op.loop == nullptr) return {};
  const int count = widest->count();
  std::array<std::array<uint64_t, Tensor::kShort + kLoopUnit>, 3> spread{};
  auto* next = spread.data();
  for (const Tensor* x : operands) {
    if (x->count() == 1 ? x->rank() > widest->rank() : x->shape() != widest->shape()) return {};
    const void* const from = x->elements();
    with_element_size(size_of(x->dtype()), [&, stride = x->count() == 1 ? 0 : 1]<class T>(T) {
      for (int i = 0; i < count; ++i) {
        std::memcpy(reinterpret_cast<T*>(next) + i, static_cast<const T*>(from) + i * stride,
                    sizeof(T));
      }
    });
    ++next;
  }
  void* data = nullptr;
  Tensor y = Tensor::create(op.result, widest->shape(), data);
  if (count > 0) op.loop(&spread[0], &spread[1], &spread[2], data, round_up(count, kLoopUnit));
  return y;
}

// Bands stay apart only for as long as they must.
Tensor joined(const Tensors& bands) {
  double bytes = 0;
  for (In band : bands) bytes += static_cast<double>(band.count()) * size_of(band.dtype());
  return bytes > kMaxTensorBytes ? Tensor::banded(bands) : concat(bands, -2);
}

// Applies an elementwise op band by band. Absent unless an operand is banded.
Tensor by_bands(Operands operands, FunctionRef<Tensor(const Tensors&)> apply) {
  const Tensor* model = nullptr;
  for (const Tensor* x : operands) model = x->is_banded() ? x : model;
  if (model == nullptr) return {};
  Tensors results;
  int first = 0;
  for (In band : model->bands()) {
    Tensors parts;
    for (const Tensor* x : operands) {
      const bool has_rows = x->rank() >= 2 && x->size(-2) != 1;
      parts.push_back(x->is_banded() ? x->bands()[results.size()]
                      : has_rows     ? slice_axis(*x, -2, first, band.size(-2))
                                     : *x);
    }
    results.push_back(apply(parts));
    first += band.size(-2);
  }
  return Tensor::banded(results);
}

Tensor tensor_for(Term x, Term other) {
  return x.tensor != nullptr ? *x.tensor : scalar(x.number, other.tensor->dtype());
}

}  // namespace

Tensor unary(kestrel_unary_op op, In x) {
  if (Tensor y = at_once({unary_function(op), x.dtype()}, {&x})) return y;
  if (Tensor y = by_bands({&x}, [&](const Tensors& in) { return unary(op, in[0]); })) return y;
  Call c;
  return c.give(kestrel_unary(op, c(x), c.out));
}

Tensor binary(kestrel_binary_op op, Term left, Term right) {
  const Tensor a = tensor_for(left, right);
  const Tensor b = tensor_for(right, left);
  if (a.dtype() == kBool && op >= KESTREL_BINARY_EQUAL && op <= KESTREL_BINARY_LESS_EQUAL) {
    return binary(op, cast(a, kInt32), cast(b, kInt32));
  }
  if (a.dtype() == b.dtype()) {
    if (Tensor y = at_once({binary_function(op), a.dtype()}, {&a, &b})) return y;
  }
  const auto of_bands = [&](const Tensors& in) { return binary(op, in[0], in[1]); };
  if (Tensor y = by_bands({&a, &b}, of_bands)) return y;
  Call c;
  return c.give(kestrel_binary(op, c(a), c(b), c.out));
}

Tensor select(In condition, Term left, Term right) {
  const Tensor a = tensor_for(left, right);
  const Tensor b = tensor_for(right, left);
  if (a.dtype() == b.dtype() && condition.dtype() == kBool) {
    if (Tensor y = at_once({ElementFunction::kSelect, a.dtype()}, {&condition, &a, &b})) return y;
  }
  const auto of_bands = [](const Tensors& in) { return select(in[0], in[1], in[2]); };
  if (Tensor y = by_bands({&condition, &a, &b}, of_bands)) return y;
  Call c;
  return c.give(kestrel_select(c(condition), c(a), c(b), c.out));
}

// clang-format off
Tensor operator+(Term a, Term b) { return binary(KESTREL_BINARY_ADD, a, b); }
Tensor operator-(Term a, Term b) { return binary(KESTREL_BINARY_SUB, a, b); }
Tensor operator*(Term a, Term b) { return binary(KESTREL_BINARY_MUL, a, b); }
Tensor operator/(Term a, Term b) { return binary(KESTREL_BINARY_DIV, a, b); }
Tensor operator&(Term a, Term b) { return binary(KESTREL_BINARY_AND, a, b); }
Tensor operator|(Term a, Term b) { return binary(KESTREL_BINARY_OR, a, b); }
Tensor operator<(Term a, Term b) { return binary(KESTREL_BINARY_LESS, a, b); }
Tensor operator<=(Term a, Term b) { return binary(KESTREL_BINARY_LESS_EQUAL, a, b); }
Tensor equal(Term a, Term b) { return binary(KESTREL_BINARY_EQUAL, a, b); }
Tensor minimum(Term a, Term b) { return binary(KESTREL_BINARY_MINIMUM, a, b); }
Tensor maximum(Term a, Term b) { return binary(KESTREL_BINARY_MAXIMUM, a, b); }
Tensor power(Term a, Term b) { return binary(KESTREL_BINARY_POW, a, b); }
Tensor modulo(Term a, Term b) { return binary(KESTREL_BINARY_MOD, a, b); }
Tensor clamp(In x, Term low, Term high) { return minimum(maximum(x, low), high); }

Tensor operator-(In x) { return unary(KESTREL_UNARY_NEG, x); }
Tensor abs(In x) { return unary(KESTREL_UNARY_ABS, x); }
Tensor exp(In x) { return unary(KESTREL_UNARY_EXP, x); }
Tensor log(In x) { return unary(KESTREL_UNARY_LOG, x); }
Tensor round(In x) { return unary(KESTREL_UNARY_ROUND, x); }
Tensor sigmoid(In x) { return unary(KESTREL_UNARY_SIGMOID, x); }
Tensor sqrt(In x) { return unary(KESTREL_UNARY_SQRT, x); }
Tensor square(In x) { return unary(KESTREL_UNARY_SQUARE, x); }
Tensor tanh(In x) { return unary(KESTREL_UNARY_TANH, x); }
// clang-format on

Tensor plus(In x, In term) { return term ? x + term : x; }

Tensor cast(In x, DType dtype) {
  if (x.dtype() == dtype) return x;
  if (Tensor y = at_once({ElementFunction::kCast, x.dtype(), dtype}, {&x})) return y;
  if (x.is_at_hand() && x.dtype() == kFloat32 && dtype == kInt64)
    return cast(cast(x, kFloat64), dtype);
  if (x.is_at_hand() && dtype != kInt32 && arithmetic_of(x.dtype()) == kInt32 &&
      x.dtype() != kInt32) {
    return cast(cast(x, kInt32), dtype);
  }
  if (Tensor y = by_bands({&x}, [&](const Tensors& in) { return cast(in[0], dtype); })) return y;
  Call c;
  return c.give(kestrel_cast(c(x), static_cast<kestrel_dtype>(dtype), c.out));
}

Tensor saturating_cast(In x, DType dtype) {
  if (!is_float(x.dtype()) || !is_integer(dtype)) return cast(x, dtype);
  const bool is_signed = kind_of(dtype) == NumberKind::kSigned;
  const double end = std::ldexp(1, 8 * size_of(dtype) - (is_signed ? 1 : 0));
  if (size_of(dtype) < 4) return cast(clamp(x, is_signed ? -end : 0, end - 1), dtype);
  // No float is the greatest of these.
  void* data = nullptr;
  const Tensor highest = Tensor::create(dtype, {}, data);
  *static_cast<Element*>(data) = highest_of(dtype);
  return select(end <= x, highest, cast(maximum(x, is_signed ? -end : 0), dtype));
}

Tensor as_float(In x) { return cast(x, kFloat32); }

Tensor in_float(In x, FunctionRef<Tensor(In)> apply) { return cast(apply(as_float(x)), x.dtype()); }

Tensor reduce(kestrel_reduce_op op, In x, const Ints& axes, bool keeps_axes) {
  Ints distinct;
  for (const int axis : axes) {
    if (distinct.find(axis_of(axis, x.rank())) < 0) distinct.push_back(axis_of(axis, x.rank()));
  }
  Call c;
  return c.give(kestrel_reduce(op, c(x), distinct.begin(), distinct.size(), keeps_axes, c.out));
}

Tensor sum(In x, const Ints& axes, bool keeps_axes) {
  return reduce(KESTREL_REDUCE_SUM, x, axes, keeps_axes);
}

Tensor mean(In x, const Ints& axes, bool keeps_axes) {
  const Tensor wide = is_float(x.dtype()) ? x : cast(x, kFloat64);
  return cast(reduce(KESTREL_REDUCE_MEAN, wide, axes, keeps_axes), x.dtype());
}

Tensor cumulative_sum(In x, int axis, bool exclusive, bool backwards) {
  Call c;
  return c.give(
      kestrel_scan(KESTREL_REDUCE_SUM, c(x), axis_of(axis, x.rank()), exclusive, backwards, c.out));
}

Tensor index_of_extreme(In x, int axis, bool is_minimum) {
  const Tensor numbers = x.dtype() == kBool ? cast(x, kInt32) : x;
  Call c;
  return c.give(
      (is_minimum ? kestrel_argmin : kestrel_argmax)(c(numbers), axis_of(axis, x.rank()), c.out));
}

Tensor softmax(In x) {
  if (Tensor y = by_bands({&x}, [](const Tensors& in) { return softmax(in[0]); })) return y;
  if (x.dtype() == kFloat64) {
    const Tensor powers = exp(x - reduce(KESTREL_REDUCE_MAX, x, {-1}, true));
    return powers / sum(powers, {-1});
  }
  Call c;
  return c.give(kestrel_softmax(c(x), c.out));
}

Tensor matmul(In a, In b, bool transposes_a, bool transposes_b) {
  constexpr double kBandBytes = 128 << 20;
  constexpr int kMostBands = 1024;
  Tensors bands;
  if (a.is_banded() && !transposes_a) {
    for (In band : a.bands()) bands.push_back(matmul(band, b, false, transposes_b));
    return joined(bands);
  }
  const int rows = a.size(transposes_a ? -1 : -2);
  double row_bytes = static_cast<double>(size_of(a.dtype())) * b.size(transposes_b ? -2 : -1);
  for (int axis = -3; axis >= -std::max(a.rank(), b.rank()); --axis) {
    row_bytes *= std::max(a.shape().at_or(axis, 1), b.shape().at_or(axis, 1));
  }
  const int height = saturated(kBandBytes / row_bytes);
  if (row_bytes * rows > kMaxTensorBytes && height > 0 && rows / height < kMostBands) {
    for (int first = 0; first < rows; first += height) {
      const Tensor part =
          slice_axis(a, transposes_a ? -1 : -2, first, std::min(height, rows - first));
      bands.push_back(matmul(part, b, transposes_a, transposes_b));
    }
    return joined(bands);
  }
  Call c;
  return c.give(kestrel_matmul(c(a), c(b), transposes_a, transposes_b, c.out));
}

}  // namespace kestrel::models
