#include <cfloat>

#include "models/tflite/ops/ops.h"

namespace kestrel::models::tflite {
namespace {

// A quantized table stays as it is stored, and only its picked rows become real numbers.
Work looking_up(Node& n, int table, int axis, int batch_axes) {
  n.moves();
  const Form form = n.operand(table).form;
  const bool stays =
      form.is_quantized() && n.operand(table).data.length > 0 && batch_axes == 0 &&
      (form.scales.size() == 1 || (axis == 0 && form.axis == 0 &&
                                   std::ranges::count(form.zeros, 0) == std::ssize(form.zeros)));
  n.reads({n.slot(table, stays ? As::kStored : n.gives), n.slot(1 - table)});
  if (!stays) {
    return [axis, batch_axes](In x, In indices) {
      return gather(x, indices, axis, batch_axes < 0 ? batch_axes + indices.rank() : batch_axes);
    };
  }
  return [axis, zero = form.zero(),
          scales = n.gives == As::kReal ? tensor_of(form.scales) : Tensor()](In x, In indices) {
    if (!scales) return gather(x, indices, axis);
    const Tensor y = as_float(gather(x, indices, axis)) - zero;
    if (scales.count() == 1) return y * reshape(scales, {});
    return y * reshape(gather(scales, indices, 0), indices.shape() + Ints::filled(x.rank() - 1, 1));
  };
}

// The lists of picks are padded with zeros, and the last output is their length.
Work define_suppression(Node& n) {
  return [is_soft = n.code != 0](In boxes, In scores, In most, In overlap, In least, In sigma) {
    const Tensors picked = suppress(boxes, scores, int_of(most), real_of(overlap), real_of(least),
                                    is_soft ? real_of(sigma) : 0);
    Tensors results;
    for (In list : picked.part(0, is_soft ? 2 : 1))
      results.push_back(pad(list, {0, int_of(most) - list.count()}));
    results.push_back(scalar(picked[0].count(), kInt32));
    return results;
  };
}

Tensor segment_sum(In x, In ids, int count) {
  Call c;
  return c.give(kestrel_segment_sum(c(x), c(ids), count, c.out));
}

// A negative id drops its slice, here into one more segment.
Work define_segments(Node& n) {
  return [op = n.code](In x, In ids, In given) {
    const int count = int_of(given);
    if (op == KESTREL_REDUCE_SUM) return segment_sum(x, ids, count);
    const Ints inner = x.shape().part(ids.rank());
    const Tensor rows = reshape(x, {ids.count(), inner.product()});
    const double largest = is_float(x.dtype()) ? double{FLT_MAX} : INT_MAX;
    const double first = op == KESTREL_REDUCE_PROD  ? 1
                         : op == KESTREL_REDUCE_MIN ? largest
                                                    : -largest - 1;
    const Tensor places =
        broadcast_to(reshape(select(ids < 0, count, ids), {ids.count(), 1}), rows.shape());
    const Tensor all =
        scatter_elements(fill(x.dtype(), {count + 1, rows.size(1)}, first), places, rows, 0, op);
    return reshape(slice_axis(all, 0, 0, count), Ints{count} + inner);
  };
}

constexpr Op kOps[] = {
    {"GATHER", 2,
     [](Node& n) { return looking_up(n, 0, n.options.integer(0), n.options.integer(1)); }},
    {"EMBEDDING_LOOKUP", 2,
     [](Node& n) {
       n.sign_hybrid_weights();
       return looking_up(n, 1, 0, 0);
     }},
    {"GATHER_ND", 2, moving<[](In x, In indices) { return gather_nd(x, indices); }>},
    {"SCATTER_ND", 3,
     [](In indices, In updates, In shape) {
       return scatter_nd(fill(updates.dtype(), ints_of(shape), 0), indices, updates,
                         updates.dtype() != kBool);
     }},
    {"SPARSE_TO_DENSE", 4, moving<[](In given, In shape, In values, In other) {
       const Tensor indices = given.rank() == 2 ? given : reshape(given, {given.count(), 1});
       return scatter_nd(broadcast_to(other, ints_of(shape)), indices,
                         broadcast_to(values, {indices.size(0)}), false);
     }>},
    {"DYNAMIC_UPDATE_SLICE", 3, moving<[](In x, In update, In starts) {
       Tensors places;
       for (int axis = 0; axis < update.rank(); ++axis) {
         const Tensor start =
             cast(clamp(pick(starts, 0, axis), 0, x.size(axis) - update.size(axis)), kInt32);
         places.push_back(
             broadcast_to(counting(update.size(axis), axis, x.rank()) + start, update.shape()));
       }
       return scatter_nd(x, stack(places, -1), update, false);
     }>},
    {"SEGMENT_SUM", 2,
     [](In x, In ids) { return segment_sum(x, ids, ints_of(ids).at_or(-1, -1) + 1); }},
    {"UNSORTED_SEGMENT_SUM", 3, define_segments, KESTREL_REDUCE_SUM},
    {"UNSORTED_SEGMENT_PROD", 3, define_segments, KESTREL_REDUCE_PROD},
    {"UNSORTED_SEGMENT_MIN", 3, define_segments, KESTREL_REDUCE_MIN},
    {"UNSORTED_SEGMENT_MAX", 3, define_segments, KESTREL_REDUCE_MAX},
    {"ONE_HOT", 4,
     [](Node& n) {
       return [axis = n.options.integer(0)](In indices, In depth, In on, In off) {
         return one_hot(indices, int_of(depth), on, off, axis);
       };
     }},
    {"WHERE", 1, [](In x) { return cast(non_zero(x), kInt64); }},
    {"UNIQUE", 1, moving<[](Node& n) {
       return [dtype = n.result(1).form.type->wide()](In x) {
         const Tensors found = unique(x, 0);
         return Tensors{gather(x, found[0], 0), cast(found[1], dtype)};
       };
     }>},
    {"TOPK_V2", 2, moving<[](In x, In k) { return top_k(x, int_of(k)); }>},
    {"REVERSE_SEQUENCE", 2, moving<[](Node& n) {
       return [time = n.options.integer(0), batch = n.options.integer(1)](In x, In lengths) {
         return reverse_sequence(x, lengths, batch, time);
       };
     }>},
    {"NON_MAX_SUPPRESSION_V4", 5, define_suppression, 0},
    {"NON_MAX_SUPPRESSION_V5", 6, define_suppression, 1},
};

}  // namespace

const Ops kIndexingOps = kOps;

}  // namespace kestrel::models::tflite
