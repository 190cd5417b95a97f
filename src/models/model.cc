#include "models/model.h"

#include <algorithm>

#include "graph/run/engine.h"
#include "models/onnx/parser.h"
#include "models/replays.h"
#include "models/tensors/bytes.h"
#include "models/tensors/layout.h"
#include "models/tflite/parser.h"
#include "ops/indexing.h"

namespace kestrel::models {
namespace {

kestrel_port description_of(const Port& port) {
  if (port.shape.size() > kMaxRank) {
    fail_limit("'%s' has %d axes, above the limit of %d.", port.name.c_str(), port.shape.size(),
               kMaxRank);
  }
  kestrel_port described{
      .name = port.name.c_str(),
      .type = port.type != nullptr ? port.type->name : "",
      .dtype = static_cast<kestrel_dtype>(port.type != nullptr ? port.type->dtype : kFloat32),
      .rank = port.has_shape ? port.shape.size() : -1,
      .shape = {},
      .size_names = {},
      .scale = port.scale,
      .zero_point = port.zero_point,
      .has_default = port.default_slot != kNone ? 1 : 0};
  for (int axis = 0; axis < kMaxRank; ++axis) {
    described.shape[axis] = port.shape.at_or(axis, 0);
    described.size_names[axis] =
        axis < std::ssize(port.size_names) ? port.size_names[axis].c_str() : "";
  }
  return described;
}

bool fits(const Port& port, const Ints& shape) {
  const auto is_alike = [](int wanted, int size) { return wanted == -1 || wanted == size; };
  return !port.has_shape || std::ranges::equal(port.shape, shape, is_alike);
}

// int32 that is to become a narrower or an unsigned integer.
Tensor in_range(In x, const ElementType& type) {
  const auto [low, high] = bounds_of(type.dtype, type.bits);
  if (low <= INT32_MIN) return x;
  Handles& handles = engine().handles;
  handles.reserve(1);
  const IndexBounds bounds{saturated(low), {saturated(high)}, Fault::Kind::kRange, "an input"};
  return Tensor::adopt(handles.add(checked_indices(handles.find(x.handle(), "x"), bounds)), false);
}

}  // namespace

Model::Model(kestrel_format format, kestrel_reader reader, void* context, int64_t size)
    : files(reader, context), format_(format) {
  files.require_format(format);
  try {
    FileImage image(files, size);
    format == KESTREL_FORMAT_ONNX ? onnx::parse(image, *this) : tflite::parse(image, *this);
  } catch (const Error&) {
    // What is unsupported may well look damaged.
    program.require_supported();
    throw;
  }
  program.require_supported();
  std::vector<Graph*> roots;
  if (first_states != nullptr) roots.push_back(first_states);
  for (const Signature& signature : signatures) {
    if (std::ranges::count(roots, signature.graph) == 0) roots.push_back(signature.graph);
  }
  program.finish(roots);
  publish();
}

void Model::publish() {
  size_t count = 0;
  for (const Signature& signature : signatures)
    count += signature.inputs.size() + signature.outputs.size();
  ports_.reserve(count);
  const auto add = [&](const std::vector<Port>& ports) {
    for (const Port& port : ports) ports_.push_back(description_of(port));
    return ports_.data() + ports_.size() - ports.size();
  };
  for (const auto& [name, graph, inputs, outputs, input_places, output_places] : signatures) {
    descriptions_.push_back({name.c_str(), add(inputs), static_cast<int>(inputs.size()),
                             add(outputs), static_cast<int>(outputs.size())});
  }
  for (const std::string& name : files.names()) file_names_.push_back(name.c_str());
}

kestrel_model_info Model::describe() const {
  return {descriptions_.data(), static_cast<int>(descriptions_.size()), file_names_.data(),
          static_cast<int>(file_names_.size())};
}

bool Model::load(double milliseconds) {
  if (is_loaded_) return true;
  for (; checked_files_ < std::ssize(file_names_); ++checked_files_)
    files.require_data(checked_files_ + 1);
  if (!program.load(files, milliseconds)) return false;
  if (first_states != nullptr) states_ = first_states->call({});
  return is_loaded_ = true;
}

void Model::reset() {
  if (is_loaded_ && first_states != nullptr) states_ = first_states->call({});
}

Tensor Model::admitted(const Port& port, In x) {
  if (!x) {
    if (port.default_slot == kNone) fail("the input '%s' is missing.", port.name.c_str());
    return program[port.default_slot].value;
  }
  const DType dtype = port.type->wide();
  const bool widens = (x.dtype() == kInt32 || x.dtype() == kBool) &&
                      (is_integer(dtype) || format_ == KESTREL_FORMAT_TFLITE);
  // onnxruntime takes a vector of one for a scalar.
  const bool is_scalar = port.has_shape && port.shape.empty() && x.shape() == Ints{1};
  if (!(x.dtype() == dtype || widens || (is_float(x.dtype()) && is_float(dtype))) ||
      !(is_scalar || fits(port, x.shape()))) {
    fail("the input '%s' is %s of shape %s, but the model wants %s%s%s.", port.name.c_str(),
         name_of(x.dtype()), x.shape().text().c_str(), port.type->name,
         port.has_shape ? " of shape " : "", port.has_shape ? port.shape.text().c_str() : "");
  }
  Tensor y = is_scalar ? reshape(x, {}) : x;
  if (y.dtype() == kInt32 && is_integer(dtype) && dtype != kInt32) {
    within("the input '" + port.name + "'", [&] { y = in_range(y, *port.type); });
  }
  // An ONNX graph widens float16 itself, where it must.
  const bool stays_narrow = format_ == KESTREL_FORMAT_ONNX && port.type->dtype == kFloat16;
  return stays_narrow && y.dtype() == kFloat16 ? y : cast(y, dtype);
}

void Model::run(int number, const Tensors& inputs, const Ints& wanted,
                FunctionRef<void(const Tensors&)> deliver) {
  if (!is_loaded_) fail("the model is not loaded yet. Call kestrel_model_load until it is done.");
  if (number < 0 || number >= std::ssize(signatures))
    fail("the model has no signature %d.", number);
  const Signature& signature = signatures[number];
  const int input_count = static_cast<int>(signature.inputs.size());
  if (inputs.size() > input_count)
    fail("the model takes %d inputs, but got %d.", input_count, inputs.size());
  Tensors arguments;
  for (int place = 0; place < input_count; ++place) {
    const int i = signature.input_places.empty() ? place : signature.input_places.find(place);
    arguments.push_back(admitted(signature.inputs[i], inputs[i]));
  }
  arguments.append(states_);
  Ints places;
  for (const int output : wanted) {
    if (output < 0 || output >= std::ssize(signature.outputs))
      fail("the model has no output %d.", output);
    places.push_back(signature.output_places.at_or(output, output));
  }
  for (int i = states_.size(); i > 0; --i) places.push_back(signature.graph->outputs.size() - i);
  if (states_.size() > 0) note_unrepeatable("it runs a model that keeps a state.");

  const Tensors results = signature.graph->call(arguments, &places);
  Tensors outputs;
  for (const int output : wanted) {
    const Port& port = signature.outputs[output];
    In y = results[outputs.size()];
    if (!y.is_plain()) within(port.name, [&] { static_cast<void>(y.handle()); });
    outputs.push_back(port.type != nullptr ? cast(y, port.type->dtype) : y);
    Node* const node =
        engine().handles.find(outputs[outputs.size() - 1].handle(), "y").value->node();
    if (node != nullptr) node->entry.is_output = true;
  }
  engine().latest_model_run = recording.meter.now.ops;
  Tensors states = results.part(wanted.size());
  deliver(outputs);
  states_ = std::move(states);
}

}  // namespace kestrel::models
