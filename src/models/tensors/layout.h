// Ops that move the elements of a model's tensors. Each axis may count from the end.
#pragma once

#include "models/tensors/tensor.h"
#include "runtime/function_ref.h"

namespace kestrel::models {

Tensor fill(DType dtype, const Ints& shape, double value);
// Element i is start + i * increment.
Tensor progression(DType dtype, double start, double increment, int count);
// int32 0, 1, 2 and so on, shaped to broadcast along one axis of a tensor of `rank`.
Tensor counting(int count, int axis = 0, int rank = 1);

// One size may be -1.
Tensor reshape(In x, const Ints& shape);
Tensor flatten(In x);
// With no axes, it drops all of size 1.
Tensor squeeze(In x, const Ints& axes);
Tensor unsqueeze(In x, const Ints& axes);
// A vector, shaped to broadcast along one axis of a tensor of `rank`. One element becomes a scalar.
Tensor along(In vector, int axis, int rank);

Tensor transpose(In x, const Ints& order);
Tensor move_axis(In x, int from, int to);
// Applies an op of the last axis along another.
Tensor along_last(In x, int axis, FunctionRef<Tensor(In)> apply);

Tensor slice(In x, const Ints& begin, const Ints& size, const Ints& strides);
Tensor slice_axis(In x, int axis, int first, int count, int stride = 1);
// The slice at one place, without that axis.
Tensor pick(In x, int axis, int place);
Tensor reverse(In x, int axis);
Tensors split(In x, int axis, const Ints& sizes);
Tensor concat(const Tensors& parts, int axis);
Tensor stack(const Tensors& parts, int axis);
Tensor tile(In x, const Ints& repeats);
// As in NumPy, and `x` may also be the larger on an axis.
Tensor broadcast_to(In x, const Ints& shape);

// `pads` holds a count before and a count after for each axis.
Tensor pad(In x, const Ints& pads, double value = 0);
// The same with the one element of `value`, or with 0 if that is absent or empty.
Tensor pad_with(In x, const Ints& pads, In value);
Tensor pad_axis(In x, int axis, int before, int after);
Tensor mirror_pad(In x, const Ints& pads, bool repeats_edge);

// Indices of which the negative ones count from the end of `size`.
Tensor wrapped(In indices, In size);
Tensor wrapped(In indices, int size);
Tensor gather(In x, In indices, int axis, int batch_axes = 0);
Tensor gather_nd(In x, In indices);
Tensor gather_elements(In x, In indices, int axis);
Tensor scatter_nd(In x, In indices, In updates, bool adds);
// In the place of a kestrel_reduce_op.
inline constexpr int kReplace = -1;
Tensor scatter_elements(In x, In indices, In updates, int axis, int reduction = kReplace);
// Adds an axis of `depth` at `axis`, which is `on` at each index and `off` elsewhere.
Tensor one_hot(In indices, int depth, In on, In off, int axis);

}  // namespace kestrel::models
