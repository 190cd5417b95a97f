#include "kernels/index/elements.h"

#include <cmath>

#include "kernels/nest.h"
#include "runtime/parallel.h"

namespace kestrel {
namespace {

// `Wrapping` is the type in which products are taken.
template <class T, class Wrapping>
void combine_as(Reduction reduction, std::span<const int32_t> numbers, const T* updates, T* out) {
  for (const int number : numbers) {
    T& to = out[number];
    const T update = *updates++;
    if (reduction == Reduction::kProduct) {
      to = static_cast<T>(static_cast<Wrapping>(to) * static_cast<Wrapping>(update));
    } else if (std::isnan(update) ||
               (reduction == Reduction::kMinimum ? update < to : update > to)) {
      to = update;
    }
  }
}

}  // namespace

void number_elements(const Shape& shape, const Shape& picked, int axis, const int32_t* indices,
                     int32_t* numbers) {
  Dims strides = dense_strides(shape);
  const int stride = std::exchange(strides[axis], 0);
  Nest<1> nest;
  for (int i = 0; i < picked.size(); ++i) nest.add(picked[i], {strides[i]});
  const auto row = nest.take_innermost();
  parallel_in_pieces(nest.iterations(), row.count, 2, [&](int line, Range part) {
    const int first = nest.offsets(line)[0];
    for (int i = part.begin, at = line * row.count + i; i < part.end; ++i, ++at) {
      numbers[at] = first + i * row.strides[0] + indices[at] * stride;
    }
  });
}

void combine_elements(Reduction reduction, DType dtype, std::span<const int32_t> numbers,
                      const void* updates, void* out) {
  serial_for(static_cast<int>(numbers.size()), 6, [&](Range part) {
    const auto some = numbers.subspan(part.begin, part.size());
    if (dtype == DType::kFloat32) {
      combine_as<float, float>(reduction, some, static_cast<const float*>(updates) + part.begin,
                               static_cast<float*>(out));
    } else {
      combine_as<int32_t, uint32_t>(reduction, some,
                                    static_cast<const int32_t*>(updates) + part.begin,
                                    static_cast<int32_t*>(out));
    }
  });
}

}  // namespace kestrel
