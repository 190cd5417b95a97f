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
    const int places = Ints{most_, classes_of_box_}.product();
    const auto padded = [&](In list) {
      return unsqueeze(pad_axis(as_float(list), 0, 0, places - list.size(0)), {0});
    };
    return {padded(found[0]), padded(found[1]), padded(found[2]), found[3]};
  }

 private:
  // Both give the results without their last zeros.

  // A box counts once, but has a place for each class that it may have.
  [[nodiscard]] Tensors by_best(In boxes, In scores) const {
    const Tensor picked = suppress_above(boxes, reduce(KESTREL_REDUCE_MAX, scores, {1}, false),
                                         most_, overlap_, least_)[0];
    const Tensors best = top_k(gather(scores, picked, 0), std::min(classes_of_box_, classes_));
    const int count = picked.count();
    const int kept = best[0].size(1);
    const auto spaced = [&](In list) {
      return reshape(pad_axis(list, 1, 0, classes_of_box_ - kept),
                     Ints{Ints{count, classes_of_box_}.product()} + list.shape().part(2));
    };
    return {spaced(broadcast_to(gather(boxes, unsqueeze(picked, {1}), 0), {count, kept, 4})),
            spaced(best[1]), spaced(best[0]), fill(kFloat32, {1}, count)};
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
    return {gather(boxes, gather(concat(lists[0], 0), best[1], 0), 0),
            gather(concat(lists[1], 0), best[1], 0), best[0], fill(kFloat32, {1}, best[0].count())};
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
