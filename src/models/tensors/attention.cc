#include "models/tensors/attention.h"

#include <cfloat>
#include <cmath>

#include "graph/record/record.h"
#include "kernels/growing.h"
#include "models/tensors/arithmetic.h"
#include "models/tensors/layout.h"
#include "ops/abi.h"

namespace kestrel::models {
namespace {

Shape shape_of(In x) { return Shape(std::span(x.shape().begin(), x.shape().end())); }

// The callers check what a function of the C ABI would.
Tensor recorded(DType dtype, const Shape& shape, const Op& op, const Tensors& inputs) {
  Call c;
  const Ints handles = c(inputs);
  return c.give(produce(name_of(op), c.out, [&] {
    return record(dtype, shape, op, tensors_arg(handles.begin(), handles.size(), "an input"));
  }));
}

bool holds_floats(In x) { return x.is_plain() && x.dtype() == kFloat32 && x.count() > 0; }

bool can_grow(DType dtype, const Shape& shape) {
  return shape.size() == 4 && GrowingRows::of(dtype, shape, 2).is_possible();
}

bool broadcasts(In x, const Shape& target) {
  bool fits = holds_floats(x) && x.rank() <= target.size();
  for (int back = 1; fits && back <= x.rank(); ++back) {
    fits = x.size(-back) == 1 || x.size(-back) == target[target.size() - back];
  }
  return fits;
}

bool suits_kernel(In q, In k, In v, const Scoring& how) {
  const auto is_cache = [](In x) {
    return x.rank() == 4 && (holds_floats(x) || can_grow(x.dtype(), shape_of(x)));
  };
  return q.rank() == 4 && holds_floats(q) && is_cache(k) && is_cache(v) &&
         k.shape() == v.shape().with(3, q.size(3)) && k.size(0) == q.size(0) &&
         q.size(1) % k.size(1) == 0 &&
         (!how.bias || broadcasts(how.bias, {q.size(0), q.size(1), q.size(2), k.size(2)})) &&
         (!how.sinks || broadcasts(how.sinks, {q.size(1)}));
}

float scale_of(In q, const Scoring& how) {
  return how.scale != 0 ? how.scale : static_cast<float>(1 / std::sqrt(q.size(-1)));
}

Tensor rotated_by_kernel(In x, In cos, In sin, Placement angles, bool is_interleaved) {
  if (!holds_floats(x) || !holds_floats(cos) || !holds_floats(sin) || cos.shape() != sin.shape() ||
      2 * cos.size(-1) > x.size(-1)) {
    return {};
  }
  return recorded(kFloat32, shape_of(x), Rotary{angles, cos.size(-1), is_interleaved},
                  {x, cos, sin});
}

}  // namespace

Tensor widened(In x) { return x.is_plain() && x.dtype() == kFloat16 ? as_float(x) : x; }

Tensor attend(In q, In k, In v, const Scoring& how) {
  using enum ElementFunction;
  using enum Formula::Source;
  if (!suits_kernel(q, k, v, how)) return attend_in_stages(q, k, v, how)[0];
  Shape shape = shape_of(q);
  const auto matrices = [batch = shape.slice(0, 2)](In x, bool transposes) {
    return matrices_of(shape_of(x), batch, transposes).value();
  };
  op::Attention op{{matrices(q, false), matrices(k, true), matrices(v, false), 1, how.sight}, {}};
  if (how.zeroes_masked_rows) op.attending.weighing.zeroes = Attending::Zeroes::kMaskedRows;
  Formula& formula = op.terms.formula;
  const auto apply = [&](ElementFunction function, const Formula::Argument& operand) {
    formula.terms.push_back({{function, kFloat32}, {formula.result(), operand}});
  };
  Tensors inputs{q, k, v};
  if (how.sinks) {
    op.attending.sinks = how.sinks.count();
    inputs.push_back(how.sinks);
  }
  apply(kMul, {.source = kConstant, .constant = scale_of(q, how)});
  if (how.cap > 0) {
    apply(kDiv, {.source = kConstant, .constant = how.cap});
    apply(unary_function(KESTREL_UNARY_TANH), {});
    apply(kMul, {.source = kConstant, .constant = how.cap});
  }
  if (how.bias) {
    apply(kAdd, {kInput, inputs.size()});
    inputs.push_back(how.bias);
    shape.back() = k.size(2);
    op.terms.targets.push_back(shape);
  }
  shape.back() = v.size(3);
  return recorded(kFloat32, shape, std::move(op), inputs);
}

Tensors attend_in_stages(In q, In k, In v, const Scoring& how) {
  const int groups = quotient(q.size(1), k.size(1));
  const auto grouped = [&](In x) {
    if (groups == 1 || x.rank() < 3) return x;
    const int own = x.size(-3) == q.size(1) ? groups : 1;
    return reshape(
        x, x.shape().part(0, -3) + Ints{quotient(x.size(-3), own), own} + x.shape().part(-2));
  };
  const auto zero = [&] { return scalar(0, q.dtype()); };
  Tensor bias = how.bias;
  if (how.sight != Attending{}.sight) {
    const Tensor ahead = counting(k.size(2)) - counting(q.size(2), 0, 2);
    const Tensor is_seen = (how.sight.begin <= ahead) & (ahead < how.sight.end);
    bias = plus(select(is_seen, zero(), -INFINITY), bias);
  }
  const Tensor scaled = matmul(grouped(q), grouped(widened(k)), false, true) * scale_of(q, how);
  const Tensor capped = how.cap > 0 ? tanh(scaled / how.cap) * how.cap : scaled;
  const Tensor biased = bias ? capped + grouped(bias) : capped;
  Tensor weights = biased;
  if (how.sinks) {
    weights = concat(
        {biased, broadcast_to(grouped(along(how.sinks, 0, 3)), biased.shape().with(-1, 1))}, -1);
  }
  weights = softmax(weights);
  if (how.sinks) weights = slice_axis(weights, -1, 0, k.size(2));
  Tensor y = reshape(matmul(weights, grouped(widened(v))), q.shape().with(-1, v.size(-1)));
  if (how.zeroes_masked_rows) {
    y = select(reduce(KESTREL_REDUCE_MAX, bias, {-1}, true) <= -FLT_MAX, zero(), y);
  }
  return {y, scaled, capped, biased, weights};
}

Tensor appended(In past, In x) {
  if (!past) return x;
  const bool is_first = past.count() == 0;
  if (holds_floats(x) && x.rank() == 4 &&
      (is_first || (past.rank() == 4 && past.shape().with(2, x.size(2)) == x.shape()))) {
    Shape shape = shape_of(x);
    shape[2] += is_first ? 0 : past.size(2);
    if (can_grow(past.dtype(), shape)) {
      return recorded(past.dtype(), shape, op::Append{2}, is_first ? Tensors{x} : Tensors{x, past});
    }
  }
  return is_first ? x : concat({widened(past), x}, 2);
}

Tensor rotated(In x, In cos, In sin, bool is_interleaved) {
  const int half = cos.size(-1);
  Shape pairs = shape_of(x);
  if (!pairs.empty()) pairs.back() = half;
  if (broadcasts(cos, pairs)) {
    const Placement angles{0, broadcast_strides(shape_of(cos), pairs)};
    if (Tensor y = rotated_by_kernel(x, cos, sin, angles, is_interleaved)) return y;
  }
  const Tensor a = slice_axis(x, -1, 0, half, is_interleaved ? 2 : 1);
  const Tensor b = slice_axis(x, -1, is_interleaved ? 1 : half, half, is_interleaved ? 2 : 1);
  const Tensors turned{a * cos - b * sin, b * cos + a * sin};
  const Tensor front = is_interleaved ? reshape(stack(turned, -1), a.shape().with(-1, 2 * half))
                                      : concat(turned, -1);
  return 2 * half == x.size(-1)
             ? front
             : concat({front, slice_axis(x, -1, 2 * half, x.size(-1) - 2 * half)}, -1);
}

Tensor rotated_from(int first, In x, In cos, In sin, bool is_interleaved) {
  const int tokens = x.size(2);
  if (x.rank() == 4 && cos.rank() == 2 && first >= 0 && first <= cos.size(0) - tokens) {
    const Placement angles{first * cos.size(1), {0, 0, cos.size(1), 1}};
    if (Tensor y = rotated_by_kernel(x, cos, sin, angles, is_interleaved)) return y;
  }
  return rotated(x, slice_axis(cos, 0, first, tokens), slice_axis(sin, 0, first, tokens),
                 is_interleaved);
}

}  // namespace kestrel::models
