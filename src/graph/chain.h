// Folds the elementwise ops after a convolution or matrix product into its epilogue.
#pragma once

#include <limits>
#include <optional>

#include "graph/node.h"

namespace kestrel {

// A product and the ops folded into it so far. The rules only ever fill a later part of
// activation((bias + sum) * scale + shift + residual) than those that are filled, except that terms
// may be added in any order.
class Chain {
 public:
  static constexpr int kLongest = 8;

  // An epilogue, and the vectors that had to be worked out for it.
  struct Prepared {
    Buffer vectors;
    Epilogue epilogue;
  };

  // The chain that ends in `value`, if all of at most `room` ops after a product fold.
  static std::optional<Chain> ending_in(Value& value, int room = kLongest);

  [[nodiscard]] const ProductNode& product() const { return *product_; }
  [[nodiscard]] Value& result() const { return *links_[length_ - 1]; }

  // Appends what the chain reads, but for the product's first input, and what it does not store.
  void list(std::vector<Value*>& needs, std::vector<Value*>& fused) const;

  // All that the chain needs is ready.
  [[nodiscard]] Prepared prepare() const;

 private:
  static constexpr float kInfinity = std::numeric_limits<float>::infinity();

  struct Term {
    Value* value;
    float sign;
  };

  explicit Chain(Value& product);
  bool extend(Value& value, int side);

  [[nodiscard]] bool activated() const { return epilogue_.activation != Activation::kNone; }
  [[nodiscard]] bool is_per_channel(const ElementwiseNode& node, const Tensor& operand) const;

  bool fold_term(const ElementwiseNode& node, const Tensor& term, float sign);
  bool fold_scale(const ElementwiseNode& node, const Tensor& scale);
  bool fold_residual(const Value& sum, const Tensor& residual);
  bool fold_clamp(float floor, float ceiling);
  bool fold_slope(const ElementwiseNode& node, const Tensor& slope);

  const ProductNode* product_;
  std::array<Value*, kLongest + 1> links_{};
  int length_ = 0;
  std::array<Term, kLongest> terms_{};
  int term_count_ = 0;
  int terms_before_scale_ = 0;
  Value* scale_ = nullptr;
  Value* slope_ = nullptr;
  // Owned, since the source of a pad is let go when another step stores that pad.
  ValueRef residual_;
  Epilogue epilogue_{.floor = -kInfinity, .ceiling = kInfinity};
};

}  // namespace kestrel
