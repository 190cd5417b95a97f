// The rule that makes a function of one variable, such as GELU or swish, the tail of an epilogue.
#include <algorithm>

#include "graph/plan/rules.h"
#include "graph/plan/rules/edges.h"

namespace kestrel::rules {
namespace {

// A tail works on runs of a row, which must fill some vectors.
constexpr int kFewestChannels = 8;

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

  void append_to(Draft& draft, Formula& formula) const {
    const size_t first = formula.terms.size();
    const auto argument_of = [&](const Vertex* source) -> Formula::Argument {
      if (source == product) return Formula::after(first);
      if (const std::optional<float> constant = draft.scalar_of(*source)) {
        return {.source = Formula::Source::kConstant, .constant = *constant};
      }
      return Formula::after(first + 1 + (std::ranges::find(members_, source) - members_.begin()));
    };
    for (const Vertex* member : members_) {
      Formula::Term& term = formula.terms.emplace_back(member->as<op::Elementwise>()->code);
      for (size_t i = 0; i < member->inputs.size(); ++i) {
        term.arguments[i] = argument_of(member->inputs[i].source);
      }
    }
  }

  const Vertex* product = nullptr;

 private:
  bool visit(const Vertex& vertex, int count, int depth) {
    if (vertex.count == 1 && vertex.is_known) return true;
    if (vertex.op == nullptr || vertex.count != count || depth > Tail::kMostTerms) return false;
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
    return std::ssize(members_) <= Tail::kMostTerms;
  }

  std::vector<const Vertex*> members_;  // each after those that it reads
  std::vector<const Vertex*> reads_;
};

}  // namespace

bool fold_tail(Draft& draft, Vertex& vertex) {
  Region region;
  if (!is_float_function(vertex) || !region.collect(vertex)) return false;
  const Vertex& product = *region.product;
  const auto* convolution = product.as<Convolution>();
  if (product.shape.back() < kFewestChannels ||
      (convolution != nullptr && convolution->kind == ConvolutionKind::kTransposed)) {
    return false;
  }
  Op folded = *product.op;
  Formula& epilogue = *epilogue_of(folded);
  region.append_to(draft, epilogue);
  if (std::ssize(epilogue.terms) - RegisterForm(epilogue).terms > Tail::kMostTerms) return false;
  draft.rewrite(vertex, product.shape, std::move(folded), product.inputs);
  return true;
}

}  // namespace kestrel::rules
