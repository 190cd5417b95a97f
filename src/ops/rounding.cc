// Recovers a windowed op's rounding from the shapes of its input and its result.
#include "ops/abi.h"
#include "ops/window.h"

using namespace kestrel;

kestrel_status kestrel_infer_rounding(const int32_t* input_shape, int32_t input_rank,
                                      const int32_t* output_shape, int32_t output_rank,
                                      kestrel_window* window) {
  return guard(__func__, [&] {
    const Shape given = dims_arg(input_shape, input_rank, "input_shape");
    if (input_rank != 4 && input_rank != 5) {
      fail("input_shape is %s, but must have rank 4 or 5.", text(given).data());
    }
    const Window stated(window, input_rank);
    const Shape input = stated.channels_last(given, "input_shape");
    Shape output =
        stated.channels_last(dims_arg(output_shape, output_rank, "output_shape"), "output_shape");
    output[0] = input[0];

    kestrel_window trial = *window;
    for (trial.rounding = KESTREL_ROUNDING_FLOOR; trial.rounding <= KESTREL_ROUNDING_CEIL;
         ++trial.rounding) {
      const Window moving(&trial, input_rank);
      if (moving.output_shape(moving.over(input), output.back()) != output) continue;
      window->rounding = trial.rounding;
      return;
    }
  });
}
