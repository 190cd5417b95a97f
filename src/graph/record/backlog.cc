#include "graph/record/backlog.h"

#include "graph/record/node.h"

namespace kestrel {

void Backlog::append(Node& node, const Progress& recorded) {
  node.entry = {.recorded = recorded, .previous = last_};
  (last_ != nullptr ? last_->entry.next : first_) = &node;
  last_ = &node;
  if (frontier_ == nullptr) frontier_ = &node;
}

void Backlog::remove(Node& node) {
  const Entry& entry = node.entry;
  (entry.previous != nullptr ? entry.previous->entry.next : first_) = entry.next;
  (entry.next != nullptr ? entry.next->entry.previous : last_) = entry.previous;
  if (frontier_ == &node) frontier_ = entry.next;
}

const Backlog::Entry* Backlog::oldest_waiting() {
  for (; frontier_ != nullptr; frontier_ = frontier_->entry.next) {
    if (frontier_->entry.state == State::kWaiting) return &frontier_->entry;
  }
  return nullptr;
}

const Backlog::Entry* Backlog::oldest_queued() const {
  for (const Node* node = first_; node != nullptr; node = node->entry.next) {
    if (node->entry.state == State::kAwaited && !node->entry.is_running) return &node->entry;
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
