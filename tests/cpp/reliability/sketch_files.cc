// Writes a sketch as an ONNX or a TFLite file.
#include <flatbuffers/flatbuffer_builder.h>
#include <flatbuffers/flexbuffers.h>

#include <algorithm>
#include <array>
#include <protozero/pbf_writer.hpp>

#include "models/onnx/schema.h"
#include "models/tflite/schema.h"
#include "reliability/sketch.h"

namespace kestrel::test {
namespace {

using Value = Sketch::Value;
using Role = Value::Role;

std::vector<int> counting(int count, int step = 1) {
  std::vector<int> numbers(count);
  for (int i = 0; i < count; ++i) numbers[i] = i * step;
  return numbers;
}

namespace onnx {

using namespace models::onnx;
using Writer = protozero::pbf_writer;

// By kestrel_dtype. bfloat16 takes the place of complex64, which ONNX's ops lack.
constexpr std::array kTypes{1, 6, 9, 16, 3, 2, 5, 4, 12, 7, 13, 10, 11};

void write(Writer&& tensor, const std::string& name, const Value& value) {
  for (const int64_t size : value.shape) tensor.add_int64(tensor_field::kDims, size);
  tensor.add_int32(tensor_field::kType, kTypes[value.dtype]);
  tensor.add_string(tensor_field::kName, name);
  const std::string bytes = value.bytes();
  tensor.add_bytes(tensor_field::kRaw,
                   value.dtype == KESTREL_COMPLEX64 ? bytes.substr(0, bytes.size() / 4) : bytes);
}

void write_sparse(Writer&& sparse, const std::string& name, Value value) {
  for (const int64_t size : value.shape) sparse.add_int64(sparse_field::kDims, size);
  value.shape = {std::min(value.count(), 2)};
  write({sparse, sparse_field::kValues}, name, value);
  write({sparse, sparse_field::kIndices}, "",
        {Role::kConstant, KESTREL_INT64, value.shape, {0, 1}});
}

void write_input(Writer&& info, const std::string& name, const Value& value) {
  info.add_string(info_field::kName, name);
  Writer type(info, info_field::kType);
  Writer tensor(type, type_field::kTensor);
  tensor.add_int32(tensor_type_field::kElement, kTypes[value.dtype]);
  Writer shape(tensor, tensor_type_field::kShape);
  for (const int64_t size : value.shape)
    Writer(shape, shape_field::kDims).add_int64(dim_field::kSize, size);
}

void write(Writer&& graph, const std::string& prefix, const Sketch& sketch) {
  using namespace attribute_field;
  const auto name = [&](int place) { return place < 0 ? "" : prefix + std::to_string(place); };
  for (const auto& [op, inputs, outputs, attributes] : sketch.steps) {
    Writer node(graph, graph_field::kNodes);
    const size_t dot = op.rfind('.');
    node.add_string(node_field::kOp, op.substr(dot + 1));
    if (dot != op.npos) node.add_string(node_field::kDomain, op.substr(0, dot));
    for (const int place : inputs) node.add_string(node_field::kInputs, name(place));
    for (const int place : outputs) node.add_string(node_field::kOutputs, name(place));
    for (const Sketch::Attribute& given : attributes) {
      Writer attribute(node, node_field::kAttributes);
      attribute.add_string(kName, given.name);
      for (const double number : given.numbers) {
        given.is_real
            ? attribute.add_float(given.is_list ? kFloats : kFloat, static_cast<float>(number))
            : attribute.add_int64(given.is_list ? kInts : kInt, nearest_integer(number));
      }
      for (const std::string& text : given.texts)
        attribute.add_string(given.is_list ? kStrings : kString, text);
      if (given.graph >= 0) write({attribute, kGraph}, prefix + "g", sketch.graphs[given.graph]);
    }
  }
  for (int i = 0; const Value& value : sketch.values) {
    const std::string own = name(i++);
    if (value.role == Role::kInput) write_input({graph, graph_field::kInputs}, own, value);
    if (value.role != Role::kConstant) continue;
    value.is_sparse ? write_sparse({graph, graph_field::kSparseInitializers}, own, value)
                    : write({graph, graph_field::kInitializers}, own, value);
  }
  for (const int place : sketch.outputs())
    Writer(graph, graph_field::kOutputs).add_string(info_field::kName, name(place));
}

std::string file(const Sketch& sketch) {
  std::string bytes;
  Writer model(bytes);
  model.add_int32(model_field::kVersion, 10);
  write({model, model_field::kGraph}, "v", sketch);
  Writer(model, model_field::kOpsets).add_int32(opset_field::kVersion, sketch.opset);
  return bytes;
}

}  // namespace onnx

namespace tflite {

using namespace models::tflite;
using Offset = flatbuffers::Offset<void>;

constexpr std::array kTypes{0, 2, 6, 8, 9, 3, 7, 16, 15, 4, 12, 1, 10};
constexpr int kResourceType = 13;
constexpr int kCustomOp = 32;

// Every scalar takes four bytes, of which a reader of a byte sees the lowest.
struct Field {
  Field(int field, int value) : number(field), scalar(value) {}
  Field(int field, Offset value) : number(field), offset(value) {}
  int number;
  int scalar = 0;
  Offset offset;
};

class Writer {
 public:
  std::string file(const Sketch& sketch) {
    using namespace model_field;
    buffers_.push_back(table({}));
    std::vector graphs{graph(sketch)};
    for (const Sketch& inner : sketch.graphs) graphs.push_back(graph(inner));
    const Offset signature = table({{signature_field::kInputs, aliases(sketch.inputs())},
                                    {signature_field::kOutputs, aliases(sketch.outputs())},
                                    {signature_field::kName, text("serve")}});
    builder_.Finish(table({{kVersion, 3},
                           {kOpcodes, list(opcodes_)},
                           {kSubgraphs, list(graphs)},
                           {kBuffers, list(buffers_)},
                           {kSignatures, list(std::vector{signature})}}),
                    "TFL3");
    return {reinterpret_cast<const char*>(builder_.GetBufferPointer()), builder_.GetSize()};
  }

