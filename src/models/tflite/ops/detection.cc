// The last op of SSD detectors: it decodes boxes, and picks the best that do not overlap.
#include <algorithm>
#include <cmath>

#include "models/tflite/ops/ops.h"

namespace kestrel::models::tflite {
namespace {

class Detection {
 public:
  explicit Detection(const Node& n) {
    const auto option = [&](const char* name, double fallback = 0) {
      return option_in(n.custom_options, name, fallback);
    };
    most_ = saturated(option("max_detections"));
    most_of_class_ = saturated(option("detections_per_class", 100));
    classes_ = saturated(option("num_classes"));
    classes_of_box_ = saturated(option("max_classes_per_detection", 1));
    is_by_class_ = option("use_regular_nms") != 0;
    overlap_ = option("nms_iou_threshold");
    // A score at the threshold counts.
    least_ = std::nextafter(static_cast<float>(option("nms_score_threshold")), -INFINITY);
    scales_ = tensor_of(
        std::array{option("y_scale"), option("x_scale"), option("h_scale"), option("w_scale")});
  }

  // It gives the boxes, the classes and the scores, each padded with zeros, and their number.
  Tensors operator()(In encodings, In predictions, In anchors) const {
    const Tensors codes = split(slice_axis(pick(encodings, 0, 0), 1, 0, 4) / scales_, 1, {2, 2});
    const Tensors priors = split(anchors, 1, {2, 2});
    const Tensor centres = codes[0] * priors[1] + priors[0];
    const Tensor halves = exp(codes[1]) * priors[1] * 0.5;
    const Tensor boxes = concat({centres - halves, centres + halves}, 1);
    // The background may come first.
    const Tensor scores =
        slice_axis(pick(predictions, 0, 0), 1, predictions.size(2) - classes_, classes_);
    const Tensors found = is_by_class_ ? by_class(boxes, scores) : by_best(boxes, scores);
    const int count = found[0].count();
    const auto padded = [&](In list) {
      return unsqueeze(pad_axis(as_float(list), 0, 0, most_ * classes_of_box_ - count), {0});
    };
    return {padded(gather(boxes, found[0], 0)), padded(found[1]), padded(found[2]),
            fill(kFloat32, {1}, count)};
  }

 private:
  // Both give the number of each detection's box, its class and its score.

  [[nodiscard]] Tensors by_best(In boxes, In scores) const {
    const Tensor picked = suppress_above(boxes, reduce(KESTREL_REDUCE_MAX, scores, {1}, false),
                                         most_, overlap_, least_)[0];
    const Tensors best = top_k(gather(scores, picked, 0), std::min(classes_of_box_, classes_));
    return {flatten(broadcast_to(unsqueeze(picked, {1}), best[0].shape())), flatten(best[1]),
            flatten(best[0])};
  }

  [[nodiscard]] Tensors by_class(In boxes, In scores) const {
    std::array<Tensors, 3> lists;
    static_cast<void>(scores.elements());
    for (int label = 0; label < classes_; ++label) {
      const Tensors picked =
          suppress_above(boxes, pick(scores, 1, label), most_of_class_, overlap_, least_);
      lists[0].push_back(picked[0]);
      lists[1].push_back(fill(kInt32, picked[0].shape(), label));
      lists[2].push_back(picked[1]);
    }
    const Tensor all = concat(lists[2], 0);
    const Tensors best = top_k(all, std::min(most_, all.count()));
    return {gather(concat(lists[0], 0), best[1], 0), gather(concat(lists[1], 0), best[1], 0),
            best[0]};
  }

  int most_;
  int most_of_class_;
  int classes_;
  int classes_of_box_;
  bool is_by_class_;
  double overlap_;
  double least_;
  Tensor scales_;
};

constexpr Op kOps[] = {
    {"custom TFLite_Detection_PostProcess", 3, [](Node& n) { return Detection(n); }},
};

}  // namespace

const Ops kDetectionOps = kOps;

}  // namespace kestrel::models::tflite
