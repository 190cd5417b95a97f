#include "kernels/conv/convolution.h"

#include "kernels/conv/depthwise.h"
#include "kernels/conv/direct.h"
#include "kernels/conv/long_depthwise.h"
#include "kernels/conv/thin_transposed.h"
#include "kernels/conv/winograd/bands.h"
#include "kernels/conv/winograd/convolve.h"
#include "kernels/conv/xnnpack.h"

namespace kestrel {

KESTREL_COLD KernelPtr prepare_convolution(const Convolution& convolution) {
  const Geometry& geometry = convolution.geometry;
  if (convolution.kind == ConvolutionKind::kDepthwise) {
    if (geometry.channels == 1) return prepare_direct(convolution);
    Convolution turned = convolution;
    turned.geometry = geometry.with_long_rows();
    if (SlidingDepthwise::suits(turned.geometry, turned.out_channels))
      return prepare_sliding_depthwise(turned);
    return suits_long_depthwise(turned.geometry, turned.out_channels)
               ? prepare_long_depthwise(turned)
               : prepare_xnnpack_depthwise(turned);
  }
  if (suits_thin_transposed(convolution)) return prepare_thin_transposed(convolution);
  if (convolution.may_use_winograd) {
    const auto tiling = convolution.kind == ConvolutionKind::kDense
                            ? winograd::tile_forward(geometry, convolution.out_channels)
                            : winograd::tile_transposed(geometry, convolution.out_channels);
    if (convolution.kind == ConvolutionKind::kDense &&
        winograd::prefers_bands(geometry, convolution.out_channels, tiling)) {
      return winograd::prepare_bands(convolution);
    }
    if (tiling) return winograd::prepare(convolution, *tiling);
  }
  return prepare_direct(convolution);
}

}  // namespace kestrel
