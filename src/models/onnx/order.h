#pragma once

#include "models/onnx/message.h"

namespace kestrel::models::onnx {

// The places of some nodes, each after those whose outputs it or its graphs read. Converters to
// float16 leave them in another order. Those of a cycle stay as they are.
Ints working_order(const std::vector<Message>& nodes);

}  // namespace kestrel::models::onnx
