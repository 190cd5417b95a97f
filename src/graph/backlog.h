// All pending values, in the order in which they were recorded.
#pragma once

#include <vector>

#include "graph/policy.h"
#include "runtime/function_ref.h"

namespace kestrel {

class Value;

class Backlog {
 public:
  // A value never returns to kWaiting.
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
    // Whether the plan in flight covers it. No other plan may then.
    bool is_running = false;
    // The latest survey that met it.
    uint64_t survey = 0;
    Value* previous = nullptr;
    Value* next = nullptr;
  };

  void append(Value& value, const Progress& recorded);
  void remove(Value& value);

  // Null if none waits.
  const Entry* oldest_waiting();
  // Null if none is awaited and not yet running. This one searches.
  [[nodiscard]] const Entry* oldest_queued() const;

  [[nodiscard]] std::vector<Value*> select(FunctionRef<bool(const Entry&)> wanted) const;

 private:
  Value* first_ = nullptr;
  Value* last_ = nullptr;
  // No value before this one waits.
  Value* frontier_ = nullptr;
};

}  // namespace kestrel
