#include "models/blocks.h"

#include "kernels/blocks/product.h"
#include "models/tensors/arithmetic.h"
#include "models/tensors/layout.h"

namespace kestrel::models {
namespace {

Tensor padded_to(In rows, int unit) { return pad_axis(rows, 1, 0, -rows.size(1) & (unit - 1)); }

// Two unsigned levels for each byte.
Tensor in_pairs(In rows) {
  const Tensor levels = cast(padded_to(rows, 2), kInt32) + (rows.dtype() == kInt8 ? 8 : 0);
  const Tensor pairs = reshape(cast(levels, kUint8), {rows.size(0), -1, 2});
  return pick(pairs, 2, 0) + pick(pairs, 2, 1) * 16;
}

}  // namespace

bool Blocks::suit_product() const {
  constexpr int kFewestWeights = 1 << 12;
  return (bits == 4 || bits == 8) && block > 0 && block % BlockProduct::kUnit == 0 && depth > 0 &&
         block < 2 * int64_t{depth} && int64_t{columns} * depth >= kFewestWeights;
}

int whole_block(int depth) {
  return saturated(static_cast<double>(depth) + (-depth & (BlockProduct::kUnit - 1)));
}

Ints blocks_of_integers(Program& program, const Blocks& blocks, const Ints& slots) {
  const std::string label = "weights in blocks";
  const auto paired = [&](int slot) {
    return blocks.bits == 4 ? program.derive(label, {slot}, [](In x) { return in_pairs(x); })
                            : slot;
  };
  const Ints shape{blocks.columns, blocks.count()};
  int levels = slots[0];
  if (const int rest = blocks.depth % blocks.block; rest != 0) {
    levels = program.derive(label, {levels},
                            [more = blocks.block - rest](In x) { return pad_axis(x, 1, 0, more); });
  }
  const int zeros = program.derive(label, {slots[2], levels}, [shape](In given, In like) {
    return given ? broadcast_to(cast(given, like.dtype()), shape) : fill(like.dtype(), shape, 0);
  });
  return {paired(levels),
          program.derive(label, {slots[1]}, [shape](In x) { return broadcast_to(x, shape); }),
          paired(zeros)};
}

int block_product(Program& program, const std::string& label, int x, const Blocks& blocks,
                  const Ints& slots) {
  Ints inputs{x};
  for (int i = 0; i < 3; ++i) {
    const auto as_rows = [columns = blocks.columns, unit = i == 2 ? 4 : 1](In part) {
      return padded_to(reshape(part, {columns, -1}), unit);
    };
    inputs.push_back(slots[i] == kNone ? kNone : program.derive(label, {slots[i]}, as_rows));
    program.pack(inputs[-1], WeightForm::kRows);
  }
  return program.derive(label, inputs, [blocks](In left, In levels, In scales, In zeros) {
    if (left.size(-1) != blocks.depth)
      fail("its input is %s, but its weights take %d.", left.shape().text().c_str(), blocks.depth);
    Call c;
    return c.give(kestrel_block_matmul(c(left), c(levels), c(scales), zeros ? c(zeros) : 0,
                                       blocks.bits, blocks.block, c.out));
  });
}

}  // namespace kestrel::models
