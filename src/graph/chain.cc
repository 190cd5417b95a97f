#include "graph/chain.h"

#include <algorithm>
#include <cmath>

#include "graph/assemble.h"
#include "graph/step.h"

namespace kestrel {
namespace {

// NaN unless `operand` is one element that is already known.
float known_scalar(const Tensor& operand) {
  const bool known = operand.count() == 1 && operand.value->node() == nullptr;
  return known ? *operand.data<float>() : std::numeric_limits<float>::quiet_NaN();
}

}  // namespace

Chain::Chain(Value& product) : product_(pending_on<ProductNode>(product)) {
  links_[length_++] = &product;
}

std::optional<Chain> Chain::ending_in(Value& value, int room) {
  if (pending_on<ProductNode>(value) != nullptr) return Chain(value);
  const auto* node = pending_on<ElementwiseNode>(value);
  if (node == nullptr || node->op.role == Role::kNone || room == 0) return std::nullopt;
  for (int side = 0; side < std::ssize(node->inputs()); ++side) {
    Value& input = *node->inputs()[side].value;
    if (input.count() != value.count() || !may_fuse(input, 1)) continue;
    if (auto chain = ending_in(input, room - 1); chain && chain->extend(value, side)) return chain;
  }
  return std::nullopt;
}

// Extends the chain by `value`, whose input number `side` is the chain's end.
bool Chain::extend(Value& value, int side) {
  const auto& node = *pending_on<ElementwiseNode>(value);
  const Tensor* other = node.inputs().size() == 2 ? &node.inputs()[1 - side] : nullptr;
  links_[length_++] = &value;
  switch (node.op.role) {
    case Role::kAdd:
      return fold_term(node, *other, 1) || fold_residual(value, *other);
    case Role::kSub:
      return side == 0 && fold_term(node, *other, -1);
    case Role::kMul:
      return fold_scale(node, *other);
    case Role::kRelu:
      return fold_clamp(0, kInfinity);
    case Role::kRelu6:
      return fold_clamp(0, 6);
    case Role::kMinimum:
      return fold_clamp(-kInfinity, known_scalar(*other));
    case Role::kMaximum:
      return fold_clamp(known_scalar(*other), kInfinity);
    case Role::kPrelu:
      return side == 0 && fold_slope(node, *other);
    case Role::kNone:
      break;
  }
  return false;
}

void Chain::list(std::vector<Value*>& needs, std::vector<Value*>& fused) const {
  fused.insert(fused.end(), links_.begin(), links_.begin() + length_ - 1);
  needs.push_back(product_->inputs()[1].value.get());
  for (int i = 0; i < term_count_; ++i) needs.push_back(terms_[i].value);
  for (Value* operand : {scale_, slope_, residual_.get()}) {
    if (operand != nullptr) needs.push_back(operand);
  }
}

Chain::Prepared Chain::prepare() const {
  const int channels = product_->channels;
  Buffer vectors = Buffer::of<float>(int64_t{4} * channels);
  float* unused = vectors.as<float>();
  const auto sum_of = [&](std::span<const Term> terms) -> const float* {
    if (terms.size() == 1 && terms[0].sign > 0 && terms[0].value->count() == channels) {
      return terms[0].value->data<float>();
    }
    float* sum = std::exchange(unused, unused + channels);
    simd::fill_row(sum, 0.0F, channels);
    for (const auto& [value, sign] : terms) {
      const int step = value->count() == 1 ? 0 : 1;
      for (int i = 0; i < channels; ++i) sum[i] += sign * value->data<float>()[i * step];
    }
    return sum;
  };
  const std::span terms(terms_.data(), term_count_);
  Epilogue epilogue = epilogue_;
  epilogue.bias = sum_of(scale_ != nullptr ? terms.first(terms_before_scale_) : terms);
  if (scale_ != nullptr) {
    epilogue.scale = sum_of({{{scale_, 1}}});
    epilogue.shift = sum_of(terms.subspan(terms_before_scale_));
  }
  if (slope_ != nullptr) epilogue.slope = sum_of({{{slope_, 1}}});
  if (residual_.get() != nullptr) epilogue.residual = residual_->data<float>();
  return {std::move(vectors), epilogue};
}

// Whether `operand` has one element, or one for each of the product's channels.
bool Chain::is_per_channel(const ElementwiseNode& node, const Tensor& operand) const {
  if (operand.count() == 1) return true;
  if (operand.count() != product_->channels) return false;
  for (int back = 1, covered = 1; covered < operand.count(); ++back) {
    const int size = operand.shape[operand.rank() - back];
    if (size != node.shape[node.shape.size() - back]) return false;
    covered *= size;
  }
  return true;
}

// A bias, or the mean or offset of a batch norm.
bool Chain::fold_term(const ElementwiseNode& node, const Tensor& term, float sign) {
  if (activated() || !is_per_channel(node, term)) return false;
  terms_[term_count_++] = {term.value.get(), sign};
  return true;
}

// The factor of a batch norm. It scales the sum and not the weights, so those are packed once.
bool Chain::fold_scale(const ElementwiseNode& node, const Tensor& scale) {
  if (activated() || scale_ != nullptr || residual_.get() != nullptr ||
      !is_per_channel(node, scale)) {
    return false;
  }
  scale_ = scale.value.get();
  terms_before_scale_ = term_count_;
  return true;
}

// A skip connection. One that is widened with zero channels is read without them.
bool Chain::fold_residual(const Value& sum, const Tensor& residual) {
  if (activated() || residual_.get() != nullptr || residual.count() != sum.count()) return false;
  const int channels = product_->channels;
  residual_ = residual.value;
  epilogue_.residual_channels = channels;
  if (const auto padded = unpad(residual, 0)) {
    const View& inner = padded->inner;
    const int kept = inner.shape.back();
    if (residual.shape.back() == channels && channels % 4 == 0 && kept % 4 == 0 &&
        padded->before.back() == 0 && inner.shape.product() / kept == sum.count() / channels &&
        is_dense(inner)) {
      residual_ = inner.source.value;
      epilogue_.residual_channels = kept;
    }
  }
  return true;
}

// ReLU, ReLU6, and a minimum or maximum with a constant. Clamps in a row are one clamp.
bool Chain::fold_clamp(float floor, float ceiling) {
  if (slope_ != nullptr || std::isnan(floor) || std::isnan(ceiling)) return false;
  epilogue_.floor = std::clamp(epilogue_.floor, floor, ceiling);
  epilogue_.ceiling = std::clamp(epilogue_.ceiling, floor, ceiling);
  epilogue_.activation = epilogue_.ceiling < kInfinity ? Activation::kClamp : Activation::kFloor;
  return true;
}

// PReLU and leaky ReLU.
bool Chain::fold_slope(const ElementwiseNode& node, const Tensor& slope) {
  if (activated() || !is_per_channel(node, slope)) return false;
  slope_ = slope.value.get();
  epilogue_.activation = Activation::kSlope;
  return true;
}

}  // namespace kestrel
