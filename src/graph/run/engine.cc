#include "graph/run/engine.h"

#include <emscripten/emscripten.h>

#include <algorithm>
#include <new>
#include <optional>

#include "graph/run/policy.h"

namespace kestrel {
namespace {

using State = Backlog::State;

[[clang::no_destroy]] constinit Engine the_engine;

constexpr Meter& meter = recording.meter;
constexpr Backlog& backlog = recording.backlog;

bool has_failed(const Tensor& x) {
  return x.value->node() != nullptr && x.value->node()->entry.state == State::kFailed;
}

bool is_awaited(const Tensor& x) {
  const Node* node = x.value->node();
  return node != nullptr && (node->entry.state == State::kAwaited || node->entry.is_running);
}

// Marks the nodes that read one that has failed, and returns the others.
std::span<Node*> without_failed(std::span<Node*> nodes) {
  size_t count = 0;
  for (Node* node : nodes) {
    if (std::ranges::any_of(node->inputs, has_failed)) {
      node->entry.state = State::kFailed;
    } else {
      nodes[count++] = node;
    }
  }
  return nodes.first(count);
}

// None of the goals is running.
Subgraph ancestors_of(std::span<Node* const> goals) {
  // No more nodes are pending than have been recorded since the oldest that waits, give or take.
  const Backlog::Entry* oldest = backlog.oldest_waiting();
  const auto likely = static_cast<size_t>(std::clamp<int64_t>(
      oldest != nullptr ? meter.now.ops - oldest->recorded.ops + 1 : 0, 4, 1024));
  Subgraph graph;
  graph.members.reserve(likely);
  graph.leaves.reserve(likely);
  graph.values.reserve(2 * likely);
  graph.operands.reserve(2 * likely);
  for (Node* goal : goals) graph.add(*goal);
  return graph;
}

}  // namespace

Engine& engine() { return the_engine; }

void Engine::compute(Value& value) {
  if (value.is_stored()) return;
  if (background.is_open() &&
      (value.node()->entry.is_running || ancestors_of({{value.node()}}).meets_running)) {
    background.finish();
    if (value.is_stored()) return;
  }
  ++meter.now.reads;
  consider_tile_trial();
  if (try_to_run({{value.node()}}, false, room())) return;
  retry_through(value.node()->entry.recorded.ops);
  if (!value.is_stored()) throw std::bad_alloc();
}

const void* Engine::elements_of(Value& value) {
  compute(value);
  if (value.fault) value.fault.raise();
  std::optional<BackgroundRun::Turn> turn;
  if (!value.is_plain()) turn.emplace(background);
  value.make_plain();
  return value.data();
}

bool Engine::compute_some(Value& value, double milliseconds) {
  if (background.is_done()) background.finish();
  if (value.is_stored()) return true;
  if (!value.node()->entry.is_running) {
    const Subgraph graph = ancestors_of({{value.node()}});
    // A profile times whole steps. A plan that finds no room must be cut, which compute() does.
    if (profile || (graph.cycles() <= little_work && !graph.meets_running) ||
        (!background.is_open() && !try_to_start(value))) {
      compute(value);
      return true;
    }
    for (const Subgraph::Member& member : graph.members) backlog.await(*member.node);
  }
  if (milliseconds > 0) background.advance(milliseconds);
  if (background.is_done()) background.finish();
  return value.is_stored();
}

bool Engine::pack_some(Value& value, const Packing& packing, double milliseconds) {
  const BackgroundRun::Turn turn(background);
  const pace::Slice slice(milliseconds);
  return value.pack_for_good(packing);
}

void Engine::compute_all() {
  retry_through(INT64_MAX);
  if (!backlog.select([](const Backlog::Entry&) { return true; }).empty()) throw std::bad_alloc();
}

void Engine::catch_up() {
  if (const auto* oldest = backlog.oldest_waiting()) {
    if (policy::is_overdue(meter.now, oldest->recorded)) run_all_that_are(State::kWaiting);
  } else if (backlog.oldest_queued() == nullptr && !background.is_open()) {
    // No op waits, so earlier peaks justify nothing.
    meter.most_live = meter.live;
  }
  const Backlog::Entry* queued = backlog.oldest_queued();
  if (queued != nullptr &&
      policy::is_overdue_though_awaited(meter.now, queued->recorded, has_models_since(*queued))) {
    run_all_that_are(State::kAwaited);
  }
  if (policy::retains_too_much(meter)) {
    run_all_that_are(State::kSkipped);
    // What is retained now cannot be helped.
    meter.least_retained = meter.retained;
  }
}

bool Engine::drop_caches() {
  const bool had_invariants = functions.drop_invariants();
  return plans.clear() || had_invariants;
}

// A run in the background would disturb the timing, and the trial would disturb a profile.
void Engine::consider_tile_trial() {
  if (background.is_open() || profile) return;
  tile_trials.run_if_due([] { return emscripten_get_now(); }, [] { gemm::multiply_sample(); });
}

bool Engine::try_to_start(Value& goal) {
  consider_tile_trial();
  const auto start = [&](const Request& request, PlanRef plan) {
    background.start(goal, request.graph, std::move(plan));
  };
  if (!try_with_plan({{goal.node()}}, false, room(), start)) return false;
  ++meter.now.reads;
  return true;
}

// The inputs of requests that wait must not leave the first of them without room: it would then be
// computed in parts, on the calling thread.
int64_t Engine::room() const {
  const Backlog::Entry* queued = backlog.oldest_queued();
  if (queued == nullptr || !has_models_since(*queued)) return policy::room(meter);
  const int64_t inputs = meter.now.data_bytes - queued->recorded.data_bytes;
  return policy::room(meter) + std::min(inputs, meter.retained);
}

bool Engine::try_with_plan(std::span<Node* const> goals, bool store_held, int64_t room,
                           FunctionRef<void(const Request&, PlanRef)> use) {
  const BackgroundRun::Turn turn(background);
  const Profile::Timer timer(profile.get());
  for (bool may_retry = plans.bytes() > 0;; may_retry = false) {
    try {
      const Subgraph graph = ancestors_of(goals);
      const Request request(graph, store_held);
      PlanRef plan = plans.plan_for(request, room);
      if (!plan || plan->bytes() > room) return false;
      use(request, std::move(plan));
      return true;
    } catch (const std::exception&) {
      // The standard library throws here only for want of memory.
      plans.clear();
      if (!may_retry) return false;
    }
  }
}

bool Engine::try_to_run(std::span<Node* const> goals, bool store_held, int64_t room) {
  return try_with_plan(goals, store_held, room, [&](const Request& request, PlanRef plan) {
    Execution execution(std::move(plan), request.graph);
    profile ? profile->run(request, execution) : void(execution.advance());
    execution.commit();
  });
}

// A call stands for many ops, which can be cut into parts like any others.
bool Engine::try_op_by_op(Node& call) {
  try {
    const int64_t first_op = meter.now.ops;
    std::vector<ValueRef> copies = std::get_if<op::Call>(&call.op)->body->record_nodes(call.inputs);
    std::vector<ValueRef> results;
    for (size_t i = 0; i < copies.size(); ++i) {
      if (!results.emplace_back(call.results()[i].value)) copies[i] = {};
    }
    std::vector<Node*> nodes =
        backlog.select([&](const Backlog::Entry& entry) { return entry.recorded.ops > first_op; });
    run_in_parts(nodes, true);
    if (!std::ranges::all_of(copies, [](const ValueRef& x) { return !x || x->is_stored(); })) {
      return false;
    }
    for (const ValueRef& copy : copies) {
      const BackgroundRun::Turn turn(background);
      if (copy) copy->make_plain();
    }
    for (size_t i = 0; i < copies.size(); ++i) {
      if (!copies[i]) continue;
      results[i]->fault = copies[i]->fault;
      results[i]->store(copies[i]->take_elements());
    }
    return true;
  } catch (const std::bad_alloc&) {
    return false;
  }
}

// `nodes` are in recorded order. Between any two of them, all that must be kept was also alive in
// eager execution, so halving ends at no more memory than that took.
void Engine::run_in_parts(std::span<Node*> nodes, bool store_held) {
  nodes = without_failed(nodes);
  if (nodes.empty()) return;
  const bool is_call = std::holds_alternative<op::Call>(nodes[0]->op);
  const bool is_one_op = nodes.size() == 1 && !is_call;
  if (try_to_run(nodes, store_held, is_one_op ? INT64_MAX : room())) return;
  if (nodes.size() == 1) {
    if (!is_call || !try_op_by_op(*nodes[0])) nodes[0]->entry.state = State::kFailed;
    return;
  }
  run_in_parts(nodes.first(nodes.size() / 2), true);
  run_in_parts(nodes.subspan(nodes.size() / 2), true);
}

// This takes more than one value's ancestors, since their other consumers would keep them alive.
void Engine::retry_through(int64_t last_op) {
  background.finish();
  std::vector<Node*> nodes =
      backlog.select([&](const Backlog::Entry& entry) { return entry.recorded.ops <= last_op; });
  for (Node* node : nodes) {
    if (node->entry.state == State::kFailed) node->entry.state = State::kSkipped;
  }
  run_in_parts(nodes, true);
}

void Engine::run_all_that_are(State state) {
  const auto select = [&] {
    return backlog.select(
        [&](const Backlog::Entry& entry) { return entry.state == state && !entry.is_running; });
  };
  std::vector<Node*> nodes;
  try {
    nodes = select();
    if (state == State::kWaiting && (backlog.oldest_queued() != nullptr || background.is_open())) {
      // What follows a read in the background would pull it into the foreground.
      for (Node* node : nodes) {
        if (std::ranges::any_of(node->inputs, is_awaited)) backlog.await(*node);
      }
      nodes = select();
    }
    if (background.is_open() && ancestors_of(nodes).meets_running) {
      background.finish();
      nodes = select();
    }
  } catch (const std::bad_alloc&) {
    return;  // A later op tries again.
  }
  run_in_parts(nodes, false);
}

}  // namespace kestrel
