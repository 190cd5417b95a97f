#include <cfloat>
#include <cmath>

#include "models/onnx/ops/ops.h"

namespace kestrel::models::onnx {
namespace {

// In a row's code, beside a kestrel_binary_op.
constexpr int kSwapped = 64;

Work of_one(Node& n) {
  return [op = n.code](In x) { return unary(op, x); };
}

// Before opset 7, the second operand could be lined up with any axis of the first.
void broadcast_as_stated(Node& n) {
  if (n.opset >= 7) return;
  n.ignore("broadcast");
  if (!n.has("axis")) return;
  n.inputs[1] = n.derive(n.inputs, [axis = n.integer("axis")](In a, In b) {
    return reshape(b, b.shape() + Ints::filled(a.rank() - axis_of(axis, a.rank()) - b.rank(), 1));
  });
}

Work of_two(Node& n) {
  broadcast_as_stated(n);
  if (n.code >= kSwapped) n.inputs = Ints{n.inputs[1], n.inputs[0]} + n.inputs.part(2);
  return [op = n.code % kSwapped](In a, In b) { return binary(op, a, b); };
}

Tensor folded(kestrel_binary_op op, const Tensors& all) {
  Tensor y = all[0];
  for (In x : all.part(1)) y = binary(op, y, x);
  return y;
}

Work of_many(Node& n) {
  return [op = n.code](const Tensors& all) { return folded(op, all); };
}

Work activation(Node& n) {
  const auto parameter = [&](int place, float fallback) {
    return n.real(place == 0 ? "alpha" : "beta", fallback);
  };
  return [function = activation_named(n, n.op, parameter)](In x) { return function(x); };
}

// As onnxruntime's casts in WebAssembly: a float saturates, but at int32 for a narrower integer.
Tensor converted(In x, DType dtype) {
  if (dtype == kFloat16) return as_float(cast(x, kFloat16));
  const bool is_narrow = is_integer(dtype) && size_of(dtype) < 4 && is_float(x.dtype());
  return saturating_cast(is_narrow ? saturating_cast(x, kInt32) : x, dtype);
}

Work define_cast(Node& n) {
  n.ignore("saturate round_mode");
  const ElementType* type = n.type("to");
  if (type == nullptr) fail("it lacks the attribute to.");
  const int slot = n.derive(n.inputs, [dtype = type->dtype](In x) { return converted(x, dtype); });
  n.facts(slot) = {nullptr, type->bits, type->dtype, n.facts(n.input(0)).is_scalar};
  return n.gives({slot});
}

Work define_power(Node& n) {
  broadcast_as_stated(n);
  return [](In x, In y) {
    if (y.is_at_hand() && y.count() == 1 && y.rank() <= x.rank()) {
      if (real_of(y) == 2) return square(x);
      if (real_of(y) == 3) return x * x * x;
    }
    if (is_float(x.dtype()) || x.dtype() == y.dtype()) return power(x, cast(y, x.dtype()));
    return saturating_cast(power(cast(x, kFloat64), cast(y, kFloat64)), x.dtype());
  };
}

Work define_modulo(Node& n) {
  if (!n.flag("fmod")) return [](In a, In b) { return modulo(a, b); };
  return [](In a, In b) {
    if (is_integer(a.dtype())) return select(equal(b, 0), 0, a - a / b * b);
    return modulo(abs(a), abs(b)) * unary(KESTREL_UNARY_SIGN, a);
  };
}

// A bound that is left out is the largest finite number, so an infinity does not get through.
Work define_clip(Node& n) {
  if (n.opset < 11) {
    return [low = n.real("min", -FLT_MAX), high = n.real("max", FLT_MAX)](In x) {
      return clamp(x, low, high);
    };
  }
  return [](In x, In low, In high) {
    const double largest = x.dtype() == kFloat64 ? DBL_MAX : FLT_MAX;
    const bool is_real = is_float(x.dtype());
    const Tensor raised = low ? maximum(x, reshape(low, {})) : is_real ? maximum(x, -largest) : x;
    return high ? minimum(raised, reshape(high, {})) : is_real ? minimum(raised, largest) : raised;
  };
}

Work define_dropout(Node& n) {
  n.ignore("ratio seed");
  return [has_bools = n.opset >= 10](In x, In ratio, In is_training) {
    if (is_training && real_of(is_training) != 0 && (!ratio || real_of(ratio) != 0)) {
      fail("training is not supported.");
    }
    return Tensors{x, fill(has_bools ? kBool : x.dtype(), x.shape(), 1)};
  };
}

Work define_constant(Node& n) {
  for (const char* name : {"value", "sparse_value", "value_int", "value_ints"}) {
    if (n.has(name)) return n.gives({n.tensor(name)});
  }
  const bool is_one = n.has("value_float");
  const int slot =
      n.constant(is_one ? scalar(n.real("value_float", 0)) : tensor_of(n.reals("value_floats")));
  n.facts(slot).is_scalar = is_one;
  return n.gives({slot});
}

constexpr Op kOps[] = {
    {"Constant", 0, define_constant},
    {"Identity", 1, [](Node& n) { return n.gives({n.input(0)}); }},
    {"Add", 2, of_two, KESTREL_BINARY_ADD},
    {"Sub", 2, of_two, KESTREL_BINARY_SUB},
    {"Mul", 2, of_two, KESTREL_BINARY_MUL},
    {"Div", 2, of_two, KESTREL_BINARY_DIV},
    {"And", 2, of_two, KESTREL_BINARY_AND},
    {"Or", 2, of_two, KESTREL_BINARY_OR},
    {"Xor", 2, of_two, KESTREL_BINARY_XOR},
    {"BitwiseAnd", 2, of_two, KESTREL_BINARY_AND},
    {"BitwiseOr", 2, of_two, KESTREL_BINARY_OR},
    {"BitwiseXor", 2, of_two, KESTREL_BINARY_XOR},
    {"Equal", 2, of_two, KESTREL_BINARY_EQUAL},
    {"Less", 2, of_two, KESTREL_BINARY_LESS},
    {"LessOrEqual", 2, of_two, KESTREL_BINARY_LESS_EQUAL},
    {"Greater", 2, of_two, KESTREL_BINARY_LESS + kSwapped},
    {"GreaterOrEqual", 2, of_two, KESTREL_BINARY_LESS_EQUAL + kSwapped},
    {"Pow", 2, define_power},
    {"Mod", 2, define_modulo},
    {"Max", 1, of_many, KESTREL_BINARY_MAXIMUM},
    {"Min", 1, of_many, KESTREL_BINARY_MINIMUM},
    {"Sum", 1, of_many, KESTREL_BINARY_ADD},
    {"Mean", 1, [](const Tensors& all) { return folded(KESTREL_BINARY_ADD, all) / all.size(); }},
    {"Abs", 1, of_one, KESTREL_UNARY_ABS},
    {"Acos", 1, of_one, KESTREL_UNARY_ACOS},
    {"Acosh", 1, of_one, KESTREL_UNARY_ACOSH},
    {"Asin", 1, of_one, KESTREL_UNARY_ASIN},
    {"Asinh", 1, of_one, KESTREL_UNARY_ASINH},
    {"Atan", 1, of_one, KESTREL_UNARY_ATAN},
    {"Atanh", 1, of_one, KESTREL_UNARY_ATANH},
    {"Ceil", 1, of_one, KESTREL_UNARY_CEIL},
    {"Cos", 1, of_one, KESTREL_UNARY_COS},
    {"Cosh", 1, of_one, KESTREL_UNARY_COSH},
    {"Erf", 1, of_one, KESTREL_UNARY_ERF},
    {"Exp", 1, of_one, KESTREL_UNARY_EXP},
    {"Floor", 1, of_one, KESTREL_UNARY_FLOOR},
    {"IsNaN", 1, of_one, KESTREL_UNARY_IS_NAN},
    {"Log", 1, of_one, KESTREL_UNARY_LOG},
    {"Neg", 1, of_one, KESTREL_UNARY_NEG},
    {"Not", 1, of_one, KESTREL_UNARY_NOT},
    {"Reciprocal", 1, of_one, KESTREL_UNARY_RECIPROCAL},
    {"Relu", 1, of_one, KESTREL_UNARY_RELU},
    {"Round", 1, of_one, KESTREL_UNARY_ROUND},
    {"Sigmoid", 1, of_one, KESTREL_UNARY_SIGMOID},
    {"Sign", 1, of_one, KESTREL_UNARY_SIGN},
    {"Sin", 1, of_one, KESTREL_UNARY_SIN},
    {"Sinh", 1, of_one, KESTREL_UNARY_SINH},
    {"Softplus", 1, of_one, KESTREL_UNARY_SOFTPLUS},
    {"Sqrt", 1, of_one, KESTREL_UNARY_SQRT},
    {"Tan", 1, of_one, KESTREL_UNARY_TAN},
    {"Tanh", 1, of_one, KESTREL_UNARY_TANH},
    {"BitwiseNot", 1, [](In x) { return -1 - x; }},
    {"BitShift", 2,
     [](Node& n) {
       return [is_left = n.choice("direction", "LEFT RIGHT") == 0](In x, In bits) {
         return binary(is_left ? KESTREL_BINARY_MUL : KESTREL_BINARY_DIV, x, power(2, bits));
       };
     }},
    {"IsInf", 1,
     [](Node& n) {
       // NaN equals nothing.
       return [low = n.flag("detect_negative", true) ? -INFINITY : NAN,
               high = n.flag("detect_positive", true) ? INFINITY : NAN](In x) {
         return equal(x, low) | equal(x, high);
       };
     }},
    {"Where", 3, [](In condition, In a, In b) { return select(condition, a, b); }},
    {"Cast", 1, define_cast},
    {"CastLike", 2,
     [](Node& n) {
       n.ignore("saturate round_mode");
       return [is_half = n.facts(n.input(1)).dtype == kFloat16](In x, In like) {
         return converted(x, is_half ? kFloat16 : like.dtype());
       };
     }},
    {"Dropout", 1, define_dropout},
    {"Clip", 1, define_clip},
    {"PRelu", 2,
     [](Node& n) {
       // Before opset 7, a vector of slopes was one for each channel.
       return [is_old = n.opset < 7](In x, In slope) {
         return prelu(
             x, is_old && slope.rank() == 1 && x.rank() > 1 ? along(slope, 1, x.rank()) : slope);
       };
     }},
    {"Affine", 1, activation},
    {"Elu", 1, activation},
    {"HardSigmoid", 1, activation},
    {"LeakyRelu", 1, activation},
    {"ParametricSoftplus", 1, activation},
    {"ScaledTanh", 1, activation},
    {"Softsign", 1, activation},
    {"ThresholdedRelu", 1, activation},
    {"Selu", 1,
     [](Node& n) {
       return [alpha = n.real("alpha", 1.6732632F), gamma = n.real("gamma", 1.050701F)](In x) {
         return Activation{Activation::Kind::kElu, 0, alpha}(x)*gamma;
       };
     }},
    {"Celu", 1,
     [](Node& n) {
       return [alpha = n.real("alpha", 1)](In x) {
         return maximum(x, 0) + minimum(unary(KESTREL_UNARY_EXPM1, x / alpha) * alpha, 0);
       };
     }},
    {"HardSwish", 1, [](In x) { return hard_swish(x); }},
    {"Swish", 1,
     [](Node& n) {
       return
           [alpha = n.real("alpha", 1)](In x) { return x * sigmoid(alpha == 1 ? x : x * alpha); };
     }},
    {"Gelu", 1,
     [](Node& n) {
       return
           [by_tanh = n.choice("approximate", "none tanh") == 1](In x) { return gelu(x, by_tanh); };
     }},
    {"Mish", 1, [](In x) { return x * tanh(unary(KESTREL_UNARY_SOFTPLUS, x)); }},
    {"Shrink", 1,
     [](Node& n) {
       return [bias = n.real("bias", 0), limit = n.real("lambd", 0.5F)](In x) {
         return in_float(
             x, [&](In y) { return select(y < -limit, y + bias, select(limit < y, y - bias, 0)); });
       };
     }},
    {"Scale", 1, [](Node& n) { return [scale = n.real("scale", 1)](In x) { return x * scale; }; }},
    {"ImageScaler", 1,
     [](Node& n) {
       return [scale = n.real("scale", 1), bias = tensor_of(n.reals("bias"))](In x) {
         return bias.count() > 0 ? x * scale + along(bias, 1, x.rank()) : x * scale;
       };
     }},
};

}  // namespace

const Ops kElementwiseOps = kOps;

}  // namespace kestrel::models::onnx
