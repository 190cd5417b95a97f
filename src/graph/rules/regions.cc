// Rules that run several ops piece by piece, so that what lies between them stays in the cache.
#include <algorithm>

#include "graph/rules.h"
#include "kernels/elementwise/program.h"

namespace kestrel::rules {
namespace {

bool is_depthwise(const Convolution& convolution) {
  return convolution.kind == ConvolutionKind::kDepthwise;
}

bool is_pointwise(const Convolution& convolution) {
  return convolution.kind == ConvolutionKind::kDense &&
         std::ranges::all_of(convolution.geometry.axes(), &Axis::is_pointwise);
}

const Convolution& layer_of(const Vertex* vertex) { return *vertex->as<Convolution>(); }

// The large convolution of that form which only `consumer` reads, pixel for pixel, or null.
const Vertex* feeder_of(const Vertex* consumer, bool (*has_form)(const Convolution&)) {
  const Vertex* source = consumer->inputs[0].source;
  const auto* layer = source->as<Convolution>();
  const bool fits = layer != nullptr && source->uses == 1 && has_form(*layer) &&
                    layer->out_channels == layer_of(consumer).geometry.channels &&
                    is_worth_banding(static_cast<int>(source->bytes()));
  return fits ? source : nullptr;
}

// The ops of a group so far, from its result backwards, and what they read from outside it.
class Group {
 public:
  explicit Group(const Vertex& result) { join(result); }

  // Takes in an op that only members read. So the reverse order is an order of execution.
  bool grow() {
    if (std::ssize(members_) == Program::kMaxOps || holds_too_much()) return false;
    const auto next = std::ranges::find_if(border_, [&](const Outsider& outsider) {
      const Vertex& vertex = *outsider.vertex;
      return vertex.as<op::Elementwise>() && vertex.uses == outsider.uses &&
             vertex.count == members_[0]->count;
    });
    if (next == border_.end()) return false;
    const Vertex& vertex = *next->vertex;
    border_.erase(next);
    join(vertex);
    return true;
  }

  [[nodiscard]] std::span<const Vertex* const> members() const { return members_; }

 private:
  struct Outsider {
    const Vertex* vertex;
    int uses;  // by members
  };

  void join(const Vertex& vertex) {
    members_.push_back(&vertex);
    for (const Edge& edge : vertex.inputs) {
      const auto known = std::ranges::find(border_, edge.source, &Outsider::vertex);
      known != border_.end() ? void(++known->uses) : border_.push_back({edge.source, 1});
    }
  }

  // All that a group reads is alive at once, where the loose ops of a long sum need two terms.
  [[nodiscard]] bool holds_too_much() const {
    constexpr int64_t kHarmlessBytes = 4 << 20;
    int64_t bytes = 0;
    for (const auto [vertex, uses] : border_) bytes += vertex->op != nullptr ? vertex->bytes() : 0;
    return bytes > std::max(kHarmlessBytes, int64_t{3} * 4 * members_[0]->count);
  }

  std::vector<const Vertex*> members_;
  std::vector<Outsider> border_;
};

}  // namespace

// A large depthwise layer runs together with the 1x1 layers before and after it.
bool run_row_by_row(Draft& draft, Vertex& vertex) {
  const auto* last = vertex.as<Convolution>();
  if (last == nullptr || !(is_pointwise(*last) || is_depthwise(*last))) return false;
  const Vertex* project = is_pointwise(*last) ? &vertex : nullptr;
  const Vertex* depthwise = project != nullptr ? feeder_of(project, is_depthwise) : &vertex;
  if (depthwise == nullptr) return false;
  const Convolution& middle = layer_of(depthwise);
  const Vertex* expand = feeder_of(depthwise, is_pointwise);
  // One that does not widen its input saves more as the end of the bottleneck before it.
  if (expand != nullptr && layer_of(expand).geometry.channels >= middle.out_channels) {
    expand = nullptr;
  }
  const int outer_channels = (expand != nullptr ? layer_of(expand).geometry.channels : 0) +
                             (project != nullptr ? last->out_channels : 0);
  if (outer_channels == 0 ||
      !suits_bottleneck(middle.geometry, middle.out_channels, outer_channels)) {
    return false;
  }
  op::RowByRow rows;
  std::vector<Edge> inputs;
  for (const Vertex* layer : {expand, depthwise, project}) {
    if (layer == nullptr) continue;
    if (inputs.empty()) inputs.push_back(layer->inputs[0]);
    rows.layers.push_back({layer_of(layer), static_cast<int>(inputs.size())});
    inputs.insert(inputs.end(), layer->inputs.begin() + 1, layer->inputs.end());
  }
  draft.rewrite(vertex, vertex.shape, std::move(rows), std::move(inputs));
  return true;
}

// Connected elementwise ops run in one pass.
bool group_elementwise(Draft& draft, Vertex& vertex) {
  const auto is_elementwise = [](const Edge& edge) { return edge.source->as<op::Elementwise>(); };
  if (!vertex.as<op::Elementwise>() || std::ranges::none_of(vertex.inputs, is_elementwise)) {
    return false;
  }
  Group group(vertex);
  while (group.grow()) {
  }
  const std::vector<const Vertex*> members(group.members().rbegin(), group.members().rend());
  if (members.size() == 1) return false;

  const auto number_of = [&](const Edge& edge) {
    return static_cast<int>(std::ranges::find(members, edge.source) - members.begin());
  };
  std::vector<Edge> inputs;
  for (const Vertex* member : members) {
    for (const Edge& edge : member->inputs) {
      if (number_of(edge) == std::ssize(members)) inputs.push_back(edge);
    }
  }
  op::ElementwiseGroup op;
  int next_input = 0;
  for (const Vertex* member : members) {
    auto& added = op.members.emplace_back(member->as<op::Elementwise>()->code, member->shape);
    for (const Edge& edge : member->inputs) {
      const int number = number_of(edge);
      added.arguments.push_back(number == std::ssize(members) ? next_input++
                                                              : number + std::ssize(inputs));
    }
  }
  draft.rewrite(vertex, vertex.shape, std::move(op), std::move(inputs));
  return true;
}

}  // namespace kestrel::rules
