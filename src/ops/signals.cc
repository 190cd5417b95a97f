#include "graph/record/record.h"
#include "ops/abi.h"

using namespace kestrel;

kestrel_status kestrel_fft(kestrel_tensor x, bool inverse, kestrel_tensor* out) {
  return produce(__func__, out, [&] {
    const Tensor& input = tensor_arg(x, "x", {DType::kComplex64});
    last_axis(input, "x");
    return record(DType::kComplex64, input.shape, op::Fft{inverse}, {input});
  });
}
