#pragma once

#include <span>
#include <vector>

namespace kestrel {

// As kestrel_non_max_suppression describes them.
struct Suppression {
  int limit;
  double iou_threshold;
  double score_threshold;
  double sigma;
};

struct Candidate {
  float score;
  int index;
  int compared;  // with this many of the picked boxes
};

// `boxes` has four coordinates for each score.
std::vector<Candidate> pick_boxes(const Suppression& rule, const float* boxes,
                                  std::span<const float> scores);

}  // namespace kestrel
