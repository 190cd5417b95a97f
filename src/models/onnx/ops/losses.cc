// Language models use these to score a text.
#include "models/onnx/ops/ops.h"

namespace kestrel::models::onnx {
namespace {

constexpr int kOfScores = 1;

Tensor total(In x) { return sum(x, Ints::up_to(x.rank()), false); }

Work define_loss(Node& n) {
  return [takes_scores = n.code == kOfScores, ignores = n.has("ignore_index"),
          ignored = n.integer("ignore_index", 0),
          reduction = n.choice("reduction", "mean sum none")](In x, In given, In weights) {
    const Tensor logs =
        takes_scores ? along_last(x, 1, [](In rows) { return log_softmax(rows); }) : x;
    const Tensor counts =
        ignores ? binary(KESTREL_BINARY_NOT_EQUAL, given, ignored) : fill(kBool, given.shape(), 1);
    const Tensor labels = select(counts, given, 0);
    const Tensor shares =
        select(counts, weights ? gather(weights, labels, 0) : scalar(1, x.dtype()), 0);
    const Tensor picked = squeeze(gather_elements(logs, unsqueeze(labels, {1}), 1), {1});
    const Tensor losses = select(counts, -picked * shares, 0);
    return Tensors{reduction == 0   ? total(losses) / total(shares)
                   : reduction == 1 ? total(losses)
                                    : losses,
                   logs};
  };
}

constexpr Op kOps[] = {
    {"NegativeLogLikelihoodLoss", 2, define_loss},
    {"SoftmaxCrossEntropyLoss", 2, define_loss, kOfScores},
};

}  // namespace

const Ops kLossOps = kOps;

}  // namespace kestrel::models::onnx
