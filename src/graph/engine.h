// All that changes as a program runs, and the decision of what to compute when.
#pragma once

#include <memory>
#include <optional>
#include <span>

#include "graph/backlog.h"
#include "graph/flight.h"
#include "graph/handles.h"
#include "graph/policy.h"
#include "graph/profile.h"
#include "graph/trace.h"
#include "kernels/gemm/trial.h"

namespace kestrel {

class Engine {
 public:
  // Stores `value`, which is held. If memory runs out, what is finished stays finished and the rest
  // stays pending.
  void compute(Value& value);

  // Works towards storing `value` for about that long, and returns whether it is stored. The rest
  // is left in flight, or queued behind the plan that is. Little work is always done at once.
  bool compute_some(Value& value, double milliseconds);

  // Stores every value that is held.
  void compute_all();

  // Runs what the policy lets wait no longer. It never fails: an error belongs to the readers of
  // the value that could not be computed.
  void catch_up();

  // A number that was never given out before.
  uint64_t new_serial() { return ++serials_; }

  Handles handles;
  Backlog backlog;
  ByteTotals totals;
  DeferralPolicy policy;
  Flight flight;
  gemm::TileTrials tile_trials;
  std::unique_ptr<Trace> trace;      // null unless one is open
  std::unique_ptr<Profile> profile;  // likewise
  // In cycles: about 3 ms. Beyond it, a hand-over or a turn of the event loop is a small share.
  int64_t little_work = 10'000'000;
  bool may_use_winograd = true;
  // Whether uploaded weights may be packed where they lie. A C program could see that through the
  // pointer from kestrel_create, so only the shipped binary sets it.
  bool rearranges_uploads = false;
  const char* current_function = "";
  std::array<char, 768> last_error{};

 private:
  bool try_to_run(std::span<Value* const> values, bool store_held, int64_t room);
  void run_in_parts(std::span<Value*> values, bool store_held);
  void retry_through(int64_t last_op);
  void run_all_that_are(Backlog::State state);
  bool try_to_start(const Survey& survey);
  void look_at_queue();
  void consider_tile_trial();

  uint64_t serials_ = 0;
  // No value that is awaited and not yet running is older. Empty if there is none.
  std::optional<Progress> queued_since_;
};

Engine& engine();

// The elements of `x`, for a reader, or for an op whose shape depends on them.
template <class T>
std::span<const T> elements_of(const Tensor& x) {
  engine().compute(*x.value);
  if (engine().trace) engine().trace->note_read(x.value);
  return {x.data<T>(), x.value->bytes() / sizeof(T)};
}

// Computes the int32 tensor `x` and calls `check`, as a compiled function will at each call.
// Returns whether one might: it may then run an op on `x` first, and so must not trust `x`.
bool verify(const Tensor& x, const Check& check);

}  // namespace kestrel
