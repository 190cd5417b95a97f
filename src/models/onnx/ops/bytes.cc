#include "models/onnx/ops/bytes.h"

#include "models/onnx/ops/windows.h"

namespace kestrel::models::onnx {
namespace {

// -1 if it is not known.
int count_in(const Node& node, int slot) {
  const Facts& facts = node.facts(slot);
  return slot == kNone || facts.is_scalar ? 1
         : facts.constant                 ? facts.constant->shape.product()
                                          : -1;
}

Tensor lone(In x) { return x && x.count() == 1 ? reshape(x, {}) : x; }

Tensor or_uint8(In zero) { return zero ? zero : scalar(0, kUint8); }

// Notes that the integers in that slot have the type of `zero`.
int typed_like(const Node& node, int slot, int zero) {
  const Facts& like = node.facts(zero);
  node.facts(slot) = {nullptr, zero != kNone ? like.bits : 8, zero != kNone ? like.dtype : kUint8};
  return slot;
}

}  // namespace

Tensor spread_over(In parameter, In x, int axis, int block) {
  if (!parameter || parameter.count() == 1) return lone(parameter);
  if (block == 0) return along(parameter, axis, x.rank());
  return gather(parameter, counting(x.size(axis)) / block, axis);
}

Ints byte_layer(const Node& node, Quantized x, Quantized w, Weights kind, int groups) {
  const std::shared_ptr<const Constant> weights = node.facts(w.stored).constant;
  if (!weights || weights->type->bits != 8 || !is_byte(weights->type->dtype) ||
      weights->bytes() == 0)
    return {};
  const Ints& shape = weights->shape;
  if (kind == Weights::kFilter ? shape.size() != 3 && shape.size() != 4 : shape.size() != 2)
    return {};
  const int columns = shape[kind == Weights::kMatrix ? 1 : 0];
  const int zeros = count_in(node, w.zero);
  if (count_in(node, x.zero) != 1 || (zeros != 1 && zeros != columns)) return {};
  const int turned = kind == Weights::kMatrix ? w.stored : node.derive({w.stored}, [](In stored) {
    return transpose(stored, Ints::up_to(stored.rank()).part(2) + Ints{1, 0});
  });
  if (groups == 1) node.program().pack(turned, WeightForm::kByteColumns);
  return {x.stored, node.derive({x.zero}, [](In zero) { return int32_vector(zero); }), turned,
          node.derive({w.zero}, [columns](In zero) { return int32_vector(zero, columns); })};
}

int integer_product(const Node& node, Quantized a, Quantized b, Weights kind) {
  if (const Ints slots = byte_layer(node, a, b, kind); !slots.empty()) {
    return node.derive(
        slots, [](In x, In zero, In w, In zeros) { return multiply_bytes(x, zero, w, zeros); });
  }
  const int right =
      node.derive({b.stored, b.zero}, [is_transposed = kind != Weights::kMatrix](In w, In zero) {
        const Tensor matrix = cast(is_transposed ? move_axis(w, -1, -2) : w, kInt32);
        return zero ? matrix - cast(lone(zero), kInt32) : matrix;
      });
  return node.derive({a.stored, a.zero, right}, [](In x, In zero, In w) {
    if (!zero) return numpy_matmul(cast(x, kInt32), w);
    // A vector has one for each row.
    const Tensor shaped = zero.rank() == 1 && zero.count() > 1 ? unsqueeze(zero, {1}) : lone(zero);
    return numpy_matmul(cast(x, kInt32) - cast(shaped, kInt32), w);
  });
}

std::optional<Dequantized> dequantized_inputs(const Node& node, int axis) {
  const Facts& x = node.facts(node.input(0));
  const Facts& w = node.facts(node.input(1));
  const std::shared_ptr<const Constant> weights = node.facts(w.quantized).constant;
  const Facts& typed = node.facts(x.zero != kNone ? x.zero : x.quantized);
  if (x.quantized == kNone || x.block != 0 || w.block != 0 || !weights ||
      weights->type->bits != 8 || typed.bits != 8)
    return {};
  const int rank = weights->shape.size();
  const int scales = count_in(node, w.scale);
  const bool is_by_output =
      axis < rank && (w.axis == axis || w.axis == axis - rank) && scales == weights->shape[axis];
  if (count_in(node, x.scale) != 1 || count_in(node, x.zero) != 1 ||
      (!is_by_output && (scales != 1 || count_in(node, w.zero) != 1))) {
    return {};
  }
  const int factor =
      node.derive({x.scale, w.scale}, [](In a, In b) { return lone(a) * lone(flatten(b)); });
  return Dequantized{{x.quantized, x.zero}, {w.quantized, w.zero}, factor};
}

int scaled_sums(const Node& node, int sums, int factor, int bias, bool is_image) {
  const int slot = node.derive({sums, factor, bias}, [is_image](In x, In by, In term) {
    const Tensor y = plus(as_float(x) * by, term);
    return is_image ? channels_first(y) : y;
  });
  node.facts(slot) = {
      .constant = {}, .sums = sums, .factor = factor, .bias = bias, .is_image = is_image};
  return slot;
}

Ints quantize_dynamically(const Node& node, int slot) {
  const Ints fitted = node.derive({slot}, 2, [](In x) { return fit_quantization(x); });
  node.facts(fitted[0]).is_scalar = true;
  node.facts(fitted[1]) = {nullptr, 8, kUint8, true};
  return Ints{quantized_slot(node, slot, fitted[0], fitted[1])} + fitted;
}

int quantized_slot(const Node& node, int reals, int scale, int zero, int axis, int block) {
  const Facts& x = node.facts(reals);
  const int bits = zero != kNone ? node.facts(zero).bits : 8;
  // onnxruntime makes one integer op of such a product, whose bias is then an integer too.
  if (x.sums != kNone && bits == 8 && node.facts(scale).constant && count_in(node, scale) == 1 &&
      count_in(node, zero) == 1) {
    const int bias = node.derive({x.bias, x.factor}, [](In real, In factor) {
      return real ? saturating_cast(round(real / select(equal(factor, 0), 1, factor)), kInt32)
                  : scalar(0, kInt32);
    });
    const int factor = node.derive({x.factor, scale}, [](In a, In b) { return a / lone(b); });
    return requantized_slot(node, x.sums, bias, factor, zero, x.is_image);
  }
  const int slot = node.derive({reals, scale, zero}, [axis, block, bits](In y, In by, In point) {
    return quantize(y, spread_over(by, y, axis, block),
                    spread_over(or_uint8(point), y, axis, block), bits);
  });
  return typed_like(node, slot, zero);
}

int requantized_slot(const Node& node, int sums, int bias, int factor, int zero, bool is_image) {
  const int slot =
      node.derive({sums, bias, factor, zero}, [is_image](In x, In term, In by, In given) {
        const Tensor point = or_uint8(given);
        const auto is_row = [](In v) { return !v || v.count() <= 1 || v.count() == v.size(-1); };
        const Tensor y =
            is_row(term) && is_row(by) && is_byte(point.dtype()) && point.count() == 1
                ? requantize(x, term ? term : scalar(0, kInt32), by, cast(point, kInt32),
                             point.dtype(), bounds_of(point.dtype()))
                : quantize(as_float(plus(x, term)) * by, scalar(1), lone(point));
        return is_image ? channels_first(y) : y;
      });
  return typed_like(node, slot, zero);
}

}  // namespace kestrel::models::onnx
