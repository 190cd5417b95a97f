#include "models/pieces.h"

#include <algorithm>
#include <cstring>

namespace kestrel::models {
namespace {

// To trace a piece costs about as much as to record and plan two.
constexpr int kFewestTwins = 3;

// What a piece does, with its slots numbered in the order in which it meets them.
struct Outline {
  Outline(Stretch& stretch, Program& program, FunctionRef<bool(const Instruction&)> is_needed)
      : piece(&stretch) {
    std::map<int, int> numbers{{kNone, 0}};
    const auto add = [&](int slot) {
      const auto [entry, is_new] = numbers.emplace(slot, numbers.size());
      key.add(entry->second);
      if (!is_new || !program[slot].is_constant) return;
      constants.push_back(slot);
      In x = program[slot].value;
      key.add(x.is_plain() ? ~static_cast<int>(x.dtype()) : INT_MIN + slot);
      if (!x.is_plain()) return;
      key.add(x.rank());
      for (const int size : x.shape()) key.add(size);
      // Shapes and axes must stay constants, since ops read them.
      if (x.dtype() == kInt64 && x.is_at_hand()) encode(x, key);
    };
    for (const Instruction* instruction : stretch.instructions) {
      const uint64_t digest = instruction->work.digest();
      is_told &= digest != 0 && instruction->graphs.empty();
      key.add(static_cast<uint32_t>(digest));
      key.add(static_cast<uint32_t>(digest >> 32));
      key.add(is_needed(*instruction) ? 1 : 0);
      for (const Ints* slots : {&instruction->inputs, &instruction->outputs}) {
        key.add(slots->size());
        for (const int slot : *slots) add(slot);
      }
    }
    for (const int slot : stretch.gives) add(slot);
  }

  Stretch* piece;
  Key key;
  Ints constants;
  bool is_told = true;
};

// Both have one dtype and shape.
bool are_equal(In a, In b) {
  return &a == &b ||
         (a.is_at_hand() && b.is_at_hand() &&
          std::memcmp(a.elements(), b.elements(), size_t{1} * a.count() * size_of(a.dtype())) == 0);
}

}  // namespace

Ints cuts_at_changes(Instructions instructions, std::vector<bool> changed) {
  // A shorter run of instructions is not worth a call.
  constexpr int kFewestSteady = 6;
  // So far from its maker, a changing value is still kept in one piece with its first reader.
  constexpr int kFurthestReader = 48;
  const int count = static_cast<int>(instructions.size());
  std::map<int, int> makers;
  for (int place = 0, latest = -1; place < count; ++place) {
    if (!changed[place]) continue;
    int from = place - latest <= kFewestSteady ? latest + 1 : place;
    for (const int slot : instructions[place]->reads) {
      const int maker = std::exchange(makers.emplace(slot, INT_MAX).first->second, INT_MAX);
      if (maker >= place - kFurthestReader) from = std::min(from, maker);
    }
    for (; from < place; ++from) changed[from] = true;
    for (const int slot : instructions[place]->outputs) makers[slot] = place;
    latest = place;
  }
  Ints cuts;
  int steady = 0;
  for (int place = 0; place < count; ++place) {
    steady += changed[place] ? 0 : 1;
    if (place > 0 && changed[place] != changed[place - 1]) cuts.push_back(place);
  }
  return 4 * steady >= count ? cuts : Ints();
}

Ints cuts_at_layers(Instructions instructions) {
  constexpr int kShortestLayer = 8;
  constexpr int kLongestLayer = 1024;
  const int count = static_cast<int>(instructions.size());
  std::vector<uint64_t> digests;
  for (const Instruction* instruction : instructions) digests.push_back(instruction->work.digest());
  // The longest run about the middle in which each instruction comes again after `period`.
  int period = 0;
  int begin = 0;
  int end = 0;
  for (int length = kShortestLayer; length <= std::min(kLongestLayer, count / kFewestTwins);
       ++length) {
    const auto repeats = [&](int place) {
      return digests[place] != 0 && digests[place] == digests[place + length];
    };
    int first = (count - length) / 2;
    int last = first;
    while (first > 0 && repeats(first - 1)) --first;
    while (last + length < count && repeats(last)) ++last;
    if (last - first < (kFewestTwins - 1) * length || last + length - first <= end - begin)
      continue;
    period = length;
    begin = first;
    end = last + length;
  }
  if (period == 0) return {};
  // Where the fewest values are alive, the least is lost that rules could have fused.
  int best = begin;
  for (int place = begin, alive = 0, fewest = 0; place < begin + period; ++place) {
    if (alive < fewest) {
      fewest = alive;
      best = place;
    }
    alive += instructions[place]->outputs.size() - instructions[place]->frees.size();
  }
  Ints cuts;
  for (int place = best; place <= end && place < count; place += period) {
    if (place > 0) cuts.push_back(place);
  }
  return cuts;
}

void find_twins(std::list<Stretch>& pieces, Program& program,
                FunctionRef<bool(const Instruction&)> is_needed) {
  std::list<Outline> outlines;
  for (Stretch& piece : pieces) outlines.emplace_back(piece, program, is_needed);
  while (!outlines.empty()) {
    std::list<Outline> twins;
    const Outline& first = outlines.front();
    for (auto next = outlines.begin(); next != outlines.end();) {
      const auto other = next++;
      if (&*other == &first || (first.is_told && other->key == first.key)) {
        twins.splice(twins.end(), outlines, other);
      }
    }
    if (twins.size() < kFewestTwins) continue;
    for (int i = 0; i < first.constants.size(); ++i) {
      const bool is_common = std::ranges::all_of(twins, [&](const Outline& twin) {
        return are_equal(program[twin.constants[i]].value, program[first.constants[i]].value);
      });
      if (is_common) continue;
      for (const Outline& twin : twins) twin.piece->weights.push_back(twin.constants[i]);
    }
    for (const Outline& twin : twins) {
      twin.piece->has_twins = true;
      twin.piece->memos = first.piece->memos;
    }
  }
}

}  // namespace kestrel::models
