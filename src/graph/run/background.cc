#include "graph/run/background.h"

#include "runtime/parallel.h"
#include "runtime/workers.h"

namespace kestrel {

BackgroundRun::Turn::Turn(BackgroundRun& run)
    : run_(run), is_outermost_(run.turn_ != Holder::kCaller) {
  if (!is_outermost_) return;
  // A page's main thread may not sleep.
  for (Holder free = Holder::kNobody; !run.turn_.compare_exchange_strong(free, Holder::kCaller);
       free = Holder::kNobody) {
    run.caller_waits_ = true;
  }
  run.caller_waits_ = false;
}

BackgroundRun::Turn::~Turn() {
  if (is_outermost_) run_.turn_ = Holder::kNobody;
}

BackgroundRun::Work::Work(Value& goal, Subgraph covered, PlanRef plan)
    : goal(&goal),
      graph(std::move(covered)),
      values(graph.values.begin(), graph.values.end()),
      execution(std::move(plan), graph) {}

void BackgroundRun::start(Value& goal, const Subgraph& graph, PlanRef plan) {
  const Turn turn(*this);
  work_ = std::make_unique<Work>(goal, graph, std::move(plan));
  for (const Subgraph::Member& member : graph.members) member.node->entry.is_running = true;
  heap_pages_ = __builtin_wasm_memory_size(0);
}

void BackgroundRun::advance(double milliseconds) {
  const Turn turn(*this);
  const pace::Slice slice(milliseconds);
  is_done_ = work_->execution.advance();
}

void BackgroundRun::finish() noexcept {
  if (!is_open()) return;
  const Turn turn(*this);
  const std::unique_ptr<Work> work = std::move(work_);
  is_done_ = false;
  for (const Subgraph::Member& member : work->graph.members) member.node->entry.is_running = false;
  work->execution.advance();
  work->execution.commit();
}

bool BackgroundRun::lead() {
  Holder free = Holder::kNobody;
  if (caller_waits_ || !turn_.compare_exchange_strong(free, Holder::kLeader)) return true;
  const bool sees_heap = workers::sees_heap(heap_pages_);
  if (sees_heap && is_open()) {
    const pace::Slice slice(caller_waits_);
    is_done_ = work_->execution.advance();
  }
  turn_ = Holder::kNobody;
  return sees_heap;
}

void BackgroundRun::abandon_lead() {
  if (turn_ != Holder::kLeader) return;
  abandon_loop();
  work_->execution.start_again();
  turn_ = Holder::kNobody;
}

}  // namespace kestrel
