#include "models/onnx/ops/ops.h"

namespace kestrel::models::onnx {
namespace {

// They follow the codes of kestrel_reduce_op.
enum Kind : uint8_t { kMean = KESTREL_REDUCE_MEAN, kL1, kSumSquare, kL2, kLogSum, kLogSumExp };

Tensor reduced(int kind, In x, const Ints& axes, bool keeps) {
  if (kind < kMean) return reduce(kind, x, axes, keeps);
  if (kind == kMean) return mean(x, axes, keeps);
  if (kind == kL1) return sum(abs(x), axes, keeps);
  if (kind == kSumSquare) return sum(square(x), axes, keeps);
  if (!is_float(x.dtype()))
    return saturating_cast(reduced(kind, cast(x, kFloat64), axes, keeps), x.dtype());
  if (kind == kL2) return sqrt(sum(square(x), axes, keeps));
  if (kind == kLogSum) return log(sum(x, axes, keeps));
  const Tensor top = reduce(KESTREL_REDUCE_MAX, x, axes, true);
  const Tensor shift = select(unary(KESTREL_UNARY_IS_FINITE, top), top, 0);
  const Tensor total = log(sum(exp(x - shift), axes, keeps));
  return total + reshape(shift, total.shape());
}

Work reducing(Node& n) {
  list_as_input(n, "axes", 1, n.code == KESTREL_REDUCE_SUM ? 13 : 18);
  return [kind = n.code, keeps = n.flag("keepdims", true),
          may_skip = n.flag("noop_with_empty_axes")](In x, In given) {
    const Ints axes = ints_of(given);
    return reduced(kind, x, axes.empty() && !may_skip ? Ints::up_to(x.rank()) : axes, keeps);
  };
}

Work extreme(Node& n) {
  return [is_minimum = n.code == KESTREL_REDUCE_MIN, axis = n.integer("axis", 0),
          keeps = n.flag("keepdims", true), wants_last = n.flag("select_last_index")](In x) {
    const Tensor found = index_of_extreme(wants_last ? reverse(x, axis) : x, axis, is_minimum);
    const Tensor index = cast(wants_last ? x.size(axis) - 1 - found : found, kInt64);
    return keeps ? unsqueeze(index, {axis}) : index;
  };
}

Tensor hardmax(In x) {
  return one_hot(index_of_extreme(x, -1, false), x.size(-1), scalar(1, x.dtype()),
                 scalar(0, x.dtype()), -1);
}

// Before opset 13 these work on all the axes from `axis` on.
Work over_rows(Node& n, Tensor (*apply)(In)) {
  return [apply, is_old = n.opset < 13, axis = n.integer("axis", n.opset < 13 ? 1 : -1)](In x) {
    const int at = axis_of(axis, x.rank());
    if (!is_old || at == x.rank() - 1)
      return along_last(x, at, [&](In rows) { return apply(rows); });
    return reshape(
        apply(reshape(x, {x.shape().part(0, at).product(), x.shape().part(at).product()})),
        x.shape());
  };
}

constexpr Op kOps[] = {
    {"ReduceSum", 1, reducing, KESTREL_REDUCE_SUM},
    {"ReduceProd", 1, reducing, KESTREL_REDUCE_PROD},
    {"ReduceMin", 1, reducing, KESTREL_REDUCE_MIN},
    {"ReduceMax", 1, reducing, KESTREL_REDUCE_MAX},
    {"ReduceMean", 1, reducing, kMean},
    {"ReduceL1", 1, reducing, kL1},
    {"ReduceL2", 1, reducing, kL2},
    {"ReduceSumSquare", 1, reducing, kSumSquare},
    {"ReduceLogSum", 1, reducing, kLogSum},
    {"ReduceLogSumExp", 1, reducing, kLogSumExp},
    {"ArgMax", 1, extreme, KESTREL_REDUCE_MAX},
    {"ArgMin", 1, extreme, KESTREL_REDUCE_MIN},
    {"CumSum", 2,
     [](Node& n) {
       return [exclusive = n.flag("exclusive"), backwards = n.flag("reverse")](In x, In axis) {
         return cumulative_sum(x, int_of(axis), exclusive, backwards);
       };
     }},
    {"Softmax", 1, define_softmax},
    {"LogSoftmax", 1, [](Node& n) { return over_rows(n, log_softmax); }},
    {"Hardmax", 1, [](Node& n) { return over_rows(n, hardmax); }},
};

}  // namespace

Work define_softmax(Node& n) { return over_rows(n, softmax); }

const Ops kReductionOps = kOps;

}  // namespace kestrel::models::onnx
