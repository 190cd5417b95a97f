#include "kernels/index/suppression.h"

#include <algorithm>

#include "kernels/elementwise/math.h"

namespace kestrel {
namespace {

using namespace simd;

// The low corner and the negated high corner, so that a maximum intersects two boxes.
F32 box_at(const float* boxes, int index) {
  const F32 corners = load(boxes + 4 * index);
  const F32 swapped = __builtin_shufflevector(corners, corners, 2, 3, 0, 1);
  return __builtin_shufflevector(min(corners, swapped), -max(corners, swapped), 0, 1, 4, 5);
}

double area_of(F32 box) { return (double{box[0]} + box[2]) * (double{box[1]} + box[3]); }

double intersection_over_union(F32 a, F32 b) {
  const F32 both = max(a, b);
  if (any(both + __builtin_shufflevector(both, both, 2, 3, 0, 1) >= 0.0F)) return 0;
  return area_of(both) / (area_of(a) + area_of(b) - area_of(both));
}

constexpr auto kRanksBelow = [](const Candidate& a, const Candidate& b) {
  return a.score != b.score ? a.score < b.score : a.index > b.index;
};

}  // namespace

std::vector<Candidate> pick_boxes(const Suppression& rule, const float* boxes,
                                  std::span<const float> scores) {
  std::vector<Candidate> heap;
  const auto offer = [&](const Candidate& candidate) {
    if (!(candidate.score > rule.score_threshold)) return;
    heap.push_back(candidate);
    std::push_heap(heap.begin(), heap.end(), kRanksBelow);
  };
  for (int i = 0; i < std::ssize(scores); ++i) offer({scores[i], i, 0});

  std::vector<Candidate> picked;
  std::vector<F32> picked_boxes;
  while (!heap.empty() && std::ssize(picked) < rule.limit) {
    std::pop_heap(heap.begin(), heap.end(), kRanksBelow);
    const Candidate best = heap.back();
    heap.pop_back();
    const F32 box = box_at(boxes, best.index);
    // Boxes that overlap tend to have like scores, so the latest picks come first.
    double squares = 0;
    int other = static_cast<int>(picked.size());
    for (; other > best.compared; --other) {
      const double overlap = intersection_over_union(box, picked_boxes[other - 1]);
      if (overlap >= rule.iou_threshold) break;
      squares += overlap * overlap;
    }
    if (other > best.compared) continue;
    const float score =
        rule.sigma > 0
            ? best.score * math::exp_of_negative(splat<float>(-0.5 * squares / rule.sigma))[0]
            : best.score;
    if (score == best.score) {
      picked.push_back(best);
      picked_boxes.push_back(box);
    } else {
      offer({score, best.index, static_cast<int>(picked.size())});
    }
  }
  return picked;
}

}  // namespace kestrel
