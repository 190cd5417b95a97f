#pragma once

#include "models/onnx/message.h"

namespace kestrel::models::onnx {

// The places of some nodes, each after those whose outputs it or its graphs read. Converters to
// float16 leave them in another order. Those of a cycle stay as they are.
Ints working_order(const std::vector<Message>& nodes);

// A graph's nodes, less those that serve only outputs that are no tensors of numbers. Such outputs
// are left out, so the ops and types that lead to them need not be supported.
std::vector<Message> nodes_for_numbers(const Message& graph);

}  // namespace kestrel::models::onnx
