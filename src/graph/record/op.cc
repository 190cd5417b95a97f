#include "graph/record/op.h"

#include <algorithm>
#include <bit>

#include "graph/record/body.h"
#include "graph/record/key.h"
#include "runtime/fields.h"

namespace kestrel {
namespace {

template <class T>
const char* name(const T& /*op*/) {
  return T::kName;
}
const char* name(const op::View& view) {
  if (view.axes.empty()) return "copy";
  if (!view.begin.empty()) return "slice";
  return std::ranges::count(view.strides, 0) > 0 ? "tile" : "transpose";
}
const char* name(const op::Elementwise& op) { return name_of(op.code.function); }
const char* name(const op::IndexOfExtreme& op) { return op.minimum ? "argmin" : "argmax"; }
const char* name(const Convolution& op) {
  if (op.kind == ConvolutionKind::kDense) return "conv";
  return op.kind == ConvolutionKind::kDepthwise ? "depthwise_conv" : "transposed_conv";
}
const char* name(const ByteProduct& op) {
  if (op.is_depthwise) return "integer_depthwise_conv";
  return op.geometry.out_pixels() == op.geometry.batch ? "integer_matmul" : "integer_conv";
}
const char* name(const Pooling& op) {
  return op.kind == PoolingKind::kMaximum ? "max_pool" : "avg_pool";
}
const char* name(const op::ToWinners& op) {
  if (op.gradient == WinnerGradient::kOfPoolingInput) return "max_pool_backprop";
  return op.gradient == WinnerGradient::kOfDilationInput ? "dilation2d_backprop_input"
                                                         : "dilation2d_backprop_filter";
}

// Floats go by their bits, so -0 is not 0 and a NaN is itself.
template <class T>
void write(const T& x, Key& key) {
  if constexpr (std::is_same_v<T, Dims>) {
    key.add(x);
  } else if constexpr (std::is_same_v<T, std::shared_ptr<const Body>>) {
    write(x->serial, key);
  } else if constexpr (std::is_scalar_v<T> && sizeof(T) == 8) {
    for (const uint32_t word : std::bit_cast<std::array<uint32_t, 2>>(x)) key.add(word);
  } else if constexpr (std::is_scalar_v<T> && sizeof(T) == 4) {
    key.add(std::bit_cast<uint32_t>(x));
  } else if constexpr (std::is_scalar_v<T>) {
    key.add(static_cast<uint32_t>(x));
  } else if constexpr (std::ranges::range<T>) {
    key.add(x.size());
    for (const auto& item : x) write(item, key);
  } else {
    with_fields(x, [&](const auto&... fields) { (write(fields, key), ...); });
  }
}

}  // namespace

const char* name_of(const Op& op) {
  return std::visit([](const auto& attributes) { return name(attributes); }, op);
}

void encode(const Op& op, Key& key) {
  key.add(op.index());
  std::visit([&](const auto& attributes) { write(attributes, key); }, op);
}

std::string text_of(const Op& op) {
  Key key;
  encode(op, key);
  std::string text = name_of(op);
  for (const uint32_t word : key.words().subspan(1)) {
    text += ' ' + std::to_string(static_cast<int32_t>(word));
  }
  return text;
}

const Formula* epilogue_of(const Op& op) { return epilogue_of(const_cast<Op&>(op)); }

Formula* epilogue_of(Op& op) {
  if (auto* product = std::get_if<op::MatrixProduct>(&op)) return &product->epilogue;
  if (auto* product = std::get_if<ByteProduct>(&op)) return &product->epilogue;
  auto* convolution = std::get_if<Convolution>(&op);
  return convolution != nullptr ? &convolution->epilogue : nullptr;
}

}  // namespace kestrel
