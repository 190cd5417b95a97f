#include "graph/plan/labels.h"

#include <cstring>

#include "graph/record/cost.h"

namespace kestrel {
namespace {

// Each vertex comes after those that it absorbed. Chains of views can be long, so no recursion.
std::vector<const char*> fused_ops(const Vertex& vertex) {
  std::vector<const Vertex*> backwards;
  for (std::vector stack{&vertex}; !stack.empty();) {
    backwards.push_back(stack.back());
    stack.pop_back();
    const auto first = std::ssize(stack);
    for (const Vertex* inner = backwards.back()->absorbed; inner != nullptr;
         inner = inner->next_absorbed) {
      stack.push_back(inner);
    }
    // Vertices that were made earlier are listed earlier.
    for (auto at = stack.begin() + first; at != stack.end(); ++at) {
      std::iter_swap(at, std::ranges::min_element(at, stack.end(), {}, &Vertex::number));
    }
  }
  std::vector<const char*> names;
  for (auto fused = backwards.rbegin(); fused != backwards.rend(); ++fused) {
    // An op that moves ahead of a transposition leaves one more behind, which nobody wrote.
    const bool is_view = (*fused)->as<op::View>() != nullptr;
    const char* name = name_of(is_view ? *(*fused)->op : *(*fused)->first_op);
    if (!is_view || names.empty() || std::strcmp(names.back(), name) != 0) names.push_back(name);
  }
  return names;
}

}  // namespace

StepLabel label_of(const Vertex& vertex, const Kernel& kernel) {
  StepLabel label{fused_ops(vertex),
                  {},
                  vertex.shape,
                  kernel.name != nullptr ? kernel.name : name_of(*vertex.op),
                  0};
  for (const Edge& edge : vertex.inputs) label.inputs.push_back(edge.shape);
  if (!label.inputs.empty())
    label.multiply_adds = multiply_adds_of(*vertex.op, label.inputs[0], vertex.shape);
  return label;
}

StepLabel packing_label(const Shape& weights, const char* kernel) {
  return {{}, {weights}, weights, kernel, 0};
}

}  // namespace kestrel
