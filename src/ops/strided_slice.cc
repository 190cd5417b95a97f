// NumPy's slicing, resolved to a plain slice and a shape.
#include <algorithm>
#include <bit>

#include "graph/record/record.h"
#include "ops/abi.h"

using namespace kestrel;

namespace {

constexpr int kMostEntries = 32;

bool is_set(int32_t mask, int entry) { return (static_cast<uint32_t>(mask) >> entry & 1) != 0; }

// The begin or the end of every entry.
struct Bounds {
  [[nodiscard]] int at(int entry) const {
    if (entry >= std::ssize(values)) {
      fail("%s has %zu entries, but the slice needs %d.", name, values.size(), entry + 1);
    }
    return values[entry];
  }

  // From 0 to `length` for a walk forwards, and one lower for a walk backwards. `open` lies beyond
  // the end of the axis that an open bound stands for.
  [[nodiscard]] int clamped(int entry, int length, bool forwards, int open) const {
    const int index = is_set(open_mask, entry) ? open : at(entry);
    const int lowest = forwards ? 0 : -1;
    return std::clamp(index < 0 ? index + length : index, lowest, length + lowest);
  }

  const char* name;
  std::span<const int32_t> values;
  int32_t open_mask;
};

// What an entry takes of its axis.
struct Progression {
  int first;
  int count;
  int step;
};

Progression range_of(const Bounds& begin, const Bounds& end, int entry, int length, int step) {
  const bool forwards = step > 0;
  const int first = begin.clamped(entry, length, forwards, forwards ? INT32_MIN : INT32_MAX);
  const int stop = end.clamped(entry, length, forwards, forwards ? INT32_MAX : INT32_MIN);
  const int distance = forwards ? stop - first : first - stop;
  const int64_t count = distance > 0 ? (distance - 1) / std::abs(int64_t{step}) + 1 : 0;
  return {first, static_cast<int>(count), step};
}

Progression element_of(int index, const Shape& shape, int axis) {
  if (index < -shape[axis] || index >= shape[axis]) {
    fail("the slice index %d is outside axis %d of %s.", index, axis, text(shape).data());
  }
  return {index < 0 ? index + shape[axis] : index, 1, 1};
}

}  // namespace

kestrel_status kestrel_strided_slice(kestrel_tensor x, const int32_t* begin, int32_t begin_count,
                                     const int32_t* end, int32_t end_count, const int32_t* step,
                                     int32_t step_count, int32_t begin_mask, int32_t end_mask,
                                     int32_t ellipsis_mask, int32_t new_axis_mask,
                                     int32_t shrink_mask, kestrel_tensor* out) {
  return produce(__func__, out, [&] {
    const Tensor& input = tensor_arg(x, "x");
    const Bounds begins{"begin", list_arg(begin, begin_count, "begin"), begin_mask};
    const Bounds ends{"end", list_arg(end, end_count, "end"), end_mask};
    const std::span strides = list_arg(step, step_count, "step");
    if (std::popcount(static_cast<uint32_t>(ellipsis_mask)) > 1) {
      fail("Multiple ellipses in slice is not allowed.");
    }
    if (step_count > kMostEntries) {
      fail_limit("the slice is above the limit of %d entries.", kMostEntries);
    }
    int unnamed = input.rank();
    for (int entry = 0; entry < step_count; ++entry) {
      if (!is_set(ellipsis_mask | new_axis_mask, entry)) --unnamed;
    }
    if (unnamed < 0) fail("the slice has more axes than the shape %s.", text(input.shape).data());

    Dims firsts = Dims::filled(input.rank(), 0);
    Dims steps = Dims::filled(input.rank(), 1);
    Shape counts = input.shape;
    Shape shape;
    int axis = 0;
    for (int entry = 0; entry < step_count; ++entry) {
      if (is_set(ellipsis_mask, entry)) {
        for (int i = 0; i < unnamed; ++i) shape.push_back(counts[axis++]);
      } else if (is_set(new_axis_mask, entry)) {
        shape.push_back(1);
      } else {
        if (strides[entry] == 0) fail("strides[%d] must be non-zero.", entry);
        const bool shrinks = is_set(shrink_mask, entry);
        const Progression taken = shrinks
                                      ? element_of(begins.at(entry), input.shape, axis)
                                      : range_of(begins, ends, entry, counts[axis], strides[entry]);
        if (!shrinks) shape.push_back(taken.count);
        firsts[axis] = taken.first;
        steps[axis] = taken.step;
        counts[axis++] = taken.count;
      }
    }
    while (axis < input.rank()) shape.push_back(counts[axis++]);
    return Tensor{slice(input, firsts, counts, steps).value, shape};
  });
}
