#include "graph/record.h"
#include "kernels/fft.h"
#include "ops/abi.h"

using namespace kestrel;

kestrel_status kestrel_fft(kestrel_tensor x, bool inverse, kestrel_tensor* out) {
  return produce(__func__, out, [&] {
    const Tensor& input = tensor_arg(x, "x", {DType::kComplex64});
    const AxisView rows = last_axis(input, "x");
    return defer(DType::kComplex64, input.shape, {input}, [rows, inverse](Inputs in, void* result) {
      fft_rows(rows.outer, rows.size, inverse, in[0].data<float>(), static_cast<float*>(result));
    });
  });
}
