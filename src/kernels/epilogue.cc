#include "kernels/epilogue.h"

#include <algorithm>
#include <atomic>

#include "runtime/parallel.h"

namespace kestrel {

bool apply_epilogue(const Epilogue& epilogue, float* sums, int pixels, int channels) {
  using namespace simd;
  std::atomic<bool> finite = true;
  parallel_for(pixels, channels + 4, [&](int begin, int end, int) {
    I32 unbounded{};
    for (int pixel = begin; pixel < end; ++pixel) {
      for (int channel = 0; channel < channels; channel += 4) {
        float* at = sums + pixel * channels + channel;
        const int lanes = std::min(4, channels - channel);
        // The last vector is gathered, since what follows it belongs to another thread.
        F32 raw{};
        if (lanes == 4) raw = load(at);
        for (int i = 0; lanes < 4 && i < lanes; ++i) raw[i] = at[i];
        unbounded |= raw * 0.0F != 0.0F;
        std::array<std::array<F32, 1>, 1> sum{{{raw + load(epilogue.bias + channel)}}};
        epilogue.finish(sum, channel, [&](int) { return pixel; });
        store_lanes(at, sum[0][0], lanes);
      }
    }
    if (any(unbounded)) finite = false;
  });
  return finite;
}

}  // namespace kestrel
