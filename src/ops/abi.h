// What every function of kestrel.h is made of: a guard around its body, and checked arguments.
// Each `name` is the parameter's name, for the message.
#pragma once

#include <initializer_list>
#include <span>
#include <vector>

#include "graph/record/value.h"
#include "kernels/axis.h"
#include "kestrel.h"
#include "runtime/error.h"
#include "runtime/function_ref.h"

namespace kestrel {

// Turns a failure of `body` into a status and a message. `function` is __func__.
kestrel_status guard(const char* function, FunctionRef<void()> body);

// As guard, and gives the tensor that `body` returns a handle.
kestrel_status produce(const char* function, kestrel_tensor* out, FunctionRef<Tensor()> body);

// For an op with several results: all of them get a handle, or none does.
kestrel_status produce(const char* function, std::initializer_list<kestrel_tensor*> outs,
                       FunctionRef<std::vector<Tensor>()> body);

// The reference lasts for the rest of the body.
const Tensor& tensor_arg(kestrel_tensor handle, const char* name);
const Tensor& tensor_arg(kestrel_tensor handle, const char* name,
                         std::initializer_list<DType> allowed);
const Tensor& float_arg(kestrel_tensor handle, const char* name);
// float32 or int32.
const Tensor& numeric_arg(kestrel_tensor handle, const char* name);
// Of any float or integer dtype.
const Tensor& real_arg(kestrel_tensor handle, const char* name);
const Tensor& integer_arg(kestrel_tensor handle, const char* name);

std::vector<Tensor> tensors_arg(const kestrel_tensor* list, int32_t count, const char* name);

DType dtype_arg(kestrel_dtype code);
// For an enum whose codes run from 0 to `last`.
int code_arg(int32_t code, int last, const char* name);
std::span<const int32_t> list_arg(const int32_t* list, int32_t count, const char* name);
Dims dims_arg(const int32_t* list, int32_t count, const char* name);
// A list with one entry for each axis of `x`.
Dims per_axis_arg(const int32_t* list, int32_t count, const char* name, const Tensor& x);
// A permutation of the axes of `shape`.
Dims order_arg(const int32_t* order, int32_t count, const Shape& shape);
// For 0 <= axis < rank.
int axis_arg(int32_t axis, int rank);

template <class T>
T& pointer_arg(T* pointer, const char* name) {
  if (pointer == nullptr) fail("%s is a null pointer.", name);
  return *pointer;
}

// Refuses a scalar.
AxisView last_axis(const Tensor& x, const char* name);

void require_at_least(int value, int least, const char* name);
void require_shape(const Tensor& x, const char* name, const Shape& shape);
void require_rank(const Shape& shape, const char* name, int rank);
void require_same_dtype(const Tensor& x, const char* name, const Tensor& other,
                        const char* other_name);

}  // namespace kestrel
