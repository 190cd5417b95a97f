// Rules that run several ops piece by piece, so that what lies between them stays in the cache.
#include <algorithm>

#include "graph/plan/rules.h"
#include "kernels/elementwise/pass.h"

namespace kestrel::rules {
namespace {

bool is_depthwise(const Convolution& convolution) {
  return convolution.kind == ConvolutionKind::kDepthwise;
}

bool is_pointwise(const Convolution& convolution) {
  return convolution.kind == ConvolutionKind::kDense &&
         std::ranges::all_of(convolution.geometry.axes(), &Axis::is_pointwise);
}

// A product of bytes counts as a convolution if it gives bytes. So it never meets one of floats.
std::optional<Convolution> layer_of(const Vertex* vertex) {
  if (const auto* convolution = vertex->as<Convolution>()) return *convolution;
  const auto* bytes = vertex->as<ByteProduct>();
  if (bytes == nullptr || !is_byte(vertex->dtype)) return std::nullopt;
  return Convolution{bytes->is_depthwise ? ConvolutionKind::kDepthwise : ConvolutionKind::kDense,
                     bytes->geometry, bytes->columns, false};
}

struct Link {
  const Vertex* vertex;
  Convolution layer;
};

// The large convolution of that form which only `consumer` reads, pixel for pixel.
std::optional<Link> feeder_of(const Link& consumer, bool (*has_form)(const Convolution&)) {
  const Vertex* source = consumer.vertex->inputs[0].source;
  if (source->uses != 1 || !is_worth_banding(static_cast<int>(source->bytes())))
    return std::nullopt;
  const std::optional<Convolution> layer = layer_of(source);
  if (!layer || !has_form(*layer) || layer->out_channels != consumer.layer.geometry.channels) {
    return std::nullopt;
  }
  return Link{source, *layer};
}

// The ops of a group so far, from its result backwards, and what they read from outside it.
class Group {
 public:
  explicit Group(const Vertex& result) { join(result); }

  // Takes in an op that only members read. So the reverse order is an order of execution.
  bool grow() {
    if (std::ssize(members_) == kMostTermsInPass || holds_too_much()) return false;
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
  const std::optional<Convolution> last = layer_of(&vertex);
  if (!last || !(is_pointwise(*last) || is_depthwise(*last))) return false;
  const Link end{&vertex, *last};
  const std::optional<Link> project = is_pointwise(*last) ? std::optional(end) : std::nullopt;
  const std::optional<Link> depthwise = project ? feeder_of(end, is_depthwise) : end;
  if (!depthwise) return false;
  const Convolution& middle = depthwise->layer;
  std::optional<Link> expand = feeder_of(*depthwise, is_pointwise);
  // One that does not widen its input saves more as the end of the bottleneck before it.
  if (expand && expand->layer.geometry.channels >= middle.out_channels) expand.reset();
  const int outer_channels =
      (expand ? expand->layer.geometry.channels : 0) + (project ? last->out_channels : 0);
  if (outer_channels == 0 ||
      !suits_bottleneck(middle.geometry, middle.out_channels, outer_channels)) {
    return false;
  }
  // Bytes go through in bands of 12 pixels, of which a short row would leave too many unfilled.
  const bool is_bytes = is_byte(vertex.dtype);
  if (is_bytes && middle.geometry.width.out < 48) return false;
  op::RowByRow rows;
  ByteBottleneck byte_rows;
  std::vector<Edge> inputs;
  for (const std::optional<Link>& link : {expand, depthwise, project}) {
    if (!link) continue;
    const std::vector<Edge>& own = link->vertex->inputs;
    if (inputs.empty()) inputs.push_back(own[0]);
    rows.layers.push_back({link->layer, static_cast<int>(inputs.size())});
    if (is_bytes) byte_rows.layers.push_back(*link->vertex->as<ByteProduct>());
    inputs.insert(inputs.end(), own.begin() + 1, own.end());
  }
  draft.rewrite(vertex, vertex.shape, is_bytes ? Op(std::move(byte_rows)) : Op(std::move(rows)),
                std::move(inputs));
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
  op::ElementwiseGroup op;
  for (const Vertex* member : members) {
    auto* argument =
        op.formula.terms.emplace_back(member->as<op::Elementwise>()->code).arguments.data();
    for (const Edge& edge : member->inputs) {
      if (const int number = number_of(edge); number < std::ssize(members)) {
        *argument++ = {Formula::Source::kTerm, number};
        continue;
      }
      *argument++ = {Formula::Source::kInput, static_cast<int>(inputs.size())};
      inputs.push_back(edge);
      op.targets.push_back(member->shape);
    }
  }
  draft.rewrite(vertex, vertex.shape, std::move(op), std::move(inputs));
  return true;
}

}  // namespace kestrel::rules
