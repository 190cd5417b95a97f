#include "graph/flight.h"

#include "graph/cost.h"
#include "graph/engine.h"
#include "runtime/error.h"
#include "runtime/parallel.h"
#include "runtime/workers.h"

namespace kestrel {

Survey::Survey(std::span<Value* const> goals) {
  const uint64_t number = engine().new_serial();
  const auto meet = [&](Value& value) {
    if (value.node() == nullptr) return;
    Backlog::Entry& entry = value.node()->entry;
    meets_flight |= entry.is_running;
    if (!entry.is_running && std::exchange(entry.survey, number) != number)
      values.push_back(&value);
  };
  for (Value* goal : goals) meet(*goal);
  // NOLINTNEXTLINE(modernize-loop-convert): the list grows.
  for (size_t i = 0; i < values.size(); ++i) {
    const Node& node = *values[i]->node();
    cycles += cycles_of(node.op, node.inputs.empty() ? Shape{} : node.inputs[0].shape, node.shape);
    for (const Tensor& input : node.inputs) meet(*input.value);
  }
}

Flight::Turn::Turn(Flight& flight)
    : flight_(flight), is_outermost_(flight.turn_ != Holder::kCaller) {
  if (!is_outermost_) return;
  // A page's main thread may not sleep.
  for (Holder free = Holder::kNobody; !flight.turn_.compare_exchange_strong(free, Holder::kCaller);
       free = Holder::kNobody) {
    flight.caller_waits_ = true;
  }
  flight.caller_waits_ = false;
}

Flight::Turn::~Turn() {
  if (is_outermost_) flight_.turn_ = Holder::kNobody;
}

void Flight::start(const Survey& survey, int64_t room) {
  const Turn turn(*this);
  std::vector<ValueRef> members;
  members.reserve(survey.values.size());
  evaluation_ = std::make_unique<Evaluation>(std::span(survey.values).first(1), false, room);
  // Only now, since the plan would have taken these references for a program's.
  for (Value* value : survey.values) members.emplace_back(value)->node()->entry.is_running = true;
  members_ = std::move(members);
  heap_pages_ = __builtin_wasm_memory_size(0);
}

void Flight::advance(double milliseconds) {
  const Turn turn(*this);
  const pace::Slice slice(milliseconds);
  has_arrived_ = evaluation_->advance();
}

void Flight::land() noexcept {
  if (!is_open()) return;
  const Turn turn(*this);
  const std::vector<ValueRef> members = std::move(members_);
  const std::unique_ptr<Evaluation> evaluation = std::move(evaluation_);
  has_arrived_ = false;
  for (const ValueRef& member : members) member->node()->entry.is_running = false;
  try {
    evaluation->run();
    evaluation->commit();
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the readers of a lost value get it.
  }
}

bool Flight::lead() {
  Holder free = Holder::kNobody;
  if (caller_waits_ || !turn_.compare_exchange_strong(free, Holder::kLeader)) return true;
  const bool sees_heap = workers::sees_heap(heap_pages_);
  if (sees_heap && is_open()) {
    const pace::Slice slice(caller_waits_);
    has_arrived_ = evaluation_->advance();
  }
  turn_ = Holder::kNobody;
  return sees_heap;
}

void Flight::abandon_lead() {
  if (turn_ != Holder::kLeader) return;
  abandon_loop();
  evaluation_->start_again();
  turn_ = Holder::kNobody;
}

}  // namespace kestrel
