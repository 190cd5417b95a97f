#include "graph/backlog.h"

#include "graph/node.h"

namespace kestrel {
namespace {

Backlog::Entry& entry_of(const Value* value) { return value->node()->entry; }

}  // namespace

void Backlog::append(Value& value, const Progress& recorded) {
  entry_of(&value) = {.recorded = recorded, .previous = last_};
  (last_ != nullptr ? entry_of(last_).next : first_) = &value;
  last_ = &value;
  if (frontier_ == nullptr) frontier_ = &value;
}

void Backlog::remove(Value& value) {
  const Entry& entry = entry_of(&value);
  (entry.previous != nullptr ? entry_of(entry.previous).next : first_) = entry.next;
  (entry.next != nullptr ? entry_of(entry.next).previous : last_) = entry.previous;
  if (frontier_ == &value) frontier_ = entry.next;
}

const Backlog::Entry* Backlog::oldest_waiting() {
  for (; frontier_ != nullptr; frontier_ = entry_of(frontier_).next) {
    if (entry_of(frontier_).state == State::kWaiting) return &entry_of(frontier_);
  }
  return nullptr;
}

const Backlog::Entry* Backlog::oldest_queued() const {
  for (const Value* value = first_; value != nullptr; value = entry_of(value).next) {
    const Entry& entry = entry_of(value);
    if (entry.state == State::kAwaited && !entry.is_running) return &entry;
  }
  return nullptr;
}

std::vector<Value*> Backlog::select(FunctionRef<bool(const Entry&)> wanted) const {
  std::vector<Value*> values;
  for (Value* value = first_; value != nullptr; value = entry_of(value).next) {
    if (wanted(entry_of(value))) values.push_back(value);
  }
  return values;
}

}  // namespace kestrel
