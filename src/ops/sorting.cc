#include "kernels/index/sorting.h"

#include "graph/record/record.h"
#include "graph/run/engine.h"
#include "kernels/index/suppression.h"
#include "ops/abi.h"
#include "ops/elementwise.h"
#include "ops/indexing.h"

using namespace kestrel;

kestrel_status kestrel_top_k(kestrel_tensor x, int32_t k, kestrel_tensor* values,
                             kestrel_tensor* indices) {
  return produce(__func__, {values, indices}, [&] {
    const Tensor& input = real_arg(x, "x");
    const AxisView rows = last_axis(input, "x");
    if (k < 0 || k > rows.size) fail("k is %d, but must be in [0, %d].", k, rows.size);
    Shape shape = input.shape;
    shape.back() = k;
    const Tensor top = record(DType::kInt32, shape, op::TopIndices{}, {widened(input)});
    return std::vector{gather(input, top, input.rank() - 1, input.rank() - 1), top};
  });
}

kestrel_status kestrel_search_sorted(kestrel_tensor sorted, kestrel_tensor values, bool right,
                                     kestrel_tensor* out) {
  return produce(__func__, out, [&] {
    const Tensor& table = numeric_arg(sorted, "sorted");
    const Tensor& sought = tensor_arg(values, "values");
    require_same_dtype(sought, "values", table, "sorted");
    require_rank(table.shape, "sorted", 2);
    require_shape(sought, "values", {table.shape[0], last_axis(sought, "values").size});
    return record(DType::kInt32, sought.shape, op::SearchSorted{right}, {table, sought});
  });
}

kestrel_status kestrel_unique(kestrel_tensor x, int32_t axis, kestrel_tensor* firsts,
                              kestrel_tensor* numbers) {
  return produce(__func__, {firsts, numbers}, [&] {
    const Tensor& input = real_arg(x, "x");
    const auto [outer, size, inner] = AxisView::of(input.shape, axis_arg(axis, input.rank()));
    const Tensor rows = transpose({widened(input).value, {outer, size, inner}}, {1, 0, 2});
    const void* elements = elements_of<std::byte>(rows).data();
    const Tensor which = allocate(DType::kInt32, {size});
    const std::vector<int32_t> found =
        number_rows(rows.dtype(), size, outer * inner, elements, which.value->data<int32_t>());
    const Tensor where = allocate(DType::kInt32, {static_cast<int>(found.size())});
    std::ranges::copy(found, where.value->data<int32_t>());
    return std::vector{where, which};
  });
}

kestrel_status kestrel_non_max_suppression(kestrel_tensor boxes, kestrel_tensor scores,
                                           int32_t limit, double iou_threshold,
                                           double score_threshold, double sigma,
                                           kestrel_tensor* indices, kestrel_tensor* picked_scores) {
  return produce(__func__, {indices, picked_scores}, [&] {
    const Tensor& corners = float_arg(boxes, "boxes");
    const Tensor& ratings = float_arg(scores, "scores");
    require_rank(ratings.shape, "scores", 1);
    require_shape(corners, "boxes", {ratings.count(), 4});
    require_at_least(limit, 0, "the output size");
    if (!(iou_threshold >= 0 && iou_threshold <= 1)) fail("the IoU threshold must be in [0, 1].");
    if (!(sigma >= 0)) fail("sigma must be at least 0.");
    const std::vector<Candidate> picked =
        pick_boxes({limit, iou_threshold, score_threshold, sigma},
                   elements_of<float>(corners).data(), elements_of<float>(ratings));
    const Shape shape{static_cast<int>(picked.size())};
    std::vector results{allocate(DType::kInt32, shape), allocate(DType::kFloat32, shape)};
    std::ranges::transform(picked, results[0].value->data<int32_t>(), &Candidate::index);
    std::ranges::transform(picked, results[1].value->data<float>(), &Candidate::score);
    return results;
  });
}

kestrel_status kestrel_multinomial(kestrel_tensor weights, int32_t count, double seed,
                                   kestrel_tensor* out) {
  return produce(__func__, out, [&] {
    const Tensor& input = float_arg(weights, "weights");
    require_rank(input.shape, "weights", 2);
    require_at_least(input.shape[1], 1, "the number of outcomes");
    return record(DType::kInt32, {input.shape[0], count},
                  op::Multinomial{std::bit_cast<uint64_t>(seed)}, {input});
  });
}
