// Consecutive instructions of a graph that are recorded, traced or replayed together.
#pragma once

#include "graph/record/key.h"
#include "models/program.h"

namespace kestrel::models {

using Instructions = std::span<Instruction* const>;

// What is known of a stretch for one key.
struct Memo {
  Memo() = default;
  Memo(const Memo&) = delete;
  Memo& operator=(const Memo&) = delete;
  ~Memo();

  Key key;
  uint32_t checksum = 0;
  kestrel_function function = 0;
  bool may_trace = true;
  // Whether the key has come again, and how many of the latest times in a row.
  bool has_returned = false;
  int streak = 0;
  // The function's inputs among the takes and weights, its outputs among the gives, and which of
  // those outputs are known.
  Ints inputs;
  Ints outputs;
  Ints are_known;
};

struct Stretch {
  explicit Stretch(Instructions instructions);

  Instructions instructions;
  // The slots that it reads from before, those that it leaves for later, and those of the first
  // kind that have no use after it. All are in the order in which it meets them.
  Ints takes;
  Ints gives;
  Ints frees;
  // The most recently used comes first.
  std::shared_ptr<std::list<Memo>> memos;

  // The most functions that they hold.
  int most_functions = 8;

  // Twins are the same instructions on other slots, as the layers of a transformer are. They share
  // their memos, and `weights` are the constants in which they differ.
  bool has_twins = false;
  Ints weights;

  // How it is cut for sizes that are new. Empty until calls have shown that there are such.
  std::list<Stretch> pieces;
  // How many keys it has met, and whether its pieces part what changes from what does not.
  unsigned keys = 0;
  bool is_settled = false;
  // For each instruction, a hash of the shapes that it has just met.
  std::vector<uint32_t> sightings;
};

// Such a tensor steers the ops, as a shape does, so it is a part of a key and no input.
bool steers(In x);

// Appends all of a plain or absent tensor on which the recording of an op can depend.
void encode(In x, Key& key);

}  // namespace kestrel::models
