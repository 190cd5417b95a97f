// Weights of a few bits, with a scale for each block.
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
  const auto expand = [depth = n.integer("K"), columns = n.integer("N"),
                       bits = n.integer("bits", 4), block = n.integer("block_size")](
                          In weights, In scales, In zeros, In groups) {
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
  const Facts table = n.facts(n.input(0));
  const int bits = n.integer("bits", 4);
  // Bytes hold several numbers each, which have no sign, so without zero points they lie about the
  // middle.
  return [axis = n.integer("gather_axis", 0), along_blocks = n.integer("quantize_axis", 1),
          block = n.integer("block_size", 128), bits,
          is_packed = table.bits == 8](In data, In given, In scales, In zeros) {
    const Tensor indices = wrapped(given, data.size(axis));
    const int at = axis_of(axis, data.rank());
    const int blocked = axis_of(along_blocks, data.rank());
    const auto numbers = [&](In x) { return is_packed ? unpacked(x, bits) : as_float(x); };
    const Tensor levels = numbers(gather(data, indices, at));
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

const Ops kBlockOps = kOps;

}  // namespace kestrel::models::onnx
