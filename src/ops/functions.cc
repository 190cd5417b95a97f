// Tracing ops, and replaying them.
#include <map>

#include "graph/engine.h"
#include "graph/function.h"
#include "ops/abi.h"

using namespace kestrel;

namespace {

// Handles count up, so a released one stays invalid.
struct Functions {
  std::map<kestrel_function, Function> by_handle;
  kestrel_function latest = 0;
};

Functions& functions() {
  [[clang::no_destroy]] static Functions table;
  return table;
}

Function& function_arg(kestrel_function handle) {
  const auto found = functions().by_handle.find(handle);
  if (found == functions().by_handle.end()) {
    fail("compiled is %d, which is not the handle of a live function.", handle);
  }
  return found->second;
}

Trace& open_trace() {
  if (!engine().trace) fail("no trace is open. Call kestrel_trace_begin first.");
  return *engine().trace;
}

}  // namespace

kestrel_status kestrel_trace_begin() {
  return guard(__func__, [] {
    if (engine().trace) fail("a trace is already open. Compile or cancel it first.");
    engine().trace = std::make_unique<Trace>();
  });
}

kestrel_status kestrel_trace_input(kestrel_tensor x, bool steady, kestrel_tensor* out) {
  return produce(__func__, out, [&] {
    const Tensor& input = tensor_arg(x, "x");
    return Tensor{open_trace().add_input(input, steady), input.shape};
  });
}

kestrel_status kestrel_trace_cancel() {
  engine().trace.reset();
  return KESTREL_OK;
}

kestrel_status kestrel_compile(const kestrel_tensor* outputs, int32_t output_count,
                               kestrel_function* out) {
  return guard(__func__, [&] {
    pointer_arg(out, "out");
    Function function(open_trace(), tensors_arg(outputs, output_count, "outputs"));
    auto& [by_handle, latest] = functions();
    do {
      latest = latest % (1 << 30) + 1;
    } while (by_handle.contains(latest));
    by_handle.emplace(latest, std::move(function));
    *out = latest;
    engine().trace.reset();
  });
}

kestrel_status kestrel_function_run(kestrel_function compiled, const kestrel_tensor* inputs,
                                    int32_t input_count, kestrel_tensor* outputs,
                                    int32_t output_count) {
  return guard(__func__, [&] {
    Function& function = function_arg(compiled);
    if (output_count != function.output_count()) {
      fail("output_count is %d, but the function has %d outputs.", output_count,
           function.output_count());
    }
    if (output_count > 0) pointer_arg(outputs, "outputs");
    engine().catch_up();
    engine().handles.reserve(output_count);
    for (Tensor& output : function.run(tensors_arg(inputs, input_count, "inputs"))) {
      *outputs++ = engine().handles.add(std::move(output));
    }
  });
}

kestrel_status kestrel_function_release(kestrel_function compiled) {
  return guard(__func__, [&] {
    function_arg(compiled);
    functions().by_handle.erase(compiled);
  });
}
