#include <algorithm>

#include "models/onnx/ops/bytes.h"

namespace kestrel::models::onnx {
namespace {

// The slot of the product, if its weights can be multiplied as the file has them. Otherwise kNone.
int stored_product(const Node& n, bool outputs_first) {
  constexpr int kFewestShared = 1 << 18;
  const int source = n.facts(n.input(1)).transposed;
  const int w = source != kNone ? source : n.input(1);
  outputs_first ^= source != kNone;
  // Such a table is often the embedding too.
  const std::shared_ptr<const Constant> table = n.facts(w).constant;
  if (table && outputs_first && table->type->dtype == kFloat32 && table->shape.size() == 2 &&
      table->shape.product() >= kFewestShared) {
    n.program().pack(w, WeightForm::kRows);
    return n.derive({n.input(0), w}, [](In a, In b) {
      const Tensor y = matmul(reshape(a, {-1, a.size(-1)}), b, false, true);
      return reshape(y, a.shape().with(-1, b.size(0)));
    });
  }
  return narrow_product(n, w, outputs_first);
}

// If both sides are dequantized bytes, the slot of their product. Otherwise kNone.
int dequantized_product(const Node& n, Weights kind, int bias = kNone) {
  const auto quantized = dequantized_inputs(n, kind == Weights::kMatrix ? 1 : 0);
  if (!quantized || n.facts(quantized->w.stored).constant->shape.size() != 2) return kNone;
  return scaled_sums(n, integer_product(n, quantized->x, quantized->w, kind), quantized->factor,
                     bias, false);
}

Work define_matmul(Node& n) {
  int product = dequantized_product(n, Weights::kMatrix);
  if (product == kNone) product = stored_product(n, false);
  if (product != kNone) return n.gives({product});
  return [](In a, In b) { return numpy_matmul(a, b); };
}

// The axes under an ellipsis have the labels below 0, counted from the last.
Ints labels_of(std::string_view term, int hidden) {
  Ints labels;
  for (; !term.empty(); term.remove_prefix(term[0] == '.' ? 3 : 1)) {
    if (term.starts_with("...")) {
      for (int label = -hidden; label < 0; ++label) labels.push_back(label);
    } else if ((term[0] | 32) >= 'a' && (term[0] | 32) <= 'z') {
      labels.push_back(term[0]);
    } else {
      fail("'%s' is no part of an equation.", std::string(term).c_str());
    }
  }
  return labels;
}

Tensor einsum(std::string_view equation, const Tensors& operands) {
  const size_t arrow = equation.find("->");
  const std::string terms = std::string(equation.substr(0, arrow)) + ',';
  if (std::ranges::count(terms, ',') != operands.size()) {
    fail("'%s' is not for %d operands.", std::string(equation).c_str(), operands.size());
  }
  Ints labels;
  Ints sizes;
  int hidden = 0;
  std::string_view rest = terms;
  for (In x : operands) {
    const std::string_view term = rest.substr(0, rest.find(','));
    rest.remove_prefix(term.size() + 1);
    const int under = std::max(x.rank() - labels_of(term, 0).size(), 0);
    const Ints own = labels_of(term, under);
    if (own.size() != x.rank())
      fail("'%s' does not fit %s.", std::string(term).c_str(), x.shape().text().c_str());
    hidden = std::max(hidden, under);
    labels = labels + own;
    sizes = sizes + x.shape();
  }
  // A size of 1 broadcasts.
  for (int i = 0; i < labels.size(); ++i) {
    for (int other = 0; other < labels.size() && sizes[i] == 1; ++other) {
      if (labels[other] == labels[i]) sizes[i] = sizes[other];
    }
  }
  Tensors widened;
  for (int first = 0; In x : operands) {
    widened.push_back(broadcast_to(x, sizes.part(first, first + x.rank())));
    first += x.rank();
  }
  Ints result = labels_of(arrow == equation.npos ? "..." : equation.substr(arrow + 2), hidden);
  for (int label = 'A'; label <= 'z' && arrow == equation.npos; ++label) {
    if (std::ranges::count(labels, label) == 1) result.push_back(label);
  }
  Call c;
  const Ints handles = c(widened);
  return c.give(kestrel_einsum(handles.begin(), handles.size(), labels.begin(), labels.size(),
                               result.begin(), result.size(), c.out));
}

Work define_einsum(Node& n) {
  constexpr size_t kLongest = 4096;
  std::string equation(n.text("equation"));
  std::erase(equation, ' ');
  if (equation.size() > kLongest)
    fail_limit("its equation is above the limit of %zu letters.", kLongest);
  return [equation](const Tensors& operands) { return einsum(equation, operands); };
}

// Gaussian elimination, with each column's largest element as the pivot.
Tensor determinant(In x) {
  constexpr int kLargest = 512;
  const int size = x.size(-1);
  if (x.size(-2) != size) fail("its matrices are not square.");
  if (size > kLargest) fail_limit("its matrices are above the limit of %d rows.", kLargest);
  const Ints batch = x.shape().part(0, -2);
  Tensor rest = reshape(x, {batch.product(), size, size});
  Tensor product = fill(x.dtype(), {batch.product(), 1, 1}, 1);
  for (int left = size; left > 0; --left) {
    const Tensor best = unsqueeze(index_of_extreme(abs(pick(rest, 2, 0)), 1, false), {1});
    const Tensor places = counting(left);
    rest =
        gather(rest, select(equal(places, 0), best, select(equal(places, best), 0, places)), 1, 1);
    const Tensors rows = split(rest, 1, {1, left - 1});
    const Tensors top = split(rows[0], 2, {1, left - 1});
    const Tensors others = split(rows[1], 2, {1, left - 1});
    product = product * select(unsqueeze(equal(best, 0), {2}), top[0], -top[0]);
    rest = others[1] - others[0] / select(equal(top[0], 0), 1, top[0]) * top[1];
  }
  return reshape(product, batch);
}

constexpr Op kOps[] = {
    {"MatMul", 2, define_matmul},
    {"Gemm", 2, define_gemm},
    {"Einsum", 1, define_einsum},
    {"Det", 1, [](In x) { return determinant(x); }},
};

}  // namespace

Work define_gemm(Node& n) {
  if (n.opset < 7) n.ignore("broadcast");
  const bool transposes_a = n.flag("transA");
  const bool transposes_b = n.flag("transB");
  const float alpha = n.real("alpha", 1);
  const float beta = n.real("beta", 1);
  const bool is_plain = alpha == 1 && beta == 1;
  const Weights kind = transposes_b ? Weights::kTransposedMatrix : Weights::kMatrix;
  int product = transposes_a ? kNone : dequantized_product(n, kind, is_plain ? n.input(2) : kNone);
  if (product != kNone && is_plain) return n.gives({product});
  if (product == kNone && !transposes_a) product = stored_product(n, transposes_b);
  if (product == kNone) {
    if (transposes_b) n.prepare(1, [](In w) { return move_axis(w, -1, -2); });
    product = n.derive(n.inputs.part(0, 2),
                       [transposes_a](In a, In b) { return matmul(a, b, transposes_a); });
  }
  n.inputs = Ints{product} + n.inputs.part(2);
  return [alpha, beta](In y, In c) {
    const auto scaled = [](In x, float factor) { return factor == 1 ? x : x * factor; };
    return c && beta != 0 ? scaled(y, alpha) + scaled(c, beta) : scaled(y, alpha);
  };
}

const Ops kProductOps = kOps;

}  // namespace kestrel::models::onnx
