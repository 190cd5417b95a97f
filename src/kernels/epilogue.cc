#include "kernels/epilogue.h"

#include <algorithm>

#include "runtime/parallel.h"

namespace kestrel {

void apply_epilogue(const Epilogue& epilogue, float* sums, int pixels, int channels) {
  using namespace simd;
  parallel_for(pixels, channels + 4, [&](int begin, int end, int) {
    for (int pixel = begin; pixel < end; ++pixel) {
      for (int channel = 0; channel < channels; channel += 4) {
        float* at = sums + pixel * channels + channel;
        std::array<std::array<F32, 1>, 1> sum{{{load(at) + load(epilogue.bias + channel)}}};
        epilogue.finish(sum, channel, [&](int) { return pixel; });
        store_lanes(at, sum[0][0], std::min(4, channels - channel));
      }
    }
  });
}

}  // namespace kestrel
