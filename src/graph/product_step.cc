// Runs a product with its epilogue, or a depthwise convolution together with the 1x1 convolutions
// around it.
#include "graph/chain.h"
#include "graph/step.h"
#include "kernels/conv/bottleneck.h"

namespace kestrel {
namespace {

using Form = ProductNode::Form;

Value& input_of(const Chain& chain) { return *chain.product().inputs()[0].value; }
Weights weights_of(const Chain& chain) { return chain.product().inputs()[1].value->weights(); }

class ProductStep final : public Step {
 public:
  explicit ProductStep(const Chain& chain) : chain_(chain) {
    needs_.reserve(6);
    needs_.push_back(&input_of(chain_));
    chain_.list(needs_, fused_);
  }

  Buffer run() override {
    Buffer out(chain_.result().bytes());
    chain_.product().run(chain_.prepare().epilogue, out.as<float>());
    return out;
  }

 private:
  Chain chain_;
};

class BottleneckStep final : public Step {
 public:
  BottleneckStep(const std::optional<Chain>& expand, const Chain& depthwise,
                 const std::optional<Chain>& project)
      : chains_{expand, depthwise, project} {
    needs_.reserve(12);
    needs_.push_back(&input_of(first()));
    for (const auto& chain : chains_) {
      if (!chain) continue;
      chain->list(needs_, fused_);
      if (&*chain != &last()) fused_.push_back(&chain->result());
    }
  }

  Buffer run() override {
    Buffer out(last().result().bytes());
    std::array<Chain::Prepared, 3> prepared;
    const auto layer = [&](int i) -> std::optional<Layer> {
      if (!chains_[i]) return std::nullopt;
      const ProductNode& product = chains_[i]->product();
      prepared[i] = chains_[i]->prepare();
      return Layer{product.geometry.channels, product.channels, weights_of(*chains_[i]),
                   prepared[i].epilogue};
    };
    convolve_bottleneck(chains_[1]->product().geometry, layer(0), *layer(1), layer(2),
                        input_of(first()).data<float>(), out.as<float>());
    return out;
  }

 private:
  [[nodiscard]] const Chain& first() const { return *chains_[chains_[0] ? 0 : 1]; }
  [[nodiscard]] const Chain& last() const { return *chains_[chains_[2] ? 2 : 1]; }

  std::array<std::optional<Chain>, 3> chains_;
};

// The chain of that form whose result only `consumer` reads, pixel for pixel.
std::optional<Chain> feeder_of(const Chain& consumer, Form form) {
  Value& input = input_of(consumer);
  if (!may_fuse(input, 1) || !is_worth_banding(input.bytes())) return std::nullopt;
  auto chain = Chain::ending_in(input);
  const bool fits = chain && chain->product().form == form &&
                    chain->product().channels == consumer.product().geometry.channels;
  return fits ? chain : std::nullopt;
}

std::unique_ptr<Step> plan_bottleneck(const Chain& last) {
  const Form form = last.product().form;
  if (form == Form::kOther) return nullptr;
  const auto project = form == Form::kPointwise ? std::optional(last) : std::nullopt;
  const auto depthwise = project ? feeder_of(last, Form::kDepthwise) : last;
  if (!depthwise) return nullptr;
  const ProductNode& middle = depthwise->product();
  auto expand = feeder_of(*depthwise, Form::kPointwise);
  // One that does not widen its input saves more as the end of the bottleneck before it.
  if (expand && expand->product().geometry.channels >= middle.channels) expand.reset();
  const int outer_channels = (expand ? expand->product().geometry.channels : 0) +
                             (project ? project->product().channels : 0);
  if (outer_channels == 0 || !suits_bottleneck(middle.geometry, middle.channels, outer_channels)) {
    return nullptr;
  }
  return std::make_unique<BottleneckStep>(expand, *depthwise, project);
}

}  // namespace

bool ends_product(Value& value) { return Chain::ending_in(value).has_value(); }

std::unique_ptr<Step> plan_product(Value& value) {
  const auto chain = Chain::ending_in(value);
  if (!chain) return nullptr;
  if (auto step = plan_bottleneck(*chain)) return step;
  return std::make_unique<ProductStep>(*chain);
}

}  // namespace kestrel
