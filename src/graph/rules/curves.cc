// The rule that makes a function of one variable, such as GELU or swish, the end of an epilogue.
#include <algorithm>

#include "graph/rules.h"

namespace kestrel::rules {
namespace {

// A curve works on runs of a row, which must fill some vectors.
constexpr int kFewestChannels = 8;

bool is_float_function(const Vertex& vertex) {
  const auto* elementwise = vertex.as<op::Elementwise>();
  return elementwise != nullptr && elementwise->code.dtype == DType::kFloat32 &&
         vertex.dtype == DType::kFloat32 && vertex.inputs.size() <= 2;
}

// Some elementwise ops that read nothing but one product and known scalars.
class Region {
 public:
  // Returns whether `vertex` is such an op, and nothing else reads what leads to it.
  bool collect(const Vertex& vertex) {
    if (!visit(vertex, vertex.count, 0) || product == nullptr) return false;
    const auto is_inner = [&](const Vertex* inner) {
      return inner == &vertex || inner->uses == std::ranges::count(reads_, inner);
    };
    return is_inner(product) && std::ranges::all_of(members_, is_inner);
  }

  // Goes on from the result of `steps`.
  void append_to(std::vector<Curve::Step>& steps) const {
    const int input = static_cast<int>(steps.size());
    const auto argument_of = [&](const Vertex* source) -> Curve::Argument {
      if (source == product) return {input};
      if (source->is_known()) return {.constant = *source->origin->data<float>()};
      return {input + 1 + static_cast<int>(std::ranges::find(members_, source) - members_.begin())};
    };
    for (const Vertex* member : members_) {
      steps.push_back({member->as<op::Elementwise>()->code.function,
                       {argument_of(member->inputs.front().source),
                        argument_of(member->inputs.back().source)}});
    }
  }

  const Vertex* product = nullptr;

 private:
  bool visit(const Vertex& vertex, int count, int depth) {
    if (vertex.count == 1 && vertex.is_known()) return true;
    if (vertex.op == nullptr || vertex.count != count || depth > Curve::kMostSteps) return false;
    if (epilogue_of(*vertex.op) != nullptr && (product == nullptr || product == &vertex)) {
      product = &vertex;
      return true;
    }
    if (std::ranges::find(members_, &vertex) != members_.end()) return true;
    if (!is_float_function(vertex)) return false;
    for (const Edge& edge : vertex.inputs) {
      if (!visit(*edge.source, count, depth + 1)) return false;
      reads_.push_back(edge.source);
    }
    members_.push_back(&vertex);
    return std::ssize(members_) <= Curve::kMostSteps;
  }

  std::vector<const Vertex*> members_;  // each after those that it reads
  std::vector<const Vertex*> reads_;
};

}  // namespace

bool fold_curve(Draft& draft, Vertex& vertex) {
  Region region;
  if (!is_float_function(vertex) || !region.collect(vertex)) return false;
  const Vertex& product = *region.product;
  const auto* convolution = product.as<Convolution>();
  if (product.shape.back() < kFewestChannels ||
      (convolution != nullptr && convolution->kind == ConvolutionKind::kTransposed)) {
    return false;
  }
  Op folded = *product.op;
  std::shared_ptr<const Curve>& curve = epilogue_of(folded)->curve;
  std::vector<Curve::Step> steps = curve ? curve->steps() : std::vector<Curve::Step>{};
  region.append_to(steps);
  if (std::ssize(steps) > Curve::kMostSteps) return false;
  curve = std::make_shared<const Curve>(std::move(steps));
  draft.rewrite(vertex, product.shape, std::move(folded), product.inputs);
  return true;
}

}  // namespace kestrel::rules
