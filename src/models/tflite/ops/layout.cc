#include <algorithm>

#include "models/tflite/ops/ops.h"

namespace kestrel::models::tflite {
namespace {

Tensors evenly(In x, int axis, int count) {
  return split(x, axis, Ints::filled(count, quotient(x.size(axis), count)));
}

// The options state it too, but a file may have no other count.
int count_of(const Node& n) {
  if (n.options.integer(0) != n.written.size()) {
    fail("it is damaged: an op has %d outputs, but states %d.", n.written.size(),
         n.options.integer(0));
  }
  return n.written.size();
}

Work define_reshape(Node& n) {
  n.moves();
  // Old converters wrote [0] for a scalar.
  return [fixed = n.options.ints(0) == Ints{0} ? Ints() : n.options.ints(0)](In x, In shape) {
    return reshape(x,
                   shape && shape.rank() == 1 && shape.dtype() == kInt32 ? ints_of(shape) : fixed);
  };
}

Work define_strided_slice(Node& n) {
  n.moves();
  Ints masks;
  for (int field = 0; field < 5; ++field) masks.push_back(n.options.integer(field));
  return [masks, is_offset = n.options.flag(5)](In x, In first_list, In end_list, In stride_list) {
    const Ints begin = ints_of(first_list);
    const Ints strides = ints_of(stride_list);
    Ints end = ints_of(end_list);
    // An offset counts from where the slice really starts.
    for (int i = 0; i < end.size() && is_offset; ++i) {
      const bool is_open = i < 32 && (masks[0] >> i & 1) != 0;
      end[i] +=
          is_open ? 0 : std::clamp(begin[i] < 0 ? begin[i] + x.size(i) : begin[i], 0, x.size(i));
    }
    // Shapes are mostly taken apart in this way.
    if (x.rank() == 1 && masks[4] == 1 && (masks[0] | masks[2] | masks[3]) == 0)
      return pick(x, 0, axis_of(begin[0], x.size(0)));
    Call c;
    return c.give(kestrel_strided_slice(c(x), begin.begin(), begin.size(), end.begin(), end.size(),
                                        strides.begin(), strides.size(), masks[0], masks[1],
                                        masks[2], masks[3], masks[4], c.out));
  };
}

// What stands for 0 in the op's result, as it gives that.
double zero_of(const Node& n) { return n.gives == As::kStored ? n.result().form.zero() : 0; }

Work define_blocks(Node& n) {
  n.moves();
  return [gathers = n.code == 0, zero = zero_of(n)](In x, In block_list, In pad_list) {
    const Ints blocks = ints_of(block_list);
    Ints pads = ints_of(pad_list);
    Tensor input = x;
    if (gathers && zero != 0) {
      input = pad(x, Ints{0, 0} + pads + Ints::filled(2 * x.rank() - 2 - pads.size(), 0), zero);
      pads = Ints::filled(pads.size(), 0);
    }
    const auto op = gathers ? kestrel_space_to_batch : kestrel_batch_to_space;
    Call c;
    return c.give(op(c(input), blocks.begin(), blocks.size(), pads.begin(), pads.size(), c.out));
  };
}

Work define_pad(Node& n) {
  n.moves();
  return [zero = zero_of(n)](In x, In pads, In value) {
    return value ? pad_with(x, ints_of(pads), value) : pad(x, ints_of(pads), zero);
  };
}

Tensor is_diagonal(int rows, int columns) { return equal(counting(rows, 0, 2), counting(columns)); }

constexpr Op kOps[] = {
    {"SHAPE", 1,
     [](Node& n) {
       return [dtype = n.result().form.type->wide()](In x) { return tensor_of(x.shape(), dtype); };
     }},
    {"RANK", 1, [](In x) { return scalar(x.rank(), kInt32); }},
    {"RESHAPE", 1, define_reshape},
    {"SQUEEZE", 1,
     moving<[](Node& n) { return [axes = n.options.ints(0)](In x) { return squeeze(x, axes); }; }>},
    {"EXPAND_DIMS", 2, moving<[](In x, In axis) { return unsqueeze(x, ints_of(axis)); }>},
    {"TRANSPOSE", 2, moving<[](In x, In given) {
       Ints order = ints_of(given);
       for (int& axis : order) axis = axis_of(axis, x.rank());
       return transpose(x, order);
     }>},
    {"CONCATENATION", 1,
     [](Node& n) {
       const FusedActivation activate(n, 1);
       if (activate.is_none()) n.moves();
       return [activate, axis = n.options.integer(0)](const Tensors& parts) {
         return activate(concat(parts, axis));
       };
     }},
    {"PACK", 1, moving<[](Node& n) {
       return [axis = n.options.integer(1)](const Tensors& parts) { return stack(parts, axis); };
     }>},
    {"UNPACK", 1, moving<[](Node& n) {
       return [count = count_of(n), axis = n.options.integer(1)](In x) {
         Tensors parts;
         for (In part : evenly(x, axis, count)) parts.push_back(squeeze(part, {axis}));
         return parts;
       };
     }>},
    {"SPLIT", 2, moving<[](Node& n) {
       return [count = count_of(n)](In axis, In x) { return evenly(x, int_of(axis), count); };
     }>},
    {"SPLIT_V", 3, moving<[](In x, In given, In axis) {
       Ints sizes = ints_of(given);
       int rest = x.size(int_of(axis));
       for (const int size : sizes) rest -= std::max(size, 0);
       return split(x, int_of(axis), sizes.find(-1) < 0 ? sizes : sizes.with(sizes.find(-1), rest));
     }>},
    {"SLICE", 3, moving<[](In x, In firsts, In counts) {
       const Ints begin = ints_of(firsts);
       Ints size = ints_of(counts);
       for (int i = 0; i < size.size(); ++i)
         size[i] = size[i] == -1 ? x.size(i) - begin[i] : size[i];
       return slice(x, begin, size, Ints::filled(x.rank(), 1));
     }>},
    {"STRIDED_SLICE", 4, define_strided_slice},
    {"REVERSE_V2", 2, moving<[](In x, In axes) {
       Tensor y = x;
       for (const int axis : ints_of(axes)) y = reverse(y, axis);
       return y;
     }>},
    {"TILE", 2, moving<[](In x, In repeats) { return tile(x, ints_of(repeats)); }>},
    {"BROADCAST_TO", 2, moving<[](In x, In shape) { return broadcast_to(x, ints_of(shape)); }>},
    {"BROADCAST_ARGS", 2,
     [](In a, In b) {
       return tensor_of(broadcast_to(fill(kBool, ints_of(a), 0), ints_of(b)).shape(), a.dtype());
     }},
    {"PAD", 2, define_pad},
    {"PADV2", 2, define_pad},
    {"MIRROR_PAD", 2, moving<[](Node& n) {
       return [repeats_edge = n.options.flag(0)](In x, In pads) {
         return mirror_pad(x, ints_of(pads), repeats_edge);
       };
     }>},
    {"SPACE_TO_BATCH_ND", 3, define_blocks, 0},
    {"BATCH_TO_SPACE_ND", 3, define_blocks, 1},
    {"SPACE_TO_DEPTH", 1, moving<[](Node& n) {
       return [block = n.options.integer(0)](In x) { return space_to_depth(x, block); };
     }>},
    {"DEPTH_TO_SPACE", 1, moving<[](Node& n) {
       return [block = n.options.integer(0)](In x) { return depth_to_space(x, block); };
     }>},
    {"FILL", 2,
     moving<[](In shape, In value) { return broadcast_to(reshape(value, {}), ints_of(shape)); }>},
    {"ZEROS_LIKE", 1, [](In x) { return fill(x.dtype(), x.shape(), 0); }},
    {"RANGE", 3,
     [](In start, In limit, In increment) {
       // LiteRT divides in the dtype.
       const double count = (real_of(limit) - real_of(start)) / real_of(increment);
       const bool is_single = start.dtype() == kFloat32;
       return range(start, increment,
                    saturated(std::ceil(is_single ? real_of((limit - start) / increment) : count)));
     }},
    {"MATRIX_DIAG", 1,
     [](In x) { return select(is_diagonal(x.size(-1), x.size(-1)), unsqueeze(x, {-1}), 0); }},
    {"MATRIX_SET_DIAG", 2, moving<[](In x, In diagonal) {
       const Tensor column =
           unsqueeze(pad_axis(diagonal, -1, 0, x.size(-2) - diagonal.size(-1)), {-1});
       return select(is_diagonal(x.size(-2), x.size(-1)), column, x);
     }>},
};

}  // namespace

const Ops kLayoutOps = kOps;

}  // namespace kestrel::models::tflite
