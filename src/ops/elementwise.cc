#include "ops/elementwise.h"

#include <cstring>

#include "graph/engine.h"
#include "graph/record.h"
#include "ops/abi.h"

namespace kestrel {
namespace {

using enum ElementFunction;

static_assert(static_cast<int>(kImag) - static_cast<int>(kNeg) == KESTREL_UNARY_IMAG &&
              static_cast<int>(kXor) - static_cast<int>(kAdd) == KESTREL_BINARY_XOR);

// The function of that `code` among those from `first` to `last`.
ElementCode code_for(int code, ElementFunction first, ElementFunction last, DType dtype) {
  if (code < 0 || code > static_cast<int>(last) - static_cast<int>(first)) {
    fail("%d is not an op code.", code);
  }
  const ElementCode result{static_cast<ElementFunction>(static_cast<int>(first) + code), dtype};
  if (op_of(result).loop == nullptr) {
    fail("op %d does not take %s. Cast its input.", code, name_of(dtype));
  }
  return result;
}

// Recording an op costs as much as adding thousands of elements, so many small terms that are at
// hand are added at once.
constexpr int kFewestTermsAtOnce = 8;
constexpr int kMostElementsAtOnce = 8192;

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
  return elementwise(code_for(op, kNeg, kImag, x.dtype()), {x});
}

Tensor binary(kestrel_binary_op op, const Tensor& a, const Tensor& b) {
  require_same_dtype(b, "b", a, "a");
  return elementwise(code_for(op, kAdd, kXor, a.dtype()), {a, b});
}

Tensor cast(const Tensor& x, DType dtype) {
  if (x.dtype() == dtype) return x;
  if (x.dtype() == DType::kComplex64) return cast(unary(KESTREL_UNARY_REAL, x), dtype);
  if (dtype == DType::kComplex64) {
    return binary(KESTREL_BINARY_COMPLEX, cast(x, DType::kFloat32), constant(0));
  }
  const auto function = dtype == DType::kFloat32 ? kToFloat32
                        : dtype == DType::kInt32 ? kToInt32
                                                 : kToBool;
  return elementwise({function, x.dtype()}, {x});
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
    const ElementCode add = code_for(KESTREL_BINARY_ADD, kAdd, kXor, sum.dtype());
    auto next = handles.begin() + 1;
    if (term_count >= kFewestTermsAtOnce && sum.count() <= kMostElementsAtOnce && !engine().trace &&
        sum.value->node() == nullptr) {
      const Tensor total = allocate(add.dtype, sum.shape);
      std::memcpy(total.value->data(), sum.data(), sum.value->bytes());
      for (; handles.end() - next >= kTermsInPass; next += kTermsInPass) {
        std::array<const void*, kTermsInPass> four{};
        for (int i = 0; i < kTermsInPass; ++i) {
          const Tensor& term = term_arg(next[i], sum);
          four[i] = term.value->node() == nullptr ? term.data() : nullptr;
        }
        if (std::ranges::count(four, nullptr) > 0) break;
        add_terms(add.dtype, four, sum.value->bytes(), total.value->data());
      }
      sum = total;
    }
    for (; next != handles.end(); ++next) sum = elementwise(add, {sum, term_arg(*next, sum)});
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
