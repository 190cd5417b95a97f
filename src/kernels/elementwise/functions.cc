#include "kernels/elementwise/loop.h"

namespace kestrel {

ElementOp op_of(const ElementCode& code) {
  using enum ElementFunction;
  const auto [function, dtype] = code;
  if (function < kAdd) return unary_ops(function)[static_cast<int>(dtype)];
  if (function < kToFloat32) return binary_ops(function)[static_cast<int>(dtype)];
  if (function == kSelect) return select_op(dtype);
  if (function == kNormFactor) return norm_factor_op();
  return cast_op(dtype, function == kToFloat32 ? DType::kFloat32
                        : function == kToInt32 ? DType::kInt32
                                               : DType::kBool);
}

}  // namespace kestrel
