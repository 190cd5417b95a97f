// Einsum as sums, transpositions and a batched matrix product for each operand after the first.
#include <algorithm>
#include <map>

#include "graph/record/record.h"
#include "ops/abi.h"
#include "ops/elementwise.h"
#include "ops/matmul.h"
#include "ops/reductions.h"

using namespace kestrel;

namespace {

// A tensor with a label for each axis.
struct LabelledTensor {
  Tensor x;
  Dims labels;
};

// The first place of `label`, or the size of `labels`.
int position(const Dims& labels, int label) {
  return static_cast<int>(std::ranges::find(labels, label) - labels.begin());
}

bool contains(const Dims& labels, int label) { return position(labels, label) < labels.size(); }

Dims those(const Dims& labels, FunctionRef<bool(int)> wanted) {
  Dims result;
  for (const int label : labels) {
    if (wanted(label)) result.push_back(label);
  }
  return result;
}

Dims chained(std::initializer_list<Dims> lists) {
  Dims result;
  for (const Dims& list : lists) {
    for (const int value : list) result.push_back(value);
  }
  return result;
}

Dims axes_of(const LabelledTensor& term, Dims labels) {
  for (int& label : labels) label = position(term.labels, label);
  return labels;
}

Shape sizes_of(const LabelledTensor& term, const Dims& labels) {
  return term.x.shape.permuted(axes_of(term, labels));
}

void require_summable(const Tensor& x) {
  if (x.dtype() == DType::kComplex64) {
    fail("complex64 cannot be summed over a label. Sum its real and imaginary parts apart.");
  }
}

// Merges two axes of one label into their diagonal, which becomes the last axis.
LabelledTensor diagonal(const LabelledTensor& term, int first, int second) {
  Dims others;
  for (int axis = 0; axis < term.x.rank(); ++axis) {
    if (axis != first && axis != second) others.push_back(axis);
  }
  const int side = term.x.shape[first];
  const int squares = term.x.shape.permuted(others).product();
  const Tensor rows{transpose(term.x, chained({others, {first, second}})).value,
                    {squares, side * side}};
  const Dims axes = chained({others, {first}});
  return {{slice(rows, {0, 0}, {squares, side}, {1, side + 1}).value, term.x.shape.permuted(axes)},
          term.labels.permuted(axes)};
}

// Leaves one axis for each label that is `needed`, and sums the others away.
LabelledTensor simplify(LabelledTensor term, FunctionRef<bool(int)> needed) {
  for (int axis = 0; axis < term.x.rank(); ++axis) {
    const int first = position(term.labels, term.labels[axis]);
    if (first != axis) return simplify(diagonal(term, first, axis), needed);
  }
  const Dims labels = those(term.labels, needed);
  if (labels == term.labels) return term;
  require_summable(term.x);
  Shape target = term.x.shape;
  for (int axis = 0; axis < target.size(); ++axis) {
    if (!needed(term.labels[axis])) target[axis] = 1;
  }
  return {{reduce(KESTREL_REDUCE_SUM, term.x, target).value, sizes_of(term, labels)}, labels};
}

// Merges each group of labels into one axis.
Tensor as_matrices(const LabelledTensor& term, const Dims& batch, const Dims& rows,
                   const Dims& columns) {
  const auto size = [&](const Dims& group) { return sizes_of(term, group).product(); };
  return {transpose(term.x, axes_of(term, chained({batch, rows, columns}))).value,
          {size(batch), size(rows), size(columns)}};
}

// Multiplies, and sums over the shared labels that are not `needed`.
LabelledTensor contract(const LabelledTensor& a, const LabelledTensor& b,
                        FunctionRef<bool(int)> needed) {
  const Dims shared = those(a.labels, [&](int label) { return contains(b.labels, label); });
  const auto is_own = [&](int label) { return !contains(shared, label); };
  const Dims batch = those(shared, needed);
  const Dims summed = those(shared, [&](int label) { return !needed(label); });
  const Dims rows = those(a.labels, is_own);
  const Dims columns = those(b.labels, is_own);
  const Shape shape = chained({sizes_of(a, batch), sizes_of(a, rows), sizes_of(b, columns)});
  checked_count(shape, a.x.dtype());
  if (!summed.empty()) require_summable(a.x);
  const Tensor left = as_matrices(a, batch, rows, summed);
  const Tensor right = as_matrices(b, batch, summed, columns);
  const Tensor product =
      summed.empty() ? binary(KESTREL_BINARY_MUL, left, right) : matmul(left, right);
  return {{product.value, shape}, chained({batch, rows, columns})};
}

std::vector<LabelledTensor> terms_arg(std::span<const kestrel_tensor> operands,
                                      std::span<const int32_t> labels) {
  if (operands.empty()) fail("there must be at least one operand.");
  std::vector<LabelledTensor> terms;
  size_t axes = 0;
  for (const kestrel_tensor handle : operands) {
    const Tensor& x = tensor_arg(handle, "an operand");
    if (x.dtype() != DType::kComplex64) real_arg(handle, "an operand");
    require_same_dtype(x, "an operand", tensor_arg(operands[0], "an operand"), "the first");
    terms.push_back({widened(x), {}});
    axes += x.rank();
  }
  if (labels.size() != axes) {
    fail("labels has %zu entries, but the operands have %zu axes.", labels.size(), axes);
  }
  for (LabelledTensor& term : terms) {
    term.labels = Dims(labels.first(term.x.rank()));
    labels = labels.subspan(term.x.rank());
  }
  return terms;
}

struct LabelUse {
  int size;
  // The last operand that has the label, or one past them all if the result has it.
  size_t last;
};

std::map<int, LabelUse> uses_of(std::span<const LabelledTensor> terms, const Dims& result) {
  std::map<int, LabelUse> uses;
  for (size_t i = 0; i < terms.size(); ++i) {
    const auto& [x, labels] = terms[i];
    for (int axis = 0; axis < x.rank(); ++axis) {
      LabelUse& use = uses.try_emplace(labels[axis], LabelUse{x.shape[axis], i}).first->second;
      if (use.size != x.shape[axis]) {
        fail("Expected dimension %d at axis %d of input shaped %s, but got dimension %d.", use.size,
             axis, text(x.shape).data(), x.shape[axis]);
      }
      use.last = i;
    }
  }
  for (const int label : result) {
    const auto found = uses.find(label);
    if (found == uses.end()) fail("the result has the label %d, which no operand has.", label);
    if (found->second.last == terms.size()) fail("the result repeats a label.");
    found->second.last = terms.size();
  }
  return uses;
}

}  // namespace

kestrel_status kestrel_einsum(const kestrel_tensor* operands, int32_t operand_count,
                              const int32_t* labels, int32_t label_count,
                              const int32_t* result_labels, int32_t result_rank,
                              kestrel_tensor* out) {
  return produce(__func__, out, [&] {
    const std::vector terms = terms_arg(list_arg(operands, operand_count, "operands"),
                                        list_arg(labels, label_count, "labels"));
    const Dims result = dims_arg(result_labels, result_rank, "result_labels");
    const std::map uses = uses_of(terms, result);
    const auto outlasts = [&](int label, size_t i) { return uses.find(label)->second.last > i; };

    LabelledTensor product = simplify(terms[0], [&](int label) { return outlasts(label, 0); });
    for (size_t i = 1; i < terms.size(); ++i) {
      const auto needed = [&](int label) { return outlasts(label, i); };
      const LabelledTensor factor = simplify(
          terms[i], [&](int label) { return needed(label) || contains(product.labels, label); });
      product = contract(product, factor, needed);
    }
    return cast(transpose(product.x, axes_of(product, result)),
                tensor_arg(operands[0], "an operand").dtype());
  });
}
