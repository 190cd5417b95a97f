#include "graph/record.h"
#include "kernels/fft.h"
#include "ops/abi.h"

using namespace kestrel;

kestrel_status kestrel_fft(kestrel_tensor x, bool inverse, kestrel_tensor* out) {
  return produce(__func__, out, [&] {
    const Tensor& input = tensor_arg(x, "x", {DType::kComplex64});
    const AxisView rows = last_axis(input, "x");
    const op::Opaque fft{[=] { return prepare_fft(rows.outer, rows.size, inverse); }};
    return record(DType::kComplex64, input.shape, fft, {input});
  });
}
