#include "models/replays.h"

#include <algorithm>
#include <bit>

#include "graph/record/recording.h"
#include "models/pieces.h"
#include "ops/settings.h"

namespace kestrel::models {
namespace {

// Fewer cost no more to record than to replay.
constexpr int kFewestInstructions = 3;
constexpr int kFewestInstructionsToCut = 12;
// Texts come in many lengths, and one layer's function is small.
constexpr int kMostFunctionsOfLayer = 32;
constexpr size_t kMostMemos = 64;
constexpr int kRestingStreak = 2;

// Within a stretch that may be traced, the graphs of its instructions belong to it.
int open_stretches = 0;

template <class End>
struct Finally {
  End end;
  ~Finally() { end(); }
};

bool is_worth_replaying(const Stretch& stretch) {
  const auto has_graphs = [](const Instruction* next) { return !next->graphs.empty(); };
  return stretch.instructions.size() >= kFewestInstructions ||
         std::ranges::any_of(stretch.instructions, has_graphs);
}

// What changes shows in two calls in a row. A decoder's first tokens come right after its first
// prompt, so the first pair is early. Later pairs are ever rarer, since they are slower calls.
bool starts_pair(unsigned key) {
  return std::has_single_bit(key - 1) && std::countr_zero(key - 1) % 2 == 0;
}

// The slot of one of the takes or the weights.
int input_slot(const Stretch& stretch, int place) {
  const int takes = stretch.takes.size();
  return place < takes ? stretch.takes[place] : stretch.weights[place - takes];
}

void keep_functions(std::list<Memo>& memos, int most) {
  memos.remove_if([&](const Memo& memo) { return memo.function != 0 && --most < 0; });
}

}  // namespace

void note_unrepeatable(const char* reason) {
  note_surprise();
  if (recording.trace) recording.trace->spoil(reason);
}

Replays::Replays(Graph& graph) : graph_(graph), program_(graph.program) {
  for (Instruction& instruction : graph.instructions) instructions_.push_back(&instruction);
}

Tensors Replays::call(const Tensors& arguments, const Ints& wanted) {
  if (!is_cut_ || wanted != wanted_) cut(wanted);
  bool has_ended = false;
  const Finally clean{[&] {
    clear(graph_.inputs);
    if (has_ended && needs_.empty()) {
      for (const Stretch& stretch : stretches_) clear(stretch.gives);
      return;
    }
    for (const Instruction& instruction : graph_.instructions) clear(instruction.outputs);
  }};
  for (int i = 0; i < arguments.size(); ++i) program_[graph_.inputs[i]].value = arguments[i];
  for (Stretch& stretch : stretches_) run(stretch, false);
  Tensors results;
  for (const int output : wanted) {
    const int slot = graph_.outputs[output];
    results.push_back(slot == kNone ? Tensor() : program_[slot].value);
  }
  has_ended = true;
  return results;
}

void Replays::clear(const Ints& slots) {
  for (const int slot : slots) {
    if (slot != kNone) program_[slot].value = {};
  }
}

bool Replays::is_needed(const Instruction& instruction) const {
  return needs_.empty() || std::ranges::any_of(instruction.outputs, [&](int slot) {
           return slot != kNone && needs_[slot];
         });
}

void Replays::cut(const Ints& wanted) {
  wanted_ = {-1};
  needs_.clear();
  if (wanted != Ints::up_to(graph_.outputs.size())) {
    needs_.resize(program_.slot_count());
    for (const int output : wanted) {
      if (graph_.outputs[output] != kNone) needs_[graph_.outputs[output]] = true;
    }
    for (auto next = graph_.instructions.rbegin(); next != graph_.instructions.rend(); ++next) {
      for (const int slot : is_needed(*next) ? next->reads : Ints()) needs_[slot] = true;
    }
  }
  // Which pieces are twins depends on what is needed.
  for (Stretch& stretch : stretches_) {
    stretch.pieces.clear();
    stretch.is_settled = false;
  }
  if (!is_cut_) {
    stretches_.clear();
    const Instructions all = instructions_;
    for (size_t first = 0, end = 1; end <= all.size(); ++end) {
      if (end < all.size() && !all[end - 1]->is_surprising && !all[end]->is_surprising) continue;
      stretches_.emplace_back(all.subspan(first, end - first));
      first = end;
    }
    is_cut_ = true;
  }
  wanted_ = wanted;
}

void Replays::run(Stretch& stretch, bool is_piece) {
  if (stretch.instructions[0]->is_surprising) return record(stretch);
  const bool may_replay = is_worth_replaying(stretch) && open_stretches == 0 && !recording.trace;
  Memo* const memo = may_replay ? recall(stretch) : nullptr;
  if (memo != nullptr && memo->function != 0 && replay(stretch, *memo)) return;
  const bool lacks_function = memo != nullptr && memo->function == 0;
  // Pieces are nearly as quick as the whole, which is traced only if its sizes have come to rest.
  const bool traces =
      lacks_function && memo->may_trace &&
      (stretch.has_twins ||
       (stretch.pieces.empty() ? memo->has_returned : memo->streak == kRestingStreak));
  const bool studies = lacks_function && !memo->has_returned && !is_piece && !stretch.is_settled &&
                       stretch.instructions.size() >= kFewestInstructionsToCut &&
                       (starts_pair(stretch.keys) || starts_pair(stretch.keys - 1));
  if (lacks_function && !traces && !studies && !stretch.pieces.empty()) {
    for (Stretch& piece : stretch.pieces) run(piece, true);
    return;
  }
  ++open_stretches;
  const Finally close{[] { --open_stretches; }};
  if (traces) {
    trace(stretch, *memo);
    keep_functions(*stretch.memos, stretch.most_functions);
  } else if (studies) {
    study(stretch, !starts_pair(stretch.keys));
  } else {
    record(stretch);
  }
}

void Replays::record(const Stretch& stretch, std::vector<uint32_t>* sightings) {
  // What a twin reads in its trace may be just a weight, which is known at other times.
  const bool learns = !stretch.has_twins || !recording.trace;
  Key key;
  for (Instruction* next : stretch.instructions) {
    const bool is_performed = is_needed(*next);
    if (sightings != nullptr) {
      key.clear();
      for (const int slot : next->reads) {
        if (is_performed && program_[slot].value.is_plain()) encode(program_[slot].value, key);
      }
      sightings->push_back(key.checksum());
    }
    const int64_t before = surprises();
    if (is_performed) program_.perform(*next);
    if (learns && surprises() != before && !std::exchange(next->is_surprising, true)) {
      is_cut_ = false;
    }
    clear(next->frees);
  }
}

// Records the stretch, and after the second call of a pair cuts it by what has changed.
void Replays::study(Stretch& stretch, bool is_second) {
  const std::vector<uint32_t> before = std::exchange(stretch.sightings, {});
  std::vector<uint32_t> sightings;
  record(stretch, &sightings);
  if (!is_second) return stretch.sightings.swap(sightings);
  if (before.empty()) return;
  const Instructions all = stretch.instructions;
  std::vector<bool> changed(all.size());
  for (size_t i = 0; i < all.size(); ++i) changed[i] = before[i] != sightings[i];
  Ints cuts = cuts_at_changes(all, std::move(changed));
  const bool settles = !cuts.empty();
  if (!settles && stretch.pieces.empty()) cuts = cuts_at_layers(all);
  if (cuts.empty()) return;
  cuts.push_back(static_cast<int>(all.size()));
  std::list<Stretch> pieces;
  for (int first = 0; const int end : cuts) {
    pieces.emplace_back(all.subspan(first, end - first));
    if (!settles) pieces.back().most_functions = kMostFunctionsOfLayer;
    first = end;
  }
  find_twins(pieces, program_, [&](const Instruction& next) { return is_needed(next); });
  if (!settles && std::ranges::none_of(pieces, &Stretch::has_twins)) return;
  stretch.pieces.swap(pieces);
  stretch.is_settled = settles;
}

// Null if the stretch takes something that no function could.
Memo* Replays::recall(Stretch& stretch) {
  Key key;
  key.reserve(8 * stretch.takes.size() + 8);
  key.add(settings.may_use_winograd ? 1 : 0);
  key.add(needs_.empty() ? 0 : wanted_.size());
  for (const int output : needs_.empty() ? Ints() : wanted_) key.add(output);
  for (const int slot : stretch.takes) {
    In x = program_[slot].value;
    if (x && !x.is_plain()) return nullptr;
    encode(x, key);
  }
  const uint32_t checksum = key.checksum();
  std::list<Memo>& memos = *stretch.memos;
  const auto found = std::ranges::find_if(
      memos, [&](const Memo& memo) { return memo.checksum == checksum && memo.key == key; });
  if (found != memos.end()) {
    found->has_returned = true;
    found->streak = found == memos.begin() ? std::min(found->streak + 1, kRestingStreak) : 0;
    memos.splice(memos.begin(), memos, found);
    return &*found;
  }
  // Shapes that come only once must not drive the functions out.
  if (memos.size() >= (stretch.has_twins ? 2 * stretch.most_functions : kMostMemos)) {
    memos.erase(std::prev(std::find_if(memos.rbegin(), memos.rend(), [](const Memo& memo) {
                            return memo.function == 0;
                          }).base()));
  }
  memos.emplace_front().key = std::move(key);
  memos.front().checksum = checksum;
  ++stretch.keys;
  return &memos.front();
}

void Replays::trace(Stretch& stretch, Memo& memo) {
  memo.inputs = memo.outputs = memo.are_known = {};
  {
    // What outlives the stretch must not stay a part of its trace.
    Tensors originals;
    const Finally restore{[&] {
      kestrel_trace_cancel();
      for (int i = 0; i < originals.size(); ++i) {
        program_[input_slot(stretch, memo.inputs[i])].value = originals[i];
      }
    }};
    check(kestrel_trace_begin());
    for (int place = 0; place < stretch.takes.size() + stretch.weights.size(); ++place) {
      const int slot = input_slot(stretch, place);
      Tensor& x = program_[slot].value;
      const bool is_weight = place >= stretch.takes.size();
      if (!x || (!is_weight && steers(x))) continue;
      memo.inputs.push_back(place);
      originals.push_back(stretch.has_twins || stretch.frees.find(slot) < 0 ? x : Tensor());
      kestrel_tensor input = 0;
      // Twins take turns, so nothing could be kept from one call for the next.
      check(kestrel_trace_input(x.handle(), x.is_known() && !stretch.has_twins, &input));
      x = Tensor::adopt(input, false);
    }
    const int64_t before = surprises();
    record(stretch);
    memo.may_trace = false;
    bool is_replayable = surprises() == before;
    Ints handles;
    for (int place = 0; place < stretch.gives.size(); ++place) {
      In y = program_[stretch.gives[place]].value;
      is_replayable &= !y || y.is_plain();
      if (!y.is_plain()) continue;
      memo.outputs.push_back(place);
      memo.are_known.push_back(y.is_known() ? 1 : 0);
      handles.push_back(y.handle());
    }
    // If this fails, the stretch goes on being recorded.
    if (is_replayable) kestrel_compile(handles.begin(), handles.size(), &memo.function);
  }
  // The first of some twins is replayed like the others, so that its ops are planned only once.
  if (stretch.has_twins && memo.function != 0) replay(stretch, memo);
  clear(stretch.frees);
}

// After a refusal, recording names the instruction.
bool Replays::replay(const Stretch& stretch, const Memo& memo) {
  Ints handles = memo.inputs + memo.outputs;
  int* next = handles.begin();
  for (const int place : memo.inputs) *next++ = program_[input_slot(stretch, place)].value.handle();
  if (kestrel_function_run(memo.function, handles.begin(), memo.inputs.size(), next,
                           memo.outputs.size()) != KESTREL_OK) {
    return false;
  }
  const Finally release{[&] { std::for_each(next, handles.end(), kestrel_release); }};
  for (int i = 0; i < memo.outputs.size(); ++i) {
    program_[stretch.gives[memo.outputs[i]]].value = Tensor::adopt(*next++, memo.are_known[i] != 0);
  }
  clear(stretch.frees);
  return true;
}

}  // namespace kestrel::models
