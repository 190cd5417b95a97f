// Recipes for the ops that compute or index, and have no window.
#include <algorithm>

#include "reliability/recipes.h"

namespace kestrel::test {
namespace {

Code some_interpolation(Session& s) { return {s.dice.between(0, KESTREL_INTERPOLATION_BILINEAR)}; }
Operand some_images(Session& s) { return some_tensor(s, {kFloat}, 4, 4); }

Operand unary(Session& s) {
  const Operand x = some_tensor(s, kAny);
  const int op = is_float(x.type())     ? s.dice.between(0, KESTREL_UNARY_IS_FINITE)
                 : is_integer(x.type()) ? s.dice.between(0, KESTREL_UNARY_SQUARE)
                 : x.dtype == kBool     ? KESTREL_UNARY_NOT
                                        : s.dice.between(KESTREL_UNARY_REAL, KESTREL_UNARY_IMAG);
  return s.op(ABI(unary), {Code{op}, x});
}

Operand binary(Session& s) {
  Operand a = some_tensor(s, kAny);
  Operand b = tensor(s, a.dtype, narrowed(s, a.shape));
  if (s.dice.flip()) std::swap(a, b);
  const bool bitwise = a.dtype == kBool || (is_integer(a.type()) && s.dice.one_in(5));
  const int op = bitwise             ? s.dice.between(KESTREL_BINARY_AND, KESTREL_BINARY_XOR)
                 : a.dtype == kFloat ? s.dice.between(0, KESTREL_BINARY_LESS_EQUAL)
                 : a.is_real() && s.dice.one_in(4)
                     ? s.dice.between(KESTREL_BINARY_EQUAL, KESTREL_BINARY_LESS_EQUAL)
                 : a.is_real() ? s.dice.between(0, is_float(a.type()) ? KESTREL_BINARY_ATAN2
                                                                      : KESTREL_BINARY_STEP)
                               : s.dice.between(0, KESTREL_BINARY_MUL);
  return s.op(ABI(binary), {Code{op}, a, b});
}

Operand select(Session& s) {
  const Operand a = some_tensor(s, kAny);
  return s.op(ABI(select), {tensor(s, kBool, narrowed(s, a.shape)), a,
                            tensor(s, a.dtype, narrowed(s, a.shape))});
}

Operand cast(Session& s) { return s.op(ABI(cast), {some_tensor(s, kAny), some_dtype(s)}); }

Operand narrow(Session& s) {
  const Sizes shape = some_shape(s, 2);
  return s.op(ABI(narrow),
              {s.hostile() ? some_tensor(s, kReal) : s.upload(s.dice.pick(kReal), shape, 0, 9)});
}

// Elementwise ops that run as one pass, some of them on a shared input.
Operand formula(Session& s) {
  std::vector terms{some_tensor(s, {kFloat})};
  for (int length = s.dice.pick({2, 4, 8, 24}); length > 0; --length) {
    const Operand last = terms.back();
    const Operand other =
        s.dice.flip() ? s.dice.among(terms) : tensor(s, kFloat, narrowed(s, last.shape));
    terms.push_back(s.dice.one_in(3)
                        ? s.op(ABI(unary), {Code{s.dice.between(0, KESTREL_UNARY_ROUND)}, last})
                        : s.op(ABI(binary), {Code{s.dice.pick({0, 1, 6, 7})}, last, other}));
  }
  return terms.back();
}

Operand reduce(Session& s) {
  const Operand x = s.dice.one_in(5) ? some_tensor(s, {kBool}) : some_tensor(s, kReal);
  const int op = s.dice.between(x.dtype == kBool ? KESTREL_REDUCE_MIN : 0,
                                is_float(x.type()) ? KESTREL_REDUCE_MEAN : KESTREL_REDUCE_MAX);
  const Sizes order = some_order(s, x.rank());
  return s.op(ABI(reduce),
              {Code{op}, x, part(order, 0, s.dice.between(0, x.rank())), s.dice.flip()});
}

Operand einsum(Session& s) {
  const kestrel_dtype dtype = s.dice.pick(kReal);
  Sizes sizes(5);
  for (int& size : sizes) size = some_size(s, 6);
  Sizes operands;
  Sizes labels;
  for (int count = s.dice.between(1, 3); count > 0; --count) {
    Sizes shape(s.dice.between(0, 4));
    for (int& size : shape) size = sizes[labels.emplace_back(s.dice.between(0, 4))];
    operands.push_back(tensor(s, dtype, shape).handle);
  }
  Sizes kept;
  for (const int label : some_order(s, 5)) {
    if (std::ranges::count(labels, label) > 0 && s.dice.flip()) kept.push_back(label);
  }
  return s.op(ABI(einsum), {{operands, Argument::Kind::kHandles}, labels, kept});
}

Operand scan(Session& s) {
  const Operand x = some_tensor(s, kReal, 1);
  return s.op(ABI(scan), {Code{s.dice.between(0, KESTREL_REDUCE_PROD)}, x, some_axis(s, x),
                          s.dice.flip(), s.dice.flip()});
}

Operand extreme(Session& s) {
  const Operand x = some_tensor(s, kReal, 1);
  return s.op(s.dice.flip() ? ABI(argmax) : ABI(argmin), {x, some_axis(s, x)});
}

Operand softmax(Session& s) { return s.op(ABI(softmax), {some_tensor(s, {kFloat}, 1)}); }

Operand batch_norm(Session& s) {
  const Operand x = some_tensor(s, {kFloat});
  const Sizes shape = narrowed(s, x.shape);
  return s.op(ABI(batch_norm), {x, tensor(s, kFloat, shape), s.upload(kFloat, shape, 0, 4),
                                tensor(s, kFloat, shape), tensor(s, kFloat, shape), 0.25});
}

Operand lrn(Session& s) {
  const Operand x = some_tensor(s, {kFloat}, 1);
  const int radius = s.dice.between(0, 5);
  const Operand y = s.op(ABI(lrn), {x, radius, 1.0, 0.5, 0.75});
  return s.op(ABI(lrn_backprop), {x, y, tensor(s, kFloat, x.shape), radius, 1.0, 0.5, 0.75});
}

Operand gather(Session& s) {
  const Operand x = some_tensor(s, kAny, 1);
  const int axis = some_axis(s, x);
  const int batch_axes = s.dice.between(0, axis);
  const Sizes shape = part(x.shape, 0, batch_axes) + Sizes(s.dice.between(0, 2), some_size(s, 5));
  return s.op(ABI(gather), {x, indices(s, shape, x.shape[axis]), axis, batch_axes});
}

Operand gather_and_scatter(Session& s) {
  const Operand x = some_tensor(s, kAny, 1);
  const int depth = s.dice.between(1, x.rank());
  const Operand rows =
      indices(s, {some_size(s, 9), depth}, std::ranges::min(part(x.shape, 0, depth)));
  const Operand slices = s.op(ABI(gather_nd), {x, rows});
  const bool add = x.is_real() && s.dice.flip();
  return s.op(ABI(scatter_nd), {tensor(s, x.dtype, x.shape), rows, slices, add});
}

Operand elements(Session& s) {
  const Operand x = some_tensor(s, kAny, 1);
  const int axis = some_axis(s, x);
  Sizes shape = x.shape;
  for (int& size : shape) size = s.dice.between(std::min(size, 1), size);
  shape[axis] = some_size(s, 5);
  const Operand places = indices(s, shape, x.shape[axis]);
  const Operand picked = s.op(ABI(gather_elements), {x, places, axis});
  const bool combine = x.is_real() && s.dice.flip();
  return s.op(ABI(scatter_elements),
              {x, places, picked, axis, combine, Code{s.dice.between(0, KESTREL_REDUCE_MAX)}});
}

Operand segment_sum(Session& s) {
  Operand x = some_tensor(s, kReal, 1);
  if (s.dice.flip()) {
    const int axis = some_axis(s, x);
    x = s.op(ABI(gather), {x, indices(s, {some_size(s, 9)}, x.shape[axis]), axis, 0});
  }
  const int count = some_size(s, 9);
  const Sizes shape = part(x.shape, 0, s.dice.between(1, x.rank()));
  return s.op(ABI(segment_sum), {x, s.upload(kInt, shape, -1, count - 1), count});
}

Operand bincount(Session& s) {
  const Operand x = indices(s, some_shape(s, s.dice.between(1, 2)), 12);
  const kestrel_dtype dtype = s.dice.pick(kNumeric);
  return s.op(ABI(bincount),
              {x, tensor(s, dtype, s.dice.flip() ? x.shape : Sizes{0}), some_size(s)});
}

Operand one_hot(Session& s) {
  return s.op(ABI(one_hot), {some_tensor(s, kInteger), some_size(s, 9), some_dtype(s), some_real(s),
                             some_real(s)});
}

Operand top_k(Session& s) {
  const Operand x = some_tensor(s, kReal, 1);
  return s.op(ABI(top_k), {x, s.dice.between(0, x.shape.back())});
}

Operand search_sorted(Session& s) {
  const Operand table = some_tensor(s, kNumeric, 2, 2);
  return s.op(ABI(search_sorted),
              {table, tensor(s, table.dtype, {table.shape[0], some_size(s)}), s.dice.flip()});
}

Operand unique(Session& s) {
  const Operand x = some_tensor(s, kReal, 1);
  return s.op(ABI(unique), {x, some_axis(s, x)});
}

Operand non_max_suppression(Session& s) {
  const int count = some_size(s, 200);
  return s.op(ABI(non_max_suppression), {tensor(s, kFloat, {count, 4}), tensor(s, kFloat, {count}),
                                         some_size(s), 0.5, some_real(s), s.dice.pick({0.0, 0.5})});
}

Operand multinomial(Session& s) {
  return s.op(ABI(multinomial), {some_tensor(s, {kFloat}, 2, 2), some_size(s), some_real(s)});
}

Operand fft(Session& s) { return s.op(ABI(fft), {some_tensor(s, {kComplex}, 1), s.dice.flip()}); }

Operand resize(Session& s) {
  const int mode = s.dice.between(0, 2);
  return s.op(s.dice.flip() ? ABI(resize) : ABI(resize_backprop),
              {some_images(s), some_size(s, 70), some_size(s, 70), some_interpolation(s), mode == 1,
               mode == 2});
}

Operand resize_axis(Session& s) {
  const int filter = s.dice.between(0, KESTREL_RESAMPLING_CUBIC);
  const Operand x =
      filter < KESTREL_RESAMPLING_LINEAR ? some_tensor(s, kAny, 1) : some_tensor(s, {kFloat}, 1);
  return s.op(ABI(resize_axis),
              {x, some_axis(s, x), some_size(s, 9), some_real(s), some_real(s), Code{filter}, -0.5,
               s.dice.pick({1.0, 1.5}), s.dice.flip(), s.dice.flip(), some_real(s)});
}

Operand grid_sample(Session& s) {
  const Operand x = some_images(s);
  const Operand grid =
      s.upload(kFloat, {x.shape[0], some_size(s), some_size(s), 2}, -12, 12, 0.125);
  const int border =
      s.dice.pick<int>({KESTREL_BORDER_CONSTANT, KESTREL_BORDER_REFLECT, KESTREL_BORDER_NEAREST});
  return s.op(ABI(grid_sample), {x, grid, Code{s.dice.between(0, KESTREL_RESAMPLING_CUBIC)},
                                 Code{border}, s.dice.flip()});
}

Operand crop_and_resize(Session& s) {
  const Operand x = some_images(s);
  const int count = some_size(s, 5);
  return s.op(ABI(crop_and_resize),
              {x, s.upload(kFloat, {count, 4}, -1, 9, 0.125), indices(s, {count}, x.shape[0]),
               some_size(s), some_size(s), some_interpolation(s), some_real(s)});
}

Operand transform(Session& s) {
  const Operand x = some_images(s);
  return s.op(ABI(transform),
              {x, s.upload(kFloat, {s.dice.flip() ? 1 : x.shape[0], 8}, -4, 4, 0.25), some_size(s),
               some_size(s), some_interpolation(s), Code{s.dice.between(0, KESTREL_BORDER_NEAREST)},
               some_real(s)});
}

Operand pack_rgba(Session& s) {
  const Sizes shape{some_size(s), some_size(s), std::array{1, 3, 4}[s.dice.between(0, 2)]};
  const Operand image =
      s.dice.flip() ? s.upload(kFloat, shape, 0, 8, 0.125) : s.upload(kInt, shape, 0, 255);
  return s.op(ABI(pack_rgba), {image, s.dice.between(0, 4) / 4.0});
}

Operand rotate(Session& s) {
  const Operand x = some_images(s);
  return s.op(ABI(rotate),
              {x, some_real(s), some_real(s), some_real(s), tensor(s, kFloat, {x.shape[3]})});
}

}  // namespace

std::span<const Recipe> array_recipes() {
  static constexpr Recipe kRecipes[] = {
      RECIPE(unary),           RECIPE(binary),
      RECIPE(select),          RECIPE(cast),
      RECIPE(formula),         RECIPE(reduce),
      RECIPE(einsum),          RECIPE(scan),
      RECIPE(extreme),         RECIPE(softmax),
      RECIPE(batch_norm),      RECIPE(lrn),
      RECIPE(gather),          RECIPE(gather_and_scatter),
      RECIPE(elements),        RECIPE(segment_sum),
      RECIPE(bincount),        RECIPE(one_hot),
      RECIPE(top_k),           RECIPE(search_sorted),
      RECIPE(unique),          RECIPE(non_max_suppression),
      RECIPE(multinomial),     RECIPE(fft),
      RECIPE(resize),          RECIPE(resize_axis),
      RECIPE(grid_sample),     RECIPE(pack_rgba),
      RECIPE(crop_and_resize), RECIPE(transform),
      RECIPE(rotate),          RECIPE(narrow),
  };
  return kRecipes;
}

}  // namespace kestrel::test
