// All pending nodes, in the order in which they were recorded.
#pragma once

#include <vector>

#include "graph/record/meter.h"
#include "runtime/function_ref.h"

namespace kestrel {

struct Node;

class Backlog {
 public:
  // A node never returns to kWaiting.
  enum class State : uint8_t {
    kWaiting,
    kAwaited,  // it belongs to a read in the background, or follows one
    kSkipped,  // a plan did without storing it; the next that meets it stores it
    kFailed,   // there was no memory for it; only a read tries again
  };

  // The part of a node that belongs to the backlog.
  struct Entry {
    Progress recorded;
    State state = State::kWaiting;
    // Whether the plan in the background covers it. No other plan may then.
    bool is_running = false;
    // Whether it gives one of a model's outputs, which are read in a row. No plan skips those.
    bool is_output = false;
    Node* previous = nullptr;
    Node* next = nullptr;
  };

  void append(Node& node, const Progress& recorded);
  void remove(Node& node);

  // Makes it kAwaited if it waits.
  void await(Node& node);

  // Null if none waits.
  const Entry* oldest_waiting();
  // Null if none is awaited and not yet running.
  const Entry* oldest_queued();

  [[nodiscard]] std::vector<Node*> select(FunctionRef<bool(const Entry&)> wanted) const;

 private:
  Node* first_ = nullptr;
  Node* last_ = nullptr;
  // No node before these waits, or is queued.
  Node* first_waiting_ = nullptr;
  Node* first_queued_ = nullptr;
};

}  // namespace kestrel
