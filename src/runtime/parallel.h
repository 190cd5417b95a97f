// Parallel loops. A body runs on any thread, so it must neither allocate nor throw. A loop inside
// another loop's body runs on that body's thread.
#pragma once

#include <algorithm>
#include <cstdint>

#include "runtime/function_ref.h"
#include "runtime/shape.h"

namespace kestrel {

// One more than the highest thread number that a body can be given: the size for scratch.
int thread_count();

// How many threads work of this many cycles would be split over, from where it is asked.
int threads_for(int64_t cycles);

// Calls body(begin, end, thread) on ranges that cover [0, count). `cycles` estimates the cost of
// one item; a loop that is too cheap to pay for the hand-over stays on the calling thread. Each
// thread starts on its own contiguous share, so consecutive layers find their rows in the same
// cache. In a kernel the loop is a part, and may pause between items: see pace.h.
void parallel_for(int count, int64_t cycles,
                  FunctionRef<void(int begin, int end, int thread)> body);

// For items that may be too long to wait for. Each has `length` units of about `cycles`, which it
// must take in order. Where work may pause, all items take one piece of those before any takes the
// next, perhaps on another thread. So no result may depend on where the pieces end.
void run_in_pieces(int count, int length, int64_t cycles,
                   FunctionRef<void(Range items, Range piece)> body);

// The same with body(item, piece), which is inlined, since items may also be tiny.
template <class Body>
void parallel_in_pieces(int count, int length, int64_t cycles, const Body& body) {
  run_in_pieces(count, length, cycles, [&](Range items, Range piece) {
#pragma clang loop unroll(disable) vectorize(disable)
    for (int item = items.begin; item < items.end; ++item) body(item, piece);
  });
}

// Whether a loop that starts here can neither pause nor has to be left out.
bool runs_straight();

// The same for one item, with body(piece). An indirect call would cost more than a short row does.
template <class Body>
[[gnu::always_inline]] void serial_for(int length, int64_t cycles, const Body& body) {
  if (length > 0 && runs_straight()) return body(Range{0, length});
  run_in_pieces(1, length, cycles, [&](Range, Range piece) { body(piece); });
}

// For items that have loops of their own. Short ones are the items of one serial loop. Long ones
// are not, so that their own loops can pause.
void run_in_order(int count, int64_t cycles, FunctionRef<void(Range items)> body);

// The same with body(item), which is inlined.
template <class Body>
void for_each_in_order(int count, int64_t cycles, const Body& body) {
  run_in_order(count, cycles, [&](Range items) {
#pragma clang loop unroll(disable) vectorize(disable)
    for (int item = items.begin; item < items.end; ++item) body(item);
  });
}

// Rows whose `length` units are independent, and take `cycles` in all. One that is too long to wait
// for, or to leave to one thread, is cut into parts of at least `least` units.
class RowParts {
 public:
  RowParts(int rows, int length, int64_t cycles, int least = 1);

  [[nodiscard]] int count() const { return rows_ * per_row_; }
  [[nodiscard]] int longest() const { return longest_; }

  // Calls body(row, part, thread) in a parallel loop.
  template <class Body>
  void for_each(const Body& body) const {
    parallel_for(count(), cycles_, [&](int begin, int end, int thread) {
      int row = begin / per_row_;
      int first = begin % per_row_ * longest_;
#pragma clang loop unroll(disable)
      for (int item = begin; item < end; ++item) {
        const Range part{first, std::min(length_, first + longest_)};
        body(row, part, thread);
        first = part.end < length_ ? part.end : 0;
        row += first == 0 ? 1 : 0;
      }
    });
  }

 private:
  int rows_;
  int length_;
  int longest_;
  int per_row_;
  int64_t cycles_;  // of a part
};

// memset(to, 0, bytes), as a loop that may pause.
void clear_bytes(void* to, int64_t bytes);

// For a leading thread that has trapped: ends the loop that it may have been in.
void abandon_loop();

}  // namespace kestrel
