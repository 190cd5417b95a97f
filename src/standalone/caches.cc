// Lets js/onnxruntime drop a decoder's old cache, whose elements the new one holds too.
#include <cstring>

#include "graph/run/engine.h"
#include "ops/abi.h"

using namespace kestrel;

// Whether `x` has the bits of `start` in its first places along `axis`. Both are computed, and are
// alike in dtype and in their other sizes. A failure counts as no.
extern "C" __attribute__((export_name("begins_with"))) bool begins_with(kestrel_tensor x,
                                                                        kestrel_tensor start,
                                                                        int axis) {
  bool is_alike = false;
  guard(__func__, [&] {
    const Tensor& longer = tensor_arg(x, "x");
    const Tensor& shorter = tensor_arg(start, "start");
    const int blocks = shorter.shape.slice(0, axis).product();
    is_alike = longer.value->continues(*shorter.value, blocks);
    if (is_alike) return;
    const std::span all = elements_of<std::byte>(longer);
    const std::span first = elements_of<std::byte>(shorter);
    const size_t length = first.size() / blocks;
    is_alike = true;
    for (int i = 0; i < blocks && is_alike; ++i) {
      is_alike = std::memcmp(&all[all.size() / blocks * i], &first[length * i], length) == 0;
    }
  });
  return is_alike;
}
