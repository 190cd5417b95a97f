// The linear models and the preprocessing of ai.onnx.ml.
#include "models/onnx/ops/learning.h"

#include <cmath>
#include <numbers>

namespace kestrel::models::onnx {
namespace {

// Winitzki's approximation, which onnxruntime uses.
Tensor probit(In p) {
  constexpr double kA = 0.147;
  const Tensor x = p * 2 - 1;
  const Tensor logarithm = log((1 - x) * (1 + x));
  const Tensor v = logarithm * 0.5 + 2 / (std::numbers::pi * kA);
  return unary(KESTREL_UNARY_SIGN, x) * sqrt(sqrt(square(v) - logarithm / kA) - v) *
         std::numbers::sqrt2;
}

// onnxruntime leaves any further coefficients unread.
Tensor linear(In input, In coefficients, In intercepts, int targets) {
  const Tensor x = rows_of(as_float(input));
  const Ints shape{targets, x.size(1)};
  const Tensor y =
      matmul(x, reshape(slice_axis(coefficients, 0, 0, shape.product()), shape), false, true);
  return intercepts.count() > 0 ? y + intercepts : y;
}

Work define_linear_classifier(Node& n) {
  n.ignore("multi_class");
  return [coefficients = tensor_of(n.reals("coefficients")),
          intercepts = tensor_of(n.reals("intercepts")), labels = labels_of(n, "classlabels_ints"),
          transform = Transform(n)](In x) {
    const Tensor scores = linear(x, coefficients, intercepts, intercepts.count());
    if (scores.size(1) > 1)
      return Tensors{gather(labels, index_of_extreme(scores, 1, false), 0), transform(scores)};
    const Tensor choice = cast(0 < flatten(scores), kInt64);
    if (labels.count() != 2) return Tensors{choice, scores};
    return Tensors{gather(labels, choice, 0), transform.with_opposite(scores, false)};
  };
}

Work define_normalizer(Node& n) {
  return [norm = n.choice("norm", "MAX L1 L2")](In input) {
    const Tensor x = as_float(input);
    const Tensor size = norm == 0   ? reduce(KESTREL_REDUCE_MAX, x, {-1}, true)
                        : norm == 1 ? sum(abs(x), {-1})
                                    : sqrt(sum(square(x), {-1}));
    return x / select(equal(size, 0), 1, size);
  };
}

Work define_imputer(Node& n) {
  const bool are_floats = n.has("imputed_value_floats");
  const double replaced =
      are_floats ? n.real("replaced_value_float", 0) : n.integer("replaced_value_int64", 0);
  const std::vector<double> values =
      n.reals(are_floats ? "imputed_value_floats" : "imputed_value_int64s");
  n.ignore("replaced_value_float replaced_value_int64");
  return [replaced, imputed = tensor_of(values, kFloat64)](In x) {
    const Tensor is_missing =
        std::isnan(replaced) ? unary(KESTREL_UNARY_IS_NAN, x) : equal(x, replaced);
    return select(is_missing, cast(imputed, x.dtype()), x);
  };
}

constexpr Op kOps[] = {
    {"LinearClassifier", 1, define_linear_classifier},
    {"LinearRegressor", 1,
     [](Node& n) {
       return [coefficients = tensor_of(n.reals("coefficients")),
               intercepts = tensor_of(n.reals("intercepts")), targets = n.integer("targets", 1),
               transform = Transform(n)](In x) {
         return transform(linear(x, coefficients, intercepts, targets));
       };
     }},
    {"Scaler", 1,
     [](Node& n) {
       return [offset = tensor_of(n.reals("offset")), scale = tensor_of(n.reals("scale"))](In x) {
         return (as_float(x) - offset) * scale;
       };
     }},
    {"Normalizer", 1, define_normalizer},
    {"Binarizer", 1,
     [](Node& n) {
       return [threshold = n.real("threshold", 0)](In x) { return cast(threshold < x, x.dtype()); };
     }},
    {"Imputer", 1, define_imputer},
    {"ArrayFeatureExtractor", 2,
     [](In x, In places) { return gather(rows_of(x), flatten(places), -1); }},
    {"OneHotEncoder", 1,
     [](Node& n) {
       n.ignore("zeros");
       return [categories = tensor_of(n.reals("cats_int64s"), kInt64)](In x) {
         return as_float(equal(unsqueeze(cast(x, kInt64), {-1}), categories));
       };
     }},
    // Its map is no tensor, so that output is left out.
    {"ZipMap", 1,
     [](Node& n) {
       n.ignore("classlabels_int64s classlabels_strings");
       return [](In scores) { return Tensor::sequence(scores); };
     }},
};

}  // namespace

Tensor Transform::operator()(In scores) const {
  if (kind_ == kProbit) return probit(scores);
  if (kind_ == kRaw || scores.size(1) == 1) return scores;
  if (kind_ == kLogistic) return sigmoid(scores);
  return softmax(kind_ == kSoftmax ? scores : select(abs(scores) <= 1e-7, -INFINITY, scores));
}

Tensor Transform::with_opposite(In score, bool is_margin) const {
  const Tensor both = concat({is_margin || kind_ == kLogistic ? -score : 1 - score, score}, 1);
  return kind_ == kLogistic || kind_ == kProbit ? (*this)(both) : both;
}

Tensor labels_of(Node& n, const char* name) {
  const int strings = static_cast<int>(n.texts("classlabels_strings").size());
  const std::vector<double> numbers = n.reals(name);
  return strings > 0 ? tensor_of(Ints::up_to(strings)) : tensor_of(numbers, kInt64);
}

const Ops kLearningOps = kOps;

}  // namespace kestrel::models::onnx
