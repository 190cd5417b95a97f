// Tracing ops, and replaying them.
#include "graph/run/engine.h"
#include "ops/abi.h"

using namespace kestrel;

namespace {

Trace& open_trace() {
  if (!recording.trace) fail("no trace is open. Call kestrel_trace_begin first.");
  return *recording.trace;
}

}  // namespace

kestrel_status kestrel_trace_begin() {
  return guard(__func__, [] {
    if (recording.trace) fail("a trace is already open. Compile or cancel it first.");
    recording.trace = std::make_unique<Trace>();
  });
}

kestrel_status kestrel_trace_input(kestrel_tensor x, bool is_parameter, kestrel_tensor* out) {
  return produce(__func__, out, [&] {
    const Tensor& input = tensor_arg(x, "x");
    return Tensor{open_trace().add_input(input, is_parameter), input.shape};
  });
}

kestrel_status kestrel_trace_cancel() {
  recording.trace.reset();
  return KESTREL_OK;
}

kestrel_status kestrel_compile(const kestrel_tensor* outputs, int32_t output_count,
                               kestrel_function* out) {
  return guard(__func__, [&] {
    pointer_arg(out, "out");
    const auto compute = [](Value& constant, bool needs_elements) {
      engine().compute(constant);
      if (needs_elements && !constant.fault) engine().elements_of(constant);
    };
    *out = engine().functions.add(
        Function(open_trace(), tensors_arg(outputs, output_count, "outputs"), compute));
    recording.trace.reset();
  });
}

kestrel_status kestrel_function_run(kestrel_function compiled, const kestrel_tensor* inputs,
                                    int32_t input_count, kestrel_tensor* outputs,
                                    int32_t output_count) {
  return guard(__func__, [&] {
    const Function& function = engine().functions.find(compiled);
    if (output_count != function.output_count()) {
      fail("output_count is %d, but the function has %d outputs.", output_count,
           function.output_count());
    }
    if (output_count > 0) pointer_arg(outputs, "outputs");
    engine().catch_up();
    engine().handles.reserve(output_count);
    for (Tensor& output :
         engine().functions.run(compiled, tensors_arg(inputs, input_count, "inputs"))) {
      *outputs++ = engine().handles.add(std::move(output));
    }
  });
}

kestrel_status kestrel_function_digest(kestrel_function compiled, uint64_t* digest) {
  return guard(__func__, [&] {
    pointer_arg(digest, "digest");
    *digest = engine().functions.find(compiled).digest();
  });
}

kestrel_status kestrel_function_release(kestrel_function compiled) {
  return guard(__func__, [&] {
    const std::array bodies = engine().functions.find(compiled).bodies();
    engine().functions.remove(compiled);
    for (const uint64_t body : bodies) engine().plans.forget(body);
  });
}
