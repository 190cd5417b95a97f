// The functions of kestrel.h for models.
#include "ops/abi.h"

#include "graph/run/engine.h"
#include "models/model.h"

using namespace kestrel;
using models::Model;

namespace {

[[clang::no_destroy]] std::map<kestrel_model, Model> all_models;
// Handles count up, so a released one stays invalid.
kestrel_model latest = 0;

Model& model_arg(kestrel_model handle) {
  const auto found = all_models.find(handle);
  if (found == all_models.end())
    fail("model is %d, which is not the handle of a live model.", handle);
  return found->second;
}

}  // namespace

kestrel_status kestrel_model_open(kestrel_format format, kestrel_reader read, void* context,
                                  double size, kestrel_model* out) {
  return guard(__func__, [&] {
    pointer_arg(out, "out");
    if (read == nullptr) fail("read is a null pointer.");
    if (!(size >= 0 && size < 0x1p52)) fail("size is %g, which no file has.", size);
    all_models.try_emplace(latest + 1, code_arg(format, KESTREL_FORMAT_TFLITE, "format"), read,
                           context, static_cast<int64_t>(size));
    *out = ++latest;
  });
}

kestrel_status kestrel_model_describe(kestrel_model model, kestrel_model_info* info) {
  return guard(__func__, [&] { pointer_arg(info, "info") = model_arg(model).describe(); });
}

kestrel_status kestrel_model_load(kestrel_model model, double milliseconds, bool* done) {
  return guard(__func__, [&] {
    pointer_arg(done, "done");
    if (!(milliseconds >= 0)) fail("milliseconds is %g, but must be at least 0.", milliseconds);
    if (recording.trace) fail("a trace is open. Compile or cancel it first.");
    *done = model_arg(model).load(milliseconds);
  });
}

kestrel_status kestrel_model_run(kestrel_model model, int32_t signature,
                                 const kestrel_tensor* inputs, int32_t input_count,
                                 const int32_t* wanted, int32_t wanted_count,
                                 kestrel_tensor* outputs) {
  return guard(__func__, [&] {
    const models::Ints numbers(list_arg(wanted, wanted_count, "wanted"));
    if (wanted_count > 0) pointer_arg(outputs, "outputs");
    models::Tensors given;
    for (const kestrel_tensor input : list_arg(inputs, input_count, "inputs")) {
      given.push_back(input == 0 ? models::Tensor() : models::Tensor::share(input));
    }
    model_arg(model).run(signature, given, numbers, [&](const models::Tensors& results) {
      Handles& handles = engine().handles;
      handles.reserve(wanted_count);
      for (models::In y : results) *outputs++ = handles.add(tensor_arg(y.handle(), "an output"));
    });
  });
}

kestrel_status kestrel_model_reset(kestrel_model model) {
  return guard(__func__, [&] { model_arg(model).reset(); });
}

kestrel_status kestrel_model_release(kestrel_model model) {
  return guard(__func__, [&] {
    model_arg(model);
    all_models.erase(model);
  });
}
