// What a file says of its tensors: their types, their shapes and where their elements lie.
#pragma once

#include "models/model.h"
#include "models/onnx/message.h"

namespace kestrel::models::onnx {

// One that is not supported is noted as lacking, and float32 stands in.
const ElementType& type_of(int code, Program& program);

// Of a TensorProto.
std::shared_ptr<const Constant> constant_of(const Message& tensor, Model& model);
// The slot of a SparseTensorProto, made dense.
int densified(const Message& sparse, Model& model);

// Of a ValueInfoProto. The type is null if the file leaves it out.
Port port_of(const Message& info);
// What it is, if it is declared as anything but a tensor of supported numbers.
std::string oddity_of(const Message& info);

}  // namespace kestrel::models::onnx
