#include "graph/plan/arena.h"

#include <algorithm>
#include <utility>

namespace kestrel {
namespace {

// Hands out places in a block whose size is not yet known.
class FreeList {
 public:
  // The offset of the smallest gap that is large enough, or of new room at the end.
  int64_t take(int64_t bytes);
  void give_back(int64_t offset, int64_t bytes);

  [[nodiscard]] int64_t end() const { return end_; }

 private:
  struct Hole {
    int64_t begin;
    int64_t end;
  };

  std::vector<Hole> holes_;  // in order, and none touches another
  int64_t end_ = 0;
};

int64_t FreeList::take(int64_t bytes) {
  auto best = holes_.end();
  for (auto hole = holes_.begin(); hole != holes_.end(); ++hole) {
    const int64_t size = hole->end - hole->begin;
    if (size >= bytes && (best == holes_.end() || size < best->end - best->begin)) best = hole;
  }
  if (best != holes_.end()) {
    const int64_t offset = std::exchange(best->begin, best->begin + bytes);
    if (best->begin == best->end) holes_.erase(best);
    return offset;
  }
  if (!holes_.empty() && holes_.back().end == end_) {
    end_ = holes_.back().begin;
    holes_.pop_back();
  }
  return std::exchange(end_, end_ + bytes);
}

void FreeList::give_back(int64_t offset, int64_t bytes) {
  Hole freed{offset, offset + bytes};
  auto next = std::ranges::lower_bound(holes_, offset, {}, &Hole::begin);
  if (next != holes_.end() && next->begin == freed.end) {
    freed.end = next->end;
    next = holes_.erase(next);
  }
  if (next != holes_.begin() && next[-1].end == freed.begin) {
    next[-1].end = freed.end;
  } else {
    holes_.insert(next, freed);
  }
}

struct Extent {
  int64_t bytes;
  int64_t most_live;  // what no layout could do with less
};

// A result takes the place of one that has just died, which is still in the cache.
Extent place_in_order(std::vector<Lifetime>& lifetimes) {
  FreeList list;
  std::vector<const Lifetime*> live;  // a heap, with the first to die on top
  const auto dies_later = [](auto* a, auto* b) { return a->last_step > b->last_step; };
  int64_t live_bytes = 0;
  int64_t most_live = 0;
  for (Lifetime& next : lifetimes) {
    for (; !live.empty() && live[0]->last_step < next.first_step; live.pop_back()) {
      list.give_back(live[0]->offset, live[0]->bytes);
      live_bytes -= live[0]->bytes;
      std::ranges::pop_heap(live, dies_later);
    }
    next.offset = list.take(next.bytes);
    most_live = std::max(most_live, live_bytes += next.bytes);
    live.push_back(&next);
    std::ranges::push_heap(live, dies_later);
  }
  return {list.end(), most_live};
}

// Small ones fill the gaps between the large. The time grows with the square of their number.
int64_t place_largest_first(std::vector<Lifetime>& lifetimes) {
  std::vector<Lifetime*> waiting;
  waiting.reserve(lifetimes.size());
  for (Lifetime& lifetime : lifetimes) waiting.push_back(&lifetime);
  std::vector<const Lifetime*> placed;  // by offset
  int64_t end = 0;
  while (!waiting.empty()) {
    const auto largest = std::ranges::max_element(waiting, {}, &Lifetime::bytes);
    Lifetime& next = **largest;
    waiting.erase(largest);
    next.offset = 0;
    for (const Lifetime* other : placed) {
      if (other->offset >= next.offset + next.bytes) break;
      if (other->last_step < next.first_step || other->first_step > next.last_step) continue;
      next.offset = std::max(next.offset, other->offset + other->bytes);
    }
    placed.insert(std::ranges::upper_bound(placed, next.offset, {}, &Lifetime::offset), &next);
    end = std::max(end, next.offset + next.bytes);
  }
  return end;
}

}  // namespace

int64_t lay_out_arena(std::vector<Lifetime>& lifetimes) {
  const auto [bytes, most_live] = place_in_order(lifetimes);
  const int64_t count = std::ssize(lifetimes);
  const bool wastes_much = bytes - most_live > std::max<int64_t>(bytes / 16, 1 << 20);
  // A second try must be quick beside a run, which fills the arena at least once.
  if (!wastes_much || count * count > bytes / 64) return bytes;
  std::vector<Lifetime> anew = lifetimes;
  const int64_t fewer = place_largest_first(anew);
  if (fewer < bytes) lifetimes.swap(anew);
  return std::min(fewer, bytes);
}

}  // namespace kestrel
