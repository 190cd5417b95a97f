// Forests of decision trees. All rows go down all trees together, one level at a time.
#include <algorithm>
#include <cmath>

#include "models/onnx/ops/learning.h"

namespace kestrel::models::onnx {
namespace {

// A feature is below, at or above its threshold, or is NaN.
constexpr int kOutcomes = 4;
constexpr std::string_view kModes =
    "LEAF BRANCH_LEQ BRANCH_LT BRANCH_GTE BRANCH_GT BRANCH_EQ BRANCH_NEQ";
// For each of those, a bit for each outcome that takes the true branch.
constexpr std::array kTrueOutcomes{0, 0b0011, 0b0001, 0b0110, 0b0100, 0b0010, 0b1101};
constexpr int kDeepest = 1 << 12;

int mode_named(std::string_view name) {
  for (int mode = 0; mode < std::ssize(kTrueOutcomes); ++mode) {
    if (word_at(kModes, mode) == name) return mode;
  }
  fail("a node has the mode '%s'.", std::string(name).c_str());
}

class Forest {
 public:
  // The attributes of the leaves' weights start with `prefix`. A leaf gives `absent` to the
  // targets that it does not weigh.
  Forest(Node& n, const std::string& prefix, int targets, double absent = 0) {
    n.ignore("nodes_hitrates nodes_hitrates_as_tensor");
    const Ints trees = n.ints("nodes_treeids");
    const Ints ids = n.ints("nodes_nodeids");
    for (int node = 0; node < trees.size(); ++node)
      places_.emplace(key_of(trees[node], ids[node]), node);
    link(n, trees);
    weigh(n, prefix, trees.size(), targets, absent);
    places_.clear();
  }

  // The weights of the leaves that each row reaches: [rows, trees, targets].
  [[nodiscard]] Tensor leaves_for(In input) const {
    const DType dtype = input.dtype() == kFloat64 ? kFloat64 : kFloat32;
    const Tensor x = rows_of(cast(input, dtype));
    const Tensor thresholds = cast(thresholds_, dtype);
    Tensor nodes = broadcast_to(roots_, {x.size(0), roots_.count()});
    for (int level = 0; level < depth_; ++level) {
      const Tensor value = gather_elements(x, gather(features_, nodes, 0), 1);
      const Tensor threshold = gather(thresholds, nodes, 0);
      const Tensor side = cast(threshold <= value, kInt32) + cast(threshold < value, kInt32);
      nodes = gather(
          children_,
          nodes * kOutcomes + select(unary(KESTREL_UNARY_IS_NAN, value), kOutcomes - 1, side), 0);
    }
    return gather(weights_, nodes, 0);
  }

  bool has_negative_weights = false;
  // The only target that any leaf weighs, or -1.
  int only_target = -1;

 private:
  static int64_t key_of(int tree, int id) {
    return int64_t{tree} << 32 | static_cast<uint32_t>(id);
  }

  [[nodiscard]] int place_of(int tree, int id) const {
    const auto found = places_.find(key_of(tree, id));
    if (found == places_.end()) fail("tree %d has no node %d.", tree, id);
    return found->second;
  }

  // A leaf is its own child.
  void link(Node& n, const Ints& trees) {
    const std::vector<std::string_view> modes = n.texts("nodes_modes");
    const std::vector<double> thresholds = n.reals("nodes_values");
    const Ints yes = n.ints("nodes_truenodeids");
    const Ints no = n.ints("nodes_falsenodeids");
    const Ints missing_is_true = n.ints("nodes_missing_value_tracks_true");
    Ints features = n.ints("nodes_featureids");
    if (std::ssize(modes) != trees.size() || thresholds.size() != modes.size())
      fail("its lists of nodes differ in length.");
    Ints children;
    Ints roots;
    for (int node = 0; node < trees.size(); ++node) {
      const int mode = mode_named(modes[node]);
      const int outcomes = kTrueOutcomes[mode] | (missing_is_true.at_or(node, 0) != 0 ? 0b1000 : 0);
      for (int outcome = 0; outcome < kOutcomes; ++outcome) {
        children.push_back(
            mode == 0 ? node
                      : place_of(trees[node], ((outcomes >> outcome & 1) != 0 ? yes : no)[node]));
      }
      if (mode == 0) features[node] = 0;
      if (node == 0 || trees[node] != trees[node - 1]) roots.push_back(node);
    }
    depth_ = depth_of(roots, children);
    roots_ = tensor_of(roots, kInt32);
    children_ = tensor_of(children, kInt32);
    features_ = tensor_of(features, kInt32);
    thresholds_ = tensor_of(thresholds, kFloat64);
  }

