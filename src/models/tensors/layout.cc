#include "models/tensors/layout.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "models/tensors/arithmetic.h"
#include "runtime/shape.h"

namespace kestrel::models {
namespace {

void copy_element(In from, int place, void* to, int target) {
  const void* const elements = from.elements();
  with_element_size(size_of(from.dtype()), [&]<class T>(T) {
    static_cast<T*>(to)[target] = static_cast<const T*>(elements)[place];
  });
}

bool is_list_at_hand(In x) { return x.is_at_hand() && x.rank() == 1; }

// Some elements of a list that is at hand. Absent if a place is outside it.
Tensor picked(In list, const Ints& places, const Ints& shape) {
  const auto is_outside = [&](int place) { return place < 0 || place >= list.count(); };
  if (std::ranges::any_of(places, is_outside)) return {};
  void* data = nullptr;
  Tensor y = Tensor::create(list.dtype(), shape, data);
  for (int i = 0; i < places.size(); ++i) copy_element(list, places[i], data, i);
  return y;
}

bool is_short(const Ints& shape) {
  double count = 1;
  for (const int size : shape) count *= size;
  return count >= 0 && count <= Tensor::kShort;
}

Tensor repeated(In element, const Ints& shape) {
  return picked(element, Ints::filled(shape.product(), 0), shape);
}

}  // namespace

Tensor fill(DType dtype, const Ints& shape, double value) {
  if (is_short(shape)) return repeated(scalar(value, dtype), shape);
  Call c;
  return c.give(
      kestrel_fill(static_cast<kestrel_dtype>(dtype), shape.begin(), shape.size(), value, c.out));
}

Tensor progression(DType dtype, double start, double increment, int count) {
  Call c;
  return c.give(kestrel_range(static_cast<kestrel_dtype>(dtype), start, increment, count, c.out));
}

Tensor counting(int count, int axis, int rank) {
  return reshape(progression(kInt32, 0, 1, count),
                 Ints::filled(rank - axis_of(axis, rank), 1).with(0, count));
}

Tensor reshape(In x, const Ints& shape) {
  if (shape == x.shape()) return x;
  Ints sizes = shape;
  if (const int open = shape.find(-1); open >= 0) {
    const int others = shape.with(open, 1).product();
    if (others <= 0 || x.count() % others != 0) {
      fail("%s cannot take the shape %s.", x.shape().text().c_str(), shape.text().c_str());
    }
    sizes[open] = x.count() / others;
  }
  Call c;
  return c.give(kestrel_reshape(c(x), sizes.begin(), sizes.size(), c.out));
}

Tensor flatten(In x) { return reshape(x, {x.count()}); }

Tensor squeeze(In x, const Ints& axes) {
  Ints sizes = x.shape();
  for (const int axis : axes) {
    if (x.size(axis) != 1) fail("axis %d of %s is not of size 1.", axis, x.shape().text().c_str());
    sizes[axis] = -1;
  }
  Ints shape;
  for (const int size : sizes) {
    if (size != (axes.empty() ? 1 : -1)) shape.push_back(size);
  }
  return reshape(x, shape);
}

Tensor unsqueeze(In x, const Ints& axes) {
  Ints shape = Ints::filled(x.rank() + axes.size(), -1);
  for (const int axis : axes) shape[axis_of(axis, shape.size())] = 1;
  int next = 0;
  for (int& size : shape) size = size < 0 ? x.shape()[next++] : size;
  return reshape(x, shape);
}

Tensor along(In vector, int axis, int rank) {
  if (vector.count() == 1) return reshape(vector, {});
  return reshape(vector, Ints::filled(rank - axis_of(axis, rank), 1).with(0, vector.count()));
}

Tensor transpose(In x, const Ints& order) {
  if (order == Ints::up_to(x.rank())) return x;
  Call c;
  return c.give(kestrel_transpose(c(x), order.begin(), order.size(), c.out));
}

Tensor move_axis(In x, int from, int to) {
  from = axis_of(from, x.rank());
  to = axis_of(to, x.rank());
  Ints order = Ints::up_to(x.rank());
  for (; from != to; from += from < to ? 1 : -1) {
    std::swap(order[from], order[from + (from < to ? 1 : -1)]);
  }
  return transpose(x, order);
}

Tensor along_last(In x, int axis, FunctionRef<Tensor(In)> apply) {
  return move_axis(apply(move_axis(x, axis, -1)), -1, axis);
}

Tensor slice(In x, const Ints& begin, const Ints& size, const Ints& strides) {
  if (is_list_at_hand(x) && size.size() == 1 && is_short(size) &&
      std::abs(strides[0] / 2) <= Tensor::kShort) {
    Ints places = Ints::up_to(size[0]);
    for (int& place : places) place = begin[0] + place * strides[0];
    if (Tensor y = picked(x, places, size)) return y;
  }
  Call c;
  return c.give(kestrel_slice(c(x), begin.begin(), begin.size(), size.begin(), size.size(),
                              strides.begin(), strides.size(), c.out));
}

Tensor slice_axis(In x, int axis, int first, int count, int stride) {
  axis = axis_of(axis, x.rank());
  return slice(x, Ints::filled(x.rank(), 0).with(axis, first), x.shape().with(axis, count),
               Ints::filled(x.rank(), 1).with(axis, stride));
}

Tensor pick(In x, int axis, int place) { return squeeze(slice_axis(x, axis, place, 1), {axis}); }

Tensor reverse(In x, int axis) {
  const int size = x.size(axis);
  return size < 2 ? x : slice_axis(x, axis, size - 1, size, -1);
}

Tensors split(In x, int axis, const Ints& sizes) {
  int64_t total = 0;
  for (const int size : sizes) total += size;
  if (total != x.size(axis))
    fail("parts of %s do not make %d.", sizes.text().c_str(), x.size(axis));
  Tensors parts;
  int first = 0;
  for (const int size : sizes) {
    parts.push_back(slice_axis(x, axis, first, size));
    first += size;
  }
  return parts;
}

Tensor concat(const Tensors& parts, int axis) {
  axis = axis_of(axis, parts[0].rank());
  int count = 0;
  for (In part : parts) {
    const bool fits = is_list_at_hand(part) && part.dtype() == parts[0].dtype();
    count = std::min(count + (fits ? part.count() : INT_MAX / 2), INT_MAX / 2);
  }
  if (count <= Tensor::kShort) {
    void* data = nullptr;
    Tensor y = Tensor::create(parts[0].dtype(), {count}, data);
    int target = 0;
    for (In part : parts) {
      for (int i = 0; i < part.count(); ++i) copy_element(part, i, data, target++);
    }
    return y;
  }
  Call c;
  const Ints handles = c(parts);
  return c.give(kestrel_concat(handles.begin(), handles.size(), axis, c.out));
}

Tensor stack(const Tensors& parts, int axis) {
  Tensors lifted;
  for (In part : parts) lifted.push_back(unsqueeze(part, {axis}));
  return concat(lifted, axis);
}

Tensor tile(In x, const Ints& repeats) {
  Call c;
  return c.give(kestrel_tile(c(x), repeats.begin(), repeats.size(), c.out));
}

Tensor broadcast_to(In x, const Ints& shape) {
  const int rank = std::max(x.rank(), shape.size());
  const Ints from = Ints::filled(rank - x.rank(), 1) + x.shape();
  Ints repeats = Ints::filled(rank - shape.size(), 1) + shape;
  if (x.is_at_hand() && x.count() == 1 && is_short(repeats)) return repeated(x, repeats);
  for (int axis = 0; axis < rank; ++axis) {
    if (from[axis] == 1) continue;
    if (repeats[axis] != 1 && repeats[axis] != from[axis]) {
      fail("%s does not broadcast to %s.", x.shape().text().c_str(), shape.text().c_str());
    }
    repeats[axis] = 1;
  }
  return tile(reshape(x, from), repeats);
}

Tensor pad(In x, const Ints& pads, double value) {
  Call c;
  return c.give(kestrel_pad(c(x), pads.begin(), pads.size(), value, c.out));
}

// A mask spares the read of a computed value, and keeps all the bits of a large integer.
Tensor pad_with(In x, const Ints& pads, In value) {
  if (!value || value.count() == 0) return pad(x, pads);
  if (value.is_known() && (is_float(value.dtype()) || std::abs(real_of(value)) < 0x1p53)) {
    return pad(x, pads, real_of(value));
  }
  return select(pad(fill(kBool, x.shape(), 1), pads), pad(x, pads), reshape(value, {}));
}

Tensor pad_axis(In x, int axis, int before, int after) {
  const int place = 2 * axis_of(axis, x.rank());
  return pad(x, Ints::filled(2 * x.rank(), 0).with(place, before).with(place + 1, after));
}

Tensor mirror_pad(In x, const Ints& pads, bool repeats_edge) {
  Call c;
  return c.give(kestrel_mirror_pad(c(x), pads.begin(), pads.size(), repeats_edge, c.out));
}

Tensor wrapped(In indices, In size) {
  return select(indices < 0, indices + cast(size, indices.dtype()), indices);
}

Tensor wrapped(In indices, int size) {
  if (indices.is_at_hand() && std::ranges::all_of(ints_of(indices), [](int i) { return i >= 0; })) {
    return indices;
  }
  return wrapped(indices, scalar(size, indices.dtype()));
}

Tensor gather(In x, In indices, int axis, int batch_axes) {
  axis = axis_of(axis, x.rank());
  if (batch_axes == 0 && indices.is_at_hand() && is_integer(indices.dtype())) {
    const Ints places = ints_of(indices);
    if (is_list_at_hand(x)) {
      if (Tensor y = picked(x, places, indices.shape())) return y;
    }
    // A view, which other ops can read through.
    if (indices.rank() == 0 && places[0] >= 0 && places[0] < x.size(axis))
      return pick(x, axis, places[0]);
  }
  Call c;
  return c.give(kestrel_gather(c(x), c(indices), axis, batch_axes, c.out));
}

Tensor gather_nd(In x, In indices) {
  Call c;
  return c.give(kestrel_gather_nd(c(x), c(indices), c.out));
}

Tensor gather_elements(In x, In indices, int axis) {
  Call c;
  return c.give(kestrel_gather_elements(c(x), c(indices), axis_of(axis, x.rank()), c.out));
}

Tensor scatter_nd(In x, In indices, In updates, bool adds) {
  Call c;
  return c.give(kestrel_scatter_nd(c(x), c(indices), c(updates), adds, c.out));
}

Tensor scatter_elements(In x, In indices, In updates, int axis, int reduction) {
  if (x.dtype() == kBool && reduction != kReplace) {
    return cast(scatter_elements(cast(x, kInt32), indices, cast(updates, kInt32), axis, reduction),
                kBool);
  }
  Call c;
  return c.give(kestrel_scatter_elements(c(x), c(indices), c(updates), axis_of(axis, x.rank()),
                                         reduction != kReplace, std::max(reduction, 0), c.out));
}

Tensor one_hot(In indices, int depth, In on, In off, int axis) {
  Call c;
  const Tensor is_hot = c.give(kestrel_one_hot(c(indices), depth, KESTREL_BOOL, 1, 0, c.out));
  return move_axis(select(is_hot, reshape(on, {}), reshape(off, {})), -1, axis);
}

}  // namespace kestrel::models
