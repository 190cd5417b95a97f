// Lays out one block of memory. What is never live at the same time may share a place in it.
#pragma once

#include <cstdint>
#include <vector>

namespace kestrel {

// Memory that is live from one step to another, both included.
struct Lifetime {
  int first_step;
  int last_step;
  int64_t bytes;
  int64_t offset = 0;
};

// Sets the offsets, and returns the size that the block needs. The first steps must be in order.
int64_t lay_out_arena(std::vector<Lifetime>& lifetimes);

}  // namespace kestrel
