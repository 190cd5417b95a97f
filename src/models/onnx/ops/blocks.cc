// Weights of a few bits, with a scale for each block.
#include "models/blocks.h"

#include <array>

#include "models/onnx/ops/bytes.h"

namespace kestrel::models::onnx {
namespace {

// The numbers of `bits` in each byte of the last axis, from the lowest, as floats.
Tensor unpacked(In bytes, int bits) {
  if (bits == 8) return as_float(bytes);
  if (bits != 2 && bits != 4) fail("it has %d bits, but must have 2, 4 or 8.", bits);
  const Tensor divisors = tensor_of(bits == 4 ? Ints{1, 16} : Ints{1, 4, 16, 64}, kFloat32);
  const Tensor shifted = cast(as_float(unsqueeze(bytes, {-1})) / divisors, kInt32);
  return reshape(as_float(shifted & ((1 << bits) - 1)),
                 bytes.shape().with(-1, bytes.size(-1) * (8 / bits)));
}

Tensor first_columns(In x, int count) { return slice_axis(x, -1, 0, count); }

Work define_block_product(Node& n) {
  n.ignore("accuracy_level");
  const Blocks form{n.integer("N"), n.integer("K"), n.integer("bits", 4), n.integer("block_size")};
  if (form.suit_product() && n.input(4) == kNone &&
      (n.input(3) == kNone || n.facts(n.input(3)).dtype == kUint8)) {
    n.inputs = {
        block_product(n.program(), n.label, n.input(0), form, {n.input(1), n.input(2), n.input(3)}),
        n.input(5)};
    return [](In y, In bias) { return plus(y, bias); };
  }
  const auto expand = [depth = form.depth, columns = form.columns, bits = form.bits,
                       block = form.block](In weights, In scales, In zeros, In groups) {
    const int blocks = quotient(depth + block - 1, block);
    const Tensor places = groups ? groups : counting(depth) / block;
    const auto spread = [&](In x) { return gather(reshape(x, {columns, blocks}), places, 1); };
    const Tensor levels = first_columns(unpacked(reshape(weights, {columns, -1}), bits), depth);
    const Tensor middle =
        !zeros ? scalar(1 << (bits - 1))
        : is_float(zeros.dtype())
            ? spread(zeros)
            : spread(first_columns(unpacked(reshape(zeros, {columns, -1}), bits), blocks));
    return move_axis((levels - middle) * spread(scales), 0, 1);
  };
  n.inputs = {n.input(0), n.derive({n.input(1), n.input(2), n.input(3), n.input(4)}, expand),
              n.input(5)};
  return [](In a, In b, In bias) { return plus(numpy_matmul(a, b), bias); };
}

// The levels of the two types of bitsandbytes. Those of FP4 are followed by their negatives.
constexpr auto kFp4 =
    std::to_array<double>({0, 1.0 / 192, 2.0 / 3, 1, 1.0 / 3, 0.5, 1.0 / 6, 0.25});
constexpr auto kNf4 = std::to_array<double>({-1, -0.6961928010, -0.5250730515, -0.3949174881,
                                             -0.2844413817, -0.1847734302, -0.0910500363, 0,
                                             0.0795802996, 0.1609302014, 0.2461123019, 0.3379152417,
                                             0.4407098293, 0.5626170039, 0.7229568362, 1});

Work define_bnb_product(Node& n) {
  n.ignore("training_mode");
  const auto expand = [depth = n.integer("K"), columns = n.integer("N"),
                       block = n.integer("block_size"), is_normal = n.flag("quant_type"),
                       is_transposed = n.flag("transB", true)](In weights, In scales) {
    const Tensor levels =
        is_normal ? tensor_of(kNf4) : concat({tensor_of(kFp4), -tensor_of(kFp4)}, 0);
    // The first of a pair is in the high half.
    const Tensor codes = cast(reverse(unpacked(reshape(weights, {-1, 1}), 4), 1), kInt32);
    const int count = Ints{columns, depth}.product();
    const Tensor flat = gather(levels, first_columns(flatten(codes), count), 0) *
                        gather(flatten(scales), counting(count) / block, 0);
    return move_axis(reshape(flat, {columns, depth}), 0, is_transposed ? 1 : 0);
  };
  n.inputs = {n.input(0), n.derive(n.inputs.part(1), expand)};
  return [](In a, In b) { return numpy_matmul(a, b); };
}

// Only the rows that are picked are ever made floats.
Work define_block_gather(Node& n) {
  const Facts& table = n.facts(n.input(0));
  const int bits = n.integer("bits", 4);
  const int axis = n.integer("gather_axis", 0);
  // A constant of 4 bits stays in pairs, if each row has its own.
  const bool is_paired = table.bits == 4 && table.constant && table.constant->shape.size() == 2 &&
                         table.constant->shape[1] % 2 == 0 && axis == 0;
  if (is_paired) {
    n.inputs[0] = n.derive({n.unwidened(n.input(0))}, [shape = table.constant->shape](In pairs) {
      return reshape(pairs, {shape[0], shape[1] / 2});
    });
  }
  // Bytes hold several numbers each, which have no sign, so without zero points they lie about the
  // middle.
  return [axis, along_blocks = n.integer("quantize_axis", 1), block = n.integer("block_size", 128),
          bits, has_bytes = table.bits != 4, is_paired,
          is_signed = table.dtype == kInt8](In data, In given, In scales, In zeros) {
    const bool is_packed = has_bytes && data.dtype() == kUint8;
    const Tensor indices = wrapped(given, data.size(axis));
    const int at = axis_of(axis, data.rank());
    const int blocked = axis_of(along_blocks, data.rank());
    const auto numbers = [&](In x) { return is_packed ? unpacked(x, bits) : as_float(x); };
    const Tensor rows = gather(data, indices, at);
    Tensor levels = is_paired ? unpacked(rows, 4) : numbers(rows);
    if (is_paired && is_signed) levels = select(levels < 8, levels, levels - 16);
    const int place = blocked > at ? blocked + indices.rank() - 1 : blocked;
    const auto spread = [&](In x, bool is_zero) {
      const Tensor picked = gather(x, blocked == at ? indices / block : indices, at);
      const Tensor floats = is_zero ? numbers(picked) : picked;
      return blocked == at ? floats : gather(floats, counting(levels.size(place)) / block, place);
    };
    return (levels - (zeros ? spread(zeros, true) : scalar(is_packed ? 1 << (bits - 1) : 0))) *
           spread(scales, false);
  };
}

constexpr Op kOps[] = {
    {"MatMulNBits", 3, define_block_product},
    {"MatMulBnb4", 3, define_bnb_product},
    {"GatherBlockQuantized", 3, define_block_gather},
};

}  // namespace

int narrow_product(const Node& n, int w, bool outputs_first) {
  const Facts& real = n.facts(w);
  const int source = n.facts(real.quantized).transposed;
  const int stored = source != kNone ? source : real.quantized;
  const std::shared_ptr<const Constant> weights = n.facts(stored).constant;
  const std::shared_ptr<const Constant> scales = n.facts(real.scale).constant;
  if (!weights || !scales || weights->shape.size() != 2 || !is_byte(weights->type->dtype))
    return kNone;
  const bool has_rows = outputs_first == (source == kNone);
  const int depth = weights->shape[has_rows ? 1 : 0];
  const bool is_by_output = (real.axis & 1) == (outputs_first ? 0 : 1);
  const bool is_blocked = real.block != 0;
  const Blocks form{weights->shape[has_rows ? 0 : 1], depth, weights->type->bits,
                    is_blocked ? real.block : whole_block(depth)};
  if (!form.suit_product() || (scales->shape.product() != 1 && is_by_output == is_blocked))
    return kNone;
  const auto turned = [&](int slot) {
    return n.derive({slot}, [](In x) { return move_axis(x, 0, 1); });
  };
  const auto by_rows = [&](int slot) {
    if (slot == kNone || (is_blocked && outputs_first)) return slot;
    return is_blocked ? turned(slot) : n.derive({slot}, [](In x) { return reshape(x, {-1, 1}); });
  };
  const Ints slots{has_rows ? stored : turned(stored), by_rows(real.scale), by_rows(real.zero)};
  return block_product(n.program(), n.label, n.input(0), form,
                       blocks_of_integers(n.program(), form, slots));
}

const Ops kBlockOps = kOps;

}  // namespace kestrel::models::onnx
