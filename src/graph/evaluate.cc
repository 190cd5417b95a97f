#include "graph/evaluate.h"

#include "graph/step.h"

namespace kestrel {
namespace {

// Each is far above what one inference of a large model puts off.
constexpr int kMaxPendingNodes = 8192;
constexpr int64_t kMaxPromisedBytes = int64_t{512} << 20;
constexpr int64_t kMaxRetainedBytes = int64_t{64} << 20;

// A read counts as a long wait. One is not enough, since a model reads shapes and indices in the
// middle of a run, between ops that fuse.
constexpr uint32_t kMaxAge = 8 * kLongWait;
constexpr int64_t kHarmlessRetainedBytes = int64_t{4} << 20;

class PlainStep final : public Step {
 public:
  explicit PlainStep(Value& result) : result_(result) {
    needs_.reserve(result.node()->inputs().size());
    for (const Tensor& input : result.node()->inputs()) needs_.push_back(input.value.get());
  }

  Buffer run() override {
    Buffer out(result_.bytes());
    static_cast<const PlainNode*>(result_.node())->run(out.as());
    return out;
  }

 private:
  Value& result_;
};

std::unique_ptr<Step> plan(Value& value) {
  if (auto step = plan_product(value)) return step;
  if (pending_on<ElementwiseNode>(value) != nullptr) return plan_elementwise(value);
  return std::make_unique<PlainStep>(value);
}

// Depth first, so that a result is consumed while it is in cache. Committing a value releases its
// inputs, and the allocator hands their memory to the next step.
void run_steps(Value& value) {
  struct Frame {
    Value* value;
    std::unique_ptr<Step> step;
    size_t met = 0;
  };
  std::vector<Frame> stack;
  stack.push_back({&value, plan(value)});
  while (!stack.empty()) {
    Frame& top = stack.back();
    if (top.met < top.step->needs().size()) {
      Value& need = *top.step->needs()[top.met++];
      if (need.node() != nullptr) stack.push_back({&need, plan(need)});
      continue;
    }
    Buffer elements = top.step->run();
    for (Value* fused : top.step->fused()) fused->pass_over();
    top.value->commit(std::move(elements));
    stack.pop_back();
  }
}

}  // namespace

void evaluate(Value& value) {
  if (value.node() == nullptr) return;
  run_steps(value);
  age_pending_values(kLongWait);
}

void evaluate_promised() {
  while (Value* oldest = backlog().oldest_promised) run_steps(*oldest);
}

void bound_backlog() {
  const Backlog& totals = backlog();
  if (totals.nodes > kMaxPendingNodes || totals.promised_bytes > kMaxPromisedBytes ||
      totals.retained_bytes > kMaxRetainedBytes) {
    evaluate_promised();
  }
  // Small results that are collected and not read would keep their large inputs.
  while (totals.retained_bytes > kHarmlessRetainedBytes) {
    Value* oldest = totals.oldest_promised;
    if (oldest == nullptr || oldest->age() < kMaxAge || oldest->bytes() > totals.retained_bytes)
      break;
    run_steps(*oldest);
  }
}

void bound_age(Value& result) {
  if (result.age() < kMaxAge) return;
  for (const Tensor& input : result.node()->inputs()) {
    if (input.value->age() >= kMaxAge) run_steps(*input.value);
  }
  result.inherit_age();
}

}  // namespace kestrel
