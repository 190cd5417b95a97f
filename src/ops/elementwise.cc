#include "ops/elementwise.h"

#include <cstring>

#include "graph/record/record.h"
#include "graph/record/recording.h"
#include "ops/abi.h"

namespace kestrel {
namespace {

using enum ElementFunction;

// Fails unless the function of `code` exists, and has a loop for the arithmetic of `dtype`.
ElementCode code_for(int code, ElementFunction (*function_of)(int32_t), DType dtype) {
  if (code < 0 || code >= kFirstBinary || name_of(function_of(code)) == nullptr) {
    fail("%d is not an op code.", code);
  }
  const ElementCode result{function_of(code), arithmetic_of(dtype)};
  if (op_of(result).loop == nullptr) {
    fail("op %d does not take %s. Cast its input.", code, name_of(dtype));
  }
  return result;
}

// `y` is the result of arithmetic on widened operands of `dtype`.
Tensor narrowed(const Tensor& y, DType dtype) {
  return y.dtype() == arithmetic_of(dtype) ? cast(y, dtype) : y;
}

// Where a cast that has no loop of its own goes first. No such way rounds twice.
DType way_between(DType from, DType to) {
  if (arithmetic_of(from) != from) return arithmetic_of(from);
  if (to == DType::kFloat16) return DType::kFloat32;
  return from == DType::kFloat32 && size_of(to) == 8 ? DType::kFloat64 : DType::kInt32;
}

// Recording an op costs as much as adding thousands of elements, so many small terms that are at
// hand are added at once.
constexpr int kFewestTermsAtOnce = 8;
constexpr int kMostElementsAtOnce = 8192;

bool has_tuned_sum(DType dtype) {
  return dtype == DType::kFloat32 || dtype == DType::kInt32 || dtype == DType::kComplex64;
}

bool is_at_hand(const Tensor& x) { return x.value->is_plain() && !x.value->fault; }

const Tensor& term_arg(kestrel_tensor handle, const Tensor& first) {
  const Tensor& term = tensor_arg(handle, "a term");
  if (term.dtype() != first.dtype() || term.shape != first.shape) {
    require_same_dtype(term, "a term", first, "the first");
    require_shape(term, "a term", first.shape);
  }
  return term;
}

}  // namespace

Tensor unary(kestrel_unary_op op, const Tensor& x) {
  const ElementCode code = code_for(op, unary_function, x.dtype());
  return narrowed(elementwise(code, {widened(x)}), x.dtype());
}

Tensor binary(kestrel_binary_op op, const Tensor& a, const Tensor& b) {
  require_same_dtype(b, "b", a, "a");
  const ElementCode code = code_for(op, binary_function, a.dtype());
  if (code.dtype == a.dtype()) return elementwise(code, {a, b});
  return narrowed(elementwise(code, {widened(a), widened(b)}), a.dtype());
}

Tensor cast(const Tensor& x, DType dtype) {
  if (x.dtype() == dtype) return x;
  if (x.dtype() == DType::kComplex64) return cast(unary(KESTREL_UNARY_REAL, x), dtype);
  if (dtype == DType::kComplex64) {
    return binary(KESTREL_BINARY_COMPLEX, cast(x, DType::kFloat32), constant(0));
  }
  const ElementCode code{kCast, x.dtype(), dtype};
  if (op_of(code).loop != nullptr) return elementwise(code, {x});
  return cast(cast(x, way_between(x.dtype(), dtype)), dtype);
}

Tensor widened(const Tensor& x) { return cast(x, arithmetic_of(x.dtype())); }

Tensor clamped(const Tensor& x, double low, double high) {
  const Tensor raised = binary(KESTREL_BINARY_MAXIMUM, x, fill(x.dtype(), {}, low));
  return binary(KESTREL_BINARY_MINIMUM, raised, fill(x.dtype(), {}, high));
}

Tensor constant(float value) { return fill(DType::kFloat32, {}, value); }

}  // namespace kestrel

using namespace kestrel;

kestrel_status kestrel_unary(kestrel_unary_op op, kestrel_tensor x, kestrel_tensor* out) {
  return produce(__func__, out, [&] { return unary(op, tensor_arg(x, "x")); });
}

kestrel_status kestrel_binary(kestrel_binary_op op, kestrel_tensor a, kestrel_tensor b,
                              kestrel_tensor* out) {
  return produce(__func__, out, [&] { return binary(op, tensor_arg(a, "a"), tensor_arg(b, "b")); });
}

kestrel_status kestrel_add_n(const kestrel_tensor* terms, int32_t term_count, kestrel_tensor* out) {
  return produce(__func__, out, [&] {
    const auto handles = list_arg(terms, term_count, "terms");
    require_at_least(term_count, 1, "term_count");
    Tensor sum = tensor_arg(handles[0], "a term");
    const ElementCode add = code_for(KESTREL_BINARY_ADD, binary_function, sum.dtype());
    auto next = handles.begin() + 1;
    if (term_count >= kFewestTermsAtOnce && sum.count() <= kMostElementsAtOnce &&
        !recording.trace && has_tuned_sum(sum.dtype()) && is_at_hand(sum)) {
      const Tensor total = allocate(add.dtype, sum.shape);
      std::memcpy(total.value->data(), sum.value->data(), sum.value->bytes());
      for (; handles.end() - next >= kTermsInPass; next += kTermsInPass) {
        std::array<const void*, kTermsInPass> four{};
        for (int i = 0; i < kTermsInPass; ++i) {
          const Tensor& term = term_arg(next[i], sum);
          four[i] = is_at_hand(term) ? term.value->data() : nullptr;
        }
        if (std::ranges::count(four, nullptr) > 0) break;
        add_terms(add.dtype, four, sum.value->bytes(), total.value->data());
      }
      sum = total;
    }
    for (; next != handles.end(); ++next)
      sum = binary(KESTREL_BINARY_ADD, sum, term_arg(*next, sum));
    return sum;
  });
}

kestrel_status kestrel_select(kestrel_tensor condition, kestrel_tensor a, kestrel_tensor b,
                              kestrel_tensor* out) {
  return produce(__func__, out, [&] {
    const Tensor& yes = tensor_arg(a, "a");
    const Tensor& no = tensor_arg(b, "b");
    require_same_dtype(no, "b", yes, "a");
    return elementwise({ElementFunction::kSelect, yes.dtype()},
                       {tensor_arg(condition, "condition", {DType::kBool}), yes, no});
  });
}

kestrel_status kestrel_cast(kestrel_tensor x, kestrel_dtype dtype, kestrel_tensor* out) {
  return produce(__func__, out, [&] { return cast(tensor_arg(x, "x"), dtype_arg(dtype)); });
}
