#include "models/onnx/ops/bytes.h"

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

Bounds bounds_like(In zero, int bits) {
  return zero ? bounds_of(zero.dtype(), bits != 0 ? bits : 8 * size_of(zero.dtype()))
              : Bounds{0, 255};
}

Ints filter_order(int rank) { return Ints::up_to(rank).part(2) + Ints{1, 0}; }

int packed_slot(const Node& node, Quantized w, Weights kind) {
  const Ints slots{w.stored, w.zero};
  if (kind == Weights::kMatrix)
    return node.derive(slots, [](In x, In zeros) { return pack_bytes(x, {0, 1}, zeros); });
  return node.derive(slots,
                     [](In x, In zeros) { return pack_bytes(x, filter_order(x.rank()), zeros); });
}

}  // namespace

Tensor spread_over(In parameter, In x, int axis, int block) {
  if (!parameter || parameter.count() == 1) return lone(parameter);
  if (block == 0) return along(parameter, axis, x.rank());
  return gather(parameter, counting(x.size(axis)) / block, axis);
}

int centred_slot(const Node& node, Quantized x) {
  const Facts& facts = node.facts(x.stored);
  if (facts.centred != kNone && facts.zero == x.zero && facts.quantized == kNone)
    return facts.centred;
  return node.derive({x.stored, x.zero},
                     [](In stored, In zero) { return centred(stored, lone(zero)); });
}

std::optional<ByteLayer> byte_layer(const Node& node, Quantized x, Quantized w, Weights kind) {
  const std::shared_ptr<const Constant> weights = node.facts(w.stored).constant;
  if (!weights || weights->type->bits != 8 || !is_byte(weights->type->dtype) ||
      weights->bytes() == 0)
    return {};
  const Ints& shape = weights->shape;
  if (kind == Weights::kFilter ? shape.size() != 3 && shape.size() != 4 : shape.size() != 2)
    return {};
  ByteLayer layer{{}, kind == Weights::kMatrix ? shape : shape.part(2) + Ints{shape[1], shape[0]}};
  const int zeros = count_in(node, w.zero);
  if (count_in(node, x.zero) != 1 || (zeros != 1 && zeros != layer.shape[-1])) return {};
  const Facts facts = node.facts(x.stored);
  if (facts.unrounded != kNone && facts.zero == x.zero) {
    layer.slots = {facts.unrounded, facts.signed_zero};
  } else {
    // A zero point tells the dtype too, and then the integers themselves need not be made.
    const int sample = x.zero != kNone ? x.zero : x.stored;
    layer.slots = {centred_slot(node, x), node.derive({sample, x.zero}, [](In like, In zero) {
                     if (!is_byte(like.dtype()))
                       fail("its input is %s, but must be bytes.", name_of(like.dtype()));
                     return signed_zero(like.dtype(), zero);
                   })};
  }
  layer.slots.push_back(packed_slot(node, w, kind));
  return layer;
}

int integer_product(const Node& node, Quantized a, Quantized b, Weights kind) {
  if (const auto layer = byte_layer(node, a, b, kind)) {
    return node.derive(layer->slots, [shape = layer->shape](In x, In zero, In packed) {
      // Packing pads the depth, so the packed weights no longer tell it.
      if (x.size(-1) != shape[0])
        fail("%s cannot be multiplied by %s.", x.shape().text().c_str(), shape.text().c_str());
      return multiply_bytes(x, zero, packed, shape[1]);
    });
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
  const Facts x = node.facts(node.input(0));
  const Facts w = node.facts(node.input(1));
  const std::shared_ptr<const Constant> weights = node.facts(w.quantized).constant;
  const Facts& typed = node.facts(x.zero != kNone ? x.zero : x.quantized);
  if (x.quantized == kNone || !weights || weights->type->bits != 8 || typed.bits != 8) return {};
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

Ints quantize_dynamically(const Node& node, int slot) {
  const Ints fitted = node.derive({slot}, 2, [](In x) { return fit_bytes(x); });
  const int zero = node.derive({fitted[1]}, [](In point) { return cast(point + 128, kUint8); });
  const int ratios = node.derive({slot, fitted[0]}, [](In x, In scale) { return x / scale; });
  const int stored = node.derive({ratios, zero}, [](In x, In point) {
    return cast(clamp(round(x) + as_float(point), 0, 255), kUint8);
  });
  node.facts(stored) = {.constant = {},
                        .bits = 8,
                        .dtype = kUint8,
                        .unrounded = ratios,
                        .signed_zero = fitted[1],
                        .zero = zero};
  node.facts(fitted[0]).is_scalar = true;
  node.facts(zero) = {nullptr, 8, kUint8, true};
  return {stored, fitted[0], zero};
}

int stored_slot(const Node& node, int centred, int zero, int axis, int block) {
  const int slot = node.derive({centred, zero}, [axis, block](In x, In point) {
    return point ? cast(x + as_float(spread_over(point, x, axis, block)), point.dtype())
                 : cast(x, kUint8);
  });
  const int bits = zero != kNone ? node.facts(zero).bits : 8;
  node.facts(slot) = {.constant = {},
                      .bits = bits,
                      .dtype = node.facts(zero).dtype,
                      .centred = centred,
                      .zero = zero};
  return slot;
}

int quantized_slot(const Node& node, int reals, int scale, int zero) {
  const int centred = node.derive({reals, scale, zero}, [](In x, In by, In point) {
    return quantize_centred(x, lone(by), point ? as_float(lone(point)) : scalar(0),
                            bounds_like(point, 0));
  });
  return stored_slot(node, centred, zero);
}

int requantized_slot(const Node& node, int sums, int factor, int zero) {
  const int centred = node.derive({sums, factor, zero}, [](In x, In by, In point) {
    const auto [low, high] = bounds_like(point, 0);
    const Tensor shift = point ? as_float(lone(point)) : scalar(0);
    return round(clamp(as_float(x) * by, low - shift, high - shift));
  });
  return stored_slot(node, centred, zero);
}

}  // namespace kestrel::models::onnx
