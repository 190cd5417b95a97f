// Elementwise ops and reductions.
#include <cmath>

#include "models/tflite/ops/bytes.h"

namespace kestrel::models::tflite {
namespace {

// In a row's code, beside a kestrel_binary_op.
constexpr int kSwapped = 64;

Work of_one(Node& n) {
  if (n.code == KESTREL_UNARY_RELU || n.code == KESTREL_UNARY_RELU6) {
    const double most = n.code == KESTREL_UNARY_RELU6 ? 6 : INFINITY;
    if (Work work = byte_clamp(n, {0, most})) return work;
  }
  return tabulated(n, [op = n.code](In x) { return unary(op, x); });
}

// The definition of another function of one number, from its work or from a definition.
template <auto kDefine>
Work curve(Node& n) {
  return tabulated(n, Op("", 0, kDefine).define(n));
}

Work of_two(Node& n) {
  if (n.code >= kSwapped) n.reads({n.slot(1), n.slot(0)});
  if (n.code == KESTREL_BINARY_MINIMUM || n.code == KESTREL_BINARY_MAXIMUM) n.moves();
  return [op = n.code % kSwapped](In a, In b) { return binary(op, a, b); };
}

Work arithmetic(Node& n) {
  const FusedActivation activate(n, 0);
  if (Work work = byte_arithmetic(n, activate)) return work;
  return [op = n.code, activate](In a, In b) { return activate(binary(op, a, b)); };
}

Work reducing(Node& n) {
  if (n.code == KESTREL_REDUCE_MEAN) {
    if (Work work = byte_mean(n, n.options.flag(0))) return work;
  }
  return [op = n.code, keeps = n.options.flag(0)](In x, In axes) {
    return op == KESTREL_REDUCE_MEAN ? mean(x, ints_of(axes), keeps)
                                     : reduce(op, x, ints_of(axes), keeps);
  };
}

Work extreme(Node& n) {
  return [is_minimum = n.code == KESTREL_REDUCE_MIN, dtype = n.result().form.type->wide()](
             In x, In axis) { return cast(index_of_extreme(x, int_of(axis), is_minimum), dtype); };
}

// The conversions of the tensors on either side do the work.
Work converting(Node& n) {
  if (Work work = byte_conversion(n, 1)) return work;
  if (Work work = byte_clamp(n, {-INFINITY, INFINITY})) return work;
  return [](In x) { return as_float(x); };
}

constexpr Op kOps[] = {
    {"ABS", 1, of_one, KESTREL_UNARY_ABS},
    {"CEIL", 1, of_one, KESTREL_UNARY_CEIL},
    {"COMPLEX_ABS", 1, of_one, KESTREL_UNARY_ABS},
    {"COS", 1, of_one, KESTREL_UNARY_COS},
    {"ELU", 1, of_one, KESTREL_UNARY_ELU},
    {"EXP", 1, of_one, KESTREL_UNARY_EXP},
    {"FLOOR", 1, of_one, KESTREL_UNARY_FLOOR},
    {"IMAG", 1, of_one, KESTREL_UNARY_IMAG},
    {"LOG", 1, of_one, KESTREL_UNARY_LOG},
    {"LOGICAL_NOT", 1, of_one, KESTREL_UNARY_NOT},
    {"LOGISTIC", 1, of_one, KESTREL_UNARY_SIGMOID},
    {"NEG", 1, of_one, KESTREL_UNARY_NEG},
    {"REAL", 1, of_one, KESTREL_UNARY_REAL},
    {"RELU", 1, of_one, KESTREL_UNARY_RELU},
    {"RELU6", 1, of_one, KESTREL_UNARY_RELU6},
    {"ROUND", 1, of_one, KESTREL_UNARY_ROUND},
    {"RSQRT", 1, of_one, KESTREL_UNARY_RSQRT},
    {"SIGN", 1, of_one, KESTREL_UNARY_SIGN},
    {"SIN", 1, of_one, KESTREL_UNARY_SIN},
    {"SQRT", 1, of_one, KESTREL_UNARY_SQRT},
    {"SQUARE", 1, of_one, KESTREL_UNARY_SQUARE},
    {"TANH", 1, of_one, KESTREL_UNARY_TANH},
    {"ATAN2", 2, of_two, KESTREL_BINARY_ATAN2},
    {"BITWISE_XOR", 2, of_two, KESTREL_BINARY_XOR},
    {"FLOOR_DIV", 2, of_two, KESTREL_BINARY_FLOOR_DIV},
    {"FLOOR_MOD", 2, of_two, KESTREL_BINARY_MOD},
    {"LOGICAL_AND", 2, of_two, KESTREL_BINARY_AND},
    {"LOGICAL_OR", 2, of_two, KESTREL_BINARY_OR},
    {"POW", 2, of_two, KESTREL_BINARY_POW},
    {"PRELU", 2, of_two, KESTREL_BINARY_PRELU},
    {"SQUARED_DIFFERENCE", 2, of_two, KESTREL_BINARY_SQUARED_DIFFERENCE},
    {"MINIMUM", 2, of_two, KESTREL_BINARY_MINIMUM},
    {"MAXIMUM", 2, of_two, KESTREL_BINARY_MAXIMUM},
    {"EQUAL", 2, of_two, KESTREL_BINARY_EQUAL},
    {"NOT_EQUAL", 2, of_two, KESTREL_BINARY_NOT_EQUAL},
    {"LESS", 2, of_two, KESTREL_BINARY_LESS},
    {"LESS_EQUAL", 2, of_two, KESTREL_BINARY_LESS_EQUAL},
    {"GREATER", 2, of_two, KESTREL_BINARY_LESS + kSwapped},
    {"GREATER_EQUAL", 2, of_two, KESTREL_BINARY_LESS_EQUAL + kSwapped},
    {"ADD", 2, arithmetic, KESTREL_BINARY_ADD},
    {"SUB", 2, arithmetic, KESTREL_BINARY_SUB},
    {"MUL", 2, arithmetic, KESTREL_BINARY_MUL},
    {"DIV", 2, arithmetic, KESTREL_BINARY_DIV},
    {"ADD_N", 1,
     [](const Tensors& all) {
       Tensor total;
       for (In x : all) total = total ? total + x : x;
       return total;
     }},
    {"RIGHT_SHIFT", 2,
     [](In x, In bits) {
       const Tensor divisor = power(2, clamp(cast(bits, kInt64), 0, 8 * size_of(x.dtype()) - 1));
       return cast(binary(KESTREL_BINARY_FLOOR_DIV, cast(x, kInt64), divisor), x.dtype());
     }},
    // A vector of conditions picks along the first axis.
    {"SELECT", 3, moving<[](In condition, In a, In b) {
       return select(
           condition.rank() == 1 && a.rank() > 1 ? along(condition, 0, a.rank()) : condition, a, b);
     }>},
    {"SELECT_V2", 3, moving<[](In condition, In a, In b) { return select(condition, a, b); }>},
    {"RELU_N1_TO_1", 1, curve<[](In x) { return clamp(x, -1, 1); }>},
    {"RELU_0_TO_1", 1, curve<[](In x) { return clamp(x, 0, 1); }>},
    {"HARD_SWISH", 1, curve<[](In x) { return hard_swish(x); }>},
    {"LEAKY_RELU", 1,
     [](Node& n) {
       const float slope = n.options.real(0);
       if (Work work = byte_conversion(n, slope)) return work;
       return tabulated(n, [slope](In x) { return prelu(x, slope); });
     }},
    {"GELU", 1, curve<[](Node& n) {
       return [by_tanh = n.options.flag(0)](In x) { return gelu(x, by_tanh); };
     }>},
    {"CAST", 1,
     [](Node& n) {
       n.works_on(As::kStored);
       return [type = n.result().form.type](In x) {
         return cast(saturating_cast(x, type->dtype), type->wide());
       };
     }},
    {"QUANTIZE", 1, converting},
    {"DEQUANTIZE", 1, converting},
    {"DENSIFY", 1,
     [](Node& n) {
       n.works_on(As::kStored);
       return [](In x) { return x; };
     }},
    {"BUCKETIZE", 1,
     [](Node& n) {
       return [edges = tensor_of(n.options.reals(0), kFloat64)](In x) {
         return sum(cast(edges <= unsqueeze(cast(x, kFloat64), {-1}), kInt32), {-1}, false);
       };
     }},
    {"SUM", 2, reducing, KESTREL_REDUCE_SUM},
    {"MEAN", 2, reducing, KESTREL_REDUCE_MEAN},
    {"REDUCE_PROD", 2, reducing, KESTREL_REDUCE_PROD},
    {"REDUCE_MIN", 2, reducing, KESTREL_REDUCE_MIN},
    {"REDUCE_MAX", 2, reducing, KESTREL_REDUCE_MAX},
    {"REDUCE_ALL", 2, reducing, KESTREL_REDUCE_MIN},
    {"REDUCE_ANY", 2, reducing, KESTREL_REDUCE_MAX},
    {"ARG_MAX", 2, extreme, KESTREL_REDUCE_MAX},
    {"ARG_MIN", 2, extreme, KESTREL_REDUCE_MIN},
    {"CUMSUM", 2,
     [](Node& n) {
       return [exclusive = n.options.flag(0), backwards = n.options.flag(1)](In x, In axis) {
         return cumulative_sum(x, int_of(axis), exclusive, backwards);
       };
     }},
    {"SOFTMAX", 1,
     [](Node& n) {
       return [beta = n.options.real(0)](In x) { return softmax(beta == 1 ? x : x * beta); };
     }},
    {"LOG_SOFTMAX", 1, [](In x) { return log_softmax(x); }},
    {"L2_NORMALIZATION", 1,
     [](Node& n) {
       if (n.options.flag(0)) n.lack("an activation");
       return [](In x) { return x / maximum(sqrt(sum(square(x), {-1})), 1e-6); };
     }},
    {"LOCAL_RESPONSE_NORMALIZATION", 1,
     [](Node& n) {
       return [radius = n.options.integer(0), bias = n.options.real(1), alpha = n.options.real(2),
               beta = n.options.real(3)](In x) {
         Call c;
         return c.give(kestrel_lrn(c(x), radius, bias, alpha, beta, c.out));
       };
     }},
};

}  // namespace

const Ops kElementwiseOps = kOps;

}  // namespace kestrel::models::tflite
