#include "graph/record/backlog.h"

#include "graph/record/node.h"

namespace kestrel {

void Backlog::append(Node& node, const Progress& recorded) {
  node.entry = {.recorded = recorded, .previous = last_};
  (last_ != nullptr ? last_->entry.next : first_) = &node;
  last_ = &node;
  if (first_waiting_ == nullptr) first_waiting_ = &node;
}

void Backlog::remove(Node& node) {
  const Entry& entry = node.entry;
  (entry.previous != nullptr ? entry.previous->entry.next : first_) = entry.next;
  (entry.next != nullptr ? entry.next->entry.previous : last_) = entry.previous;
  if (first_waiting_ == &node) first_waiting_ = entry.next;
  if (first_queued_ == &node) first_queued_ = entry.next;
}

void Backlog::await(Node& node) {
  if (node.entry.state != State::kWaiting) return;
  node.entry.state = State::kAwaited;
  if (first_queued_ == nullptr || node.entry.recorded.ops < first_queued_->entry.recorded.ops) {
    first_queued_ = &node;
  }
}

const Backlog::Entry* Backlog::oldest_waiting() {
  for (; first_waiting_ != nullptr; first_waiting_ = first_waiting_->entry.next) {
    if (first_waiting_->entry.state == State::kWaiting) return &first_waiting_->entry;
  }
  return nullptr;
}

// A node that has begun to run is stored or skipped in the end, and never queued again.
const Backlog::Entry* Backlog::oldest_queued() {
  for (; first_queued_ != nullptr; first_queued_ = first_queued_->entry.next) {
    const Entry& entry = first_queued_->entry;
    if (entry.state == State::kAwaited && !entry.is_running) return &entry;
  }
  return nullptr;
}

std::vector<Node*> Backlog::select(FunctionRef<bool(const Entry&)> wanted) const {
  std::vector<Node*> nodes;
  for (Node* node = first_; node != nullptr; node = node->entry.next) {
    if (wanted(node->entry)) nodes.push_back(node);
  }
  return nodes;
}

}  // namespace kestrel
