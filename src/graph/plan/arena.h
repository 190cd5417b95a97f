// Hands out places in one block of memory whose size is not yet known.
#pragma once

#include <cstdint>
#include <vector>

namespace kestrel {

class ArenaLayout {
 public:
  // The offset of the smallest gap that is large enough, or of new room at the end.
  int64_t take(int64_t bytes);
  void give_back(int64_t offset, int64_t bytes);

  // The size that the block needs.
  [[nodiscard]] int64_t bytes() const { return end_; }

 private:
  struct Hole {
    int64_t begin;
    int64_t end;
  };

  std::vector<Hole> holes_;  // in order, and none touches another
  int64_t end_ = 0;
};

}  // namespace kestrel
