// Elementwise ops, reductions and products of a model's tensors.
#pragma once

#include "models/tensors/tensor.h"
#include "runtime/function_ref.h"

namespace kestrel::models {

// A tensor, or a number that takes the dtype of the other operand.
struct Term {
  Term(In x) : tensor(&x) {}             // NOLINT(google-explicit-constructor)
  Term(double value) : number(value) {}  // NOLINT(google-explicit-constructor)

  const Tensor* tensor = nullptr;
  double number = 0;
};

Tensor unary(kestrel_unary_op op, In x);
// Bools are compared as numbers.
Tensor binary(kestrel_binary_op op, Term a, Term b);
Tensor select(In condition, Term a, Term b);

Tensor operator+(Term a, Term b);
Tensor operator-(Term a, Term b);
Tensor operator*(Term a, Term b);
Tensor operator/(Term a, Term b);
Tensor operator&(Term a, Term b);
Tensor operator|(Term a, Term b);
Tensor operator<(Term a, Term b);
Tensor operator<=(Term a, Term b);
Tensor equal(Term a, Term b);
Tensor minimum(Term a, Term b);
Tensor maximum(Term a, Term b);
Tensor power(Term a, Term b);
// It has the sign of `b`.
Tensor modulo(Term a, Term b);
Tensor clamp(In x, Term low, Term high);

Tensor operator-(In x);
Tensor abs(In x);
Tensor exp(In x);
Tensor log(In x);
Tensor round(In x);
Tensor sigmoid(In x);
Tensor sqrt(In x);
Tensor square(In x);
Tensor tanh(In x);

// `x`, if `term` is absent.
Tensor plus(In x, In term);

// It wraps, as kestrel_cast does.
Tensor cast(In x, DType dtype);
// A float beyond an integer dtype gives that dtype's nearest.
Tensor saturating_cast(In x, DType dtype);
Tensor as_float(In x);
// A function of float32, on any dtype.
Tensor in_float(In x, FunctionRef<Tensor(In)> apply);

// The axes may count from the end.
Tensor reduce(kestrel_reduce_op op, In x, const Ints& axes, bool keeps_axes);
Tensor sum(In x, const Ints& axes, bool keeps_axes = true);
// Of integers too, towards zero.
Tensor mean(In x, const Ints& axes, bool keeps_axes = true);
Tensor cumulative_sum(In x, int axis, bool exclusive, bool backwards);
// int32, without the axis.
Tensor index_of_extreme(In x, int axis, bool is_minimum);

// Along the last axis.
Tensor softmax(In x);

Tensor matmul(In a, In b, bool transposes_a = false, bool transposes_b = false);

}  // namespace kestrel::models
