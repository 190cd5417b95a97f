// Runs a connected group of elementwise ops as one Program, in place where it can.
#include <algorithm>

#include "graph/step.h"
#include "kernels/elementwise/program.h"

namespace kestrel {
namespace {

class ElementwiseStep final : public Step {
 public:
  explicit ElementwiseStep(Value& result) : result_(result) {
    // A value joins once all its consumers have, so the reverse order is an order of execution.
    absorb_inputs(result);
    for (size_t i = 0; i < fused_.size(); ++i) absorb_inputs(*fused_[i]);
    each_input([&](Value* input) {
      if (std::ranges::find(fused_, input) == fused_.end()) needs_.push_back(input);
    });
  }

  Buffer run() override {
    Program program(result_.count());
    std::array<Program::Term, Program::kMaxOps> terms{};
    const auto emit = [&](const Value& value) {
      const auto& node = *pending_on<ElementwiseNode>(value);
      std::array<Program::Term, 3> arguments{};
      auto* argument = arguments.data();
      for (const Tensor& input : node.inputs()) {
        const auto member = std::ranges::find(fused_, input.value.get());
        *argument++ = member != fused_.end()
                          ? terms[member - fused_.begin()]
                          : program.operand(input.data(), input.dtype(), input.shape, node.shape);
      }
      return program.apply(node.op, arguments);
    };
    for (size_t i = fused_.size(); i-- > 0;) terms[i] = emit(*fused_[i]);
    emit(result_);

    Value* spent = find_spent_input();
    Buffer out = spent != nullptr ? spent->take_elements() : Buffer(result_.bytes());
    program.run(out.as());
    return out;
  }

 private:
  template <class Visit>
  void each_input(const Visit& visit) const {
    for (const Tensor& input : result_.node()->inputs()) visit(input.value.get());
    for (const Value* member : fused_) {
      for (const Tensor& input : member->node()->inputs()) visit(input.value.get());
    }
  }

  [[nodiscard]] int uses_of(const Value& value) const {
    int uses = 0;
    each_input([&](const Value* input) { uses += input == &value ? 1 : 0; });
    return uses;
  }

  void absorb_inputs(const Value& consumer) {
    for (const Tensor& input : consumer.node()->inputs()) {
      Value& value = *input.value;
      if (fused_.size() + 1 < Program::kMaxOps && pending_on<ElementwiseNode>(value) != nullptr &&
          value.count() == result_.count() && may_fuse(value, uses_of(value)) &&
          std::ranges::find(fused_, &value) == fused_.end() && !ends_product(value)) {
        fused_.push_back(&value);
      }
    }
  }

  // An input that dies with this step and is laid out like the result.
  [[nodiscard]] Value* find_spent_input() const {
    // A held member stays pending, and may need the inputs again.
    if (std::ranges::any_of(fused_, &Value::held)) return nullptr;
    const auto spent = std::ranges::find_if(needs_, [&](const Value* input) {
      return input->count() == result_.count() && input->bytes() == result_.bytes() &&
             !input->held() && input->consumers() == uses_of(*input);
    });
    return spent != needs_.end() ? *spent : nullptr;
  }

  Value& result_;
};

}  // namespace

std::unique_ptr<Step> plan_elementwise(Value& value) {
  return std::make_unique<ElementwiseStep>(value);
}

}  // namespace kestrel
