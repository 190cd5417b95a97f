#include "ops/abi.h"

#include <algorithm>
#include <cstdio>
#include <exception>

#include "graph/run/engine.h"
#include "runtime/workers.h"

namespace kestrel {
namespace {

// The layers below have their own names for what the header states.
static_assert(kMaxRank == KESTREL_MAX_RANK && kMaxTensorBytes == KESTREL_MAX_TENSOR_BYTES &&
              workers::kMaxThreads == KESTREL_MAX_THREADS);
static_assert(static_cast<int>(DType::kInt32) == KESTREL_INT32 &&
              static_cast<int>(DType::kComplex64) == KESTREL_COMPLEX64 &&
              static_cast<int>(DType::kFloat64) == KESTREL_FLOAT64 &&
              kDTypeCount == KESTREL_FLOAT64 + 1);

std::array<char, 1152> last_error;

kestrel_status report(const char* function, const char* cause, kestrel_status status) {
  std::snprintf(last_error.data(), last_error.size(), "%s: %s", function, cause);
  return status;
}

// A body that fails has changed nothing, so it can run again once the caches have made room.
kestrel_status attempt(const char* function, FunctionRef<void()> body, bool may_retry) {
  try {
    body();
    return KESTREL_OK;
  } catch (const Error& error) {
    constexpr std::array kStatuses{KESTREL_INVALID_ARGUMENT, KESTREL_LIMIT_EXCEEDED,
                                   KESTREL_NOT_REPLAYABLE};
    return report(function, failure_cause(), kStatuses[static_cast<int>(error.kind)]);
  } catch (const std::exception&) {
    // The standard library throws here only for want of memory: bad_alloc or length_error.
    if (!may_retry || !engine().drop_caches()) {
      return report(function, "out of memory. Dispose of tensors that are no longer needed.",
                    KESTREL_OUT_OF_MEMORY);
    }
  }
  return attempt(function, body, false);
}

}  // namespace

kestrel_status guard(const char* function, FunctionRef<void()> body) {
  return attempt(function, body, true);
}

kestrel_status produce(const char* function, kestrel_tensor* out, FunctionRef<Tensor()> body) {
  return guard(function, [&] {
    pointer_arg(out, "out");
    engine().catch_up();
    engine().handles.reserve(1);
    *out = engine().handles.add(body());
  });
}

kestrel_status produce(const char* function, std::initializer_list<kestrel_tensor*> outs,
                       FunctionRef<std::vector<Tensor>()> body) {
  return guard(function, [&] {
    for (kestrel_tensor* out : outs) pointer_arg(out, "an out parameter");
    engine().catch_up();
    engine().handles.reserve(static_cast<int>(outs.size()));
    std::vector<Tensor> results = body();
    auto result = results.begin();
    for (kestrel_tensor* out : outs) *out = engine().handles.add(std::move(*result++));
  });
}

const Tensor& tensor_arg(kestrel_tensor handle, const char* name) {
  return engine().handles.find(handle, name);
}

const Tensor& tensor_arg(kestrel_tensor handle, const char* name,
                         std::initializer_list<DType> allowed) {
  const Tensor& x = engine().handles.find(handle, name);
  if (std::ranges::find(allowed, x.dtype()) == allowed.end()) {
    fail("%s is %s, which this op does not take. Cast it to %s.", name, name_of(x.dtype()),
         name_of(*allowed.begin()));
  }
  return x;
}

const Tensor& float_arg(kestrel_tensor handle, const char* name) {
  return tensor_arg(handle, name, {DType::kFloat32});
}

const Tensor& numeric_arg(kestrel_tensor handle, const char* name) {
  return tensor_arg(handle, name, {DType::kFloat32, DType::kInt32});
}

const Tensor& real_arg(kestrel_tensor handle, const char* name) {
  const Tensor& x = tensor_arg(handle, name);
  return is_integer(x.dtype()) || is_float(x.dtype()) ? x : float_arg(handle, name);
}

const Tensor& integer_arg(kestrel_tensor handle, const char* name) {
  const Tensor& x = tensor_arg(handle, name);
  return is_integer(x.dtype()) ? x : tensor_arg(handle, name, {DType::kInt32});
}

std::vector<Tensor> tensors_arg(const kestrel_tensor* list, int32_t count, const char* name) {
  const std::span handles = list_arg(list, count, name);
  std::vector<Tensor> tensors;
  tensors.reserve(handles.size());
  for (const kestrel_tensor handle : handles) tensors.push_back(tensor_arg(handle, name));
  return tensors;
}

int code_arg(int32_t code, int last, const char* name) {
  if (code < 0 || code > last) fail("%s is %d, but must be a code from 0 to %d.", name, code, last);
  return code;
}

DType dtype_arg(kestrel_dtype code) {
  if (code < 0 || code >= kDTypeCount) fail("%d is not a dtype.", code);
  return static_cast<DType>(code);
}

std::span<const int32_t> list_arg(const int32_t* list, int32_t count, const char* name) {
  if (count < 0) fail("%s has the negative length %d.", name, count);
  if (count > 0) pointer_arg(list, name);
  return {list, static_cast<size_t>(count)};
}

Dims dims_arg(const int32_t* list, int32_t count, const char* name) {
  if (count > KESTREL_MAX_RANK) {
    fail_limit("%s has rank %d, above the limit of %d axes.", name, count, KESTREL_MAX_RANK);
  }
  return Dims(list_arg(list, count, name));
}

Dims per_axis_arg(const int32_t* list, int32_t count, const char* name, const Tensor& x) {
  if (count != x.rank()) {
    fail("%s has %d entries, but needs one for each axis of %s.", name, count,
         text(x.shape).data());
  }
  return dims_arg(list, count, name);
}

Dims order_arg(const int32_t* order, int32_t count, const Shape& shape) {
  const Dims axes = per_axis_arg(order, count, "order", {{}, shape});
  unsigned seen = 0;
  for (const int axis : axes) seen |= 1U << axis_arg(axis, count);
  if (seen + 1 != 1U << count) fail("the order %s repeats an axis.", text(axes).data());
  return axes;
}

int axis_arg(int32_t axis, int rank) {
  if (axis < 0 || axis >= rank) fail("axis %d is out of range for rank %d.", axis, rank);
  return axis;
}

AxisView last_axis(const Tensor& x, const char* name) {
  if (x.rank() == 0) fail("%s is a scalar, but must have at least one axis.", name);
  return AxisView::of(x.shape, x.rank() - 1);
}

void require_at_least(int value, int least, const char* name) {
  if (value < least) fail("%s is %d, but must be at least %d.", name, value, least);
}

void require_shape(const Tensor& x, const char* name, const Shape& shape) {
  if (x.shape != shape) {
    fail("%s is %s, but must have the shape %s.", name, text(x.shape).data(), text(shape).data());
  }
}

void require_rank(const Shape& shape, const char* name, int rank) {
  if (shape.size() != rank)
    fail("%s is %s, but must have rank %d.", name, text(shape).data(), rank);
}

void require_same_dtype(const Tensor& x, const char* name, const Tensor& other,
                        const char* other_name) {
  if (x.dtype() != other.dtype()) {
    fail("%s is %s but %s is %s. Cast one of them so that both have the same dtype.", name,
         name_of(x.dtype()), other_name, name_of(other.dtype()));
  }
}

}  // namespace kestrel

const char* kestrel_last_error() { return kestrel::last_error.data(); }