 private:
  Offset text(const std::string& bytes) { return builder_.CreateString(bytes).Union(); }
  template <class T>
  Offset list(const std::vector<T>& items) {
    return builder_.CreateVector(items).Union();
  }

  Offset table(const std::vector<Field>& fields) {
    const auto start = builder_.StartTable();
    for (const auto& [number, scalar, offset] : fields) {
      offset.IsNull() ? builder_.AddElement(4 + 2 * number, scalar)
                      : builder_.AddOffset(4 + 2 * number, offset);
    }
    return builder_.EndTable(start);
  }

  Offset aliases(const std::vector<int>& places) {
    std::vector<Offset> all;
    all.reserve(places.size());
    for (const int place : places) {
      all.push_back(table({{alias_field::kName, text("alias" + std::to_string(place))},
                           {alias_field::kTensor, place}}));
    }
    return list(all);
  }

  // The last axis is in compressed rows, which leave nothing out.
  Offset sparsity(const Value& value) {
    using namespace level_field;
    const int width = static_cast<int>(value.shape.back());
    std::vector<int> columns = counting(value.count());
    for (int& column : columns) column %= width;
    std::vector levels(value.shape.size() - 1, table({}));
    levels.push_back(
        table({{kIsSparse, 1},
               {kSegmentsType, 1},
               {kSegmentsType + 1, table({{0, list(counting(value.count() / width + 1, width))}})},
               {kIndicesType, 1},
               {kIndicesType + 1, table({{0, list(columns)}})}}));
    return table({{sparsity_field::kOrder, list(counting(std::ssize(levels)))},
                  {sparsity_field::kLevels, list(levels)}});
  }

