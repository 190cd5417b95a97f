#include "graph/plan/arena.h"

#include <algorithm>
#include <utility>

namespace kestrel {

int64_t ArenaLayout::take(int64_t bytes) {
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

void ArenaLayout::give_back(int64_t offset, int64_t bytes) {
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

}  // namespace kestrel
