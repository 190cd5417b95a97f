#include "kernels/recurrent.h"

#include "graph/record/record.h"
#include "ops/abi.h"

using namespace kestrel;

namespace {

static_assert(static_cast<int>(Cell::kGruLateReset) == KESTREL_CELL_GRU_LATE_RESET &&
              static_cast<int>(Cell::kLstm) == KESTREL_CELL_LSTM);

ElementFunction function_arg(kestrel_unary_op code, const char* name) {
  return unary_function(code_arg(code, KESTREL_UNARY_ATANH, name));
}

}  // namespace

kestrel_status kestrel_recurrent(kestrel_cell cell, kestrel_tensor inputs, kestrel_tensor weights,
                                 kestrel_tensor state, kestrel_tensor extra, kestrel_tensor lengths,
                                 bool reverse, kestrel_unary_op f, kestrel_unary_op g,
                                 kestrel_unary_op k, float clip, float cell_clip,
                                 kestrel_tensor* sequence, kestrel_tensor* last_state) {
  return produce(__func__, {sequence, last_state}, [&] {
    const auto kind = static_cast<Cell>(code_arg(cell, KESTREL_CELL_LSTM, "cell"));
    const Tensor& x = float_arg(inputs, "inputs");
    const Tensor& matrix = float_arg(weights, "weights");
    const Tensor& first = float_arg(state, "state");
    const Tensor& more = float_arg(extra, "extra");
    const Tensor& ends = tensor_arg(lengths, "lengths", {DType::kInt32});
    require_rank(x.shape, "inputs", 3);
    require_rank(matrix.shape, "weights", 2);
    const int times = x.shape[0];
    const int batch = x.shape[1];
    const int units = matrix.shape[1];
    const int width = checked_size(int64_t{gates_of(kind)} * units);
    const int states = states_of(kind);
    require_shape(matrix, "weights", {width, units});
    require_shape(x, "inputs", {times, batch, width});
    require_shape(first, "state", {states, batch, units});
    const int extras = kind == Cell::kPlain ? 0 : kind == Cell::kLstm ? 3 : 1;
    if (more.count() > 0) require_shape(more, "extra", {extras * units});
    if (ends.count() > 0) require_shape(ends, "lengths", {batch});
    if (!(clip >= 0 && cell_clip >= 0)) fail("clip and cell_clip must be at least 0.");

    const RecurrentCell attributes{
        kind,
        reverse,
        {function_arg(f, "f"), function_arg(g, "g"), function_arg(k, "k")},
        clip,
        cell_clip};
    const Shape shape{times, batch, units};
    if (x.count() == 0) return std::vector{allocate(DType::kFloat32, shape), first};
    return record({{{DType::kFloat32, shape}, {DType::kFloat32, first.shape}}},
                  op::Recurrent{attributes}, {x, matrix, first, more, ends});
  });
}
