#include "graph/engine.h"

#include <emscripten/emscripten.h>

#include <algorithm>
#include <new>

#include "graph/evaluation.h"
#include "graph/node.h"
#include "runtime/error.h"

namespace kestrel {
namespace {

using State = Backlog::State;

[[clang::no_destroy]] constinit Engine the_engine;

bool has_failed(const Tensor& x) {
  return x.value->node() != nullptr && x.value->node()->entry.state == State::kFailed;
}

bool is_awaited(const Tensor& x) {
  const Node* node = x.value->node();
  return node != nullptr && (node->entry.state == State::kAwaited || node->entry.is_running);
}

void await(const Value& value) {
  State& state = value.node()->entry.state;
  if (state == State::kWaiting) state = State::kAwaited;
}

// Marks the values that read one that has failed, and returns the others.
std::span<Value*> without_failed(std::span<Value*> values) {
  size_t count = 0;
  for (Value* value : values) {
    if (std::ranges::any_of(value->node()->inputs, has_failed)) {
      value->node()->entry.state = State::kFailed;
    } else {
      values[count++] = value;
    }
  }
  return values.first(count);
}

}  // namespace

Engine& engine() { return the_engine; }

bool verify(const Tensor& x, const Check& check) {
  engine().compute(*x.value);
  check({x.data<int32_t>(), static_cast<size_t>(x.count())});
  return engine().trace && engine().trace->note_check(x.value, check);
}

void Engine::compute(Value& value) {
  if (flight.is_open() && Survey({{&value}}).meets_flight) flight.land();
  if (value.node() == nullptr) return;
  policy.count_read();
  consider_tile_trial();
  if (try_to_run({{&value}}, false, policy.room(totals))) return;
  retry_through(value.node()->entry.recorded.ops);
  if (value.node() != nullptr) throw std::bad_alloc();
}

bool Engine::compute_some(Value& value, double milliseconds) {
  if (flight.has_arrived()) flight.land();
  if (value.node() == nullptr) return true;
  if (!value.node()->entry.is_running) {
    const Survey survey({{&value}});
    // A profile times whole steps. A plan that finds no room must be cut, which compute() does.
    if (profile || (survey.cycles <= little_work && !survey.meets_flight) ||
        (!flight.is_open() && !try_to_start(survey))) {
      compute(value);
      return true;
    }
    for (const Value* needed : survey.values) await(*needed);
    look_at_queue();
  }
  if (milliseconds > 0) flight.advance(milliseconds);
  if (flight.has_arrived()) flight.land();
  return value.node() == nullptr;
}

void Engine::compute_all() {
  retry_through(INT64_MAX);
  if (!backlog.select([](const Backlog::Entry&) { return true; }).empty()) throw std::bad_alloc();
}

void Engine::catch_up() {
  if (const auto* oldest = backlog.oldest_waiting()) {
    if (policy.is_overdue(oldest->recorded)) run_all_that_are(State::kWaiting);
  } else if (!queued_since_ && !flight.is_open()) {
    policy.forget_peak(totals);
  }
  const auto queue_is_overdue = [&] {
    return queued_since_ && policy.is_overdue_though_awaited(*queued_since_);
  };
  if (queue_is_overdue()) look_at_queue();
  if (queue_is_overdue()) run_all_that_are(State::kAwaited);
  if (policy.retains_too_much(totals)) {
    run_all_that_are(State::kSkipped);
    policy.accept_retained(totals);
  }
}

// A plan in flight would disturb the timing, and the trial would disturb a profile.
void Engine::consider_tile_trial() {
  if (flight.is_open() || profile) return;
  tile_trials.run_if_due([] { return emscripten_get_now(); }, [] { gemm::multiply_sample(); });
}

bool Engine::try_to_start(const Survey& survey) {
  consider_tile_trial();
  try {
    flight.start(survey, policy.room(totals));
  } catch (const std::exception&) {
    return false;
  }
  policy.count_read();
  return true;
}

void Engine::look_at_queue() {
  const Backlog::Entry* oldest = backlog.oldest_queued();
  queued_since_ = oldest != nullptr ? std::optional(oldest->recorded) : std::nullopt;
}

bool Engine::try_to_run(std::span<Value* const> values, bool store_held, int64_t room) {
  const Flight::Turn turn(flight);
  const Profile::Timer timer(profile.get(), &Profile::Times::computing);
  try {
    Evaluation evaluation(values, store_held, room);
    if (profile) profile->note_memory(totals.stored + evaluation.bytes());
    evaluation.run();
    evaluation.commit();
    return true;
  } catch (const std::exception&) {
    // The standard library throws here only for want of memory.
    return false;
  }
}

// `values` are in recorded order. Between any two of them, all that must be kept was also alive
// in eager execution, so halving ends at no more memory than that took.
void Engine::run_in_parts(std::span<Value*> values, bool store_held) {
  values = without_failed(values);
  if (values.empty()) return;
  const bool last_resort = values.size() == 1;
  try {
    if (try_to_run(values, store_held, last_resort ? INT64_MAX : policy.room(totals))) return;
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the readers of a lost value get it.
  }
  if (last_resort) {
    values[0]->node()->entry.state = State::kFailed;
    return;
  }
  run_in_parts(values.first(values.size() / 2), true);
  run_in_parts(values.subspan(values.size() / 2), true);
}

// This takes more than one value's ancestors, since their other consumers would keep them alive.
void Engine::retry_through(int64_t last_op) {
  flight.land();
  std::vector<Value*> values =
      backlog.select([&](const Backlog::Entry& entry) { return entry.recorded.ops <= last_op; });
  for (const Value* value : values) {
    State& state = value->node()->entry.state;
    if (state == State::kFailed) state = State::kSkipped;
  }
  run_in_parts(values, true);
}

void Engine::run_all_that_are(State state) {
  const auto select = [&] {
    return backlog.select(
        [&](const Backlog::Entry& entry) { return entry.state == state && !entry.is_running; });
  };
  std::vector<Value*> values;
  try {
    values = select();
    if (state == State::kWaiting && (queued_since_ || flight.is_open())) {
      // What follows a read in the background would pull it into the foreground.
      for (const Value* value : values) {
        if (std::ranges::any_of(value->node()->inputs, is_awaited)) await(*value);
      }
      look_at_queue();
      values = select();
    }
    if (flight.is_open() && Survey(values).meets_flight) {
      flight.land();
      values = select();
    }
  } catch (const std::bad_alloc&) {
    return;  // A later op tries again.
  }
  run_in_parts(values, false);
}

}  // namespace kestrel