  static int depth_of(Ints level, const Ints& children) {
    Ints seen_at = Ints::filled(children.size() / kOutcomes, -1);
    for (int depth = 0; depth <= kDeepest; ++depth) {
      Ints next;
      for (const int node : level) {
        for (const int child : children.part(kOutcomes * node, kOutcomes * (node + 1))) {
          if (child != node && std::exchange(seen_at[child], depth) != depth) next.push_back(child);
        }
      }
      if (next.empty()) return depth;
      level = next;
    }
    fail_limit("a tree has a cycle, or is deeper than the limit of %d.", kDeepest);
  }

  void weigh(Node& n, const std::string& prefix, int nodes, int targets, double absent) {
    const Ints trees = n.ints((prefix + "_treeids").c_str());
    const Ints ids = n.ints((prefix + "_nodeids").c_str());
    const Ints columns = n.ints((prefix + "_ids").c_str());
    const std::vector<double> weights = n.reals((prefix + "_weights").c_str());
    Ints places;
    for (int i = 0; i < std::ssize(weights); ++i) {
      places.push_back(place_of(trees[i], ids[i]));
      places.push_back(columns[i]);
      has_negative_weights |= weights[i] < 0;
    }
    if (!columns.empty() && columns == Ints::filled(columns.size(), columns[0]))
      only_target = columns[0];
    weights_ = scatter_nd(fill(kFloat32, {nodes, targets}, absent),
                          reshape(tensor_of(places, kInt32), {places.size() / 2, 2}),
                          tensor_of(weights), absent == 0);
    static_cast<void>(weights_.elements());
  }

  std::map<int64_t, int> places_;
  int depth_ = 0;
  Tensor roots_;
  Tensor children_;
  Tensor features_;
  Tensor thresholds_;
  Tensor weights_;
};

Work define_regressor(Node& n) {
  const int aggregate = n.choice("aggregate_function", "SUM AVERAGE MIN MAX");
  const double absent = aggregate < 2 ? 0 : aggregate == 2 ? INFINITY : -INFINITY;
  return [forest = Forest(n, "target", n.integer("n_targets"), absent), absent,
          base = tensor_of(n.reals("base_values")),
          op = aggregate == 1 ? KESTREL_REDUCE_MEAN : aggregate, transform = Transform(n)](In x) {
    Tensor y = reduce(op, forest.leaves_for(x), {1}, false);
    if (absent != 0) y = select(equal(y, absent), 0, y);
    return transform(base.count() > 0 ? y + base : y);
  };
}

// With two classes, the leaves may weigh just one. That is a share of the votes if no weight is
// negative, and otherwise a margin.
Work define_classifier(Node& n) {
  const Tensor labels = labels_of(n, "classlabels_int64s");
  return [labels, forest = Forest(n, "class", labels.count()),
          base = tensor_of(n.reals("base_values")), transform = Transform(n)](In x) {
    const Tensor sums = sum(forest.leaves_for(x), {1}, false);
    const Tensor scores = sums + pad_axis(base, 0, 0, labels.count() - base.count());
    if (labels.count() != 2 || forest.only_target < 0)
      return Tensors{gather(labels, index_of_extreme(scores, 1, false), 0), transform(scores)};
    const Tensor score = slice_axis(scores, 1, forest.only_target, 1);
    const bool is_margin = forest.has_negative_weights;
    const Tensor label = gather(labels, cast((is_margin ? 0 : 0.5) < flatten(score), kInt32), 0);
    if (forest.only_target == 0 && base.count() < 2)
      return Tensors{label, transform.with_opposite(score, is_margin)};
    return Tensors{label, transform(select(equal(counting(2), forest.only_target), scores, 0))};
  };
}

constexpr Op kOps[] = {
    {"TreeEnsembleRegressor", 1, define_regressor},
    {"TreeEnsembleClassifier", 1, define_classifier},
};

}  // namespace

const Ops kTreeOps = kOps;

}  // namespace kestrel::models::onnx
