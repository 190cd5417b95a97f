#include <algorithm>
#include <cmath>

#include "models/onnx/ops/ops.h"

namespace kestrel::models::onnx {
namespace {

static_assert(KESTREL_REDUCE_SUM == 0 && KESTREL_REDUCE_MAX == 3 && kReplace == -1);
int reduction_of(Node& n) { return n.choice("reduction", "none add mul min max") - 1; }

Tensor longs(In x) { return cast(x, kInt64); }

// For rows of indices into the axes of `x` from `first` on.
Tensor wrapped_rows(In rows, In x, int first = 0) {
  return wrapped(rows, tensor_of(x.shape().part(first, first + rows.size(-1))));
}

// A table of float16 stays so.
Work define_gather(Node& n) {
  const Facts& table = n.facts(n.input(0));
  if (table.constant && table.dtype == kFloat16) n.inputs[0] = n.unwidened(n.input(0));
  return [axis = n.integer("axis", 0)](In x, In indices) {
    const Tensor y = gather(x, wrapped(indices, x.size(axis)), axis);
    return y.dtype() == kFloat16 ? as_float(y) : y;
  };
}

Work define_gather_nd(Node& n) {
  return [batch_axes = n.integer("batch_dims", 0)](In x, In indices) {
    const Ints shape = indices.shape().with(-1, 1);
    Tensors columns;
    for (int axis = 0; axis < axis_of(batch_axes, indices.rank()); ++axis) {
      columns.push_back(
          broadcast_to(cast(counting(shape[axis], axis, shape.size()), indices.dtype()), shape));
    }
    columns.push_back(wrapped_rows(indices, x, batch_axes));
    return gather_nd(x, concat(columns, -1));
  };
}

Work define_scatter(Node& n) {
  return [axis = n.integer("axis", 0), reduction = reduction_of(n)](In x, In indices, In updates) {
    return scatter_elements(x, wrapped(indices, x.size(axis)), updates, axis, reduction);
  };
}

Work define_scatter_nd(Node& n) {
  return [reduction = reduction_of(n)](In x, In indices, In updates) {
    const Tensor rows = wrapped_rows(indices, x);
    if (reduction == kReplace || (reduction == KESTREL_REDUCE_SUM && x.dtype() != kBool)) {
      return scatter_nd(x, rows, updates, reduction != kReplace);
    }
    const Ints outer = x.shape().part(0, rows.size(-1));
    const Tensor numbers = flatten(gather_nd(reshape(counting(outer.product()), outer), rows));
    const Tensor matrix = reshape(x, {outer.product(), x.shape().part(outer.size()).product()});
    const Tensor slices = reshape(updates, {numbers.count(), matrix.size(1)});
    const Tensor places = broadcast_to(unsqueeze(numbers, {1}), slices.shape());
    return reshape(scatter_elements(matrix, places, slices, 0, reduction), x.shape());
  };
}

Work define_tensor_scatter(Node& n) {
  return [axis = n.integer("axis", -2), wraps = n.choice("mode", "linear circular") == 1](
             In cache, In update, In starts) {
    Tensor places = longs(counting(update.size(axis), axis, update.rank()));
    if (starts) places = places + along(starts, 0, update.rank());
    if (wraps) places = modulo(places, cache.size(axis));
    return scatter_elements(cache, broadcast_to(places, update.shape()), update, axis);
  };
}

// Reverses the order of integers too, with no overflow.
Tensor flipped(In x) { return is_float(x.dtype()) ? -x : -1 - x; }

Work define_top_k(Node& n) {
  list_as_input(n, "k", 1, 10);
  // An unsorted result may be in any order.
  n.ignore("sorted");
  return [axis = n.integer("axis", -1), is_largest = n.flag("largest", true)](In x, In k) {
    const Tensor rows = move_axis(x, axis, -1);
    const Tensors top = top_k(is_largest ? rows : flipped(rows), int_of(k));
    return Tensors{move_axis(is_largest ? top[0] : flipped(top[0]), -1, axis),
                   longs(move_axis(top[1], -1, axis))};
  };
}

// The ascending order of some rows, by a stable sort for each column from the last.
Tensor ascending(In rows) {
  constexpr int kMostColumns = 1 << 12;
  if (rows.size(1) > kMostColumns)
    fail_limit("its slices are above the limit of %d elements.", kMostColumns);
  Tensor order = counting(rows.size(0));
  for (int column = rows.size(1) - 1; column >= 0; --column) {
    order =
        gather(order, top_k(flipped(gather(pick(rows, 1, column), order, 0)), rows.size(0))[1], 0);
  }
  return order;
}

Work define_unique(Node& n) {
  return [is_flat = !n.has("axis"), is_sorted = n.flag("sorted", true),
          axis = n.integer("axis", 0)](In input) {
    const Tensor x = is_flat ? flatten(input) : input;
    const Tensors found = unique(x, axis);
    Tensor firsts = found[0];
    Tensor numbers = found[1];
    const Tensor zeros = fill(kInt32, firsts.shape(), 0);
    if (is_sorted && x.count() > 0) {
      const Tensor order =
          ascending(reshape(move_axis(gather(x, firsts, axis), axis, 0), {firsts.count(), -1}));
      firsts = gather(firsts, order, 0);
      numbers = gather(scatter_elements(zeros, order, counting(order.count()), 0), numbers, 0);
    }
    const Tensor counts =
        scatter_elements(zeros, numbers, fill(kInt32, numbers.shape(), 1), 0, KESTREL_REDUCE_SUM);
    return Tensors{gather(x, firsts, axis), longs(firsts), longs(numbers), longs(counts)};
  };
}

Work define_suppression(Node& n) {
  return [is_centred = n.flag("center_point_box")](In given, In scores, In limit, In overlap,
                                                   In least) {
    if (given.rank() != 3 || scores.rank() != 3) fail("boxes and scores must have rank 3.");
    const auto number = [](In x, double fallback) {
      return x && x.count() > 0 ? real_of(x) : fallback;
    };
    Tensor boxes = given;
    if (is_centred) {
      const Tensors halves = split(given, 2, {2, 2});
      boxes = concat({halves[0] - halves[1] * 0.5, halves[0] + halves[1] * 0.5}, 2);
    }
    // Each is computed once, and not for each class.
    static_cast<void>(boxes.elements());
    static_cast<void>(scores.elements());
    Ints rows;
    for (int image = 0; image < scores.size(0) && scores.count() > 0; ++image) {
      const Tensor own = pick(boxes, 0, image);
      const Tensor ratings = pick(scores, 0, image);
      for (int label = 0; label < scores.size(1); ++label) {
        const Tensors picked =
            suppress_above(own, pick(ratings, 0, label), std::max(saturated(number(limit, 0)), 0),
                           number(overlap, 0), number(least, -INFINITY));
        for (const int box : ints_of(picked[0])) {
          for (const int entry : {image, label, box}) rows.push_back(entry);
        }
      }
    }
    return reshape(tensor_of(rows), {rows.size() / 3, 3});
  };
}

constexpr Op kOps[] = {
    {"Gather", 2, define_gather},
    {"GatherElements", 2,
     [](Node& n) {
       return [axis = n.integer("axis", 0)](In x, In indices) {
         return gather_elements(x, wrapped(indices, x.size(axis)), axis);
       };
     }},
    {"GatherND", 2, define_gather_nd},
    {"Scatter", 3, define_scatter},
    {"ScatterElements", 3, define_scatter},
    {"ScatterND", 3, define_scatter_nd},
    {"TensorScatter", 2, define_tensor_scatter},
    {"OneHot", 3,
     [](Node& n) {
       return [axis = n.integer("axis", -1)](In indices, In given, In values) {
         const int depth = int_of(given);
         return one_hot(wrapped(saturating_cast(indices, kInt64), depth), depth, pick(values, 0, 1),
                        pick(values, 0, 0), axis);
       };
     }},
    {"NonZero", 1,
     [](In x) { return longs(move_axis(non_zero(x.rank() == 0 ? flatten(x) : x), 1, 0)); }},
    {"Compress", 2,
     [](Node& n) {
       return [is_flat = !n.has("axis"), axis = n.integer("axis", 0)](In input, In flags) {
         const Tensor x = is_flat ? flatten(input) : input;
         const Tensor within = slice_axis(flags, 0, 0, std::min(flags.size(0), x.size(axis)));
         return gather(x, flatten(non_zero(within)), axis);
       };
     }},
    {"ReverseSequence", 2,
     [](Node& n) {
       return [batch = n.integer("batch_axis", 1), time = n.integer("time_axis", 0)](
                  In x, In lengths) { return reverse_sequence(x, lengths, batch, time); };
     }},
    {"TopK", 1, define_top_k},
    {"Unique", 1, define_unique},
    {"NonMaxSuppression", 2, define_suppression},
};

}  // namespace

const Ops kIndexingOps = kOps;

}  // namespace kestrel::models::onnx
