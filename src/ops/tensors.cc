// Making, reading and releasing tensors.
#include <algorithm>

#include "graph/record/record.h"
#include "graph/run/engine.h"
#include "kernels/simd.h"
#include "ops/abi.h"
#include "ops/settings.h"

using namespace kestrel;

kestrel_status kestrel_create(kestrel_dtype dtype, const int32_t* shape, int32_t rank, void** data,
                              kestrel_tensor* out) {
  return produce(__func__, out, [&] {
    pointer_arg(data, "data");
    Tensor x = allocate(dtype_arg(dtype), dims_arg(shape, rank, "shape"));
    *data = x.value->data();
    if (settings.packs_uploads_in_place) x.value->allow_packing_in_place();
    return x;
  });
}

kestrel_status kestrel_release(kestrel_tensor x) {
  return guard(__func__, [&] {
    engine().handles.remove(x);
    // Its memory would otherwise stay until some other plan needs it.
    if (engine().background.is_abandoned()) engine().background.finish();
  });
}

kestrel_status kestrel_describe(kestrel_tensor x, kestrel_tensor_info* info) {
  return guard(__func__, [&] {
    const Tensor& tensor = tensor_arg(x, "x");
    pointer_arg(info, "info").dtype = static_cast<kestrel_dtype>(tensor.dtype());
    info->rank = tensor.rank();
    simd::copy_row(info->shape, tensor.shape.begin(), tensor.rank());
  });
}

kestrel_status kestrel_read(kestrel_tensor x, const void** data) {
  return guard(__func__, [&] {
    pointer_arg(data, "data");
    *data = elements_of<std::byte>(tensor_arg(x, "x")).data();
  });
}

kestrel_status kestrel_compute(kestrel_tensor x) {
  return guard(__func__, [&] {
    Value& value = *tensor_arg(x, "x").value;
    engine().compute(value);
    if (value.fault) value.fault.raise();
  });
}

kestrel_status kestrel_compute_some(kestrel_tensor x, double milliseconds, bool* done) {
  return guard(__func__, [&] {
    pointer_arg(done, "done");
    if (!(milliseconds >= 0)) fail("milliseconds is %g, but must be at least 0.", milliseconds);
    const ValueRef& value = tensor_arg(x, "x").value;
    *done = engine().compute_some(*value, milliseconds);
    if (recording.trace) recording.trace->note_read(value);
  });
}

kestrel_status kestrel_compute_all() {
  return guard(__func__, [] { engine().compute_all(); });
}
