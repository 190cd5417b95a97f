// What the ops of ai.onnx.ml share.
#pragma once

#include "models/onnx/ops/ops.h"

namespace kestrel::models::onnx {

// The attribute post_transform.
class Transform {
 public:
  explicit Transform(Node& n)
      : kind_(n.choice("post_transform", "NONE SOFTMAX LOGISTIC SOFTMAX_ZERO PROBIT")) {}

  // Of [rows, targets].
  Tensor operator()(In scores) const;
  // The scores of two classes, from a column of the second's: a margin, or else a probability.
  [[nodiscard]] Tensor with_opposite(In score, bool is_margin) const;

 private:
  enum Kind : uint8_t { kRaw, kSoftmax, kLogistic, kSoftmaxZero, kProbit };

  int kind_;
};

// A classifier's int64 labels. Strings are numbered, and that output is never given out.
Tensor labels_of(Node& n, const char* name);

// A vector is one row.
inline Tensor rows_of(In x) { return x.rank() == 1 ? unsqueeze(x, {0}) : x; }

}  // namespace kestrel::models::onnx
