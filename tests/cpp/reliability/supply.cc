#include "reliability/supply.h"

#include <algorithm>
#include <numeric>

namespace kestrel::test {
namespace {

// Above this, a tensor is a fill that costs nothing until it is read.
constexpr int kLargestUpload = 1 << 16;

Operand transposed(Session& s, kestrel_dtype dtype, const Sizes& shape) {
  const Sizes order = some_order(s, std::ssize(shape));
  Sizes source = shape;
  for (size_t axis = 0; axis < shape.size(); ++axis) source[order[axis]] = shape[axis];
  return s.op(ABI(transpose), {tensor(s, dtype, source), order});
}

Operand padded(Session& s, kestrel_dtype dtype, Sizes shape) {
  Sizes pads;
  for (int& size : shape) {
    for (int side = 0; side < 2; ++side) {
      pads.push_back(size > 1 && s.dice.one_in(3) ? 1 : 0);
      size -= pads.back();
    }
  }
  const double value = s.dice.pick({0.0, 0.0, 1.0, -__builtin_inf()});
  return s.op(ABI(pad), {tensor(s, dtype, shape), pads, value});
}

}  // namespace

int some_size(Session& s, int largest) {
  if (s.hostile() && s.dice.one_in(60)) return 0;
  return s.dice.between(1, s.dice.one_in(4) ? largest : std::min(largest, 5));
}

Sizes some_shape(Session& s, int rank) {
  Sizes shape(rank);
  const bool large = s.dice.one_in(12);
  int room = large ? 60'000 : 2000;
  for (const int axis : some_order(s, rank)) {
    shape[axis] = large ? s.dice.between(1, std::min(room, rank == 1 ? room : 400))
                        : some_size(s, std::min(room, 40));
    room /= std::max(shape[axis], 1);
  }
  return shape;
}

Sizes some_order(Session& s, int rank) {
  Sizes order(rank);
  std::iota(order.begin(), order.end(), 0);
  for (int axis = 1; axis < rank; ++axis) std::swap(order[axis], order[s.dice.between(0, axis)]);
  return order;
}

Sizes narrowed(Session& s, Sizes shape) {
  if (s.dice.flip()) return shape;
  for (int& size : shape) size = s.dice.one_in(3) ? 1 : size;
  return part(shape, s.dice.between(0, std::ssize(shape)), std::ssize(shape));
}

Sizes part(const Sizes& shape, int first, int last) {
  return {shape.begin() + first, shape.begin() + last};
}

Sizes operator+(Sizes a, const Sizes& b) {
  a.insert(a.end(), b.begin(), b.end());
  return a;
}

Operand tensor(Session& s, kestrel_dtype dtype, const Sizes& shape) {
  double count = 1;
  for (const int size : shape) count *= size;
  if (count > kLargestUpload || s.dice.one_in(20)) {
    return s.op(ABI(fill), {Code{dtype}, shape, 2.0});
  }
  if (s.dice.one_in(3)) {
    for (const kestrel_tensor handle : s.handles()) {
      const Operand x = s.operand(handle);
      if (x.dtype != dtype || static_cast<double>(count_of(x.shape)) != count) continue;
      return x.shape == shape ? x : s.op(ABI(reshape), {x, shape});
    }
  }
  if (s.dice.one_in(8)) return transposed(s, dtype, shape);
  if (s.dice.one_in(8)) return padded(s, dtype, shape);
  return s.upload(dtype, shape);
}

Operand some_tensor(Session& s, DTypes dtypes, int least_rank, int most_rank) {
  std::vector<kestrel_tensor> handles = s.handles();
  if (s.dice.one_in(4)) handles.clear();
  for (; !handles.empty(); handles.pop_back()) {
    const Operand& x = s.operand(handles.back());
    const bool fits = std::ranges::count(dtypes, x.dtype) > 0 && x.rank() >= least_rank &&
                      (x.rank() <= most_rank || most_rank > 5);
    if (fits && !s.dice.one_in(4)) return x;
  }
  const bool highest = s.hostile() && most_rank > 5 && s.dice.one_in(30);
  const int rank = highest ? KESTREL_MAX_RANK : s.dice.between(least_rank, most_rank);
  const kestrel_dtype dtype = s.dice.pick(dtypes);
  return tensor(s, dtype, some_shape(s, rank));
}

Operand indices(Session& s, const Sizes& shape, int bound) {
  const Operand stored = s.upload(bound < 128 ? s.dice.pick(kInteger) : kInt, shape, 0, bound - 1);
  return s.dice.one_in(3) ? s.op(ABI(unary), {Code{KESTREL_UNARY_ABS}, stored}) : stored;
}

}  // namespace kestrel::test
