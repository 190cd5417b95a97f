// Recipes for the ops that make tensors or move their elements in regular patterns.
#include <algorithm>

#include "reliability/recipes.h"

namespace kestrel::test {
namespace {

Operand fill(Session& s) {
  return s.op(ABI(fill), {some_dtype(s), some_shape(s, s.dice.between(0, 5)), some_real(s)});
}

Operand range(Session& s) {
  return s.op(ABI(range), {Code{s.dice.pick(kReal)}, some_real(s), some_real(s), some_size(s)});
}

Operand reshape(Session& s) {
  const Operand x = some_tensor(s, kAny);
  Sizes shape;
  for (const int axis : some_order(s, x.rank())) {
    if (shape.empty() || s.dice.flip()) shape.push_back(1);
    shape.back() *= x.shape[axis];
  }
  return s.op(ABI(reshape), {x, shape});
}

Operand transpose(Session& s) {
  const Operand x = some_tensor(s, kAny);
  return s.op(ABI(transpose), {x, some_order(s, x.rank())});
}

Operand slice(Session& s) {
  const Operand x = some_tensor(s, kAny);
  Sizes begin;
  Sizes size;
  Sizes step;
  for (const int length : x.shape) {
    const int first = s.dice.flip() ? 0 : s.dice.between(0, length - 1);
    const int stride = s.dice.pick({1, 1, 1, 2, 3, -1, -2});
    const int most = (stride > 0 ? length - 1 - first : -first) / stride + 1;
    begin.push_back(first);
    size.push_back(length == 0 ? 0 : s.dice.flip() ? most : s.dice.between(1, most));
    step.push_back(stride);
  }
  return s.op(ABI(slice), {x, begin, size, step});
}

Operand tile(Session& s) {
  const Operand x = some_tensor(s, kAny);
  Sizes repeats(x.rank());
  for (int& count : repeats) count = s.dice.pick({1, 1, 2, 3});
  return s.op(ABI(tile), {x, repeats});
}

Operand pad(Session& s) {
  const Operand x = some_tensor(s, kAny);
  Sizes pads;
  for (int i = 0; i < 2 * x.rank(); ++i) {
    pads.push_back(s.dice.between(0, std::min(2, x.shape[i / 2] - 1)));
  }
  if (s.dice.flip()) return s.op(ABI(mirror_pad), {x, pads, s.dice.flip()});
  return s.op(ABI(pad), {x, pads, some_real(s)});
}

Operand concat(Session& s) {
  const Operand x = some_tensor(s, kAny, 1);
  const int axis = some_axis(s, x);
  Sizes parts{x.handle};
  for (Sizes shape = x.shape; parts.size() < 2 || s.dice.flip();) {
    shape[axis] = some_size(s, 6);
    parts.push_back(s.dice.one_in(4) ? x.handle : tensor(s, x.dtype, shape).handle);
  }
  return s.op(ABI(concat), {{parts, Argument::Kind::kHandles}, axis});
}

Operand strided_slice(Session& s) {
  const Operand x = some_tensor(s, kAny);
  Sizes begin;
  Sizes end;
  Sizes step;
  int ellipsis = 0;
  int added = 0;
  int shrunk = 0;
  for (int axis = 0; axis < x.rank() && step.size() < 20;) {
    const int bit = 1 << step.size();
    const int length = x.shape[axis];
    begin.push_back(s.dice.between(-length, length - 1));
    end.push_back(s.dice.between(-length - 2, length + 1));
    step.push_back(s.dice.pick({1, 1, 2, 3, -1, -2}));
    if (s.dice.one_in(6)) {
      added |= bit;
    } else if (ellipsis == 0 && s.dice.one_in(5)) {
      ellipsis = bit;
      axis += s.dice.between(0, x.rank() - axis);
    } else {
      if (length > 0 && s.dice.one_in(5)) shrunk |= bit;
      ++axis;
    }
  }
  const auto some_mask = [&] { return s.dice.between(0, 255) | s.dice.between(0, 255); };
  return s.op(ABI(strided_slice),
              {x, begin, end, step, some_mask(), some_mask(), ellipsis, added, shrunk});
}

Operand space_and_batch(Session& s) {
  const Operand x = some_tensor(s, kAny, 1);
  Sizes blocks(s.dice.between(0, std::min(x.rank() - 1, 3)));
  Sizes pads;
  for (size_t i = 0; i < blocks.size(); ++i) {
    const int block = blocks[i] = s.dice.between(1, 3);
    const int before = s.dice.between(0, 2);
    pads = pads + Sizes{before, (block - (x.shape[i + 1] + before) % block) % block};
  }
  Operand batched = s.op(ABI(space_to_batch), {x, blocks, pads});
  if (s.dice.one_in(3)) return batched;
  return s.op(ABI(batch_to_space),
              {s.dice.flip() ? batched : tensor(s, x.dtype, batched.shape), blocks, pads});
}

Operand depth_to_space(Session& s) {
  const int block = s.dice.between(1, 3);
  const int layout = s.dice.between(0, KESTREL_CHANNELS_FIRST);
  Sizes shape{some_size(s, 3), some_size(s, 9), some_size(s, 9), some_size(s, 9)};
  shape[layout == KESTREL_CHANNELS_FIRST ? 1 : 3] *= block * block;
  return s.op(ABI(depth_to_space),
              {tensor(s, s.dice.pick(kAny), shape), block, Code{layout}, s.dice.flip()});
}

}  // namespace

std::span<const Recipe> layout_recipes() {
  static constexpr Recipe kRecipes[] = {
      RECIPE(fill),
      RECIPE(range),
      RECIPE(reshape),
      RECIPE(transpose),
      RECIPE(slice),
      RECIPE(tile),
      RECIPE(pad),
      RECIPE(concat),
      RECIPE(strided_slice),
      RECIPE(space_and_batch),
      RECIPE(depth_to_space),
  };
  return kRecipes;
}

}  // namespace kestrel::test
