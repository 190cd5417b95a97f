#include "kernels/conv/convolution.h"

#include "kernels/conv/depthwise.h"
#include "kernels/conv/direct.h"
#include "kernels/conv/winograd/convolve.h"
#include "kernels/conv/xnnpack.h"

namespace kestrel {

void convolve(const Convolution& convolution) {
  const auto plan = winograd::plan_forward(convolution.geometry, convolution.out_channels);
  if (!plan || !winograd::convolve(convolution, *plan)) convolve_direct(convolution);
}

void convolve_transposed(const Convolution& convolution) {
  const auto plan = winograd::plan_transposed(convolution.geometry, convolution.out_channels);
  if (!plan || !winograd::convolve(convolution, *plan)) convolve_transposed_direct(convolution);
}

void convolve_depthwise(const Convolution& convolution) {
  const Geometry& geometry = convolution.geometry;
  if (geometry.channels == 1) return convolve_direct(convolution);
  if (SlidingDepthwise::suits(geometry, convolution.out_channels)) {
    return SlidingDepthwise(geometry, convolution.filter)
        .run(convolution.in, convolution.epilogue, convolution.out);
  }
  if (!convolve_depthwise_with_xnnpack(convolution)) convolve_depthwise_plainly(convolution);
}

}  // namespace kestrel