  Offset tensor(const Value& value, int place) {
    using namespace tensor_field;
    std::vector<Field> fields{
        {kShape, list(std::vector<int>(value.shape.begin(), value.shape.end()))},
        {kType, value.role == Role::kResource ? kResourceType : kTypes[value.dtype]},
        {kName, text("v" + std::to_string(place))},
        {kIsVariable, value.role == Role::kVariable ? 1 : 0},
        {kQuantization, table({{quantization_field::kScales, list(value.scales)},
                               {quantization_field::kZeros, list(value.zeros)},
                               {quantization_field::kAxis, value.axis}})}};
    if (value.role != Role::kConstant) return table(fields);
    fields.emplace_back(kBuffer, std::ssize(buffers_));
    buffers_.push_back(table({{buffer_field::kData, text(value.bytes())}}));
    if (value.is_sparse && !value.shape.empty() && value.count() > 0 && value.shape.back() > 0) {
      fields.emplace_back(kSparsity, sparsity(value));
    }
    return table(fields);
  }

  Offset op(const Sketch::Step& step) {
    std::vector<Field> options;
    std::string raw;
    flexbuffers::Builder map;
    const size_t start = map.StartMap();
    for (const Sketch::Attribute& given : step.attributes) {
      std::vector<int> words;
      words.reserve(given.numbers.size());
      for (const double number : given.numbers) {
        words.push_back(given.is_real ? std::bit_cast<int>(static_cast<float>(number))
                                      : static_cast<int>(nearest_integer(number)));
      }
      if (given.graph >= 0) words = {given.graph + 1};
      if (words.empty()) continue;
      if (given.name == "raw") {
        raw.assign(reinterpret_cast<const char*>(words.data()), 4 * words.size());
      } else if (given.name[0] > '9') {
        given.is_real ? map.Double(given.name.c_str(), given.numbers[0])
                      : map.Int(given.name.c_str(), words[0]);
      } else {
        const int field = given.name[0] - '0';
        options.push_back(given.is_list ? Field(field, list(words)) : Field(field, words[0]));
      }
    }
    map.EndMap(start);
    map.Finish();
    if (raw.empty()) raw.assign(map.GetBuffer().begin(), map.GetBuffer().end());

    const std::vector names = split(kOpNames, " ");
    const int place = std::ranges::find(names, step.op) - names.begin();
    const int code = place < std::ssize(names)          ? place
                     : step.op == "STABLEHLO_COMPOSITE" ? kCompositeCode
                                                        : kCustomOp;
    opcodes_.push_back(
        table({{opcode_field::kCode, code}, {opcode_field::kCustomCode, text(step.op)}}));
    using namespace operator_field;
    return table({{kOpcode, static_cast<int>(opcodes_.size()) - 1},
                  {kInputs, list(step.inputs)},
                  {kOutputs, list(step.outputs)},
                  {kOptions, table(options)},
                  {kCustomOptions, text(code == kCustomOp ? raw : "")}});
  }

  Offset graph(const Sketch& sketch) {
    using namespace subgraph_field;
    std::vector<Offset> tensors(sketch.values.size());
    for (int i = 0; i < std::ssize(tensors); ++i) tensors[i] = tensor(sketch.values[i], i);
    std::vector<Offset> ops(sketch.steps.size());
    for (int i = 0; i < std::ssize(ops); ++i) ops[i] = op(sketch.steps[i]);
    return table({{kTensors, list(tensors)},
                  {kInputs, list(sketch.inputs())},
                  {kOutputs, list(sketch.outputs())},
                  {kOperators, list(ops)}});
  }

  flatbuffers::FlatBufferBuilder builder_;
  std::vector<Offset> buffers_;
  std::vector<Offset> opcodes_;
};

}  // namespace tflite
}  // namespace

std::string Sketch::file(kestrel_format format) const {
  return format == KESTREL_FORMAT_ONNX ? onnx::file(*this) : tflite::Writer().file(*this);
}

}  // namespace kestrel::test
